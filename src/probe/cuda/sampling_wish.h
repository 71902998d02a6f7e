/* What the PC samplers should be doing now. None of this needs a lock. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* CUPTI will not begin to trace kernels while a sampler is open, even a stopped one. */
typedef enum { SAMPLERS_CLOSED, SAMPLERS_STOPPED, SAMPLERS_STARTED } sampling_wish;

sampling_wish wish_now(void);

/* The accounts of budget mode, in which sampling takes turns. */
void wish_begin_recording(void);
void wish_set_turn(bool is_on);
void wish_charge(int64_t job_ns, int64_t sampled_ns, uint64_t samples);

#pragma GCC visibility pop
