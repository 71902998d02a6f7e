/* Starts and ends the backend, turns CUPTI's tracing on and off for detail windows, the capture
 * range and other profilers, and runs the thread that collects timings. */
#pragma once
#include "probe/cuda/api.h"

#pragma GCC visibility push(hidden)

/* Guards all switching. CUPTI's callbacks on the way of a launch never take it. Its holder keeps
 * its errno, and cannot be cancelled. */
void tracing_lock(void);
bool tracing_lock_soon(void); /* false if it takes a millisecond, or nothing is recorded */
void tracing_unlock(void);
bool tracing_lock_is_held(void); /* by this thread */

/* Tracing begins once both have been called: the second when cuInit is known to be over. */
void tracing_start(void);
void tracing_driver_is_ready(void);
bool tracing_is_running(void);

/* Waits up to `patience` for work in flight. With `last`, gives up on the rest and stops. */
void tracing_flush(int64_t patience, bool last);
void tracing_follow_capture(void);
void tracing_after_fault(void);
void tracing_after_fork(void);

/* Around a launch that must not be traced, while the GPU is idle. */
bool tracing_suspend(void);
void tracing_resume(void);

/* The rest need the lock. */

/* Opens or closes a detail window, behind the closed gate. */
bool tracing_may_switch(bool on);
bool tracing_switch(bool on);

/* For a guest: attaches CUPTI if it can be; leaves its activity to the guest; leaves all of it. */
void tracing_attach(void);
void tracing_step_aside(void);
void tracing_give_up_cupti(void);
/* Tries to leave CUPTI as if it had never been used, and then gives it up. */
bool tracing_hand_over(void);

#pragma GCC visibility pop
