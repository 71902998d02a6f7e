/* Turns what a script asks for into calls of the driver's entry points. */
#include "driver_parts.h"

#include "base/memory.h"
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#define PAGE ((CUdeviceptr)2 << 20) /* from one slot's address to the next */

/* `name` is a literal. The probe leaves the driver's own data alone, so an address is kept only
 * once the probe has come, with CUPTI. */
void *entry_point(const char *name) {
    static _Thread_local struct {
        const char *name;
        void *address;
    } known[64];
    size_t i = 0;
    while (known[i].name && known[i].name != name)
        i++;
    if (!known[i].name)
        known[i].address = dlsym(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), name);
    known[i].name = standin_driver.tool ? name : NULL;
    return known[i].address;
}

/* The two ways to launch a kernel take turns. */
static CUresult launch_kernel(const gpu_work *work, CUstream stream) {
    static _Thread_local unsigned turn;
    const CUpti_ActivityKernel10 *k = &work->record.kernel;
    CUlaunchConfig config = {k->gridX,
                             k->gridY,
                             k->gridZ,
                             k->blockX,
                             k->blockY,
                             k->blockZ,
                             k->dynamicSharedMemory,
                             .hStream = stream};
    bool per_thread = stream == CU_STREAM_PER_THREAD, bypasses = standin_driver.bypasses_hooks;
    if (!per_thread && !bypasses && turn++ % 2)
        return DRIVER(cuLaunchKernelEx)(&config, (CUfunction)work->symbol, NULL, NULL);
    return (per_thread ? DRIVER(cuLaunchKernel_ptsz)
            : bypasses ? cuLaunchKernel
                       : DRIVER(cuLaunchKernel))(
        (CUfunction)work->symbol, k->gridX, k->gridY, k->gridZ, k->blockX, k->blockY, k->blockZ,
        k->dynamicSharedMemory, per_thread ? NULL : stream, NULL, NULL);
}

CUresult standin_launch(gpu_work work, CUstream stream) {
    next_work = &work;
    CUresult result = work.quirk == IN_BATCH ? DRIVER(cuMemcpyBatchAsync)(NULL, NULL, NULL, 1, NULL,
                                                                          NULL, 0, NULL, stream)
                      : work.record.kind == CUPTI_ACTIVITY_KIND_MEMCPY
                          ? DRIVER(cuMemcpyAsync)(0, 0, work.record.copy.bytes, stream)
                      : work.record.kind == CUPTI_ACTIVITY_KIND_MEMSET
                          ? DRIVER(cuMemsetD8Async)(0, 0, work.record.fill.bytes, stream)
                          : launch_kernel(&work, stream);
    next_work = NULL;
    return result;
}

/* Its first launch also instantiates it. */
CUresult standin_launch_graph(gpu_graph *graph, CUstream stream) {
    CUgraphExec executable = (CUgraphExec)graph;
    if (!graph->is_instantiated) {
        DRIVER(cuGraphInstantiateWithFlags)(&executable, (CUgraph)graph, 0);
        graph->is_instantiated = true;
    }
    return DRIVER(cuGraphLaunch)(executable, stream);
}

CUresult standin_update_graph(gpu_graph *graph) {
    return DRIVER(cuGraphExecUpdate_v2)((CUgraphExec)graph, (CUgraph)graph, NULL);
}

void standin_begin_capture(gpu_graph *graph, CUstream stream) {
    graph->count = graph->id = graph->is_instantiated = 0;
    DRIVER(cuStreamBeginCaptureToGraph)
    (stream, (CUgraph)graph, NULL, NULL, 0, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

void standin_end_capture(CUstream stream) {
    DRIVER(cuStreamEndCapture)(stream, &(CUgraph){NULL});
}

CUresult standin_order(const char *what, int event, CUstream stream) {
    static CUevent events[16];
    if (!events[event])
        cuEventCreate(&events[event], 0);
    return !strcmp(what, "record") ? DRIVER(cuEventRecord)(events[event], stream)
           : !strcmp(what, "wait") ? DRIVER(cuStreamWaitEvent)(stream, events[event], 0)
                                   : DRIVER(cuEventSynchronize)(events[event]);
}

void standin_run(const char *kernel) {
    static char names[16][64];
    static size_t count;
    char *name = names[count++ % COUNT_OF(names)];
    CUcontext context = NULL;
    snprintf(name, sizeof *names, "%s", kernel);
    cuInit(0);
    DRIVER(cuDevicePrimaryCtxRetain)(&context, 0);
    cuCtxSetCurrent(context);
    activity record = {.kernel = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .name = name}};
    standin_launch((gpu_work){record, name, .duration = MILLISECOND}, NULL);
}

void standin_destroy_context(void) {
    DRIVER(cuDevicePrimaryCtxReset_v2)((CUdevice)current_context()->ordinal);
}

/* A slot always has the same address, so addresses come back as soon as they can; slot -1 is a new
 * one each time. */
CUresult standin_memory(const char *call, size_t bytes, CUstream stream) {
    static _Atomic long last_new = 1000;
    size_t length = strcspn(call, ":"), pitch = 0;
    long slot = call[length] ? strtol(call + length + 1, NULL, 10) : -1;
    CUdeviceptr at = next_address = PAGE * (CUdeviceptr)(slot < 0 ? ++last_new : 1 + slot);
    void *pointer = (void *)(uintptr_t)at; // NOLINT(performance-no-int-to-ptr): never followed
    CUdeviceptr address = 0xBAD;
    CUmemGenericAllocationHandle handle = 0xBAD;
    CUmemAllocationProp second_gpu = {.location = {CU_MEM_LOCATION_TYPE_DEVICE, 1}};
    CUmemAllocationProp first_gpu = {.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemAllocationProp host = {.location = {CU_MEM_LOCATION_TYPE_HOST_NUMA, 0}};
#define OFFER(name, function, ...)                              \
    if (strlen(name) == length && !strncmp(call, name, length)) \
    return DRIVER(function)(__VA_ARGS__)
    OFFER("alloc", cuMemAlloc_v2, &address, bytes);
    OFFER("pitch", cuMemAllocPitch_v2, &address, &pitch, 100, bytes, 4);
    OFFER("managed", cuMemAllocManaged, &address, bytes, CU_MEM_ATTACH_GLOBAL);
    OFFER("free", cuMemFree_v2, at);
    OFFER("async", cuMemAllocAsync, &address, bytes, stream);
    OFFER("pool", cuMemAllocFromPoolAsync_ptsz, &address, bytes, NULL, stream);
    OFFER("free_async", cuMemFreeAsync, at, stream);
    OFFER("host", cuMemHostAlloc, &(void *){NULL}, bytes, 0);
    OFFER("free_host", cuMemFreeHost, pointer);
    OFFER("register", cuMemHostRegister_v2, pointer, bytes, 0);
    OFFER("unregister", cuMemHostUnregister, pointer);
    OFFER("create", cuMemCreate, &handle, bytes, &first_gpu, 0);
    OFFER("create_on_second", cuMemCreate, &handle, bytes, &second_gpu, 0);
    OFFER("create_on_host", cuMemCreate, &handle, bytes, &host, 0);
    OFFER("map", cuMemMap, at, bytes, 0, at, 0);
    OFFER("unmap", cuMemUnmap, at, bytes);
    OFFER("retain", cuMemRetainAllocationHandle, &handle, pointer);
    OFFER("release", cuMemRelease, at);
    if (strcmp(call, "reset") != 0)
        abort();
    standin_destroy_context();
    return CUDA_SUCCESS;
}
