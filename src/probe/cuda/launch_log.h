/* Writes the job's calls of the driver to its rings. The hooks call this, and so do CUPTI's
 * callbacks for a call that got past them. */
#pragma once
#include "probe/cuda/callers.h"
#include "probe/ring.h"

#pragma GCC visibility push(hidden)

/* Off while tracing is paused. Waits are logged even then, so that a hang is seen. */
extern _Atomic bool logs_launches;

void log_before_call(caller *self, const call_facts *facts);
void log_after_call(caller *self, const call_facts *facts, CUresult result);

/* In place of the latter, for a call that failed on a short way. */
__attribute__((cold)) void log_failure(caller *self, size_t index, CUresult result);

/* A new context can fault again. */
void log_forget_fault(void);

/* The rest is shared with routine_launch.h. */

extern _Atomic name_id function_names[MAX_DRIVER_CALLS]; /* of those that have been called */

static inline void log_publish_call(ring *owner, logged_record *entry, gpu_place place,
                                    name_id function, name_id stack, uint32_t flags,
                                    launch_shape shape) {
    enum { PREFETCHED_BYTES = 256 };
    entry->call.place = place;
    entry->call.function = function;
    entry->stack = stack;
    entry->flags = flags;
    entry->shape = shape;
    ring_publish(owner);
    /* The recorder's core has these lines, and the driver's locks would wait for our stores. */
    __builtin_prefetch((char *)entry + PREFETCHED_BYTES, true);
    __builtin_prefetch((char *)entry + PREFETCHED_BYTES + sizeof *entry, true);
}

/* Gives the tick of its record, or 0. */
static inline uint64_t log_write_return(name_id fault, CUresult result) {
    ring *owner = ring_with_room(thread_ring, RECORD_RETURN, sizeof(return_record));
    if (!owner)
        return 0;
    return_record *entry = ring_append(owner, RECORD_RETURN, sizeof *entry, fault);
    uint64_t tick = entry->header.tick;
    entry->error = (int32_t)result;
    ring_publish(owner);
    return tick;
}

#pragma GCC visibility pop
