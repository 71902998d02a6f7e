/* The buffers that CUPTI fills with activity records.
 *
 * CUPTI hands a buffer back only when all its work has finished, and a forced flush gives up the
 * timing of what has not. But the buffers are ours, and CUPTI completes each thread's records in
 * place and in order. So the probe reads them where they lie: finished work arrives at once, and
 * the first incomplete record names what the GPU is stuck on, which keeps its timing. */
#pragma once
#include "probe/cuda/api.h"

#pragma GCC visibility push(hidden)

CUptiResult buffers_register(void);
/* Undoes what would surprise another user of CUPTI. */
void buffers_yield(void);

/* Passes on all finished work, and says what is not. */
look_record buffers_look(void);

/* Writes another record on the device's ring. */
void buffers_write(record_type type, const void *whole, uint32_t size);

/* Takes every buffer back; unfinished work loses its timing. */
void buffers_force_out(void);

#pragma GCC visibility pop
