/* The driver's calls that take memory and give it back. */
#pragma once
#include "probe/cuda/call_table.h"

#pragma GCC visibility push(hidden)

void allocations_before_call(const driver_call *call, const argument *arguments);
void allocations_after_call(const driver_call *call, const argument *arguments, CUresult result);
void allocations_end_context(CUcontext context);

#pragma GCC visibility pop
