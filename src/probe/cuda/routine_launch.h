/* The short way through the hooks, for a familiar kernel between windows. That is nearly every
 * launch, and its code is cold each time, so the fewer lines and branches it has the better. */
#pragma once
#include "base/numbers.h"
#include "probe/cuda/calls.h"
#include "probe/cuda/captures.h"
#include "probe/cuda/event_timing.h"
#include "probe/cuda/gate.h"
#include "probe/cuda/launch_log.h"
#include "probe/cuda/streams.h"
#include "probe/cuda/windows.h"
#include "probe/stacks/stacks.h"

#pragma GCC visibility push(hidden)

#define PEEK(variable) atomic_load_explicit(&(variable), memory_order_relaxed)

/* `|` needs no branch, and the casts tell clang that it is meant. */
static inline bool anything_is_unusual(void) {
    return (int)atomic_load(&gate_is_closed) | PEEK(traces_launches) | !PEEK(logs_launches) |
           PEEK(stack_languages) | PEEK(open_captures) | PEEK(window_switch_at);
}

static inline __attribute__((always_inline)) bool log_routine_launch(caller *self, size_t index,
                                                                     CUfunction function,
                                                                     CUstream handle,
                                                                     launch_shape shape) {
    known_work *work = caller_find(self, function);
    name_id call = PEEK(function_names[index]);
    if (RARELY((int)anything_is_unusual() | (work->handle != function) | !work->is_routine |
               (work->handles_epoch != PEEK(handles_epoch)) | !call) ||
        RARELY(!stream_is(self->stream, &(CUcontext){NULL}, handle)))
        return false;
    ring *owner = thread_ring;
    if (RARELY(!ring_has_room(owner, sizeof(logged_record))))
        return false;
    logged_record *entry = ring_append(owner, RECORD_LOGGED, sizeof *entry, work->name);
    uint64_t tick = entry->call.header.tick;
    if (RARELY(event_timing_wants_sample(tick)) ||
        RARELY(!stream_takes_suspect(self->stream, work, 1, tick))) {
        owner->used -= sizeof *entry;
        return false;
    }
    log_publish_call(owner, entry, stream_place(self->stream), call, NAME_NONE, 0, shape);
    caller_count(self, COUNT_ROUTINE);
    return true;
}

/* NULL if the launch must go the long way. Otherwise it is logged, and inside the gate. */
static inline __attribute__((always_inline)) caller *
routine_launch_begin(size_t index, CUfunction function, CUstream stream, launch_shape shape) {
    caller *self = own_caller;
    if (RARELY((self == NULL) | own_calls) || RARELY(atomic_exchange(&self->in_hook, true)))
        return NULL;
    if (RARELY(!log_routine_launch(self, index, function, stream, shape))) {
        gate_leave(self);
        return NULL;
    }
    return self;
}

static inline __attribute__((always_inline)) void routine_launch_end(caller *self, size_t index,
                                                                     CUresult result) {
    if (RARELY(result)) {
        self->in_call = true;
        log_failure(self, index, result);
    } else {
        atomic_store_explicit(&self->stream->last_return, log_write_return(NAME_NONE, result),
                              memory_order_relaxed);
        self->has_waited = false;
    }
    gate_leave(self);
}

#undef PEEK
#pragma GCC visibility pop
