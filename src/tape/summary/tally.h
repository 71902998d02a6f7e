/* Running totals. Neither weeks of threads nor a forged tape can overflow them. */
#pragma once
#include "base/numbers.h"

/* Of spans: their durations, the first start and the last end. */
typedef struct {
    int64_t count, total, min, max, first, last;
} tally;

#define EMPTY_TALLY ((tally){.min = INT64_MAX, .first = INT64_MAX})

static inline void tally_add(tally *spans, int64_t start, int64_t end) {
    spans->count++;
    spans->total = capped_sum(spans->total, end - start);
    if (RARELY(end - start < spans->min))
        spans->min = end - start;
    if (RARELY(end - start > spans->max))
        spans->max = end - start;
    if (RARELY(start < spans->first))
        spans->first = start;
    spans->last = larger(spans->last, end);
}

static inline void tally_merge(tally *into, const tally *from) {
    /* Counts keep room for tally_add, which does not check. */
    into->count = smaller(capped_sum(into->count, from->count), INT64_MAX / 2);
    into->total = capped_sum(into->total, from->total);
    into->min = smaller(into->min, from->min);
    into->max = larger(into->max, from->max);
    into->first = smaller(into->first, from->first);
    into->last = larger(into->last, from->last);
}

/* Of finite numbers: payloads, counters and metrics. All zeros is an empty one. */
typedef struct {
    int64_t count, latest_at;
    double sum, min, max, latest;
} readings;

static inline void readings_merge(readings *into, const readings *from) {
    if (!from->count)
        return;
    if (!into->count) {
        *into = *from;
        return;
    }
    into->count = capped_sum(into->count, from->count);
    into->sum += from->sum;
    into->min = from->min < into->min ? from->min : into->min;
    into->max = from->max > into->max ? from->max : into->max;
    if (from->latest_at >= into->latest_at) {
        into->latest_at = from->latest_at;
        into->latest = from->latest;
    }
}

static inline void readings_add(readings *numbers, double number, int64_t at) {
    if (isfinite(number))
        readings_merge(numbers, &(readings){1, at, number, number, number, number});
}
