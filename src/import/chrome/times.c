/* Kineto writes a time of 0 where it has none, and a duration of years where it has no end. */
#include "import/chrome/trace.h"
#include "import/decimal.h"
#include <sys/param.h>

#define DAY (86400 * SECOND)
#define UNDATED_ORIGIN (2 * TAPE_FOREIGN_TIMES) /* leaves room for negative times */

static int64_t first_after_zero(const chrome_trace *trace) {
    int64_t first = INT64_MAX;
    LIST_EACH(item, trace->items)
        if (item->start > 0)
            first = MIN(first, item->start);
    return first == INT64_MAX ? 0 : first;
}

bool trace_place(const chrome_trace *trace, trace_item *item) {
    if (item->start < trace->earliest || item->end > DECIMAL_MAX - trace->shift ||
        item->end - item->start > 366 * DAY)
        return false;
    item->start += trace->shift;
    item->end += trace->shift;
    return true;
}

static void place_window(chrome_trace *trace, int64_t first) {
    trace_item span = trace->profiler_span;
    int64_t end = MAX(trace->window_end, span.end);
    trace_item stop = {.start = end, .end = end};
    trace->window_start = span.end > first && trace_place(trace, &span) ? span.start : 0;
    trace->window_end = end > first && trace_place(trace, &stop) ? stop.end : INT64_MAX;
}

trace_clock trace_place_all(chrome_trace *trace) {
    int64_t first = first_after_zero(trace);
    bool is_dated = first >= EARLIEST_DATE - trace->base_time;
    trace->shift = is_dated ? trace->base_time : UNDATED_ORIGIN;
    trace->earliest = first > DAY ? 1 : is_dated ? EARLIEST_DATE - trace->shift : -366 * DAY;
    LIST_EACH(item, trace->items) {
        if (item->role == ROLE_DROPPED)
            continue;
        if (!trace_place(trace, item)) {
            item->role = is_work(item) ? ROLE_UNTIMED : ROLE_DROPPED;
            item->start = item->end = 0;
            intake_skip(trace->intake, 1, "events without a valid time");
        } else if (item->unfinished) {
            item->end = INT64_MAX;
        }
    }
    place_window(trace, first);
    return is_dated ? CLOCK_OF_DATES : CLOCK_UNKNOWN;
}

void trace_measure(chrome_trace *trace) {
    trace->first = INT64_MAX;
    LIST_EACH(item, trace->items) {
        if (item->role == ROLE_DROPPED || item->role == ROLE_UNTIMED)
            continue;
        trace->first = MIN(trace->first, item->start);
        trace->last = MAX(trace->last, item->unfinished ? item->start : item->end);
    }
    LIST_EACH(item, trace->items)
        if (item->unfinished)
            item->end = trace->last;
}
