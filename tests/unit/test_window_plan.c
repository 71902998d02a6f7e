/* When detail windows open and close, on simulated jobs. */
#include "probe/window_plan.c" // NOLINT(bugprone-suspicious-include): the probe exports only its API

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define BUDGET 0.01
#define SWITCH_COST (7.0 * MILLISECOND)
#define WEEK (7 * 24 * 3600.0 * SECOND)

typedef struct {
    double launch_period, share_when_traced;
    uint32_t step_launches;
    bool is_asked, has_changed;
} job;

typedef struct {
    window_plan plan;
    double time, cost, unpaid;
    int windows;
    uint64_t fewest_launches;
} simulation;

static simulation start(void) {
    return (simulation){window_plan_start(BUDGET), .fewest_launches = UINT64_MAX};
}

static void run(simulation *sim, job kind, double duration) {
    for (double end = sim->time + duration; sim->time < end;) {
        bool traces = sim->plan.is_open;
        double tick = traces ? 5.0 * MILLISECOND : MAX(40.0 * MILLISECOND, duration / 1e5);
        window_step step = {tick,
                            sim->unpaid + traces * tick * kind.share_when_traced,
                            (uint64_t)(traces * tick / kind.launch_period),
                            kind.share_when_traced,
                            kind.step_launches,
                            kind.is_asked,
                            kind.has_changed};
        sim->time += tick;
        sim->cost += step.cost;
        sim->unpaid = 0;
        if (window_plan_advance(&sim->plan, step) == traces)
            continue;
        if (traces)
            sim->fewest_launches = MIN(sim->fewest_launches, sim->plan.launches);
        sim->windows += !traces;
        sim->unpaid = SWITCH_COST;
        window_plan_switched(&sim->plan);
    }
}

static const job eager = {20e3, 0.15, .step_launches = 3000};
static const job gpu_bound = {100e3, 0.005, .step_launches = 1000};

static void windows_hold_whole_steps_and_keep_to_their_share(void **state) {
    (void)state;
    const job jobs[] = {eager,
                        {3e3, 0.4, .step_launches = 0},
                        {1e6, 0.25, .step_launches = 2},
                        {20e3, 0.15, 3000, .has_changed = true}};
    for (const job *kind = jobs; kind < jobs + 4; kind++) {
        simulation sim = start();
        run(&sim, *kind, 300.0 * SECOND);
        assert_true(sim.windows >= 10);
        assert_true(sim.cost / sim.time <= BUDGET * 0.25);
        assert_true(sim.fewest_launches >= 2 * (uint64_t)kind->step_launches);
    }
}

static void a_short_or_gpu_bound_job_stays_in_its_opening_window(void **state) {
    (void)state;
    simulation sim = start();
    run(&sim, eager, 200.0 * MILLISECOND);
    run(&sim, gpu_bound, 600.0 * SECOND);
    assert_true(sim.plan.is_open && !sim.windows);
}

static void a_job_that_becomes_gpu_bound_is_traced_again_for_good(void **state) {
    (void)state;
    simulation sim = start();
    run(&sim, eager, 2.0 * SECOND);
    assert_false(sim.plan.is_open);
    run(&sim, gpu_bound, 600.0 * SECOND);
    assert_true(sim.plan.is_open && sim.windows == 1);
}

static void an_asked_window_opens_at_once_and_is_no_debt(void **state) {
    (void)state;
    simulation sim = start();
    run(&sim, eager, 2.0 * SECOND);
    job asked = eager;
    asked.is_asked = true;
    run(&sim, asked, 10.0 * SECOND);
    assert_true(sim.plan.is_open && sim.windows == 1 && sim.plan.reason == WINDOW_ASKED);
    run(&sim, eager, 30.0 * SECOND);
    assert_true(sim.windows >= 2 && sim.cost < 0.15 * 11 * SECOND);
}

static void a_week_has_some_two_hundred_windows(void **state) {
    (void)state;
    for (int changes = 0; changes < 2; changes++) {
        simulation sim = start();
        run(&sim, (job){20e3, 0.15, 1000, .has_changed = changes}, WEEK);
        assert_in_range(sim.windows, 150, 250);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(windows_hold_whole_steps_and_keep_to_their_share),
        cmocka_unit_test(a_short_or_gpu_bound_job_stays_in_its_opening_window),
        cmocka_unit_test(a_job_that_becomes_gpu_bound_is_traced_again_for_good),
        cmocka_unit_test(an_asked_window_opens_at_once_and_is_no_debt),
        cmocka_unit_test(a_week_has_some_two_hundred_windows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
