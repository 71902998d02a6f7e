#include "probe/cuda/event_timing.h"

#include "base/memory.h"
#include "probe/cuda/allowance.h"
#include "probe/cuda/buffers.h"
#include "probe/cuda/captures.h"

typedef enum { PAIR_FREE, PAIR_TAKEN, PAIR_QUEUED, PAIR_FAILED } pair_state;

struct event_pair {
    _Atomic pair_state state; /* publishes the rest */
    const context_log *context;
    CUevent before, after;
    CUstream stream;
    elapsed_record result;
};

enum { MOST_PAIRS_A_CONTEXT = 128 };
static event_pair pairs[16 * MOST_PAIRS_A_CONTEXT];
static size_t pair_count;

#define EACH_PAIR(each) for (event_pair *each = pairs; each < pairs + pair_count; each++)

static bool is_due(const known_work *work, uint64_t tick) {
    allowance_id purse = work->is_collective ? FOR_COLLECTIVES : FOR_SAMPLES;
    if (work->samples < SAMPLES_OF_NEW_WORK)
        return true;
    if (!allowance_covers(purse, tick))
        return false;
    allowance_spend(purse, tick);
    return true;
}

/* Events belong to the context that is current when they are made. */
static event_pair *take_pair(const context_log *context) {
    event_pair *unmade = NULL;
    size_t owned = 0;
    EACH_PAIR(each) {
        owned += each->context == context;
        if (each->state == PAIR_FREE && each->context == context)
            return each;
        unmade = unmade || each->context || each->state != PAIR_FREE ? unmade : each;
    }
    if (owned >= MOST_PAIRS_A_CONTEXT)
        return NULL;
    if (!unmade && pair_count < COUNT_OF(pairs))
        unmade = &pairs[pair_count++];
    CUcontext current = NULL;
    if (!unmade || cuda.cuCtxGetCurrent(&current) || current != context->handle ||
        cuda.cuEventCreate(&unmade->before, CU_EVENT_DEFAULT))
        return NULL;
    if (cuda.cuEventCreate(&unmade->after, CU_EVENT_DEFAULT)) {
        cuda.cuEventDestroy_v2(unmade->before);
        return NULL;
    }
    unmade->context = context;
    return unmade;
}

event_pair *event_timing_choose(const stream_log *stream, known_work *work, uint64_t tick) {
    if (!is_due(work, tick) || !contexts_try_lock())
        return NULL;
    event_pair *pair = take_pair(stream->context);
    if (pair) {
        work->samples += work->samples < SAMPLES_OF_NEW_WORK;
        pair->stream = stream->handle;
        pair->result.place = stream_place(stream);
        pair->state = PAIR_TAKEN;
    }
    contexts_unlock();
    return pair;
}

void event_timing_begin(caller *self, event_pair *pair, uint64_t tick) {
    own_calls++;
    pair->result.launched = tick;
    pair->result.elapsed = cuda.cuEventRecord(pair->before, pair->stream) ? -1 : 0;
    own_calls--;
    caller_count(self, COUNT_SAMPLES);
}

void event_timing_end(event_pair *pair, bool launched) {
    own_calls++;
    bool queued = launched && !pair->result.elapsed &&
                  cuda.cuEventRecord(pair->after, pair->stream) == CUDA_SUCCESS;
    own_calls--;
    pair->state = queued ? PAIR_QUEUED : PAIR_FAILED;
}

void event_timing_poll(void) {
    EACH_PAIR(each) {
        pair_state state = each->state;
        float milliseconds = 0;
        if (state < PAIR_QUEUED)
            continue;
        CUresult result = state == PAIR_QUEUED && each->context
                              ? cuda.cuEventElapsedTime(&milliseconds, each->before, each->after)
                              : CUDA_ERROR_INVALID_HANDLE;
        if (result == CUDA_ERROR_NOT_READY)
            continue;
        each->result.elapsed = result ? -1 : (int64_t)((double)milliseconds * MILLISECOND);
        buffers_write(RECORD_ELAPSED, &each->result, sizeof each->result);
        each->state = PAIR_FREE;
    }
}

void event_timing_end_context(const context_log *context) {
    EACH_PAIR(each)
        if (each->context == context)
            each->context = NULL;
}
