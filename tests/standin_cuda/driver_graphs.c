/* What the stand-in driver tells of a graph. Each is a chain. */
#include "driver_parts.h"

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
