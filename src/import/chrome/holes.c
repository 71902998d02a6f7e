/* A host that runs ahead launches long before the GPU works. So the time at which lost work ran is
 * marked apart from its launch; otherwise the GPU would seem idle then. */
#include "base/numbers.h"
#include "import/chrome/joiner.h"

typedef struct {
    int64_t start, end; /* 0 for a call without timed work */
} work_span;

static work_span *spans_by_call(const chrome_trace *trace) {
    work_span *spans = allocate(trace->calls.count, sizeof *spans);
    LIST_EACH(item, trace->items) {
        if (item->role != ROLE_WORK || !launch_of(trace, item))
            continue;
        work_span *span = &spans[launch_of(trace, item) - trace->calls.items];
        *span = (work_span){span->end ? span->start : item->start, larger(span->end, item->end)};
    }
    return spans;
}

static void add_hole(joiner *self, const host_call *lost, int64_t from, int64_t to) {
    tape_loss loss = {process_of_item(self, call_item(self->trace, lost)),
                      tape_put_text(self->dict, "GPU timings"),
                      tape_put_text(self->dict, "the trace lacks them, or has impossible ones")};
    *LIST_PUSH(self->added) =
        (trace_item){from, to, 0, tape_put_loss(self->dict, loss), .role = ROLE_DONE};
}

/* Without correlations, all that shows is that there are more launches than kernels. */
static void add_surplus_launches(joiner *self) {
    const chrome_trace *trace = self->trace;
    int64_t surplus = 0;
    LIST_EACH(call, trace->calls)
        surplus += call->kind == CALL_KERNEL_LAUNCH && call->may_be_lost;
    for (size_t i = 0; surplus > 0 && i < trace->items.count; i++) {
        const trace_item *item = &trace->items.items[i];
        surplus -= is_work(item) && !launch_of(trace, item) &&
                   tape_kind_of(self->dict, item->site) == TAPE_KERNEL;
    }
    if (surplus <= 0 || trace->from_gputape)
        return;
    tape_loss loss = {trace->processes.items[trace->main_process].ref,
                      tape_put_text(self->dict, "GPU kernels"),
                      tape_put_text(self->dict, "the trace has more launches than kernels")};
    *LIST_PUSH(self->added) = (trace_item){trace->first, trace->last, surplus,
                                           tape_put_loss(self->dict, loss), .role = ROLE_DONE};
}

void joiner_add_holes(joiner *self) {
    add_surplus_launches(self);
    const chrome_trace *trace = self->trace;
    bool has_lost = false;
    LIST_EACH(item, trace->items)
        if (item->role == ROLE_UNTIMED && launch_of(trace, item))
            launch_of(trace, item)->lost = true;
    LIST_EACH(call, trace->calls)
        has_lost |= call->lost;
    if (!has_lost)
        return;
    work_span *spans = spans_by_call(trace);
    const host_call *lost = NULL;
    int64_t busy_until = 0;
    LIST_EACH(call, trace->calls) {
        work_span work = spans[call - trace->calls.items];
        if (work.end && lost && call_item(trace, lost)->start < busy_until &&
            busy_until < work.start)
            add_hole(self, lost, busy_until, work.start);
        if (work.end && call->lost) /* some of a graph's nodes */
            add_hole(self, call, work.start, work.end);
        busy_until = work.end ? work.end : busy_until;
        lost = call->lost ? call : work.end ? NULL : lost;
    }
    free(spans);
}
