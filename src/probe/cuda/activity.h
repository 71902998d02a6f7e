/* CUPTI's activity records, as the probe's. One thread at a time. */
#pragma once
#include "probe/cuda/api.h"

#pragma GCC visibility push(hidden)

enum { COUNTED_STREAMS = 64 };

/* Totals since the process began. */
typedef struct {
    _Atomic int64_t graph_nodes, graph_launches;
    _Atomic int64_t numbered_kernels; /* outside graphs, from the first traced one to the last */
    /* By the stream's id, with the least time between two pieces of work. A collective mostly
     * waits, and does not count. */
    _Atomic int64_t busy_ns[COUNTED_STREAMS];
} activity_totals;

extern activity_totals activity_seen;

/* Once tracing has had a gap, work at its edges can come without a launch. It is left out. */
extern _Atomic bool activity_needs_launch;

/* Before a batch of records: follows CUPTI's clock, which is the wall clock and can step. */
void activity_align_clock(void);

/* False for a kind that is no GPU work. `work` gets times in CUPTI's clock. */
bool activity_read(const CUpti_Activity *source, CUpti_ActivityKind kind, work_record *work);

void activity_pass_on(const CUpti_Activity *source, work_record work);

#pragma GCC visibility pop
