/* What limits kernels and scopes, by the hardware counters that were sampled while they ran. */
#pragma once
#include "analysis/kernel_names.h"
#include "tape/kinds.h"
#include "tape/metrics.h"

/* A unit limits a sample from this share of its peak on. */
enum { LIMITING_PERCENT = 60, FEWEST_OWN_SAMPLES = 5 };

typedef enum {
    MEMORY_BOUND,
    COMPUTE_BOUND,
    NEITHER_BOUND,
    SAMPLE_VERDICTS, /* a single sample has one of the above */
    MIXED_BOUND = SAMPLE_VERDICTS,

    TOO_FEW_SAMPLES, /* from here on, why there is no verdict */
    TOO_SHORT,
    OVERLAPPED,
    CONTRADICTED,
    NO_DRAM_COUNTER,
} bound_verdict;

/* Its own samples are those that it filled, with no other work on the GPU. */
typedef struct {
    const kernel_name *name; /* or else */
    tape_ref path;
    bound_verdict verdict;
    int64_t samples, samples_by_verdict[SAMPLE_VERDICTS];
    int64_t contradictions;    /* it filled so many more, by its timing, but no SM was active */
    int64_t undecided;         /* and so many that only a reading of DRAM could judge */
    double own_ns, sampled_ns; /* of its GPU time: in its own samples, and in any */
    double percent[HARDWARE_METRICS]; /* means of its own samples; NaN without a verdict */
} report_bound;

typedef struct {
    int64_t samples, period_ns;         /* 0 samples: no single ones are in the period */
    LIST(report_bound) kernels, scopes; /* in the report's order */
} report_bounds;

static inline bound_verdict bound_by(double memory_permille, double compute_permille) {
    if (memory_permille / 10 < LIMITING_PERCENT && compute_permille / 10 < LIMITING_PERCENT)
        return NEITHER_BOUND;
    return memory_permille >= compute_permille ? MEMORY_BOUND : COMPUTE_BOUND;
}

static inline bool has_verdict(const report_bound *bound) {
    return bound->verdict < TOO_FEW_SAMPLES;
}
