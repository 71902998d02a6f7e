/* What slow steps add to a run, and how much of that may be chance. */
#pragma once
#include "analysis/diff/run.h"

/* For the mean step of one run, in nanoseconds. */
typedef struct {
    double error, freedom; /* from how many of them the run happened to have */
    double drift;
} stall_noise;

void noise_of_stalls(const measured_run runs[RUNS], stall_noise noise[RUNS]);
