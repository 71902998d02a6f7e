/* What a process's executable graphs run, and how their nodes lie in time. */
#pragma once
#include "recorder/estimates/durations.h"

typedef struct {
    launch_spec spec;
    uint64_t handle;
    uint64_t scope_id, traced_id; /* either may name it to graph_scopes.h */
    uint32_t depth;
    uint32_t next_alike; /* 1 + the index */
    bool disabled;

    int64_t traced_start, traced_end; /* in the last launch that was traced; 0: none */
    bool on_branch;                   /* it ran on another stream than the launch's, */
    int32_t branch;                   /* this one */

    estimate expected;
    int64_t offset;       /* from the graph's start, less the gaps */
    uint32_t gaps_before; /* times at which no node runs */
    uint32_t site;        /* the caller's cache */
} graph_node;

/* A launch keeps the version that it ran, whatever happens to the graph. */
typedef struct {
    uint64_t handle;
    LIST(graph_node) nodes;
    uint32_t references;
    bool described;                          /* otherwise it is learned from a traced launch */
    uint32_t learned_in_window, discovering; /* the second is that launch's correlation */
    uint64_t last_use;
    map by_handle;     /* to 1 + the index of a node; made when needed */
    uint32_t matching; /* the correlation of the launch that `unmatched` is for */
    map unmatched;     /* from a kind of node to 1 + the index of the next */
    map by_traced_id;  /* to 1 + the index; for the launches of a window that teach nothing */
    uint32_t last_traced, traced_in_window, traced_count; /* a correlation, a window, how many */
    uint64_t laid_out_for;                                /* 1 + the revision of the durations */
    estimate total;                                       /* the time in which any node runs */
    uint32_t gap_count, enabled_count, weak_count;
    uint64_t sites_for; /* the caller's key for the nodes' sites; 0 after any change */
} graph_version;

/* All zeros is an empty one. */
typedef struct {
    map by_handle;        /* to the current version */
    map traced_transfers; /* by kind of node, 1 + the direction that it was traced with */
    size_t node_count;
    uint64_t uses;
} graph_table;

void graphs_read(graph_table *all, const graph_record *change, uint64_t scope_id);

/* NULL if nothing is known of it. The caller releases it. */
graph_version *graphs_hold(graph_table *all, uint64_t handle);
void graph_release(graph_version *graph);

/* Learns from the work of a traced launch on `stream`. Gives its node; NULL if it has none. */
const graph_node *graphs_learn(graph_table *all, durations *known, uint64_t handle, int32_t stream,
                               const work_record *work);

/* The driver has run the next `transfer` of that launch as this kernel of its own. The node becomes
 * that kernel, unless such nodes have been traced as transfers: then the work becomes one. */
bool graphs_match_transfer(graph_table *all, uint64_t handle, gpu_op transfer, work_record *kernel);
void graphs_restore_transfer(const graph_table *all, const graph_node *node, work_record *kernel);

/* Brings `total`, the counts and the nodes' estimates and offsets up to date. */
void graph_lay_out(graph_version *graph, durations *known);

void graphs_free(graph_table *all);
