/* Where the time went: kernels, transfers, scopes, annotations, metrics and estimates. */
#include "report_fixture.h"

static tape_ref copy(job in, tape_direction direction, bool pageable, int64_t bytes) {
    return tape_put_copy(dict,
                         (tape_copy){in.thread, in.stream, 0, 0, direction, pageable, bytes, 0});
}

static tape_ref gap(job in, tape_gap_reason reason) {
    return tape_put_gap(dict, (tape_gap){in.process, reason});
}

TEST(an_empty_tape_has_every_list_and_no_section) {
    report();
    static const char *const lists[] = {"processes", "scopes",    "marks",   "kernels",
                                        "devices",   "in_flight", "findings"};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        expect(lists[i], "[]");
    expect("loss", "{'dropped_events': 0, 'damaged_segments': 0}");
    expect("cost.job", "{'ns': null, 'share': null}");
    assert_null(strstr(page, "Kernels"));
}

TEST(kernels_add_up_across_processes_and_busy_time_is_their_union) {
    begin(0);
    job one = new_job(1), other = new_job(2);
    add(kernel(one, 0, "_Z4gemmPf"), 100, 400, 0);
    add(kernel(other, 0, "_Z4gemmPf"), 200, 700, 0);
    tape_kernel rare = *tape_get_kernel(dict, kernel(one, 0, "_Z4gemmPf"));
    rare.grid_x = 999;
    rare.in_graph = 1;
    add(tape_put_kernel(dict, rare), 900, 1000, 0);
    add(kernel(one, 0, "relu"), 650, 750, 0);
    add(launch(one, 0, "relu", TAPE_LAUNCH_TIMED), 640, 640, 0);
    add(launch(one, 0, "lost", TAPE_LAUNCH_FINISHED), 800, 800, 0);
    report();
    expect("kernels",
           "[{'name': 'gemm(float*)', 'short_name': 'gemm', 'mangled': '_Z4gemmPf', "
           "'count': 3, 'total_ns': 900, 'share': 0.9, 'mean_ns': 300, 'min_ns': 100, "
           "'max_ns': 500, 'in_graph': 1, 'grid': [4, 1, 1], 'registers': 32, "
           "'estimated_total_ns': null}, {'name': 'relu', 'count': 1, 'untimed': 0}, "
           "{'name': 'lost', 'count': 0, 'untimed': 1, 'total_ns': null, 'grid': null}]");
    expect("devices", "[{'uuid': 'GPU-1', 'busy_ns': 750, 'span_ns': 900, 'busy_exact': true}]");
    assert_memory_equal(page, "Some data was lost: 1 untimed kernel", 36);
}

TEST(transfers_are_grouped_by_direction_and_memory) {
    begin(0);
    job in = new_job(1);
    add(copy(in, TAPE_HOST_TO_DEVICE, true, 1000), 0, 1000, 0);
    add(copy(in, TAPE_HOST_TO_DEVICE, true, 3000), 1000, 2000, 0);
    add(copy(in, TAPE_HOST_TO_DEVICE, false, 8), 2000, 2100, 0);
    add(tape_put_memset(dict, (tape_memset){in.thread, in.stream, 0, 0, 64, 0}), 3000, 3010, 0);
    add(tape_put_sync(dict, (tape_sync){.thread = in.thread, .call = text("cuCtxSynchronize")}), 10,
        3020, 0);
    report();
    expect("transfers",
           "[{'direction': 'host_to_device', 'pageable': true, 'count': 2, 'bytes': 4000, "
           "'total_ns': 2000, 'bytes_per_second': 2e9}, {'pageable': false, 'bytes': 8}]");
    expect("memsets", "{'count': 1, 'bytes': 64, 'total_ns': 10}");
    expect("syncs", "[{'call': 'cuCtxSynchronize', 'count': 1, 'total_ns': 3010}]");
    expect("devices.0.busy_ns", "2110");
}

TEST(scopes_form_one_tree) {
    begin(0);
    job one = new_job(1), other = new_job(2), cpu_only = new_job(3);
    tape_ref step = path(0, "step"), forward = path(step, "forward");
    add(scope(one, forward), 10, 50, 0);
    add(scope(one, step), 0, 100, 0);
    add(scope(other, step), 0, 60, 0);
    add(tape_put_scope(dict, (tape_scope){other.thread, step, 0, 1, 0}), 60, 9000, 0);
    add(scope(one, path(0, "idle")), 100, 120, 0);
    add(scope(cpu_only, path(0, "load")), 0, 10, 0);
    add(tape_put_scope(dict, (tape_scope){one.thread, path(0, "request"), 0, 0, 1}), 5, 500, 0);
    add(kernel(one, path(forward, "captured"), "a"), 200, 230, 0);
    add(kernel(one, step, "a"), 230, 237, 0);
    add(kernel(one, 0, "a"), 240, 245, 0);
    report();
    expect("scopes",
           "[{'path': 'step', 'count': 3, 'unfinished': 1, 'total_ns': 9100, 'self_ns': 9060, "
           "'p50_ns': 60, 'p99_ns': 100, 'gpu_ns': 37, 'gpu_self_ns': 7, 'kernels': 2}, "
           "{'path': 'step/forward', 'name': 'forward', 'self_ns': 40, 'gpu_ns': 30, "
           "'gpu_self_ns': 0}, "
           "{'path': 'step/forward/captured', 'count': 0, 'p50_ns': null, 'gpu_ns': 30}, "
           "{'path': 'idle', 'gpu_ns': 0}, {'path': 'load', 'gpu_ns': null}, "
           "{'path': 'request', 'overlapping': true, 'total_ns': 495, 'gpu_ns': null}]");
    expect("outside_scopes", "{'count': 1, 'total_ns': 5}");
}

TEST(annotations_keep_their_style_and_values) {
    begin(0);
    job in = new_job(1);
    tape_ref task = tape_put_path(dict, (tape_path){0, text("wait"), text("queue")});
    tape_ref style =
        tape_put_style(dict, (tape_style){0x0012AB34, TAPE_RANGE_TRANSFER, 3, TAPE_PAYLOAD_INT});
    add(tape_put_label(
            dict, (tape_label){in.process, TAPE_LABEL_CATEGORY, 3, 0, text("queue"), text("io")}),
        0, 0, 0);
    tape_ref counter = tape_put_counter(dict, (tape_counter){in.process, text("loss")});
    for (int64_t i = 1; i <= 3; i++) {
        add(tape_put_scope(dict, (tape_scope){in.thread, task, style, 0, 0}), i, i + 1, i - 2);
        add(tape_put_mark(dict, (tape_mark){in.thread, path(0, "done"), 0}), i, i, 0);
        add(counter, 10 - i, 10 - i, double_to_bits((double)i / 2));
        add(tape_put_step(dict, (tape_step){in.thread}), 10 * i * i, 10 * i * i, i);
    }
    add(counter, 1, 1, double_to_bits(NAN));
    report();
    expect("scopes", "[{'domain': 'queue', 'type': 'transfer', 'color': 4279413556, 'category': 3, "
                     "'category_name': 'io', 'payload': {'min': -1, 'mean': 0, 'max': 1}}]");
    expect("marks", "[{'name': 'done', 'count': 3, 'payload': null}]");
    expect("counters",
           "[{'name': 'loss', 'count': 4, 'last': 0.5, 'min': 0.5, 'mean': 1, 'max': 1.5}]");
    expect("steps", "{'count': 3, 'p50_ns': 30, 'p99_ns': 50}");
    expect("labels", "[{'target': 'category', 'name': 'io', 'id': 3}]");
    assert_contains(page, "category io, colour #12ab34");
}

TEST(metrics_are_in_the_units_people_use) {
    begin(0);
    job in = new_job(1);
    tape_ref host = text("box");
    for (int64_t i = 0; i < 4; i++) {
        add(tape_put_metric(dict, (tape_metric){host, in.device, 0, METRIC_GPU_USE, 0}), i, i,
            250 * i);
        add(tape_put_metric(dict, (tape_metric){host, in.device, 0, METRIC_GPU_THROTTLE, 0}), i, i,
            i ? 0 : THROTTLE_THERMAL);
        add(tape_put_metric(dict, (tape_metric){host, 0, 0, METRIC_CORE_USE, i / 2}), i, i, 500);
    }
    add(tape_put_metric(dict, (tape_metric){host, 0, in.process, METRIC_PROCESS_RESIDENT, 0}), 5, 5,
        4096);
    report();
    expect("metrics",
           "[{'name': 'gpu_use', 'device': 'GPU-1', 'pid': null, 'unit': 'percent', 'min': 0, "
           "'mean': 37.5, 'max': 75, 'last': 75, 'samples': 4}, {'index': 0}, {'index': 1}, "
           "{'name': 'process_resident', 'pid': 1, 'max': 4096, 'index': null}]");
    expect("throttling", "[{'reason': 'thermal', 'share': 0.25}]");
    expect("devices.0.busy_ns", "null");
    expect("start.epoch_ns", "1700000000000000000");
    assert_contains(page, "each core, %: 50 50");
}

TEST(a_window_clips_spans) {
    begin(0);
    job in = new_job(1);
    add(kernel(in, 0, "before"), 0, 100, 0);
    add(kernel(in, 0, "across"), 50, 150, 0);
    add(copy(in, TAPE_DEVICE_TO_HOST, false, 1000), 180, 280, 0);
    add(kernel(in, 0, "after"), 200, 300, 0);
    add(scope(in, path(0, "all")), 0, 300, 0);
    end_job(in, 400, TAPE_EXITED, 0);
    report_window(100, 200);
    expect("kernels", "[{'name': 'across', 'total_ns': 50}]");
    expect("transfers", "[{'bytes': 200, 'total_ns': 20}]");
    expect("scopes", "[{'total_ns': 100}]");
    expect("devices.0.busy_ns", "70");
    expect("processes.0.end.kind", "'exit'");
    report_window(500, 600);
    expect("kernels", "[]");
    assert_contains(page, "Nothing was recorded from 500 ns on");
}

TEST(budget_mode_scales_each_process_by_its_own_gaps) {
    begin(0);
    job counts = new_job(1), does_not = new_job(2);
    add(kernel(counts, path(0, "step"), "a"), 0, 10, 0);
    add(copy(counts, TAPE_HOST_TO_DEVICE, false, 8), 10, 12, 0);
    add(gap(counts, TAPE_GAP_BUDGET), 12, 9000, 9);
    add(kernel(does_not, 0, "b"), 5000, 5020, 0);
    add(gap(does_not, TAPE_GAP_BUDGET), 5020, 5080, -1);
    end_job(does_not, 9000, TAPE_EXITED, 0);
    report();
    expect("kernels", "[{'name': 'a', 'count': 1, 'total_ns': 10, 'estimated_count': 10, "
                      "'estimated_total_ns': 100}, {'name': 'b', 'estimated_total_ns': 80}]");
    expect("scopes", "[{'gpu_ns': 10, 'estimated_gpu_ns': 100}]");
    expect("transfers", "[{'bytes': 8, 'estimated_bytes': 80}]");
    expect("devices", "[{'busy_ns': 32, 'estimated_busy_ns': 200}]");
    expect("gaps", "[{'reason': 'budget', 'count': 2, 'kernels': null}]");
    assert_contains(page, "~100 ns");
    assert_contains(page, "), summed over");
    assert_null(strstr(page, "Some data was lost"));
}

TEST(odd_names_stay_text) {
    static char long_name[10001];
    const char *odd = "\"q\" \\ \n \x1b[2J \xff </script> =1 %s \xe6\xbc\xa2";
    begin(0);
    job in = new_job(1);
    add(scope(in, path(0, odd)), 0, 9, 0);
    add(kernel(in, 0, odd), 0, 9, 0);
    memset(long_name, 'x', sizeof long_name - 1);
    for (int i = 0; i < 2; i++) {
        long_name[5000] = (char)('a' + i);
        add(kernel(in, path(0, long_name), long_name), 0, 1, 0);
        add(tape_put_note(dict, (tape_note){0, text(long_name)}), 0, 0, 0);
    }
    report();
    assert_string_equal(json_string_value(at("scopes.0.name")),
                        "\"q\" \\ \n \x1b[2J \\xff </script> =1 %s \xe6\xbc\xa2");
    assert_int_equal(json_string_length(at("kernels.1.name")), 10000);
    assert_false(json_equal(at("kernels.1.short_name"), at("kernels.2.short_name")));
    assert_contains(page, "\\x0a \\x1b[2J \\xff </script> =1 %s");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REPORT_TEST(an_empty_tape_has_every_list_and_no_section),
        REPORT_TEST(kernels_add_up_across_processes_and_busy_time_is_their_union),
        REPORT_TEST(transfers_are_grouped_by_direction_and_memory),
        REPORT_TEST(scopes_form_one_tree),
        REPORT_TEST(annotations_keep_their_style_and_values),
        REPORT_TEST(metrics_are_in_the_units_people_use),
        REPORT_TEST(a_window_clips_spans),
        REPORT_TEST(budget_mode_scales_each_process_by_its_own_gaps),
        REPORT_TEST(odd_names_stay_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
