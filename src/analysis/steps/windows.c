/* The steps around a window show what it cost. Its own figure is only an estimate, and bounds that.
 */
#include "analysis/steps/windows.h"

#include "analysis/statistics.h"
#include "analysis/steps/series.h"

enum { NEIGHBOURS = 16 }; /* on each side */

#define ESTIMATE_MARGIN 3.0 /* the true overhead may be this many times the estimate */

void windows_add(detail_windows *windows, const tape_detail_window *piece,
                 const tape_event *event) {
    window_spans *spans = piece->switching ? &windows->switching : &windows->open;
    window_span *last = spans->count ? &spans->items[spans->count - 1] : NULL;
    int64_t overhead_ns = smaller(larger(event->value, 0), event->end - event->start);
    if (last && piece->continued && !piece->switching && event->end >= last->end)
        *last = (window_span){last->start, event->end, capped_sum(last->overhead_ns, overhead_ns)};
    else // NOLINTNEXTLINE(*NullDereference): a list with room has items
        *LIST_PUSH(*spans) = (window_span){event->start, event->end, overhead_ns};
}

typedef struct {
    size_t first, end;
} step_range;

static step_range steps_during(const job_steps *steps, const window_span *span) {
    step_range range = {.first = first_step_after(steps->items, steps->count, span->start)};
    for (range.end = range.first;
         range.end < steps->count && steps->items[range.end].start < span->end;)
        range.end++;
    return range;
}

/* NaN if there is none. */
static double median_ns(const job_steps *steps, size_t first, size_t end) {
    double_list durations = {0};
    for (size_t i = first; i < end; i++)
        *LIST_PUSH(durations) = (double)step_own_ns(&steps->items[i]);
    double median = durations.count ? quartiles_of(durations.items, durations.count).median : NAN;
    LIST_FREE(durations);
    return median;
}

/* Of the steps on the slower side: the job's pace may have changed in between. */
static double pace_around(const job_steps *steps, step_range range) {
    return fmax(median_ns(steps, (size_t)larger((int64_t)range.first - NEIGHBOURS, 0), range.first),
                median_ns(steps, range.end,
                          (size_t)smaller((int64_t)range.end + NEIGHBOURS, (int64_t)steps->count)));
}

/* The step that follows a switch counts too: the queue is empty, and tracing has to warm up. */
static void discount_switch(job_steps *steps, const window_span *held) {
    step_range range = steps_during(steps, held);
    range.end += range.end > range.first && range.end < steps->count;
    double pace = pace_around(steps, range);
    double left = ESTIMATE_MARGIN * (double)(held->end - held->start);
    for (job_step *step = steps->items + range.first; step < steps->items + range.end; step++) {
        double excess = fmin((double)step_own_ns(step) - pace, left);
        step->at_switch = true;
        if (isnan(pace) || excess <= 0)
            continue;
        step->overhead_ns += (int64_t)excess;
        left -= excess;
    }
}

/* Its steps all shrink alike, so that a slow one among them stays slow. */
static void discount_window(job_steps *steps, const window_span *window) {
    step_range range = steps_during(steps, window);
    if (range.first == range.end)
        return;
    double pace = pace_around(steps, range), traced = median_ns(steps, range.first, range.end);
    if (!(traced > pace))
        return;
    /* Start-up may fill most of an opening window, and costs nothing to trace. */
    double steps_in_it =
        (double)(steps->items[range.end - 1].index - steps->items[range.first].index + 1);
    double share = fmin(1 - pace / traced,
                        ESTIMATE_MARGIN * (double)window->overhead_ns / (traced * steps_in_it));
    for (job_step *step = steps->items + range.first; step < steps->items + range.end; step++) {
        double own = (double)step_own_ns(step);
        bool is_at_edge = step->start < window->start || step->end > window->end;
        double overhead = share * fmin(own, traced);
        step->overhead_ns += (int64_t)(is_at_edge ? fmax(fmin(overhead, own - pace), 0) : overhead);
    }
}

static void place_in_window(job_steps *steps, const window_span *window) {
    step_range range = steps_during(steps, window);
    for (size_t i = range.first; i < range.end; i++) {
        job_step *step = &steps->items[i];
        step->in_window = step->start >= window->start && step->end <= window->end;
        step->at_switch |= !step->in_window;
    }
}

void windows_discount(detail_windows *windows, job_steps *steps) {
    LIST_EACH(window, windows->open) {
        place_in_window(steps, window);
        discount_window(steps, window);
    }
    LIST_EACH(held, windows->switching)
        discount_switch(steps, held);
}

void windows_free(detail_windows *windows) {
    LIST_FREE(windows->open);
    LIST_FREE(windows->switching);
}
