/* tape_import for many entries of one dictionary: it copies each only once. */
#pragma once
#include "base/memory.h"
#include "tape/reader.h"

/* With only a target, it is a new one for readings. */
typedef struct {
    const tape_dict *source;
    tape_dict *target;
    LIST(tape_ref) copied; /* by the source's ref; 0: not yet */
} tape_importer;

tape_ref import_new_ref(tape_importer *from, int64_t ref);

// NOLINTNEXTLINE(misc-no-recursion): as deep as TAPE_MAX_DEPTH
static inline tape_ref import_ref(tape_importer *from, int64_t ref) {
    tape_ref copy = (size_t)ref < from->copied.count ? from->copied.items[ref] : 0;
    return copy || !ref ? copy : import_new_ref(from, ref);
}

static inline tape_event import_event(tape_importer *from, tape_event event) {
    event.site = import_ref(from, event.site);
    return event;
}

/* Call this for each reading, before its events. */
static inline void importer_follow(tape_importer *from, const tape_reading *reading) {
    from->source = reading->batch.dict;
    if (reading->new_dict)
        from->copied.count = 0;
}

static inline void importer_free(tape_importer *from) {
    LIST_FREE(from->copied);
}
