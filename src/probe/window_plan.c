#include "probe/window_plan.h"

#include "base/clock.h"
#include <sys/param.h>

/* Of the budget. The rest is for the launch log and its markers; while a window is open, there are
 * no markers. */
#define WINDOWS_SHARE 0.2
#define KEPT_OPEN_SHARE 0.75

#define OPENING_CREDIT (40.0 * MILLISECOND)
/* Attaching and detaching cost about as much, so a shorter window would save little. */
#define LEAST_COST (10.0 * MILLISECOND)
#define PROVEN_CHEAP (1.0 * SECOND)

/* Any two steps' worth of launches hold one whole step. CUPTI leaks a little in each window, so
 * they come half as often after each so many, and a week has some 200. */
enum { STEPS_A_WINDOW = 2, WINDOWS_A_DOUBLING = 16, MOST_DOUBLINGS = 30 };

window_plan window_plan_start(double budget) {
    return (window_plan){budget, OPENING_CREDIT, .is_open = true, .reason = WINDOW_OPENING};
}

static double credit_to_open(const window_plan *plan) {
    return plan->last_cost * (1U << MIN(plan->closed_count / WINDOWS_A_DOUBLING, MOST_DOUBLINGS));
}

double window_plan_interval(const window_plan *plan) {
    return credit_to_open(plan) / (plan->budget * WINDOWS_SHARE);
}

static bool should_stay_open(window_plan *plan, window_step step) {
    double affordable = plan->budget * KEPT_OPEN_SHARE;
    bool is_cheap = step.share <= affordable;
    plan->launches += step.launches;
    plan->cheap_time += is_cheap ? step.active : 0;
    if (step.is_asked) /* which is outside the budget */
        return true;
    plan->credit +=
        step.active * (is_cheap ? affordable : plan->budget * WINDOWS_SHARE) - step.cost;
    plan->credit = MIN(plan->credit, OPENING_CREDIT);
    plan->cost += is_cheap ? 0 : step.cost;
    bool may_use_credit = plan->reason == WINDOW_OPENING || plan->cheap_time >= PROVEN_CHEAP;
    bool has_seen_enough =
        plan->launches >= (uint64_t)STEPS_A_WINDOW * step.step_launches &&
        (plan->reason == WINDOW_ASKED || plan->cost >= (step.step_launches ? 1 : 2) * LEAST_COST);
    return is_cheap || (may_use_credit && plan->credit > 0) ||
           (!has_seen_enough && plan->cost < MOST_WINDOW_COST);
}

/* A change may have its window one early. */
static bool should_open(window_plan *plan, window_step step) {
    double needed = credit_to_open(plan);
    plan->credit += step.active * plan->budget * WINDOWS_SHARE - step.cost;
    plan->credit = MIN(plan->credit, 2 * needed);
    plan->reason = step.is_asked      ? WINDOW_ASKED
                   : step.has_changed ? WINDOW_CHANGE
                                      : WINDOW_SCHEDULED;
    return step.is_asked || plan->credit >= needed - (step.has_changed ? plan->last_cost : 0);
}

bool window_plan_advance(window_plan *plan, window_step step) {
    return plan->is_open ? should_stay_open(plan, step) : should_open(plan, step);
}

void window_plan_switched(window_plan *plan) {
    plan->is_open = !plan->is_open;
    if (plan->is_open && plan->reason != WINDOW_ASKED)
        plan->credit -= credit_to_open(plan) - plan->last_cost;
    if (!plan->is_open && (plan->reason != WINDOW_ASKED || !plan->last_cost)) {
        /* The opening window is longer than those to come. */
        plan->last_cost = plan->reason == WINDOW_OPENING || plan->cheap_time >= PROVEN_CHEAP
                              ? 2 * LEAST_COST
                              : MAX(plan->cost, LEAST_COST);
        plan->closed_count++;
    }
    plan->cost = plan->cheap_time = 0;
    plan->launches = 0;
}
