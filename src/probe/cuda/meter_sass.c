/* CUPTI patches the kernel's code so that each instruction counts what it does. */
#include "probe/cuda/meter.h"

#include "probe/annotate.h"
#include "probe/cuda/modules.h"
#include "probe/cuda/tracing.h"
#include "probe/names.h"
#include <cupti_sass_metrics.h>
#include <dlfcn.h>
#include <stdlib.h>

#define NOTHING_COUNTED "CUPTI counted no instruction: try --measure-by replay"

// clang-format off
#define SASS_FUNCTIONS(FUNCTION) \
    FUNCTION(cuptiSassMetricsGetProperties) FUNCTION(cuptiSassMetricsSetConfig) \
    FUNCTION(cuptiSassMetricsGetDataProperties) FUNCTION(cuptiSassMetricsFlushData) \
    FUNCTION(cuptiSassMetricsDisable) FUNCTION(cuptiSassMetricsEnable)
// clang-format on

static struct { SASS_FUNCTIONS(PERF_POINTER) } api;

static struct sass_state {
    CUpti_SassMetrics_Config configs[INSTRUCTION_MEASURE_COUNT];
    measure_id measures[INSTRUCTION_MEASURE_COUNT];
    size_t count;
    bool enabled, suspended_tracing;
} state;
static bool is_configured[MAX_DEVICES];

static bool load(void *library, failure *why) {
    const char *missing = NULL;
    SASS_FUNCTIONS(PERF_RESOLVE)
    return !missing || perf_lacks(missing, why);
}

/* A metric that the chip lacks stays unknown, unless it is the first. */
static bool choose_metrics(const char *chip, failure *why) {
    static const char *const names[] = {INSTRUCTION_MEASURES(MEASURE_METRIC)};
    for (int i = 0; i < INSTRUCTION_MEASURE_COUNT; i++) {
        __auto_type asked =
            CUPTI_PARAMS(SassMetrics_GetProperties, .pChipName = chip, .pMetricName = names[i]);
        if (perf_check(api.cuptiSassMetricsGetProperties(&asked), "looking up a metric", why)) {
            state.measures[state.count] = (measure_id)i;
            state.configs[state.count++] = (CUpti_SassMetrics_Config){
                asked.metric.metricId, CUPTI_SASS_METRICS_OUTPUT_GRANULARITY_GPU};
        } else if (!i) {
            return false;
        }
    }
    return true;
}

/* Suspending loses nothing: the GPU is idle, and this launch's timing is not wanted. */
static bool begin(const measured_launch *launch, failure *why) {
    const char *step = "patching the kernel";
    if (!choose_metrics(launch->chip, why))
        return false;
    if (!(state.suspended_tracing = tracing_suspend()))
        return fail(why, "tracing could not be suspended");
    __auto_type config = CUPTI_PARAMS(SassMetricsSetConfig, .numOfMetricConfig = state.count,
                                      .pConfigs = state.configs, .deviceIndex = launch->device);
    __auto_type enable =
        CUPTI_PARAMS(SassMetricsEnable, .ctx = launch->context, .enableLazyPatching = true);
    bool *configured = &is_configured[launch->device % MAX_DEVICES];
    *configured = *configured || perf_check(api.cuptiSassMetricsSetConfig(&config), step, why);
    return state.enabled =
               *configured && perf_check(api.cuptiSassMetricsEnable(&enable), step, why);
}

static bool write_instruction(const measured_launch *launch, const CUpti_SassMetrics_Data *data,
                              size_t room) {
    measure_record found = {.binary = module_was_sampled(data->cubinCrc), .offset = data->pcOffset};
    found.header.name = data->functionName ? name_intern(data->functionName) : launch->kernel;
    bool ran = false;
    for (size_t metric = 0; metric < state.count; metric++) {
        found.measure = (uint16_t)state.measures[metric];
        found.value = 0;
        for (size_t i = 0; i < room; i++)
            if (data->pInstanceValues[i].metricId == state.configs[metric].metricId)
                found.value += data->pInstanceValues[i].value;
        if (found.value)
            meter_write(launch, found);
        ran |= found.value;
    }
    return ran;
}

static int by_name_address(const void *left, const void *right) {
    uintptr_t one = (uintptr_t)((const CUpti_SassMetrics_Data *)left)->functionName;
    uintptr_t other = (uintptr_t)((const CUpti_SassMetrics_Data *)right)->functionName;
    return (one > other) - (one < other);
}

/* As in NVIDIA's sample, each name is ours to free. Should any records share one, none is. */
static void free_names(CUpti_SassMetrics_Data *records, size_t count) {
    qsort(records, count, sizeof *records, by_name_address);
    for (size_t i = 1; i < count; i++)
        if (records[i].functionName && records[i].functionName == records[i - 1].functionName)
            return;
    for (size_t i = 0; count > 1 && i < count; i++)
        free((void *)records[i].functionName);
}

static bool read_counts(const measured_launch *launch, failure *why) {
    const char *step = "reading the counts";
    __auto_type size = CUPTI_PARAMS(SassMetricsGetDataProperties, .ctx = launch->context);
    if (!perf_check(api.cuptiSassMetricsGetDataProperties(&size), step, why))
        return false;
    /* The header leaves open whether a record holds one metric or all. */
    size_t count = size.numOfPatchedInstructionRecords, room = size.numOfInstances * state.count;
    if (!count || !room)
        return fail(why, NOTHING_COUNTED);
    CUpti_SassMetrics_Data *records = calloc(count, sizeof *records);
    CUpti_SassMetrics_InstanceValue *values = calloc(count, room * sizeof *values);
    if (!records || !values) {
        free(records);
        free(values);
        return fail(why, "out of memory");
    }
    for (size_t i = 0; i < count; i++)
        records[i] = (CUpti_SassMetrics_Data){.structSize = sizeof *records,
                                              .pInstanceValues = values + i * room};
    __auto_type flush = CUPTI_PARAMS(
        SassMetricsFlushData, .ctx = launch->context, .numOfPatchedInstructionRecords = count,
        .numOfInstances = size.numOfInstances, .pMetricsData = records);
    bool good = perf_check(api.cuptiSassMetricsFlushData(&flush), step, why);
    bool ran = false;
    for (size_t i = 0; good && i < count; i++)
        ran |= write_instruction(launch, &records[i], room);
    if (ran)
        meter_write(launch, (measure_record){.header.name = launch->kernel,
                                             .value = 1,
                                             .measure = MEASURE_PATCHED});
    if (good)
        free_names(records, count);
    free(records);
    free(values);
    modules_offer();
    return good && (ran || fail(why, NOTHING_COUNTED));
}

static void end(const measured_launch *launch) {
    __auto_type disable = CUPTI_PARAMS(SassMetricsDisable, .ctx = launch->context);
    if (state.enabled && !api.cuptiSassMetricsDisable(&disable) && disable.numOfDroppedRecords)
        probe_count(DROPPED_MEASURES, (int64_t)disable.numOfDroppedRecords);
    if (state.suspended_tracing)
        tracing_resume();
    state = (struct sass_state){0};
}

const meter sass_meter = {"counts of instructions", load, begin, read_counts, end};
