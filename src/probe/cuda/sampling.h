/* Runs the PC samplers. They follow sampling_wish.h at the job's next call of the driver, while
 * other threads are kept from launching. The probe's thread collects their samples. */
#pragma once
#include "probe/cuda/call_table.h"

#pragma GCC visibility push(hidden)

extern _Atomic bool sampling_is_on; /* all below is cheap while it is not */

/* At the start of a recording, and with its flushes; `gpu_is_idle` if no work is unfinished. */
void sampling_begin(void);
void sampling_flush(bool last, bool gpu_is_idle);
void sampling_tick(void); /* on the probe's thread */

void sampling_before_call(const driver_call *call, CUcontext context, CUstream stream);
void sampling_after_call(const driver_call *call);
void sampling_on_resource(CUpti_CallbackId id, const CUpti_ResourceData *data);
void sampling_follow_modules(void); /* even without samples */

/* Once a capture or a guest is known: waits for a call into the sampler that began before. */
void sampling_await_switch(void);

/* Acts while no sampler is open, and closes them if it can. False if one stays open. */
bool sampling_while_closed(void (*act)(void));

/* For another profiler. With `for_good`, CUPTI is not called again. */
void sampling_step_aside(bool for_good);
void sampling_after_fork(void);

/* See gpu_backend. */
bool sampling_settle(failure *why);

#pragma GCC visibility pop
