#include "analysis/placement.h"

#include "analysis/alignment.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/parallel.h"
#include "tape/summary.h"

typedef struct {
    placement *placed;
    const report_request *request;
    size_t tape;                 /* the one being surveyed */
    map tape_by_identity;        /* of folders and of recordings; to 1 + its place */
    map clock_by_host_and_phase; /* likewise */
} survey;

/* Gives the earlier tape that has this identity too, if any. */
static const char *other_tape_with(survey *self, uint64_t one, uint64_t other) {
    uint64_t identity = HASH_OF(one, other);
    size_t known = map_get(&self->tape_by_identity, identity);
    map_put(&self->tape_by_identity, identity, self->tape + 1);
    return known && known != self->tape + 1 ? self->request->tapes[known - 1] : NULL;
}

/* Tracks of one boot share a clock, which is more exact than two readings of the wall's. */
static size_t clock_for(survey *self, const char *host, int64_t to_wall) {
    uint64_t key = hash_text(host) + (uint64_t)(to_wall / SECOND);
    for (uint64_t near = key - 1; near != key + 2; near++) {
        size_t known = map_get(&self->clock_by_host_and_phase, near);
        if (known &&
            fabs((double)to_wall - (double)self->placed->clocks.items[known - 1].to_wall) < SECOND)
            return known;
    }
    *LIST_PUSH(self->placed->clocks) = (placed_clock){copy_text(host), .to_wall = to_wall};
    map_put(&self->clock_by_host_and_phase, key, self->placed->clocks.count);
    return self->placed->clocks.count;
}

/* What a look at one track shows. Tracks are looked at side by side. */
typedef struct {
    placed_track track;
    bool needs_clock;
    char *host; /* of its first reading of the wall clock; NULL: it has none */
    tape_event clock;
    failure why;
} glimpse;

static void find_clock(glimpse *seen, tape_reader *reader) {
    tape_reader_sample(reader, TAPE_CLOCK, false);
    for (tape_reading reading; !seen->host && tape_reader_next(reader, &reading);) {
        const tape_dict *dict = reading.batch.dict;
        for (size_t i = 0; i < reading.batch.count && !seen->host; i++) {
            seen->clock = reading.batch.events[i];
            if (tape_kind_of(dict, seen->clock.site) == TAPE_CLOCK)
                seen->host =
                    copy_text(tape_get_text(dict, tape_get_clock(dict, seen->clock.site)->host));
        }
    }
}

static void look_at_track(void *glimpses, size_t number) {
    glimpse *seen = (glimpse *)glimpses + number;
    placed_track *track = &seen->track;
    tape_reader *reader = tape_reader_open_track(track->tape, track->name.text, 0, 1, &seen->why);
    if (!reader)
        return;
    tape_outline outline = tape_reader_outline(reader);
    track->first = larger(outline.first, 0);
    track->last = larger(outline.last, track->first);
    track->segments = outline.segments;
    if (seen->needs_clock)
        find_clock(seen, reader);
    tape_reader_close(reader);
}

static bool add_track(survey *self, const glimpse *seen, failure *why) {
    if (*seen->why.text)
        return fail(why, "%s", seen->why.text);
    placed_track *track = LIST_PUSH(self->placed->tracks);
    *track = seen->track;
    if (!seen->host)
        return true;
    track->clock = clock_for(self, seen->host, larger(seen->clock.value, 0) - seen->clock.start);
    const char *other = other_tape_with(self, hash_text(seen->host), (uint64_t)seen->clock.value);
    return !other ||
           fail(why, "%s and %s come from one recording: it would count twice", other, track->tape);
}

static bool add_tracks(survey *self, const char *tape, const name_list *names, failure *why) {
    glimpse *glimpses = allocate(names->count, sizeof *glimpses);
    for (size_t i = 0; i < names->count; i++)
        glimpses[i] = (glimpse){{tape, .name = names->items[i]},
                                .needs_clock = names->count > 1 || self->request->tape_count > 1};
    parallel_for(names->count, look_at_track, glimpses);
    bool good = true;
    for (size_t i = 0; i < names->count; i++) {
        good = good && add_track(self, &glimpses[i], why);
        free(glimpses[i].host);
    }
    free(glimpses);
    return good;
}

/* A track that has no reading of its own yet takes the clock of another in its tape. */
static void lend_clocks(placement *placed, size_t first) {
    size_t lent = 0;
    for (size_t i = first; i < placed->tracks.count && !lent; i++)
        lent = placed->tracks.items[i].clock;
    for (size_t i = first; i < placed->tracks.count; i++)
        if (!placed->tracks.items[i].clock)
            placed->tracks.items[i].clock = lent;
}

static bool survey_tape(survey *self, failure *why) {
    const char *tape = self->request->tapes[self->tape];
    name_list names = {0};
    struct stat folder;
    bool good = tape_list_tracks(tape, &names, why) &&
                (stat(tape, &folder) == 0 || fail(why, "cannot read %s: %m", tape));
    const char *same = good ? other_tape_with(self, folder.st_dev, folder.st_ino) : NULL;
    if (same)
        good = fail(why, "%s and %s are the same tape: it would count twice", same, tape);
    size_t first = self->placed->tracks.count;
    good = good && add_tracks(self, tape, &names, why);
    lend_clocks(self->placed, first);
    LIST_FREE(names);
    return good;
}

static int by_start(const void *left, const void *right) {
    const placed_track *one = left;
    const placed_track *other = right;
    int order = COMPARE(one->start, other->start);
    return order ? order : strcmp(one->name.text, other->name.text);
}

static bool is_empty(const placed_track *track) {
    return !track->last;
}

static void find_starts(placement *placed) {
    bool all_have_clocks = true;
    LIST_EACH(track, placed->tracks)
        all_have_clocks &= track->clock || is_empty(track);
    int64_t origin = INT64_MAX;
    LIST_EACH(track, placed->tracks) {
        if (is_empty(track))
            continue;
        track->start = track->first;
        if (all_have_clocks) {
            const placed_clock *clock = &placed->clocks.items[track->clock - 1];
            int64_t on_wall = capped_sum(track->first, clock->to_wall);
            track->start = larger(capped_sum(on_wall, -clock->ahead_ns), 0);
        }
        origin = smaller(origin, track->start);
    }
    LIST_EACH(track, placed->tracks)
        track->start = is_empty(track) ? 0 : track->start - origin;
}

static void line_up(placement *placed) {
    find_starts(placed);
    LIST_SORT(placed->tracks, by_start);
    LIST_EACH(track, placed->tracks) {
        int64_t end = capped_sum(track->start, track->last - track->first);
        int64_t new_from = larger(larger(track->start, placed->length_ns), placed->from);
        placed->recorded_ns += larger(smaller(end, placed->to) - new_from, 0);
        placed->length_ns = larger(placed->length_ns, end);
    }
}

bool place_tapes(placement *placed, const report_request *request, failure *why) {
    *placed = (placement){.from = request->from, .to = request->to};
    survey self = {placed, .request = request};
    bool good = true;
    for (; good && self.tape < request->tape_count; self.tape++)
        good = survey_tape(&self, why);
    map_free(&self.tape_by_identity);
    map_free(&self.clock_by_host_and_phase);
    if (good) {
        align_clocks(placed);
        line_up(placed);
    }
    return good;
}

void placement_free(placement *placed) {
    LIST_EACH(clock, placed->clocks)
        free(clock->host);
    LIST_FREE(placed->clocks);
    LIST_FREE(placed->tracks);
}
