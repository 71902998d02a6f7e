#include "probe/cuda/call_table.h"

/* cuda.h turns these into their second versions. Jobs built for CUDA 12.8 and 12.9 call the first.
 */
#undef cuMemcpyBatchAsync
#undef cuMemcpy3DBatchAsync

#define ID(function) [CUPTI_DRIVER_TRACE_CBID_##function]
#define ON_STREAM(function, op, always)                                                  \
    ID(function) = {ROLE_CALL, op, false, always, offsetof(function##_params, hStream)}, \
    ID(function##_ptsz) = {ROLE_CALL, op, true, always, offsetof(function##_ptsz_params, hStream)}
#define BLOCKING(function, op, always)                             \
    ID(function) = {ROLE_CALL, op, false, always, DEFAULT_STREAM}, \
    ID(function##_ptds) = {ROLE_CALL, op, true, always, DEFAULT_STREAM}
#define WITH_ROLE(function, role, always) \
    ID(function) = {role, OP_OTHER, false, always, DEFAULT_STREAM}
#define BOTH_WITH_ROLE(function, role, always) \
    WITH_ROLE(function, role, always), WITH_ROLE(function##_ptsz, role, always)

enum { WHEN_TRACING = false, ALWAYS = true };

const watched_call watched_calls[CUPTI_DRIVER_TRACE_CBID_SIZE] = {
    ON_STREAM(cuLaunchKernel, OP_KERNEL, WHEN_TRACING),
    ON_STREAM(cuLaunchCooperativeKernel, OP_KERNEL, WHEN_TRACING),
    ID(cuLaunchKernelEx) = {ROLE_CALL, OP_KERNEL, false, WHEN_TRACING, STREAM_IN_CONFIG},
    ID(cuLaunchKernelEx_ptsz) = {ROLE_CALL, OP_KERNEL, true, WHEN_TRACING, STREAM_IN_CONFIG},
    /* Without this callback, CUPTI 13.0 goes on tracing a graph after activity is disabled. */
    ON_STREAM(cuGraphLaunch, OP_GRAPH, ALWAYS),

    /* A copy to pageable memory waits for the stream: it is where .item() hangs. */
    ON_STREAM(cuMemcpyAsync, OP_COPY, ALWAYS),
    ON_STREAM(cuMemcpyDtoHAsync_v2, OP_COPY, ALWAYS),
    ON_STREAM(cuMemcpyHtoDAsync_v2, OP_COPY, WHEN_TRACING),
    ON_STREAM(cuMemcpyDtoDAsync_v2, OP_COPY, WHEN_TRACING),
    ON_STREAM(cuMemcpyHtoAAsync_v2, OP_COPY, WHEN_TRACING),
    ON_STREAM(cuMemcpyAtoHAsync_v2, OP_COPY, WHEN_TRACING),
    ON_STREAM(cuMemcpy2DAsync_v2, OP_COPY, WHEN_TRACING),
    ON_STREAM(cuMemcpy3DAsync_v2, OP_COPY, WHEN_TRACING),
    ON_STREAM(cuMemcpyPeerAsync, OP_COPY, WHEN_TRACING),
    ON_STREAM(cuMemcpy3DPeerAsync, OP_COPY, WHEN_TRACING),
    ON_STREAM(cuMemcpyBatchAsync, OP_COPY, WHEN_TRACING),
    ON_STREAM(cuMemcpy3DBatchAsync, OP_COPY, WHEN_TRACING),
    ON_STREAM(cuMemcpyBatchAsync_v2, OP_COPY, WHEN_TRACING),
    ON_STREAM(cuMemcpy3DBatchAsync_v2, OP_COPY, WHEN_TRACING),
#if CUPTI_API_VERSION >= 130300
    ON_STREAM(cuMemcpyWithAttributesAsync, OP_COPY, WHEN_TRACING),
    ON_STREAM(cuMemcpy3DWithAttributesAsync, OP_COPY, WHEN_TRACING),
#endif
    BLOCKING(cuMemcpy, OP_COPY, ALWAYS),
    BLOCKING(cuMemcpyDtoH_v2, OP_COPY, ALWAYS),
    BLOCKING(cuMemcpyHtoD_v2, OP_COPY, ALWAYS),
    BLOCKING(cuMemcpyDtoD_v2, OP_COPY, WHEN_TRACING),
    BLOCKING(cuMemcpyDtoA_v2, OP_COPY, WHEN_TRACING),
    BLOCKING(cuMemcpyAtoD_v2, OP_COPY, WHEN_TRACING),
    BLOCKING(cuMemcpyHtoA_v2, OP_COPY, WHEN_TRACING),
    BLOCKING(cuMemcpyAtoH_v2, OP_COPY, WHEN_TRACING),
    BLOCKING(cuMemcpyAtoA_v2, OP_COPY, WHEN_TRACING),
    BLOCKING(cuMemcpy2D_v2, OP_COPY, WHEN_TRACING),
    BLOCKING(cuMemcpy2DUnaligned_v2, OP_COPY, WHEN_TRACING),
    BLOCKING(cuMemcpy3D_v2, OP_COPY, WHEN_TRACING),
    BLOCKING(cuMemcpyPeer, OP_COPY, WHEN_TRACING),
    BLOCKING(cuMemcpy3DPeer, OP_COPY, WHEN_TRACING),

    ON_STREAM(cuMemsetD8Async, OP_MEMSET, WHEN_TRACING),
    ON_STREAM(cuMemsetD16Async, OP_MEMSET, WHEN_TRACING),
    ON_STREAM(cuMemsetD32Async, OP_MEMSET, WHEN_TRACING),
    ON_STREAM(cuMemsetD2D8Async, OP_MEMSET, WHEN_TRACING),
    ON_STREAM(cuMemsetD2D16Async, OP_MEMSET, WHEN_TRACING),
    ON_STREAM(cuMemsetD2D32Async, OP_MEMSET, WHEN_TRACING),
    BLOCKING(cuMemsetD8_v2, OP_MEMSET, WHEN_TRACING),
    BLOCKING(cuMemsetD16_v2, OP_MEMSET, WHEN_TRACING),
    BLOCKING(cuMemsetD32_v2, OP_MEMSET, WHEN_TRACING),
    BLOCKING(cuMemsetD2D8_v2, OP_MEMSET, WHEN_TRACING),
    BLOCKING(cuMemsetD2D16_v2, OP_MEMSET, WHEN_TRACING),
    BLOCKING(cuMemsetD2D32_v2, OP_MEMSET, WHEN_TRACING),

    ON_STREAM(cuStreamSynchronize, OP_SYNC_STREAM, ALWAYS),
    ID(cuCtxSynchronize) = {ROLE_CALL, OP_SYNC_DEVICE, false, ALWAYS, DEFAULT_STREAM},
    ID(cuCtxSynchronize_v2) = {ROLE_CALL, OP_SYNC_DEVICE, false, ALWAYS, CONTEXT_IN_PARAMETERS},
    ID(cuEventSynchronize) = {ROLE_CALL, OP_SYNC_EVENT, false, ALWAYS, DEFAULT_STREAM},
    WITH_ROLE(cuMemFree_v2, ROLE_CALL, ALWAYS), /* it waits for the whole device */

    WITH_ROLE(cuEventQuery, ROLE_QUERY, WHEN_TRACING),
    BOTH_WITH_ROLE(cuStreamQuery, ROLE_QUERY, WHEN_TRACING),
    BOTH_WITH_ROLE(cuStreamBeginCapture_v2, ROLE_BEGIN_CAPTURE, ALWAYS),
    BOTH_WITH_ROLE(cuStreamBeginCaptureToGraph, ROLE_BEGIN_CAPTURE, ALWAYS),
    BOTH_WITH_ROLE(cuStreamEndCapture, ROLE_END_CAPTURE, ALWAYS),
    WITH_ROLE(cuProfilerStart, ROLE_PROFILER_START, ALWAYS),
    WITH_ROLE(cuProfilerStop, ROLE_PROFILER_STOP, ALWAYS),
};
