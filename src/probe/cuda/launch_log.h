/* Writes the job's calls of the driver to its rings. The hooks call this, and so do CUPTI's
 * callbacks for a call that got past them. */
#pragma once
#include "probe/cuda/callers.h"

#pragma GCC visibility push(hidden)

/* Off while tracing is paused. Waits are logged even then, so that a hang is seen. */
extern _Atomic bool logs_launches;

void log_before_call(caller *self, const call_facts *facts);
void log_after_call(caller *self, const call_facts *facts, CUresult result);

/* A new context can fault again. */
void log_forget_fault(void);

#pragma GCC visibility pop
