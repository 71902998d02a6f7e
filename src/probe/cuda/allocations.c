/* Memory is written as taken when the call returns, and as given back before the call begins. So
 * the records' times order them rightly even when another thread gets the same address at once.
 *
 * The driver is assumed not to give a handle of cuMemCreate out again while its memory is still
 * mapped. */
#include "probe/cuda/allocations.h"

#include "base/memory.h"
#include "probe/annotate.h"
#include "probe/cuda/calls.h"
#include "probe/cuda/places.h"
#include "probe/ring.h"
#include "probe/stacks/stacks.h"

// clang-format off
/* CALL(function, action, memory, its address or handle, its bytes, its stream) from `p`. */
#define WITH_PTSZ(CALL, function, ...) CALL(function, __VA_ARGS__) CALL(function##_ptsz, __VA_ARGS__)
#define MEMORY_CALLS(CALL) \
    CALL(cuMemAlloc_v2, TAKE, DEVICE, OUT(p->dptr), p->bytesize, NULL) \
    CALL(cuMemAllocPitch_v2, TAKE, DEVICE, OUT(p->dptr), \
         (succeeded ? *p->pPitch : p->WidthInBytes) * p->Height, NULL) \
    CALL(cuMemAllocManaged, TAKE, MANAGED, OUT(p->dptr), p->bytesize, NULL) \
    WITH_PTSZ(CALL, cuMemAllocAsync, TAKE, ASYNC, OUT(p->dptr), p->bytesize, &p->hStream) \
    WITH_PTSZ(CALL, cuMemAllocFromPoolAsync, TAKE, ASYNC, OUT(p->dptr), p->bytesize, &p->hStream) \
    CALL(cuMemAllocHost_v2, TAKE, PINNED, OUT(p->pp), p->bytesize, NULL) \
    CALL(cuMemHostAlloc, TAKE, PINNED, OUT(p->pp), p->bytesize, NULL) \
    CALL(cuMemHostRegister_v2, TAKE, PINNED, p->p, p->bytesize, NULL) \
    CALL(cuMemCreate, TAKE, VIRTUAL, OUT(p->handle), p->size, NULL) \
    CALL(cuMemRetainAllocationHandle, RETAIN, VIRTUAL, OUT(p->handle), 0, NULL) \
    CALL(cuMemMap, MAP, VIRTUAL, p->ptr, p->size, NULL) \
    CALL(cuMemUnmap, UNMAP, VIRTUAL, p->ptr, p->size, NULL) \
    CALL(cuMemRelease, RELEASE, VIRTUAL, p->handle, 0, NULL) \
    CALL(cuMemFree_v2, RELEASE, DEVICE, p->dptr, 0, NULL) \
    WITH_PTSZ(CALL, cuMemFreeAsync, RELEASE, ASYNC, p->dptr, 0, &p->hStream) \
    CALL(cuMemFreeHost, RELEASE, PINNED, p->p, 0, NULL) \
    CALL(cuMemHostUnregister, RELEASE, PINNED, p->p, 0, NULL)
// clang-format on

_Atomic bool allocations_are_on;

void allocations_watch(void) {
#define CALLBACK_ID(function, ...) CUPTI_DRIVER_TRACE_CBID_##function,
    static const CUpti_CallbackId ids[] = {MEMORY_CALLS(CALLBACK_ID)};
    const control *joined = atomic_load(&probe.session);
    allocations_are_on = joined && joined->chosen.allocations;
    for (size_t i = 0; allocations_are_on && i < COUNT_OF(ids); i++)
        cuda.cuptiEnableCallback(true, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, ids[i]);
}

/* False for any other function. */
static bool read_call(CUpti_CallbackId id, const void *parameters, bool succeeded,
                      memory_record *made, const CUstream **stream) {
#define OUT(pointer) (succeeded ? (uintptr_t) * (pointer) : 0)
#define READ(function, ACTION, MEMORY, its_key, its_bytes, its_stream) \
    case CUPTI_DRIVER_TRACE_CBID_##function: {                         \
        const function##_params *p = parameters;                       \
        *made = (memory_record){.key = (uintptr_t)(its_key),           \
                                .bytes = (its_bytes),                  \
                                .action = MEMORY_##ACTION,             \
                                .memory = MEMORY_IS_##MEMORY};         \
        *stream = (its_stream);                                        \
        return true;                                                   \
    }
    switch (id) {
        MEMORY_CALLS(READ)
    default:
        return false;
    }
}

/* In a capture the call only makes a node. The graph takes the memory each time it runs. */
static bool makes_a_node(CUpti_CallbackId id, CUstream stream) {
    static _Atomic bool told;
    bool per_thread = id == CUPTI_DRIVER_TRACE_CBID_cuMemAllocAsync_ptsz ||
                      id == CUPTI_DRIVER_TRACE_CBID_cuMemAllocFromPoolAsync_ptsz ||
                      id == CUPTI_DRIVER_TRACE_CBID_cuMemFreeAsync_ptsz;
    if (!calls_is_captured(stream ? stream : per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY))
        return false;
    if (!atomic_exchange(&told, true))
        probe_note("memory that the nodes of CUDA graphs take and free is not counted");
    return true;
}

static uint8_t device_of(CUcontext context) {
    uint32_t ordinal = 0;
    return context && cuda.cuptiGetDeviceId(context, &ordinal) == CUPTI_SUCCESS
               ? device_index(ordinal)
               : NO_DEVICE;
}

/* cuMemCreate names the place itself, and its memory outlives any context. */
static void locate(memory_record *made, CUpti_CallbackId id, const CUpti_CallbackData *data) {
    if (id != CUPTI_DRIVER_TRACE_CBID_cuMemCreate) {
        made->device = device_of(data->context);
        made->context = made->memory == MEMORY_IS_ASYNC ? 0 : (uintptr_t)data->context;
        return;
    }
    const CUmemAllocationProp *wanted = ((const cuMemCreate_params *)data->functionParams)->prop;
    made->on_host = wanted && wanted->location.type != CU_MEM_LOCATION_TYPE_DEVICE;
    made->device =
        wanted && !made->on_host ? device_index((uint32_t)wanted->location.id) : NO_DEVICE;
}

static void on_call(CUpti_CallbackId id, const CUpti_CallbackData *data) {
    bool exits = data->callbackSite == CUPTI_API_EXIT;
    CUresult result = exits ? *(const CUresult *)data->functionReturnValue : CUDA_ERROR_UNKNOWN;
    memory_record made;
    const CUstream *stream = NULL;
    if (!read_call(id, data->functionParams, result == CUDA_SUCCESS, &made, &stream))
        return;
    bool gives_back = made.action == MEMORY_RELEASE || made.action == MEMORY_UNMAP;
    if (made.action == MEMORY_TAKE && result == CUDA_ERROR_OUT_OF_MEMORY)
        made.action = MEMORY_REFUSE;
    else if (!made.key || (gives_back ? exits : result != CUDA_SUCCESS))
        return;
    if (stream && makes_a_node(id, *stream))
        return;
    name_id stack = NAME_NONE;
    if (made.action == MEMORY_MAP) {
        made.handle = ((const cuMemMap_params *)data->functionParams)->handle;
    } else if (made.action == MEMORY_TAKE || made.action == MEMORY_REFUSE) {
        locate(&made, id, data);
        stack = stack_here();
    }
    ring_write(thread_ring, RECORD_MEMORY, stack, &made, sizeof made);
}

void allocations_on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
    if (!atomic_load_explicit(&probe.epoch, memory_order_relaxed))
        return;
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API) {
        on_call(id, data);
    } else if (domain == CUPTI_CB_DOMAIN_RESOURCE &&
               id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
        memory_record ended = {.context = (uintptr_t)((const CUpti_ResourceData *)data)->context,
                               .action = MEMORY_END_CONTEXT};
        if (ended.context)
            ring_write(thread_ring, RECORD_MEMORY, NAME_NONE, &ended, sizeof ended);
    }
}
