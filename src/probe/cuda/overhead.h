/* Estimates the time that recording adds to the job, from counts of what it did. Needs the tracing
 * lock. */
#pragma once
#include "probe/probe.h"

#pragma GCC visibility push(hidden)

/* In nanoseconds, since the last call. */
typedef struct {
    double active; /* for which the job ran */
    double of_tracing;
    uint64_t traced_launches;
} overhead_step;

void overhead_start(void);
void overhead_begin_window(void);

/* Also adds all overhead to the job's account. `has_looked` if timings were just collected. */
overhead_step overhead_update(bool has_looked);

/* The share of the job's recent time that tracing takes in this window; 1 until that is known. */
double overhead_of_window(void);

#pragma GCC visibility pop
