/* The parts of the steps' analysis, in the order in which they run. */
#pragma once
#include "analysis/steps/names.h"

/* follow.c: fills the report's steps. The second also adds up the other processes', says what
 * grew, and adds the findings. */
extern const detail_consumer steps_alone_consumer, steps_consumer;

/* steady.c: from the list, all of the steady state and the slow steps but what grew. */
void judge_steps(report_steps *steps, bool from_the_start);

/* Tracing changes a step's time, so only the more frequent sort is compared. */
bool mostly_traced(const report_steps *steps);

/* slowdown.c: whether a period was slower than the rest; `end` is the place after it in the list.
 * It counts as `found` only if faster steps came before it. */
bool find_slow_period(const report_steps *steps, size_t *end, step_slowdown *found);

static inline bool in_slowdown(const report_steps *steps, const job_step *step) {
    const step_slowdown *slowdown = &steps->slowdown;
    return slowdown->found && step->index >= slowdown->first.index &&
           step->index <= slowdown->last.index;
}

/* profile.c: what happened during groups of steps. */
typedef struct {
    job_steps steps;                   /* none is in two groups */
    int64_t kernels, launched_earlier; /* than the step in which they ran */
    int64_t modelled;                  /* kernels whose lengths are only estimates */
    double queued_ns;                  /* of all kernels, from launch to start */
    map ns_by_part; /* by part_key; the time plus PART_BIAS, as it may be 0 or less for a while */
} step_group;

#define PART_BIAS (UINT64_C(1) << 63)

void profile_groups(scope_names *names, step_group *groups, size_t count);

tape_direction transfer_direction(const tape_dict *dict, tape_ref site); /* of a memset too */

static inline uint64_t part_key(step_part_kind kind, uint32_t which) {
    return (uint64_t)kind << 32 | which;
}

/* growth.c */
void explain_steps(scope_names *names);

/* verdict.c */
void add_step_findings(tape_report *report);

/* For ranked findings. The idle time that a slowdown brings is a finding too, and says less. That
 * of slow steps names their cause, and says more. */
void place_step_findings(tape_report *report);
