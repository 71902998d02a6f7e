#include "report_fixture.h"

#include "output/top.h"

static void show(int columns, int rows) {
    close_writer();
    forget_report();
    recent_report recent = recent_build(tape, 5 * SECOND, &why);
    assert_non_null(recent.report);
    size_t size = 0;
    FILE *out = open_memstream(&page, &size);
    top_write(recent.report, (top_status){"/x/t.tape", true, NULL},
              (frame_shape){columns, rows, false}, out);
    fclose(out);
    report_free(recent.report);
}

/* Runs of spaces count as one. */
static void expect_line(const char *expected) {
    char *squeezed = allocate(strlen(page) + 2, 1), *end = squeezed;
    *end++ = '\n';
    for (const char *at = page; *at; at++)
        if (*at != ' ' || at[1] != ' ')
            *end++ = *at;
    if (!strstr(squeezed, words("\n%s\n", expected).text))
        assert_string_equal(page, expected);
    free(squeezed);
}

static void reading_of(job in, tape_metric_id metric, int64_t at, int64_t value) {
    add(tape_put_metric(dict, (tape_metric){text("box"), in.device, 0, metric, 0}), at, at, value);
}

/* A minute of ten steps a second. In its first half another kernel ran. */
static job train(void) {
    begin(0);
    job in = new_job(5);
    tape_ref step = path(0, "step");
    for (int64_t at = 0; at < 60 * SECOND; at += 100 * MILLISECOND) {
        const char *name = at < 30 * SECOND ? "warm_up" : "_Z4gemmPf";
        add(scope(in, step), at, at + 80 * MILLISECOND, 0);
        add(kernel(in, step, name), at, at + 30 * MILLISECOND, 0);
        add(kernel(in, step, "relu"), at + 30 * MILLISECOND, at + 35 * MILLISECOND, 0);
        add(kernel(in, step, "relu"), at + 40 * MILLISECOND, at + 45 * MILLISECOND, 0);
        reading_of(in, METRIC_GPU_USE, at, at < 59 * SECOND ? 100 : 410);
        reading_of(in, METRIC_GPU_MEMORY, at, INT64_C(3) << 30);
        reading_of(in, METRIC_GPU_POWER, at, 250000);
        reading_of(in, METRIC_GPU_THROTTLE, at, at < 59 * SECOND ? 0 : THROTTLE_THERMAL);
    }
    end_job(in, 60 * SECOND, TAPE_RUNNING, 0);
    return in;
}

static void add_troubles(job in, const char *name) {
    tape_ref outer = path(0, "epoch"), inner = path(outer, name);
    add(tape_put_scope(dict, (tape_scope){in.thread, outer, 0, true, false}), 0, 60 * SECOND, 0);
    add(tape_put_scope(dict, (tape_scope){in.thread, inner, 0, true, false}), 20 * SECOND,
        60 * SECOND, 0);
    tape_hang hang = {in.process, in.stream, .name = text(name), .state = TAPE_LAUNCH_UNFINISHED};
    add(tape_put_hang(dict, hang), 20 * SECOND, 60 * SECOND, 0);
    tape_ref loss = tape_put_loss(dict, (tape_loss){in.process, text("scopes"), text(name)});
    add(loss, SECOND, SECOND, 7);
    add(loss, 58 * SECOND, 58 * SECOND, 1200);
}

static void estimates_are_marked_and_suspects_named(void **state) {
    (void)state;
    job in = train();
    tape_kernel guessed = *tape_get_kernel(dict, kernel(in, 0, "scan"));
    guessed.estimated = TAPE_MODELLED;
    for (int64_t at = 55 * SECOND; at < 60 * SECOND; at += 100 * MILLISECOND)
        add(tape_put_kernel(dict, guessed), at + 50 * MILLISECOND, at + 60 * MILLISECOND, 0);
    for (int i = 0; i < 2; i++)
        add(tape_put_launch(dict, (tape_launch){in.thread, in.stream, 0, text(i ? "b" : "a"), 1,
                                                .hang_suspect = 1}),
            20 * SECOND + i, 20 * SECOND + i, 0);
    add(tape_put_hang(dict, (tape_hang){in.process, in.stream, .suspects = 2}), 20 * SECOND,
        60 * SECOND, 0);
    show(100, 40);
    expect_line("scan ~20.0% 10 ~10.0 ms");
    expect_line("gemm ~60.0% 10 30.0 ms");
    expect_line("HANG: it is one of these 2 kernels: a, b");
    assert_contains(page, "~50.0%");
}

static void rates_and_shares_are_of_the_last_seconds(void **state) {
    (void)state;
    train();
    show(100, 40);
    expect_line("t.tape: running for 1.00 min, 1 process; the last 5.00 s");
    expect_line("GPU-1 H100 41% 40.0% 3.00 GiB - 250 W -");
    expect_line(" throttled: thermal 20.0% of the time");
    expect_line("gemm 75.0% 10 30.0 ms");
    expect_line("relu 25.0% 20 5.00 ms");
    expect_line("step 80.0% 40.0% 10 80.0 ms");
    assert_null(strstr(page, "warm_up"));
}

static void hangs_drops_and_open_scopes_are_shown(void **state) {
    (void)state;
    add_troubles(train(), "spin");
    show(100, 40);
    expect_line("HANG: pid 5: spin on stream 7 had not finished after 40.0 s");
    expect_line("DROPPED: 1,200 scopes: spin");
    expect_line("epoch/spin 40.0 s 5 5");
    assert_null(strstr(strstr(page, "Open now"), "epoch "));
}

static void unknown_is_not_zero_and_a_rest_is_no_alarm(void **state) {
    (void)state;
    begin(0);
    job in = new_job(5);
    add(kernel(in, 0, "early"), 0, SECOND, 0);
    reading_of(in, METRIC_GPU_USE, 59 * SECOND, 1000);
    add_troubles(in, "spin");
    add(tape_put_loss(dict, (tape_loss){in.process, text("copies"), text("odd")}), 59 * SECOND,
        59 * SECOND, 0);
    add(tape_put_gap(dict, (tape_gap){in.process, TAPE_GAP_PAUSED}), 58 * SECOND, 59 * SECOND, 0);
    end_job(in, 60 * SECOND, TAPE_RUNNING, 0);
    show(100, 40);
    expect_line("GPU-1 H100 100% - - - - -");
    expect_line("DROPPED: some copies: odd");
    expect_line("paused, as asked, for 1.00 s");
}

static void assert_fits(int columns, int rows) {
    for (const char *line = page, *end; (end = strchr(line, '\n')); line = end + 1) {
        assert_in_range(columns_of(words("%.*s", (int)(end - line), line).text), 0, columns);
        assert_true(rows-- > 0);
        for (const char *at = line; at < end; at++)
            assert_true((unsigned char)*at >= ' ');
    }
}

static void any_names_fit_any_terminal(void **state) {
    (void)state;
    job in = train();
    phrase odd = words("\033]0;x\a\n\xff");
    for (int i = 0; i < 300; i++) {
        add_words(&odd, "\xe6\xbc\xa2%d", i % 10);
        add(kernel(in, path(0, odd.text), odd.text), 59 * SECOND, 59 * SECOND + i + 1, 0);
    }
    add_troubles(in, odd.text);
    for (int columns = 1; columns <= 400; columns += 1 + columns / 2) {
        for (int rows = 1; rows < 100; rows += 1 + rows) {
            show(columns, rows);
            assert_fits(columns, rows);
        }
    }
    show(80, 40);
    assert_non_null(strstr(page, "\\x1b]0;x"));
    assert_non_null(strstr(page, "\nand 29"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REPORT_TEST(estimates_are_marked_and_suspects_named),
        REPORT_TEST(rates_and_shares_are_of_the_last_seconds),
        REPORT_TEST(hangs_drops_and_open_scopes_are_shown),
        REPORT_TEST(unknown_is_not_zero_and_a_rest_is_no_alarm),
        REPORT_TEST(any_names_fit_any_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
