#include "import/chrome/bounds.h"

#include <sys/param.h>

/* A trace does not say which GPU a thread waited for, so that tells only where there is one. */
static bool has_one_device(const chrome_trace *trace) {
    LIST_EACH(queue, trace->queues)
        if (queue->device != trace->queues.items->device ||
            trace->lanes.items[queue->lane].process !=
                trace->lanes.items[trace->queues.items->lane].process)
            return false;
    return true;
}

/* The queue that has all the work, plus 1. */
static uint64_t only_queue(const chrome_trace *trace) {
    uint64_t only = 0;
    LIST_EACH(item, trace->items) {
        if (is_work(item) && only && only != item->lane + 1U)
            return 0;
        only = is_work(item) ? item->lane + 1U : only;
    }
    return only;
}

/* Most traces do not name the stream of a wait. One that blocked was for a stream with work. */
static uint64_t queue_waited_on(const chrome_trace *trace, const trace_item *wait, uint64_t only) {
    uint64_t named =
        wait->value == NO_NUMBER ? 0 : map_get(&trace->queue_by_correlation, (uint64_t)wait->value);
    return named ? named : is_long_call(wait) ? only : 0;
}

work_bounds bounds_find(const chrome_trace *trace) {
    work_bounds self = {trace,
                        .stream_waits = allocate(trace->queues.count + 1, sizeof(call_list))};
    bool is_one_device = has_one_device(trace);
    uint64_t only = only_queue(trace);
    LIST_EACH(call, trace->calls) {
        if (!has_length(trace, call))
            continue;
        if (call->kind == CALL_DEVICE_WAIT && is_one_device)
            *LIST_PUSH(self.device_waits) = call;
        uint64_t queue = call->kind == CALL_STREAM_WAIT && !call->ambiguous
                             ? queue_waited_on(trace, call_item(trace, call), only)
                             : 0;
        if (queue && !trace->queues.items[queue - 1].unordered)
            *LIST_PUSH(self.stream_waits[queue - 1]) = call;
    }
    return self;
}

void bounds_free(work_bounds *self) {
    for (size_t i = 0; i < self->trace->queues.count; i++)
        LIST_FREE(self->stream_waits[i]);
    free(self->stream_waits);
    LIST_FREE(self->device_waits);
}

static int64_t end_of_next_wait(const chrome_trace *trace, const call_list *waits,
                                const host_call *launch) {
    size_t low = 0, high = waits->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (call_item(trace, waits->items[middle])->start < call_item(trace, launch)->end)
            low = middle + 1;
        else
            high = middle;
    }
    const host_call *wait = low < waits->count ? waits->items[low] : NULL;
    return wait && process_of_call(trace, wait) == process_of_call(trace, launch)
               ? call_item(trace, wait)->end
               : trace->window_end;
}

int64_t bounds_deadline(const work_bounds *self, const trace_item *work) {
    const host_call *launch = launch_of(self->trace, work);
    if (!has_length(self->trace, launch))
        return self->trace->window_end;
    int64_t of_device = end_of_next_wait(self->trace, &self->device_waits, launch);
    int64_t of_stream = end_of_next_wait(self->trace, &self->stream_waits[work->lane], launch);
    return MIN(of_device, of_stream);
}
