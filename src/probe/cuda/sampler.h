/* CUPTI's PC sampling of one context. Every call needs samples_lock.
 *
 * What CUPTI 13.0 does on an H100:
 *   - A start while another thread launches a kernel or a graph hangs the job. Copies, waits,
 *     events and the loading of modules do not.
 *   - After a start, kernels on any stream wait for all that were running.
 *   - Its own thread decodes the GPU's buffer every 100 ms. cuptiPCSamplingGetData gives what that
 *     has decoded since the previous call, and the rest after a stop.
 *   - After the GPU's buffer overflows it gives nothing more, until it is disabled and enabled.
 *   - It takes 118 MB and that buffer, for which it would choose 512 MB. */
#pragma once
#include "base/stalls.h"
#include "probe/cuda/api.h"
#include <cupti_pcsampling.h>

#pragma GCC visibility push(hidden)

enum { DEFAULT_PC_PERIOD = 18, DEFAULT_PC_BUFFER = 8 << 20, CUPTI_PC_BUFFER = 512 << 20 };

typedef struct {
    CUcontext context; /* NULL while it is closed */
    uint8_t device;
    bool started, overflowed; /* after an overflow, close it and open it again */
    bool is_stale;            /* an earlier recording left it open, and its samples are nobody's */
    size_t hardware_bytes, least_bytes; /* the second is 0 until an overflow */
    int64_t collected_at;
    uint64_t seen;
    size_t stall_count;
    uint32_t indices[MAX_STALLS]; /* CUPTI's */
    int stalls[MAX_STALLS];       /* of samples_stall */
    /* CUPTI fills the first by itself, and moves records from there to the second on request. */
    CUpti_PCSamplingData held, taken;
} sampler;

bool sampler_load(failure *why);

/* A failure gives its cause and its cure. Then close it. */
bool sampler_open(sampler *self, const pc_settings *chosen, failure *why);
bool sampler_start(sampler *self, failure *why);
bool sampler_stop(sampler *self, failure *why); /* and collects */
bool sampler_collect(sampler *self, failure *why);
void sampler_close(sampler *self);

#pragma GCC visibility pop
