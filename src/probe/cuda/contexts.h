/* The contexts that the job uses, and what the probe keeps in each. */
#pragma once
#include "probe/cuda/api.h"

#pragma GCC visibility push(hidden)

enum { MAX_STREAMS = 512 };

typedef struct context_log {
    _Atomic(CUcontext) handle; /* NULL: the entry is free */
    CUdevice device;
    /* A word for each stream, which its markers write; 0 if the GPU cannot reach them. */
    _Atomic uint64_t *progress;
    CUdeviceptr progress_on_gpu;
} context_log;

/* Guards contexts, streams and event pairs, so that none goes while the probe's thread asks the
 * driver about it. Calls made under it are the probe's own, and spoil no capture on other streams.
 */
void contexts_lock(void);
bool contexts_try_lock(void);
void contexts_unlock(void);
void contexts_after_fork(void);

/* These need the lock. */
context_log *context_for(CUcontext handle); /* NULL if it is none, or one too many */
void context_ended(CUcontext handle);
/* After a device's primary context was released or reset. */
void contexts_check_device(CUdevice device);

/* True if all their work has finished by then. No thread may be launching or capturing. */
bool contexts_await_idle(int64_t deadline);

/* CUDA_ERROR_NOT_READY if its work so far goes on past the deadline. Needs driver 555. */
CUresult context_await(CUcontext handle, int64_t deadline);

#pragma GCC visibility pop
