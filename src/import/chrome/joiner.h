/* What the parts of trace_join share. */
#pragma once
#include "import/chrome/trace.h"

typedef struct {
    chrome_trace *trace;
    tape_dict *dict;
    uint32_t calls_seen;
    map caller_by_process; /* the lane whose scopes autograd's threads borrow, plus 1 */
    map slashed_names;     /* the hashes of scopes' names that hold a slash */
    item_list added;
    int64_t first_step, first_step_start; /* the start is 0 without steps */
    int64_t too_deep, unlaunched, unsized, before_launch, without_kernel;
} joiner;

static inline void finish_item(trace_item *item, tape_ref site, int64_t value) {
    item->role = ROLE_DONE;
    item->site = site;
    item->value = value;
}

static inline tape_ref process_of_item(const joiner *self, const trace_item *item) {
    return self->trace->processes.items[self->trace->lanes.items[item->lane].process].ref;
}

/* Where and when GPU work was launched; without a call, only the stream is known. */
typedef struct {
    host_call *call;
    const trace_item *item;
    tape_ref process, thread, stream, path;
} work_origin;

/* launches.c */
work_origin joiner_origin(joiner *self, const trace_item *work);
void joiner_join_work(joiner *self, trace_item *item);

/* holes.c, while work is not yet joined */
void joiner_add_holes(joiner *self);

/* calls.c */
void joiner_finish_calls(joiner *self);

/* collectives.c */
void joiner_add_collectives(joiner *self);

/* exported.c */
void joiner_join_exported(joiner *self, trace_item *item, tape_ref path);
