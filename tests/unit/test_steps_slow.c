/* Slow steps and slowdowns: planted ones are found with their cause, and noise is not. */
#include "step_jobs.h"

#include <glob.h>

static int64_t growth_of(const char *kind, const char *name) {
    size_t i = 0;
    json_t *part = NULL;
    json_array_foreach(at("evidence.grew"), i, part) {
        const char *own = json_string_value(json_object_get(part, "name"));
        if (strcmp(json_string_value(json_object_get(part, "kind")), kind) == 0 &&
            (!name || strcmp(own, name) == 0))
            return json_integer_value(json_object_get(part, "ns")) -
                   json_integer_value(json_object_get(part, "typical_ns"));
    }
    return 0;
}

static step_change slow_load(int step) {
    return (step_change){.load_ns = step % 25 == 20 ? 100 * MILLISECOND : 0};
}

TEST(a_slow_loader_is_named_with_its_steps) {
    job_plan plan = gpu_bound(200);
    plan.scope = "ProfilerStep#%d";
    plan.inner_scopes = true;
    plan.change = slow_load;
    report_simulated(plan);
    expect("steps.slow", "{'count': 8, 'every': 25}");
    assert_contains(page, "8 slow steps, one in every 25,");
    assert_true(focus_on("slow_steps"));
    assert_in_range(number_at("cost_ns"), 790 * MILLISECOND, 810 * MILLISECOND);
    assert_int_equal(number_at("evidence.step") % 25, 20);
    assert_in_range(growth_of("scope", "ProfilerStep#N/load"), 99 * MILLISECOND, 101 * MILLISECOND);
    assert_in_range(growth_of("gpu_idle", NULL), 99 * MILLISECOND, 101 * MILLISECOND);
    assert_int_equal(json_array_size(at("evidence.grew")), 2);
}

static step_change one_slow_copy(int step) {
    return (step_change){.copy_ns = step == 31 ? 300 * MILLISECOND : 0};
}

TEST(the_window_of_a_slow_step_holds_its_cause) {
    job_plan plan = gpu_bound(60);
    plan.change = one_slow_copy;
    report_simulated(plan);
    assert_true(focus_on("slow_steps"));
    expect("evidence", "{'step': 31, 'slow_steps': 1}");
    assert_in_range(growth_of("copies", "host_to_device"), 285 * MILLISECOND, 315 * MILLISECOND);
    char *rest = strstr(json_string_value(at("next_step")), "--from ");
    double from = strtod(rest + strlen("--from "), &rest);
    double to = strtod(rest + strlen("s --to "), NULL);
    report_window((int64_t)(from * SECOND), (int64_t)(to * SECOND));
    assert_in_range(number_at("transfers.0.total_ns"), 285 * MILLISECOND, 315 * MILLISECOND);
    assert_in_range(number_at("transfers.0.count"), 1, 2);
}

static step_change slower_gemm(int step) {
    return (step_change){.gemm = step >= 120 ? 1.3 : 1};
}

TEST(a_slowdown_has_its_step_and_its_kernel) {
    for (int marks = 0; marks < 2; marks++) {
        job_plan plan = gpu_bound(200);
        plan.marks = marks;
        plan.warm_up = 3;
        plan.stalls = true;
        plan.change = slower_gemm;
        report_simulated(plan);
        assert_true(focus_on("slowdown"));
        expect("evidence", "{'step': 120, 'gradual': false, 'recovered': false}");
        int64_t planted = 8 * 2 * plan.kernel_ns * 3 / 10;
        assert_in_range(number_at("evidence.after_ns") - number_at("evidence.before_ns"),
                        planted * 0.9, planted * 1.1);
        assert_in_range(growth_of("kernel", "gemm"), planted * 0.9, planted * 1.1);
        assert_in_range(number_at("cost_ns"), planted * 72, planted * 88);
    }
}

static void report_two_speeds(int64_t first_ns, bool uses_gpu) {
    begin(0);
    job in = new_job(1);
    for (int64_t step = 0, now = 0; step < 40; step++) {
        int64_t end = now + (step < 20 ? first_ns * (1 + step % 3) : 20 * MILLISECOND);
        add(scope(in, path(0, "step")), now, end, 0);
        if (uses_gpu)
            add(kernel(in, 0, "gemm"), step * 10 * MILLISECOND, (step + 1) * 10 * MILLISECOND,
                BOOT + now);
        now = end;
    }
    report();
}

TEST(a_great_slowdown_needs_no_long_run_before_it) {
    report_two_speeds(MILLISECOND, false);
    expect("steps.slowdown", "{'step': 20, 'recovered': false}");
    assert_true(focus_on("slowdown"));
}

TEST(steps_that_fill_a_queue_are_not_the_usual_ones) {
    report_two_speeds(MILLISECOND, true);
    expect("steps.slowdown", "null");
    report_two_speeds(10 * MICROSECOND, false);
    expect("steps.slowdown", "null");
}

static step_change later_pause(int step) {
    return (step_change){.load_ns = step >= 120 ? 8 * MILLISECOND : MILLISECOND};
}

TEST(a_slowdown_comes_before_the_idle_time_that_it_causes) {
    job_plan plan = gpu_bound(200);
    plan.change = later_pause;
    report_simulated(plan);
    expect("findings.0.kind", "'slowdown'");
    assert_true(number_at("findings.1.cost_ns") > number_at("findings.0.cost_ns"));
}

static step_change leak(int step) {
    return (step_change){.load_ns = larger(step - 150, 0) * 40 * MICROSECOND};
}

TEST(a_gradual_slowdown_is_dated_from_its_onset) {
    job_plan plan = gpu_bound(400);
    plan.marks = plan.inner_scopes = true;
    plan.change = leak;
    report_simulated(plan);
    assert_true(focus_on("slowdown"));
    expect("evidence.gradual", "true");
    assert_in_range(number_at("evidence.step"), 130, 170);
    assert_true(growth_of("scope", "load") > 7 * MILLISECOND);
}

static step_change busy_host(int step) {
    return (step_change){.host = step >= 200 && step < 350 ? 2 : 1};
}

TEST(a_slowdown_that_ended_is_one_period_and_not_many_slow_steps) {
    job_plan plan = host_bound(500);
    plan.marks = true;
    plan.change = busy_host;
    report_simulated(plan);
    assert_false(focus_on("slow_steps"));
    assert_true(focus_on("slowdown"));
    expect("evidence", "{'step': 200, 'last_step': 349, 'recovered': true}");
}

static step_change slow_start(int step) {
    return (step_change){.gemm = step < 40 ? 1.5 : 1};
}

TEST(warm_up_is_no_slowdown) {
    job_plan plan = gpu_bound(200);
    plan.scope = "step";
    plan.warm_up = 3;
    report_simulated(plan);
    expect("steps", "{'steady': {'warm_up_steps': 3, 'count': 197}, 'slow': {'count': 0},"
                    "'slowdown': null}");
    plan.warm_up = 0;
    plan.change = slow_start;
    report_simulated(plan);
    expect("steps", "{'steady': {'warm_up_steps': 40}, 'slow': {'count': 0}, 'slowdown': null}");
}

TEST(an_evaluation_is_more_work_and_no_finding) {
    job_plan plan = gpu_bound(100);
    plan.marks = true;
    plan.evaluate_every = 20;
    report_simulated(plan);
    expect("steps.slow", "{'count': 4, 'every': 20}");
    expect("steps.slow.examined.0", "{'more_work': true, 'catching_up': false}");
    assert_false(focus_on("slow_steps"));
}

/* The host's steps are short while the GPU's queue fills, and after each wait for the GPU. */
TEST(a_host_that_runs_ahead_has_no_slow_steps) {
    for (int wait_every = 10; wait_every <= 1000; wait_every *= 10) {
        begin_anew();
        simulation run = begin_simulation(decoding(1));
        for (int step = 0; step < 3000; step++) {
            run.host = larger(run.host + 150 * MICROSECOND, run.gpu - SECOND);
            run_forward(&run);
            if (step % wait_every == wait_every - 1 && wait_every < 1000)
                run.host = run.gpu;
            add(tape_put_step(dict, (tape_step){run.in.thread}), run.host, run.host, step);
        }
        report();
        expect("steps", "{'host_ran_ahead': true, 'slow': {'count': 0}, 'slowdown': null}");
        assert_in_range(number_at("steps.p50_ns"), 940 * MICROSECOND, 965 * MICROSECOND);
        assert_false(focus_on("slowdown") || focus_on("slow_steps"));
    }
}

TEST(noise_is_no_finding) {
    for (int seed = 0; seed < 30; seed++) {
        job_plan plans[] = {host_bound(20 + 25 * seed), gpu_bound(20 + 5 * seed), decoding(300)};
        job_plan plan = plans[seed % 3];
        plan.seed = seed;
        plan.marks = seed % 2;
        plan.varying_shapes = seed % 4 == 1;
        plan.warm_up = seed % 5;
        plan.traced_steps = 20;
        plan.rested_steps = seed % 7 == 3 ? 60 : 0;
        report_simulated(plan);
        assert_true(number_at("steps.count") > 0);
        if (focus_on("slowdown") || focus_on("slow_steps"))
            fail_msg("seed %d: %s", seed, json_string_value(at("text")));
    }
}

TEST(absurd_times_and_numbers_do_no_harm) {
    begin(0);
    job in = new_job(1);
    for (int64_t i = 0; i < 40; i++)
        add(scope(in, path(0, words("step 9999999999999999999999%lld \x1b[2J", (long long)i).text)),
            i, i == 30 ? INT64_MAX - BOOT : i + 1, 0);
    report();
    expect("steps.source", "'scope'");
}

TEST(a_scope_of_any_name_stays_the_step_through_a_great_slowdown) {
    begin(0);
    job in = new_job(1);
    for (int64_t step = 0, now = 0; step < 200; step++) {
        int64_t began = now;
        now += (step < 120 ? 10 : 40) * MILLISECOND;
        add(scope(in, path(0, "serve")), began, now, 0);
    }
    report();
    expect("findings", "[{'kind': 'slowdown', 'evidence': {'step': 120}}]");
}

static void run_steps(simulation *run, int count) {
    for (int step = 0; step < count; step++) {
        draw_noise(run, step);
        run_step(run, step);
        if (step % 50 == 49)
            commit(writer);
    }
}

TEST(a_live_tape_has_the_steps_so_far) {
    for (int marks = 0; marks < 2; marks++) {
        job_plan plan = gpu_bound(60);
        plan.marks = marks;
        begin_anew();
        simulation run = begin_simulation(plan);
        run_steps(&run, plan.steps);
        run_forward(&run);
        commit(writer);
        tape_writer *still_open = writer;
        writer = NULL;
        report();
        tape_writer_close(still_open);
        expect("steps", "{'slow': {'count': 0}, 'slowdown': null}");
        assert_int_equal(number_at("steps.count"), marks ? 60 : 61);
        assert_in_range(number_at("steps.p99_ns"), 19 * MILLISECOND, 21 * MILLISECOND);
    }
}

TEST(under_the_size_cap_the_steps_that_remain_are_judged) {
    for (int marks = 0; marks < 2; marks++) {
        job_plan plan = gpu_bound(6000);
        plan.marks = marks;
        plan.change = slow_load;
        remove_tree(tape);
        assert_true(tape_create(tape, &why));
        begin(1 << 20);
        simulation run = begin_simulation(plan);
        run_steps(&run, plan.steps);
        report();
        expect("detail.summarized", "true");
        expect("steps",
               "{'slow': {'every': 25}, 'slowdown': null, 'steady': {'warm_up_steps': 0}}");
        int64_t left = (run.gpu - number_at("detail.from_ns")) / number_at("steps.steady.mean_ns");
        assert_in_range(number_at("steps.steady.count"), left - 5, left + 5);
        assert_in_range(number_at("steps.steady.typical_ns"), 19 * MILLISECOND, 21 * MILLISECOND);
        assert_in_range(number_at("steps.count"), marks ? 6000 : left - 5, marks ? 6000 : left + 5);
    }
}

TEST(what_a_damaged_tape_lacks_is_no_slow_step) {
    job_plan plan = gpu_bound(3000);
    plan.marks = true;
    begin(4 << 20);
    simulation run = begin_simulation(plan);
    run_steps(&run, plan.steps);
    close_writer();
    glob_t segments;
    assert_int_equal(glob(words("%s/*.seg*", tape).text, 0, NULL, &segments), 0);
    assert_true(segments.gl_pathc >= 3);
    assert_int_equal(unlink(segments.gl_pathv[1]), 0);
    globfree(&segments);
    report();
    expect("loss.damaged_segments", "1");
    assert_false(focus_on("slow_steps"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REPORT_TEST(a_slow_loader_is_named_with_its_steps),
        REPORT_TEST(the_window_of_a_slow_step_holds_its_cause),
        REPORT_TEST(a_slowdown_has_its_step_and_its_kernel),
        REPORT_TEST(a_great_slowdown_needs_no_long_run_before_it),
        REPORT_TEST(steps_that_fill_a_queue_are_not_the_usual_ones),
        REPORT_TEST(a_slowdown_comes_before_the_idle_time_that_it_causes),
        REPORT_TEST(a_gradual_slowdown_is_dated_from_its_onset),
        REPORT_TEST(a_slowdown_that_ended_is_one_period_and_not_many_slow_steps),
        REPORT_TEST(warm_up_is_no_slowdown),
        REPORT_TEST(an_evaluation_is_more_work_and_no_finding),
        REPORT_TEST(a_host_that_runs_ahead_has_no_slow_steps),
        REPORT_TEST(noise_is_no_finding),
        REPORT_TEST(absurd_times_and_numbers_do_no_harm),
        REPORT_TEST(a_scope_of_any_name_stays_the_step_through_a_great_slowdown),
        REPORT_TEST(a_live_tape_has_the_steps_so_far),
        REPORT_TEST(under_the_size_cap_the_steps_that_remain_are_judged),
        REPORT_TEST(what_a_damaged_tape_lacks_is_no_slow_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
