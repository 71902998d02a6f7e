/* Why a GPU was idle, as data. docs/findings.md defines each cause. */
#pragma once
#include "tape/kinds.h"
#include <stdbool.h>

typedef enum {
    IDLE_DATA,
    IDLE_SYNC,
    IDLE_COPIES,
    IDLE_HOST_WORK,
    IDLE_LAUNCH_BOUND,
    IDLE_BETWEEN_KERNELS,
    IDLE_HELD_BACK,
    IDLE_START_UP,
    IDLE_NOT_TRACED,
    IDLE_UNKNOWN,
    IDLE_OVERHEAD, /* gputape's own: an estimate */
    IDLE_STOPPED,
    IDLE_CAUSE_COUNT
} idle_cause;

typedef struct {
    int64_t ns;
    int64_t count;  /* of gaps; for IDLE_SYNC and IDLE_COPIES, of the waits behind them */
    tape_ref scope; /* the deepest one that holds more than half of it */
} idle_part;

typedef struct {
    const struct report_device *device;
    int64_t from, to; /* from its first work to its last, of the period that has single events */
    int64_t busy_ns, idle_ns;
    int64_t unfinished_from; /* the launch of work that was not seen to finish, or UNKNOWN */
    bool exact;
    bool estimated; /* some of its work was not traced, and has estimated times */
    idle_part parts[IDLE_CAUSE_COUNT]; /* they add up to idle_ns */

    /* The steady state: what was traced after start-up. */
    int64_t steady_from, steady_ns, steady_busy_ns;
    int64_t rested_ns;                      /* what budget mode left out of it */
    int64_t copying_ns, exposed_copying_ns; /* to and from the host; exposed: no kernel ran */
} report_idle;

/* Whether work that was not seen to finish may have filled some of its gaps. */
static inline bool has_unfinished_work(const report_idle *idle) {
    return idle->unfinished_from >= 0 && idle->unfinished_from < idle->to;
}

/* The steady state as it would have been without gputape. */
static inline int64_t steady_own_ns(const report_idle *idle) {
    return idle->steady_ns - idle->parts[IDLE_OVERHEAD].ns;
}
