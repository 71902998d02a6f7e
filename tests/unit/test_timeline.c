/* Levels of detail: whatever is merged, nothing is lost, and zooming in gives each event back. */
#include "report_fixture.h"

#include "analysis/timeline/timeline.h"

enum { EVENTS = 60000, STREAMS = 3, SMALL_OVERVIEW = 3000 };

static unsigned short seed[3] = {1, 2, 3};

static int64_t below(int64_t limit) {
    return nrand48(seed) % limit;
}

static piece totals_of(const strip *row) {
    piece all = {.start = INT64_MAX};
    LIST_EACH(each, row->pieces) {
        all.start = smaller(all.start, each->start);
        all.end = larger(all.end, each->end);
        all.count += each->count;
        all.busy += each->busy;
        all.value = larger(all.value, longest_in(each));
    }
    return all;
}

static piece random_piece(int64_t near) {
    int64_t start = below(20) ? near : below(near + 1), length = below(INT64_C(2) << below(14));
    return (piece){start, start + length, {{0, length}}, 1, 1};
}

static void a_layer_keeps_its_bound_and_every_total(void **state) {
    (void)state;
    layer bounded = layer_make(0, INT64_MAX, SMALL_OVERVIEW);
    strip exact[STREAMS] = {0};
    for (int64_t i = 0; i < EVENTS; i++) {
        uint32_t row = i % 1000 ? (uint32_t)below(2) : 2;
        piece one = random_piece(i * 500);
        strip_add(&exact[row], &one);
        layer_add(&bounded, layer_strip(&bounded, row), &one);
        size_t held = 0;
        LIST_EACH(each, bounded.strips)
            held += each->pieces.count;
        assert_in_range(held, 1, SMALL_OVERVIEW);
    }
    for (uint32_t row = 0; row < STREAMS; row++) {
        piece wanted = totals_of(&exact[row]), got = totals_of(layer_strip(&bounded, row));
        assert_memory_equal(&wanted, &got, sizeof got);
        strip_free(&exact[row]);
    }
    assert_int_equal(layer_strip(&bounded, 2)->shift, 0); /* the sparse row */
    assert_in_range(layer_strip(&bounded, 0)->pieces.count, SMALL_OVERVIEW / 10, SMALL_OVERVIEW);
    layer_free(&bounded);
}

static void a_search_finds_all_that_touches_a_period(void **state) {
    (void)state;
    strip row = {0};
    for (int64_t i = 1; i <= 3000; i++) {
        piece one = random_piece(i * 100);
        strip_add(&row, &one);
        int64_t from = below(i * 110), to = from + 1 + below(5000);
        piece_range found = strip_find(&row, from, to);
        for (const piece *each = row.pieces.items; each < row.pieces.items + i; each++) {
            assert_true(each == row.pieces.items || each[-1].start <= each->start);
            if (each->end >= from && each->start < to)
                assert_true(each >= found.first && each < found.end);
        }
        assert_true(found.first == found.end || found.first->end >= from);
    }
    strip_free(&row);
}

static void a_spike_among_readings_survives(void **state) {
    (void)state;
    strip row = {.readings = true};
    for (int64_t i = 0; i < 1000; i++) {
        double value = i == 617 ? 99 : i == 618 ? -5 : 1;
        strip_add(&row, &(piece){i, i, .low = value, .high = value, 1, 1});
    }
    strip_coarsen(&row, 4);
    assert_int_equal(row.pieces.count, 4);
    assert_true(row.pieces.items[2].high == 99 && row.pieces.items[2].low == -5);
    assert_true(row.pieces.items[1].high == 1 && row.pieces.items[1].low == 1);
    strip_free(&row);
}

static int64_t starts[EVENTS + 1], ends[EVENTS];

static void write_kernels(void) {
    begin(0);
    job one = new_job(1), other = new_job(2);
    for (int i = 0; i < EVENTS; i++) {
        ends[i] = starts[i] + below(INT64_C(2) << below(16));
        starts[i + 1] = ends[i] + 1 + below(3000);
        add(kernel(one, 0, "a"), starts[i] + MILLISECOND, ends[i] + MILLISECOND, BOOT + starts[i]);
        add(kernel(other, 0, "b"), starts[i], ends[i], 0);
    }
    close_writer();
}

static uint32_t row_with(const timeline *line, track_kind kind, int64_t pid) {
    LIST_EACH(row, line->rows.all)
        if (row->kind == kind &&
            tape_get_process(line->dict, line->rows.groups.items[row->group].owner)->pid == pid)
            return (uint32_t)(row - line->rows.all.items);
    fail_msg("no such row");
    return 0;
}

/* Loads the tile that holds the time. */
static bool zoom(timeline *line, uint32_t row, int shift, int64_t time, strip *tile) {
    int bits = shift + TILE_BITS;
    timeline_window window = {&row, 1, shift, time >> bits << bits, ((time >> bits) + 1) << bits};
    assert_true(timeline_load_detail(line, window, &why));
    return timeline_tile(line, row, shift, time >> bits, tile);
}

static const piece *piece_at(const strip *tile, int64_t start) {
    LIST_EACH(each, tile->pieces)
        if (each->start <= start && each->end >= start)
            return each;
    fail_msg("no piece is there");
    return NULL;
}

static void zooming_gives_back_what_the_overview_merged(void **state) {
    (void)state;
    write_kernels();
    tape_report *whole =
        report_build(&(report_request){(const char *[]){tape}, 1, 0, INT64_MAX}, &why);
    timeline *line = timeline_new(SMALL_OVERVIEW);
    timeline_begin(line, whole);
    while (line->next_overview)
        assert_true(timeline_advance(line, &why));
    uint32_t work = row_with(line, TRACK_WORK, 2), launches = row_with(line, TRACK_LAUNCHES, 1);
    strip tile = {0};
    assert_false(zoom(line, work, 21, 0, &tile));
    assert_int_equal(totals_of(&tile).count, EVENTS);
    assert_in_range(tile.pieces.count, 1, TILE_BINS);
    for (int tries = 0; tries < 10; tries++) {
        int64_t i = below(EVENTS);
        int shift = 21;
        while (!zoom(line, work, shift, starts[i], &tile)) {
            const piece *merged = piece_at(&tile, starts[i]);
            assert_true(merged->count == 1 || merged->end - merged->start < INT64_C(2) << shift);
            shift -= 3;
        }
        const piece *found = piece_at(&tile, starts[i]);
        assert_true(found->count == 1 && found->start == starts[i] && found->end == ends[i]);
        assert_true(zoom(line, launches, 4, starts[i], &tile));
        assert_int_equal(piece_at(&tile, starts[i])->value, starts[i] + MILLISECOND);
    }
    strip_free(&tile);
    timeline_free(line);
    report_free(whole);
}

/* Gives how many batches it read. */
static int update(timeline *line, tape_report **shown) {
    static const char *const tapes[] = {tape};
    tape_report *latest = report_build(&(report_request){tapes, 1, 0, INT64_MAX}, &why);
    timeline_begin(line, latest);
    report_free(*shown);
    *shown = latest;
    int batches = -1;
    for (; line->next_overview; batches++)
        assert_true(timeline_advance(line, &why));
    return batches;
}

static piece totals_in(timeline *line, track_kind kind) {
    return totals_of(timeline_overview_of(line, row_with(line, kind, 1)));
}

static void a_growing_tape_is_read_only_where_it_grew(void **state) {
    (void)state;
    enum { BATCH = 8192, BATCHES = 25, ROUNDS = 4 }; /* the third round begins a segment */
    begin(0);
    job one = new_job(1);
    tape_ref work = kernel(one, 0, "a");
    tape_ref open = tape_put_scope(dict, (tape_scope){one.thread, path(0, "s"), .unfinished = 1});
    timeline *line = timeline_new(SMALL_OVERVIEW);
    line->expects_more = true;
    tape_report *shown = NULL;
    int64_t count = 0;
    for (int round = 1; round <= ROUNDS; round++) {
        for (; count < round * BATCHES * BATCH - 1; count++)
            add(work, count * 100, count * 100 + 10, 0);
        tape_event so_far = {BOOT, BOOT + count * 100, 0, open};
        assert_true(tape_writer_commit(writer, (tape_live_state){&so_far, .count = 1}, &why));
        assert_int_equal(update(line, &shown), BATCHES + 1);
        piece kernels = totals_in(line, TRACK_WORK), scopes = totals_in(line, TRACK_SCOPES);
        assert_true(kernels.count == count && kernels.busy == count * 10 && kernels.start == 0);
        assert_true(scopes.count == 1 && scopes.end == count * 100);
    }
    add(work, -50, -40, 0); /* which moves all the others */
    close_writer();
    line->expects_more = false;
    assert_int_equal(update(line, &shown), ROUNDS * BATCHES + 1);
    piece kernels = totals_in(line, TRACK_WORK);
    assert_true(kernels.count == count + 1 && kernels.end == (count - 1) * 100 + 60);
    assert_int_equal(totals_in(line, TRACK_SCOPES).count, 0);
    timeline_free(line);
    report_free(shown);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_layer_keeps_its_bound_and_every_total),
        cmocka_unit_test(a_search_finds_all_that_touches_a_period),
        cmocka_unit_test(a_spike_among_readings_survives),
        REPORT_TEST(zooming_gives_back_what_the_overview_merged),
        REPORT_TEST(a_growing_tape_is_read_only_where_it_grew),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
