/* Long gaps: which are stalls of the job, which are its start-up, and which are no idle time. */
#include "simulated_job.h"

static void compute(simulation *sim, const char *name, int steps) {
    for (int step = 0; step < steps; step++)
        run_kernels(sim, name, 10, MS, MS);
}

static simulation simulate_anew(void) {
    assert_int_equal(remove_tape(NULL) || make_tape(NULL), 0);
    return simulate();
}

static void use_cpu(simulation *sim, int64_t ns, int64_t permille) {
    tape_ref site = tape_put_metric(
        dict, (tape_metric){text("box"), 0, sim->in.process, METRIC_PROCESS_CPU_USE, 0});
    for (int64_t end = sim->host + ns; sim->host < end; sim->host += 100 * MS)
        plan(site, sim->host + MS, sim->host + MS, permille);
}

static void report_to_the_end(simulation *sim) {
    end_job(sim->in, larger(sim->host, sim->gpu), TAPE_EXITED, 0);
    report_plan();
}

static void report_edges(int64_t before_ns, int64_t after_ns, int64_t permille) {
    simulation sim = simulate_anew();
    use_cpu(&sim, before_ns, permille);
    run_kernels(&sim, "small", 2000, 4 * US, 50 * US);
    enter(&sim, "save");
    use_cpu(&sim, after_ns, permille);
    leave(&sim);
    report_to_the_end(&sim);
}

TEST(a_long_time_around_the_work_comes_before_a_trifle) {
    report_edges(4 * SECOND, 80 * SECOND, 1000);
    expect_findings("stall launch_bound");
    expect("findings.0.evidence", "{'when': 'after_last_work', 'scope': 'save', 'cpu_use': 1.0}");
    assert_in_range(number_at("findings.0.cost_ns"), 80 * SECOND, 80 * SECOND + MS);
    report_edges(60 * SECOND, SECOND, 1000);
    expect_findings("stall launch_bound");
    expect("findings.0.evidence", "{'when': 'before_first_work', 'from_ns': 0}");
}

TEST(importing_libraries_is_no_stall_but_sleeping_as_long_is) {
    report_edges(15 * SECOND, SECOND, 1000);
    expect_findings("launch_bound");
    report_edges(15 * SECOND, SECOND, 10);
    expect_findings("stall launch_bound");
}

TEST(a_gpu_is_not_idle_while_unfinished_work_may_run) {
    simulation sim = simulate();
    run_kernels(&sim, "small", 1, 4 * US, MS);
    job resident = sim.in;
    resident.stream = tape_put_stream(dict, (tape_stream){sim.in.process, sim.in.device, 8});
    int64_t launched = sim.host;
    run_kernels(&sim, "small", 50, 4 * US, 10 * MS);
    spend(&sim, NULL, 15 * MS);
    run_kernels(&sim, "small", 50, 4 * US, 10 * MS);
    sim.host += 60 * SECOND;
    plan(launch(resident, 0, "resident", TAPE_LAUNCH_UNFINISHED), launched, launched, 0);
    report_to_the_end(&sim);
    expect_findings("");
    assert_int_equal(part_ns("not_traced"), number_at("idle.0.idle_ns"));
    assert_int_equal(number_at("idle.0.unfinished_from_ns"), launched);
    expect("steps.slow.examined", "[{'grew': []}]");
}

TEST(a_stopped_job_has_neither_idle_time_nor_a_slow_step) {
    simulation sim = simulate();
    for (int step = 0; step < 40; step++) {
        enter(&sim, "step");
        compute(&sim, "gemm", 1);
        if (step == 20) {
            plan(tape_put_gap(dict, (tape_gap){sim.in.process, TAPE_GAP_STOPPED}),
                 sim.host + 100 * MS, sim.host + 5 * SECOND, 0);
            sim.host += 5050 * MS;
        }
        leave(&sim);
    }
    report_to_the_end(&sim);
    expect_findings("");
    expect("steps", "{'count': 40, 'slow': {'count': 0}}");
    assert_in_range(part_ns("stopped"), 5040 * MS, 5060 * MS);
    expect_words("in which the job was stopped");
}

TEST(a_job_that_is_stopped_in_the_wait_that_ends_its_step_has_no_slow_step) {
    simulation sim = simulate();
    for (int step = 0; step < 40; step++) {
        run_kernels(&sim, "gemm", 10, MS, 5 * US);
        int64_t began = sim.host;
        sim.host = sim.gpu + (step == 20 ? 5 * SECOND : 10 * US);
        plan(tape_put_sync(dict, (tape_sync){sim.in.thread, sim.in.stream,
                                             .call = text("cuStreamSynchronize")}),
             began, sim.host, 0);
        if (step == 20)
            plan(tape_put_gap(dict, (tape_gap){sim.in.process, TAPE_GAP_STOPPED}), began + 100 * MS,
                 sim.host - 100 * MS, 0);
    }
    report_to_the_end(&sim);
    expect_findings("");
    expect("steps", "{'count': 40, 'slow': {'count': 0}}");
}

TEST(uploading_weights_is_not_waiting_for_data) {
    for (int converts = 0; converts < 2; converts++) {
        simulation sim = simulate_anew();
        for (int layer = 0; layer < 30; layer++) {
            spend(&sim, NULL, 30 * MS);
            copy(&sim, TAPE_HOST_TO_DEVICE, PINNED, 1 << 20, 50 * US);
            run_kernels(&sim, "bfloat16_copy_kernel", converts, 10 * US, US);
        }
        report_plan();
        expect_findings("host_work");
    }
}

static void block_in(simulation *sim, const char *call, int64_t ns) {
    tape_sync site = {sim->in.thread, 0, sim->path, text(call), 0};
    plan(tape_put_sync(dict, site), sim->host, sim->host + ns, 0);
    sim->host += ns;
}

TEST(a_call_that_blocks_is_named_whatever_lies_around_it) {
    simulation sim = simulate();
    for (int step = 0; step < 40; step++) {
        copy(&sim, TAPE_HOST_TO_DEVICE, PINNED, 1 << 20, 50 * US);
        run_kernels(&sim, "gemm", 1, 5 * MS, US);
        copy(&sim, TAPE_DEVICE_TO_HOST, PINNED, 4, US);
        block_in(&sim, "cudaFree", 25 * MS);
        spend(&sim, NULL, 600 * US);
    }
    report_plan();
    expect_findings("synchronisation");
    expect("findings.0.evidence", "{'waited_for': 'call', 'call': 'cudaFree', 'count': 39}");
    assert_in_range(number_at("findings.0.cost_ns"), 39 * 19900 * US, 39 * 20000 * US);
    expect_words("Allocate once");
}

TEST(a_warm_up_without_new_kernels_is_start_up) {
    simulation sim = simulate();
    for (int step = 0; step < 200; step++) {
        run_kernels(&sim, "embed", 1, MS, MS);
        spend(&sim, NULL, step < 30 ? 40 * MS : 0);
        compute(&sim, "gemm", 1);
    }
    report_plan();
    expect_findings("");
    expect("steps.steady.warm_up_steps", "30");
    assert_int_equal(number_at("idle.0.steady.from_ns"), number_at("steps.steady.from_ns"));
}

TEST(a_gap_before_a_new_kernel_in_mid_run_is_no_start_up) {
    simulation sim = simulate();
    for (int step = 0; step < 200; step++) {
        enter(&sim, "step");
        spend(&sim, NULL, step == 25 ? 3 * SECOND : 0);
        compute(&sim, step < 25 ? "gemm" : "wide_gemm", 1);
        leave(&sim);
    }
    report_plan();
    expect_findings("host_work slow_steps");
    assert_int_equal(part_ns("start_up"), 0);
}

TEST(one_gap_does_not_make_a_start_up_of_a_later_period) {
    simulation sim = simulate();
    compute(&sim, "prepare", 2);
    spend(&sim, NULL, 500 * MS);
    run_kernels(&sim, "decode", 100, 50 * US, 50 * US);
    write_plan();
    report_window(15 * MS, INT64_MAX);
    expect_findings("host_work");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REPORT_TEST(a_long_time_around_the_work_comes_before_a_trifle),
        REPORT_TEST(importing_libraries_is_no_stall_but_sleeping_as_long_is),
        REPORT_TEST(a_gpu_is_not_idle_while_unfinished_work_may_run),
        REPORT_TEST(a_stopped_job_has_neither_idle_time_nor_a_slow_step),
        REPORT_TEST(a_job_that_is_stopped_in_the_wait_that_ends_its_step_has_no_slow_step),
        REPORT_TEST(uploading_weights_is_not_waiting_for_data),
        REPORT_TEST(a_call_that_blocks_is_named_whatever_lies_around_it),
        REPORT_TEST(a_warm_up_without_new_kernels_is_start_up),
        REPORT_TEST(a_gap_before_a_new_kernel_in_mid_run_is_no_start_up),
        REPORT_TEST(one_gap_does_not_make_a_start_up_of_a_later_period),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
