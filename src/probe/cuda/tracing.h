/* Turns tracing on and off, for the budget, the capture range and other profilers, and runs the
 * thread that collects timings. */
#pragma once
#include "probe/cuda/api.h"

#pragma GCC visibility push(hidden)

/* Guards all switching. CUPTI's callbacks on the way of a launch never take it. Its holder keeps
 * its errno, and cannot be cancelled. */
void tracing_lock(void);
void tracing_unlock(void);

/* Tracing begins once both have been called: the second when cuInit is known to be over. */
void tracing_start(void);
void tracing_driver_is_ready(void);

/* Waits up to `patience` for work in flight. With `last`, gives up on the rest and stops. */
void tracing_flush(int64_t patience, bool last);
void tracing_follow_capture(void);
void tracing_after_fault(void);
void tracing_after_fork(void);

/* Around a launch that must not be traced, while the GPU is idle. The lock is held in between. */
bool tracing_suspend(void);
void tracing_resume(void);

/* Leaves CUPTI's activity to a guest. Needs the lock. */
void tracing_step_aside(void);

#pragma GCC visibility pop
