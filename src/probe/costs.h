/* What tracing costs the job, from counts of its launches; in budget mode, when to rest. */
#pragma once
#include "probe/probe.h"

#pragma GCC visibility push(hidden)

/* Totals since the process began. */
typedef struct {
    _Atomic int64_t kernels, kernel_ns; /* of those with times */
    _Atomic int64_t graph_nodes, graph_kernels, graph_launches;
    _Atomic int64_t untraced_kernels; /* launched, outside graphs, while tracing was off */
} activity_counts;

typedef struct {
    uint64_t launches, graphs; /* entered in the ledger */
    uint64_t rested_graphs;    /* seen while tracing rested */
} call_counts;

/* A backend's counts and its prices in nanoseconds, which budget mode corrects by measuring. */
typedef struct {
    const char *library;
    const activity_counts *seen;
    call_counts (*count_calls)(void);
    bool counts_while_resting; /* or else only the next window shows what ran in a rest */
    double warm_launch;        /* in a tight loop */
    double cold_launch;        /* in a framework, whose work between launches empties the caches */
    double traced_node;
    /* What the library costs just by being attached. */
    double rested_launch_share;
} cost_model;

void costs_start(const cost_model *vendor, double budget_share);

/* Accounts for the time since the last call. `tracing_allowed` is false in other gaps. */
void costs_update(bool tracing_allowed);
bool costs_demand_rest(void);

/* The kernels that ran in a rest that has ended; -1 if unknown. They are counted exactly if a
 * window followed it, else judged by the job's pace. Any other gap just discards the count. */
int64_t costs_close_rest(bool window_followed);
void costs_discard_gap(void);

#pragma GCC visibility pop
