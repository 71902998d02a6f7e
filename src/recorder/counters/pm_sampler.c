#ifdef GPUTAPE_HAVE_CUDA
#include "recorder/counters/pm_sampler.h"

#include "base/clock.h"
#include "base/measures.h"
#include <dlfcn.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

// clang-format off
#define PM_FUNCTIONS(FUNCTION) \
    FUNCTION(cuptiGetVersion) FUNCTION(cuptiGetTimestamp) \
    FUNCTION(cuptiPmSamplingGetCounterAvailability) \
    FUNCTION(cuptiPmSamplingSetConfig) FUNCTION(cuptiPmSamplingGetCounterDataSize) \
    FUNCTION(cuptiPmSamplingCounterDataImageInitialize) FUNCTION(cuptiPmSamplingStart) \
    FUNCTION(cuptiPmSamplingStop) FUNCTION(cuptiPmSamplingDecodeData) \
    FUNCTION(cuptiPmSamplingGetCounterDataInfo) FUNCTION(cuptiPmSamplingCounterDataGetSampleInfo) \
    FUNCTION(cuptiPmSamplingDisable) FUNCTION(cuptiPmSamplingEnable)
// clang-format on

#define HELD_TIME SECOND                 /* by the hardware's buffer */
#define DECODED_TIME (500 * MILLISECOND) /* at once; decoding costs more with more room */
enum { LEAST_BUFFER = 8 << 20, MOST_ROUNDS = 4, API_WITH_APPEND_MODE = 26 /* 12.8 */ };

static struct { PM_FUNCTIONS(PERF_POINTER) } api;

/* In the order of tape/metrics.h. */
static const char *names[HARDWARE_METRICS] = {
    "sm__cycles_active" OF_PEAK,
    "sm__inst_executed_realtime" OF_PEAK,
    "sm__pipe_tensor_cycles_active_realtime" OF_PEAK,
    "dram__throughput" OF_PEAK,
};

bool pm_load(void *library, failure *why) {
    const char *missing = NULL;
    PM_FUNCTIONS(PERF_RESOLVE)
    return missing ? perf_lacks(missing, why) : perf_load(library, why);
}

bool pm_plan(perf_plan *plan, const char *chip, failure *why) {
    plan->names = names;
    plan->count = HARDWARE_METRICS;
    return perf_plan_make(plan, CUPTI_PROFILER_TYPE_PM_SAMPLING, chip, why) &&
           (plan->passes == 1 ||
            fail(why, "chip %s cannot count them all at once: use --measure-by replay", chip));
}

static bool find_available(perf_plan *plan, size_t ordinal, failure *why) {
    const char *step = "listing the counters";
    __auto_type asked = CUPTI_PARAMS(PmSampling_GetCounterAvailability, .deviceIndex = ordinal);
    if (!perf_check(api.cuptiPmSamplingGetCounterAvailability(&asked), step, why))
        return false;
    plan->available = allocate(asked.counterAvailabilityImageSize, 1);
    asked.pCounterAvailabilityImage = plan->available;
    return perf_check(api.cuptiPmSamplingGetCounterAvailability(&asked), step, why);
}

static bool configure(pm_sampler *self, const char *chip, int64_t period, failure *why) {
    __auto_type config =
        CUPTI_PARAMS(PmSampling_SetConfig, .pPmSamplingObject = self->object,
                     .configSize = self->plan.config_size, .pConfig = self->plan.config,
                     .hardwareBufferSize =
                         MAX(LEAST_BUFFER, roundup(HELD_TIME / period * RECORD_BYTES, 1 << 20)),
                     .samplingInterval = period,
                     .triggerMode = strcmp(chip, "GA100") != 0
                                        ? CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL
                                        : CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_SYSCLK_INTERVAL);
    uint32_t version = 0;
    if (api.cuptiGetVersion(&version) == CUPTI_SUCCESS && version >= API_WITH_APPEND_MODE) {
        config.structSize = SIZE_THROUGH(CUpti_PmSampling_SetConfig_Params, hwBufferAppendMode);
        config.hwBufferAppendMode = CUPTI_PM_SAMPLING_HARDWARE_BUFFER_APPEND_MODE_KEEP_LATEST;
    }
    __auto_type size =
        CUPTI_PARAMS(PmSampling_GetCounterDataSize, .pPmSamplingObject = self->object,
                     .pMetricNames = self->plan.counted, .numMetrics = self->plan.counted_count,
                     .maxSamples = (uint32_t)(DECODED_TIME / period));
    if (!perf_check(api.cuptiPmSamplingSetConfig(&config), "configuring sampling", why) ||
        !perf_check(api.cuptiPmSamplingGetCounterDataSize(&size), "sizing the samples", why))
        return false;
    self->counts_size = size.counterDataSize;
    self->counts = allocate(self->counts_size, 1);
    return true;
}

static bool clear_counts(pm_sampler *self, failure *why) {
    return perf_check(api.cuptiPmSamplingCounterDataImageInitialize(&CUPTI_PARAMS(
                          PmSampling_CounterDataImage_Initialize, .pPmSamplingObject = self->object,
                          .counterDataSize = self->counts_size, .pCounterData = self->counts)),
                      "clearing the samples", why);
}

bool pm_open(pm_sampler *self, size_t ordinal, int64_t period, failure *why) {
    *self = (pm_sampler){0};
    const char *chip = perf_start(why) ? perf_chip(ordinal, why) : NULL;
    __auto_type enable = CUPTI_PARAMS(PmSampling_Enable, .deviceIndex = ordinal);
    if (!chip || !find_available(&self->plan, ordinal, why) || !pm_plan(&self->plan, chip, why) ||
        !perf_check(api.cuptiPmSamplingEnable(&enable), "enabling sampling", why))
        return false;
    self->object = enable.pPmSamplingObject;
    __auto_type start = CUPTI_PARAMS(PmSampling_Start, .pPmSamplingObject = self->object);
    return self->started = configure(self, chip, period, why) && clear_counts(self, why) &&
                           perf_check(api.cuptiPmSamplingStart(&start), "starting to sample", why);
}

static bool take_sample(pm_sampler *self, size_t index, counter_samples *taken, failure *why) {
    __auto_type times =
        CUPTI_PARAMS(PmSampling_CounterData_GetSampleInfo, .pPmSamplingObject = self->object,
                     .pCounterDataImage = self->counts, .counterDataImageSize = self->counts_size,
                     .sampleIndex = index);
    double percent[HARDWARE_METRICS];
    if (!perf_check(api.cuptiPmSamplingCounterDataGetSampleInfo(&times), "timing a sample", why) ||
        !perf_plan_evaluate(&self->plan, self->counts, self->counts_size, index, percent, why))
        return false;
    counter_sample *sample = LIST_PUSH(*taken);
    *sample = (counter_sample){.start = (int64_t)MIN(times.startTimestamp, INT64_MAX / 2),
                               .end = (int64_t)MIN(times.endTimestamp, INT64_MAX / 2)};
    for (int i = 0; i < HARDWARE_METRICS; i++)
        sample->permille[i] =
            (int16_t)(isfinite(percent[i]) && percent[i] >= 0 ? MIN(percent[i], 100) * 10 + 0.5
                                                              : -1);
    return true;
}

static bool take_round(pm_sampler *self, counter_samples *taken, bool *more, failure *why) {
    const char *step = "decoding samples";
    __auto_type decode =
        CUPTI_PARAMS(PmSampling_DecodeData, .pPmSamplingObject = self->object,
                     .pCounterDataImage = self->counts, .counterDataImageSize = self->counts_size);
    __auto_type info =
        CUPTI_PARAMS(PmSampling_GetCounterDataInfo, .pCounterDataImage = self->counts,
                     .counterDataImageSize = self->counts_size);
    CUptiResult result = api.cuptiPmSamplingDecodeData(&decode);
    /* That error is an overflow, which shows as a hole between samples. */
    if ((result != CUPTI_ERROR_OUT_OF_MEMORY && !perf_check(result, step, why)) ||
        !perf_check(api.cuptiPmSamplingGetCounterDataInfo(&info), step, why))
        return false;
    *more = decode.decodeStopReason == CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL;
    for (size_t i = !self->has_first; i < info.numCompletedSamples; i++)
        if (!take_sample(self, i, taken, why))
            return false;
    self->has_first |= info.numCompletedSamples > 0;
    return clear_counts(self, why);
}

bool pm_take(pm_sampler *self, counter_samples *taken, failure *why) {
    bool more = true;
    for (int round = 0; more && round < MOST_ROUNDS; round++)
        if (!take_round(self, taken, &more, why))
            return false;
    return true;
}

void pm_stop(pm_sampler *self) {
    if (self->started)
        api.cuptiPmSamplingStop(&CUPTI_PARAMS(PmSampling_Stop, .pPmSamplingObject = self->object));
    self->started = false;
}

void pm_close(pm_sampler *self) {
    pm_stop(self);
    if (self->object)
        api.cuptiPmSamplingDisable(
            &CUPTI_PARAMS(PmSampling_Disable, .pPmSamplingObject = self->object));
    perf_plan_free(&self->plan);
    free(self->counts);
    *self = (pm_sampler){0};
}

/* Of a few readings, the one that was least disturbed. */
int64_t pm_clock_offset(void) {
    int64_t offset = 0, shortest = INT64_MAX;
    for (int attempt = 0; attempt < 5; attempt++) {
        uint64_t theirs = 0;
        int64_t before = now_ns();
        api.cuptiGetTimestamp(&theirs);
        int64_t taken = now_ns() - before;
        if (taken < shortest)
            offset = (int64_t)theirs - before - taken / 2;
        shortest = MIN(shortest, taken);
    }
    return offset;
}
#endif
