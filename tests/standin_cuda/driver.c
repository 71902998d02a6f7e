/* A stand-in for libcuda.so.1, for tests. Its settings:
 *   STANDIN_CUDA_VERSION=11080   what cuDriverGetVersion gives
 *   STANDIN_CUDA_DEVICES=1,102   the stand-in NVML's number for each ordinal; from 100 on, MIG */
#include "driver_parts.h"

#include "base/memory.h"
#include <cudaProfiler.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum { FIRST_PARTITION = 100 };
#define ERROR_DELAY (50 * MILLISECOND)

static pthread_mutex_t timetable = PTHREAD_MUTEX_INITIALIZER;
static struct CUctx_st contexts[4];
static struct CUstream_st streams[64];
static _Thread_local struct CUstream_st per_thread;
static _Thread_local CUcontext current, below_current;
static _Atomic uint32_t last_id;
static _Atomic bool initialized, counts_devices;

static CUstream resolve(CUcontext context, CUstream stream) {
    if (stream == CU_STREAM_PER_THREAD)
        return &per_thread;
    return stream && stream != CU_STREAM_LEGACY ? stream : &context->legacy;
}

static bool is_idle(void) {
    for (size_t i = 0; i < COUNT_OF(contexts); i++)
        if (contexts[i].id && contexts[i].idle_at > now_ns())
            return false;
    return true;
}

driver_table standin_driver = {.resolve = resolve, .is_idle = is_idle};
_Thread_local const gpu_work *next_work;

CUcontext current_context(void) {
    return current;
}

static void notify(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
    const driver_tool *tool = standin_driver.tool;
    if (tool)
        tool->callback(domain, id, data);
}

static void announce(CUpti_CallbackId id, CUstream stream) {
    notify(CUPTI_CB_DOMAIN_RESOURCE, id,
           &(CUpti_ResourceData){.context = current, .resourceHandle.stream = stream});
}

/* As NVIDIA's sample of graph tracing has it, a copy is first announced like any new node. */
static uint64_t make_node(uint64_t original) {
    static _Atomic uint64_t last_node = UINT64_C(1) << 32;
    struct CUgraphNode_st made = {++last_node}, source = {original};
    CUpti_GraphData data = {.node = &made, .originalNode = original ? &source : NULL};
    CUpti_ResourceData resource = {.context = current, .resourceDescriptor = &data};
    notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, &resource);
    if (original)
        notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, &resource);
    return made.id;
}

CUresult fault_code(void) {
    const char *code = getenv("STANDIN_FAULT_CODE");
    return code ? (CUresult)strtol(code, NULL, 10) : CUDA_ERROR_ILLEGAL_ADDRESS;
}

/* As on an H100: if activity was enabled from within cuInit, a thread that is in a call when it is
 * first disabled keeps that call's correlation id. */
CUresult perform(api_call call, call_body *body, void *subject, CUstream stream,
                 const char *symbol) {
    static _Thread_local uint32_t stuck;
    CUresult result = CUDA_SUCCESS;
    CUpti_CallbackData data = {.callbackSite = CUPTI_API_ENTER,
                               .functionName = call.name,
                               .functionParams = call.parameters,
                               .symbolName = symbol,
                               .context = current,
                               .correlationId = stuck ? stuck : ++standin_driver.last_correlation};
    bool may_stick = standin_driver.enabled_in_init && !standin_driver.was_disabled;
    standin_driver.calling_threads++;
    notify(CUPTI_CB_DOMAIN_DRIVER_API, call.id, &data);
    if (now_ns() >= current->error_from)
        result = fault_code();
    else if (body)
        result = body(subject, resolve(current, stream), data.correlationId);
    data.callbackSite = CUPTI_API_EXIT;
    data.functionReturnValue = &result;
    notify(CUPTI_CB_DOMAIN_DRIVER_API, call.id, &data);
    standin_driver.calling_threads--;
    if (may_stick && standin_driver.was_disabled)
        stuck = data.correlationId;
    return result;
}

#define PLACE(record)                                                        \
    ((record).deviceId = current->ordinal, (record).contextId = current->id, \
     (record).streamId = stream->id, (record).correlationId = correlation,   \
     (record).graphId = graph, (record).graphNodeId = work.node_id,          \
     (record).start = (record).end = 0)

static void schedule(gpu_work work, CUstream stream, uint32_t correlation, uint32_t graph) {
    bool is_kernel = work.record.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    pthread_mutex_lock(&timetable);
    if (!stream->id)
        stream->id = ++last_id;
    if (is_kernel && !graph)
        work.record.kernel.gridId = ++current->last_grid;
    if (!work.start)
        work.start = MAX(now_ns(), stream->idle_at);
    stream->idle_at = MIN(work.start + work.duration, NEVER);
    current->idle_at = MAX(current->idle_at, stream->idle_at);
    if (work.quirk == FAULTS && stream->idle_at < current->fault_at) {
        current->fault_at = stream->idle_at;
        current->error_from = current->fault_at + ERROR_DELAY;
    }
    pthread_mutex_unlock(&timetable);
    if (is_kernel)
        PLACE(work.record.kernel);
    else if (work.record.kind == CUPTI_ACTIVITY_KIND_MEMCPY)
        PLACE(work.record.copy);
    else
        PLACE(work.record.fill);
    const driver_tool *tool = standin_driver.tool;
    if (tool && (is_kernel || work.record.copy.bytes))
        tool->launched(&work, current);
}

CUresult await(void *idle_at, CUstream stream, uint32_t correlation) {
    (void)stream, (void)correlation;
    int64_t until = *(_Atomic int64_t *)idle_at;
    for (int64_t left; (left = MIN(until, current->fault_at) - now_ns()) > 0;)
        sleep_ns(MIN(left, SECOND));
    if (now_ns() < current->fault_at)
        return CUDA_SUCCESS;
    current->error_from = 0;
    return fault_code();
}

static CUresult submit(void *subject, CUstream stream, uint32_t correlation) {
    const gpu_work *work = subject;
    gpu_graph *graph = stream->capture;
    if (work->quirk == INVALID)
        return CUDA_ERROR_INVALID_VALUE;
    if (graph) {
        graph->nodes[graph->count] = *work;
        graph->nodes[graph->count++].node_id = make_node(0);
        return CUDA_SUCCESS;
    }
    standin_driver.launches++;
    schedule(*work, stream, correlation, 0);
    bool blocks = work->record.kind == CUPTI_ACTIVITY_KIND_MEMCPY && !work->start &&
                  work->record.copy.dstKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
    return blocks ? await(&stream->idle_at, stream, 0) : CUDA_SUCCESS;
}

#define SUBMIT(call, stream, symbol) perform(call, submit, (void *)next_work, stream, symbol)
#define KERNEL_PARAMETERS                                                                      \
    CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ, unsigned blockDimX, \
        unsigned blockDimY, unsigned blockDimZ, unsigned sharedMemBytes, CUstream hStream,     \
        void **kernelParams, void **extra
#define KERNEL_ARGUMENTS                                                                       \
    f, gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes, hStream, \
        kernelParams, extra

/* A function's handle is its name. Without the runtime's help, it runs for a microsecond. */
static CUresult launch_kernel(api_call call, CUfunction function, CUstream stream) {
    const char *name = (const char *)function;
    gpu_work plain = {{.kernel = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .name = name}},
                      name,
                      .duration = MICROSECOND};
    return perform(call, submit, next_work ? (void *)next_work : &plain, stream, name);
}

CUresult cuLaunchKernel(KERNEL_PARAMETERS) {
    return launch_kernel(CALL_WITH(cuLaunchKernel, KERNEL_ARGUMENTS), f, hStream);
}

CUresult cuLaunchKernel_ptsz(KERNEL_PARAMETERS) {
    return launch_kernel(CALL_WITH(cuLaunchKernel_ptsz, KERNEL_ARGUMENTS), f,
                         hStream ? hStream : CU_STREAM_PER_THREAD);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction f, void **kernelParams,
                          void **extra) {
    return launch_kernel(CALL_WITH(cuLaunchKernelEx, config, f, kernelParams, extra), f,
                         config->hStream);
}

CUresult cuFuncGetName(const char **name, CUfunction hfunc) {
    *name = (const char *)hfunc;
    return CUDA_SUCCESS;
}

CUresult cuKernelGetName(const char **name, CUkernel hfunc) {
    (void)name, (void)hfunc;
    return CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount, CUstream hStream) {
    return SUBMIT(CALL_WITH(cuMemcpyAsync, dst, src, ByteCount, hStream), hStream, NULL);
}

// NOLINTBEGIN(readability-non-const-parameter): as the driver has them
CUresult cuMemcpyBatchAsync(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,
                            CUmemcpyAttributes *attributes, size_t *places, size_t attribute_count,
                            size_t *failed, CUstream stream) {
    return SUBMIT(CALL_WITH(cuMemcpyBatchAsync, to, from, sizes, count, attributes, places,
                            attribute_count, failed, stream),
                  stream, NULL);
}
// NOLINTEND(readability-non-const-parameter)

CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream) {
    return SUBMIT(CALL_WITH(cuMemsetD8Async, dstDevice, uc, N, hStream), hStream, NULL);
}

static CUresult submit_graph(void *subject, CUstream stream, uint32_t correlation) {
    gpu_graph *graph = subject;
    standin_driver.launches++;
    pthread_mutex_lock(&timetable);
    for (size_t i = 0; i < graph->count && !graph->id; i++)
        if (graph->nodes[i].record.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
            graph->nodes[i].record.kernel.gridId = ++current->last_grid;
    if (!graph->id)
        graph->id = ++last_id;
    pthread_mutex_unlock(&timetable);
    for (size_t i = 0; i < graph->count; i++) {
        gpu_work work = graph->nodes[i];
        work.node = &graph->nodes[i];
        schedule(work, stream, work.quirk == IN_BODY ? 0 : correlation, graph->id);
    }
    return CUDA_SUCCESS;
}

/* A graph is its own executable form. */
CUresult cuGraphInstantiateWithFlags(CUgraphExec *phGraphExec, CUgraph hGraph,
                                     unsigned long long flags) {
    (void)flags;
    gpu_graph *graph = (gpu_graph *)hGraph;
    for (size_t i = 0; i < graph->count && !graph->id; i++)
        graph->nodes[i].node_id = make_node(graph->nodes[i].node_id);
    *phGraphExec = (CUgraphExec)hGraph;
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream) {
    standin_driver.has_pending_update = false;
    return perform(CALL_WITH(cuGraphLaunch, hGraphExec, hStream), submit_graph, hGraphExec, hStream,
                   NULL);
}

static CUresult set_capture(void *graph, CUstream stream, uint32_t correlation) {
    (void)correlation;
    stream->capture = graph;
    standin_driver.captures += graph ? 1 : -1;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCaptureToGraph(CUstream hStream, CUgraph hGraph,
                                     const CUgraphNode *dependencies,
                                     const CUgraphEdgeData *dependencyData, size_t numDependencies,
                                     CUstreamCaptureMode mode) {
    return perform(CALL_WITH(cuStreamBeginCaptureToGraph, hStream, hGraph, dependencies,
                             dependencyData, numDependencies, mode),
                   set_capture, hGraph, hStream, NULL);
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph) {
    return perform(CALL_WITH(cuStreamEndCapture, hStream, phGraph), set_capture, NULL, hStream,
                   NULL);
}

/* Calls of CUDA 13.1 and later. The headers here may lack them, so their names are only symbols. */

CUresult copy_with_attributes(CUdeviceptr to, CUdeviceptr from, size_t bytes, void *attributes,
                              CUstream stream) __asm__("cuMemcpyWithAttributesAsync");
CUresult begin_cig_capture(CUstream stream, void *graph) __asm__("cuStreamBeginCaptureToCig");
CUresult end_cig_capture(CUstream stream) __asm__("cuStreamEndCaptureToCig");
CUresult begin_recapture(CUstream stream, CUstreamCaptureMode mode,
                         void *graph) __asm__("cuStreamBeginRecaptureToGraph");

CUresult copy_with_attributes(CUdeviceptr to, CUdeviceptr from, size_t bytes, void *attributes,
                              CUstream stream) {
    uintptr_t parameters[] = {to, from, bytes, (uintptr_t)attributes, (uintptr_t)stream};
    return SUBMIT(((api_call){837, "cuMemcpyWithAttributesAsync", parameters}), stream, NULL);
}

CUresult begin_cig_capture(CUstream stream, void *graph) {
    return set_capture(graph, resolve(current, stream), 0);
}

CUresult end_cig_capture(CUstream stream) {
    return set_capture(NULL, resolve(current, stream), 0);
}

CUresult begin_recapture(CUstream stream, CUstreamCaptureMode mode, void *graph) {
    (void)mode;
    return set_capture(graph, resolve(current, stream), 0);
}

CUresult cuStreamGetId(CUstream hStream, unsigned long long *streamId) {
    CUstream stream = resolve(current, hStream);
    atomic_compare_exchange_strong(&stream->id, &(uint32_t){0}, ++last_id);
    *streamId = stream->id + (stream != &current->legacy); /* as on an H100 */
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream hStream, CUcontext *pctx) {
    (void)hStream;
    *pctx = current;
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus) {
    *captureStatus = resolve(current, hStream)->capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                                        : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream hStream) {
    return perform(CALL_WITH(cuStreamSynchronize, .hStream = hStream), await,
                   &resolve(current, hStream)->idle_at, hStream, NULL);
}

CUresult cuCtxSynchronize(void) {
    return perform(CALL(cuCtxSynchronize, NULL), await, &current->idle_at, NULL, NULL);
}

CUresult cuProfilerStart(void) {
    return perform(CALL(cuProfilerStart, NULL), NULL, NULL, NULL, NULL);
}

CUresult cuProfilerStop(void) {
    return perform(CALL(cuProfilerStop, NULL), NULL, NULL, NULL, NULL);
}

/* Takes the first free address, so a destroyed stream's comes back at once. */
CUresult cuStreamCreate(CUstream *phStream, unsigned Flags) {
    (void)Flags;
    for (*phStream = streams; *phStream < streams + COUNT_OF(streams); ++*phStream)
        if (atomic_compare_exchange_strong(&(*phStream)->id, &(uint32_t){0}, ++last_id))
            return CUDA_SUCCESS;
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuStreamDestroy(CUstream hStream) {
    announce(CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING, hStream);
    hStream->idle_at = 0;
    hStream->id = 0;
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule hmod) {
    (void)hmod;
    announce(CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, NULL);
    return CUDA_SUCCESS;
}

static CUpti_ModuleResourceData modules[64];
static size_t module_count;

static void announce_module(CUpti_CallbackId id, CUpti_ModuleResourceData module) {
    notify(CUPTI_CB_DOMAIN_RESOURCE, id,
           &(CUpti_ResourceData){.context = current, .resourceDescriptor = &module});
}

void standin_load_module(const char *path) {
    FILE *in = fopen(path, "r");
    fseek(in, 0, SEEK_END);
    size_t size = (size_t)ftell(in);
    char *bytes = malloc(size);
    rewind(in);
    modules[module_count] = (CUpti_ModuleResourceData){++last_id, fread(bytes, 1, size, in), bytes};
    fclose(in);
    announce_module(CUPTI_CBID_RESOURCE_MODULE_LOADED, modules[module_count++]);
}

void standin_unload_module(void) {
    CUpti_ModuleResourceData going = modules[--module_count];
    announce_module(CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, going);
    explicit_bzero((void *)going.pCubin, going.cubinSize);
    free((void *)going.pCubin);
}

CUresult cuDevicePrimaryCtxReset(CUdevice dev) {
    announce(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, NULL);
    contexts[dev].id = 0;
    current = NULL;
    forget_registered_memory();
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice dev, unsigned *flags, int *active) {
    *flags = 0;
    *active = contexts[dev].id != 0;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) {
    *device = current ? (CUdevice)current->ordinal : 0;
    return current ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxPushCurrent(CUcontext ctx) {
    if (!ctx || !ctx->id)
        return CUDA_ERROR_INVALID_CONTEXT;
    below_current = current;
    current = ctx;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *pctx) {
    *pctx = current;
    current = below_current;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev) {
    *pctx = &contexts[dev];
    bool is_new = !contexts[dev].id;
    if (is_new)
        contexts[dev] = (struct CUctx_st){.id = dev + 1,
                                          .ordinal = dev,
                                          .fault_at = NEVER,
                                          .error_from = NEVER,
                                          .legacy.id = ++last_id};
    if (is_new)
        announce(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, NULL);
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx) {
    current = ctx;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *pctx) {
    *pctx = current;
    return initialized ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuInit(unsigned Flags) {
    (void)Flags;
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *library = !atomic_exchange(&initialized, true) && path ? dlopen(path, RTLD_NOW) : NULL;
    int (*initialize)(void) = library ? dlsym(library, "InitializeInjection") : NULL;
    standin_driver.in_init = true;
    if (initialize)
        initialize();
    standin_driver.in_init = false;
    counts_devices = true;
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *driverVersion) {
    const char *version = getenv("STANDIN_CUDA_VERSION");
    *driverVersion = version ? (int)strtol(version, NULL, 10) : 13000;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
    const char *list = getenv("STANDIN_CUDA_DEVICES");
    if (!counts_devices)
        return CUDA_ERROR_NOT_INITIALIZED;
    for (*count = 1; list && *list; list++)
        *count += *list == ',';
    return CUDA_SUCCESS;
}

static long number_of(CUdevice ordinal) {
    char *list = getenv("STANDIN_CUDA_DEVICES");
    long number = ordinal;
    for (int i = 0; list && i <= ordinal; i++)
        number = strtol(list + (i > 0), &list, 10);
    return number;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev) {
    snprintf(name, len, "Stand-in GPU%s", number_of(dev) >= FIRST_PARTITION ? " MIG 1g.10gb" : "");
    return CUDA_SUCCESS;
}

/* Those of an H100. */
CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev) {
    static const int values[CU_DEVICE_ATTRIBUTE_MAX] = {
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 9,
        [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 132,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = 2048,
        [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR] = 65536,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] = 228 << 10,
        [CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK] = 1024};
    if (dev < 0 || attrib >= CU_DEVICE_ATTRIBUTE_MAX)
        return CUDA_ERROR_INVALID_VALUE;
    *pi = values[attrib];
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice dev) {
    *uuid = (CUuuid){{[3] = (char)number_of(dev), [6] = 0x40, [8] = (char)0x80}};
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **pStr) {
    *pStr = error == CUDA_ERROR_ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS" : NULL;
    return *pStr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetExportTable(const void **ppExportTable, const CUuuid *pExportTableId) {
    (void)pExportTableId;
    *ppExportTable = &standin_driver;
    return CUDA_SUCCESS;
}

/* As the real one, it gives the addresses that it was linked with, whatever became of its symbols.
 */
CUresult cuGetProcAddress(const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *symbolStatus) {
    (void)cudaVersion, (void)flags, (void)symbolStatus;
    *pfn = !strcmp(symbol, "cuLaunchKernel") ? (void *)cuLaunchKernel : NULL;
    return CUDA_SUCCESS;
}

CUresult cuCtxFromGreenCtx(CUcontext *pContext, CUgreenCtx hCtx) {
    *pContext = (CUcontext)hCtx;
    return CUDA_SUCCESS;
}

/* In place of CUDA's runtime: what a script asks for, as calls of the entry points above. */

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
static CUresult launch_as_runtime(const gpu_work *work, CUstream stream) {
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
    bool is_per_thread = stream == CU_STREAM_PER_THREAD, bypasses = standin_driver.bypasses_hooks;
    if (!is_per_thread && !bypasses && turn++ % 2)
        return DRIVER(cuLaunchKernelEx)(&config, (CUfunction)work->symbol, NULL, NULL);
    return (is_per_thread ? DRIVER(cuLaunchKernel_ptsz)
            : bypasses    ? cuLaunchKernel
                          : DRIVER(cuLaunchKernel))(
        (CUfunction)work->symbol, k->gridX, k->gridY, k->gridZ, k->blockX, k->blockY, k->blockZ,
        k->dynamicSharedMemory, is_per_thread ? NULL : stream, NULL, NULL);
}

#define LATER(function, name) ((__typeof__(function) *)entry_point(name))

static bool uses(const char *later_call) {
    const char *chosen = getenv("STANDIN_LATER_CALL");
    return chosen && !strcmp(chosen, later_call);
}

static CUresult copy_as_runtime(size_t bytes, CUstream stream) {
    if (uses("attributes"))
        return LATER(copy_with_attributes, "cuMemcpyWithAttributesAsync")(0, 0, bytes, NULL,
                                                                          stream);
    return DRIVER(cuMemcpyAsync)(0, 0, bytes, stream);
}

CUresult standin_launch(gpu_work work, CUstream stream) {
    next_work = &work;
    CUresult result = work.quirk == IN_BATCH ? DRIVER(cuMemcpyBatchAsync)(NULL, NULL, NULL, 1, NULL,
                                                                          NULL, 0, NULL, stream)
                      : work.record.kind == CUPTI_ACTIVITY_KIND_MEMCPY
                          ? copy_as_runtime(work.record.copy.bytes, stream)
                      : work.record.kind == CUPTI_ACTIVITY_KIND_MEMSET
                          ? DRIVER(cuMemsetD8Async)(0, 0, work.record.fill.bytes, stream)
                          : launch_as_runtime(&work, stream);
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
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    if (uses("cig"))
        LATER(begin_cig_capture, "cuStreamBeginCaptureToCig")(stream, graph);
    else if (uses("recapture"))
        LATER(begin_recapture, "cuStreamBeginRecaptureToGraph")(stream, mode, graph);
    else
        DRIVER(cuStreamBeginCaptureToGraph)(stream, (CUgraph)graph, NULL, NULL, 0, mode);
}

void standin_end_capture(CUstream stream) {
    if (uses("cig"))
        LATER(end_cig_capture, "cuStreamEndCaptureToCig")(stream);
    else
        DRIVER(cuStreamEndCapture)(stream, &(CUgraph){NULL});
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
