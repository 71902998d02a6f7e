/* After how many launches a job repeats itself, from the order of its kernels alone. */
#pragma once
#include "base/map.h"

/* All zeros is an empty one. */
typedef struct {
    uint64_t previous[2];
    uint32_t position;
    map phrases; /* from three launches in a row, to their last interval and position */
} step_length;

void step_length_add(step_length *counter, uint64_t kind);
uint32_t step_length_of(const step_length *counter); /* 0: unknown */
void step_length_free(step_length *counter);
