#include "output/export/live_feed.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "output/layout.h"
#include "tape/follower.h"

#define ROUND (200 * MILLISECOND)
#define START_PATIENCE (5 * SECOND)

/* `gputape monitor` lets go of its track for a moment when it empties its dictionary. */
enum { QUIET_ROUNDS_TO_END = 2 };

struct live_feed {
    export_job *job;
    const export_request *request;
    const char *tape;
    placement period;
    tape_scan *scan;
    tape_follower *follower;
    int rounds, quiet_rounds;

    /* Tracks that join later are placed by their distance from the first. */
    placed_track first_track;
    LIST(int64_t) shifts;
    map shift_by_track;

    /* What the tracks' last commits left open. */
    name_list tracks;
    size_t tracks_ended;
    tape_reader *ending;

    bool failed;
    failure why;
};

static bool has_events(const char *tape, failure *why) {
    tape_reader *reader = tape_reader_open(tape, why);
    if (!reader)
        return false;
    int64_t last = tape_reader_outline(reader).last;
    tape_reader_close(reader);
    return last > 0 || fail(why, "%s has no events, and nothing is being recorded into it", tape);
}

bool feed_await(const char *tape, failure *why) {
    for (int64_t deadline = now_ns() + START_PATIENCE; !has_events(tape, why); sleep_ns(ROUND / 4))
        if (now_ns() > deadline)
            return false;
    return true;
}

static uint64_t key_of(const char *track) {
    return hash_text(track);
}

static void take_shifts(live_feed *feed, const placement *placed) {
    int64_t moved = 0;
    LIST_EACH(track, placed->tracks)
        if (strcmp(track->name.text, feed->first_track.name.text) == 0)
            moved = placed_shift(track) - placed_shift(&feed->first_track);
    LIST_EACH(track, placed->tracks) {
        if (!track->last || map_get(&feed->shift_by_track, key_of(track->name.text)))
            continue;
        *LIST_PUSH(feed->shifts) = placed_shift(track) - moved;
        map_put(&feed->shift_by_track, key_of(track->name.text), feed->shifts.count);
    }
}

live_feed *feed_open(export_job *job, const export_request *request) {
    const placement *placed = &job->report->placed;
    live_feed *feed = allocate(1, sizeof *feed);
    /* An event can yet arrive that began before all that have come so far. */
    *feed =
        (live_feed){job, request, request->tapes.tapes[0],
                    .period = {.from = placed->from ? placed->from : INT64_MIN, .to = INT64_MAX}};
    feed->scan = scan_open(&feed->period, job->dict);
    feed->follower = follower_open(feed->tape, &feed->why);
    feed->failed = !feed->follower;
    LIST_EACH(track, placed->tracks)
        if (!feed->first_track.last)
            feed->first_track = *track;
    take_shifts(feed, placed);
    return feed;
}

static int64_t shift_of(live_feed *feed, const char *track) {
    if (!map_get(&feed->shift_by_track, key_of(track))) {
        placement placed;
        feed->failed = !place_tapes(&placed, &feed->request->tapes, &feed->why);
        take_shifts(feed, &placed);
        placement_free(&placed);
    }
    uint64_t number = map_get(&feed->shift_by_track, key_of(track));
    return number ? feed->shifts.items[number - 1] : placed_shift(&feed->first_track);
}

/* False once the recording has ended and all its segments have been read. */
static bool begin_round(live_feed *feed) {
    if (feed->quiet_rounds == QUIET_ROUNDS_TO_END)
        return false;
    if (feed->rounds++)
        sleep_ns(ROUND);
    follower_outlook outlook = follower_look(feed->follower);
    if (outlook.lacks_recorder)
        feed->request->recover(feed->tape, &(failure){0});
    feed->quiet_rounds = outlook.goes_on ? 0 : feed->quiet_rounds + 1;
    return true;
}

static bool next_of_ending(live_feed *feed, tape_reading *reading, const char **track) {
    if (!feed->tracks.count)
        feed->failed = !tape_list_tracks(feed->tape, &feed->tracks, &feed->why);
    while (!feed->failed && feed->tracks_ended < feed->tracks.count) {
        *track = feed->tracks.items[feed->tracks_ended].text;
        if (!feed->ending) {
            feed->ending = tape_reader_open_track(feed->tape, *track, 0, 1, &feed->why);
            feed->failed = !feed->ending;
            if (feed->ending)
                tape_reader_narrow(feed->ending, INT64_MAX, INT64_MAX);
        } else if (!tape_reader_next(feed->ending, reading)) {
            tape_reader_close(feed->ending);
            feed->ending = NULL;
            feed->tracks_ended++;
        } else if (reading->origin == TAPE_FROM_LIVE_STATE) {
            return true;
        }
    }
    return false;
}

static bool next_reading(live_feed *feed, tape_reading *reading, const char **track) {
    while (!follower_next(feed->follower, reading, track))
        if (!begin_round(feed))
            return next_of_ending(feed, reading, track);
    return true;
}

bool feed_next(live_feed *feed, tape_batch *batch) {
    tape_reading reading;
    const char *track = NULL;
    if (feed->failed || !next_reading(feed, &reading, &track))
        return false;
    *batch = scan_take(feed->scan, &reading, shift_of(feed, track));
    for (size_t i = 0; i < batch->count; i++)
        if (tape_kind_of(batch->dict, batch->events[i].site) == TAPE_LABEL) {
            names_take_label(feed->job->names, batch->events[i].site);
            feed->job->renamings++;
        }
    return !feed->failed;
}

bool feed_is_sound(const live_feed *feed, failure *why) {
    if (feed->failed)
        *why = feed->why;
    return !feed->failed;
}

void feed_close(live_feed *feed) {
    int64_t missed = feed->follower ? follower_missed(feed->follower) : 0;
    if (missed)
        say("not in the export: the events of %s that the size cap removed first",
            counted(missed, "segment", "segments").text);
    tape_reader_close(feed->ending);
    follower_close(feed->follower);
    scan_close(feed->scan, &(failure){0});
    LIST_FREE(feed->shifts);
    LIST_FREE(feed->tracks);
    map_free(&feed->shift_by_track);
    free(feed);
}
