/* Tapes of the default mode: estimated work, detail windows, overhead, and the suspects of a hang.
 */
#include "report_fixture.h"

#define MS MILLISECOND

/* As the launch log knows it. */
static tape_ref estimated(job in, tape_ref at, const char *name) {
    tape_kernel fields = *tape_get_kernel(dict, kernel(in, at, name));
    fields.registers = 0;
    fields.estimated = TAPE_MODELLED;
    return tape_put_kernel(dict, fields);
}

static tape_ref window(job in, tape_window_reason reason, window_piece piece) {
    return tape_put_detail_window(dict, (tape_detail_window){in.process, reason,
                                                             piece == WINDOW_SWITCHING,
                                                             piece == WINDOW_CONTINUED});
}

static void add_cost(job in, int64_t start, int64_t end, int64_t ns) {
    add(tape_put_cost(dict, (tape_cost){in.process, TAPE_COST_JOB}), start, end, ns);
}

static job write_two_windows(void) {
    begin(0);
    job in = new_job(1);
    tape_ref step = path(0, "step"), inner = path(step, "inner");
    add(window(in, TAPE_WINDOW_OPENING, WINDOW_BEGUN), 0, 100, 1);
    add(window(in, TAPE_WINDOW_OPENING, WINDOW_CONTINUED), 100, 200, 2);
    add(window(in, TAPE_WINDOW_OPENING, WINDOW_SWITCHING), 200, 230, 30);
    add(window(in, TAPE_WINDOW_ASKED, WINDOW_BEGUN), 900, 1000, 4);
    add(kernel(in, inner, "gemm"), 10, 50, 0);
    add(kernel(in, step, "init"), 100, 200, 0);
    add(estimated(in, inner, "gemm"), 300, 310, 0);
    add(estimated(in, inner, "gemm"), 400, 650, 0);
    add(estimated(in, 0, "sampled"), 700, 750, 0);
    add(tape_put_copy(dict, (tape_copy){in.thread, in.stream, 0, 0, TAPE_HOST_TO_DEVICE, 0, 64,
                                        TAPE_MODELLED}),
        800, 808, 0);
    add(tape_put_memset(dict, (tape_memset){in.thread, in.stream, .bytes = 4}), 900, 902, 0);
    return in;
}

TEST(totals_cover_the_whole_run_and_say_what_is_estimated) {
    write_two_windows();
    report();
    expect("kernels.0", "{'name': 'gemm', 'count': 3, 'total_ns': 300, 'mean_ns': 100, "
                        "'traced_count': 1, 'traced_ns': 40, 'min_ns': 40, 'max_ns': 40, "
                        "'estimated_count': 3, 'estimated_total_ns': 300, 'registers': 32}");
    expect("kernels.1", "{'name': 'init', 'traced_ns': 100, 'estimated_total_ns': null}");
    expect("kernels.2", "{'name': 'sampled', 'traced_count': 0, 'min_ns': null, 'max_ns': null, "
                        "'grid': [4, 1, 1], 'registers': null, 'static_shared': null}");
    expect("transfers", "[{'total_ns': 8, 'traced_count': 0, 'estimated_bytes': 64}]");
    expect("memsets", "{'traced_count': 1, 'estimated_count': null}");
    expect("scopes", "[{'gpu_ns': 400, 'traced_gpu_ns': 140, 'estimated_gpu_ns': 400}, "
                     "{'kernels': 3, 'traced_kernels': 1}]");
    expect("devices", "[{'busy_ns': 460, 'estimated_busy_ns': 460, 'busy_exact': false}]");
    expect("budget", "{'traced_time_share': 0.3, 'traced_kernel_share': 0.4, 'windows': "
                     "{'count': 2, 'total_ns': 300, 'overhead_ns': 37, 'longest_hold_ns': 30, "
                     "'by_reason': {'opening': {'count': 1, 'total_ns': 200}, "
                     "'scheduled': {'count': 0}, 'asked': {'count': 1}}}}");
    assert_contains(page, "every launch was counted; 2 detail windows traced 30.0% of the time");
    assert_contains(page, "~300 ns");
    assert_contains(page, "~460 ns");
    assert_null(strstr(page, "~40 ns"));
    assert_null(strstr(page, "whole run"));
}

TEST(a_period_inside_a_window_reads_like_a_full_recording) {
    write_two_windows();
    report_window(0, 200);
    expect("budget", "null");
    expect("devices", "[{'busy_exact': true, 'estimated_busy_ns': null}]");
    assert_null(strchr(page, '~'));
    assert_null(strstr(page, "detail window"));
    report_window(300, 800);
    expect("budget", "{'traced_time_share': 0, 'windows': {'count': 0}}");
    assert_contains(page, "no detail window traced this period");
    report_window(150, 800);
    expect("budget.windows", "{'count': 1, 'total_ns': 50}");
}

TEST(an_untraced_launch_has_no_time_and_is_no_loss) {
    job in = write_two_windows();
    add(tape_put_launch(dict, (tape_launch){in.thread, in.stream, 0, text("new"), 1,
                                            TAPE_LAUNCH_FINISHED, .untraced = 1}),
        850, 850, 0);
    report();
    expect("kernels.3", "{'name': 'new', 'count': 0, 'untimed': 1, 'total_ns': null}");
    expect("loss.untimed_kernels", "0");
    expect("budget.untraced_kernels", "1");
    assert_contains(page, "nothing was lost");
    assert_contains(page, "1 kernel has no time");
    assert_null(strstr(page, "Some data was lost"));
}

TEST(the_size_cap_keeps_the_estimated_part_and_the_windows) {
    enum { KERNELS = 400000 };
    begin(TAPE_MIN_CAP);
    unsigned short seed[3] = {0};
    int64_t traced_ns = 0;
    for (int64_t i = 0; i < KERNELS; i += 1000) {
        dict = tape_writer_dict(writer);
        job in = new_job(1);
        tape_ref sites[] = {estimated(in, 0, "a"), kernel(in, 0, "a")};
        add(window(in, TAPE_WINDOW_SCHEDULED, WINDOW_BEGUN), i * MS, (i + 10) * MS, 5);
        for (int64_t n = i; n < i + 1000; n++) {
            int64_t start = n * MS + nrand48(seed) % 400000, ns = nrand48(seed) % 400000;
            add(sites[n < i + 10], start, start + ns, 0);
            traced_ns += n < i + 10 ? ns : 0;
        }
        commit(writer);
    }
    report();
    expect("detail.summarized", "true");
    expect("kernels", "[{'count': 400000, 'traced_count': 4000, 'registers': 32}]");
    assert_int_equal(number_at("kernels.0.traced_ns"), traced_ns);
    expect("budget.windows", "{'count': 400, 'overhead_ns': 2000}");
}

TEST(occupancy_counts_estimated_launches_as_their_traced_likes) {
    begin(0);
    job in = new_job(1);
    in.device = tape_put_device(
        dict, (tape_device){text("GPU-1"), text("H100"), 9, 0, 132, 2048, 65536, 233472, 1024});
    in.stream = tape_put_stream(dict, (tape_stream){in.process, in.device, 7});
    for (int64_t i = 0; i < 100; i++)
        add(i ? estimated(in, 0, "small") : kernel(in, 0, "small"), i * MS, (i + 1) * MS, 0);
    report();
    if (json_is_null(at("kernels.0.occupancy")))
        skip(); /* built without CUDA's headers */
    expect("findings", "[{'kind': 'small_grid', 'evidence': {'count': 100, 'registers': 32}}]");
}

/* After 4 s of start-up, 200 steps of 10 ms, each with a kernel of `kernel_ns`. */
static job write_steps(int64_t kernel_ns) {
    begin(0);
    job in = new_job(1);
    for (int64_t i = 0; i <= 200; i++) {
        int64_t start = 4 * SECOND + i * 10 * MS;
        add(tape_put_step(dict, (tape_step){in.thread}), start, start, i);
        if (i < 200)
            add(kernel(in, 0, "a"), start, start + kernel_ns, BOOT + start);
    }
    return in;
}

static void expect_step_share(double share) {
    assert_float_equal(json_real_value(at("cost.job.step_share")), share, share / 50);
}

TEST(overhead_is_a_share_of_a_steady_step_however_long_start_up_is) {
    job in = write_steps(MS);
    add_cost(in, 0, 5 * SECOND, 30 * MS);
    add_cost(in, 0, 5 * SECOND, 10 * MS);
    add_cost(in, 5 * SECOND, 10 * SECOND, 40 * MS);
    report();
    expect("cost.job", "{'ns': 80000000, 'share': 0.008, 'step_basis': 'step'}");
    expect_step_share(0.04);
    assert_contains(page, "overhead: gputape adds about 400 us to a steady step, 4.0% of it");
    report_window(4500 * MS, INT64_MAX);
    expect_step_share(0.04);
    report_window(4500 * MS, 5500 * MS);
    expect("cost.job", "{'step_share': null, 'step_basis': null}");
}

TEST(a_window_in_start_up_is_no_overhead_of_a_step) {
    job in = write_steps(MS);
    add(window(in, TAPE_WINDOW_OPENING, WINDOW_SWITCHING), SECOND, 1300 * MS, 300 * MS);
    add(window(in, TAPE_WINDOW_SCHEDULED, WINDOW_BEGUN), 4500 * MS, 4600 * MS, 6 * MS);
    add_cost(in, 0, 5 * SECOND, 308 * MS);
    add_cost(in, 5 * SECOND, 6 * SECOND, 2 * MS);
    report();
    expect_step_share(0.005);
}

TEST(host_time_costs_a_step_no_more_than_its_gpu_waits) {
    job in = write_steps(9950 * MICROSECOND);
    add_cost(in, 0, 6 * SECOND, 200 * MS);
    report();
    expect_step_share(0.005);
}

TEST(without_steps_overhead_is_a_share_of_the_gpu_work) {
    begin(0);
    job in = new_job(1);
    add(kernel(in, 0, "first"), 4 * SECOND, 4100 * MS, 0);
    add(kernel(in, 0, "second"), 4400 * MS, 4500 * MS, 0);
    add_cost(in, 0, 5 * SECOND, 5 * MS);
    report();
    expect("cost.job", "{'step_basis': 'gpu_work', 'step_share': 0.01, 'step_ns': null}");
    assert_contains(page, "overhead: about 1.0% of the period of GPU work");
}

static void add_hang(job in, int64_t at, const char *prefix, int suspects,
                     tape_launch_state state) {
    for (int i = 0; i < suspects; i++)
        add(tape_put_launch(dict, (tape_launch){in.thread, in.stream, 0,
                                                text(words("%s_%d", prefix, i).text), 1,
                                                .untraced = 1, .hang_suspect = 1}),
            at + i, at + i, 0);
    add(tape_put_hang(dict,
                      (tape_hang){in.process, in.stream, .state = state, .suspects = suspects}),
        at, at + SECOND, 0);
}

TEST(a_hang_has_all_its_suspects_and_no_others) {
    begin(0);
    job many = new_job(1), few = new_job(2);
    add_hang(many, 0, "slow", 20, TAPE_LAUNCH_FINISHED);
    add_hang(few, 0, "slow", 20, TAPE_LAUNCH_FINISHED);
    add_hang(many, 2 * SECOND, "stuck", 32, TAPE_LAUNCH_UNFINISHED);
    add_hang(few, 3 * SECOND, "spin", 2, TAPE_LAUNCH_UNFINISHED);
    report();
    assert_int_equal(json_array_size(at("findings.0.evidence.suspects")), 32);
    expect("findings.0.evidence.suspects.0.name", "'stuck_0'");
    expect("findings.1.evidence",
           "{'name': null, 'suspects': [{'name': 'spin_0'}, {'name': 'spin_1'}]}");
    assert_contains(json_string_value(at("findings.1.text")), "these 2 kernels: spin_0, spin_1");
    expect("budget.untraced_kernels", "74");
    expect("omitted", "[]");
    assert_contains(page, "it is one of these 32 kernels:");
    assert_contains(page, "stuck_31, launched at");
    assert_null(strstr(page, "slow_19, launched at"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REPORT_TEST(totals_cover_the_whole_run_and_say_what_is_estimated),
        REPORT_TEST(a_period_inside_a_window_reads_like_a_full_recording),
        REPORT_TEST(an_untraced_launch_has_no_time_and_is_no_loss),
        REPORT_TEST(the_size_cap_keeps_the_estimated_part_and_the_windows),
        REPORT_TEST(occupancy_counts_estimated_launches_as_their_traced_likes),
        REPORT_TEST(overhead_is_a_share_of_a_steady_step_however_long_start_up_is),
        REPORT_TEST(a_window_in_start_up_is_no_overhead_of_a_step),
        REPORT_TEST(host_time_costs_a_step_no_more_than_its_gpu_waits),
        REPORT_TEST(without_steps_overhead_is_a_share_of_the_gpu_work),
        REPORT_TEST(a_hang_has_all_its_suspects_and_no_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
