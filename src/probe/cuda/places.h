/* Which device and stream a handle of the driver means. */
#pragma once
#include "probe/cuda/api.h"

#pragma GCC visibility push(hidden)

/* The device's index in the channel's table, which it is added to; NO_DEVICE if unknown. */
uint8_t device_index(uint32_t ordinal);

uint8_t device_of(CUcontext context); /* only while CUPTI is attached */

/* As CUPTI's records have it. While CUPTI is not attached that is `known`, or else a forecast;
 * NO_STREAM if there is none. Needs the contexts' lock. */
int32_t stream_id_of(CUcontext context, CUstream stream, int32_t known);

#pragma GCC visibility pop
