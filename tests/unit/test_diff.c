/* Planted regressions are flagged and named, and identical runs are not. */
#include "step_jobs.h"

#include "analysis/scan.h"
#include "output/diff/diff.h"

#define LIMIT 0.05

enum { PAIRS = 20 };

static phrase earlier; /* tape A; `tape` is B */

static void keep_as_a(void) {
    close_writer();
    earlier = words("%s", inside(scratch, "a.tape"));
    remove_tree(earlier.text);
    assert_int_equal(rename(tape, earlier.text), 0);
}

/* Sets `json` and `page`. */
static diff_verdict diff_of(report_request a, report_request b, double limit) {
    close_writer();
    forget_report();
    size_t size = 0;
    diff_page wanted = {diff_build((report_request[]){a, b}, limit, &why),
                        {"a", "b"},
                        10,
                        open_memstream(&page, &size)};
    assert_non_null(wanted.diff);
    diff_write_json(&wanted);
    fclose(wanted.out);
    json = json_loads(page, JSON_REJECT_DUPLICATES, NULL);
    assert_non_null(json);
    free(page);
    wanted.out = open_memstream(&page, &size);
    diff_write_text(&wanted);
    fclose(wanted.out);
    if (getenv("GPUTAPE_SHOW_REPORTS"))
        puts(page);
    assert_fits_a_terminal(page);
    diff_verdict verdict = wanted.diff->verdict;
    diff_free(wanted.diff);
    return verdict;
}

static diff_verdict diff_tapes(const char *a, const char *b, double limit) {
    return diff_of((report_request){&a, 1, 0, INT64_MAX}, (report_request){&b, 1, 0, INT64_MAX},
                   limit);
}

static diff_verdict diff_jobs(job_plan a, job_plan b, double limit) {
    b.seed = ~a.seed;
    simulate(a);
    keep_as_a();
    simulate(b);
    return diff_tapes(earlier.text, tape, limit);
}

static phrase route_to(const char *list, const char *kind, const char *name) {
    size_t i = 0;
    json_t *row = NULL;
    json_array_foreach(at(list), i, row) {
        const char *own = json_string_value(json_object_get(row, "name"));
        if (strcmp(json_string_value(json_object_get(row, "kind")), kind) == 0 &&
            (!name || strcmp(own, name) == 0))
            return words("%s.%zu", list, i);
    }
    fail_msg("no row for %s %s", kind, name);
    return words("%s", "");
}

static void expect_row(const char *list, const char *kind, const char *name, const char *wanted) {
    expect(route_to(list, kind, name).text, wanted);
}

static job_plan annotated(job_plan plan) {
    plan.scope = "step %d";
    plan.inner_scopes = true;
    return plan;
}

static job_plan budgeted(job_plan plan) {
    plan.traced_steps = 12;
    plan.rested_steps = 38;
    return plan;
}

static job_plan troubled(job_plan plan) {
    plan.warm_up = 3;
    plan.stalls = true;
    return plan;
}

static job_plan windowed(job_plan plan) {
    plan.windows.opening = 8;
    plan.windows.steps = 6;
    plan.windows.every = 40;
    plan.windows.overhead = 0.3;
    return plan;
}

static job_plan traced_in_full(job_plan plan) {
    plan.windows.overhead = 0.3;
    return plan;
}

static step_change collection(int step) {
    return (step_change){.load_ns = step % 25 == 24 ? 400 * MILLISECOND : 0};
}

static job_plan sort_of_job(int sort, int steps) {
    job_plan shapes = annotated(gpu_bound(steps));
    shapes.varying_shapes = shapes.side_stream = true;
    shapes.evaluate_every = 40;
    job_plan collecting = gpu_bound(steps);
    collecting.change = collection;
    job_plan all[] = {troubled(gpu_bound(steps)),
                      troubled(annotated(host_bound(steps))),
                      decoding(steps),
                      budgeted(annotated(gpu_bound(2 * steps))),
                      shapes,
                      collecting,
                      windowed(annotated(gpu_bound(steps + 40))),
                      windowed(troubled(annotated(host_bound(steps + 40))))};
    return all[sort];
}

enum { STEADY_SORTS = 4, SORTS = 8 };

/* GPUTAPE_DIFF_PAIRS measures the rates on more of them; it allows 1% of false alarms. */
TEST(identical_runs_are_no_regression) {
    const char *wanted = getenv("GPUTAPE_DIFF_PAIRS");
    int pairs = wanted ? (int)strtol(wanted, NULL, 10) : PAIRS;
    for (int sort = 0; sort < SORTS; sort++) {
        int verdicts[DIFF_NOTHING_TO_COMPARE + 1] = {0};
        for (int pair = 0; pair < pairs; pair++) {
            int place = pair % PAIRS;
            job_plan a = sort_of_job(sort, 20 + 8 * place), b = sort_of_job(sort, 180 - 7 * place);
            a.seed = 100 * sort + place + 1000 * (pair - place);
            verdicts[diff_jobs(a, b, LIMIT)]++;
            expect("per", "'step'");
        }
        print_message("sort %d: %d passed, %d unclear, %d regressed\n", sort,
                      verdicts[DIFF_NO_REGRESSION], verdicts[DIFF_UNCLEAR],
                      verdicts[DIFF_REGRESSION]);
        assert_in_range(pairs - verdicts[DIFF_NO_REGRESSION] - verdicts[DIFF_UNCLEAR], 0,
                        pairs / 100);
    }
}

TEST(five_percent_on_the_gpu_are_flagged) {
    for (int pair = 0; pair < PAIRS; pair++) {
        job_plan a = sort_of_job(pair % STEADY_SORTS, 100),
                 b = sort_of_job(pair % STEADY_SORTS, 60);
        a.seed = pair;
        b.gpu = 1.05;
        assert_int_equal(diff_jobs(a, b, NAN), DIFF_REGRESSION);
        expect_row("overall", "gpu_time", NULL, "{'verdict': 'slower'}");
        assert_int_equal(diff_tapes(earlier.text, tape, 0.04), DIFF_REGRESSION);
        assert_true(diff_tapes(earlier.text, tape, 0.1) < DIFF_REGRESSION);
        assert_true(diff_tapes(tape, earlier.text, LIMIT) < DIFF_REGRESSION);
    }
}

static void copy_fixture(const char *name, double stretch) {
    begin_anew();
    placement placed = {0};
    const char *source = fixture_path(name);
    assert_true(place_tapes(&placed, &(report_request){&source, 1, 0, INT64_MAX}, &why));
    tape_scan *scan = scan_open(&placed, dict);
    for (tape_batch batch; scan_next(scan, &batch);)
        for (const tape_event *event = batch.events; event < batch.events + batch.count; event++)
            if (tape_kind_of(dict, event->site) != TAPE_METRIC)
                add(event->site, llround((double)event->start * stretch),
                    llround((double)event->end * stretch),
                    BOOT + llround((double)event->value * stretch));
    assert_true(scan_close(scan, &why));
    placement_free(&placed);
}

static const struct {
    const char *name;
    int64_t length_ns;
} fixtures[] = {
    {"eager", 368 * MILLISECOND}, {"gpu_bound", 571 * MILLISECOND}, {"graph", 194 * MILLISECOND}};

/* The second half of eager.tape really is 30% slower: its machine was busy. */
TEST(halves_of_the_h100_tapes_are_no_regression) {
    for (size_t i = 0; i < COUNT_OF(fixtures); i++) {
        const char *source = fixture_path(fixtures[i].name);
        report_request first = {&source, 1, 0, fixtures[i].length_ns / 2};
        report_request second = {&source, 1, first.to, INT64_MAX};
        assert_true(diff_of(first, second, NAN) < DIFF_REGRESSION);
        assert_true(diff_of(second, first, NAN) < DIFF_REGRESSION);
    }
}

TEST(five_percent_planted_in_the_h100_tapes_fail_a_limit_of_five) {
    for (size_t i = 0; i < COUNT_OF(fixtures); i++) {
        const char *source = fixture_path(fixtures[i].name), *planted = tape;
        int64_t half = i == 1 ? 0 : fixtures[i].length_ns / 2; /* six steps cannot be halved */
        report_request a = {&source, 1, 0, half ? half : INT64_MAX},
                       b = {&planted, 1, half, INT64_MAX};
        copy_fixture(fixtures[i].name, 1.05);
        assert_int_equal(diff_of(a, b, LIMIT), DIFF_REGRESSION);
        expect_row("overall", "gpu_time", NULL, "{'regressed': true}");
        copy_fixture(fixtures[i].name, 1.03);
        assert_true(diff_of(a, b, LIMIT) < DIFF_REGRESSION);
    }
}

static step_change slower_gemm(__attribute__((unused)) int step) {
    return (step_change){.gemm = 1.08};
}

TEST(one_kernel_is_named_with_its_scope) {
    job_plan a = annotated(gpu_bound(100)), b = annotated(gpu_bound(70));
    b.change = slower_gemm;
    assert_int_equal(diff_jobs(a, b, LIMIT), DIFF_REGRESSION);
    expect("kernels.0", "{'name': 'gemm', 'regressed': true, 'a_calls': 8, 'b_calls': 8}");
    expect("kernels.1.verdict", "'within_noise'");
    expect_row("scopes", "scope_gpu", "step N/forward", "{'verdict': 'slower'}");
    expect_row("scopes", "scope_gpu", "step N/backward", "{'verdict': 'within_noise'}");
    expect_row("overall", "step_time", NULL, "{'regressed': false}");
    assert_contains(json_string_value(at("text")), "kernel gemm +");
}

static step_change slower_load(__attribute__((unused)) int step) {
    return (step_change){.load_ns = 650 * MICROSECOND};
}

TEST(five_percent_on_a_quiet_host_are_flagged_and_on_a_noisy_one_left_open) {
    job_plan a = annotated(host_bound(200)), b = a;
    b.change = slower_load;
    assert_int_equal(diff_jobs(a, a, LIMIT), DIFF_UNCLEAR);
    assert_contains(page, "Cannot tell whether B is 5% slower: ");
    a.steady_host = b.steady_host = true;
    assert_int_equal(diff_jobs(a, a, LIMIT), DIFF_NO_REGRESSION);
    assert_int_equal(diff_jobs(a, b, LIMIT), DIFF_REGRESSION);
    expect_row("overall", "step_time", NULL, "{'regressed': true}");
    expect_row("overall", "gpu_time", NULL, "{'verdict': 'within_noise'}");
    expect_row("scopes", "scope_host", "step N/load", "{'verdict': 'slower'}");
}

static step_change frequent_stall(int step) {
    return (step_change){.load_ns = step % 10 == 5 ? 40 * MILLISECOND : 0};
}

TEST(stalls_that_recur_are_a_regression) {
    job_plan a = gpu_bound(200), b = a;
    b.change = frequent_stall;
    assert_int_equal(diff_jobs(a, b, LIMIT), DIFF_REGRESSION);
    expect("overall", "[{'kind': 'step_time', 'verdict': 'within_noise'},"
                      "{'kind': 'mean_step_time', 'regressed': true}, {'kind': 'tail_step_time'}, "
                      "{'kind': 'gpu_time'}]");
}

static struct {
    int every, from; /* 0: at random, one step in 30 */
    int64_t ns;
    uint64_t seed;
} stall;

static step_change planted_stall(int step) {
    bool due =
        stall.every ? step % stall.every == stall.every - 1 : next_random(&stall.seed) % 30 == 0;
    return (step_change){.load_ns = due && step >= stall.from ? stall.ns : 0};
}

static diff_verdict diff_with_stalls(job_plan plan, int every, int from, int64_t ns) {
    job_plan slower = plan;
    slower.change = planted_stall;
    stall.every = every;
    stall.from = from;
    stall.ns = ns;
    return diff_jobs(plan, slower, LIMIT);
}

/* Each of these triples the time of a job of 20 ms a step. */
TEST(no_pattern_of_stalls_passes_and_most_are_a_regression) {
    static const struct {
        int every, from;
        diff_verdict least;
    } patterns[] = {{2, 0, DIFF_REGRESSION},   {3, 0, DIFF_REGRESSION},  {5, 0, DIFF_REGRESSION},
                    {25, 0, DIFF_REGRESSION},  {50, 0, DIFF_REGRESSION}, {0, 0, DIFF_UNCLEAR},
                    {150, 0, DIFF_UNCLEAR},    {399, 0, DIFF_UNCLEAR},   {1, 200, DIFF_REGRESSION},
                    {1, 360, DIFF_REGRESSION}, {1, 396, DIFF_UNCLEAR},   {10, 200, DIFF_UNCLEAR}};
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        job_plan plan = i % 2 ? annotated(gpu_bound(400)) : gpu_bound(400);
        plan.seed = stall.seed = i;
        int64_t stalls = (400 - patterns[i].from) / (patterns[i].every ? patterns[i].every : 30);
        diff_verdict verdict =
            diff_with_stalls(plan, patterns[i].every, patterns[i].from, 16 * SECOND / stalls);
        if (verdict < patterns[i].least || verdict > DIFF_REGRESSION)
            fail_msg("pattern %zu:\n%s", i, page);
    }
}

TEST(a_longer_tail_is_a_regression_at_nearly_the_same_throughput) {
    assert_int_equal(diff_with_stalls(gpu_bound(1000), 40, 0, 20 * MILLISECOND), DIFF_REGRESSION);
    expect("overall", "[{'regressed': false}, {'regressed': false},"
                      "{'kind': 'tail_step_time', 'regressed': true}, {'regressed': false}]");
}

TEST(a_run_that_lost_its_stalls_passes) {
    diff_with_stalls(gpu_bound(200), 25, 0, 400 * MILLISECOND);
    assert_int_equal(diff_tapes(tape, earlier.text, LIMIT), DIFF_NO_REGRESSION);
}

static double figure_of(const char *list, const char *kind, const char *name, const char *key) {
    return json_number_value(at(words("%s.%s", route_to(list, kind, name).text, key).text));
}

static job_plan quiet_host(int steps) {
    job_plan plan = annotated(host_bound(steps));
    plan.steady_host = true;
    return plan;
}

TEST(detail_windows_are_left_out_of_the_step_times) {
    job_plan a = windowed(quiet_host(300)), b = a;
    b.windows.opening = 140;
    b.windows.every = 16;
    assert_int_equal(diff_jobs(a, b, LIMIT), DIFF_NO_REGRESSION);
    for (int row = 0; row < 3; row++)
        assert_float_equal(json_number_value(at(words("overall.%d.change", row).text)), 0, 0.01);
    expect_row("overall", "step_time", NULL, "{'a_estimated': false, 'b_estimated': false}");
    expect_row("kernels", "kernel", "gemm",
               "{'a_estimated': true, 'b_estimated': true, 'b_calls': 8}");
    expect("notes", "[{'kind': 'estimates', 'run': 'a'}, {'kind': 'estimates', 'run': 'b'}]");
    assert_contains(page, " ~");
    b.gpu = 1.1;
    assert_int_equal(diff_jobs(a, b, LIMIT), DIFF_REGRESSION);
    expect_row("overall", "gpu_time", NULL, "{'regressed': true}");
}

TEST(tracing_is_no_change_of_the_job_between_a_default_tape_and_a_full_one) {
    job_plan a = windowed(quiet_host(400)), b = traced_in_full(quiet_host(200));
    assert_int_equal(diff_jobs(a, b, LIMIT), DIFF_NO_REGRESSION);
    assert_float_equal(figure_of("overall", "mean_step_time", NULL, "change"), 0, 0.01);
    expect_row("overall", "mean_step_time", NULL, "{'a_estimated': true, 'b_estimated': false}");
    expect("notes.0", "{'kind': 'traced_steps', 'run': 'a'}");

    a.change = collection; /* mostly between the windows */
    assert_int_equal(diff_jobs(b, a, LIMIT), DIFF_REGRESSION);
    expect_row("overall", "mean_step_time", NULL, "{'regressed': true}");

    a = windowed(quiet_host(400));
    a.windows.opening = a.windows.steps = 2; /* each of them is at a switch */
    assert_int_equal(diff_jobs(a, b, LIMIT), DIFF_UNCLEAR);
    expect_row("overall", "step_time", NULL, "{'verdict': 'within_noise', 'in_doubt': true}");
    expect("notes.0", "{'kind': 'other_tracing', 'run': 'b'}");
}

/* One kernel a step. Its traced times scatter by 20%, and the estimates repeat the last of them. */
static void write_estimates(uint64_t seed, int traced_steps, bool with_times) {
    begin_anew();
    simulation run = begin_simulation((job_plan){.seed = seed});
    job in = run.in;
    int64_t ns = 0, period = 10 * MILLISECOND;
    add(tape_put_detail_window(dict, (tape_detail_window){.process = in.process}), 0,
        (traced_steps + 1) * period, 0);
    for (int64_t step = 0; step < 300; step++) {
        int64_t now = step * period + 1000;
        bool traced = step <= traced_steps;
        ns = traced ? llround(5e6 * (1 + 0.2 * normal(&run))) : ns;
        tape_kernel site = {in.thread, in.stream, .name = text("k"), .estimated = !traced};
        if (traced || with_times)
            add(tape_put_kernel(dict, site), now, now + ns, BOOT + now);
        else
            add(tape_put_launch(
                    dict, (tape_launch){in.thread, in.stream, 0, site.name, 1, .untraced = 1}),
                now, now, 0);
        add(tape_put_step(dict, (tape_step){in.thread}), (step + 1) * period, (step + 1) * period,
            step);
    }
}

TEST(estimated_times_are_no_surer_than_the_traced_ones) {
    for (uint64_t seed = 0; seed < 12; seed++) {
        write_estimates(seed, seed % 4 ? 10 : 1, seed % 4 != 3);
        keep_as_a();
        write_estimates(seed + 100, 10, true);
        assert_true(diff_tapes(earlier.text, tape, LIMIT) < DIFF_REGRESSION);
        if (seed % 4)
            assert_true(figure_of("overall", "gpu_time", NULL, "noise") > 0.1);
        else
            expect_row("overall", "gpu_time", NULL, "{'verdict': 'too_little_data'}");
        assert_float_equal(figure_of("overall", "gpu_time", NULL, "a_ns"), 5e6, 3e6);
    }
}

static step_change padded(__attribute__((unused)) int step) {
    return (step_change){.extra_kernels = true};
}

TEST(new_and_vanished_kernels_and_scopes) {
    job_plan a = annotated(gpu_bound(50)), b = a;
    b.change = padded;
    b.optimizer = "fused_adam_kernel";
    b.inner_scopes = false;
    diff_jobs(a, b, LIMIT);
    expect_row("kernels", "kernel", "pad", "{'verdict': 'new', 'a_ns': null, 'b_calls': 4}");
    expect_row("kernels", "kernel", a.optimizer, "{'verdict': 'vanished', 'b_ns': null}");
    expect_row("scopes", "scope_host", "step N/load", "{'verdict': 'vanished'}");
    assert_contains(page, "New and vanished kernels");
}

TEST(a_budget_tape_compares_with_a_full_one) {
    job_plan a = annotated(gpu_bound(100)), b = budgeted(annotated(gpu_bound(300)));
    assert_int_equal(diff_jobs(a, b, LIMIT), DIFF_NO_REGRESSION);
    expect_row("kernels", "kernel", "gemm", "{'a_calls': 8, 'b_calls': 8}");
}

TEST(gpu_time_is_that_of_one_process) {
    job_plan a = gpu_bound(40), b = a;
    b.ranks = 4;
    assert_int_equal(diff_jobs(a, b, LIMIT), DIFF_NO_REGRESSION);
    expect_row("overall", "gpu_time", NULL, "{'verdict': 'within_noise'}");
}

static int64_t wild_time(uint64_t *seed) {
    return (int64_t)(next_random(seed) >> (2 + next_random(seed) % 62));
}

static void write_nonsense(uint64_t seed) {
    begin_anew();
    job in = new_job(1);
    tape_ref step = path(0, seed % 2 ? "step" : "loop"), inner = path(step, "inner 1");
    tape_ref sites[] = {kernel(in, inner, "one"),
                        kernel(in, 0, "other"),
                        scope(in, inner),
                        tape_put_copy(dict, (tape_copy){.direction = -7}),
                        tape_put_gap(dict, (tape_gap){in.process, (int64_t)(seed % 6)}),
                        scope(in, step),
                        tape_put_step(dict, (tape_step){in.thread})};
    size_t kinds = 2 + seed % (COUNT_OF(sites) - 1);
    seed = seed * 0x9E3779B97F4A7C15U + 1;
    for (int64_t i = 0, now = 0; i < 400; i++) {
        bool wild = next_random(&seed) % 30 == 0;
        now += (int64_t)(next_random(&seed) % 3) * MILLISECOND;
        int64_t start = wild ? wild_time(&seed) : now;
        add(sites[(size_t)i % kinds], start, start + (wild ? wild_time(&seed) / 2 : i % 3 * 1000),
            wild ? -wild_time(&seed) : BOOT + now);
    }
}

TEST(nonsense_does_no_harm_and_equals_itself) {
    for (uint64_t seed = 0; seed < 60; seed++) {
        write_nonsense(seed);
        report();
        assert_int_not_equal(diff_tapes(tape, tape, 0), DIFF_REGRESSION);
        if (seed)
            diff_tapes(earlier.text, tape, LIMIT);
        keep_as_a();
    }
}

TEST(steps_of_different_size_are_not_compared) {
    job_plan a = gpu_bound(100), b = gpu_bound(30);
    b.batches = 4;
    assert_int_equal(diff_jobs(a, b, LIMIT), DIFF_UNCLEAR);
    assert_contains(page, "it takes longer, but");
    assert_int_equal(diff_tapes(tape, earlier.text, LIMIT), DIFF_NO_REGRESSION);
    expect("per", "'call'");
    expect("notes", "[{'kind': 'other_steps'}]");
}

static void write_without_steps(uint64_t seed, int kernels, int launches, double first_factor) {
    begin_anew();
    simulation run = begin_simulation((job_plan){.seed = seed, .kernel_ns = 50000});
    for (int i = 0; i < launches; i++) {
        int which = uniform(&run) < 0.3 ? 0 : (int)(uniform(&run) * kernels);
        run_kernel(&run, run.in, words("k%d", which).text, which ? 1 : first_factor);
    }
}

TEST(without_steps_calls_are_compared_and_many_kernels_raise_no_alarm) {
    for (int pair = 0; pair < 5; pair++) {
        write_without_steps(pair, 1000, 20000, 1);
        keep_as_a();
        write_without_steps(pair + 100, 1000, 10000, 1);
        assert_int_equal(diff_tapes(earlier.text, tape, NAN), DIFF_NO_REGRESSION);
        assert_null(strstr(page, "slower"));
    }
    write_without_steps(7, 1000, 10000, 1.06);
    assert_int_equal(diff_tapes(earlier.text, tape, LIMIT), DIFF_REGRESSION);
    expect("per", "'call'");
    expect("kernels.0", "{'name': 'k0', 'regressed': true}");
}

TEST(without_steps_a_run_that_stalls_between_its_calls_is_no_pass) {
    write_without_steps(1, 1000, 10000, 1);
    keep_as_a();
    write_without_steps(2, 1000, 10000, 1);
    add(kernel(new_job(100), 0, "k0"), 2 * SECOND, 2 * SECOND + 50000, BOOT + 2 * SECOND);
    assert_int_equal(diff_tapes(earlier.text, tape, LIMIT), DIFF_UNCLEAR);
}

TEST(two_calls_are_too_few_to_tell) {
    write_without_steps(1, 1, 2, 1);
    keep_as_a();
    write_without_steps(2, 1, 2, 2);
    assert_int_equal(diff_tapes(earlier.text, tape, LIMIT), DIFF_UNCLEAR);
    expect("kernels.0", "{'verdict': 'too_little_data', 'noise': null}");
}

TEST(other_jobs_and_gpus_are_pointed_out) {
    assert_int_equal(diff_tapes(fixture_path("graph"), fixture_path("gpu_bound"), LIMIT),
                     DIFF_DIFFERENT_JOBS);
    job_plan a = gpu_bound(30), b = a;
    b.model = "A100 \x1b[2J";
    diff_jobs(a, b, LIMIT);
    expect("notes", "[{'kind': 'other_gpu_model'}]");
    a = b = annotated(a);
    b.prefix = "triton_";
    b.gpu = 1.2;
    assert_int_equal(diff_jobs(a, b, LIMIT), DIFF_REGRESSION);
    begin_anew();
    assert_int_equal(diff_tapes(tape, tape, LIMIT), DIFF_NOTHING_TO_COMPARE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REPORT_TEST(identical_runs_are_no_regression),
        REPORT_TEST(five_percent_on_the_gpu_are_flagged),
        REPORT_TEST(halves_of_the_h100_tapes_are_no_regression),
        REPORT_TEST(five_percent_planted_in_the_h100_tapes_fail_a_limit_of_five),
        REPORT_TEST(one_kernel_is_named_with_its_scope),
        REPORT_TEST(five_percent_on_a_quiet_host_are_flagged_and_on_a_noisy_one_left_open),
        REPORT_TEST(stalls_that_recur_are_a_regression),
        REPORT_TEST(no_pattern_of_stalls_passes_and_most_are_a_regression),
        REPORT_TEST(a_longer_tail_is_a_regression_at_nearly_the_same_throughput),
        REPORT_TEST(a_run_that_lost_its_stalls_passes),
        REPORT_TEST(detail_windows_are_left_out_of_the_step_times),
        REPORT_TEST(tracing_is_no_change_of_the_job_between_a_default_tape_and_a_full_one),
        REPORT_TEST(estimated_times_are_no_surer_than_the_traced_ones),
        REPORT_TEST(new_and_vanished_kernels_and_scopes),
        REPORT_TEST(a_budget_tape_compares_with_a_full_one),
        REPORT_TEST(gpu_time_is_that_of_one_process),
        REPORT_TEST(nonsense_does_no_harm_and_equals_itself),
        REPORT_TEST(steps_of_different_size_are_not_compared),
        REPORT_TEST(without_steps_calls_are_compared_and_many_kernels_raise_no_alarm),
        REPORT_TEST(without_steps_a_run_that_stalls_between_its_calls_is_no_pass),
        REPORT_TEST(two_calls_are_too_few_to_tell),
        REPORT_TEST(other_jobs_and_gpus_are_pointed_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
