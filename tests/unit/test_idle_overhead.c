/* Idle time that gputape caused, and that of work whose times are estimates. */
#include "simulated_job.h"

#include "analysis/idle/overhead.h"

/* An imported trace has no such event. */
static simulation simulate_recording(void) {
    simulation sim = simulate();
    plan(tape_put_cost(dict, (tape_cost){sim.in.process, TAPE_COST_JOB}), 0, MS, 1);
    return sim;
}

static tape_ref work_site(const simulation *sim, bool in_graph, tape_timing timing) {
    return tape_put_kernel(dict, (tape_kernel){sim->in.thread, sim->in.stream, 0, in_graph,
                                               text("small"), .estimated = timing});
}

static void launch_all(simulation *sim, tape_timing timing, int count, int64_t ns, int64_t pace) {
    for (int i = 0; i < count; i++, sim->host += pace)
        enqueue(sim, work_site(sim, false, timing), ns);
}

/* Its launch call takes a microsecond for each of 200 nodes. */
static void decode(simulation *sim, int64_t host_ns) {
    for (int token = 0; token < 300; token++) {
        sim->gpu = sim->host + 200 * US;
        for (int node = 0; node < 200; node++)
            enqueue(sim, work_site(sim, true, TAPE_TRACED), 10 * US);
        sim->host += 200 * US;
        read_back(sim, PINNED);
        sim->host += host_ns;
    }
}

TEST(the_launch_call_of_a_traced_graph_is_not_the_jobs_wait) {
    simulation sim = simulate_recording();
    decode(&sim, 10 * US);
    report_plan();
    expect_findings("");
    assert_in_range(part_ns("gputape_overhead"), 299 * 230 * US, 300 * 240 * US);
    expect_words("gputape overhead ~");
}

TEST(the_rest_of_a_gap_is_the_jobs) {
    simulation sim = simulate_recording();
    decode(&sim, 400 * US);
    report_plan();
    expect_findings("synchronisation");
    assert_in_range(number_at("findings.0.cost_ns"), 299 * 400 * US, 300 * 415 * US);
}

TEST(an_imported_trace_has_no_overhead_of_ours) {
    simulation sim = simulate();
    decode(&sim, 10 * US);
    report_plan();
    expect_findings("synchronisation");
    assert_int_equal(part_ns("gputape_overhead"), 0);
}

TEST(a_launch_explains_no_more_than_it_costs_nor_than_its_gap) {
    simulation sim = simulate_recording();
    launch_all(&sim, TAPE_TRACED, 10000, 18 * US, 20 * US);
    report_plan();
    expect_findings("");
    assert_int_equal(part_ns("gputape_overhead"), number_at("idle.0.idle_ns"));
    assert_int_equal(remove_tape(NULL) || make_tape(NULL), 0);
    sim = simulate_recording();
    launch_all(&sim, TAPE_TRACED, 10000, 4 * US, 50 * US);
    report_plan();
    expect_findings("launch_bound");
    assert_in_range(part_ns("gputape_overhead"), 9999 * FRAMEWORK_LAUNCH_OVERHEAD,
                    10000 * FRAMEWORK_LAUNCH_OVERHEAD);
}

TEST(estimated_work_has_no_overhead_and_gives_estimates) {
    simulation sim = simulate_recording();
    launch_all(&sim, TAPE_MODELLED, 10000, 4 * US, 50 * US);
    report_plan();
    expect_findings("launch_bound");
    expect("findings.0", "{'cost_ns': 459954000, 'cost_estimated': true}");
    expect("idle.0", "{'estimated': true, 'parts': {'gputape_overhead': {'ns': 0}}}");
    expect_words("launch bound ~460 ms");
}

TEST(the_cost_of_the_launch_log_is_ours) {
    simulation sim = simulate();
    launch_all(&sim, TAPE_MODELLED, 10000, 4 * US, 50 * US);
    plan(tape_put_cost(dict, (tape_cost){sim.in.process, TAPE_COST_JOB}), 0, sim.host, 2 * MS);
    report_plan();
    assert_in_range(part_ns("gputape_overhead"), 2 * MS - US, 2 * MS);
}

TEST(a_graph_that_starts_long_after_its_launch_was_held_back) {
    simulation sim = simulate_recording();
    for (int token = 0; token < 300; token++) {
        sim.gpu = sim.host + 6 * MS;
        for (int node = 0; node < 200; node++)
            enqueue(&sim, work_site(&sim, true, TAPE_TRACED), 10 * US);
        sim.host += 200 * US;
        read_back(&sim, PINNED);
    }
    report_plan();
    expect_findings("held_back");
}

TEST(a_switch_is_ours_and_so_is_the_lead_that_it_took) {
    simulation sim = simulate_recording();
    tape_ref held =
        tape_put_detail_window(dict, (tape_detail_window){sim.in.process, .switching = 1});
    for (int step = 0; step < 40; step++) {
        launch_all(&sim, TAPE_MODELLED, 10, MS, 10 * US);
        int64_t began = sim.host;
        sim.host = sim.gpu + 9 * MS;
        plan(held, began, sim.host, sim.host - began);
        launch_all(&sim, TAPE_MODELLED, 100, 4 * US, 50 * US);
    }
    report_plan();
    expect_findings("");
    assert_int_equal(part_ns("gputape_overhead") + part_ns("between_kernels"),
                     number_at("idle.0.idle_ns"));
}

static void queue_tiny_kernels(simulation *sim, int64_t traced_ns) {
    launch_all(sim, TAPE_TRACED, 1, MS, US);
    launch_all(sim, TAPE_TRACED, 2000, traced_ns, US);
    launch_all(sim, TAPE_MODELLED, 30000, 2 * US, US);
    report_plan();
}

TEST(modelled_gaps_are_a_finding_only_if_traced_ones_agree) {
    simulation sim = simulate_recording();
    queue_tiny_kernels(&sim, 20 * US);
    expect_findings("");
    assert_int_equal(remove_tape(NULL) || make_tape(NULL), 0);
    sim = simulate_recording();
    queue_tiny_kernels(&sim, 2 * US);
    expect_findings("tiny_kernels");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REPORT_TEST(the_launch_call_of_a_traced_graph_is_not_the_jobs_wait),
        REPORT_TEST(the_rest_of_a_gap_is_the_jobs),
        REPORT_TEST(an_imported_trace_has_no_overhead_of_ours),
        REPORT_TEST(a_launch_explains_no_more_than_it_costs_nor_than_its_gap),
        REPORT_TEST(estimated_work_has_no_overhead_and_gives_estimates),
        REPORT_TEST(the_cost_of_the_launch_log_is_ours),
        REPORT_TEST(a_graph_that_starts_long_after_its_launch_was_held_back),
        REPORT_TEST(a_switch_is_ours_and_so_is_the_lead_that_it_took),
        REPORT_TEST(modelled_gaps_are_a_finding_only_if_traced_ones_agree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
