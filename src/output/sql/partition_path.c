#include "output/sql/partition_path.h"

#include "base/hash.h"
#include "output/layout.h"
#include <ctype.h>
#include <inttypes.h>

enum { MAX_HOST_BYTES = 200 };

/* The files hold the true name, so this one need only be safe. */
static phrase folder_name_of(const char *host) {
    phrase name = words("%.*s", MAX_HOST_BYTES, host);
    for (char *at = name.text; *at; at++)
        if (!isalnum((unsigned char)*at) && (at == name.text || !strchr("._-", *at)))
            *at = '-';
    if (!*host || strcmp(name.text, host) != 0)
        add_words(&name, "-%08" PRIx32, (uint32_t)hash_text(host));
    return name;
}

/* The keys differ from the columns' names. Were they the same, readers would take the values from
 * the folders and guess their types, and pandas fails on a NULL there. */
char *partition_path(const char *table, export_cell host, export_cell rank) {
    return copy_text(words("%s/by_host=%s/by_rank=%s", table,
                           host.type ? folder_name_of(host.text).text : "none",
                           rank.type ? words("%" PRId64, rank.number).text : "none")
                         .text);
}
