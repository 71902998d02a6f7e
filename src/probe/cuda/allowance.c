#include "probe/cuda/allowance.h"

#include <sys/param.h>

/* Of the budget. Half of the markers' share goes to those that come with time alone. */
#define MARKERS_SHARE 0.1
#define SAMPLES_SHARE 0.03
#define SAMPLES_SHARE_WITHOUT_WINDOWS 0.2
#define COLLECTIVES_SHARE 0.1

READ_AT_EACH_LAUNCH allowance allowances[ALLOWANCES];

uint64_t allowance_now(void) {
    return ticks_now(atomic_load_explicit(&probe.use_tsc, memory_order_relaxed));
}

static void set(allowance_id id, double period, unsigned burst) {
    allowances[id].period = (uint64_t)period;
    allowances[id].ahead = (uint64_t)period * burst;
}

void allowance_set(double budget, bool has_windows) {
    clock_pair began = atomic_load(&probe.session)->began, now = ticks_pair(probe.use_tsc);
    double ticks_per_ns = (double)(now.tick - began.tick) / (double)MAX(now.ns - began.ns, 1);
    double scale = ticks_per_ns / budget;
    set(FOR_MARKERS, scale * MARKER_PRICE / MARKERS_SHARE, 16);
    set(FOR_SAMPLES,
        scale * SAMPLE_PRICE / (has_windows ? SAMPLES_SHARE : SAMPLES_SHARE_WITHOUT_WINDOWS), 0);
    set(FOR_COLLECTIVES, scale * SAMPLE_PRICE / COLLECTIVES_SHARE, 16);
}

/* What had to be queued anyway is no debt. */
void allowance_spend(allowance_id id, uint64_t tick) {
    if (allowance_covers(id, tick))
        allowances[id].paid_until = MAX(allowances[id].paid_until, tick) + allowances[id].period;
}
