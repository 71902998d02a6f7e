/* Troubles: turing (a chip without the metrics), ga100, gb10b (none for DRAM).
 *   STANDIN_METRICS=dram=90,tensor=5   a metric whose name has such a part gets that value, not 20
 */
#include "cupti_profiler.h"

#include <cupti_profiler_target.h>
#include <cupti_target.h>

struct CUpti_Profiler_Host_Object {
    CUpti_ProfilerType type;
    uint8_t passes;
};

bool profiler_is_initialized;

CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params *pParams) {
    CHECK_PARAMS(Profiler_Initialize);
    CUptiResult result = attach();
    profiler_is_initialized = result == CUPTI_SUCCESS;
    return result;
}

CUptiResult cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params *pParams) {
    CHECK_PARAMS(Device_GetChipName);
    pParams->pChipName = has_trouble("turing")  ? "TU104"
                         : has_trouble("ga100") ? "GA100"
                         : has_trouble("gb10b") ? "GB10B"
                                                : "GH100";
    return profiler_is_initialized ? CUPTI_SUCCESS : CUPTI_ERROR_NOT_INITIALIZED;
}

CUptiResult cuptiProfilerHostInitialize(CUpti_Profiler_Host_Initialize_Params *pParams) {
    CHECK_PARAMS_THROUGH(Profiler_Host_Initialize, pHostObject);
    pParams->pHostObject = calloc(1, sizeof *pParams->pHostObject);
    pParams->pHostObject->type = pParams->profilerType;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostDeinitialize(CUpti_Profiler_Host_Deinitialize_Params *pParams) {
    CHECK_PARAMS(Profiler_Host_Deinitialize);
    free(pParams->pHostObject);
    return CUPTI_SUCCESS;
}

CUptiResult
cuptiProfilerHostConfigAddMetrics(CUpti_Profiler_Host_ConfigAddMetrics_Params *pParams) {
    CHECK_PARAMS(Profiler_Host_ConfigAddMetrics);
    if (!has_metrics(pParams->ppMetricNames, pParams->numMetrics))
        return CUPTI_ERROR_INVALID_PARAMETER;
    pParams->pHostObject->passes +=
        pParams->pHostObject->type == CUPTI_PROFILER_TYPE_PM_SAMPLING ? 1 : 9;
    return has_trouble("turing") ? CUPTI_ERROR_INVALID_PARAMETER : CUPTI_SUCCESS;
}

CUptiResult
cuptiProfilerHostGetConfigImageSize(CUpti_Profiler_Host_GetConfigImageSize_Params *pParams) {
    CHECK_PARAMS(Profiler_Host_GetConfigImageSize);
    pParams->configImageSize = 1;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostGetConfigImage(CUpti_Profiler_Host_GetConfigImage_Params *pParams) {
    CHECK_PARAMS(Profiler_Host_GetConfigImage);
    *pParams->pConfigImage = pParams->pHostObject->passes;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostGetNumOfPasses(CUpti_Profiler_Host_GetNumOfPasses_Params *pParams) {
    CHECK_PARAMS(Profiler_Host_GetNumOfPasses);
    pParams->numOfPasses = *pParams->pConfigImage;
    return CUPTI_SUCCESS;
}

static double value_of(const char *metric) {
    char part[80];
    for (const char *at = getenv("STANDIN_METRICS"); at && *at; at += *at == ',') {
        snprintf(part, sizeof part, "%.*s", (int)strcspn(at, "="), at);
        if (strstr(metric, part))
            return strtod(at + strlen(part) + 1, NULL);
        at += strcspn(at, ",");
    }
    return 20;
}

CUptiResult
cuptiProfilerHostEvaluateToGpuValues(CUpti_Profiler_Host_EvaluateToGpuValues_Params *pParams) {
    CHECK_PARAMS(Profiler_Host_EvaluateToGpuValues);
    REQUIRE(pParams->rangeIndex < ((const counts_head *)pParams->pCounterDataImage)->count);
    REQUIRE(has_metrics(pParams->ppMetricNames, pParams->numMetrics));
    for (size_t i = 0; i < pParams->numMetrics; i++)
        pParams->pMetricValues[i] = value_of(pParams->ppMetricNames[i]);
    return CUPTI_SUCCESS;
}
