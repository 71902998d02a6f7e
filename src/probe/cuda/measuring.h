/* --measure: which launches are measured exactly (meter.h), and when one must not be. */
#pragma once
#include "probe/cuda/call_table.h"

#pragma GCC visibility push(hidden)

extern _Atomic bool measuring_is_on; /* it stays set, so that every call's exit is seen */

void measuring_begin(void); /* at the start of a recording */
void measuring_end(void);

bool measuring_made_call(void); /* then the call is not the job's */
void measuring_before_call(const driver_call *call, const CUpti_CallbackData *data, bool captured);
void measuring_after_call(const CUpti_CallbackData *data);

/* Whether that launch was measured, which spoils its timing. */
bool measuring_slowed(uint32_t correlation);

#pragma GCC visibility pop
