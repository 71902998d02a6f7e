/* The size that each of CUPTI's parameter structs declares. A library refuses one that it does not
 * know, so a newer header's size fails on an older library, and so does a sizeof with its padding.
 * Each size therefore ends with the field that the headers of CUPTI 12.6 name for it. */
#pragma once
#include <stddef.h>

#define SIZE_THROUGH(type, field) (offsetof(type, field) + sizeof(((type *)0)->field))

#define CUPTI_PARAMS(type, ...)                                                        \
    (CUpti_##type##_Params) {                                                          \
        .structSize = SIZE_THROUGH(CUpti_##type##_Params, LAST_OF_##type), __VA_ARGS__ \
    }
#define PC_SAMPLING_SIZE(name) \
    SIZE_THROUGH(CUpti_PCSampling##name##Params, LAST_OF_PCSampling##name)

#define LAST_OF_Device_GetChipName pChipName
#define LAST_OF_PCSamplingConfigurationInfo pPCSamplingConfigurationInfo
#define LAST_OF_PCSamplingDisable ctx
#define LAST_OF_PCSamplingEnable ctx
#define LAST_OF_PCSamplingGetData pcSamplingData
#define LAST_OF_PCSamplingGetNumStallReasons numStallReasons
#define LAST_OF_PCSamplingGetStallReasons stallReasons
#define LAST_OF_PCSamplingStart ctx
#define LAST_OF_PCSamplingStop ctx
#define LAST_OF_PmSampling_CounterDataImage_Initialize pCounterData
#define LAST_OF_PmSampling_CounterData_GetSampleInfo endTimestamp
#define LAST_OF_PmSampling_DecodeData overflow
#define LAST_OF_PmSampling_Disable pPmSamplingObject
#define LAST_OF_PmSampling_Enable pPmSamplingObject
#define LAST_OF_PmSampling_GetCounterAvailability pCounterAvailabilityImage
#define LAST_OF_PmSampling_GetCounterDataInfo numCompletedSamples
#define LAST_OF_PmSampling_GetCounterDataSize counterDataSize
#define LAST_OF_PmSampling_SetConfig triggerMode
#define LAST_OF_PmSampling_Start pPmSamplingObject
#define LAST_OF_PmSampling_Stop pPmSamplingObject
#define LAST_OF_Profiler_GetCounterAvailability pCounterAvailabilityImage
#define LAST_OF_Profiler_Host_ConfigAddMetrics numMetrics
#define LAST_OF_Profiler_Host_Deinitialize pHostObject
#define LAST_OF_Profiler_Host_EvaluateToGpuValues pMetricValues
#define LAST_OF_Profiler_Host_GetConfigImage pConfigImage
#define LAST_OF_Profiler_Host_GetConfigImageSize configImageSize
#define LAST_OF_Profiler_Host_GetNumOfPasses numOfPasses
#define LAST_OF_Profiler_Host_Initialize pHostObject
#define LAST_OF_Profiler_Initialize pPriv
#define LAST_OF_RangeProfiler_CounterDataImage_Initialize pCounterData
#define LAST_OF_RangeProfiler_DecodeData numOfRangeDropped
#define LAST_OF_RangeProfiler_Disable pRangeProfilerObject
#define LAST_OF_RangeProfiler_Enable pRangeProfilerObject
#define LAST_OF_RangeProfiler_GetCounterDataInfo numTotalRanges
#define LAST_OF_RangeProfiler_GetCounterDataSize counterDataSize
#define LAST_OF_RangeProfiler_SetConfig targetNestingLevel
#define LAST_OF_RangeProfiler_Start pRangeProfilerObject
#define LAST_OF_RangeProfiler_Stop isAllPassSubmitted
#define LAST_OF_SassMetricsDisable numOfDroppedRecords
#define LAST_OF_SassMetricsEnable enableLazyPatching
#define LAST_OF_SassMetricsFlushData numOfInstances
#define LAST_OF_SassMetricsGetDataProperties numOfInstances
#define LAST_OF_SassMetricsSetConfig deviceIndex
#define LAST_OF_SassMetrics_GetProperties metric
