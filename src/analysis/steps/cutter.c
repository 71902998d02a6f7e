#include "analysis/steps/cutter.h"

static int by_start(const void *left, const void *right) {
    return COMPARE(((const time_span *)left)->start, ((const time_span *)right)->start);
}

static void merge_spans(time_spans *set) {
    LIST_SORT(set->spans, by_start);
    time_span *spans = set->spans.items;
    set->merged = 0;
    LIST_EACH(span, set->spans) {
        if (set->merged && span->start <= spans[set->merged - 1].end)
            spans[set->merged - 1].end = larger(spans[set->merged - 1].end, span->end);
        else
            spans[set->merged++] = *span;
    }
    set->spans.count = set->merged;
}

bool spans_touch(time_spans *set, int64_t start, int64_t end) {
    if (set->merged != set->spans.count)
        merge_spans(set);
    for (size_t low = 0, high = set->spans.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (set->spans.items[middle].end <= start)
            low = middle + 1;
        else if (set->spans.items[middle].start >= end)
            high = middle;
        else
            return true;
    }
    return false;
}

/* Steps follow one thread. Another takes over only when that one has no more. */
static bool is_followed(const step_cutter *cutter, const step_boundary *next) {
    const step_boundary *last = &cutter->last;
    if (!cutter->boundaries || next->thread == last->thread)
        return next->at >= last->at;
    return next->at >= last->at && (next->scope_start < 0 || next->scope_start >= last->at) &&
           map_get(&cutter->latest_by_thread, last->thread) <= (uint64_t)last->at + 1;
}

static void cut(step_cutter *cutter, const step_boundary *next, bool is_forward_only) {
    if (!is_followed(cutter, next))
        return;
    bool evaluates = next->evaluates || is_forward_only;
    cutter->seen[false] -= is_forward_only;
    cutter->seen[true] += is_forward_only;
    bool continues = cutter->boundaries && next->evaluates == cutter->last.evaluates &&
                     !spans_touch(&cutter->breaks, cutter->last.host_time, next->host_time);
    int64_t began = continues ? cutter->last.at : next->scope_start;
    int64_t start = larger(began, cutter->last_end);
    int64_t end = larger(larger(next->at, next->work_end), cutter->last_end);
    int64_t number = cutter->boundaries - cutter->evaluations_seen - (next->scope_start < 0);
    if (began >= cutter->last.at && start < end && !spans_touch(&cutter->holds, began, next->at))
        series_add(evaluates ? &cutter->evaluations : &cutter->series,
                   (job_step){next->number >= 0 ? next->number : number, start, .end = end});
    cutter->lead_ns += (double)(end - next->at);
    cutter->last = *next;
    cutter->last_end = end;
    cutter->boundaries++;
    cutter->evaluations_seen += evaluates;
}

static int by_time(const void *left, const void *right) {
    return COMPARE(((const step_boundary *)left)->at, ((const step_boundary *)right)->at);
}

static void sort_waiting(step_cutter *cutter) {
    const step_boundary *waiting = cutter->waiting.items;
    size_t sorted = larger((int64_t)cutter->sorted, 1);
    while (sorted < cutter->waiting.count && waiting[sorted - 1].at <= waiting[sorted].at)
        sorted++;
    if (sorted < cutter->waiting.count)
        LIST_SORT(cutter->waiting, by_time);
    cutter->sorted = cutter->waiting.count;
}

/* The first one after that moment, which must exist. It is mostly the one found before. */
static step_boundary *boundary_after(step_cutter *cutter, step_boundary *before, int64_t moment) {
    step_boundary *low = cutter->waiting.items;
    if (before->at > moment && (before == low || before[-1].at <= moment))
        return before;
    for (step_boundary *high = low + cutter->waiting.count - 1; low < high;) {
        step_boundary *middle = low + (high - low) / 2;
        if (middle->at > moment)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Those whose boundary has yet to come stay, or every other one if they are too many. */
void cutter_settle_kernels(step_cutter *cutter) {
    sort_waiting(cutter);
    queued_kernel *queued = cutter->queued.items;
    step_boundary *boundary = cutter->waiting.items;
    int64_t latest = cutter->waiting.count ? boundary[cutter->waiting.count - 1].at : INT64_MIN;
    size_t kept = 0;
    LIST_EACH(kernel, cutter->queued) {
        if (kernel->launch >= latest) {
            queued[kept++] = *kernel;
            continue;
        }
        boundary = boundary_after(cutter, boundary, kernel->launch);
        boundary->trains |= kernel->trains;
        if (kernel->start >= boundary->work_start) {
            boundary->work_start = kernel->start;
            boundary->work_end = kernel->end;
        }
    }
    if (kept > cutter->most_waiting * 3 / 2) {
        for (size_t i = 0; i < kept / 2; i++) {
            const queued_kernel *pair = &queued[2 * i + kept % 2];
            queued[i] = (queued_kernel){pair[1].launch, pair[1].start, pair[1].end,
                                        pair[0].trains || pair[1].trains};
        }
        kept /= 2;
    }
    cutter->queued.count = kept;
}

/* Work that the following steps overtake runs beside them, and holds none of them up. One step
 * without work is no sign of that. */
static bool runs_beside(const step_boundary *own, const step_boundary *end) {
    const step_boundary *next = own + 1 < end && !own[1].work_end ? own + 2 : own + 1;
    return next < end && larger(next->at, next->work_end) <= own->work_end;
}

static bool lacks_training(const step_cutter *cutter, size_t place) {
    const step_boundary *own = &cutter->waiting.items[place];
    return cutter->tells_training && place < cutter->waiting.count && own->work_end && !own->trains;
}

static void cut_oldest(step_cutter *cutter, size_t count) {
    cutter_settle_kernels(cutter);
    step_boundary *waiting = cutter->waiting.items;
    for (size_t i = 0; i < count; i++) {
        /* A single step without a backward pass may be a part of one with it. */
        cutter->was_forward_only = lacks_training(cutter, i) &&
                                   (cutter->was_forward_only || lacks_training(cutter, i + 1));
        if (runs_beside(&waiting[i], waiting + cutter->waiting.count))
            waiting[i].work_end = 0;
        cut(cutter, &waiting[i], cutter->was_forward_only);
    }
    cutter->sorted = cutter->waiting.count -= count;
    if (cutter->waiting.count)
        memmove(waiting, waiting + count, cutter->waiting.count * sizeof *waiting);
}

void cutter_add(step_cutter *cutter, step_boundary boundary) {
    *LIST_PUSH(cutter->waiting) = boundary;
    cutter->seen[boundary.evaluates]++;
    map_put(&cutter->latest_by_thread, boundary.thread, (uint64_t)boundary.at + 1);
    if (cutter->waiting.count == cutter->most_waiting)
        cut_oldest(cutter, cutter->most_waiting * 3 / 4);
}

void cutter_add_break(step_cutter *cutter, const tape_event *event, bool holds) {
    *LIST_PUSH(cutter->breaks.spans) = (time_span){event->start, event->end};
    if (holds)
        *LIST_PUSH(cutter->holds.spans) = (time_span){event->start, event->end};
}

void cutter_finish(step_cutter *cutter) {
    cut_oldest(cutter, cutter->waiting.count);
    LIST_FREE(cutter->waiting);
    LIST_FREE(cutter->queued);
    LIST_FREE(cutter->breaks.spans);
    LIST_FREE(cutter->holds.spans);
    map_free(&cutter->latest_by_thread);
}
