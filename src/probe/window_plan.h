/* When detail windows open and close. The job earns credit as it runs, and windows spend it. Times
 * are nanoseconds. */
#pragma once
#include "rings/records.h"

/* A window ends at this cost, even if it has not seen two steps. */
#define MOST_WINDOW_COST 250e6

typedef struct {
    double budget; /* a share of the job's time */
    double credit, last_cost;
    unsigned closed_count;
    bool is_open;
    /* Of the open one. */
    window_reason reason;
    double cost, cheap_time;
    uint64_t launches;
} window_plan;

typedef struct {
    double active, cost; /* since the last step: how long the job ran, and what windows cost it */
    uint64_t launches;   /* that were traced */
    double share;        /* of the job's recent time that tracing takes in this window */
    uint32_t step_launches;
    bool is_asked, has_changed;
} window_step;

/* It begins in the opening window. */
window_plan window_plan_start(double budget);

/* Accounts for a step, and says whether a window should be open now. For one that should open it
 * sets the reason. */
bool window_plan_advance(window_plan *plan, window_step step);

void window_plan_switched(window_plan *plan);

/* About how long the job must run between scheduled windows. */
double window_plan_interval(const window_plan *plan);
