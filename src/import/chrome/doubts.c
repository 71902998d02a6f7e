/* Finds times that the rest of the trace rules out. Profilers write them when a record was
 * incomplete or a GPU's clock jumped, and one of them can outweigh all the others. */
#include "base/numbers.h"
#include "import/chrome/bounds.h"
#include <sys/param.h>

#define OVERLAP MILLISECOND /* dependent launches let neighbours on a stream overlap */
#define FAR SECOND

enum { MOST_RUNNING = 8, FEW = 3 };

typedef struct {
    struct {
        trace_item *work;
        int overtaken;
    } all[MOST_RUNNING];
    int count;
} running_work;

typedef struct {
    chrome_trace *trace;
    item_refs suspects;
    item_refs far_off; /* suspects that the work around them contradicts, by over FAR */
    int64_t first_start, last_start; /* of GPU work */
    map running_by_queue;
    LIST(running_work) running;
    work_bounds bounds;
} inquiry;

/* Whether the stream had to finish the first before the second. */
static bool is_ordered(const chrome_trace *trace, const trace_item *first,
                       const trace_item *second) {
    const host_call *one = launch_of(trace, first), *other = launch_of(trace, second);
    if (one && other)
        return one < other && process_of_call(trace, one) == process_of_call(trace, other);
    /* Without their launches, they may be parallel nodes of a graph. */
    return other || !tape_get_memset(trace->dict, first->site)->in_graph;
}

/* ROCm numbers the queues of its copy engines apart from those of its kernels. */
static running_work *running_beside(inquiry *self, const trace_item *work) {
    uint64_t key = 2U * work->lane + (tape_kind_of(self->trace->dict, work->site) == TAPE_KERNEL);
    if (!map_get(&self->running_by_queue, key)) {
        *LIST_PUSH(self->running) = (running_work){0};
        map_put(&self->running_by_queue, key, self->running.count);
    }
    return &self->running.items[map_get(&self->running_by_queue, key) - 1];
}

/* Work cannot go on long after later work on its stream has ended. */
static void check_stream(inquiry *self, trace_item *work) {
    running_work *running = running_beside(self, work);
    int kept = 0;
    for (int i = 0; i < running->count; i++) {
        trace_item *earlier = running->all[i].work;
        int64_t excess = earlier->end - work->end;
        if (excess > OVERLAP && is_ordered(self->trace, earlier, work) &&
            (++running->all[i].overtaken > 1 || excess > SKEW))
            *LIST_PUSH(self->suspects) = earlier;
        else if (earlier->end - work->start > OVERLAP)
            running->all[kept++] = running->all[i];
    }
    running->count = kept;
    if (work->end - work->start > OVERLAP && kept < MOST_RUNNING) {
        running->all[kept].work = work;
        running->all[running->count++].overtaken = 0;
    }
}

static bool is_out_of_bounds(const inquiry *self, const trace_item *work) {
    const host_call *launch = launch_of(self->trace, work);
    int64_t deadline = bounds_deadline(&self->bounds, work), excess = work->end - deadline;
    if (has_length(self->trace, launch))
        return excess > FAR || call_item(self->trace, launch)->start - work->start > FAR;
    return excess > FAR || self->trace->window_start - work->end > FAR ||
           (excess > SKEW && work->start < deadline && excess > deadline - work->start);
}

/* No offset between the clocks explains work that is longer than the time there was for it. */
static bool is_too_long(const inquiry *self, const trace_item *work) {
    const host_call *launch = launch_of(self->trace, work);
    int64_t deadline = bounds_deadline(&self->bounds, work);
    int64_t from =
        has_length(self->trace, launch) ? call_item(self->trace, launch)->start : self->first_start;
    int64_t room = MAX((deadline == INT64_MAX ? self->last_start : deadline) - from, 0);
    return work->end - work->start - room > SKEW + room / DRIFT;
}

static bool outlasts_its_bounds(const inquiry *self, const trace_item *work) {
    return work->end - work->start > SKEW &&
           has_length(self->trace, launch_of(self->trace, work)) &&
           bounds_deadline(&self->bounds, work) != INT64_MAX && is_too_long(self, work);
}

static int by_place(const void *one, const void *other) {
    return COMPARE(*(trace_item *const *)one, *(trace_item *const *)other);
}

static void find_in_work(inquiry *self, int64_t *count) {
    item_refs shifted = {0};
    bounds_find_shifted(&self->bounds, &shifted);
    LIST_SORT(shifted, by_place);
    size_t seen = 0;
    LIST_EACH(item, self->trace->items) {
        if (item->role != ROLE_WORK)
            continue;
        self->last_start = item->start;
        self->first_start = ++*count == 1 ? item->start : self->first_start;
        bool is_shifted = seen < shifted.count && shifted.items[seen] == item;
        seen += is_shifted;
        if (is_shifted && is_out_of_bounds(self, item))
            *LIST_PUSH(self->far_off) = item;
        else if (is_shifted || is_out_of_bounds(self, item) || outlasts_its_bounds(self, item))
            *LIST_PUSH(self->suspects) = item;
        else if (!self->trace->queues.items[item->lane].unordered)
            check_stream(self, item);
    }
    LIST_FREE(shifted);
}

static bool is_on_host(const trace_item *item) {
    return item->role == ROLE_SCOPE || item->role == ROLE_STEP || item->role == ROLE_CALL;
}

/* What starts a little before the profiler's span may be real, and changes little. */
static bool is_outside_window(const chrome_trace *trace, int64_t time) {
    int64_t margin = MIN(FAR, SKEW + (trace->window_end - trace->window_start) / 10);
    return trace->window_start - time > margin || time - trace->window_end > FAR;
}

static void find_on_host(inquiry *self, int64_t *count) {
    LIST_EACH(item, self->trace->items) {
        if (!is_on_host(item))
            continue;
        ++*count;
        if (is_outside_window(self->trace, item->start) ||
            (!item->unfinished && is_outside_window(self->trace, item->end)))
            *LIST_PUSH(self->suspects) = item;
    }
}

/* A call may have launched something, so only its length goes. */
static void leave_out(const chrome_trace *trace, trace_item *item) {
    if (item->role == ROLE_CALL && is_outside_window(trace, item->start))
        item->start = MAX(trace->window_start, MIN(item->end, trace->window_end));
    item->end = item->start;
    item->unfinished = false;
    if (item->role != ROLE_CALL)
        item->role = item->role == ROLE_WORK ? ROLE_UNTIMED : ROLE_DROPPED;
}

/* If many contradict the rest, the fault is in the clocks or in what a row is taken for. */
static void judge(inquiry *self, void (*find)(inquiry *, int64_t *), const char *why) {
    int64_t count = 0, excusable = 0, left_out = 0;
    self->suspects.count = 0;
    find(self, &count);
    LIST_EACH(work, self->far_off) {
        if (2 * (int64_t)self->far_off.count < count) {
            leave_out(self->trace, *work);
            left_out++;
        } else {
            *LIST_PUSH(self->suspects) = *work;
        }
    }
    LIST_FREE(self->far_off);
    LIST_EACH(suspect, self->suspects) {
        if ((*suspect)->role == ROLE_WORK && is_too_long(self, *suspect)) {
            leave_out(self->trace, *suspect);
            left_out++;
        } else {
            self->suspects.items[excusable++] = *suspect;
        }
    }
    if (excusable > MAX(FEW, count / 4)) {
        intake_count(self->trace->intake, excusable,
                     "events whose times look impossible, but are too many to be left out");
        excusable = 0;
    }
    for (int64_t i = 0; i < excusable; i++)
        leave_out(self->trace, self->suspects.items[i]);
    intake_count(self->trace->intake, left_out + excusable, why);
}

void trace_doubt_times(chrome_trace *trace) {
    if (trace->from_gputape)
        return;
    inquiry self = {.trace = trace};
    judge(&self, find_on_host,
          "events with an impossible time, left out as they start before the profiler did or "
          "end long after the profiler stopped");
    self.bounds = bounds_find(trace);
    judge(&self, find_in_work,
          "GPU operations with an impossible time, left out of the totals as their stream, their "
          "launch or a wait contradicts it");
    LIST_FREE(self.suspects);
    LIST_FREE(self.running);
    bounds_free(&self.bounds);
    map_free(&self.running_by_queue);
}
