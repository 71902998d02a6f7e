/* The summary against brute force. */
#include "tape_support.h"

#include "tape/summary.h"

enum { MOMENTS = 1 << 16, INTERVALS = 6000 };

static uint64_t seed = 1;

static int64_t below(int64_t limit) {
    return (int64_t)(next_random(&seed) % (uint64_t)limit);
}

/* Intervals that start up to `lateness` before the newest one; returns the size of their union. */
static int64_t make_intervals(busy_piece *intervals, int64_t lateness, int long_ones) {
    static bool covered[MOMENTS];
    memset(covered, 0, sizeof covered);
    int64_t total = 0;
    for (int i = 0; i < INTERVALS; i++) {
        bool is_long = i >= INTERVALS - long_ones;
        int64_t start = is_long ? below(MOMENTS) : larger(10 * i - below(lateness), 0);
        int64_t end = smaller(start + below(is_long ? 5000 : 9), MOMENTS);
        intervals[i] = (busy_piece){start, end, end - start};
        for (int64_t at = start; at < end; at++) {
            total += !covered[at];
            covered[at] = true;
        }
    }
    return total;
}

static void add_intervals(busy_time *device, const busy_piece *intervals) {
    for (int i = 0; i < INTERVALS; i++) {
        busy_add(device, &device->lanes[i % 5], intervals[i].start, intervals[i].end);
        if (i % 97 == 0)
            busy_settle(device);
    }
    busy_settle(device);
}

TEST(busy_time_is_the_union_in_any_order) {
    static busy_piece intervals[INTERVALS];
    for (int round = 0; round < 100; round++) {
        int64_t expected =
            make_intervals(intervals, 1 + below(round % 3 ? 60 : MOMENTS), round % 4);
        busy_time device = EMPTY_BUSY_TIME;
        add_intervals(&device, intervals);
        assert_int_equal(busy_total(&device), expected);
        assert_false(device.inexact);
        busy_free(&device);
    }
}

TEST(coarse_busy_time_is_exact_unless_it_says_otherwise) {
    static busy_piece intervals[INTERVALS];
    int mended = 0;
    for (int round = 0; round < 100; round++) {
        int64_t expected = make_intervals(intervals, 1 + below(800), round % 4);
        busy_time first = {.exact_pieces = 256}, second = first;
        add_intervals(&first, intervals);
        assert_in_range(first.pieces.count, 1, 2 * 256);
        assert_true(round % 4 || !first.inexact);
        assert_in_range(busy_total(&first), expected - first.inexact * expected / 100,
                        expected + first.inexact * expected / 100);
        if (busy_learn(&second, &first)) {
            add_intervals(&second, intervals);
            mended += !second.inexact;
            assert_true(second.inexact || busy_total(&second) == expected);
        }
        busy_free(&first);
        busy_free(&second);
    }
    assert_in_range(mended, 60, 75);
}

static int by_size(const void *left, const void *right) {
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

TEST(percentiles_of_merged_histograms_are_within_one_percent) {
    for (int round = 0; round < 200; round++) {
        int64_t values[500], count = 1 + below(500);
        histogram halves[2] = {0};
        for (int64_t i = 0; i < count; i++) {
            values[i] = below(INT64_C(2) << below(1 + round % 61));
            histogram_add(&halves[i % 2], values[i]);
        }
        histogram_merge(&halves[0], &halves[1]);
        qsort(values, (size_t)count, sizeof *values, by_size);
        for (int percent = 1; percent <= 100; percent += 7) {
            int64_t exact = values[(count * percent + 99) / 100 - 1];
            assert_in_range(histogram_percentile(&halves[0], percent), exact - exact / 100,
                            exact + exact / 100);
        }
        histogram_free(&halves[0]);
        histogram_free(&halves[1]);
    }
}

static void add_batch(tape_summary *summary, tape_batch batch) {
    tape_summary_add(summary, &(tape_reading){batch, TAPE_FROM_SEGMENT, true});
}

/* Each event has a thread, a stream and a size of its own. */
static void add_varied_events(tape_summary *summary, int count, int64_t names) {
    static int64_t serial;
    tape_dict *dict = tape_dict_new();
    event_list events = {0};
    tape_ref process = tape_put_process(dict, (tape_process){.pid = 1});
    for (int i = 0; i < count; i++, serial++) {
        char name[32];
        snprintf(name, sizeof name, "name %d", (int)below(names));
        tape_ref text = tape_put_text(dict, name);
        tape_ref path = tape_put_path(dict, (tape_path){.name = text});
        tape_ref thread = tape_put_thread(dict, (tape_thread){process, serial, 0});
        tape_ref stream = tape_put_stream(dict, (tape_stream){process, 0, serial});
        tape_ref sites[] = {
            tape_put_kernel(dict,
                            (tape_kernel){thread, stream, path, .name = text,
                                          .grid_x = i % 2 ? serial : -7, .estimated = i % 5 == 0}),
            tape_put_copy(
                dict, (tape_copy){thread, stream, path, .bytes = serial, .estimated = i % 7 == 0}),
            tape_put_scope(dict, (tape_scope){thread, path, .unfinished = i % 4 == 0})};
        *LIST_PUSH(events) = (tape_event){100 * serial, 100 * serial + below(150), 0, sites[i % 3]};
    }
    add_batch(summary, (tape_batch){dict, events.items, events.count});
    LIST_FREE(events);
    tape_dict_free(dict);
}

static summary_row table_of(summary_content *content, row_table table) {
    summary_row all = row_empty((row_key){0});
    LIST_EACH(row, content->rows.all)
        if ((*row)->key.table == table)
            row_merge(&all, *row);
    return all;
}

static void assert_same_totals(summary_content *one, summary_content *other) {
    for (row_table table = 0; table < ROW_OMITTED; table++) {
        summary_row rows[] = {table_of(one, table), table_of(other, table)};
        assert_memory_equal(&rows[0].spans, &rows[1].spans, sizeof(tally));
        assert_int_equal(rows[0].amount, rows[1].amount);
        assert_memory_equal(&rows[0].estimated, &rows[1].estimated, sizeof rows[0].estimated);
        row_clear(&rows[0]);
        row_clear(&rows[1]);
    }
    assert_int_equal(busy_total(&one->devices.items[0]->busy),
                     busy_total(&other->devices.items[0]->busy));
}

TEST(a_summary_keeps_its_totals_however_small_it_is_stored) {
    for (size_t max_events = 64; max_events < 100000; max_events *= 8) {
        tape_summary *direct = tape_summary_new(), *stored = tape_summary_new();
        add_varied_events(direct, 9000, 2000);
        add_batch(stored, tape_summary_events(direct, SIZE_MAX));
        for (int again = 0; again < 3; again++) {
            tape_summary *next = tape_summary_new();
            tape_batch batch = tape_summary_events(stored, max_events);
            assert_in_range(batch.count, 1, max_events + max_events / 8);
            add_batch(next, batch);
            tape_summary_free(stored);
            stored = next;
        }
        assert_same_totals(tape_summary_finish(direct), tape_summary_finish(stored));
        tape_summary_free(direct);
        tape_summary_free(stored);
    }
}

TEST(threads_streams_and_sizes_leave_nothing_behind) {
    tape_summary *summary = tape_summary_new();
    for (int round = 0; round < 30; round++)
        add_varied_events(summary, 6000, 1);
    summary_content *content = tape_summary_finish(summary);
    assert_in_range(content->rows.all.count, 5, 6);
    assert_in_range(tape_dict_count(content->dict), 1, 1100); /* for the 512 open scopes */
    summary_row kernels = table_of(content, ROW_KERNEL);
    assert_int_equal(kernels.spans.count, 60000);
    assert_int_equal(kernels.estimated.count, 12000);
    assert_int_equal(row_usual_launch(&kernels)->grid_x, -7);
    row_clear(&kernels);
    tape_summary_free(summary);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(busy_time_is_the_union_in_any_order),
        cmocka_unit_test(coarse_busy_time_is_exact_unless_it_says_otherwise),
        cmocka_unit_test(percentiles_of_merged_histograms_are_within_one_percent),
        cmocka_unit_test(a_summary_keeps_its_totals_however_small_it_is_stored),
        cmocka_unit_test(threads_streams_and_sizes_leave_nothing_behind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
