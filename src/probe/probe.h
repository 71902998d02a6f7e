/* What the parts of the probe share. The probe runs inside the job: it never aborts, prints,
 * changes errno or waits for the recorder on the job's way. */
#pragma once
#include "rings/session.h"
#include <pthread.h>

#pragma GCC visibility push(hidden)

/* For the few variables that each launch reads. A framework's work between launches empties the
 * nearest caches, so they should share their lines. */
#define READ_AT_EACH_LAUNCH __attribute__((section(".data.launch_path")))

#ifdef __x86_64__
enum { LARGEST_PAGE = 4 << 10 };
#else
enum { LARGEST_PAGE = 64 << 10 };
#endif

/* The kernel clears the first page in a child, even one that runs no fork handlers (_Fork, clone).
 * So its first record takes the slow path, and nothing of it reaches its parent's channel. */
typedef struct {
    /* Changes with each recording and each fork, which makes every ring start afresh.
     * 0 while not recording. */
    _Alignas(LARGEST_PAGE) _Atomic uint32_t epoch;
    _Atomic bool is_own;  /* false in a child that has yet to notice the fork */
    pthread_mutex_t lock; /* for all that is rare: joining, growing, new names, new threads */
    /* This and `session` stay mapped once published, since another thread may still be writing. */
    _Atomic(channel *) shared;

    _Alignas(LARGEST_PAGE) _Atomic bool use_tsc;
    _Atomic bool muted; /* outside the capture range */
    _Atomic(control *) session;
} probe_state;

extern probe_state probe;

/* Around any system call on the job's way: keeps errno, puts off pthread_cancel, and notices a
 * fork that ran no handlers. */
typedef struct {
    int error, cancel_state;
} job_context;
job_context probe_enter(void);
void probe_leave(job_context entered);

/* The channel; a forked child makes its own here, on first use. NULL while not recording. */
channel *probe_channel(void);

/* Adds to a tally. Misuse while not recording is kept for the next recording. */
void probe_count(tally_id tally, int64_t amount);

/* Gives the count that it found, and leaves a count of 0 alone. */
static inline int32_t count_down(_Atomic int32_t *count) {
    int32_t found = atomic_load(count);
    while (found && !atomic_compare_exchange_weak(count, &found, found - 1))
        continue;
    return found;
}

/* Hands the job its reason for a failure; returns -1. */
int probe_refuse(const failure *why);

#pragma GCC visibility pop
