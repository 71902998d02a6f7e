#include "recorder/estimates/graphs.h"

#include "base/hash.h"
#include "base/numbers.h"

enum { MAX_NODES = 1 << 19, MAX_GRAPHS = 1 << 15, UNKNOWN_NODE_DURATION = 2000 };
enum { TEACHING_LAUNCHES = 16 };

void graph_release(graph_version *graph) {
    if (!graph || --graph->references)
        return;
    LIST_FREE(graph->nodes);
    map_free(&graph->by_handle);
    map_free(&graph->unmatched);
    map_free(&graph->by_traced_id);
    free(graph);
}

static graph_version *current(graph_table *all, uint64_t handle) {
    graph_version *graph = (graph_version *)map_get(&all->by_handle, handle);
    if (graph)
        graph->last_use = ++all->uses;
    return graph;
}

graph_version *graphs_hold(graph_table *all, uint64_t handle) {
    graph_version *graph = current(all, handle);
    if (graph)
        graph->references++;
    return graph;
}

static void forget(graph_table *all, uint64_t handle) {
    graph_version *graph = (graph_version *)map_get(&all->by_handle, handle);
    all->node_count -= graph ? graph->nodes.count : 0;
    map_remove(&all->by_handle, handle);
    graph_release(graph);
}

static int by_last_use(const void *left, const void *right) {
    return COMPARE((*(graph_version *const *)left)->last_use,
                   (*(graph_version *const *)right)->last_use);
}

static void forget_oldest(graph_table *all, size_t nodes_kept, size_t graphs_kept) {
    LIST(graph_version *) graphs = {0};
    for (size_t i = 0; i < all->by_handle.capacity; i++)
        if (all->by_handle.slots[i].value)
            *LIST_PUSH(graphs) = (graph_version *)all->by_handle.slots[i].value;
    LIST_SORT(graphs, by_last_use);
    LIST_EACH(graph, graphs)
        if (all->node_count > nodes_kept || all->by_handle.count > graphs_kept)
            forget(all, (*graph)->handle);
    LIST_FREE(graphs);
}

void graphs_free(graph_table *all) {
    forget_oldest(all, 0, 0);
    map_free(&all->by_handle);
    map_free(&all->traced_transfers);
}

static graph_version *begin(graph_table *all, uint64_t handle, bool described) {
    forget(all, handle);
    if (all->node_count > MAX_NODES || all->by_handle.count > MAX_GRAPHS)
        forget_oldest(all, MAX_NODES * 3 / 4, MAX_GRAPHS * 3 / 4);
    graph_version *graph = allocate(1, sizeof *graph);
    *graph = (graph_version){
        .handle = handle, .references = 1, .described = described, .last_use = ++all->uses};
    map_put(&all->by_handle, handle, (uintptr_t)graph);
    return graph;
}

static graph_version *for_changing(graph_table *all, graph_version *graph) {
    if (graph->references > 1) {
        const graph_version *launched = graph;
        graph = begin(all, launched->handle, launched->described);
        graph->learned_in_window = launched->learned_in_window;
        LIST_COPY(graph->nodes, launched->nodes);
        all->node_count += graph->nodes.count;
    }
    graph->laid_out_for = graph->matching = graph->last_traced = graph->traced_count = 0;
    return graph;
}

static graph_node *add_node(graph_table *all, graph_version *graph, graph_node node) {
    all->node_count++;
    graph->laid_out_for = 0;
    map_free(&graph->by_handle);
    graph_node *added = LIST_PUSH(graph->nodes);
    *added = node;
    return added;
}

static graph_node *node_with_handle(graph_version *graph, uint64_t handle) {
    for (size_t i = graph->by_handle.count ? 0 : graph->nodes.count; i; i--)
        map_put(&graph->by_handle, graph->nodes.items[i - 1].handle, i);
    size_t place = map_get(&graph->by_handle, handle);
    return place ? &graph->nodes.items[place - 1] : NULL;
}

void graphs_read(graph_table *all, const graph_record *change, uint64_t scope_id) {
    if (change->action == GRAPH_BEGIN) {
        begin(all, change->graph, true);
        return;
    }
    graph_version *graph = current(all, change->graph);
    /* Which of a learned graph's nodes has changed cannot be told. */
    if (!graph || !graph->described || change->action == GRAPH_DESTROY ||
        graph->nodes.count >= MAX_NODES) {
        forget(all, change->graph);
        return;
    }
    graph = for_changing(all, graph);
    launch_spec spec = {change->shape, change->header.name, change->op};
    bool is_work = is_launch(change->op) && change->op != OP_GRAPH;
    graph_node *node = change->action == GRAPH_NODE ? NULL : node_with_handle(graph, change->node);
    if (change->action == GRAPH_NODE && is_work)
        add_node(all, graph, (graph_node){spec, change->node, scope_id, .depth = change->depth});
    else if (node && change->action == GRAPH_CHANGE && is_work)
        node->spec = spec;
    else if (node && change->action != GRAPH_CHANGE)
        node->disabled = change->action == GRAPH_DISABLE;
}

/* The hooks need not know a copy's direction. */
static uint64_t kind_of(const launch_spec *spec) {
    return spec->op == OP_KERNEL ? spec_key(spec)
                                 : HASH_OF(spec->op, (int64_t)spec->shape.transfer.bytes);
}

static uint64_t context_of(const graph_version *graph, const graph_node *node) {
    return HASH_OF((int64_t)graph->handle, node - graph->nodes.items,
                   (int64_t)spec_key(&node->spec));
}

static void begin_matching(graph_version *graph, uint32_t correlation) {
    graph->matching = correlation;
    map_free(&graph->unmatched);
    map_free(&graph->by_traced_id);
    for (size_t i = graph->nodes.count; i; i--) {
        graph_node *node = &graph->nodes.items[i - 1];
        node->traced_start = 0;
        if (node->disabled)
            continue;
        uint64_t kind = kind_of(&node->spec);
        node->next_alike = (uint32_t)map_get(&graph->unmatched, kind);
        map_put(&graph->unmatched, kind, i);
    }
}

/* The k-th work of a kind in a launch is the k-th node of that kind. */
static graph_node *next_of_kind(graph_version *graph, const launch_spec *spec) {
    uint64_t kind = kind_of(spec);
    size_t place = map_get(&graph->unmatched, kind);
    if (!place)
        return NULL;
    graph_node *node = &graph->nodes.items[place - 1];
    if (node->next_alike)
        map_put(&graph->unmatched, kind, node->next_alike);
    else
        map_remove(&graph->unmatched, kind);
    return node;
}

/* Once a window, since nothing tells of its updates. */
static graph_node *discover(graph_table *all, graph_version **graph, uint64_t handle,
                            uint32_t window, const work_record *work) {
    if (!*graph || (!(*graph)->described && (*graph)->learned_in_window != window)) {
        *graph = begin(all, handle, false);
        (*graph)->learned_in_window = window;
        (*graph)->discovering = work->place.correlation;
    }
    size_t count = (*graph)->nodes.count;
    if ((*graph)->discovering != work->place.correlation || count >= MAX_NODES)
        return NULL;
    return add_node(all, *graph, (graph_node){spec_of_work(work), .depth = (uint32_t)count});
}

/* In a long window, the first few launches and then one in so many. */
static bool teaches(graph_version *graph, uint32_t window, const work_record *work) {
    if (graph->last_traced != work->place.correlation) {
        graph->last_traced = work->place.correlation;
        graph->traced_count = graph->traced_in_window == window ? graph->traced_count + 1 : 0;
        graph->traced_in_window = window;
    }
    return !work->node || graph->traced_count < TEACHING_LAUNCHES ||
           graph->traced_count % TEACHING_LAUNCHES == 0;
}

const graph_node *graphs_learn(graph_table *all, durations *known, uint64_t handle, int32_t stream,
                               const work_record *work) {
    graph_version *graph = current(all, handle);
    if (graph && !teaches(graph, known->window, work)) {
        size_t place = map_get(&graph->by_traced_id, work->node);
        return place ? &graph->nodes.items[place - 1] : NULL;
    }
    launch_spec spec = spec_of_work(work);
    graph_node *node = discover(all, &graph, handle, known->window, work);
    if (!node && graph->matching != work->place.correlation)
        begin_matching(graph, work->place.correlation);
    node = node ? node : next_of_kind(graph, &spec);
    if (!node) {
        durations_learn_traced(known, &spec, ~spec_key(&spec), work, 0);
        return NULL;
    }
    if (all->traced_transfers.count == MAX_GRAPHS)
        map_free(&all->traced_transfers);
    if (spec.op != OP_KERNEL)
        map_put(&all->traced_transfers, kind_of(&spec), 1 + (uint64_t)work->transfer.direction);
    durations_learn_traced(known, &node->spec, context_of(graph, node), work, 0);
    map_put(&graph->by_traced_id, work->node, (size_t)(node - graph->nodes.items) + 1);
    node->traced_id = work->node;
    node->traced_start = work->start;
    node->traced_end = work->end;
    node->on_branch = work->place.stream != stream;
    node->branch = work->place.stream;
    return node;
}

void graphs_restore_transfer(const graph_table *all, const graph_node *node, work_record *kernel) {
    uint64_t direction = map_get(&all->traced_transfers, kind_of(&node->spec));
    kernel->place.op = node->spec.op;
    kernel->header.name = NAME_NONE;
    kernel->transfer.bytes = node->spec.shape.transfer.bytes;
    kernel->transfer.direction = direction ? (uint32_t)(direction - 1) : COPY_UNKNOWN;
    kernel->transfer.pageable = false;
}

bool graphs_match_transfer(graph_table *all, uint64_t handle, gpu_op transfer,
                           work_record *kernel) {
    graph_version *graph = current(all, handle);
    if (!graph || graph->matching != kernel->place.correlation)
        return false;
    LIST_EACH(node, graph->nodes) {
        if (node->spec.op != transfer || node->disabled || node->traced_start)
            continue;
        if (map_get(&all->traced_transfers, kind_of(&node->spec))) {
            graphs_restore_transfer(all, node, kernel);
            return true;
        }
        next_of_kind(graph, &node->spec);
        node->spec = spec_of_work(kernel);
        node->next_alike = 0;
        map_put(&graph->unmatched, kind_of(&node->spec), (size_t)(node - graph->nodes.items) + 1);
        return true;
    }
    return false;
}

static int by_traced_start(const void *left, const void *right) {
    return COMPARE((*(graph_node *const *)left)->traced_start,
                   (*(graph_node *const *)right)->traced_start);
}

static int by_depth(const void *left, const void *right) {
    return COMPARE((*(graph_node *const *)left)->depth, (*(graph_node *const *)right)->depth);
}

/* Nodes overlap as they did when traced; with no trace, those of one depth start together. The
 * gaps are left out, since tracing widens them. */
static void place_nodes(graph_version *graph, graph_node **nodes, size_t count, bool traced) {
    const graph_node *leader = NULL; /* the first since a gap */
    int64_t length = 0, traced_end = 0;
    for (size_t i = 0; i < count; i++) {
        graph_node *node = nodes[i];
        bool after_gap =
            !leader || (traced ? node->traced_start >= traced_end : node->depth > leader->depth);
        graph->gap_count += leader && after_gap;
        leader = after_gap ? node : leader;
        node->offset =
            after_gap ? length
            : traced  ? smaller(leader->offset + node->traced_start - leader->traced_start, length)
                      : leader->offset;
        node->gaps_before = graph->gap_count;
        length = larger(length, node->offset + node->expected.duration);
        traced_end = larger(traced_end, node->traced_end);
    }
    graph->total.duration = length;
}

void graph_lay_out(graph_version *graph, durations *known) {
    if (graph->laid_out_for == known->revision + 1)
        return;
    graph->laid_out_for = known->revision + 1;
    graph->total = (estimate){.basis = BASIS_TRACED};
    graph->sites_for = graph->gap_count = graph->weak_count = 0;
    LIST(graph_node *) enabled = {0};
    bool traced = true;
    LIST_EACH(node, graph->nodes) {
        if (node->disabled)
            continue;
        node->expected = durations_estimate(known, &node->spec, context_of(graph, node));
        if (node->expected.basis == BASIS_NONE)
            node->expected.duration = UNKNOWN_NODE_DURATION;
        graph->total.spread += node->expected.spread;
        graph->total.basis = (uint8_t)smaller(graph->total.basis, node->expected.basis);
        graph->weak_count += node->expected.basis != BASIS_TRACED;
        traced &= node->traced_start != 0;
        *LIST_PUSH(enabled) = node;
    }
    graph->enabled_count = (uint32_t)enabled.count;
    LIST_SORT(enabled, traced ? by_traced_start : by_depth);
    place_nodes(graph, enabled.items, enabled.count, traced);
    LIST_FREE(enabled);
}
