/* CUPTI's PM sampling of one GPU. Any of this may block or crash.
 *
 * What CUPTI 13.0 does on an H100:
 *   - It works from another process, beside kernel tracing, with cuInit and no context.
 *   - It takes 0.5 s to set up, and gives HARDWARE_BUSY beside PC sampling.
 *   - A sample's times are on the clock of cuptiGetTimestamp.
 *
 * Assumed, and not seen on a GPU:
 *   - The first sample has no valid start.
 *   - When the buffer overflows, decoding goes on with the latest samples, or with the oldest
 *     before CUPTI 12.8.
 *   - A sample takes at most RECORD_BYTES of that buffer, which is host memory.
 *   - GA100, which has no timer for this, counts about a cycle a nanosecond.
 *   - The driver frees the counters of a process that is killed. */
#pragma once
#include "base/memory.h"
#include "base/perf_metrics.h"
#include "recorder/counters/sample.h"
#include <cupti_pmsampling.h>

enum { RECORD_BYTES = 8 << 10 };

typedef LIST(counter_sample) counter_samples;

typedef struct {
    perf_plan plan;
    CUpti_PmSampling_Object *object;
    uint8_t *counts;
    size_t counts_size;
    bool started, has_first;
} pm_sampler;

bool pm_load(void *cupti, failure *why);
bool pm_plan(perf_plan *plan, const char *chip, failure *why); /* needs no GPU */

/* A failure gives its cause and its cure. Close it either way. */
bool pm_open(pm_sampler *self, size_t ordinal, int64_t period, failure *why);
/* Appends the finished samples, with CUPTI's times. */
bool pm_take(pm_sampler *self, counter_samples *taken, failure *why);
void pm_stop(pm_sampler *self); /* what it has sampled can still be taken */
void pm_close(pm_sampler *self);

int64_t pm_clock_offset(void); /* CUPTI's clock minus the host's */
