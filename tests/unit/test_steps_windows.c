/* Steps on a tape with detail windows, and kernels that turn slower in mid-run. */
#include "step_jobs.h"

static job_plan with_windows(job_plan plan, int opening) {
    plan.windows.opening = opening;
    plan.windows.steps = 6;
    plan.windows.every = 100;
    plan.windows.overhead = 0.4;
    plan.steady_host = true;
    return plan;
}

TEST(a_window_is_no_warm_up_slow_step_or_slowdown) {
    for (int variant = 0; variant < 8; variant++) {
        job_plan plan = with_windows(host_bound(600), (int[]){3, 60, 250, 420}[variant / 2]);
        plan.marks = variant % 2;
        report_simulated(plan);
        expect("steps", "{'count': 600, 'steady': {'warm_up_steps': 0}, 'slow': {'count': 0},"
                        "'slowdown': null}");
        assert_in_range(number_at("steps.p99_ns"), 12 * MILLISECOND, 15 * MILLISECOND);
    }
}

static step_change stall_in_a_window(int step) {
    return (step_change){.load_ns = step == 203 ? 400 * MILLISECOND : 0};
}

TEST(a_stall_in_a_window_is_the_jobs_own) {
    job_plan plan = with_windows(host_bound(400), 60);
    plan.marks = true;
    plan.change = stall_in_a_window;
    report_simulated(plan);
    expect("steps.slow", "{'count': 1, 'examined': [{'step': 203}]}");
    plan = with_windows(gpu_bound(300), 300);
    plan.marks = true;
    plan.change = stall_in_a_window;
    report_simulated(plan);
    expect("steps.slow", "{'count': 1, 'examined': [{'step': 203}]}");
    assert_true(focus_on("slow_steps"));
}

static step_change slower_host(int step) {
    return (step_change){.host = step >= 330 ? 1.3 : 1};
}

TEST(a_slowdown_between_windows_is_found) {
    job_plan plan = with_windows(host_bound(600), 120);
    plan.marks = true;
    plan.change = slower_host;
    report_simulated(plan);
    expect("steps", "{'slowdown': {'step': 330, 'recovered': false}, 'slow': {'count': 0}}");
}

TEST(untraced_launches_hide_no_step) {
    begin(0);
    simulation run = begin_simulation((job_plan){.kernel_ns = MILLISECOND, .launch_ns = 10000});
    run.estimating = true;
    for (int step = 0; step < 100; step++) {
        for (int place = 0; place < 8; place++) {
            const phrase name = words("kernel %d", place);
            tape_launch untraced = {run.in.thread, run.in.stream, .name = text(name.text),
                                    .is_kernel = 1, .untraced = 1};
            if (place == step % 8)
                add(tape_put_launch(dict, untraced), run.host + 1, run.host + 1, 0);
            else
                run_kernel(&run, run.in, name.text, 1);
        }
    }
    report();
    expect("steps", "{'count': 100, 'steady': {'count': 99}, 'slow': {'count': 0}}");
}

static step_change slower_gemm(int step) {
    return (step_change){.gemm = step >= 450 ? 1.3 : 1};
}

static void expect_slower_gemm(job_plan plan, double dating_error) {
    plan.change = slower_gemm;
    report_simulated(plan);
    double onset = 0.5 * (double)number_at("duration_ns");
    assert_true(focus_on("kernel_slowdown"));
    expect("evidence", "{'kernel': 'gemm', 'to_ns': null, 'kernels': 1}");
    assert_in_range(number_at("evidence.from_ns"), onset * (1 - dating_error),
                    onset * (1 + dating_error));
    double cost = 450 * 8 * 2 * 0.3 * (double)plan.kernel_ns;
    assert_in_range(number_at("cost_ns"), cost * (1 - dating_error), cost * (1 + dating_error));
}

TEST(a_slower_kernel_is_found_although_no_step_grows) {
    expect_slower_gemm(host_bound(900), 0.07);
    expect_slower_gemm(with_windows(host_bound(900), 20), 0.12);
}

TEST(a_slowdown_names_a_kernel_only_from_traced_times) {
    job_plan plan = gpu_bound(900);
    plan.change = slower_gemm;
    report_simulated(plan);
    expect("findings", "[{'kind': 'slowdown'}]");
    report_simulated(with_windows(plan, 20));
    expect("steps.slowdown.grew", "[{'kind': 'gpu_busy'}]");
    assert_true(focus_on("kernel_slowdown"));
}

typedef double kernel_size(int token, int layer);

/* Launch-bound, with one grid for every size. */
static bool finds_slower(kernel_size *size, tape_timing timing, int seed) {
    begin_anew();
    simulation run = begin_simulation(
        (job_plan){.seed = 2 * (uint64_t)seed + 1, .kernel_ns = 20000, .launch_ns = 200000});
    tape_kernel site = {run.in.thread, run.in.stream, .name = text("attend"), .grid_x = 132};
    for (int token = 0; token < 2000; token++) {
        bool in_window = !seed || token % (131 + 17 * seed) < 4;
        run.estimating = !in_window || timing != TAPE_TRACED;
        for (int layer = 0; layer < 4; layer++) {
            site.estimated = in_window ? timing : TAPE_MODELLED;
            run_kernel(&run, run.in, "norm", 0.2);
            run_work(&run, tape_put_kernel(dict, site), 20000 * size(token, layer));
        }
    }
    report();
    return focus_on("kernel_slowdown");
}

static double many_requests(int token, int layer) {
    return 1 + layer + token % 150 / 40.0;
}

static double two_requests(int token, int layer) {
    return 1 + layer + token % 1000 / 200.0;
}

static double one_request(int token, int layer) {
    return 1 + layer + token / 500.0;
}

static double slower_mixture(int token, int layer) {
    return (1 + layer * layer) * (token >= 1000 ? 1.3 : 1);
}

static double slower_for_a_while(int token, int layer) {
    return slower_mixture(token >= 1400 ? 0 : token + 400, layer);
}

TEST(attention_that_grows_with_its_request_is_no_slower_kernel) {
    for (int seed = 0; seed < 12; seed++) {
        assert_false(finds_slower(many_requests, TAPE_TRACED, seed));
        assert_false(finds_slower(two_requests, TAPE_TRACED, seed));
        assert_false(finds_slower(one_request, TAPE_TRACED, seed));
    }
}

TEST(a_kernel_of_many_shapes_is_judged_by_measured_times_alone) {
    for (int seed = 0; seed < 8; seed++) {
        assert_true(finds_slower(slower_mixture, TAPE_TRACED, seed));
        assert_true(finds_slower(slower_mixture, TAPE_SAMPLED, seed));
    }
    assert_false(finds_slower(slower_mixture, TAPE_MODELLED, 0));
    assert_true(finds_slower(slower_for_a_while, TAPE_TRACED, 0));
    assert_in_range(number_at("evidence.to_ns"), 2150 * MILLISECOND, 2330 * MILLISECOND);
}

typedef struct {
    int steps, from; /* there is a window every 700 steps */
    double gemm, others, scatter;
} kernel_change;

static bool finds_change(kernel_change change) {
    begin_anew();
    simulation run =
        begin_simulation((job_plan){.seed = 1, .kernel_ns = 20000, .launch_ns = 200000});
    for (int step = 0; step < change.steps; step++) {
        bool changed = step >= change.from;
        run.estimating = step % 700 >= 3;
        for (int layer = 0; layer < 4; layer++) {
            double spike = layer ? 1 : 1 + change.scatter;
            run_kernel(&run, run.in, "norm", changed ? change.others : 1);
            run_kernel(&run, run.in, "gemm", changed ? change.gemm * spike : 1);
            run_kernel(&run, run.in, "gelu", changed ? change.others : 1);
        }
    }
    report();
    return focus_on("kernel_slowdown");
}

TEST(one_window_shows_a_slower_kernel_if_its_runs_agree_and_the_others_are_unchanged) {
    assert_true(finds_change((kernel_change){2000, 1000, 1.3, 1, 0}));
    expect("evidence", "{'kernel': 'gemm', 'to_ns': null, 'kernels': 1}");
    assert_true(finds_change((kernel_change){2000, 300, 1.3, 1, 0}));
    assert_false(finds_change((kernel_change){2000, 1000, 1.3, 1.3, 0}));
    assert_false(finds_change((kernel_change){2000, 1000, 1, 1, 3}));
    assert_false(finds_change((kernel_change){1000, 300, 1.3, 1, 0})); /* it may be growing */
}

/* Traced at first, and from then on only sampled. */
static bool finds_in_samples(int64_t traced_ns, int64_t sampled_ns) {
    begin_anew();
    job in = new_job(1);
    for (int64_t i = 0; i < 10000; i++) {
        tape_kernel site = {in.thread, in.stream, .name = text("gemm"),
                            .estimated = i < 4000  ? TAPE_TRACED
                                         : i % 100 ? TAPE_MODELLED
                                                   : TAPE_SAMPLED};
        add(tape_put_kernel(dict, site), i * MILLISECOND,
            i * MILLISECOND + (i < 4000 ? traced_ns : sampled_ns), BOOT + i * MILLISECOND);
    }
    report();
    return focus_on("kernel_slowdown");
}

TEST(samples_are_compared_with_a_window_beyond_their_error) {
    assert_true(finds_in_samples(40000, 52000));
    assert_false(finds_in_samples(10000, 13500));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REPORT_TEST(a_window_is_no_warm_up_slow_step_or_slowdown),
        REPORT_TEST(a_stall_in_a_window_is_the_jobs_own),
        REPORT_TEST(a_slowdown_between_windows_is_found),
        REPORT_TEST(untraced_launches_hide_no_step),
        REPORT_TEST(a_slower_kernel_is_found_although_no_step_grows),
        REPORT_TEST(a_slowdown_names_a_kernel_only_from_traced_times),
        REPORT_TEST(attention_that_grows_with_its_request_is_no_slower_kernel),
        REPORT_TEST(a_kernel_of_many_shapes_is_judged_by_measured_times_alone),
        REPORT_TEST(
            one_window_shows_a_slower_kernel_if_its_runs_agree_and_the_others_are_unchanged),
        REPORT_TEST(samples_are_compared_with_a_window_beyond_their_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
