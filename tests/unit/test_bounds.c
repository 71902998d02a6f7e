/* Verdicts from hardware counters, on tapes with planted causes. */
#include "report_fixture.h"

#include "analysis/counter_slices.h"

#define PERIOD (500 * MICROSECOND)

typedef struct {
    int permille[HARDWARE_METRICS];
} load;

static const load streaming = {{990, 100, 0, 900}}, multiplying = {{990, 300, 850, 250}},
                  adding = {{990, 920, 0, 50}}, waiting = {{400, 50, 0, 100}}, idle = {{0}};

static void sample(job in, int64_t first, int64_t count, load taken) {
    for (int i = 0; i < HARDWARE_METRICS; i++) {
        tape_ref site = tape_put_metric(
            dict, (tape_metric){text("box"), in.device, .metric = FIRST_HARDWARE_METRIC + i});
        for (int64_t n = first; n < first + count; n++)
            add(site, n * PERIOD, (n + 1) * PERIOD, taken.permille[i]);
    }
}

static void run(job in, tape_ref at, const char *name, int64_t first, int64_t count, load taken) {
    add(kernel(in, at, name), first * PERIOD, (first + count) * PERIOD, 0);
    sample(in, first, count, taken);
}

static job start(void) {
    begin(0);
    return new_job(1);
}

static void each_kernel_gets_its_cause(void **state) {
    (void)state;
    job in = start();
    run(in, 0, "copy", 0, 40, streaming);
    run(in, 0, "gemm", 40, 30, multiplying);
    run(in, 0, "fma", 70, 20, adding);
    run(in, 0, "chase", 90, 10, waiting);
    run(in, 0, "brief", 100, 4, streaming);
    report();
    expect("bounds", "{'period_ns': 500000, 'samples': 104, 'kernels': ["
                     "{'name': 'copy', 'verdict': 'memory_bound', 'samples': 40, 'own_share': 1,"
                     " 'percent': {'dram_bandwidth_use': 90, 'sm_issue': 10}},"
                     "{'verdict': 'compute_bound'}, {'verdict': 'compute_bound'},"
                     "{'verdict': 'neither'},"
                     "{'verdict': null, 'why_none': 'too_few_samples',"
                     " 'percent': {'dram_bandwidth_use': null}}]}");
    assert_non_null(strstr(page, "What limits the kernels"));
    report_window(40 * PERIOD, 70 * PERIOD);
    expect("bounds", "{'samples': 30}");
}

static void estimated_work_is_not_joined_to_samples(void **state) {
    (void)state;
    job in = start();
    run(in, 0, "gemm", 0, 30, multiplying);
    tape_kernel guessed = *tape_get_kernel(dict, kernel(in, 0, "gemm"));
    guessed.estimated = TAPE_MODELLED;
    add(tape_put_kernel(dict, guessed), 30 * PERIOD, 330 * PERIOD, 0);
    sample(in, 30, 300, streaming);
    add(kernel(in, 0, "beside_it"), 100 * PERIOD, 200 * PERIOD, 0);
    report();
    expect("bounds.kernels", "[{'verdict': 'compute_bound', 'samples': 30}, {'verdict': null}]");
}

static void short_kernels_get_no_verdict_but_their_scope_does(void **state) {
    (void)state;
    job in = start();
    tape_ref step = path(0, "step"), inner[] = {path(step, "a"), path(step, "b")};
    for (int64_t i = 0; i < 1000; i++)
        add(kernel(in, inner[i % 2], i % 2 ? "odd" : "even"), i * PERIOD / 50,
            (i + 1) * PERIOD / 50, 0);
    sample(in, 0, 20, streaming);
    report();
    expect("bounds.kernels", "[{'why_none': 'too_short'}, {'why_none': 'too_short'}]");
    expect("bounds.scopes", "[{'path': 'step', 'verdict': 'memory_bound', 'own_share': 1},"
                            "{'verdict': null}, {'verdict': null}]");
}

static void a_short_kernel_is_judged_only_back_to_back(void **state) {
    (void)state;
    job in = start();
    for (int64_t i = 0; i < 500; i++) {
        add(kernel(in, 0, "dense"), i * PERIOD / 50, (i + 1) * PERIOD / 50, 0);
        add(kernel(in, 0, "sparse"), (500 + i) * PERIOD / 50, (1001 + 2 * i) * PERIOD / 100, 0);
    }
    sample(in, 0, 10, streaming);
    sample(in, 10, 10, waiting);
    report();
    expect("bounds.kernels", "[{'verdict': 'memory_bound'}, {'why_none': 'too_short'}]");
}

static void work_of_another_process_takes_the_verdict_away(void **state) {
    (void)state;
    job in = start(), other = new_job(2);
    run(in, 0, "gemm", 0, 100, streaming);
    add(kernel(other, 0, "copy"), 0, 90 * PERIOD, 0);
    report();
    expect("bounds.kernels", "[{'why_none': 'overlapped', 'samples': 10, 'own_share': 0.1},"
                             "{'why_none': 'overlapped', 'samples': 0}]");
}

static void two_limits_are_mixed_and_not_their_mean(void **state) {
    (void)state;
    job in = start();
    run(in, path(0, "step"), "copy", 0, 20, streaming);
    run(in, path(0, "step"), "fma", 20, 20, adding);
    report();
    expect("bounds.scopes", "[{'verdict': 'mixed', 'samples_by_verdict': "
                            "{'memory_bound': 20, 'compute_bound': 20, 'neither': 0}}]");
}

static void samples_of_an_idle_gpu_judge_nothing(void **state) {
    (void)state;
    run(start(), 0, "elsewhere", 0, 50, idle);
    report();
    expect("bounds.kernels", "[{'why_none': 'contradicted', 'samples': 0}]");
}

static void a_long_run_is_thinned_and_keeps_its_verdict(void **state) {
    (void)state;
    job in = start();
    for (int64_t first = 0; first <= MOST_SLICES; first += 1 << 14) {
        run(in, 0, "copy", first, 1 << 14, streaming);
        commit(writer);
    }
    report();
    assert_in_range(number_at("bounds.samples"), MOST_SLICES / 2, MOST_SLICES * 3 / 4);
    expect("bounds.kernels", "[{'verdict': 'memory_bound', 'own_share': 1}]");
}

static void measures_and_means_outlast_the_size_cap(void **state) {
    (void)state;
    begin(TAPE_MIN_CAP);
    job in = new_job(1);
    tape_measure site = {in.process, in.device, text("copy"), 7, 16, text("sectors")};
    add(tape_put_measure(dict, site), 0, 0, 320);
    add(tape_put_measure(dict, site), 1, 1, 80);
    unsigned seed = 1;
    for (int64_t first = 0; first < 600000; first += 10000) {
        for (int64_t n = first; n < first + 10000; n++)
            add(kernel(in, 0, "noise"), n * PERIOD, n * PERIOD + rand_r(&seed) % PERIOD, 0);
        sample(in, first, 10, streaming);
        commit(writer);
    }
    report();
    expect("detail", "{'summarized': true}");
    expect("metrics.3", "{'name': 'dram_bandwidth_use', 'samples': 600, 'mean': 90}");
    tape_report *made =
        report_build(&(report_request){(const char *[]){tape}, 1, 0, INT64_MAX}, &why);
    assert_int_equal(made->measured.count, 1);
    const measured_instruction *kept = made->measured.items->instructions.items;
    assert_int_equal(kept->offset, 16);
    assert_int_equal(kept->counts[MEASURE_SECTORS], 400);
    report_free(made);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REPORT_TEST(each_kernel_gets_its_cause),
        REPORT_TEST(estimated_work_is_not_joined_to_samples),
        REPORT_TEST(short_kernels_get_no_verdict_but_their_scope_does),
        REPORT_TEST(a_short_kernel_is_judged_only_back_to_back),
        REPORT_TEST(work_of_another_process_takes_the_verdict_away),
        REPORT_TEST(two_limits_are_mixed_and_not_their_mean),
        REPORT_TEST(samples_of_an_idle_gpu_judge_nothing),
        REPORT_TEST(a_long_run_is_thinned_and_keeps_its_verdict),
        REPORT_TEST(measures_and_means_outlast_the_size_cap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
