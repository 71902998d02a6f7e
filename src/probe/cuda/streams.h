/* The job's streams, and how far the GPU has got on each without CUPTI.
 *
 * A marker is a write, queued on the stream, of the tick of the launch that it precedes. It takes a
 * few microseconds, so there is one only where a hang would otherwise have too many suspects. */
#pragma once
#include "probe/cuda/allowance.h"
#include "probe/cuda/callers.h"
#include "probe/cuda/contexts.h"

#pragma GCC visibility push(hidden)

enum { MAX_SUSPECTS = 32, LAUNCHES_UNTIL_FAMILIAR = 4 };

/* Threads that share a stream race on its figures, which at worst moves a marker. */
typedef struct stream_log {
    _Atomic(CUstream) handle; /* NULL once it is destroyed */
    _Atomic(CUcontext) owner;
    _Atomic(caller *) thread; /* whose default stream it is, if any one's */
    _Atomic int32_t id;
    _Atomic uint8_t device;
    bool busy;                          /* under the contexts' lock */
    _Atomic uint32_t stretch, suspects; /* since the last marker or wait */
    _Atomic uint64_t stretch_began, last_marker, last_return, waited_through; /* ticks */

    _Atomic name_id suspect_names[MAX_SUSPECTS];

    /* Under the contexts' lock. */
    context_log *context;
    uint64_t reached, last_return_seen, last_marker_seen;
} stream_log;

stream_log *stream_look_up(caller *self, CUcontext context, CUstream handle);

/* `context` is NULL for the thread's current one, which this then fills in if it matters. */
static inline bool stream_is(const stream_log *known, CUcontext *context, CUstream handle) {
    bool is_default = handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
    if (is_default && !*context)
        cuda.cuCtxGetCurrent(context);
    return known && atomic_load_explicit(&known->handle, memory_order_relaxed) == handle &&
           (!is_default || atomic_load_explicit(&known->owner, memory_order_relaxed) == *context);
}

/* NULL if the driver does not know the stream. */
static inline stream_log *stream_for(caller *self, CUcontext context, CUstream handle) {
    stream_log *known = self->streams[slot_for(handle, sizeof self->streams / sizeof(void *))];
    return stream_is(known, &context, handle) ? known : stream_look_up(self, context, handle);
}

static inline gpu_place stream_place(const stream_log *stream) {
    if (!stream)
        return (gpu_place){.stream = NO_STREAM, .device = NO_DEVICE};
    return (gpu_place){.stream = atomic_load_explicit(&stream->id, memory_order_relaxed),
                       .device = atomic_load_explicit(&stream->device, memory_order_relaxed)};
}

/* Counts work among the suspects since the last marker, as so many. False if there is no room. */
bool stream_adds_suspect(stream_log *stream, known_work *work, uint32_t weight, uint64_t tick);

/* The same, and false if it is time for a marker anyway. */
static inline bool stream_takes_suspect(stream_log *stream, known_work *work, uint32_t weight,
                                        uint64_t tick) {
    if (work->stretch != atomic_load_explicit(&stream->stretch, memory_order_relaxed))
        return stream_adds_suspect(stream, work, weight, tick);
    return tick - atomic_load_explicit(&stream->stretch_began, memory_order_relaxed) <=
           allowance_marker_period();
}

/* Counts an untraced kernel or graph, launched at that tick, among the stream's suspects. True if a
 * marker must go before it. */
bool stream_needs_marker(stream_log *stream, known_work *work, bool is_graph, uint64_t tick);
bool stream_mark(caller *self, stream_log *stream, uint64_t tick); /* false if it is refused */

/* A wait that began at that tick has returned. */
void stream_note_wait(stream_log *stream, uint64_t tick);

/* Before the driver destroys it. */
void stream_end(CUstream handle);

/* These need the contexts' lock. */
void streams_end_context(const context_log *context);
void streams_describe_anew(void); /* for a new recording, and as a window opens */
/* Writes each stream's progress. It asks the driver about quiet ones only if `may_ask`. */
void streams_poll(bool may_ask);

/* Whether the last poll left work that a later one may find finished. Needs the tracing lock. */
bool streams_are_behind(void);

#pragma GCC visibility pop
