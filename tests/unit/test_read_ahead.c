#include "tape_support.h"

#include "analysis/read_ahead.h"

/* Empty, of one parcel, of several, and of more than a thread may be ahead. */
static const int64_t lengths[] = {3, 0, 700000, 1, 30000, 9000, 2, 100000, 5};

static void write_track(size_t number) {
    char name[32];
    snprintf(name, sizeof name, "t%zu", number);
    tape_writer *writer = tape_writer_open(tape, name, 0, &why);
    assert_non_null(writer);
    for (int64_t i = 0; i < lengths[number]; i++) {
        snprintf(name, sizeof name, "%zu:%lld", number, (long long)(i / 7));
        tape_writer_add(writer, numbered_scope(scope_site(tape_writer_dict(writer), name), i + 1));
        if (i % 5000 == 0)
            commit(writer);
    }
    commit(writer);
    tape_writer_close(writer);
}

static placement write_and_place(void) {
    static const char *const tapes[] = {tape};
    for (size_t i = 0; i < COUNT_OF(lengths); i++)
        write_track(i);
    placement placed;
    assert_true(place_tapes(&placed, &(report_request){tapes, 1, 0, INT64_MAX}, &why));
    assert_int_equal(placed.tracks.count, COUNT_OF(lengths));
    return placed;
}

/* Gives how many events the track had. */
static int64_t check_track(read_ahead *ahead, const placed_track *track) {
    int64_t count = 0;
    for (tape_reading reading; ahead_next(ahead, &reading);) {
        const tape_dict *dict = reading.batch.dict;
        for (size_t i = 0; i < reading.batch.count; i++, count++) {
            tape_event event = reading.batch.events[i];
            char name[300];
            snprintf(name, sizeof name, "%s:%lld", track->name.text + 1, (long long)(count / 7));
            int64_t path = tape_get_scope(dict, event.site)->path;
            assert_string_equal(tape_get_text(dict, tape_get_path(dict, path)->name), name);
            assert_true(same_numbers(event, numbered_scope(0, count + 1)));
        }
    }
    return count;
}

TEST(each_track_comes_whole_and_in_order_with_its_own_damage) {
    placement placed = write_and_place();
    assert_int_equal(unlink(inside(tape, "t4.00000001.segment")), 0);
    read_ahead *ahead = ahead_open(&placed, AHEAD_AS_STORED);
    LIST_EACH(track, placed.tracks) {
        int number = track->name.text[1] - '0';
        assert_ptr_equal(ahead_next_track(ahead), track);
        assert_int_equal(check_track(ahead, track), number == 4 ? 0 : lengths[number]);
        const tape_damage *damage;
        assert_int_equal(tape_reader_damage(ahead_ended_reader(ahead), &damage), number == 4);
    }
    assert_null(ahead_next_track(ahead));
    assert_true(ahead_close(ahead, &why));
    placement_free(&placed);
}

TEST(it_can_be_closed_at_any_point) {
    placement placed = write_and_place();
    for (int wanted = 0; wanted < 40; wanted += 1 + wanted) {
        read_ahead *ahead = ahead_open(&placed, AHEAD_AS_STORED);
        tape_reading reading;
        for (int left = wanted; left && ahead_next_track(ahead);)
            while (left && ahead_next(ahead, &reading))
                left--;
        assert_true(ahead_close(ahead, &why));
    }
    placement_free(&placed);
}

TEST(a_tape_that_is_gone_ends_it_with_the_cause) {
    placement placed = write_and_place();
    placed.tracks.items[2].tape = inside(scratch, "gone.tape");
    read_ahead *ahead = ahead_open(&placed, AHEAD_AS_STORED);
    size_t given = 0;
    for (const placed_track *track; (track = ahead_next_track(ahead)); given++)
        check_track(ahead, track);
    assert_int_equal(given, 2);
    assert_false(ahead_close(ahead, &why));
    assert_contains(why.text, "gone.tape");
    placement_free(&placed);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TAPE_TEST(each_track_comes_whole_and_in_order_with_its_own_damage),
        TAPE_TEST(it_can_be_closed_at_any_point),
        TAPE_TEST(a_tape_that_is_gone_ends_it_with_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
