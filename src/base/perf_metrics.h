/* CUPTI's named hardware metrics, on the host's side: what to program, and what the counts mean.
 * It needs no GPU. Never aborts or prints: the probe calls it. */
#pragma once
#include "base/cupti_sizes.h"
#include "base/error.h"
#include <cupti.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_target.h>

#define COUNTERS_DENIED_CURE                                                                  \
    "run as root (in a container, with --cap-add=SYS_ADMIN), or load the nvidia module with " \
    "NVreg_RestrictProfilingToAdminUsers=0"

/* For lists of functions. PERF_RESOLVE expects `library`, a table `api` and `missing`. */
#define PERF_POINTER(name) __typeof__(name) *name;
#define PERF_RESOLVE(name)                   \
    if (!(api.name = dlsym(library, #name))) \
        missing = #name;

enum { MOST_PLANNED_METRICS = 16 };

typedef struct {
    CUpti_Profiler_Host_Object *host;
    const char **names;
    const char *counted[MOST_PLANNED_METRICS]; /* those of them that the chip has */
    uint8_t *available, *config;               /* CUPTI keeps these pointers, and the names */
    size_t count, counted_count, config_size, passes;
} perf_plan;

bool perf_load(void *cupti, failure *why);
bool perf_lacks(const char *function, failure *why); /* false, with the cure */
bool perf_start(failure *why);                       /* needs cuInit, and no context */
const char *perf_chip(size_t ordinal, failure *why); /* such as "GH100" */

/* True for success; otherwise gives the cause and the cure. */
bool perf_check(CUptiResult result, const char *step, failure *why);
bool perf_was_busy(void); /* at this thread's last check */

/* Set `names`, `count` and, from malloc, `available` if it is known. Free it also on failure. */
bool perf_plan_make(perf_plan *plan, CUpti_ProfilerType type, const char *chip, failure *why);
/* Gives a value for each of `names`: NaN for one that the chip lacks. */
bool perf_plan_evaluate(perf_plan *plan, const uint8_t *counts, size_t size, size_t index,
                        double *values, failure *why);
void perf_plan_free(perf_plan *plan);
