#ifdef GPUTAPE_HAVE_CUDA
#include "base/perf_metrics.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// clang-format off
#define HOST_FUNCTIONS(FUNCTION) \
    FUNCTION(cuptiGetResultString) FUNCTION(cuptiProfilerInitialize) \
    FUNCTION(cuptiDeviceGetChipName) FUNCTION(cuptiProfilerHostInitialize) \
    FUNCTION(cuptiProfilerHostDeinitialize) FUNCTION(cuptiProfilerHostConfigAddMetrics) \
    FUNCTION(cuptiProfilerHostGetConfigImageSize) FUNCTION(cuptiProfilerHostGetConfigImage) \
    FUNCTION(cuptiProfilerHostGetNumOfPasses) FUNCTION(cuptiProfilerHostEvaluateToGpuValues)
// clang-format on

static struct { HOST_FUNCTIONS(PERF_POINTER) } api;
static _Thread_local bool was_busy;

/* CUPTI asks the loader for these by their bare names, and a wheel's folder is not on its path. */
static void load_companions(void *cupti) {
    struct link_map *loaded = NULL;
    const char *slash =
        dlinfo(cupti, RTLD_DI_LINKMAP, &loaded) ? NULL : strrchr(loaded->l_name, '/');
    for (int i = 0; slash && i < 2; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s/libnvperf_%s.so", (int)(slash - loaded->l_name),
                 loaded->l_name, i ? "target" : "host");
        dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    }
}

bool perf_lacks(const char *function, failure *why) {
    return fail(why, "this CUPTI lacks %s: use that of CUDA 12.6 or newer", function);
}

bool perf_load(void *library, failure *why) {
    const char *missing = NULL;
    HOST_FUNCTIONS(PERF_RESOLVE)
    if (missing)
        return perf_lacks(missing, why);
    load_companions(library);
    return true;
}

static const char *cause_of(CUptiResult result) {
    switch (result) {
    case CUPTI_ERROR_INSUFFICIENT_PRIVILEGES:
        return "the driver denies counters to this user: " COUNTERS_DENIED_CURE;
    case CUPTI_ERROR_HARDWARE_BUSY:
        return "the counters are busy: stop the other profiler or recording, or pause DCGM (dcgmi "
               "profile --pause)";
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES:
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED:
        return "this virtual GPU gives no counters: have profiling enabled for it on the host";
    case CUPTI_ERROR_MIG_DEVICE_NOT_SUPPORTED:
        return "this MIG instance gives no counters: use a whole GPU";
    case CUPTI_ERROR_CONFIDENTIAL_COMPUTING_NOT_SUPPORTED:
        return "confidential computing forbids counters: use its devtools mode";
    case CUPTI_ERROR_INVALID_CHIP_NAME:
        return "this CUPTI does not know the GPU: use a newer one";
    case CUPTI_ERROR_NOT_INITIALIZED:
        return "CUPTI's profiler did not start: keep libnvperf_host.so and libnvperf_target.so "
               "beside libcupti, and use a driver at least as new";
    default:
        return "CUPTI refused: see whether Nsight Compute works on this GPU and driver";
    }
}

bool perf_check(CUptiResult result, const char *step, failure *why) {
    was_busy = result == CUPTI_ERROR_HARDWARE_BUSY;
    if (result == CUPTI_SUCCESS)
        return true;
    const char *name = NULL;
    api.cuptiGetResultString(result, &name);
    return fail(why, "%s (%s, when %s)", cause_of(result), name ? name : "an unknown error", step);
}

bool perf_was_busy(void) {
    return was_busy;
}

bool perf_start(failure *why) {
    return perf_check(api.cuptiProfilerInitialize(&CUPTI_PARAMS(Profiler_Initialize)),
                      "starting the profiler", why);
}

const char *perf_chip(size_t ordinal, failure *why) {
    __auto_type chip = CUPTI_PARAMS(Device_GetChipName, .deviceIndex = ordinal);
    return perf_check(api.cuptiDeviceGetChipName(&chip), "naming the chip", why) ? chip.pChipName
                                                                                 : NULL;
}

static bool take_config(perf_plan *plan, failure *why) {
    const char *step = "scheduling the metrics";
    __auto_type size = CUPTI_PARAMS(Profiler_Host_GetConfigImageSize, .pHostObject = plan->host);
    if (!perf_check(api.cuptiProfilerHostGetConfigImageSize(&size), step, why))
        return false;
    plan->config_size = size.configImageSize;
    if (!(plan->config = calloc(1, plan->config_size)))
        return fail(why, "out of memory");
    __auto_type image =
        CUPTI_PARAMS(Profiler_Host_GetConfigImage, .pHostObject = plan->host,
                     .configImageSize = plan->config_size, .pConfigImage = plan->config);
    __auto_type passes =
        CUPTI_PARAMS(Profiler_Host_GetNumOfPasses, .configImageSize = plan->config_size,
                     .pConfigImage = plan->config);
    bool made = perf_check(api.cuptiProfilerHostGetConfigImage(&image), step, why) &&
                perf_check(api.cuptiProfilerHostGetNumOfPasses(&passes), step, why);
    plan->passes = passes.numOfPasses;
    return made;
}

static void free_host(perf_plan *plan) {
    if (plan->host)
        api.cuptiProfilerHostDeinitialize(
            &CUPTI_PARAMS(Profiler_Host_Deinitialize, .pHostObject = plan->host));
    plan->host = NULL;
}

static bool new_host(perf_plan *plan, CUpti_ProfilerType type, const char *chip, failure *why) {
    free_host(plan);
    __auto_type host =
        CUPTI_PARAMS(Profiler_Host_Initialize, .profilerType = type, .pChipName = chip,
                     .pCounterAvailabilityImage = plan->available);
    if (!perf_check(api.cuptiProfilerHostInitialize(&host), "looking up the chip", why))
        return false;
    plan->host = host.pHostObject;
    return true;
}

/* All in one call: each call gets passes of its own. */
static bool add_metrics(perf_plan *plan, bool with_dram) {
    plan->counted_count = 0;
    for (size_t i = 0; i < plan->count && i < MOST_PLANNED_METRICS; i++)
        if (with_dram || !strstr(plan->names[i], "dram_"))
            plan->counted[plan->counted_count++] = plan->names[i];
    return !api.cuptiProfilerHostConfigAddMetrics(
        &CUPTI_PARAMS(Profiler_Host_ConfigAddMetrics, .pHostObject = plan->host,
                      .ppMetricNames = plan->counted, .numMetrics = plan->counted_count));
}

/* Chips that share the host's memory, such as GB10B and GA10B, have no counters for DRAM. */
bool perf_plan_make(perf_plan *plan, CUpti_ProfilerType type, const char *chip, failure *why) {
    for (int with_dram = 1; with_dram >= 0; with_dram--) {
        if (!new_host(plan, type, chip, why))
            return false;
        if (add_metrics(plan, with_dram))
            return take_config(plan, why);
    }
    return fail(why, "chip %s lacks some of the counters: use a whole Ampere or newer GPU", chip);
}

bool perf_plan_evaluate(perf_plan *plan, const uint8_t *counts, size_t size, size_t index,
                        double *values, failure *why) {
    double found[MOST_PLANNED_METRICS];
    __auto_type asked = CUPTI_PARAMS(Profiler_Host_EvaluateToGpuValues, .pHostObject = plan->host,
                                     .pCounterDataImage = counts, .counterDataImageSize = size,
                                     .rangeIndex = index, .ppMetricNames = plan->counted,
                                     .numMetrics = plan->counted_count, .pMetricValues = found);
    if (!perf_check(api.cuptiProfilerHostEvaluateToGpuValues(&asked), "evaluating counts", why))
        return false;
    for (size_t i = 0, next = 0; i < plan->count; i++)
        values[i] = next < plan->counted_count && plan->counted[next] == plan->names[i]
                        ? found[next++]
                        : NAN;
    return true;
}

void perf_plan_free(perf_plan *plan) {
    free_host(plan);
    free(plan->available);
    free(plan->config);
    *plan = (perf_plan){0};
}
#endif
