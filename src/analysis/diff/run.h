/* What is measured in each of the two runs. */
#pragma once
#include "analysis/diff.h"
#include "analysis/diff/estimate.h"

enum { STEP_BLOCKS = 20, NO_BLOCK = STEP_BLOCKS };

/* The steps of the steady state that count for a measure, in blocks of equal length. */
typedef struct {
    uint8_t *block_of; /* by place in the list of steps */
    size_t count;
    double steps[STEP_BLOCKS], all_steps, all_ns;
    bool all_traced;
} step_blocks;

/* Traced steps are compared with traced ones, so they keep what tracing cost them. */
static inline double compared_ns(const step_blocks *blocks, const job_step *step) {
    return (double)(blocks->all_traced ? step_ns(step) : step_own_ns(step));
}

/* Consecutive calls, in blocks whose size doubles whenever all are full. */
typedef struct {
    int64_t ns[MOST_BLOCKS];
    int64_t calls, all_ns;
    int64_t estimated_calls; /* these are in all_ns only */
    int size_bits;
} call_blocks;

typedef struct {
    diff_kind kind;
    uint32_t which; /* a kernel's name, a direction or a general path */
    call_blocks by_call;
    double ns_by_block[STEP_BLOCKS + 1], calls_by_block[STEP_BLOCKS + 1];
    double traced_ns_by_block[STEP_BLOCKS + 1]; /* by the blocks of `traced_gpu` */
    double estimated_ns;                        /* in the blocks of `gpu` */
} measure;

typedef struct {
    tape_report *report;
    step_blocks host;       /* typical steps, traced or not as those of the other run are */
    step_blocks whole;      /* the steps that give the throughput, with the slow ones */
    step_blocks usual;      /* those of them that are neither slow nor in a slowdown */
    step_blocks gpu;        /* typical steps whose GPU work is on the tape, be it estimated */
    step_blocks traced_gpu; /* those of them in detail windows; none if all were traced */
    bool host_is_traced;
    bool borrows_stalls; /* `whole` is of untraced steps, and `host` is not */
    bool lacks_times;    /* steps of `gpu` have launches with no estimate */

    double step_scatter;    /* as a share */
    LIST(measure) measures; /* the first is the DIFF_GPU_TIME */
    map measure_by_key;     /* places, plus one */
    double gpu_processes;
    bool all_processes; /* their GPU work counts in the steps, not only the followed one's */
    bool too_many_names;
} measured_run;

static inline uint64_t measure_key(diff_kind kind, uint32_t which) {
    return (uint64_t)kind << 32 | which;
}

static inline bool has_detail_windows(const tape_report *report) {
    const report_process *followed = report->steps.process;
    return followed && report->has_estimates && (followed->estimated_gpu || followed->missed_gpu);
}

/* blocks.c */
void divide_into_blocks(measured_run runs[RUNS]);
void calls_add(call_blocks *blocks, int64_t ns);

/* measure.c: builds the reports, finds their steps and measures. Free them even after a failure. */
bool measure_runs(measured_run runs[RUNS], const report_request requests[RUNS], failure *why);
void measured_run_free(measured_run *run);

/* noise.c: the estimates, with the drift that each sort of time has. */
typedef struct {
    bool by_step;
    bool other_tracing; /* one run's steps were traced, and the other's were not */
    double least_gpu_drift, least_host_drift; /* as shares */
} noise_model;

typedef struct {
    estimate time;
    double calls;
    bool estimated;
} measured;

double drift_of_steps(const measured_run *run, const noise_model *model); /* as a share */
measured estimate_measure(const measured_run *run, const noise_model *model, const measure *what);

/* step_times.c */
typedef struct {
    estimate typical, mean, tail;
    estimate steady_mean;   /* the mean, with the noise that it would have without slow steps */
    double stall_deviation; /* which they add to that */
} step_times;

void estimate_step_times(const measured_run runs[RUNS], const noise_model *model,
                         step_times times[RUNS]);

/* likeness.c: adds the caveats, decides `by_step`, and gives the model for these two runs. */
noise_model compare_circumstances(tape_diff *diff, const measured_run runs[RUNS]);
bool are_different_jobs(const tape_diff *diff);

/* rows.c */
void add_rows(tape_diff *diff, measured_run runs[RUNS], const noise_model *model);
