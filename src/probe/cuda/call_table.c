#include "probe/cuda/call_table.h"

#include "base/memory.h"

// clang-format off
#define WATCHED(function) .symbol = #function, .callback = CUPTI_DRIVER_TRACE_CBID_##function
#define ON_STREAM(function, OP, place, ...) \
    {.symbol = #function, .callback = CUPTI_DRIVER_TRACE_CBID_##function, \
     offsetof(function##_params, hStream), ROLE_CALL, OP, .stream_at = 1 + (place), __VA_ARGS__}, \
    {WATCHED(function##_ptsz), offsetof(function##_ptsz_params, hStream), ROLE_CALL, OP, \
     .per_thread = true, .stream_at = 1 + (place), __VA_ARGS__}
#define ON_DEFAULT(function, OP, ...) \
    {WATCHED(function), DEFAULT_STREAM, ROLE_CALL, OP, __VA_ARGS__}, \
    {WATCHED(function##_ptds), DEFAULT_STREAM, ROLE_CALL, OP, .per_thread = true, __VA_ARGS__}
/* CUPTI's ids never change, so those of later releases than our headers are given by number. */
#define LATER_COPY(function, id, place, ...) \
    {#function, id, 8 * (place), ROLE_CALL, OP_COPY, .stream_at = 1 + (place), __VA_ARGS__}, \
    {#function "_ptsz", (id) + 1, 8 * (place), ROLE_CALL, OP_COPY, .per_thread = true, \
     .stream_at = 1 + (place), __VA_ARGS__}
#define ALWAYS(function, ROLE) {WATCHED(function), DEFAULT_STREAM, ROLE, OP_OTHER, .blocks = true}
#define HOOK(function, ...) {#function, .stream_offset = DEFAULT_STREAM, __VA_ARGS__}
#define BOTH(function, ...) \
    {#function, .stream_offset = DEFAULT_STREAM, __VA_ARGS__}, \
    {#function "_ptsz", .stream_offset = DEFAULT_STREAM, .per_thread = true, __VA_ARGS__}
#define ORDER(function, OP, place, ...) \
    BOTH(function, ROLE_ORDER, OP, .stream_at = 1 + (place), __VA_ARGS__)
#define GRAPH(function, CALL) {#function, .role = ROLE_GRAPH, GRAPH_CALL_##CALL}
#define OTHER(function) {#function, .op = OP_OTHER}
#define OTHERS(function) {#function, .op = OP_OTHER}, {#function "_ptsz", .op = OP_OTHER}

#define SHAPE(LAYOUT, place) .shape = SHAPE_##LAYOUT, .shape_at = (place)
#define BYTES(place, DIRECTION) SHAPE(LINE, place), .element_bytes = 1, .direction = COPY_##DIRECTION
#define LINE(bytes) SHAPE(LINE, 2), .element_bytes = (bytes)
#define AREA(bytes) SHAPE(AREA, 3), .element_bytes = (bytes)
#define MEMORY(ACTION, KIND) \
    .has_memory = true, .memory_action = MEMORY_##ACTION, .memory = MEMORY_IS_##KIND

/* cuda.h turns these into their second versions. Jobs built for CUDA 12.8 and 12.9 call the first. */
#undef cuMemcpyBatchAsync
#undef cuMemcpy3DBatchAsync

const driver_call driver_calls[] = {
    ON_STREAM(cuLaunchKernel, OP_KERNEL, 8, SHAPE(GRID, 0)),
    {WATCHED(cuLaunchKernelEx), STREAM_IN_CONFIG, ROLE_CALL, OP_KERNEL, SHAPE(CONFIG, 0)},
    {WATCHED(cuLaunchKernelEx_ptsz), STREAM_IN_CONFIG, ROLE_CALL, OP_KERNEL, .per_thread = true,
     SHAPE(CONFIG, 0)},
    /* These may load a kernel's code. */
    OTHER(cuFuncGetAttribute), OTHER(cuFuncSetAttribute), OTHER(cuKernelGetAttribute),
    OTHER(cuKernelSetAttribute), OTHER(cuKernelGetFunction),
    OTHER(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags),

    ON_STREAM(cuLaunchCooperativeKernel, OP_KERNEL, 8, SHAPE(GRID, 0)),
    {WATCHED(cuLaunch), DEFAULT_STREAM, ROLE_CALL, OP_KERNEL, SHAPE(FUNCTION, 0)},
    {WATCHED(cuLaunchGrid), DEFAULT_STREAM, ROLE_CALL, OP_KERNEL, SHAPE(FUNCTION, 0)},
    {WATCHED(cuLaunchGridAsync), offsetof(cuLaunchGridAsync_params, hStream), ROLE_CALL, OP_KERNEL,
     .stream_at = 1 + 3, SHAPE(FUNCTION, 0)},
    /* Without its callback, CUPTI 13.0 goes on tracing a graph after activity is disabled. */
    ON_STREAM(cuGraphLaunch, OP_GRAPH, 1, SHAPE(HANDLE, 0), .blocks = true),

    /* A copy to pageable memory waits for the stream: it is where .item() hangs. */
    ON_STREAM(cuMemcpyAsync, OP_COPY, 3, BYTES(2, UNKNOWN), .blocks = true),
    ON_STREAM(cuMemcpyDtoHAsync_v2, OP_COPY, 3, BYTES(2, DEVICE_TO_HOST), .blocks = true),
    ON_STREAM(cuMemcpyHtoDAsync_v2, OP_COPY, 3, BYTES(2, HOST_TO_DEVICE)),
    ON_STREAM(cuMemcpyDtoDAsync_v2, OP_COPY, 3, BYTES(2, DEVICE_TO_DEVICE)),
    ON_STREAM(cuMemcpyHtoAAsync_v2, OP_COPY, 4, BYTES(3, HOST_TO_DEVICE)),
    ON_STREAM(cuMemcpyAtoHAsync_v2, OP_COPY, 4, BYTES(3, DEVICE_TO_HOST)),
    ON_STREAM(cuMemcpy2DAsync_v2, OP_COPY, 1, SHAPE(COPY_2D, 0)),
    ON_STREAM(cuMemcpy3DAsync_v2, OP_COPY, 1, SHAPE(COPY_3D, 0)),
    ON_STREAM(cuMemcpyPeerAsync, OP_COPY, 5, BYTES(4, PEER_TO_PEER)),
    ON_STREAM(cuMemcpy3DPeerAsync, OP_COPY, 1, SHAPE(COPY_3D_PEER, 0)),
    ON_STREAM(cuMemcpyBatchAsync, OP_COPY, 8, SHAPE(NONE, 0)),
    ON_STREAM(cuMemcpy3DBatchAsync, OP_COPY, 4, SHAPE(NONE, 0)),
    ON_STREAM(cuMemcpyBatchAsync_v2, OP_COPY, 7, SHAPE(NONE, 0)),
    ON_STREAM(cuMemcpy3DBatchAsync_v2, OP_COPY, 3, SHAPE(NONE, 0)),
    LATER_COPY(cuMemcpyWithAttributesAsync, 837, 4, BYTES(2, UNKNOWN)),
    LATER_COPY(cuMemcpy3DWithAttributesAsync, 839, 2, SHAPE(NONE, 0)),
    ON_DEFAULT(cuMemcpy, OP_COPY, BYTES(2, UNKNOWN), .blocks = true),
    ON_DEFAULT(cuMemcpyDtoH_v2, OP_COPY, BYTES(2, DEVICE_TO_HOST), .blocks = true, .waits = true),
    ON_DEFAULT(cuMemcpyHtoD_v2, OP_COPY, BYTES(2, HOST_TO_DEVICE), .blocks = true),
    ON_DEFAULT(cuMemcpyDtoD_v2, OP_COPY, BYTES(2, DEVICE_TO_DEVICE)),
    ON_DEFAULT(cuMemcpyDtoA_v2, OP_COPY, BYTES(3, DEVICE_TO_DEVICE)),
    ON_DEFAULT(cuMemcpyAtoD_v2, OP_COPY, BYTES(3, DEVICE_TO_DEVICE)),
    ON_DEFAULT(cuMemcpyHtoA_v2, OP_COPY, BYTES(3, HOST_TO_DEVICE)),
    ON_DEFAULT(cuMemcpyAtoH_v2, OP_COPY, BYTES(3, DEVICE_TO_HOST), .waits = true),
    ON_DEFAULT(cuMemcpyAtoA_v2, OP_COPY, BYTES(4, DEVICE_TO_DEVICE)),
    ON_DEFAULT(cuMemcpy2D_v2, OP_COPY, SHAPE(COPY_2D, 0)),
    ON_DEFAULT(cuMemcpy2DUnaligned_v2, OP_COPY, SHAPE(COPY_2D, 0)),
    ON_DEFAULT(cuMemcpy3D_v2, OP_COPY, SHAPE(COPY_3D, 0)),
    ON_DEFAULT(cuMemcpyPeer, OP_COPY, BYTES(4, PEER_TO_PEER)),
    ON_DEFAULT(cuMemcpy3DPeer, OP_COPY, SHAPE(COPY_3D_PEER, 0)),

    ON_STREAM(cuMemsetD8Async, OP_MEMSET, 3, LINE(1)),
    ON_STREAM(cuMemsetD16Async, OP_MEMSET, 3, LINE(2)),
    ON_STREAM(cuMemsetD32Async, OP_MEMSET, 3, LINE(4)),
    ON_STREAM(cuMemsetD2D8Async, OP_MEMSET, 5, AREA(1)),
    ON_STREAM(cuMemsetD2D16Async, OP_MEMSET, 5, AREA(2)),
    ON_STREAM(cuMemsetD2D32Async, OP_MEMSET, 5, AREA(4)),
    ON_DEFAULT(cuMemsetD8_v2, OP_MEMSET, LINE(1)),
    ON_DEFAULT(cuMemsetD16_v2, OP_MEMSET, LINE(2)),
    ON_DEFAULT(cuMemsetD32_v2, OP_MEMSET, LINE(4)),
    ON_DEFAULT(cuMemsetD2D8_v2, OP_MEMSET, AREA(1)),
    ON_DEFAULT(cuMemsetD2D16_v2, OP_MEMSET, AREA(2)),
    ON_DEFAULT(cuMemsetD2D32_v2, OP_MEMSET, AREA(4)),

    ON_STREAM(cuStreamSynchronize, OP_SYNC_STREAM, 0, .blocks = true),
    {WATCHED(cuCtxSynchronize), DEFAULT_STREAM, ROLE_CALL, OP_SYNC_DEVICE, .blocks = true},
    {WATCHED(cuCtxSynchronize_v2), DEFAULT_STREAM, ROLE_CALL, OP_SYNC_DEVICE, .blocks = true,
     SHAPE(CONTEXT, 0)},
    {WATCHED(cuEventSynchronize), DEFAULT_STREAM, ROLE_CALL, OP_SYNC_EVENT, .blocks = true,
     SHAPE(HANDLE, 0)},

    ORDER(cuEventRecord, OP_EVENT_RECORD, 1, SHAPE(HANDLE, 0)),
    ORDER(cuEventRecordWithFlags, OP_EVENT_RECORD, 1, SHAPE(HANDLE, 0)),
    ORDER(cuStreamWaitEvent, OP_EVENT_WAIT, 0, SHAPE(HANDLE, 1)),
    ORDER(cuLaunchHostFunc, OP_HOST_FUNCTION, 0, SHAPE(NONE, 0)),
    ORDER(cuLaunchHostFunc_v2, OP_HOST_FUNCTION, 0, SHAPE(NONE, 0)),
    ORDER(cuStreamAddCallback, OP_HOST_FUNCTION, 0, SHAPE(NONE, 0)),

    HOOK(cuMemAlloc_v2, .op = OP_OTHER, MEMORY(TAKE, DEVICE)),
    HOOK(cuMemAllocPitch_v2, .op = OP_OTHER, MEMORY(TAKE, DEVICE), SHAPE(PITCHED, 1)),
    HOOK(cuMemAllocManaged, .op = OP_OTHER, MEMORY(TAKE, MANAGED)),
    BOTH(cuMemAllocAsync, .op = OP_OTHER, MEMORY(TAKE, ASYNC), .stream_at = 1 + 2),
    BOTH(cuMemAllocFromPoolAsync, .op = OP_OTHER, MEMORY(TAKE, ASYNC), .stream_at = 1 + 3),
    HOOK(cuMemAllocHost_v2, .op = OP_OTHER, MEMORY(TAKE, PINNED)),
    HOOK(cuMemHostAlloc, .op = OP_OTHER, MEMORY(TAKE, PINNED)),
    HOOK(cuMemHostRegister_v2, .op = OP_OTHER, MEMORY(TAKE, PINNED), SHAPE(EXISTING, 0)),
    HOOK(cuMemCreate, .op = OP_OTHER, MEMORY(TAKE, VIRTUAL)),
    HOOK(cuMemRetainAllocationHandle, .op = OP_OTHER, MEMORY(RETAIN, VIRTUAL)),
    HOOK(cuMemMap, .op = OP_OTHER, MEMORY(MAP, VIRTUAL)),
    HOOK(cuMemUnmap, .op = OP_OTHER, MEMORY(UNMAP, VIRTUAL)),
    HOOK(cuMemRelease, .op = OP_OTHER, MEMORY(RELEASE, VIRTUAL)),
    BOTH(cuMemFreeAsync, .op = OP_OTHER, MEMORY(RELEASE, ASYNC), .stream_at = 1 + 1),
    HOOK(cuMemFreeHost, .op = OP_OTHER, MEMORY(RELEASE, PINNED)),
    HOOK(cuMemHostUnregister, .op = OP_OTHER, MEMORY(RELEASE, PINNED)),
    /* It waits for the whole device. */
    {WATCHED(cuMemFree_v2), DEFAULT_STREAM, ROLE_CALL, OP_OTHER, .blocks = true,
     MEMORY(RELEASE, DEVICE)},

    GRAPH(cuGraphInstantiate, INSTANTIATE),
    GRAPH(cuGraphInstantiate_v2, INSTANTIATE),
    GRAPH(cuGraphInstantiateWithFlags, INSTANTIATE),
    GRAPH(cuGraphInstantiateWithParams, INSTANTIATE),
    GRAPH(cuGraphInstantiateWithParams_ptsz, INSTANTIATE),
    GRAPH(cuGraphExecUpdate, UPDATE),
    GRAPH(cuGraphExecUpdate_v2, UPDATE),
    GRAPH(cuGraphExecKernelNodeSetParams, SET_KERNEL_V1),
    GRAPH(cuGraphExecKernelNodeSetParams_v2, SET_KERNEL),
    GRAPH(cuGraphExecMemcpyNodeSetParams, SET_COPY),
    GRAPH(cuGraphExecMemsetNodeSetParams, SET_MEMSET),
    GRAPH(cuGraphExecChildGraphNodeSetParams, SET_CHILD),
    GRAPH(cuGraphExecNodeSetParams, SET_NODE),
    GRAPH(cuGraphExecHostNodeSetParams, SET_OTHER),
    GRAPH(cuGraphExecBatchMemOpNodeSetParams, SET_OTHER),
    GRAPH(cuGraphExecEventRecordNodeSetEvent, SET_OTHER),
    GRAPH(cuGraphExecEventWaitNodeSetEvent, SET_OTHER),
    GRAPH(cuGraphExecExternalSemaphoresSignalNodeSetParams, SET_OTHER),
    GRAPH(cuGraphExecExternalSemaphoresWaitNodeSetParams, SET_OTHER),
    GRAPH(cuGraphNodeSetEnabled, SET_ENABLED),
    GRAPH(cuGraphExecDestroy, DESTROY),

    ALWAYS(cuStreamBeginCapture_v2, ROLE_BEGIN_CAPTURE),
    ALWAYS(cuStreamBeginCapture_v2_ptsz, ROLE_BEGIN_CAPTURE),
    ALWAYS(cuStreamBeginCaptureToGraph, ROLE_BEGIN_CAPTURE),
    ALWAYS(cuStreamBeginCaptureToGraph_ptsz, ROLE_BEGIN_CAPTURE),
    {"cuStreamEndCapture", CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture, DEFAULT_STREAM,
     ROLE_END_CAPTURE, OP_OTHER, .blocks = true},
    ALWAYS(cuStreamEndCapture_ptsz, ROLE_END_CAPTURE),
    BOTH(cuStreamBeginCapture, ROLE_BEGIN_CAPTURE, OP_OTHER),
    BOTH(cuStreamBeginRecaptureToGraph, ROLE_BEGIN_CAPTURE, OP_OTHER),
    BOTH(cuStreamBeginCaptureToCig, ROLE_BEGIN_CAPTURE, OP_OTHER),
    BOTH(cuStreamEndCaptureToCig, ROLE_END_CAPTURE, OP_OTHER),
    ALWAYS(cuProfilerStart, ROLE_PROFILER_START),
    ALWAYS(cuProfilerStop, ROLE_PROFILER_STOP),

    HOOK(cuGetProcAddress, ROLE_GET_ADDRESS),
    HOOK(cuGetProcAddress_v2, ROLE_GET_ADDRESS),
    HOOK(cuModuleUnload, ROLE_UNLOAD, OP_OTHER),
    HOOK(cuLibraryUnload, ROLE_UNLOAD, OP_OTHER),
    HOOK(cuStreamDestroy, ROLE_END_STREAM, OP_OTHER),
    HOOK(cuStreamDestroy_v2, ROLE_END_STREAM, OP_OTHER),
    HOOK(cuDevicePrimaryCtxRetain, ROLE_BEGIN_CONTEXT, OP_OTHER),
    HOOK(cuCtxCreate_v2, ROLE_BEGIN_CONTEXT, OP_OTHER),
    HOOK(cuCtxCreate_v3, ROLE_BEGIN_CONTEXT, OP_OTHER),
    HOOK(cuCtxCreate_v4, ROLE_BEGIN_CONTEXT, OP_OTHER),
    HOOK(cuCtxDestroy, ROLE_END_CONTEXT, OP_OTHER),
    HOOK(cuCtxDestroy_v2, ROLE_END_CONTEXT, OP_OTHER),
    HOOK(cuGreenCtxDestroy, ROLE_END_GREEN_CONTEXT, OP_OTHER),
    HOOK(cuDevicePrimaryCtxRelease, ROLE_RELEASE_DEVICE, OP_OTHER),
    HOOK(cuDevicePrimaryCtxRelease_v2, ROLE_RELEASE_DEVICE, OP_OTHER),
    HOOK(cuDevicePrimaryCtxReset, ROLE_RELEASE_DEVICE, OP_OTHER),
    HOOK(cuDevicePrimaryCtxReset_v2, ROLE_RELEASE_DEVICE, OP_OTHER),

    /* CUPTI follows these too, or they give the GPU work of the driver's own. */
    OTHER(cuEventQuery), OTHERS(cuStreamQuery), OTHER(cuEventCreate), OTHER(cuEventDestroy_v2),
    OTHER(cuStreamCreate), OTHER(cuStreamCreateWithPriority), OTHER(cuGreenCtxStreamCreate),
    OTHER(cuGreenCtxCreate), OTHER(cuCtxSetLimit),
    OTHER(cuModuleLoad), OTHER(cuModuleLoadData), OTHER(cuModuleLoadDataEx),
    OTHER(cuModuleLoadFatBinary), OTHER(cuModuleGetFunction), OTHER(cuModuleGetGlobal_v2),
    OTHER(cuLibraryLoadData), OTHER(cuLibraryLoadFromFile), OTHER(cuLibraryGetModule),
    OTHER(cuLibraryGetKernel), OTHER(cuLibraryGetGlobal), OTHER(cuFuncLoad),
    OTHER(cuGraphCreate), OTHER(cuGraphClone), OTHER(cuGraphDestroy), OTHERS(cuGraphUpload),
    OTHER(cuGraphAddNode), OTHER(cuGraphAddNode_v2), OTHER(cuGraphAddKernelNode_v2),
    OTHER(cuGraphAddMemcpyNode), OTHER(cuGraphAddMemsetNode), OTHER(cuGraphAddChildGraphNode),
    OTHER(cuMemSetAccess), OTHER(cuMemPoolTrimTo), OTHER(cuArray3DCreate_v2), OTHER(cuArrayDestroy),
    OTHERS(cuMemPrefetchAsync), OTHERS(cuMemPrefetchAsync_v2), OTHERS(cuStreamWaitValue32_v2),
    OTHERS(cuStreamWriteValue32_v2), OTHERS(cuStreamBatchMemOp_v2),
};
// clang-format on

const size_t driver_call_count = COUNT_OF(driver_calls);
_Static_assert(COUNT_OF(driver_calls) <= MAX_DRIVER_CALLS, "each needs a hook");
