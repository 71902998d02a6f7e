/* By how much tracing has delayed a host, which is the idle time that it may have caused. */
#pragma once
#include "base/numbers.h"
#include "tape/kinds.h"
#include <stdbool.h>

/* What CUPTI costs on an H100, in nanoseconds; see docs/performance.md. */
enum {
    TIGHT_LAUNCH_OVERHEAD = 1400,
    FRAMEWORK_LAUNCH_OVERHEAD = 3500, /* the work between launches empties the caches */
    NODE_LAUNCH_OVERHEAD = 1100,      /* in a graph's launch call, for each node */
    QUEUED_WORK_OVERHEAD = 200,       /* on the GPU */
};

enum { QUEUE_DEPTH = 1024 }; /* launches by which a host can be ahead */

typedef struct {
    int64_t ns;               /* untraced, the host would be this much further ahead of the GPU */
    int64_t latest, previous; /* the overhead of the last two launches */
} host_delay;

/* `interval` is the time since the launch before. */
static inline int64_t launch_overhead(int64_t interval) {
    return larger(smaller(interval / 3, FRAMEWORK_LAUNCH_OVERHEAD), TIGHT_LAUNCH_OVERHEAD);
}

static inline void delay_add_launch(host_delay *delay, int64_t overhead) {
    delay->ns = smaller(delay->ns, (int64_t)QUEUE_DEPTH * FRAMEWORK_LAUNCH_OVERHEAD) + overhead;
    delay->previous = delay->latest;
    delay->latest = overhead;
}

/* A host that waits for the GPU would only have waited longer. */
static inline void delay_end_at_wait(host_delay *delay) {
    delay->ns = smaller(delay->ns, delay->latest);
}

/* How much of a gap the delay explains. It explains that much only once. */
static inline int64_t delay_take(host_delay *delay, int64_t gap_ns) {
    int64_t share = smaller(delay->ns, gap_ns);
    delay->ns -= share;
    return share;
}
