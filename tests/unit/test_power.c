/* Energy and throttling. */
#include "simulated_job.h"

#define PERIOD (100 * MS)

typedef struct {
    int64_t watts, mhz, throttle, use;
} gpu_state;

static const gpu_state FULL_SPEED = {500, 2000, 0, 1000};

static void sample(job in, int64_t from, int64_t to, gpu_state state) {
    static const tape_metric_id ids[] = {METRIC_GPU_USE, METRIC_GPU_POWER, METRIC_GPU_SM_CLOCK,
                                         METRIC_GPU_THROTTLE};
    int64_t values[] = {state.use, state.watts * 1000, state.mhz, state.throttle};
    for (int64_t at = from; at <= to; at += PERIOD)
        for (size_t i = 0; i < COUNT_OF(ids); i++)
            add(tape_put_metric(dict, (tape_metric){text("box"), in.device, 0, ids[i], 0}), at, at,
                values[i]);
}

TEST(energy_leaves_out_a_break_in_the_readings_and_counts_a_moment_once) {
    simulation sim = simulate();
    sample(sim.in, 0, 10 * SECOND, FULL_SPEED);
    sample(sim.in, 5 * SECOND, 10 * SECOND, FULL_SPEED);
    sample(sim.in, 100 * SECOND, 110 * SECOND, (gpu_state){100, 2000, 0, 0});
    report();
    expect("energy", "[{'device': 'GPU-1', 'joules': 6000, 'sampled_ns': 20000000000, "
                     "'mean_watts': 300, 'joules_per_step': null}]");
    expect_findings("");
    expect_words("6,000 J 20.0 s 300 W");
}

TEST(a_step_uses_the_power_of_the_steady_state) {
    simulation sim = simulate();
    run_kernels(&sim, "init", 1, US, 100 * SECOND);
    for (int step = 0; step <= 1000; step++) {
        run_kernels(&sim, "gemm", 1, 199 * MS, 200 * MS);
        plan(tape_put_step(dict, (tape_step){sim.in.thread}), sim.host, sim.host, step);
    }
    sample(sim.in, 0, 100 * SECOND, (gpu_state){70, 2000, 0, 0});
    sample(sim.in, 100 * SECOND + PERIOD, sim.host, FULL_SPEED);
    report_plan();
    assert_float_equal(json_real_value(at("energy.0.joules_per_step")), 100, 0.001);
}

static void throttle_for_half(gpu_state throttled) {
    simulation sim = simulate();
    sample(sim.in, 0, 10 * SECOND, FULL_SPEED);
    sample(sim.in, 10 * SECOND + PERIOD, 20 * SECOND, throttled);
    report();
}

TEST(throttling_costs_what_the_clock_lost) {
    throttle_for_half((gpu_state){700, 1500, THROTTLE_POWER, 1000});
    expect("findings",
           "[{'kind': 'throttling', 'cost_ns': 2500000000, 'cost_estimated': true, "
           "'evidence': {'reason': 'power', 'throttled_mhz': 1500, 'best_mhz': 2000}}]");
    expect_words("(power) in 49.8% of the readings, and then ran at 1500 MHz instead of 2000.");
}

TEST(a_power_cap_that_hardly_lowers_the_clock_is_no_finding) {
    throttle_for_half((gpu_state){700, 1950, THROTTLE_POWER, 1000});
    expect_findings("");
}

TEST(a_low_clock_costs_an_idle_gpu_nothing) {
    throttle_for_half((gpu_state){70, 300, THROTTLE_POWER, 0});
    expect_findings("");
}

TEST(heat_is_a_finding_even_if_the_full_clock_was_never_seen) {
    simulation sim = simulate();
    sample(sim.in, 0, 10 * SECOND, (gpu_state){400, 900, THROTTLE_THERMAL, 1000});
    report();
    expect("findings", "[{'kind': 'throttling', 'cost_ns': null, 'evidence': {'share': 1}}]");
    expect_words("Check its cooling");
}

TEST(heat_is_a_finding_behind_a_power_cap_that_is_more_frequent) {
    simulation sim = simulate();
    sample(sim.in, 0, 7 * SECOND, (gpu_state){700, 1900, THROTTLE_POWER, 1000});
    sample(sim.in, 7 * SECOND + PERIOD, 10 * SECOND,
           (gpu_state){700, 1900, THROTTLE_POWER | THROTTLE_THERMAL, 1000});
    report();
    expect("findings",
           "[{'kind': 'throttling', 'evidence': {'reason': 'thermal', 'samples': 30}}]");
}

TEST(a_gpu_that_the_job_never_used_has_no_energy_and_no_finding) {
    simulation sim = simulate();
    job other = sim.in;
    other.device = tape_put_device(dict, (tape_device){text("GPU-2"), .model = text("H100")});
    run_kernels(&sim, "gemm", 1, 10 * SECOND, US);
    sample(sim.in, 0, 10 * SECOND, FULL_SPEED);
    sample(other, 0, 10 * SECOND, (gpu_state){400, 900, THROTTLE_THERMAL, 1000});
    report_plan();
    expect("energy", "[{'device': 'GPU-1', 'joules': 5000}]");
    expect_findings("");
}

TEST(an_amd_gpu_is_checked_with_its_own_tool) {
    simulation sim = simulate();
    sim.in.device =
        tape_put_device(dict, (tape_device){text("GPU-2"), .model = text("AMD Instinct MI300X")});
    sample(sim.in, 0, 10 * SECOND, (gpu_state){400, 900, THROTTLE_THERMAL, 1000});
    report();
    expect_words("Check its cooling: amd-smi metric --temperature.");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REPORT_TEST(energy_leaves_out_a_break_in_the_readings_and_counts_a_moment_once),
        REPORT_TEST(a_step_uses_the_power_of_the_steady_state),
        REPORT_TEST(throttling_costs_what_the_clock_lost),
        REPORT_TEST(a_power_cap_that_hardly_lowers_the_clock_is_no_finding),
        REPORT_TEST(a_low_clock_costs_an_idle_gpu_nothing),
        REPORT_TEST(heat_is_a_finding_even_if_the_full_clock_was_never_seen),
        REPORT_TEST(heat_is_a_finding_behind_a_power_cap_that_is_more_frequent),
        REPORT_TEST(a_gpu_that_the_job_never_used_has_no_energy_and_no_finding),
        REPORT_TEST(an_amd_gpu_is_checked_with_its_own_tool),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
