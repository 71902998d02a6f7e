/* SASS metrics and the range profiler. Troubles: denied, no_ideal (a chip without those metrics).
 * As on an H100, SASS metrics take one configuration only, and count nothing beside tracing.
 *   STANDIN_COUNTS="OFFSET WARPS THREADS SECTORS IDEAL WAVEFRONTS IDEAL,..."   of any kernel
 * It aborts if it is switched while the GPU works, or sees a second launch. */
#include "cupti_profiler.h"

#include "base/measures.h"
#include <cupti_pcsampling.h>
#include <cupti_range_profiler.h>
#include <cupti_sass_metrics.h>

enum { FIRST_ID = 100 };

static struct CUpti_RangeProfiler_Object {
    CUcontext context; /* NULL while neither is on */
    const char *kernel;
    bool configured, counts_nothing;
    counts_head *counts;
} meter;
static _Atomic bool is_counting;
static bool wanted[INSTRUCTION_MEASURE_COUNT];
static uint32_t last_crc;

static void insist(bool condition, const char *broken) {
    if (condition)
        return;
    fprintf(stderr, "stand-in CUPTI: %s\n", broken);
    abort();
}

static void set_counting(bool on) {
    insist(meter.context->idle_at <= now_ns(), "a meter was switched while the GPU worked");
    is_counting = on;
}

void meters_see_module(const CUpti_ModuleResourceData *module) {
    CUpti_GetCubinCrcParams asked = {CUpti_GetCubinCrcParamsSize, module->cubinSize, module->pCubin,
                                     0};
    cuptiGetCubinCrc(&asked);
    last_crc = (uint32_t)asked.cubinCrc;
}

void meters_see_launch(const gpu_work *work) {
    if (!is_counting)
        return;
    insist(!meter.kernel && work->symbol, "other work ran under a meter");
    meter.kernel = work->symbol;
    meter.counts_nothing = traces_kernels();
}

CUptiResult cuptiSassMetricsGetProperties(CUpti_SassMetrics_GetProperties_Params *pParams) {
    static const char *const names[] = {INSTRUCTION_MEASURES(MEASURE_METRIC)};
    CHECK_PARAMS(SassMetrics_GetProperties);
    for (int i = 0; i < INSTRUCTION_MEASURE_COUNT; i++)
        if (!strcmp(names[i], pParams->pMetricName))
            pParams->metric.metricId = FIRST_ID + i;
    return has_trouble("no_ideal") && strstr(pParams->pMetricName, "ideal")
               ? CUPTI_ERROR_INVALID_METRIC_NAME
               : CUPTI_SUCCESS;
}

CUptiResult cuptiSassMetricsSetConfig(CUpti_SassMetricsSetConfig_Params *pParams) {
    CHECK_PARAMS(SassMetricsSetConfig);
    REQUIRE(profiler_is_initialized);
    if (wanted[MEASURE_WARPS])
        return CUPTI_ERROR_OUT_OF_MEMORY;
    for (size_t i = 0; i < pParams->numOfMetricConfig; i++)
        wanted[pParams->pConfigs[i].metricId - FIRST_ID] = true;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSassMetricsEnable(CUpti_SassMetricsEnable_Params *pParams) {
    CHECK_PARAMS(SassMetricsEnable);
    REQUIRE(wanted[MEASURE_WARPS] && !meter.context);
    if (has_trouble("denied"))
        return CUPTI_ERROR_INSUFFICIENT_PRIVILEGES;
    meter.context = pParams->ctx;
    set_counting(true);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSassMetricsGetDataProperties(CUpti_SassMetricsGetDataProperties_Params *pParams) {
    CHECK_PARAMS(SassMetricsGetDataProperties);
    REQUIRE(is_counting);
    pParams->numOfInstances = 1;
    for (const char *at = getenv("STANDIN_COUNTS"); at && meter.kernel; at = strchr(at + 1, ','))
        for (int i = 0; i < INSTRUCTION_MEASURE_COUNT; i++)
            pParams->numOfPatchedInstructionRecords += wanted[i];
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSassMetricsFlushData(CUpti_SassMetricsFlushData_Params *pParams) {
    CHECK_PARAMS(SassMetricsFlushData);
    REQUIRE(is_counting && meter.context->idle_at <= now_ns());
    CUpti_SassMetrics_Data *next = pParams->pMetricsData;
    for (char *at = getenv("STANDIN_COUNTS"); at && *at; at += *at == ',') {
        uint32_t offset = (uint32_t)strtoul(at, &at, 10);
        for (int i = 0; i < INSTRUCTION_MEASURE_COUNT; i++) {
            uint64_t value = strtoull(at, &at, 10);
            if (!wanted[i])
                continue;
            next->cubinCrc = last_crc;
            if (has_trouble("shared_names"))
                next->functionName = next == pParams->pMetricsData ? "callee" : meter.kernel;
            else
                next->functionName = strdup(meter.kernel);
            next->pcOffset = offset;
            *next++->pInstanceValues =
                (CUpti_SassMetrics_InstanceValue){FIRST_ID + i, meter.counts_nothing ? 0 : value};
        }
    }
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSassMetricsDisable(CUpti_SassMetricsDisable_Params *pParams) {
    CHECK_PARAMS(SassMetricsDisable);
    REQUIRE(is_counting);
    set_counting(false);
    meter = (CUpti_RangeProfiler_Object){0};
    return CUPTI_SUCCESS;
}

#define CHECK_OBJECT(type)              \
    CHECK_PARAMS(RangeProfiler_##type); \
    REQUIRE(pParams->pRangeProfilerObject == &meter && meter.context)

CUptiResult
cuptiProfilerGetCounterAvailability(CUpti_Profiler_GetCounterAvailability_Params *pParams) {
    CHECK_PARAMS_THROUGH(Profiler_GetCounterAvailability, pCounterAvailabilityImage);
    pParams->counterAvailabilityImageSize = 16;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerEnable(CUpti_RangeProfiler_Enable_Params *pParams) {
    CHECK_PARAMS_THROUGH(RangeProfiler_Enable, pRangeProfilerObject);
    REQUIRE(profiler_is_initialized && !meter.context && !meter.configured);
    if (has_trouble("denied"))
        return CUPTI_ERROR_INSUFFICIENT_PRIVILEGES;
    meter.context = pParams->ctx;
    pParams->pRangeProfilerObject = &meter;
    return CUPTI_SUCCESS;
}

CUptiResult
cuptiRangeProfilerGetCounterDataSize(CUpti_RangeProfiler_GetCounterDataSize_Params *pParams) {
    CHECK_OBJECT(GetCounterDataSize);
    REQUIRE(has_metrics(pParams->pMetricNames, pParams->numMetrics));
    pParams->counterDataSize = sizeof(counts_head);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerCounterDataImageInitialize(
    CUpti_RangeProfiler_CounterDataImage_Initialize_Params *pParams) {
    CHECK_OBJECT(CounterDataImage_Initialize);
    *(counts_head *)pParams->pCounterData = (counts_head){0, 1};
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerSetConfig(CUpti_RangeProfiler_SetConfig_Params *pParams) {
    CHECK_OBJECT(SetConfig);
    meter.counts = (counts_head *)pParams->pCounterDataImage;
    REQUIRE(meter.counts->room && pParams->range == CUPTI_AutoRange &&
            pParams->replayMode == CUPTI_KernelReplay && pParams->numNestingLevels == 1);
    meter.configured = true;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerStart(CUpti_RangeProfiler_Start_Params *pParams) {
    CHECK_OBJECT(Start);
    REQUIRE(meter.configured && !is_counting);
    set_counting(true);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerStop(CUpti_RangeProfiler_Stop_Params *pParams) {
    CHECK_OBJECT(Stop);
    REQUIRE(is_counting);
    set_counting(false);
    pParams->isAllPassSubmitted = true;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerDecodeData(CUpti_RangeProfiler_DecodeData_Params *pParams) {
    CHECK_OBJECT(DecodeData);
    REQUIRE(meter.configured && !is_counting);
    meter.counts->count = meter.kernel != NULL;
    return CUPTI_SUCCESS;
}

CUptiResult
cuptiRangeProfilerGetCounterDataInfo(CUpti_RangeProfiler_GetCounterDataInfo_Params *pParams) {
    CHECK_PARAMS(RangeProfiler_GetCounterDataInfo);
    pParams->numTotalRanges = ((const counts_head *)pParams->pCounterDataImage)->count;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerDisable(CUpti_RangeProfiler_Disable_Params *pParams) {
    CHECK_OBJECT(Disable);
    REQUIRE(!is_counting);
    meter = (CUpti_RangeProfiler_Object){0};
    return CUPTI_SUCCESS;
}
