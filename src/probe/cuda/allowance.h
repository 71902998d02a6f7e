/* How often markers and event pairs may be queued within the budget. Times are ticks. */
#pragma once
#include "probe/probe.h"

#pragma GCC visibility push(hidden)

/* What they take of the launching thread in a framework, on an H100, in nanoseconds. */
#define MARKER_PRICE 15000.0
#define SAMPLE_PRICE 20000.0

typedef enum { FOR_MARKERS, FOR_SAMPLES, FOR_COLLECTIVES, ALLOWANCES } allowance_id;

/* `budget` is a share of the job's time. Without windows, samples get their share too. */
void allowance_set(double budget, bool has_windows);

uint64_t allowance_now(void);

/* Each is paid for up to a tick, and may be drawn on for a few times ahead of that. */
typedef struct {
    _Atomic uint64_t paid_until, period, ahead;
} allowance;

extern allowance allowances[ALLOWANCES];

static inline uint64_t allowance_marker_period(void) {
    return 2 * atomic_load_explicit(&allowances[FOR_MARKERS].period, memory_order_relaxed);
}

static inline bool allowance_covers(allowance_id id, uint64_t tick) {
    return atomic_load_explicit(&allowances[id].paid_until, memory_order_relaxed) <=
           tick + atomic_load_explicit(&allowances[id].ahead, memory_order_relaxed);
}

void allowance_spend(allowance_id id, uint64_t tick);

#pragma GCC visibility pop
