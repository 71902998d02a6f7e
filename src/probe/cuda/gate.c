#include "probe/cuda/gate.h"

#include "probe/cuda/captures.h"
#include "probe/cuda/contexts.h"
#include "probe/cuda/graph_updates.h"
#include <sched.h>

/* A held thread may own a lock that CUPTI needs, such as the dynamic loader's. */
#define LONGEST_HOLD (2 * SECOND)

READ_AT_EACH_LAUNCH _Atomic bool gate_is_closed;
static pthread_mutex_t closer = PTHREAD_MUTEX_INITIALIZER; /* held while the gate is closed */

void gate_await(caller *self) {
    job_context entered = probe_enter();
    struct timespec deadline = to_timespec(clock_ns(CLOCK_REALTIME) + LONGEST_HOLD);
    gate_leave(self);
    bool is_open = pthread_mutex_timedlock(&closer, &deadline) == 0;
    atomic_store(&self->in_hook, true);
    if (is_open)
        pthread_mutex_unlock(&closer);
    probe_leave(entered);
}

bool gate_close_on_idle_gpus(int64_t deadline) {
    pthread_mutex_lock(&closer);
    atomic_store(&gate_is_closed, true);
    for (; callers_are_in_hooks(); sched_yield())
        if (now_ns() > deadline)
            return false;
    return !captures_are_open() && !graph_updates_are_pending() && contexts_await_idle(deadline);
}

void gate_open(void) {
    atomic_store(&gate_is_closed, false);
    pthread_mutex_unlock(&closer);
}

void gate_after_fork(void) {
    pthread_mutex_init(&closer, NULL);
    atomic_store(&gate_is_closed, false);
}
