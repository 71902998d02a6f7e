#include "probe/cuda/solo.h"

#include "base/perf_metrics.h"
#include "probe/cuda/calls.h"
#include <dlfcn.h>

#define IDLE_PATIENCE (3 * SECOND)
#define POLL_PERIOD (200 * MICROSECOND)

// clang-format off
#define WAITING_FUNCTIONS(FUNCTION) \
    FUNCTION(cuEventCreate) FUNCTION(cuEventQuery) FUNCTION(cuEventDestroy_v2) \
    FUNCTION(cuCtxSynchronize) FUNCTION(cuCtxPushCurrent_v2) FUNCTION(cuCtxPopCurrent_v2) \
    FUNCTION(cuCtxRecordEvent)
// clang-format on

static struct { WAITING_FUNCTIONS(PERF_POINTER) } api;
static _Atomic bool is_taken;
static _Atomic int32_t calling_threads;
static _Atomic uint32_t generation = 1;
static _Thread_local uint32_t counted_in; /* a generation; 0 outside a call */
static _Thread_local bool has_turn;

bool solo_load(failure *why) {
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    const char *missing = NULL;
    WAITING_FUNCTIONS(PERF_RESOLVE)
    return !missing || fail(why, "the driver lacks %s: install driver 555 or newer", missing);
}

/* Either this thread sees the turn taken, or the taker sees it calling. */
void solo_enter_call(void) {
    if (counted_in == generation || has_turn)
        return;
    for (calling_threads++; is_taken; calling_threads++) {
        calling_threads--;
        job_context entered = probe_enter();
        sleep_ns(POLL_PERIOD);
        probe_leave(entered);
    }
    counted_in = generation;
}

void solo_leave_call(void) {
    if (counted_in == generation)
        count_down(&calling_threads);
    counted_in = 0;
}

bool solo_has_callers(void) {
    return calling_threads;
}

void solo_forget_calls(void) {
    generation++;
    calling_threads = 0;
}

void solo_take(void) {
    solo_leave_call();
    while (atomic_exchange(&is_taken, true))
        sleep_ns(POLL_PERIOD);
    has_turn = true;
}

void solo_release(void) {
    is_taken = has_turn = false;
}

bool solo_has_turn(void) {
    return has_turn;
}

bool solo_await_calls(int64_t deadline) {
    while (calling_threads)
        if (now_ns() < deadline)
            sleep_ns(POLL_PERIOD);
        else
            return false;
    return true;
}

static CUresult await_context(CUcontext context, int64_t deadline) {
    CUevent event = NULL;
    CUresult result = api.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
    if (result != CUDA_SUCCESS)
        return result;
    if ((result = api.cuCtxRecordEvent(context, event)) == CUDA_SUCCESS)
        while ((result = api.cuEventQuery(event)) == CUDA_ERROR_NOT_READY && now_ns() < deadline)
            sleep_ns(POLL_PERIOD);
    api.cuEventDestroy_v2(event);
    return result;
}

bool solo_stays_busy(CUcontext context, int64_t deadline) {
    if (!api.cuCtxRecordEvent || api.cuCtxPushCurrent_v2(context) != CUDA_SUCCESS)
        return false;
    bool is_busy = await_context(context, deadline) == CUDA_ERROR_NOT_READY;
    api.cuCtxPopCurrent_v2(&context);
    return is_busy;
}

bool solo_await_idle(CUcontext context, failure *why) {
    int64_t deadline = now_ns() + IDLE_PATIENCE;
    bool is_alone = solo_await_calls(deadline);
    CUresult result = CUDA_ERROR_NOT_READY;
    if (is_alone && calls_are_capturing())
        return fail(why, "a graph was being captured: pass those launches with --measure-after");
    if (is_alone && (result = await_context(context, deadline)) == CUDA_SUCCESS)
        return true;
    return result == CUDA_ERROR_NOT_READY
               ? fail(why, "other GPU work did not end within 3 s: synchronise before the launch")
               : fail(why, "the GPU could not be waited for (CUDA error %d)", (int)result);
}

bool solo_await_kernel(failure *why) {
    CUresult result = api.cuCtxSynchronize();
    return result == CUDA_SUCCESS || fail(why, "the kernel failed (CUDA error %d)", (int)result);
}
