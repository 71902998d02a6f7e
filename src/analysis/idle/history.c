#include "analysis/idle/history.h"

#include "tape/summary/tally.h"

/* Of two that end together, the inner one comes first. */
static int by_end(const void *left, const void *right) {
    const past_span *one = left;
    const past_span *other = right;
    int order = COMPARE(one->end, other->end);
    return order ? order : COMPARE(other->start, one->start);
}

void history_add(history *past, const tape_event *event) {
    past_span *added = LIST_PUSH(past->spans);
    *added = (past_span){event->start, event->end, event->site, false};
    past->unsorted |= past->spans.count > 1 && by_end(added - 1, added) > 0;
}

void history_settle(history *past) {
    if (past->unsorted)
        LIST_SORT(past->spans, by_end);
    past->unsorted = false;
}

void history_age(history *past) {
    size_t kept = 0;
    LIST_EACH(span, past->spans)
        if (!span->is_old)
            past->spans.items[kept++] = (past_span){span->start, span->end, span->site, true};
    past->spans.count = kept;
    past->cursor = 0;
    if (!kept)
        LIST_FREE(past->spans);
}

/* Most searches end a little after the one before, so the steps double from there. */
size_t history_search(const history *past, int64_t moment) {
    const past_span *spans = past->spans.items;
    size_t low = past->cursor && spans[past->cursor - 1].end <= moment ? past->cursor : 0;
    size_t high = low;
    for (size_t step = 1; high < past->spans.count && spans[high].end <= moment; step *= 2) {
        low = high + 1;
        high += step;
    }
    high = high < past->spans.count ? high : past->spans.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (spans[middle].end <= moment)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
