/* Writes the tape of a data-parallel job that never ran, so that every answer is known.
 *
 * In each step a rank spends 100 us in the scope step/load, then runs `kernels` kernels of 20 us
 * from step/compute on stream 7, then an all_reduce of 64 MiB from step/sync on stream 20. That
 * ends `transfer_ns` after the last rank's arrival, and a kernel on stream 7 overlaps the second
 * half of the transfer. Ranks are up to 2 us early. A step is `kernels` + 8 events a rank. */
#pragma once
#include "base/error.h"
#include <stdint.h>

// clang-format off
#define MANY_RANKS_SETTINGS(SETTING) \
    SETTING(ranks, 4) SETTING(per_host, 2) SETTING(steps, 50) SETTING(kernels, 10) \
    SETTING(job, 1)              /* another number makes another job */ \
    SETTING(only_host, -1)       /* writes this host's part alone */ \
    SETTING(track_a_rank, 0)     /* as under mpirun; otherwise a host has one */ \
    SETTING(max_bytes, 0) \
    SETTING(collectives, 1)      /* 0 leaves only their kernels */ \
    SETTING(groups, 0)           /* adds an all_gather in each host, and a send to the next rank */ \
    SETTING(transfer_ns, 400000) \
    SETTING(slow_every, 0)       /* each such step's transfer takes ten times as long */ \
    SETTING(late_rank, -1) SETTING(late_ns, 2000000) \
    SETTING(late_on_gpu, 0)      /* its first kernel is slow; otherwise its step/load is */ \
    SETTING(timed_every, 1)      /* other collectives lie between windows, but for rank 0's */ \
    SETTING(skew_ns, 0)          /* the wall clock of host 1 is ahead by this */ \
    SETTING(drift_ppm, 0)        /* and its clocks run fast by this */ \
    SETTING(first_rank, 0)       /* added to the ranks of `only_host`, to make duplicates */ \
    /* With one of these, the others hang for 90 s in one more all_reduce, and are killed. */ \
    SETTING(absent_rank, -1)     /* stays in step/checkpoint */ \
    SETTING(mismatched_rank, -1) /* enters a broadcast instead */ \
    SETTING(dead_rank, -1)       /* has a segmentation fault first */ \
    SETTING(all_hang, 0)         /* no rank is to blame */ \
    SETTING(missing_rank, -1)    /* is left out of the tape */ \
    SETTING(aborted, 0)          /* a timeout ends the kernels, which so get a timing */ \
    SETTING(hang_ns, 90000000000) \
    SETTING(idle_marks, 0)       /* of each track during the hang, to fill a size cap */ \
    SETTING(running, 0)          /* the tape ends while all that live still run */
// clang-format on

#define MANY_RANKS_MEMBER(name, usual) int64_t name;
#define MANY_RANKS_USUAL(name, usual) .name = (usual),
typedef struct {
    MANY_RANKS_SETTINGS(MANY_RANKS_MEMBER)
} many_ranks;

static inline many_ranks many_ranks_default(void) {
    return (many_ranks){MANY_RANKS_SETTINGS(MANY_RANKS_USUAL)};
}

bool many_ranks_write(const char *tape, const many_ranks *job, failure *why);
