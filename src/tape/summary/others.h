/* A size cap gives up names, with all their rows in all processes. What they counted goes to
 * "(others)" in the same place: below the same scope, or else in the same table. */
#pragma once
#include "base/hash.h"
#include "tape/dict.h"
#include "tape/summary/rows.h"

/* Equal for all rows of one kernel, scope, counter and so on. */
row_key name_of_row(row_key key);

static inline uint64_t hash_of_key(row_key key) {
    return hash_bytes(&key, sizeof key);
}

bool is_others(const tape_dict *dict, row_key key);
uint64_t merge_place_of(const tape_dict *dict, row_key name);

/* Where names were given up, and which of those beside them never were. All zeros: nowhere. */
typedef struct {
    const tape_dict *dict;
    map by_place, by_name; /* sums of the rows' `merges` */
} merge_history;

merge_history history_of(const tape_dict *dict, const summary_rows *rows);
void history_free(merge_history *history);

/* Whether some events of this row's name may be in "(others)". If so, that holds below it too. */
bool history_may_lack(const merge_history *history, row_key key);
