/* CUPTI's range profiler runs the kernel several times, with other counters each time. */
#include "probe/cuda/meter.h"

#include <cupti_range_profiler.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/param.h>

// clang-format off
#define RANGE_FUNCTIONS(FUNCTION) \
    FUNCTION(cuptiProfilerGetCounterAvailability) FUNCTION(cuptiRangeProfilerGetCounterDataSize) \
    FUNCTION(cuptiRangeProfilerCounterDataImageInitialize) FUNCTION(cuptiRangeProfilerSetConfig) \
    FUNCTION(cuptiRangeProfilerStart) FUNCTION(cuptiRangeProfilerStop) \
    FUNCTION(cuptiRangeProfilerDecodeData) FUNCTION(cuptiRangeProfilerGetCounterDataInfo) \
    FUNCTION(cuptiRangeProfilerDisable) FUNCTION(cuptiRangeProfilerEnable)
// clang-format on

static struct { RANGE_FUNCTIONS(PERF_POINTER) } api;

static struct replay_state {
    perf_plan plan;
    CUpti_RangeProfiler_Object *object;
    uint8_t *counts;
    size_t counts_size;
    bool started;
} state;

static const char *names[] = {REPLAY_MEASURES(MEASURE_METRIC)};

#define RANGE_PARAMS(type, ...) \
    CUPTI_PARAMS(RangeProfiler_##type, .pRangeProfilerObject = state.object, __VA_ARGS__)

static bool load(void *library, failure *why) {
    const char *missing = NULL;
    RANGE_FUNCTIONS(PERF_RESOLVE)
    return !missing || perf_lacks(missing, why);
}

static bool make_plan(const measured_launch *launch, failure *why) {
    const char *step = "listing the counters";
    __auto_type asked = CUPTI_PARAMS(Profiler_GetCounterAvailability, .ctx = launch->context);
    state.plan = (perf_plan){.names = names, .count = REPLAY_MEASURE_COUNT};
    if (!perf_check(api.cuptiProfilerGetCounterAvailability(&asked), step, why))
        return false;
    asked.pCounterAvailabilityImage = state.plan.available =
        calloc(1, asked.counterAvailabilityImageSize);
    return (state.plan.available || fail(why, "out of memory")) &&
           perf_check(api.cuptiProfilerGetCounterAvailability(&asked), step, why) &&
           perf_plan_make(&state.plan, CUPTI_PROFILER_TYPE_RANGE_PROFILER, launch->chip, why);
}

static bool configure(failure *why) {
    const char *step = "configuring the replay";
    __auto_type size = RANGE_PARAMS(GetCounterDataSize, .pMetricNames = state.plan.counted,
                                    .numMetrics = state.plan.counted_count, .maxNumOfRanges = 1,
                                    .maxNumRangeTreeNodes = 1);
    if (!perf_check(api.cuptiRangeProfilerGetCounterDataSize(&size), step, why))
        return false;
    if (!(state.counts = calloc(1, state.counts_size = size.counterDataSize)))
        return fail(why, "out of memory");
    __auto_type image =
        RANGE_PARAMS(CounterDataImage_Initialize, .counterDataSize = state.counts_size,
                     .pCounterData = state.counts);
    __auto_type config = RANGE_PARAMS(
        SetConfig, .configSize = state.plan.config_size, .pConfig = state.plan.config,
        .counterDataImageSize = state.counts_size, .pCounterDataImage = state.counts,
        .range = CUPTI_AutoRange, .replayMode = CUPTI_KernelReplay, .maxRangesPerPass = 1,
        .numNestingLevels = 1, .minNestingLevel = 1, .targetNestingLevel = 1);
    return perf_check(api.cuptiRangeProfilerCounterDataImageInitialize(&image), step, why) &&
           perf_check(api.cuptiRangeProfilerSetConfig(&config), step, why);
}

static bool begin(const measured_launch *launch, failure *why) {
    __auto_type enable = CUPTI_PARAMS(RangeProfiler_Enable, .ctx = launch->context);
    if (!make_plan(launch, why) ||
        !perf_check(api.cuptiRangeProfilerEnable(&enable), "enabling the replay", why))
        return false;
    state.object = enable.pRangeProfilerObject;
    state.started = configure(why) && perf_check(api.cuptiRangeProfilerStart(&RANGE_PARAMS(Start)),
                                                 "starting the replay", why);
    return state.started;
}

static bool read_counts(const measured_launch *launch, failure *why) {
    const char *step = "reading the counts";
    __auto_type stop = RANGE_PARAMS(Stop);
    __auto_type info =
        CUPTI_PARAMS(RangeProfiler_GetCounterDataInfo, .pCounterDataImage = state.counts,
                     .counterDataImageSize = state.counts_size);
    state.started = false;
    if (!perf_check(api.cuptiRangeProfilerStop(&stop), step, why) ||
        !perf_check(api.cuptiRangeProfilerDecodeData(&RANGE_PARAMS(DecodeData)), step, why) ||
        !perf_check(api.cuptiRangeProfilerGetCounterDataInfo(&info), step, why))
        return false;
    if (!stop.isAllPassSubmitted || info.numTotalRanges != 1)
        return fail(why, "CUPTI did not replay the kernel: try Nsight Compute on it");
    double values[REPLAY_MEASURE_COUNT];
    if (!perf_plan_evaluate(&state.plan, state.counts, state.counts_size, 0, values, why))
        return false;
    measure_record found = {.header.name = launch->kernel};
    for (int i = 0; i < REPLAY_MEASURE_COUNT; i++) {
        found.measure = (uint16_t)(FIRST_REPLAY_MEASURE + i);
        bool is_share = found.measure >= FIRST_SHARE_MEASURE;
        double value = is_share ? values[i] * 10 : values[i];
        if (!(value >= 0 && value < 1e18)) /* a rate of nothing is NaN */
            continue;
        /* A rate whose two counts come from different passes can exceed the whole. */
        found.value = (uint64_t)((is_share ? MIN(value, 1000) : value) + 0.5);
        meter_write(launch, found);
    }
    meter_write(launch, (measure_record){found.header, .value = 1, .measure = MEASURE_REPLAYED});
    return true;
}

static void end(const measured_launch *launch) {
    (void)launch;
    if (state.started)
        api.cuptiRangeProfilerStop(&RANGE_PARAMS(Stop));
    if (state.object)
        api.cuptiRangeProfilerDisable(&RANGE_PARAMS(Disable));
    perf_plan_free(&state.plan);
    free(state.counts);
    state = (struct replay_state){0};
}

const meter replay_meter = {"replays", load, begin, read_counts, end};
