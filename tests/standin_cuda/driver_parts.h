/* Between the files of the stand-in for libcuda.so.1. */
#pragma once
#include "standin.h"

#pragma GCC visibility push(hidden)

/* What the next launch of this thread does on the GPU, which no argument of the driver says. */
extern _Thread_local const gpu_work *next_work;

typedef struct {
    CUpti_CallbackId id;
    const char *name;
    const void *parameters;
} api_call;

#define CALL(function, parameters)                                \
    (api_call) {                                                  \
        CUPTI_DRIVER_TRACE_CBID_##function, #function, parameters \
    }
#define CALL_WITH(function, ...)                                              \
    (api_call) {                                                              \
        CUPTI_DRIVER_TRACE_CBID_##function, #function, &(function##_params) { \
            __VA_ARGS__                                                       \
        }                                                                     \
    }

typedef CUresult call_body(void *subject, CUstream stream, uint32_t correlation);

CUresult fault_code(void);

/* Gives a call's callbacks around `body`. */
CUresult perform(api_call call, call_body *body, void *subject, CUstream stream,
                 const char *symbol);
CUresult await(void *idle_at, CUstream stream, uint32_t correlation);

CUcontext current_context(void);
void forget_registered_memory(void);

void *entry_point(const char *name);
#define DRIVER(function) ((__typeof__(function) *)entry_point(#function))

#pragma GCC visibility pop

#undef cuMemcpyBatchAsync /* which means its second version */
#undef cuEventElapsedTime
CUresult cuMemcpyBatchAsync(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,
                            CUmemcpyAttributes *attributes, size_t *places, size_t attribute_count,
                            size_t *failed, CUstream stream);
__typeof__(cuEventElapsedTime_v2) cuEventElapsedTime;
__typeof__(cuLaunchKernel) cuLaunchKernel_ptsz;
__typeof__(cuMemAllocFromPoolAsync) cuMemAllocFromPoolAsync_ptsz;
