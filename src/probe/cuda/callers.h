/* What the probe keeps for each thread that calls the driver. */
#pragma once
#include "probe/cuda/call_table.h"

#pragma GCC visibility push(hidden)

enum { KNOWN_WORKS = 2048, MOST_PROBES = 8 };

/* A kernel or a graph, by its handle. */
typedef struct {
    const void *handle;
    name_id name;
    uint32_t handles_epoch;
    uint32_t stretch; /* the last one between two markers that it was launched in */
    uint8_t launches; /* up to its limit */
    uint8_t samples;  /* or UINT8_MAX, once it has been traced */
    bool is_collective;
    bool is_routine; /* a kernel that needs no marker or sample of its own */
} known_work;

typedef enum {
    COUNT_ROUTINE, /* launches of kernels that go the short way, which are in no other count */
    COUNT_LOGGED,
    COUNT_TRACED_LAUNCHES, /* of kernels, copies and memsets */
    COUNT_TRACED_GRAPHS,
    COUNT_KERNELS, /* these two are of all launches outside graphs, in gaps too */
    COUNT_TRANSFERS,
    COUNT_MARKERS,
    COUNT_SAMPLES,
    CALLER_COUNTS,
} caller_count_id;

typedef struct caller {
    _Atomic bool in_hook;
    _Atomic bool launching; /* between the entry and the exit of a launch that is traced */
    bool in_call;           /* it is in the log, and its return is not */
    bool in_launch;         /* likewise, and it is a launch */
    bool is_captured;
    bool has_waited; /* since its last launch, so the GPU may well be idle */
    struct stream_log *stream;
    struct event_pair *sample;
    uint64_t called_at; /* a tick */
    _Atomic uint64_t counts[CALLER_COUNTS];

    _Atomic bool taken;
    struct caller *next;
    size_t evictions;
    struct stream_log *streams[32];
    known_work works[KNOWN_WORKS];
} caller;

extern _Thread_local caller *own_caller __attribute__((tls_model("initial-exec")));

/* Above 0 while the probe itself calls the driver: such calls are not the job's. */
extern _Thread_local int own_calls __attribute__((tls_model("initial-exec")));

/* Grows when the addresses of kernels may come back as others. */
extern _Atomic uint32_t handles_epoch;

caller *caller_for_new_thread(void);

/* NULL if there is no memory. */
static inline caller *this_caller(void) {
    return __builtin_expect(own_caller != NULL, true) ? own_caller : caller_for_new_thread();
}

/* Only its own thread writes a count, so no atomic addition is needed. */
static inline void caller_count(caller *self, caller_count_id id) {
    _Atomic uint64_t *count = &self->counts[id];
    atomic_store_explicit(count, atomic_load_explicit(count, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

static inline size_t slot_for(const void *address, size_t slots) {
    return (size_t)((uintptr_t)address * 0x9E3779B97F4A7C15U >> 40) % slots;
}

/* Its entry, or else a free one; where the table is crowded, another's. */
static inline known_work *caller_find(caller *self, const void *handle) {
    size_t first = slot_for(handle, KNOWN_WORKS);
    known_work *known = &self->works[first];
    for (size_t i = 1; i < MOST_PROBES && known->handle != handle && known->handle; i++)
        known = &self->works[(first + i) % KNOWN_WORKS];
    return known;
}

/* Valid until the thread's next call of either. A kernel that the driver cannot name has none. */
known_work *caller_kernel(caller *self, CUfunction function);
known_work *caller_graph(caller *self, CUgraphExec graph);

/* A module or a context is going, and the addresses of its kernels may come back as others. */
void callers_forget_handles(void);

uint64_t callers_total(caller_count_id id);
bool callers_are_launching(void);
bool callers_are_in_hooks(void); /* but for this thread */
bool callers_use_collectives(void);

bool is_collective_name(const char *symbol);

#pragma GCC visibility pop
