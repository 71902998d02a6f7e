#include "probe/cuda/graphs.h"

#include "base/numbers.h"
#include "probe/cuda/graph_updates.h"
#include "probe/cuda/windows.h"
#include "probe/ring.h"
#include <stdlib.h>
#include <sys/param.h>

#define UNCOUNTABLE \
    "a CUDA graph has conditional nodes, or others whose launches only tracing can count"
enum { MAX_NESTING = 16 };

typedef struct {
    CUgraphNode handle;
    uint32_t place;
} node_place;

typedef struct {
    uint32_t waits_for, depth;
    uint32_t first_edge; /* 1 + its index; 0: none */
} node_order;

/* A graph's nodes and edges, in one allocation. */
typedef struct {
    size_t count, edge_count;
    CUgraphNode *nodes, *from, *to;
    node_place *by_handle;
    CUgraphEdgeData *edge_data;
    node_order *order;
    uint32_t *next_edge, *ready;
} topology;

static _Atomic uint64_t nodes_described;

uint64_t graphs_nodes_described(void) {
    return nodes_described;
}

static void write_record(graph_record entry) {
    ring_write(thread_ring, RECORD_GRAPH, entry.header.name, &entry, sizeof entry);
}

static void describe_launch(graph_record *entry, caller *self, CUfunction function,
                            launch_shape shape) {
    entry->op = OP_KERNEL;
    entry->header.name = caller_kernel(self, function)->name;
    entry->shape = shape;
}

static void describe_kernel(graph_record *entry, caller *self,
                            const CUDA_KERNEL_NODE_PARAMS_v2 *kernel) {
    describe_launch(entry, self, kernel->func ? kernel->func : (CUfunction)kernel->kern,
                    KERNEL_SHAPE(kernel));
}

static void describe_copy(graph_record *entry, const CUDA_MEMCPY3D *copy) {
    entry->op = OP_COPY;
    entry->shape = shape_of_copy(copy);
}

static void describe_memset(graph_record *entry, const CUDA_MEMSET_NODE_PARAMS *fill) {
    entry->op = OP_MEMSET;
    entry->shape.transfer.bytes = fill->elementSize * fill->width * MAX(fill->height, 1);
}

static int by_handle(const void *left, const void *right) {
    return COMPARE((uintptr_t)((const node_place *)left)->handle,
                   (uintptr_t)((const node_place *)right)->handle);
}

static uint32_t place_of_node(const topology *graph, CUgraphNode node) {
    const node_place *found = bsearch(&(node_place){.handle = node}, graph->by_handle, graph->count,
                                      sizeof *found, by_handle);
    return found ? found->place : 0;
}

static bool read_topology(CUgraph handle, topology *graph) {
    size_t count = 0, edges = 0;
    if (cuda.cuGraphGetNodes(handle, NULL, &count) ||
        cuda.cuGraphGetEdges_v2(handle, NULL, NULL, NULL, &edges))
        return false;
    char *memory =
        calloc(1, 1 + count * (sizeof(CUgraphNode) + sizeof(node_place) + sizeof(node_order) + 4) +
                      edges * (2 * sizeof(CUgraphNode) + sizeof(CUgraphEdgeData) + 4));
    *graph = (topology){count, edges, .nodes = (void *)memory};
    if (!memory)
        return false;
    graph->from = graph->nodes + count;
    graph->to = graph->from + edges;
    graph->by_handle = (void *)(graph->to + edges);
    graph->edge_data = (void *)(graph->by_handle + count);
    graph->order = (void *)(graph->edge_data + edges);
    graph->next_edge = (void *)(graph->order + count);
    graph->ready = graph->next_edge + edges;
    if ((count && cuda.cuGraphGetNodes(handle, graph->nodes, &count)) ||
        (edges &&
         cuda.cuGraphGetEdges_v2(handle, graph->from, graph->to, graph->edge_data, &edges)))
        return false;
    for (uint32_t i = 0; i < graph->count; i++)
        graph->by_handle[i] = (node_place){graph->nodes[i], i};
    qsort(graph->by_handle, graph->count, sizeof *graph->by_handle, by_handle);
    for (uint32_t i = (uint32_t)graph->edge_count; i-- > 0;) {
        node_order *source = &graph->order[place_of_node(graph, graph->from[i])];
        graph->next_edge[i] = source->first_edge;
        source->first_edge = i + 1;
        graph->order[place_of_node(graph, graph->to[i])].waits_for++;
    }
    return true;
}

static bool can_be_changed_by_gpu(CUgraphNode node) {
    CUkernelNodeAttrValue value = {0};
    return !cuda.cuGraphKernelNodeGetAttribute(
               node, CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE, &value) &&
           value.deviceUpdatableKernelNode.deviceUpdatable;
}

static bool describe_graph(caller *self, graph_record *entry, CUgraph handle, int nesting);

/* Leaves the depth of what follows the node in `entry`. False if what it runs cannot be told. */
static bool describe_node(caller *self, graph_record *entry, CUgraphNode node, // NOLINT(*recursion)
                          int nesting) {
    union {
        CUDA_KERNEL_NODE_PARAMS_v2 kernel;
        CUDA_MEMCPY3D copy;
        CUDA_MEMSET_NODE_PARAMS fill;
        CUgraph child;
    } its = {0};
    graph_record work = *entry;
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    if (cuda.cuGraphNodeGetType(node, &type) || type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
        return false;
    switch (type) {
    case CU_GRAPH_NODE_TYPE_GRAPH:
        return nesting < MAX_NESTING && !cuda.cuGraphChildGraphNodeGetGraph(node, &its.child) &&
               describe_graph(self, entry, its.child, nesting + 1);
    case CU_GRAPH_NODE_TYPE_KERNEL:
        if (cuda.cuGraphKernelNodeGetParams_v2(node, &its.kernel) || can_be_changed_by_gpu(node))
            return false;
        describe_kernel(&work, self, &its.kernel);
        break;
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        if (cuda.cuGraphMemcpyNodeGetParams(node, &its.copy))
            return false;
        describe_copy(&work, &its.copy);
        break;
    case CU_GRAPH_NODE_TYPE_MEMSET:
        if (cuda.cuGraphMemsetNodeGetParams(node, &its.fill))
            return false;
        describe_memset(&work, &its.fill);
        break;
    default:
        return true;
    }
    work.node = (uintptr_t)node;
    write_record(work);
    nodes_described++;
    entry->depth++;
    return true;
}

/* Each node comes after all that it waits for. */
static bool describe_graph(caller *self, graph_record *entry, CUgraph handle, // NOLINT(*recursion)
                           int nesting) {
    topology graph = {0};
    bool whole = read_topology(handle, &graph);
    size_t ready = 0, count = whole ? graph.count : 0;
    uint32_t first_depth = entry->depth, last_depth = first_depth;
    for (uint32_t i = 0; i < count; i++)
        if (!graph.order[i].waits_for)
            graph.ready[ready++] = i;
    for (size_t next = 0; next < ready; next++) {
        const node_order *order = &graph.order[graph.ready[next]];
        entry->depth = MAX(first_depth, order->depth);
        whole &= describe_node(self, entry, graph.nodes[graph.ready[next]], nesting);
        last_depth = MAX(last_depth, entry->depth);
        for (uint32_t edge = order->first_edge; edge; edge = graph.next_edge[edge - 1]) {
            uint32_t place = place_of_node(&graph, graph.to[edge - 1]);
            graph.order[place].depth = MAX(graph.order[place].depth, entry->depth);
            if (!--graph.order[place].waits_for)
                graph.ready[ready++] = place;
        }
    }
    free(graph.nodes);
    entry->depth = last_depth;
    return whole;
}

static bool describe_anew(caller *self, uint64_t executable, CUgraph graph) {
    write_record((graph_record){.graph = executable, .action = GRAPH_BEGIN});
    return describe_graph(self, &(graph_record){.graph = executable, .action = GRAPH_NODE}, graph,
                          0);
}

static bool describe_new(caller *self, CUgraphExec executable, CUgraph graph) {
    cuuint64_t flags = 0;
    cuda.cuGraphExecGetFlags(executable, &flags);
    return describe_anew(self, (uintptr_t)executable, graph) &&
           !(flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH);
}

/* False for a child graph, whose nodes are not matched to those that they replace. */
static bool change_node(caller *self, graph_record entry, graph_call call, const void *given) {
    const CUgraphNodeParams *any = given;
    if (call == GRAPH_CALL_SET_NODE) {
        given = &any->kernel; /* all kinds lie here, and begin as their older versions do */
        call = any->type == CU_GRAPH_NODE_TYPE_KERNEL   ? GRAPH_CALL_SET_KERNEL
               : any->type == CU_GRAPH_NODE_TYPE_MEMSET ? GRAPH_CALL_SET_MEMSET
               : any->type == CU_GRAPH_NODE_TYPE_GRAPH  ? GRAPH_CALL_SET_CHILD
                                                        : call;
    }
    const CUDA_KERNEL_NODE_PARAMS_v1 *older = given;
    if (call == GRAPH_CALL_SET_KERNEL_V1)
        describe_launch(&entry, self, older->func, KERNEL_SHAPE(older));
    else if (call == GRAPH_CALL_SET_KERNEL)
        describe_kernel(&entry, self, given);
    else if (call == GRAPH_CALL_SET_MEMSET)
        describe_memset(&entry, given);
    else if (call == GRAPH_CALL_SET_COPY)
        describe_copy(&entry, given);
    else if (call == GRAPH_CALL_SET_NODE && any->type == CU_GRAPH_NODE_TYPE_MEMCPY)
        describe_copy(&entry, &any->memcpy.copyParams);
    else
        return call != GRAPH_CALL_SET_CHILD;
    write_record(entry);
    return true;
}

static bool follow(caller *self, graph_call call, const argument *arguments) {
    graph_record entry = {.graph = arguments[0], .node = arguments[1], .action = GRAPH_CHANGE};
    switch (call) {
    case GRAPH_CALL_INSTANTIATE:
        return describe_new(self, *(CUgraphExec *)pointer_in(arguments[0]),
                            pointer_in(arguments[1]));
    case GRAPH_CALL_SET_OTHER:
        return true;
    case GRAPH_CALL_UPDATE:
        return describe_anew(self, arguments[0], pointer_in(arguments[1]));
    case GRAPH_CALL_SET_ENABLED:
        entry.action = (uint32_t)arguments[2] ? GRAPH_ENABLE : GRAPH_DISABLE;
        write_record(entry);
        return true;
    case GRAPH_CALL_DESTROY:
        write_record((graph_record){.graph = arguments[0], .action = GRAPH_DESTROY});
        return true;
    default:
        return change_node(self, entry, call, pointer_in(arguments[2]));
    }
}

void graphs_follow_call(caller *self, graph_call call, const argument *arguments) {
    if (call == GRAPH_CALL_DESTROY)
        graph_update_settled(arguments[0]);
    else if (call != GRAPH_CALL_INSTANTIATE)
        graph_update_made(arguments[0]);
    if (!atomic_load(&probe.epoch) || !driver_can_do_without_cupti())
        return;
    job_context entered = probe_enter();
    own_calls++;
    bool is_countable = follow(self, call, arguments);
    own_calls--;
    if (!is_countable)
        windows_keep_open(UNCOUNTABLE);
    probe_leave(entered);
}
