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

static void cut(step_cutter *cutter, const step_boundary *next) {
    if (!is_followed(cutter, next))
        return;
    bool continues = cutter->boundaries &&
                     !spans_touch(&cutter->breaks, cutter->last.host_time, next->host_time);
    int64_t start = continues ? cutter->last.at : next->scope_start;
    if (start >= cutter->last.at && start < next->at)
        series_add(&cutter->series,
                   (job_step){.number = next->number >= 0
                                            ? next->number
                                            : cutter->boundaries - (next->scope_start < 0),
                              start,
                              next->at});
    cutter->last = *next;
    cutter->boundaries++;
}

static int by_time(const void *left, const void *right) {
    return COMPARE(((const step_boundary *)left)->at, ((const step_boundary *)right)->at);
}

static void cut_oldest(step_cutter *cutter, size_t count) {
    step_boundary *waiting = cutter->waiting.items;
    size_t sorted = 1;
    while (sorted < cutter->waiting.count && waiting[sorted - 1].at <= waiting[sorted].at)
        sorted++;
    if (sorted < cutter->waiting.count)
        LIST_SORT(cutter->waiting, by_time);
    for (size_t i = 0; i < count; i++)
        cut(cutter, &waiting[i]);
    cutter->waiting.count -= count;
    if (cutter->waiting.count)
        memmove(waiting, waiting + count, cutter->waiting.count * sizeof *waiting);
}

void cutter_add(step_cutter *cutter, step_boundary boundary) {
    *LIST_PUSH(cutter->waiting) = boundary;
    map_put(&cutter->latest_by_thread, boundary.thread, (uint64_t)boundary.at + 1);
    if (cutter->waiting.count == cutter->most_waiting)
        cut_oldest(cutter, cutter->most_waiting * 3 / 4);
}

void cutter_finish(step_cutter *cutter) {
    cut_oldest(cutter, cutter->waiting.count);
    LIST_FREE(cutter->waiting);
    LIST_FREE(cutter->breaks.spans);
    map_free(&cutter->latest_by_thread);
}
