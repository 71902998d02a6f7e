/* A copy of no bytes, or within the host, has no record either. What gives a lost one away is that
 * its thread then waits for a GPU on which nothing seems to run. */
#include "import/chrome/trace.h"
#include <sys/param.h>

typedef struct {
    int64_t start, end;
} idle_span;

typedef struct {
    chrome_trace *trace;
    LIST(idle_span) idle;
    size_t passed;      /* idle spans that end before the wait in hand */
    bool *lacks_time;   /* by call: some of its work is untimed */
    uint32_t *previous; /* by call: the one before it on its thread, back to the last wait */
} search;

static void survey_work(search *self) {
    int64_t busy_until = 0;
    LIST_EACH(item, self->trace->items) {
        if (item->role == ROLE_UNTIMED)
            self->lacks_time[item->value] = true;
        if (item->role != ROLE_WORK)
            continue;
        if (item->start - busy_until >= MILLISECOND)
            *LIST_PUSH(self->idle) = (idle_span){busy_until, item->start};
        busy_until = MAX(busy_until, item->end);
    }
    *LIST_PUSH(self->idle) = (idle_span){busy_until, INT64_MAX};
}

static bool blocks_on_idle_gpu(search *self, const trace_item *wait) {
    while (self->passed < self->idle.count && self->idle.items[self->passed].end <= wait->start)
        self->passed++;
    for (size_t i = self->passed; i < self->idle.count && self->idle.items[i].start < wait->end;
         i++)
        if (MIN(wait->end, self->idle.items[i].end) - MAX(wait->start, self->idle.items[i].start) >=
            MILLISECOND)
            return true;
    return false;
}

static bool is_said_to_be_empty(const chrome_trace *trace, const host_call *call) {
    return map_get(&trace->size_by_correlation, (uint64_t)call_item(trace, call)->value) == 1;
}

static void blame_transfers(search *self, uint32_t last) {
    for (uint32_t number = last; number; number = self->previous[number])
        if (self->lacks_time[number] || trace_call(self->trace, number)->lost)
            return; /* that explains the wait */
    for (uint32_t number = last; number; number = self->previous[number]) {
        host_call *call = trace_call(self->trace, number);
        call->lost = call->without_transfer && call->kind == CALL_TRANSFER &&
                     !is_said_to_be_empty(self->trace, call);
    }
}

/* Calls that free memory block too, but may be slow by themselves. */
static bool is_synchronisation(const chrome_trace *trace, const host_call *call) {
    return call->kind == CALL_DEVICE_WAIT || call->kind == CALL_STREAM_WAIT ||
           (call->kind == CALL_WAIT &&
            strstr(tape_get_text(trace->dict, call_item(trace, call)->site), "Synchronize"));
}

static void check_waits(chrome_trace *trace) {
    search self = {trace, .lacks_time = allocate(trace->calls.count + 1, sizeof(bool)),
                   .previous = allocate(trace->calls.count + 1, sizeof(uint32_t))};
    uint32_t *last_by_lane = allocate(trace->lanes.count, sizeof *last_by_lane);
    survey_work(&self);
    for (uint32_t number = 1; number <= trace->calls.count; number++) {
        const host_call *call = trace_call(trace, number);
        const trace_item *item = call_item(trace, call);
        uint32_t *last = &last_by_lane[item->lane];
        bool waits = is_synchronisation(trace, call);
        if (waits && is_long_call(item) && blocks_on_idle_gpu(&self, item))
            blame_transfers(&self, *last);
        self.previous[number] = *last;
        *last = waits ? 0 : number;
    }
    free(last_by_lane);
    free(self.previous);
    free(self.lacks_time);
    LIST_FREE(self.idle);
}

static int64_t count_unexplained(const chrome_trace *trace) {
    int64_t count = 0;
    LIST_EACH(call, trace->calls)
        count += call->without_transfer && !call->lost;
    return count;
}

void trace_find_lost_transfers(chrome_trace *trace) {
    if (!trace->from_gputape && count_unexplained(trace))
        check_waits(trace);
    intake_count(trace->intake, count_unexplained(trace),
                 "calls to copy or set memory whose transfer is empty, or not in the trace");
}
