/* The CUDA driver and CUPTI, opened at run time: one build serves CUDA 12, 13 and no GPU at all. */
#pragma once
#include "probe/probe.h"
#include <cupti.h>

/* cuda.h turns this into its second version, which drivers before 570 lack. */
#undef cuEventElapsedTime
extern __typeof__(cuEventElapsedTime_v2) cuEventElapsedTime;

#pragma GCC visibility push(hidden)

// clang-format off
#define DRIVER_FUNCTIONS(FUNCTION) \
    FUNCTION(cuDriverGetVersion) FUNCTION(cuCtxGetCurrent) FUNCTION(cuDeviceGetName) \
    FUNCTION(cuDeviceGetUuid_v2) FUNCTION(cuGetErrorName) FUNCTION(cuStreamIsCapturing) \
    FUNCTION(cuDeviceGetCount) FUNCTION(cuGetExportTable) FUNCTION(cuDeviceGetAttribute) \
    FUNCTION(cuCtxGetDevice) FUNCTION(cuCtxPushCurrent_v2) FUNCTION(cuCtxPopCurrent_v2) \
    FUNCTION(cuCtxSynchronize) FUNCTION(cuDevicePrimaryCtxGetState) \
    FUNCTION(cuStreamGetId) FUNCTION(cuStreamGetCtx) FUNCTION(cuStreamQuery) \
    FUNCTION(cuStreamWriteValue64_v2) FUNCTION(cuThreadExchangeStreamCaptureMode) \
    FUNCTION(cuMemHostRegister_v2) FUNCTION(cuMemHostGetDevicePointer_v2) \
    FUNCTION(cuEventCreate) FUNCTION(cuEventRecord) FUNCTION(cuEventQuery) \
    FUNCTION(cuEventDestroy_v2) FUNCTION(cuEventElapsedTime) \
    FUNCTION(cuGraphGetNodes) FUNCTION(cuGraphNodeGetType) FUNCTION(cuGraphChildGraphNodeGetGraph) \
    FUNCTION(cuGraphKernelNodeGetParams_v2) FUNCTION(cuGraphMemcpyNodeGetParams) \
    FUNCTION(cuGraphMemsetNodeGetParams)
/* NULL before driver 555. */
#define NEWER_DRIVER_FUNCTIONS(FUNCTION) \
    FUNCTION(cuCtxRecordEvent) FUNCTION(cuFuncGetName) FUNCTION(cuKernelGetName) \
    FUNCTION(cuGraphGetEdges_v2) FUNCTION(cuStreamGetCaptureInfo_v3) \
    FUNCTION(cuCtxFromGreenCtx) FUNCTION(cuGraphExecGetFlags) FUNCTION(cuGraphKernelNodeGetAttribute)
#define CUPTI_FUNCTIONS(FUNCTION) \
    FUNCTION(cuptiGetResultString) FUNCTION(cuptiGetVersion) FUNCTION(cuptiGetTimestamp) \
    FUNCTION(cuptiGetDeviceId) FUNCTION(cuptiGetStreamIdEx) FUNCTION(cuptiGetGraphNodeId) \
    FUNCTION(cuptiSubscribe) FUNCTION(cuptiUnsubscribe) FUNCTION(cuptiFinalize) \
    FUNCTION(cuptiEnableCallback) FUNCTION(cuptiEnableDomain) FUNCTION(cuptiEnableAllDomains) \
    FUNCTION(cuptiActivityEnable) FUNCTION(cuptiActivityDisable) \
    FUNCTION(cuptiActivityEnableContext) FUNCTION(cuptiActivityDisableContext) \
    FUNCTION(cuptiActivityRegisterCallbacks) FUNCTION(cuptiActivityRegisterTimestampCallback) \
    FUNCTION(cuptiActivitySetAttribute) FUNCTION(cuptiActivityFlushAll) \
    FUNCTION(cuptiActivityGetNextRecord) FUNCTION(cuptiActivityGetNumDroppedRecords)
// clang-format on

#define FUNCTION_POINTER(name) __typeof__(name) *name;
/* The libraries' own functions, never our hooks on them. */
typedef struct {
    DRIVER_FUNCTIONS(FUNCTION_POINTER)
    NEWER_DRIVER_FUNCTIONS(FUNCTION_POINTER)
    CUPTI_FUNCTIONS(FUNCTION_POINTER)
    __typeof__(cuptiSubscribe_v2) *cuptiSubscribe_v2; /* NULL before CUDA 13 */
} cuda_functions;

extern cuda_functions cuda;

/* False if the process has not loaded the driver, or one of CUDA 12 or later. */
bool driver_load(failure *why);
void *driver_function(const char *name); /* NULL if it is missing; a hook, once there is one */
bool driver_can_do_without_cupti(void);

bool cupti_load(failure *why);
void *cupti_function(const char *name); /* for what only an option needs; NULL if it is missing */
void *cupti_handle(void);
const char *cupti_result_text(CUptiResult result);

#pragma GCC visibility pop
