/* What the events of a process mean for its steps, under a plan. */
#pragma once
#include "analysis/steps/cutter.h"
#include "analysis/steps/source.h"

typedef enum {
    ROLE_NONE,
    ROLE_MARK,
    ROLE_SCOPE,
    ROLE_EVALUATION_SCOPE,
    ROLE_KERNEL,          /* of a step that ends on the host */
    ROLE_TRAINING_KERNEL, /* the same, of the backward pass or the optimizer */

    ROLE_LAUNCH,
    ROLE_UNTRACED,
    ROLE_BREAK,
    ROLE_HOLD, /* a break in which the job could not go on */
    ROLE_WINDOW
} site_role;

/* For the steps of the site's own process. A break that has no process is one for all. */
site_role step_role_of(step_plan *plan, tape_ref site);

/* These are false if it lies outside the period reported. The first is for a mark or a scope. */
bool boundary_on_host(const step_plan *plan, site_role role, const tape_event *event,
                      step_boundary *found);
bool boundary_on_gpu(const step_plan *plan, seen_launch seen, bool evaluates, step_boundary *found);
