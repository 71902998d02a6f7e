/* How two runs differ, as data. docs/diff.md gives the method. */
#pragma once
#include "analysis/report.h"

enum { RUN_A, RUN_B, RUNS };

#define DIFF_TAIL_SHARE 0.05

typedef enum {
    DIFF_STEP_TIME,      /* of typical steps */
    DIFF_MEAN_STEP_TIME, /* with the slow ones */
    DIFF_TAIL_STEP_TIME, /* the mean of the slowest ones; a row only if there are enough */
    DIFF_GPU_TIME,       /* kernels, copies and memsets, summed */
    DIFF_KERNEL,
    DIFF_COPIES,
    DIFF_SCOPE_HOST,
    DIFF_SCOPE_GPU,
} diff_kind;

typedef enum {
    CHANGE_UNKNOWN, /* there is too little data */
    CHANGE_WITHIN_NOISE,
    CHANGE_SLOWER,
    CHANGE_FASTER,
    CHANGE_NEW,
    CHANGE_VANISHED,
} change_verdict;

/* Figures are for one step, or else for one call. NaN is unknown, or that the run has none. */
typedef struct {
    diff_kind kind;
    const kernel_name *kernel;
    tape_direction direction;
    tape_ref path; /* in the dictionary of A */
    double ns[RUNS];
    double calls[RUNS];    /* in a step, or else in all */
    double change, margin; /* as shares of A's time */
    double worst_change;   /* that cannot be ruled out */
    double effect_ns;      /* by which the rows are sorted */
    change_verdict verdict;
    bool estimated[RUNS];
    bool regressed; /* it counts for the verdict, and reaches the limit */
    bool in_doubt;  /* it counts, and may reach it */
} diff_row;

typedef enum {
    DIFF_NO_REGRESSION,
    DIFF_UNCLEAR, /* none was found, but one of the size asked for could hide in the noise */
    DIFF_REGRESSION,
    DIFF_DIFFERENT_JOBS,
    DIFF_NOTHING_TO_COMPARE,
} diff_verdict;

typedef enum {
    CAVEAT_OTHER_SHAPES,
    CAVEAT_OTHER_GPU_MODEL,
    CAVEAT_OTHER_MACHINE,
    CAVEAT_OTHER_STEPS, /* they are no like units, so calls were compared */
    CAVEAT_FEW_STEPS,
    CAVEAT_SLOWDOWN,
    CAVEAT_DIED,
    CAVEAT_LOSS,
    CAVEAT_TOO_MANY_NAMES,
    CAVEAT_TRACED_STEPS, /* the other run was traced throughout, so only those are like its steps */
    CAVEAT_OTHER_TRACING, /* its steps were traced, and the other run's were not */
    CAVEAT_ESTIMATES,
    CAVEAT_SIZE_CAP,
    CAVEAT_LONGER_WARM_UP,
} caveat_kind;

typedef struct {
    caveat_kind kind;
    int run; /* RUNS: both */
} diff_caveat;

typedef struct {
    tape_report *reports[RUNS];
    kernel_names names;  /* of both, so that their short names differ */
    int64_t steps[RUNS]; /* that were compared */
    bool by_step;
    bool slower_pace;    /* calls are compared, and B seems to lose time that they do not show */
    bool longer_warm_up; /* B loses so much more time in it that it may hold a regression */
    double limit;        /* NaN: none was given */
    double resolution;   /* the regression that the verdict speaks of: the limit, or else 5% */
    LIST(diff_row) rows; /* the overall ones, then the rest by their effect */
    LIST(diff_caveat) caveats;
    diff_verdict verdict;
} tape_diff;

enum { DIFF_MOST_NAMES = 100000 };

tape_diff *diff_build(const report_request requests[RUNS], double limit, failure *why);
void diff_free(tape_diff *diff);

static inline bool is_overall(diff_kind kind) {
    return kind <= DIFF_GPU_TIME;
}

static inline bool is_on_gpu(diff_kind kind) {
    return kind >= DIFF_GPU_TIME && kind != DIFF_SCOPE_HOST;
}

const report_device *busiest_device(const tape_report *report); /* NULL without GPU work */
