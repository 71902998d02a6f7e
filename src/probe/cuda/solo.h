/* Gives one thread the GPU to itself, so that a measure sees one kernel, a replay undoes no other
 * work, and no launch meets a switch of the PC sampler. */
#pragma once
#include "probe/cuda/api.h"

#pragma GCC visibility push(hidden)

bool solo_is_possible(failure *why);

/* Around each call that gives the GPU work. The first waits while another thread has its turn. */
void solo_enter_call(void);
void solo_leave_call(void);
bool solo_has_callers(void);
/* For a new recording: the last may have ended without seeing a call return. */
void solo_forget_calls(void);

/* A turn, outside such a call. */
void solo_take(void);
void solo_release(void);
bool solo_has_turn(void);

/* In a turn. The first three give up after a while: what they wait for may need a launch that we
 * hold. */
bool solo_await_calls(int64_t deadline);
bool solo_stays_busy(CUcontext context, int64_t deadline); /* false if that cannot be told */
bool solo_await_idle(CUcontext context, failure *why);
bool solo_await_kernel(failure *why);

#pragma GCC visibility pop
