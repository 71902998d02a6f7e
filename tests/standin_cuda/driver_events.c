/* The order of work: events, the writes that a stream makes when it gets to them, and graphs. */
#include "driver_parts.h"

#include "base/memory.h"
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct CUevent_st {
    _Atomic int64_t reached_at;
    CUcontext context;
};

typedef struct {
    _Atomic uint64_t *word;
    uint64_t value;
    int64_t at;
    CUcontext context;
} queued_write;

static pthread_mutex_t writes_lock = PTHREAD_MUTEX_INITIALIZER;
static queued_write writes[1 << 16];
static size_t write_count;

static CUresult state_at(int64_t moment, CUcontext context) {
    if (context && now_ns() >= context->fault_at)
        return fault_code();
    return now_ns() >= moment ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

/* What the probe does to a stream that is being captured would spoil the job's graph. */
static CUstream running_stream(CUstream handle) {
    CUstream stream = standin_driver.resolve(current_context(), handle);
    if (stream->capture)
        abort();
    return stream;
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags) {
    (void)Flags;
    *phEvent = calloc(1, sizeof **phEvent);
    return CUDA_SUCCESS;
}

CUresult cuCtxRecordEvent(CUcontext hCtx, CUevent hEvent) {
    hEvent->reached_at = hCtx->idle_at;
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
    int64_t idle_at = running_stream(hStream)->idle_at, now = now_ns();
    hEvent->context = current_context();
    hEvent->reached_at = MAX(idle_at, now);
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned Flags) {
    (void)Flags;
    CUstream stream = running_stream(hStream);
    stream->idle_at = MAX(stream->idle_at, hEvent->reached_at);
    return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent hEvent) {
    return perform(CALL_WITH(cuEventSynchronize, hEvent), await, &hEvent->reached_at, NULL, NULL);
}

CUresult cuEventQuery(CUevent hEvent) {
    return state_at(hEvent->reached_at, hEvent->context);
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    *milliseconds = (float)(end->reached_at - start->reached_at) / MILLISECOND;
    return state_at(end->reached_at, end->context);
}

CUresult cuEventDestroy(CUevent hEvent) {
    free(hEvent);
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream hStream) {
    return state_at(running_stream(hStream)->idle_at, current_context());
}

static void make_due_writes(void) {
    size_t kept = 0;
    int64_t now = now_ns();
    for (const queued_write *each = writes; each < writes + write_count; each++) {
        if (each->at <= now && each->at < each->context->fault_at)
            *each->word = each->value;
        else if (each->at > now)
            writes[kept++] = *each;
    }
    write_count = kept;
}

static void *write_in_background(void *unused) {
    for (;; sleep_ns(MILLISECOND)) {
        pthread_mutex_lock(&writes_lock);
        make_due_writes();
        pthread_mutex_unlock(&writes_lock);
    }
    return unused;
}

static void start_writer(void) {
    pthread_t writer;
    if (!pthread_create(&writer, NULL, write_in_background, NULL))
        pthread_detach(writer);
}

CUresult cuStreamWriteValue64(CUstream stream, CUdeviceptr addr, cuuint64_t value, unsigned flags) {
    if (flags != CU_STREAM_WRITE_VALUE_DEFAULT) /* cuda.h says so of this version */
        return CUDA_ERROR_NOT_SUPPORTED;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_writer);
    standin_driver.markers++;
    pthread_mutex_lock(&writes_lock);
    if (write_count < COUNT_OF(writes)) // NOLINTNEXTLINE(performance-no-int-to-ptr)
        writes[write_count++] = (queued_write){(_Atomic uint64_t *)addr, value,
                                               running_stream(stream)->idle_at, current_context()};
    pthread_mutex_unlock(&writes_lock);
    return CUDA_SUCCESS;
}

CUresult standin_order(const char *what, int event, CUstream stream) {
    static CUevent events[16];
    if (!events[event])
        cuEventCreate(&events[event], 0);
    return !strcmp(what, "record") ? DRIVER(cuEventRecord)(events[event], stream)
           : !strcmp(what, "wait") ? DRIVER(cuStreamWaitEvent)(stream, events[event], 0)
                                   : DRIVER(cuEventSynchronize)(events[event]);
}

/* Each graph is a chain. */
static CUgraphNode handle_of(gpu_graph *graph, size_t place) {
    return (CUgraphNode)&graph->nodes[place].node_id;
}

static const gpu_work *work_at(CUgraphNode node) {
    return (const gpu_work *)((const char *)node - offsetof(gpu_work, node_id));
}

CUresult cuGraphGetNodes(CUgraph hGraph, CUgraphNode *nodes, size_t *numNodes) {
    gpu_graph *graph = (gpu_graph *)hGraph;
    for (size_t i = 0; nodes && i < graph->count; i++)
        nodes[i] = handle_of(graph, i);
    *numNodes = graph->count;
    return CUDA_SUCCESS;
}

CUresult cuGraphGetEdges(CUgraph hGraph, CUgraphNode *from, CUgraphNode *to,
                         CUgraphEdgeData *edgeData, size_t *numEdges) {
    (void)edgeData;
    gpu_graph *graph = (gpu_graph *)hGraph;
    *numEdges = graph->count ? graph->count - 1 : 0;
    for (size_t i = 0; from && i < *numEdges; i++) {
        from[i] = handle_of(graph, i);
        to[i] = handle_of(graph, i + 1);
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode hNode, CUgraphNodeType *type) {
    const gpu_work *work = work_at(hNode);
    *type = work->quirk == IN_BODY                            ? CU_GRAPH_NODE_TYPE_CONDITIONAL
            : work->record.kind == CUPTI_ACTIVITY_KIND_MEMCPY ? CU_GRAPH_NODE_TYPE_MEMCPY
            : work->record.kind == CUPTI_ACTIVITY_KIND_MEMSET ? CU_GRAPH_NODE_TYPE_MEMSET
                                                              : CU_GRAPH_NODE_TYPE_KERNEL;
    return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode hNode, CUDA_KERNEL_NODE_PARAMS *nodeParams) {
    const CUpti_ActivityKernel10 *kernel = &work_at(hNode)->record.kernel;
    *nodeParams = (CUDA_KERNEL_NODE_PARAMS){(CUfunction)kernel->name,
                                            kernel->gridX,
                                            kernel->gridY,
                                            kernel->gridZ,
                                            kernel->blockX,
                                            kernel->blockY,
                                            kernel->blockZ,
                                            .sharedMemBytes = kernel->dynamicSharedMemory};
    return CUDA_SUCCESS;
}

CUresult cuGraphMemcpyNodeGetParams(CUgraphNode hNode, CUDA_MEMCPY3D *nodeParams) {
    *nodeParams = (CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                                  .WidthInBytes = work_at(hNode)->record.copy.bytes,
                                  .Height = 1,
                                  .Depth = 1};
    return CUDA_SUCCESS;
}

CUresult cuGraphMemsetNodeGetParams(CUgraphNode hNode, CUDA_MEMSET_NODE_PARAMS *nodeParams) {
    *nodeParams = (CUDA_MEMSET_NODE_PARAMS){
        .elementSize = 1, .width = work_at(hNode)->record.fill.bytes, .height = 1};
    return CUDA_SUCCESS;
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode hNode, CUgraph *phGraph) {
    (void)hNode, (void)phGraph;
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuStreamGetCaptureInfo(CUstream hStream, CUstreamCaptureStatus *captureStatus_out,
                                cuuint64_t *id_out, // NOLINT(readability-non-const-parameter)
                                CUgraph *graph_out, const CUgraphNode **dependencies_out,
                                const CUgraphEdgeData **edgeData_out, size_t *numDependencies_out) {
    (void)id_out, (void)graph_out, (void)edgeData_out;
    static _Thread_local CUgraphNode last;
    gpu_graph *graph = standin_driver.resolve(current_context(), hStream)->capture;
    *captureStatus_out = graph ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    *numDependencies_out = graph && graph->count;
    last = *numDependencies_out ? handle_of(graph, graph->count - 1) : NULL;
    *dependencies_out = &last;
    return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    *mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    return CUDA_SUCCESS;
}

CUresult cuGraphExecGetFlags(CUgraphExec hGraphExec, cuuint64_t *flags) {
    (void)hGraphExec;
    *flags = 0;
    return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetAttribute(CUgraphNode hNode, CUkernelNodeAttrID attr,
                                       CUkernelNodeAttrValue *value_out) {
    (void)hNode, (void)attr;
    *value_out = (CUkernelNodeAttrValue){0};
    return CUDA_SUCCESS;
}

/* To itself. A detach before its next launch would lose that. */
CUresult cuGraphExecUpdate(CUgraphExec hGraphExec, CUgraph hGraph,
                           CUgraphExecUpdateResultInfo *resultInfo) {
    (void)hGraphExec, (void)hGraph, (void)resultInfo;
    standin_driver.has_pending_update = true;
    return CUDA_SUCCESS;
}
