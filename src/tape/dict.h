/* The dictionary of texts and entries. Equal content gets one ref; refs count up from 1.
 * Pointers into it stay valid until it is freed. */
#pragma once
#include "tape/kinds.h"
#include <stddef.h>

#define TAPE_MAX_TEXT 65535 /* bytes; a longer text is cut and ends in a hash of the whole */
#define TAPE_MAX_DEPTH 256  /* of a chain of refs, so of nested scopes */

typedef struct tape_dict tape_dict;

tape_dict *tape_dict_new(void);
void tape_dict_free(tape_dict *dict);
void tape_dict_trim(tape_dict *dict);          /* saves memory until something is put in */
size_t tape_dict_count(const tape_dict *dict); /* every ref is below this */
size_t tape_dict_bytes(const tape_dict *dict);

/* Texts are any bytes but NUL; they need not be UTF-8. NULL gives ref 0, which reads as "". */
tape_ref tape_put_text(tape_dict *dict, const char *text);
const char *tape_get_text(const tape_dict *dict, int64_t ref);

tape_ref tape_put(tape_dict *dict, tape_kind kind, const void *fields);
tape_kind tape_kind_of(const tape_dict *dict, int64_t ref);
const void *tape_fields(const tape_dict *dict, int64_t ref); /* all zeros for ref 0 */

/* For a reader, whose entries are distinct already: these give each a new ref, without a search.
 * The size of a text includes its NUL. */
tape_ref tape_append(tape_dict *dict, tape_kind kind, const void *content, size_t size);
void tape_append_range(tape_dict *dict, const tape_dict *source, size_t first, size_t end);

/* Copies an entry, and all it refers to, from another dictionary. */
tape_ref tape_import(tape_dict *dict, const tape_dict *source, int64_t ref);

/* tape_put_kernel(dict, (tape_kernel){...}) and tape_get_kernel(dict, ref), for every kind. */
#define TAPE_KIND_ACCESSORS(KIND, kind)                                                    \
    static inline tape_ref tape_put_##kind(tape_dict *dict, tape_##kind fields) {          \
        return tape_put(dict, TAPE_##KIND, &fields);                                       \
    }                                                                                      \
    static inline const tape_##kind *tape_get_##kind(const tape_dict *dict, int64_t ref) { \
        return tape_fields(dict, ref);                                                     \
    }
TAPE_KINDS(TAPE_KIND_ACCESSORS)

/* The tape_timing of GPU work: not 0 if its times are estimates. Any other kind is TAPE_TRACED. */
static inline int64_t tape_timing_of(const tape_dict *dict, int64_t site) {
    switch (tape_kind_of(dict, site)) {
    case TAPE_KERNEL:
        return tape_get_kernel(dict, site)->estimated;
    case TAPE_COPY:
        return tape_get_copy(dict, site)->estimated;
    case TAPE_MEMSET:
        return tape_get_memset(dict, site)->estimated;
    default:
        return TAPE_TRACED;
    }
}

/* Of a launch that was not traced, the registers, static shared and local memory may be unknown. */
static inline bool tape_kernel_has_resources(const tape_kernel *kernel) {
    return kernel->grid_x > 0 && (!kernel->estimated || kernel->registers > 0);
}

/* The innermost path that both lie in; 0 if there is none. A parent has a lower ref. */
static inline tape_ref tape_common_path(const tape_dict *dict, int64_t one, int64_t other) {
    while (one != other) {
        int64_t *deeper = one > other ? &one : &other;
        *deeper = tape_get_path(dict, *deeper)->parent;
    }
    return (tape_ref)one;
}

static inline bool tape_path_lies_in(const tape_dict *dict, int64_t path, int64_t scope) {
    while (path > scope)
        path = tape_get_path(dict, path)->parent;
    return path == scope;
}

/* Events, and the dictionary that their sites are in. */
typedef struct {
    const tape_dict *dict;
    const tape_event *events;
    size_t count;
} tape_batch;
