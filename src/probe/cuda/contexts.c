#include "probe/cuda/contexts.h"

#include "base/memory.h"
#include "probe/cuda/allocations.h"
#include "probe/cuda/callers.h"
#include "probe/cuda/event_timing.h"
#include "probe/cuda/launch_log.h"
#include "probe/cuda/streams.h"
#include "probe/reserve.h"
#include <sched.h>

enum { PROGRESS_BYTES = MAX_STREAMS * sizeof(uint64_t) };
#define SPIN_TIME MILLISECOND
#define POLL_PERIOD (100 * MICROSECOND)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static job_context holder;
static CUstreamCaptureMode holders_mode;
static context_log contexts[2 * MAX_DEVICES];
static bool has_untracked;

#define EACH_CONTEXT(each) \
    for (context_log *each = contexts; each < contexts + COUNT_OF(contexts); each++)

static void begin_own_calls(void) {
    holder = probe_enter();
    own_calls++;
    holders_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    cuda.cuThreadExchangeStreamCaptureMode(&holders_mode);
}

void contexts_lock(void) {
    pthread_mutex_lock(&lock);
    begin_own_calls();
}

bool contexts_try_lock(void) {
    if (pthread_mutex_trylock(&lock) != 0)
        return false;
    begin_own_calls();
    return true;
}

void contexts_unlock(void) {
    job_context entered = holder;
    cuda.cuThreadExchangeStreamCaptureMode(&holders_mode);
    own_calls--;
    pthread_mutex_unlock(&lock);
    probe_leave(entered);
}

void contexts_after_fork(void) {
    pthread_mutex_init(&lock, NULL);
}

/* The memory is ours and not the driver's, so that it can still be read when the context is gone.
 */
static void share_progress(context_log *context) {
    if (!context->progress)
        context->progress = reserve_memory(PROGRESS_BYTES);
    void *memory = (void *)context->progress;
    if (!memory ||
        cuda.cuMemHostRegister_v2(memory, PROGRESS_BYTES, CU_MEMHOSTREGISTER_DEVICEMAP) ||
        cuda.cuMemHostGetDevicePointer_v2(&context->progress_on_gpu, memory, 0))
        context->progress_on_gpu = 0;
}

context_log *context_for(CUcontext handle) {
    context_log *unused = NULL;
    if (!handle)
        return NULL;
    EACH_CONTEXT(each) {
        if (each->handle == handle)
            return each;
        unused = unused || each->handle ? unused : each;
    }
    has_untracked |= !unused;
    if (!unused || cuda.cuCtxPushCurrent_v2(handle) != CUDA_SUCCESS)
        return NULL;
    bool known = cuda.cuCtxGetDevice(&unused->device) == CUDA_SUCCESS;
    if (known) {
        share_progress(unused);
        unused->handle = handle;
    }
    cuda.cuCtxPopCurrent_v2(&handle);
    return known ? unused : NULL;
}

void context_ended(CUcontext handle) {
    callers_forget_handles();
    log_forget_fault();
    allocations_end_context(handle);
    EACH_CONTEXT(each) {
        if (!handle || each->handle != handle)
            continue;
        streams_end_context(each);
        event_timing_end_context(each);
        each->handle = NULL;
    }
}

/* A primary context keeps its handle when it ends, but its memory is then no longer registered. */
void contexts_check_device(CUdevice device) {
    unsigned flags = 0;
    int is_active = 0;
    if (cuda.cuDevicePrimaryCtxGetState(device, &flags, &is_active) == CUDA_SUCCESS && is_active)
        return;
    EACH_CONTEXT(each) {
        CUcontext handle = each->handle, pushed = NULL;
        CUdeviceptr address = 0;
        if (!handle || each->device != device)
            continue;
        bool lives = cuda.cuCtxPushCurrent_v2(handle) == CUDA_SUCCESS;
        if (lives) {
            lives = cuda.cuMemHostGetDevicePointer_v2(&address, (void *)each->progress, 0) ==
                    CUDA_SUCCESS;
            cuda.cuCtxPopCurrent_v2(&pushed);
        }
        if (!lives)
            context_ended(handle);
    }
}

CUresult context_await(CUcontext handle, int64_t deadline) {
    CUevent event = NULL;
    CUresult result = cuda.cuCtxPushCurrent_v2(handle);
    if (result != CUDA_SUCCESS)
        return result;
    if ((result = cuda.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING)) == CUDA_SUCCESS) {
        int64_t began = now_ns();
        result = cuda.cuCtxRecordEvent(handle, event);
        while (!result && (result = cuda.cuEventQuery(event)) == CUDA_ERROR_NOT_READY &&
               now_ns() < deadline) {
            now_ns() - began < SPIN_TIME ? (void)sched_yield() : sleep_ns(POLL_PERIOD);
            result = CUDA_SUCCESS;
        }
        cuda.cuEventDestroy_v2(event);
    }
    cuda.cuCtxPopCurrent_v2(&handle);
    return result;
}

bool contexts_await_idle(int64_t deadline) {
    contexts_lock();
    bool idle = !has_untracked;
    EACH_CONTEXT(each)
        idle = idle && (!each->handle || context_await(each->handle, deadline) == CUDA_SUCCESS);
    contexts_unlock();
    return idle;
}
