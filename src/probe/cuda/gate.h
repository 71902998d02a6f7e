/* Keeps the job's threads out of the driver while CUPTI is attached or taken away. */
#pragma once
#include "probe/cuda/callers.h"

#pragma GCC visibility push(hidden)

extern _Atomic bool gate_is_closed;

void gate_await(caller *self);

/* Either this thread sees the gate closed, or whoever closed it sees this thread inside: both
 * sides store and then load, in sequentially consistent order. */
static inline void gate_enter(caller *self) {
    atomic_store(&self->in_hook, true);
    if (__builtin_expect(atomic_load(&gate_is_closed), false))
        gate_await(self);
}

static inline void gate_leave(caller *self) {
    atomic_store_explicit(&self->in_hook, false, memory_order_release);
}

/* True if by the deadline all other threads have left the driver, no graph is being captured or
 * has a change pending, and the GPUs are idle. Either way the gate must be opened again. Needs the
 * tracing lock. */
bool gate_close_on_idle_gpus(int64_t deadline);
void gate_open(void);

void gate_after_fork(void);

#pragma GCC visibility pop
