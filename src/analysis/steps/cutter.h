/* Cuts time into steps, at boundaries that may arrive somewhat out of order. */
#pragma once
#include "analysis/steps/series.h"

typedef struct {
    int64_t at;
    int64_t host_time;   /* differs for a boundary on the GPU */
    int64_t scope_start; /* -1 unless a scope ends here */
    int64_t number;      /* of the step that ends here; -1: none was given */
    tape_ref thread;
    bool evaluates;               /* it is a boundary of the steps of validation */
    bool trains;                  /* a kernel of training was launched for the step */
    int64_t work_start, work_end; /* of the last kernel to start of those launched for the step */
} step_boundary;

typedef struct {
    int64_t launch, start, end;
    bool trains;
} queued_kernel;

typedef struct {
    int64_t start, end;
} time_span;

typedef struct {
    LIST(time_span) spans;
    size_t merged; /* so many are sorted and disjoint */
} time_spans;

/* All zeros but for the first two is an empty one. */
typedef struct {
    size_t most_waiting; /* a boundary may come a quarter as many too late */
    bool tells_training; /* as in the plan */
    LIST(step_boundary) waiting;
    size_t sorted;   /* so many of them are known to be */
    int64_t seen[2]; /* by `evaluates` */
    map latest_by_thread;
    time_spans breaks;          /* boundaries may be missing in these */
    time_spans holds;           /* those of them that no step may contain, whatever its bounds */
    LIST(queued_kernel) queued; /* not yet given to a boundary */
    int64_t latest_queued[2];   /* a launch time, by `trains` */
    bool was_forward_only;      /* the step that was cut last */
    step_boundary last;
    int64_t last_end; /* of the step that ended there: later, if the GPU was behind */
    int64_t boundaries, evaluations_seen; /* of the thread that is followed */
    double lead_ns; /* by which the host was ahead, at all boundaries together */
    step_series series, evaluations;
} step_cutter;

void cutter_add(step_cutter *cutter, step_boundary boundary);
void cutter_add_break(step_cutter *cutter, const tape_event *event, bool holds);
void cutter_finish(step_cutter *cutter); /* frees all but the two series */

void cutter_settle_kernels(step_cutter *cutter);

/* For boundaries on the host: a step is not over before its kernels are. Of those that run at once,
 * a few are enough to tell what kind of step it is. */
static inline void cutter_add_kernel(step_cutter *cutter, const tape_event *kernel, bool trains) {
    int64_t launch = kernel->value;
    if (launch < 0 || (kernel->end - launch < SHORTEST_JUDGED_STEP &&
                       (!cutter->tells_training ||
                        llabs(launch - cutter->latest_queued[trains]) < SHORTEST_JUDGED_STEP)))
        return;
    cutter->latest_queued[trains] = launch;
    *LIST_PUSH(cutter->queued) = (queued_kernel){launch, kernel->start, kernel->end, trains};
    if (RARELY(cutter->queued.count == 2 * cutter->most_waiting))
        cutter_settle_kernels(cutter);
}

bool spans_touch(time_spans *set, int64_t start, int64_t end);
