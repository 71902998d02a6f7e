/* Idle time on awkward tapes: holes, several processes and devices, and any order of arrival. */
#include "simulated_job.h"

#include "analysis/start_order.h"

static void launch_slowly(simulation *sim, int count) {
    run_kernels(sim, "small", count, 4 * US, 50 * US);
}

static void rest(simulation *sim, tape_gap_reason reason, int64_t ns) {
    plan(tape_put_gap(dict, (tape_gap){sim->in.process, reason}), sim->host, sim->host + ns, -1);
    sim->host += ns;
}

static simulation on_another_gpu(int64_t pid) {
    simulation sim = {.in = new_job(pid)};
    sim.in.device = tape_put_device(
        dict, (tape_device){text(words("GPU-%d", (int)pid).text), .model = text("H100")});
    sim.in.stream = tape_put_stream(dict, (tape_stream){sim.in.process, sim.in.device, 7});
    return sim;
}

TEST(budget_rests_are_not_idle_time_and_scale_the_cost) {
    simulation sim = simulate();
    for (int window = 0; window < 11; window++) {
        if (window)
            rest(&sim, TAPE_GAP_BUDGET, 90 * MS);
        launch_slowly(&sim, 201);
    }
    report_plan();
    expect_findings("launch_bound");
    assert_int_equal(part_ns("launch_bound"), 11 * 200 * 46 * US);
    assert_int_equal(part_ns("not_traced"), 10 * (90 * MS + 46 * US));
    assert_in_range(number_at("findings.0.cost_ns"), 0.919 * (double)sim.host,
                    0.921 * (double)sim.host);
    expect("findings.0.cost_estimated", "true");
    expect_words("1. [~929 ms] Launch-bound");
    expect_words("idle for 101 ms of the 110 ms that were traced (900 ms more were not)");
}

TEST(a_rest_that_ends_the_run_counts_too) {
    simulation sim = simulate();
    launch_slowly(&sim, 2000);
    rest(&sim, TAPE_GAP_BUDGET, 900 * MS);
    report_plan();
    expect("idle.0.steady.rested_ns", "900000000");
    assert_in_range(number_at("findings.0.cost_ns"), 919 * MS, 921 * MS);
}

TEST(a_healthy_job_stays_healthy_across_holes) {
    simulation sim = simulate();
    tape_loss loss = {sim.in.process, text("GPU timings"), text("the rings were full")};
    for (int hole = 0; hole < 5; hole++) {
        run_kernels(&sim, "gemm", 20, MS, MS);
        if (hole < 3)
            rest(&sim, (tape_gap_reason)hole, SECOND);
        else if (hole == 3)
            plan(tape_put_loss(dict, loss), sim.host, sim.host + SECOND, 1000);
        else
            plan(launch(sim.in, 0, "gemm", TAPE_LAUNCH_FINISHED), sim.gpu + MS, sim.gpu + MS, 0);
        sim.host += hole < 3 ? 0 : SECOND;
    }
    run_kernels(&sim, "gemm", 20, MS, MS);
    report_plan();
    expect_findings("");
    expect("idle.0.parts.not_traced.count", "5");
}

TEST(work_whose_launch_was_not_seen_leaves_the_cause_unknown) {
    simulation sim = simulate();
    for (int i = 0; i < 100; i++)
        add(kernel(sim.in, 0, "gemm"), i * 10 * MS, i * 10 * MS + MS, 0);
    report();
    expect_findings("");
    assert_int_equal(part_ns("unknown"), 99 * 9 * MS);
}

TEST(a_gpu_is_not_idle_while_another_process_uses_it) {
    simulation one = simulate(), other = {.in = new_job(2), .host = 10 * MS};
    run_kernels(&one, "gemm", 50, 10 * MS, 20 * MS);
    run_kernels(&other, "gemm", 50, 10 * MS, 20 * MS);
    report_plan();
    expect_findings("");
    expect("idle", "[{'busy_ns': 1000000000, 'idle_ns': 0}]");
}

TEST(nobody_knows_of_a_gpu_while_one_of_its_processes_rests) {
    simulation traced = simulate(), resting = {.in = new_job(2)};
    launch_slowly(&traced, 2000);
    rest(&resting, TAPE_GAP_BUDGET, traced.host);
    launch_slowly(&resting, 1);
    report_plan();
    expect_findings("");
    assert_int_equal(part_ns("not_traced"), number_at("idle.0.idle_ns"));
}

TEST(the_time_between_two_programs_is_start_up) {
    simulation first = simulate(), second = {.in = new_job(2), .host = 10 * SECOND};
    run_kernels(&first, "gemm", 50, MS, US);
    run_kernels(&second, "gemm", 50, MS, US);
    report_plan();
    expect_findings("");
    assert_int_equal(part_ns("start_up"), 10 * SECOND + START_DELAY - first.gpu);
}

TEST(the_worst_of_several_gpus_stands_for_them) {
    simulation healthy = simulate();
    run_kernels(&healthy, "gemm", 100, MS, US);
    for (int pid = 2; pid <= 7; pid++) {
        simulation sim = on_another_gpu(pid);
        launch_slowly(&sim, pid == 4 ? 2001 : 1000);
    }
    report_plan();
    expect_findings("launch_bound");
    expect("findings.0", "{'cost_ns': 92000000, 'evidence': {'device': 'GPU-4', 'pid': 4, "
                         "'devices': 6}}");
    assert_int_equal(json_array_size(at("idle")), 7);
    expect_words("The same was found on 5 more GPUs.");
    expect_words("and 3 GPUs that were less idle");
}

TEST(a_gpu_that_is_used_on_the_side_gets_no_finding) {
    simulation sim = simulate(), side = on_another_gpu(2);
    side.in.thread = sim.in.thread;
    side.in.stream = tape_put_stream(dict, (tape_stream){sim.in.process, side.in.device, 7});
    run_kernels(&sim, "gemm", 1000, MS, US);
    run_kernels(&side, "metric", 10, MS, 100 * MS);
    report_plan();
    expect_findings("");
    expect("idle.1.parts.host_work.ns", "891000000");
}

TEST(the_time_before_the_first_work_is_told) {
    simulation sim = simulate();
    spend(&sim, NULL, 4 * SECOND);
    run_kernels(&sim, "gemm", 1000, MS, US);
    report_plan();
    expect_findings("");
    expect_words("The job also ran for 4.00 s before this GPU's first work.");
}

TEST(a_window_has_its_own_findings) {
    simulation sim = simulate();
    run_kernels(&sim, "small", 100, MS, MS);
    launch_slowly(&sim, 4000);
    write_plan();
    report_window(0, 100 * MS);
    expect_findings("");
    assert_int_equal(number_at("idle.0.busy_ns"), number_at("devices.0.busy_ns"));
    report_window(150 * MS + 7 * US, INT64_MAX);
    expect_findings("launch_bound");
    assert_int_equal(number_at("idle.0.busy_ns"), number_at("devices.0.busy_ns"));
}

TEST(only_the_period_that_the_size_cap_left_is_explained) {
    begin(1 << 20);
    simulation sim = {.in = new_job(1)};
    uint64_t seed = 1;
    for (int pass = 0; pass < 100; pass++) {
        for (int i = 0; i < 4000; i++)
            run_kernels(&sim, "small", 1, 3 * US + (int64_t)(next_random(&seed) % 2000),
                        40 * US + (int64_t)(next_random(&seed) % 20000));
        write_plan();
        commit(writer);
    }
    report();
    expect("detail.summarized", "true");
    expect_findings("launch_bound");
    assert_in_range(number_at("idle.0.from_ns") - number_at("detail.from_ns"), 0, 100 * US);
    assert_int_equal(part_ns("launch_bound"), number_at("idle.0.idle_ns"));
    expect_words(" on cause idle");
}

static void act_at_random(simulation *sim, uint64_t *seed) {
    static const char *const names[] = {"data", "forward", "log"};
    uint64_t choice = next_random(seed);
    int64_t ns = (int64_t)(next_random(seed) % ((uint64_t)1000 << choice / 16 % 12)) + 1;
    const char *name = names[choice / 256 % 3];
    if (choice % 16 < 7)
        run_kernels(sim, name, (int)(choice / 1024 % 4), ns, ns / 3 + 1);
    else if (choice % 16 < 9)
        copy(sim, choice & 1024 ? TAPE_HOST_TO_DEVICE : TAPE_DEVICE_TO_HOST,
             choice & 2048 ? PINNED : PAGEABLE, ns, ns);
    else if (choice % 16 == 9)
        synchronise(sim, "cuStreamSynchronize");
    else if (choice % 16 < 13)
        spend(sim, NULL, 4 * ns);
    else if (choice % 16 == 13 && sim->depth < 4)
        enter(sim, name);
    else if (choice % 16 == 14 && sim->depth)
        sim->host++, leave(sim);
    else if (choice % 1024 == 15)
        rest(sim, TAPE_GAP_BUDGET, ns);
}

/* Two processes with two streams each share a GPU, and a third has its own. */
static void plan_at_random(uint64_t seed) {
    simulation sims[5] = {
        simulate(), {.in = new_job(1)}, {.in = new_job(2)}, {.in = new_job(2)}, on_another_gpu(3)};
    for (int i = 0; i < 5; i++) {
        job *in = &sims[i].in;
        in->stream = tape_put_stream(dict, (tape_stream){in->process, in->device, i});
        in->thread = tape_put_thread(dict, (tape_thread){in->process, i, 0});
        sims[i].host = i * 77;
        for (int action = 0; action < 600; action++)
            act_at_random(&sims[i], &seed);
    }
}

static void shuffle(tape_event *events, size_t count, uint64_t seed) {
    for (size_t i = count; i > 1; i--) {
        size_t other = next_random(&seed) % i;
        tape_event moved = events[i - 1];
        events[i - 1] = events[other];
        events[other] = moved;
    }
}

static json_t *idle_of(const char *uuid) {
    size_t first = strcmp(json_string_value(at("idle.0.device")), uuid) != 0;
    expect(words("devices.%zu.uuid", first).text, words("'%s'", uuid).text);
    int64_t busy = number_at(words("devices.%zu.busy_ns", first).text);
    assert_int_equal(number_at(words("idle.%zu.busy_ns", first).text), busy);
    assert_int_equal(number_at(words("idle.%zu.idle_ns", first).text),
                     number_at(words("devices.%zu.span_ns", first).text) - busy);
    return json_incref(at(words("idle.%zu", first).text));
}

static json_t *idle_at_random(uint64_t seed, bool shuffled) {
    assert_int_equal(remove_tape(NULL) || make_tape(NULL), 0);
    plan_at_random(seed);
    shuffle(planned.items, shuffled ? planned.count : 0, seed);
    report_plan();
    assert_parts_add_up();
    return json_pack("[oo]", idle_of("GPU-1"), idle_of("GPU-3"));
}

TEST(parts_add_up_to_the_totals_in_any_order_of_arrival) {
    for (uint64_t seed = 1; seed <= 25; seed++) {
        json_t *recorded = idle_at_random(seed, false), *shuffled = idle_at_random(seed, true);
        if (!json_equal(recorded, shuffled))
            assert_string_equal(json_dumps(recorded, 0), json_dumps(shuffled, 0));
        json_decref(recorded);
        json_decref(shuffled);
    }
}

enum { MORE_THAN_IS_HELD = 1200000 };

TEST(a_long_run_is_explained_across_its_releases) {
    simulation sim = simulate();
    for (int step = 0; step < MORE_THAN_IS_HELD / 2; step++) {
        run_kernels(&sim, "gemm", 1, 200 * US, US);
        synchronise(&sim, "cuCtxSynchronize");
        spend(&sim, "data", 600 * US);
        write_plan();
    }
    report();
    expect_findings("waiting_for_data");
    expect("idle.0.exact", "true");
    assert_int_equal(part_ns("waiting_for_data"), number_at("idle.0.idle_ns"));
}

TEST(work_that_comes_too_late_is_fitted_to_the_totals_and_marked) {
    simulation sim = simulate();
    launch_slowly(&sim, MORE_THAN_IS_HELD);
    sim.in.stream = tape_put_stream(dict, (tape_stream){sim.in.process, sim.in.device, 8});
    plan(kernel(sim.in, 0, "small"), SECOND, 11 * SECOND, BOOT + SECOND);
    report_plan();
    assert_parts_add_up();
    expect("idle.0.exact", "false");
    assert_int_equal(number_at("idle.0.idle_ns"),
                     number_at("devices.0.span_ns") - number_at("devices.0.busy_ns"));
    expect("findings.0", "{'kind': 'launch_bound', 'cost_estimated': true}");
    assert_in_range(number_at("findings.0.cost_ns"), 45999 * MS, 46001 * MS);
}

TEST(events_that_are_late_by_less_than_a_release_come_out_in_order) {
    enum { COUNT = 20000, PERIOD = 500 };
    static tape_event events[COUNT];
    for (uint64_t lanes = 1; lanes <= 11; lanes += 2) {
        start_order order = {0};
        for (int64_t i = 0; i < COUNT; i++)
            events[i] = (tape_event){.start = i + 1};
        for (size_t at = 123; at + PERIOD <= COUNT; at += PERIOD)
            shuffle(events + at, PERIOD, at + lanes);
        while (order.lanes.count < lanes)
            order_new_lane(&order);
        int64_t expected = 1;
        for (size_t i = 0; i < COUNT; i++) {
            *order_add(&order, (uint32_t)(i % lanes), events[i].start) = events[i];
            if ((i + 1) % PERIOD)
                continue;
            order_release(&order, i + 1 == COUNT);
            for (tape_event next; order_take(&order, &next, 1);)
                assert_int_equal(next.start, expected++);
            assert_true(expected > (int64_t)i - PERIOD);
        }
        assert_int_equal(expected, COUNT + 1);
        order_free(&order);
    }
}

TEST(a_step_whose_first_kernel_lost_its_timing_is_not_slow) {
    simulation sim = simulate();
    for (int step = 0; step < 100; step++) {
        for (int layer = 0; layer < 3; layer++) {
            const phrase name = words("layer %d", layer);
            run_kernels(&sim, name.text, 1, 10 * MS, 10 * MS);
            if (step % 10 == 7)
                planned.items[planned.count - 1] =
                    (tape_event){sim.host - 10 * MS, sim.host - 10 * MS, 0,
                                 launch(sim.in, 0, name.text, TAPE_LAUNCH_FINISHED)};
        }
    }
    report_plan();
    expect_findings("");
    expect("steps", "{'count': 90, 'slow': {'count': 0}}");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REPORT_TEST(budget_rests_are_not_idle_time_and_scale_the_cost),
        REPORT_TEST(a_rest_that_ends_the_run_counts_too),
        REPORT_TEST(a_healthy_job_stays_healthy_across_holes),
        REPORT_TEST(work_whose_launch_was_not_seen_leaves_the_cause_unknown),
        REPORT_TEST(a_gpu_is_not_idle_while_another_process_uses_it),
        REPORT_TEST(nobody_knows_of_a_gpu_while_one_of_its_processes_rests),
        REPORT_TEST(the_time_between_two_programs_is_start_up),
        REPORT_TEST(the_worst_of_several_gpus_stands_for_them),
        REPORT_TEST(a_gpu_that_is_used_on_the_side_gets_no_finding),
        REPORT_TEST(the_time_before_the_first_work_is_told),
        REPORT_TEST(a_window_has_its_own_findings),
        REPORT_TEST(only_the_period_that_the_size_cap_left_is_explained),
        REPORT_TEST(parts_add_up_to_the_totals_in_any_order_of_arrival),
        REPORT_TEST(a_long_run_is_explained_across_its_releases),
        REPORT_TEST(work_that_comes_too_late_is_fitted_to_the_totals_and_marked),
        REPORT_TEST(events_that_are_late_by_less_than_a_release_come_out_in_order),
        REPORT_TEST(a_step_whose_first_kernel_lost_its_timing_is_not_slow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
