#include "probe/cuda/streams.h"

#include "base/memory.h"
#include "probe/cuda/buffers.h"
#include "probe/cuda/captures.h"
#include "probe/cuda/places.h"
#include <sys/param.h>

#define LOAD(member) atomic_load_explicit(&(member), memory_order_relaxed)
#define STORE(member, value) atomic_store_explicit(&(member), value, memory_order_relaxed)

static stream_log streams[MAX_STREAMS];
static size_t stream_count;
static bool are_behind;

#define EACH_STREAM(each) for (stream_log *each = streams; each < streams + stream_count; each++)

static void begin_stretch(stream_log *stream) {
    static _Atomic uint32_t stretches;
    STORE(stream->stretch, atomic_fetch_add_explicit(&stretches, 1, memory_order_relaxed) + 1);
    STORE(stream->suspects, 0);
}

static uint64_t last_use(const stream_log *stream) {
    uint64_t used = MAX(stream->last_return, stream->waited_through);
    return stream->handle ? used : used / 2;
}

/* A late marker of the stream that had the entry before writes an old tick, which claims nothing.
 */
static stream_log *unused_entry(void) {
    stream_log *oldest = streams;
    EACH_STREAM(each) {
        if (!each->handle && each->reached >= each->last_marker)
            return each;
        oldest = last_use(each) < last_use(oldest) ? each : oldest;
    }
    return stream_count < MAX_STREAMS ? &streams[stream_count++] : oldest;
}

static stream_log *add_stream(caller *thread, CUcontext owner, CUstream handle) {
    context_log *context = context_for(owner);
    if (!context)
        return NULL;
    stream_log *added = unused_entry();
    added->handle = NULL;
    added->context = context;
    added->owner = owner;
    added->thread = thread;
    added->id = stream_id_of(owner, handle, NO_STREAM);
    added->device = device_index((uint32_t)context->device);
    added->last_marker = added->last_return = 0;
    added->waited_through = added->reached = allowance_now();
    added->busy = false;
    begin_stretch(added);
    added->handle = handle;
    return added;
}

stream_log *stream_look_up(caller *self, CUcontext context, CUstream handle) {
    bool is_own = handle == CU_STREAM_PER_THREAD;
    caller *thread = is_own ? self : NULL;
    stream_log *found = NULL;
    contexts_lock();
    if (handle != CU_STREAM_LEGACY && !is_own &&
        cuda.cuStreamGetCtx(handle, &context) != CUDA_SUCCESS)
        context = NULL;
    EACH_STREAM(each)
        if (each->handle == handle && each->owner == context && each->thread == thread)
            found = each;
    if (found && is_own &&
        found->id != stream_id_of(context, handle, NO_STREAM)) { /* an ended thread's */
        found->handle = NULL;
        found = NULL;
    }
    found = found ? found : add_stream(thread, context, handle);
    contexts_unlock();
    return self->streams[slot_for(handle, COUNT_OF(self->streams))] = found;
}

/* Work that is new, or that hangs more often than other work, gets a stretch to itself. */
static uint32_t weight_of(const known_work *work, bool is_graph, uint64_t tick) {
    bool is_new = !is_graph && work->launches < LAUNCHES_UNTIL_FAMILIAR;
    return is_new || ((is_graph || work->is_collective) && allowance_covers(FOR_MARKERS, tick))
               ? MAX_SUSPECTS
               : 1;
}

/* Each thread has its own entry for a kernel, and several kernels can have one name. */
__attribute__((hot)) bool stream_adds_suspect(stream_log *stream, known_work *work, uint32_t weight,
                                              uint64_t tick) {
    uint32_t suspects = LOAD(stream->suspects), known = 0;
    if (!suspects)
        STORE(stream->stretch_began, tick);
    else if (tick - LOAD(stream->stretch_began) > allowance_marker_period())
        return false;
    while (known < suspects && LOAD(stream->suspect_names[known]) != work->name)
        known++;
    if (known == suspects || !work->name || weight > 1) {
        if (suspects + weight > MAX_SUSPECTS)
            return false;
        for (uint32_t i = suspects; i < suspects + weight; i++)
            STORE(stream->suspect_names[i], work->name);
        STORE(stream->suspects, suspects + weight);
    }
    work->stretch = LOAD(stream->stretch);
    return true;
}

bool stream_needs_marker(stream_log *stream, known_work *work, bool is_graph, uint64_t tick) {
    uint32_t weight = weight_of(work, is_graph, tick);
    if (stream_takes_suspect(stream, work, weight, tick))
        return false;
    begin_stretch(stream);
    stream_takes_suspect(stream, work, weight, tick);
    return stream->context->progress_on_gpu;
}

static bool queue_marker(stream_log *stream, CUstream handle, uint64_t tick) {
    CUdeviceptr word = stream->context->progress_on_gpu + sizeof tick * (size_t)(stream - streams);
    bool queued = cuda.cuStreamWriteValue64_v2(handle, word, tick, CU_STREAM_WRITE_VALUE_DEFAULT) ==
                  CUDA_SUCCESS;
    if (queued)
        STORE(stream->last_marker, tick);
    return queued;
}

bool stream_mark(caller *self, stream_log *stream, uint64_t tick) {
    own_calls++;
    bool queued = queue_marker(stream, LOAD(stream->handle), tick);
    own_calls--;
    caller_count(self, COUNT_MARKERS);
    allowance_spend(FOR_MARKERS, tick);
    return queued;
}

void stream_note_wait(stream_log *stream, uint64_t tick) {
    STORE(stream->waited_through, tick);
    if (LOAD(stream->suspects) && LOAD(stream->last_return) <= tick)
        begin_stretch(stream);
}

/* Its work goes on, and only a marker can still tell when that has finished. */
void stream_end(CUstream handle) {
    contexts_lock();
    EACH_STREAM(each) {
        if (!handle || each->handle != handle)
            continue;
        each->handle = NULL;
        if (each->last_return > MAX(each->reached, each->waited_through) &&
            each->context->progress_on_gpu && !is_captured(handle))
            queue_marker(each, handle, allowance_now());
    }
    contexts_unlock();
}

void streams_end_context(const context_log *context) {
    EACH_STREAM(each) {
        if (each->context == context) {
            each->handle = NULL;
            each->last_marker = 0;
        }
    }
}

void streams_describe_anew(void) {
    EACH_STREAM(each) {
        each->device = device_index((uint32_t)each->context->device);
        if (each->handle && !each->thread)
            each->id = stream_id_of(each->owner, each->handle, each->id);
    }
}

/* Another thread's default stream has no handle here. */
static bool can_query(const stream_log *stream) {
    return stream->handle && !stream->thread;
}

static CUresult query(const stream_log *stream) {
    CUcontext context = stream->owner;
    if (!can_query(stream) || cuda.cuCtxPushCurrent_v2(context) != CUDA_SUCCESS)
        return CUDA_ERROR_INVALID_HANDLE;
    CUresult result = cuda.cuStreamQuery(stream->handle);
    cuda.cuCtxPopCurrent_v2(&context);
    return result;
}

static void poll(stream_log *stream, bool may_ask) {
    const context_log *context = stream->context;
    uint64_t last_marker = stream->last_marker, last_return = stream->last_return;
    uint64_t reached = MAX(stream->reached, stream->waited_through);
    if (context->progress)
        reached = MAX(reached, context->progress[stream - streams]);
    bool busy = reached == stream->reached && reached < MIN(stream->last_marker_seen, last_marker);
    if (may_ask && !busy && last_return > reached && last_return == stream->last_return_seen) {
        uint64_t asked_at = allowance_now();
        CUresult answer = query(stream);
        reached = answer == CUDA_SUCCESS ? asked_at : reached;
        busy = answer == CUDA_ERROR_NOT_READY && reached == stream->reached;
    }
    if (last_return && (reached != stream->reached || busy != stream->busy))
        buffers_write(RECORD_PROGRESS,
                      &(progress_record){.place = stream_place(stream), busy, reached},
                      sizeof(progress_record));
    stream->reached = reached;
    stream->busy = busy;
    stream->last_marker_seen = last_marker;
    stream->last_return_seen = last_return;
}

void streams_poll(bool may_ask) {
    are_behind = false;
    EACH_STREAM(each) {
        poll(each, may_ask);
        are_behind |= each->last_return > each->reached &&
                      (can_query(each) || each->last_marker > each->reached);
    }
}

bool streams_are_behind(void) {
    return are_behind;
}
