#include "probe/cuda/solo.h"

#include "probe/cuda/captures.h"
#include "probe/cuda/contexts.h"

#define IDLE_PATIENCE (3 * SECOND)
#define POLL_PERIOD (200 * MICROSECOND)

static _Atomic bool is_taken;
static _Atomic int32_t calling_threads;
static _Atomic uint32_t generation = 1;
static _Thread_local uint32_t counted_in; /* a generation; 0 outside a call */
static _Thread_local bool has_turn;

bool solo_is_possible(failure *why) {
    return cuda.cuCtxRecordEvent ||
           fail(why, "the driver lacks cuCtxRecordEvent: install driver 555 or newer");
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

bool solo_stays_busy(CUcontext context, int64_t deadline) {
    return cuda.cuCtxRecordEvent && context_await(context, deadline) == CUDA_ERROR_NOT_READY;
}

bool solo_await_idle(CUcontext context, failure *why) {
    int64_t deadline = now_ns() + IDLE_PATIENCE;
    bool is_alone = solo_await_calls(deadline);
    CUresult result = CUDA_ERROR_NOT_READY;
    if (is_alone && captures_are_open())
        return fail(why, "a graph was being captured: pass those launches with --measure-after");
    if (is_alone && (result = context_await(context, deadline)) == CUDA_SUCCESS)
        return true;
    return result == CUDA_ERROR_NOT_READY
               ? fail(why, "other GPU work did not end within 3 s: synchronise before the launch")
               : fail(why, "the GPU could not be waited for (CUDA error %d)", (int)result);
}

bool solo_await_kernel(failure *why) {
    CUresult result = cuda.cuCtxSynchronize();
    return result == CUDA_SUCCESS || fail(why, "the kernel failed (CUDA error %d)", (int)result);
}
