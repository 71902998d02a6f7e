/* Endings, hangs, faults and losses, and the report's inputs and outputs. */
#include "report_fixture.h"

#include "output/destination.h"

static tape_ref hang(job in, const char *name, tape_launch_state state) {
    return tape_put_hang(dict,
                         (tape_hang){in.process, in.stream, path(0, "step"), text(name), state,
                                     in.thread, path(0, "wait"), text("cuCtxSynchronize"), 0});
}

TEST(healthy_processes_take_a_line_and_give_no_findings) {
    begin(0);
    for (int pid = 1; pid <= 50; pid++) {
        end_job(new_job(pid), 5, TAPE_RUNNING, 0);
        end_job(new_job(pid), 9, TAPE_EXITED, 0);
    }
    end_job(new_job(51), 9, TAPE_EXECED, 0);
    end_job(new_job(52), 9, TAPE_END_UNKNOWN, 0);
    add(hang(new_job(1), "slow", TAPE_LAUNCH_UNFINISHED), 1, 4, 0);
    add(hang(new_job(1), "slow", TAPE_LAUNCH_FINISHED), 1, 6, 0);
    report();
    expect("findings", "[]");
    expect("processes.0", "{'pid': 1, 'rank': null, 'end': {'kind': 'exit', 'code': 0}}");
    expect("processes.50.end", "{'kind': 'unknown', 'code': null, 'replaced_by_exec': true}");
    assert_contains(page, "50 processes exited with status 0");
    assert_contains(page, "nothing was lost");
}

TEST(a_killed_process_shows_what_it_was_doing) {
    begin(0);
    job in = new_job(1);
    tape_ref step = path(0, "step"), inner = path(step, "backward");
    add(tape_put_label(dict, (tape_label){in.process, TAPE_LABEL_STREAM, 7, 0, 0, text("compute")}),
        0, 0, 0);
    add(tape_put_label(dict, (tape_label){in.process, TAPE_LABEL_THREAD, 1, 0, 0, text("trainer")}),
        0, 0, 0);
    add(tape_put_scope(dict, (tape_scope){in.thread, step, 0, 1, 0}), 1, 50000, 0);
    add(tape_put_scope(dict, (tape_scope){in.thread, inner, 0, 1, 0}), 2, 50000, 0);
    add(tape_put_sync(dict,
                      (tape_sync){in.thread, in.stream, inner, text("cuStreamSynchronize"), 1}),
        20000, 50000, 0);
    add(launch(in, inner, "done", TAPE_LAUNCH_TIMED), 3, 3, 0);
    add(launch(in, inner, "stuck", TAPE_LAUNCH_UNFINISHED), 4, 4, 0);
    for (int i = 0; i < 10000; i++)
        add(launch(in, inner, "queued", TAPE_LAUNCH_UNFINISHED), 5 + i, 5 + i, 0);
    add(launch(in, inner, "newest", TAPE_LAUNCH_UNKNOWN), 15000, 15000, 0);
    add(tape_put_life(dict, (tape_life){in.process, TAPE_SIGNALLED, 9, 1}), 0, 50000, 0);
    report();
    expect(
        "findings",
        "[{'kind': 'death', 'evidence': {'end': {'signal': 'SIGKILL', 'out_of_memory': true}}}]");
    expect("in_flight.0", "{'name': 'stuck', 'pid': 1, 'stream': 7, 'scope': 'step/backward', "
                          "'certainty': 'unfinished'}");
    expect("in_flight.32", "{'name': 'newest', 'certainty': 'unknown'}");
    expect("last_launches.0", "{'name': 'done', 'certainty': 'finished'}");
    expect("omitted", "[{'kind': 'launch', 'stream': 7, 'count': 9969}]");
    expect("loss.untimed_kernels", "10002");
    expect("waits", "[{'call': 'cuStreamSynchronize', 'age_ns': 30000}]");
    assert_contains(page, "killed by SIGKILL (out of memory)");
    assert_contains(page, "thread 1 \"trainer\" was in scope step/backward");
    assert_contains(page, "last launches on stream 7 \"compute\"");
    assert_contains(page, "unfinished  stuck");
    assert_contains(page, "9,995 more launches");
}

TEST(hangs_faults_and_rules_are_named) {
    begin(0);
    job in = new_job(1);
    add(hang(in, "_Z4spinv", TAPE_LAUNCH_UNFINISHED), 10, 20, 0);
    add(hang(in, "_Z4spinv", TAPE_LAUNCH_UNFINISHED), 10, 90, 0);
    add(tape_put_fault(dict,
                       (tape_fault){in.thread, 0, 700, text("illegal address"), text("cuMemFree")}),
        95, 95, 0);
    add(tape_put_launch(dict, (tape_launch){in.thread, in.stream, path(0, "step"), text("wild"), 1,
                                            0, 1, .suspect = 1}),
        92, 92, 0);
    add(launch(in, 0, "innocent", TAPE_LAUNCH_TIMED), 91, 91, 0);
    add(tape_put_trigger(
            dict, (tape_trigger){in.thread, path(0, "step"), text("step>5ns"), text("s.tape")}),
        1, 9, 5);
    end_job(in, 100, TAPE_RUNNING, 0);
    report();
    expect("findings", "[{'kind': 'fault', 'evidence': {'code': 700, 'suspects': [{'name': 'wild', "
                       "'scope': 'step'}]}}, "
                       "{'kind': 'hang', 'evidence': {'name': 'spin()', 'stream': 7, 'age_ns': 80, "
                       "'thread': 1}}]");
    expect("triggers",
           "[{'rule': 'step>5ns', 'duration_ns': 8, 'limit_ns': 5, 'snapshot': 's.tape'}]");
    assert_contains(json_string_value(at("findings.1.text")), "spin in scope step on stream 7");
    assert_contains(page, "suspect: wild in scope step");
    assert_null(strstr(page, "Some data was lost"));
}

TEST(losses_and_costs_are_stated) {
    begin(0);
    job in = new_job(1);
    for (int64_t i = 1; i <= 2; i++) {
        add(tape_put_loss(dict, (tape_loss){in.process, text("scopes"), text("full ring")}), 10 * i,
            10 * i + 5, 7);
        add(tape_put_misuse(dict, (tape_misuse){in.process, text("pop without push")}), i, i, 2);
        add(tape_put_note(dict, (tape_note){new_job(i).process, text("no CUPTI")}), i, i, 0);
        add(tape_put_cost(dict, (tape_cost){0, TAPE_COST_RECORDER}), 0, 500 * i, 10);
    }
    report();
    expect("loss", "{'dropped_events': 14, 'dropped': [{'what': 'scopes', 'cause': 'full ring', "
                   "'from_ns': 10, 'to_ns': 25}]}");
    expect("misuse", "[{'what': 'pop without push', 'count': 4}]");
    expect("notes", "['no CUPTI']");
    expect("cost", "{'recorder': {'ns': 20, 'share': 0.02}, 'probe': {'ns': null}}");
    assert_memory_equal(page, "Some data was lost: 14 dropped events", 37);
}

TEST(the_size_cap_keeps_the_totals_of_the_whole_run) {
    enum { STEPS = 400000 };
    begin(TAPE_MIN_CAP);
    job in = new_job(1);
    tape_ref step = scope(in, path(0, "step")), work = kernel(in, path(0, "step"), "a");
    uint64_t seed = 1;
    int64_t total = 0;
    for (int64_t i = 0; i < STEPS; i++) {
        int64_t ns = 1 + (int64_t)(next_random(&seed) % 100000);
        total += ns;
        add(work, i * 200000, i * 200000 + ns, 0);
        add(step, i * 200000, i * 200000 + ns, 0);
        if (i % 5000 == 0)
            commit(writer);
    }
    report();
    expect("detail", "{'summarized': true}");
    expect("kernels", "[{'count': 400000, 'grid': [4, 1, 1]}]");
    expect("devices.0.busy_exact", "true");
    assert_int_equal(number_at("devices.0.busy_ns"), total);
    assert_int_equal(number_at("scopes.0.gpu_ns"), total);
    assert_in_range(number_at("scopes.0.p50_ns"), 49400, 50600);
    assert_contains(page, "detail is kept from");
    int64_t detail_from = number_at("detail.from_ns");
    report_window(detail_from / 2, INT64_MAX);
    expect("detail.totals_left_out", "true");
    report_window(detail_from, INT64_MAX);
    expect("detail.totals_left_out", "false");
    assert_int_equal(number_at("kernels.0.count"), STEPS - 1 - detail_from / 200000);
}

TEST(a_process_whose_work_arrives_seconds_late_leaves_busy_time_exact) {
    begin(0);
    for (int64_t pid = 0; pid < 2; pid++) {
        tape_ref site = kernel(new_job(1 + pid), 0, "k");
        for (int64_t start = pid * 300; start < 5 * SECOND; start += 100 * MICROSECOND)
            add(site, start, start + 1000, 0);
    }
    report();
    expect("devices.0", "{'busy_ns': 65000000, 'busy_exact': true}");
}

TEST(a_long_kernel_that_arrives_last_leaves_busy_time_exact) {
    enum { SHORT_ONES = 3 * BUSY_EXACT_PIECES };
    begin(0);
    job in = new_job(1);
    tape_ref site = kernel(in, 0, "short");
    for (int64_t i = 0; i < SHORT_ONES; i++)
        add(site, 100 * i, 100 * i + 10, 0);
    add(kernel(in, 0, "long"), 123420, 100 * SHORT_ONES, 0);
    report();
    expect("devices.0.busy_exact", "true");
    assert_int_equal(number_at("devices.0.busy_ns"), 1235 * 10 + 100 * SHORT_ONES - 123420);
}

TEST(tapes_of_two_hosts_line_up_by_the_wall_clock) {
    begin(0);
    add(kernel(new_job(1), 0, "a"), 0, 100, 0);
    close_writer();
    const char *second = inside(scratch, "second");
    assert_true(tape_create(second, &why));
    writer = tape_writer_open(second, "host", 0, &why);
    dict = tape_writer_dict(writer);
    add(tape_put_clock(dict, (tape_clock){.host = text("other")}), SECOND, SECOND,
        1700000000 * SECOND + 50);
    tape_ref process = tape_put_process(dict, (tape_process){text("other"), 1, 1, 1, 0});
    tape_ref device = tape_put_device(dict, (tape_device){text("GPU-2"), .model = 0});
    job far = {.stream = tape_put_stream(dict, (tape_stream){process, device, 7})};
    add(kernel(far, 0, "a"), SECOND, SECOND + 100, 0);
    report_on((report_request){(const char *[]){second, tape}, 2, 0, INT64_MAX});
    expect("duration_ns", "150");
    expect("processes", "[{'pid': 1, 'host': 'other'}, {'pid': 1, 'host': 'box'}]");
    expect("kernels", "[{'count': 2}]");
    assert_null(report_build(
        &(report_request){(const char *[]){tape, inside(tape, ".")}, 2, 0, INT64_MAX}, &why));
    assert_contains(why.text, "the same tape");
}

TEST(output_never_goes_into_a_tape_and_a_failed_write_is_an_error) {
    destination out;
    assert_false(destination_open(&out, inside(tape, "format"), &why));
    assert_contains(why.text, "inside the tape");
    assert_int_equal(symlink(inside(tape, "format"), inside(scratch, "link")), 0);
    assert_false(destination_open(&out, inside(scratch, "link"), &why));
    assert_int_equal(link(inside(tape, "format"), inside(scratch, "twin")), 0);
    assert_true(destination_open(&out, inside(scratch, "twin"), &why));
    fputs("report", out.file);
    assert_true(destination_close(&out, &why));
    assert_true(tape_check(tape, &why));
    assert_true(destination_open(&out, "/dev/full", &why));
    fputs("report", out.file);
    assert_false(destination_close(&out, &why));
    assert_contains(why.text, "No space left");
}

static int64_t odd_number(uint64_t *seed) {
    static const int64_t edges[] = {INT64_MIN, -1, INT64_MAX, INT64_MAX / 2};
    uint64_t choice = next_random(seed) % 32;
    return choice < COUNT_OF(edges) ? edges[choice]
                                    : (int64_t)(next_random(seed) % (choice < 20 ? 3 : 24));
}

static tape_ref odd_entry(tape_kind kind, uint64_t *seed) { // NOLINT(misc-no-recursion)
    if (kind == TAPE_TEXT)
        return text(words("name %d", (int)(next_random(seed) % 3)).text);
    int64_t fields[TAPE_MAX_FIELDS];
    for (int i = 0; i < tape_kinds[kind].field_count; i++) {
        tape_kind target = tape_kinds[kind].fields[i].refers_to;
        fields[i] = !target                 ? odd_number(seed)
                    : next_random(seed) % 3 ? odd_entry(target, seed)
                                            : 0;
    }
    return tape_put(dict, kind, fields);
}

/* The fixture checks that the JSON parses and the text fits; the sanitizers check the rest. */
TEST(any_numbers_in_any_event_give_a_report) {
    for (uint64_t round = 0, seed = 5; round < 20; round++) {
        begin(0);
        for (int i = 0; i < 300; i++) {
            tape_kind kind =
                (tape_kind)(TAPE_SCOPE + next_random(&seed) % (TAPE_KIND_COUNT - TAPE_SCOPE));
            int64_t start = larger(odd_number(&seed), 0), end = larger(odd_number(&seed), start);
            tape_writer_add(writer,
                            (tape_event){start, end, odd_number(&seed), odd_entry(kind, &seed)});
        }
        report();
        expect("loss.damaged_segments", "0");
        report_window(2, 9);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REPORT_TEST(healthy_processes_take_a_line_and_give_no_findings),
        REPORT_TEST(a_killed_process_shows_what_it_was_doing),
        REPORT_TEST(hangs_faults_and_rules_are_named),
        REPORT_TEST(losses_and_costs_are_stated),
        REPORT_TEST(the_size_cap_keeps_the_totals_of_the_whole_run),
        REPORT_TEST(a_process_whose_work_arrives_seconds_late_leaves_busy_time_exact),
        REPORT_TEST(a_long_kernel_that_arrives_last_leaves_busy_time_exact),
        REPORT_TEST(tapes_of_two_hosts_line_up_by_the_wall_clock),
        REPORT_TEST(output_never_goes_into_a_tape_and_a_failed_write_is_an_error),
        REPORT_TEST(any_numbers_in_any_event_give_a_report),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
