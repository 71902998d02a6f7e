/* Ranks leave an all-reduce at nearly the same moment, which gives the estimate. None can leave it
 * before all have entered, which bounds the error. Collectives from both ends of a track are taken,
 * so that the error also covers clocks that drift. */
#include "analysis/alignment.h"

#include "base/hash.h"
#include "base/parallel.h"
#include "tape/operations.h"
#include "tape/summary.h"

enum { FIRST_SAMPLES = 64, LAST_SAMPLES = 512, MOST_TRACKS_TRIED = 2 };
#define LATEST_TIME (INT64_C(1) << 62) /* so that differences cannot overflow */

typedef struct {
    uint64_t collective;
    int64_t start, end; /* on the wall clock */
    size_t clock;
} sample;

typedef LIST(sample) samples;

typedef struct {
    samples own;
    const placed_track *tracks[MOST_TRACKS_TRIED];
    size_t track_count;
} host;

typedef struct {
    placement *placed;
    host *hosts;
    samples known;         /* of the aligned clocks, corrected */
    map known_by_identity; /* to 1 + the place */
} aligner;

static bool sample_of(const tape_dict *dict, tape_event event, int64_t to_wall, sample *taken) {
    const tape_collective *site = tape_get_collective(dict, event.site);
    int64_t identity[] = {tape_get_communicator(dict, site->communicator)->id, event.value,
                          site->operation, site->bytes};
    *taken = (sample){hash_bytes(identity, sizeof identity), capped_sum(event.start, to_wall),
                      .end = capped_sum(event.end, to_wall)};
    return site->timed && site->communicator && waits_for_all(site->operation) &&
           event.value >= 0 && taken->start >= 0 && taken->end < LATEST_TIME;
}

/* Looking up a site's kind for each event would take longer than unpacking it. */
static void add_samples(const tape_reading *reading, int64_t to_wall, byte_list *wanted,
                        samples *found) {
    const tape_batch *batch = &reading->batch;
    if (reading->new_dict)
        wanted->count = 0;
    while (batch->count && wanted->count < tape_dict_count(batch->dict)) {
        bool is_collective = tape_kind_of(batch->dict, (int64_t)wanted->count) == TAPE_COLLECTIVE;
        *LIST_PUSH(*wanted) = is_collective;
    }
    sample taken;
    for (const tape_event *event = batch->events; event < batch->events + batch->count; event++)
        if (event->site < wanted->count && wanted->items[event->site] &&
            sample_of(batch->dict, *event, to_wall, &taken))
            *LIST_PUSH(*found) = taken;
}

static void sample_track(const placed_track *track, int64_t to_wall, bool at_end, samples *own) {
    failure why; /* whoever reads the track says it */
    tape_reader *reader = tape_reader_open_track(track->tape, track->name.text, 0, 1, &why);
    if (!reader)
        return;
    tape_reader_sample(reader, TAPE_COLLECTIVE, at_end);
    samples found = {0};
    byte_list wanted = {0};
    for (tape_reading reading;
         (at_end || found.count < FIRST_SAMPLES) && tape_reader_next(reader, &reading);)
        add_samples(&reading, to_wall, &wanted, &found);
    size_t first = at_end && found.count > LAST_SAMPLES ? found.count - LAST_SAMPLES : 0;
    for (size_t i = first; i < found.count && i < first + LAST_SAMPLES; i++)
        *LIST_PUSH(*own) = found.items[i];
    LIST_FREE(found);
    LIST_FREE(wanted);
    tape_reader_close(reader);
}

static void sample_host(void *context, size_t index) {
    const aligner *self = context;
    host *each = &self->hosts[index];
    int64_t to_wall = self->placed->clocks.items[index].to_wall;
    for (size_t i = 0; i < each->track_count && !each->own.count; i++) {
        sample_track(each->tracks[i], to_wall, false, &each->own);
        if (each->own.count)
            sample_track(each->tracks[i], to_wall, true, &each->own);
    }
}

static void sample_hosts(aligner *self) {
    LIST_EACH(track, self->placed->tracks) {
        host *each = track->clock ? &self->hosts[track->clock - 1] : NULL;
        if (each && each->track_count < MOST_TRACKS_TRIED)
            each->tracks[each->track_count++] = track;
    }
    parallel_for(self->placed->clocks.count, sample_host, self);
}

static void share_samples(aligner *self, size_t index) {
    placed_clock *clock = &self->placed->clocks.items[index];
    clock->aligned = true;
    LIST_EACH(own, self->hosts[index].own) {
        if (map_get(&self->known_by_identity, own->collective))
            continue;
        *LIST_PUSH(self->known) =
            (sample){own->collective, capped_sum(own->start, -clock->ahead_ns),
                     capped_sum(own->end, -clock->ahead_ns), index};
        map_put(&self->known_by_identity, own->collective, self->known.count);
    }
}

static int by_size(const void *left, const void *right) {
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

static bool align(aligner *self, size_t index) {
    number_list leads = {0};
    int64_t least = -LATEST_TIME, most = LATEST_TIME, shortest = LATEST_TIME, inherited = 0;
    LIST_EACH(own, self->hosts[index].own) {
        size_t place = map_get(&self->known_by_identity, own->collective);
        const sample *other = place ? &self->known.items[place - 1] : NULL;
        if (!other || other->start < 0 || other->end >= LATEST_TIME)
            continue;
        *LIST_PUSH(leads) = own->end - other->end;
        least = larger(least, own->start - other->end);
        most = smaller(most, own->end - other->start);
        shortest = smaller(shortest, larger(own->end - own->start, other->end - other->start));
        inherited = larger(inherited, self->placed->clocks.items[other->clock].error_ns);
    }
    if (!leads.count)
        return false;
    LIST_SORT(leads, by_size);
    placed_clock *clock = &self->placed->clocks.items[index];
    int64_t earliest = leads.items[0], latest = leads.items[leads.count - 1];
    if (least <= most) {
        clock->ahead_ns = larger(least, smaller(leads.items[leads.count / 2], most));
        clock->error_ns = larger(most - clock->ahead_ns, clock->ahead_ns - least);
    } else { /* no one offset fits: the clocks drift */
        clock->ahead_ns = earliest + (latest - earliest) / 2;
        clock->error_ns = capped_sum(latest - clock->ahead_ns, shortest);
    }
    clock->error_ns = capped_sum(clock->error_ns, inherited);
    share_samples(self, index);
    LIST_FREE(leads);
    return true;
}

/* The host that the others were measured against may be the one whose clock is wrong. */
static void measure_against_most(placement *placed) {
    number_list leads = {0};
    LIST_EACH(clock, placed->clocks)
        if (clock->aligned)
            *LIST_PUSH(leads) = clock->ahead_ns;
    LIST_SORT(leads, by_size);
    LIST_EACH(clock, placed->clocks) {
        clock->aligned &= leads.count > 1;
        if (clock->aligned)
            clock->ahead_ns -= leads.items[(leads.count - 1) / 2];
    }
    LIST_FREE(leads);
}

void align_clocks(placement *placed) {
    size_t count = placed->clocks.count, first = 0;
    if (count < 2)
        return;
    aligner self = {placed, .hosts = allocate(count, sizeof(host))};
    sample_hosts(&self);
    while (first + 1 < count && !self.hosts[first].own.count)
        first++;
    share_samples(&self, first);
    for (bool spreading = true; spreading;) {
        spreading = false;
        for (size_t i = 0; i < count; i++)
            spreading |= !placed->clocks.items[i].aligned && align(&self, i);
    }
    measure_against_most(placed);
    for (size_t i = 0; i < count; i++)
        LIST_FREE(self.hosts[i].own);
    free(self.hosts);
    LIST_FREE(self.known);
    map_free(&self.known_by_identity);
}
