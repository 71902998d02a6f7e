/* A stand-in for libcuda.so.1, for tests. Its settings:
 *   STANDIN_CUDA_VERSION=11080   what cuDriverGetVersion gives
 *   STANDIN_CUDA_DEVICES=1,102   the stand-in NVML's number for each ordinal; from 100 on, MIG */
#include "standin.h"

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
static _Thread_local CUcontext current;
static _Atomic uint32_t last_id;
static _Atomic bool initialized, counts_devices;

static CUstream resolve(CUcontext context, CUstream stream) {
    if (stream == CU_STREAM_PER_THREAD)
        return &per_thread;
    return stream && stream != CU_STREAM_LEGACY ? stream : &context->legacy;
}

driver_table standin_driver = {.resolve = resolve};

static void notify(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
    const driver_tool *tool = standin_driver.tool;
    if (tool)
        tool->callback(domain, id, data);
}

static void announce(CUpti_CallbackId id) {
    notify(CUPTI_CB_DOMAIN_RESOURCE, id, &(CUpti_ResourceData){.context = current});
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

typedef struct {
    CUpti_CallbackId id;
    const char *name;
    const void *parameters;
} api_call;

#define CALL(function, parameters)                                \
    (api_call) {                                                  \
        CUPTI_DRIVER_TRACE_CBID_##function, #function, parameters \
    }
#undef cuMemcpyBatchAsync /* which means its second version */
#define CALL_WITH(function, ...) CALL(function, (&(function##_params){__VA_ARGS__}))

typedef CUresult call_body(void *subject, CUstream stream, uint32_t correlation);

/* As on an H100: if activity was enabled from within cuInit, a thread that is in a call when it is
 * first disabled keeps that call's correlation id. */
static CUresult perform(api_call call, call_body *body, void *subject, CUstream stream,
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
    notify(CUPTI_CB_DOMAIN_DRIVER_API, call.id, &data);
    if (now_ns() >= current->error_from)
        result = CUDA_ERROR_ILLEGAL_ADDRESS;
    else if (body)
        result = body(subject, resolve(current, stream), data.correlationId);
    data.callbackSite = CUPTI_API_EXIT;
    data.functionReturnValue = &result;
    notify(CUPTI_CB_DOMAIN_DRIVER_API, call.id, &data);
    if (may_stick && standin_driver.was_disabled)
        stuck = data.correlationId;
    return result;
}

CUresult standin_call(CUpti_CallbackId id, const char *name, const void *parameters,
                      call_body *body, void *subject) {
    return perform((api_call){id, name, parameters}, body, subject, NULL, NULL);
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

static CUresult await(void *idle_at, CUstream stream, uint32_t correlation) {
    (void)stream, (void)correlation;
    int64_t until = *(_Atomic int64_t *)idle_at;
    for (int64_t left; (left = MIN(until, current->fault_at) - now_ns()) > 0;)
        sleep_ns(MIN(left, SECOND));
    if (now_ns() < current->fault_at)
        return CUDA_SUCCESS;
    current->error_from = 0;
    return CUDA_ERROR_ILLEGAL_ADDRESS;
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

CUresult standin_launch(gpu_work work, CUstream stream) {
    static _Thread_local unsigned turn; /* the two ways to launch a kernel take turns */
    CUlaunchConfig config = {.hStream = stream};
    api_call call = work.quirk == IN_BATCH ? CALL_WITH(cuMemcpyBatchAsync, .hStream = stream)
                    : work.record.kind == CUPTI_ACTIVITY_KIND_MEMCPY
                        ? CALL_WITH(cuMemcpyAsync, .hStream = stream)
                    : work.record.kind == CUPTI_ACTIVITY_KIND_MEMSET
                        ? CALL_WITH(cuMemsetD8Async, .hStream = stream)
                    : stream == CU_STREAM_PER_THREAD
                        ? CALL_WITH(cuLaunchKernel_ptsz, .hStream = NULL)
                    : turn++ % 2 ? CALL_WITH(cuLaunchKernelEx, .config = &config)
                                 : CALL_WITH(cuLaunchKernel, .hStream = stream);
    return perform(call, submit, &work, stream, work.symbol);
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

/* Its first launch also instantiates it. */
CUresult standin_launch_graph(gpu_graph *graph, CUstream stream) {
    for (size_t i = 0; i < graph->count && !graph->id; i++)
        graph->nodes[i].node_id = make_node(graph->nodes[i].node_id);
    return perform(CALL_WITH(cuGraphLaunch, .hStream = stream), submit_graph, graph, stream, NULL);
}

static CUresult set_capture(void *graph, CUstream stream, uint32_t correlation) {
    (void)correlation;
    stream->capture = graph;
    standin_driver.captures += graph ? 1 : -1;
    return CUDA_SUCCESS;
}

void standin_begin_capture(gpu_graph *graph, CUstream stream) {
    graph->count = graph->id = 0;
    perform(CALL_WITH(cuStreamBeginCapture_v2, .hStream = stream), set_capture, graph, stream,
            NULL);
}

void standin_end_capture(CUstream stream) {
    perform(CALL_WITH(cuStreamEndCapture, .hStream = stream), set_capture, NULL, stream, NULL);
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
    announce(CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING);
    hStream->idle_at = 0;
    hStream->id = 0;
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule hmod) {
    (void)hmod;
    announce(CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING);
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

void standin_run(const char *kernel) {
    static char name[64];
    snprintf(name, sizeof name, "%s", kernel);
    cuInit(0);
    cuDevicePrimaryCtxRetain(&current, 0);
    activity record = {.kernel = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .name = name}};
    standin_launch((gpu_work){record, record.kernel.name, .duration = MILLISECOND}, NULL);
}

void standin_destroy_context(void) {
    announce(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
    current->id = 0;
    current = NULL;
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
        announce(CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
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
