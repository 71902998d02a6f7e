/* How often markers and event pairs may be queued within the budget. Times are ticks. */
#pragma once
#include "probe/probe.h"

#pragma GCC visibility push(hidden)

/* What they take of the launching thread in a framework, on an H100, in nanoseconds. */
#define MARKER_PRICE 4000.0
#define SAMPLE_PRICE 10000.0

typedef enum { FOR_MARKERS, FOR_SAMPLES, FOR_COLLECTIVES, ALLOWANCES } allowance_id;

/* `budget` is a share of the job's time. Without windows, samples get their share too. */
void allowance_set(double budget, bool has_windows);

uint64_t allowance_now(void);
uint64_t allowance_marker_period(void);
bool allowance_covers(allowance_id id, uint64_t tick);
void allowance_spend(allowance_id id, uint64_t tick);

#pragma GCC visibility pop
