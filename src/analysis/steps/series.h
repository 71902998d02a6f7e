/* Any number of steps in bounded memory: the slowest ones, and an even sample of the rest. */
#pragma once
#include "analysis/steps.h"
#include "tape/summary/histogram.h"
#include "tape/summary/tally.h"

enum { SERIES_SLOWEST = 1024, SERIES_SAMPLE = 1 << 18, SERIES_FIRST = 256 };

/* All zeros is an empty one. */
typedef struct {
    int64_t count, total_ns;
    job_steps slowest; /* a heap, with the fastest first */
    job_steps sample;
    int halvings;
    histogram *only_durations; /* if there is one, no step is kept */
    LIST(int64_t) first_ns;    /* and it lacks these, until the warm-up is known */
} step_series;

void series_add(step_series *series, job_step step); /* sets its index and weight */
job_steps series_finish(step_series *series);        /* by time; frees the rest */

void series_free(step_series *series);

/* For one of only durations. It forgets the first steps, but never all. */
void series_drop_warm_up(step_series *series, int64_t warm_up_count);

/* By the quartiles of their durations. */
static inline bool steps_are_even(double low_ns, double high_ns) {
    return high_ns <= 2.5 * low_ns;
}

/* By nearest rank; there must be a step. */
void step_percentiles(const job_step *steps, size_t count, int64_t *p50_ns, int64_t *p99_ns);

/* The place of the first of the steps that ends after a moment, or else their count. */
size_t first_step_after(const job_step *steps, size_t count, int64_t moment);
