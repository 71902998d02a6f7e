/* Decides, before the pass, what the steps of a job are. */
#pragma once
#include "analysis/steps/launches.h"
#include "analysis/steps/names.h"

typedef struct {
    step_source source;
    uint32_t process;
    scope_names names;
    tape_ref scope;            /* a general path */
    tape_ref evaluation_scope; /* the same; 0: none */
    bool is_guess;             /* the scope is not called a step */
    bool tells_training;       /* a step on the host with no backward pass is one of validation */
    launch_reader launches;
    step_anchor anchor, evaluation_anchor; /* no launch matches one of all zeros */
} step_plan;

/* Free it whatever its source. */
step_plan plan_steps(const detail_pass *pass);
void step_plan_free(step_plan *plan);
