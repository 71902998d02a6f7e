/* The two ways to measure one launch exactly. Each is called by the launching thread, while the GPU
 * is idle and no other thread launches.
 *
 * What CUPTI 13.0 does on an H100:
 *   - Both can be switched on in the callback at a launch's entry, and off at its exit.
 *   - A replay works beside kernel tracing, and restores pinned memory as well as the device's.
 *   - Beside kernel tracing, SASS metrics give no error and count nothing.
 *   - SASS metrics take one configuration for the life of a process; a second fails. */
#pragma once
#include "base/measures.h"
#include "base/perf_metrics.h"
#include "probe/cuda/api.h"

#pragma GCC visibility push(hidden)

typedef struct {
    CUcontext context;
    uint8_t device; /* its ordinal */
    const char *chip;
    name_id kernel;
} measured_launch;

/* A failure gives its cause and its cure. `end` follows every `begin`. */
typedef struct {
    const char *what;
    bool (*load)(void *cupti, failure *why);
    bool (*begin)(const measured_launch *launch, failure *why);
    bool (*read)(const measured_launch *launch, failure *why); /* once it has finished */
    void (*end)(const measured_launch *launch);
} meter;

extern const meter sass_meter, replay_meter;

/* `found` names its function in its header. */
void meter_write(const measured_launch *launch, measure_record found);

#pragma GCC visibility pop
