/* Detail windows: CUPTI is attached for a few steps, and taken away again.
 *
 * Either is safe only while the GPUs are idle and no other thread is in the driver. The probe's
 * thread decides that a switch is due, and a thread of the job makes it just before a launch. */
#pragma once
#include "probe/cuda/callers.h"

#pragma GCC visibility push(hidden)

#define GOT_PAST_HOOKS "a library launches GPU work past gputape's hooks on the driver"

extern _Atomic int64_t window_switch_at; /* 0: none is due */

void windows_try_switch(caller *self);

static inline void windows_before_launch(caller *self) {
    if (__builtin_expect(atomic_load_explicit(&window_switch_at, memory_order_relaxed) != 0, false))
        windows_try_switch(self);
}

/* From now on all is traced, and one note says why. Any thread may call it at any time. */
void windows_keep_open(const char *why);
bool windows_were_bypassed(void);

/* The rest need the tracing lock. */
void windows_start(bool has_cupti);
bool windows_want_tracing(void);

/* On the probe's thread. `may_switch` is false while something else keeps tracing off. Gives the
 * time until it should be called again, at the latest. */
int64_t windows_tick(bool has_looked, bool may_switch);
void windows_lose_cupti(void);
void windows_end(void);

#pragma GCC visibility pop
