/* A job's steps, as data. report_build knows only the totals of marked steps; report_explain adds
 * all the rest, mostly for one process, and finds steps that were not marked. docs/report.md says
 * how. */
#pragma once
#include "analysis/kernel_names.h"
#include "base/clock.h"
#include "base/error.h"
#include "tape/kinds.h"
#include <stdbool.h>

#define SHORTEST_JUDGED_STEP (100 * MICROSECOND)

typedef enum {
    STEPS_NONE,
    STEPS_FROM_MARKS,
    STEPS_FROM_SCOPE,
    STEPS_FROM_KERNELS, /* these two are timed on the GPU */
    STEPS_FROM_GRAPH,
} step_source;

typedef struct {
    int64_t number; /* the job's own, if it gave one */
    int64_t start, end;
    int64_t overhead_ns; /* by which detail windows made it longer than the steps between them */
    int64_t index;       /* among the timed steps */
    uint32_t weight;     /* how many steps it stands for: 1 unless there are too many to keep */
    bool traced;         /* all its GPU work is in the tape */
    bool slow;
    bool in_window; /* all of it lies in a detail window */
    bool at_switch; /* one opened or closed during it, or just before */
} job_step;

typedef LIST(job_step) job_steps;

typedef enum {
    PART_GPU_BUSY, /* these two add up to the step */
    PART_GPU_IDLE,
    PART_KERNEL,
    PART_COPIES, /* and memsets */
    PART_WAIT,
    PART_SCOPE, /* host time in it, less that of inner scopes and waits */
} step_part_kind;

/* Times are for one step. */
typedef struct {
    step_part_kind kind;
    const kernel_name *kernel;
    const char *call;
    tape_direction direction;
    tape_ref path;
    int64_t typical_ns, ns;
} step_part;

enum { MAX_GROWN_PARTS = 6, MAX_EXAMINED_STEPS = 6 };

/* How steps differ from typical ones. */
typedef struct {
    step_part parts[MAX_GROWN_PARTS]; /* by their growth */
    size_t part_count;
    double typical_kernels, kernels; /* in one step; NaN without GPU work */
    bool more_work;                  /* longer because more kernels ran, as in an evaluation */
    bool catching_up; /* and those had been launched in earlier steps: the host had run ahead */
} step_growth;

typedef struct {
    job_step step;
    int64_t typical_ns;
    step_growth growth;
} slow_step;

typedef struct {
    bool found, gradual, recovered;
    job_step first, last;
    int64_t before_ns, after_ns, cost_ns;
    step_growth growth;
} step_slowdown;

typedef struct {
    const struct report_process *process;
    int64_t count, mean_ns, p50_ns, p99_ns;
} process_steps;

typedef LIST(process_steps) steps_of_processes;

/* Steps of another kind between those of training, such as validation batches. */
typedef struct {
    int64_t count, mean_ns, p50_ns, p99_ns;
} evaluation_steps;

/* Which process to follow. All zeros leaves it to the report. */
typedef struct {
    bool given, by_pid; /* or else by rank */
    int64_t number;
} step_choice;

bool step_choice_parse(const char *text, step_choice *choice, failure *why); /* "rank=3" */
bool step_choice_allows(step_choice choice, const struct report_process *process);

/* After report_explain, the mean and the percentiles leave the warm-up out. */
typedef struct {
    int64_t count, processes, mean_ns, p50_ns, p99_ns;
    step_source source;
    step_choice choice;
    steps_of_processes by_process; /* in the report's order; the one followed is among them */

    const struct report_process *process; /* the one that all below is of */
    tape_ref scope;                       /* of STEPS_FROM_SCOPE; a number in a name reads N */
    const kernel_name *kernel;            /* that begins a step, if a kernel does */
    job_steps list;                       /* by time, and disjoint; a sample if they are many */
    bool host_ran_ahead;                  /* so its steps end when the GPU has done their work */
    evaluation_steps evaluation;

    /* The steady state: list.items from warm_up on. steady_count is 0 if there is none. */
    size_t warm_up;
    int64_t warm_up_count, warm_up_ns;
    int64_t steady_count, steady_from, steady_to, steady_mean_ns, typical_ns;

    int64_t slow_count, slow_excess_ns;
    int64_t slow_period;                    /* they come every so many steps; 0: not regularly */
    slow_step examined[MAX_EXAMINED_STEPS]; /* the slowest first */
    size_t examined_count;
    step_slowdown slowdown;
} report_steps;

static inline int64_t step_ns(const job_step *step) {
    return step->end - step->start;
}

static inline int64_t step_own_ns(const job_step *step) {
    return step_ns(step) - step->overhead_ns;
}

static inline bool timed_on_gpu(step_source source) {
    return source == STEPS_FROM_KERNELS || source == STEPS_FROM_GRAPH;
}
