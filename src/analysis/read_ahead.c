#include "analysis/read_ahead.h"

#include "analysis/event_placer.h"
#include "base/handoff.h"
#include "base/parallel.h"
#include "base/progress.h"
#include "base/thread.h"
#include "tape/parcel.h"
#include "tape/summary/tally.h"
#include <string.h>
#include <sys/param.h>

/* A thread is ahead by at most 16 MiB of events, or about as much in names: the findings take
 * theirs in bursts of that size. Each of several threads has half of that. */
enum { SLOTS = 16, PARCEL_BYTES = 3 << 18, MOST_WORKERS = 4 };

/* A reader holds its segments open, and a thread cannot get far into a long track anyway. */
enum { MOST_SEGMENTS_SIDE_BY_SIDE = 8 };

typedef struct {
    tape_parcel parcel;
    tape_reader *finished; /* if this parcel ends its track */
} slot;

/* Of every so many tracks, it reads one. */
typedef struct {
    const read_ahead *ahead;
    size_t first_track;
    pthread_t thread;
    bool started;
    handoff queue;
    slot slots[SLOTS];
    event_placer placer;
    size_t entries_sent;
    failure why; /* if it closed the queue before its last track */
} worker;

struct read_ahead {
    const placement *placed;
    ahead_mode mode;
    size_t worker_count, next_track;
    worker workers[MOST_WORKERS];
    worker *current;
    slot *open; /* NULL: there is none, because of a failure */
    tape_dict *dict;
};

static tape_reader *open_reader(const read_ahead *ahead, size_t number, failure *why) {
    const placement *placed = ahead->placed;
    const placed_track *track = &placed->tracks.items[number];
    tape_reader *reader =
        tape_reader_open_track(track->tape, track->name.text, number, placed->tracks.count, why);
    if (!reader)
        return NULL;
    tape_reader_resume(reader, track->after);
    if (placed->from || placed->to < INT64_MAX)
        tape_reader_narrow(reader, capped_sum(placed->from, -placed_shift(track)),
                           capped_sum(placed->to, -placed_shift(track)));
    else if (ahead->mode == AHEAD_WITH_TOTALS)
        tape_reader_use_totals(reader);
    return reader;
}

static size_t bytes_in(const tape_parcel *parcel) {
    return parcel->events.count * sizeof(tape_event) + tape_dict_bytes(parcel->entries);
}

/* False at the end of the track. */
static bool fill(worker *self, tape_parcel *parcel, tape_reader *reader, size_t number) {
    const placement *placed = self->ahead->placed;
    for (tape_reading reading; tape_reader_next(reader, &reading);) {
        size_t count = reading.batch.count;
        tape_event *room = parcel_room(parcel, count);
        if (self->ahead->mode == AHEAD_PLACED)
            count = place_events(&self->placer, &reading, placed,
                                 placed_shift(&placed->tracks.items[number]), room);
        else
            memcpy(room, reading.batch.events, count * sizeof *room);
        parcel_add(parcel, &reading, count, &self->entries_sent);
        if (bytes_in(parcel) >= PARCEL_BYTES)
            return true;
    }
    return false;
}

static bool read_track(worker *self, size_t number) {
    tape_reader *reader = open_reader(self->ahead, number, &self->why);
    for (size_t place; reader && handoff_to_fill(&self->queue, &place);) {
        slot *next = &self->slots[place];
        parcel_clear(&next->parcel);
        bool has_more = fill(self, &next->parcel, reader, number);
        next->finished = has_more ? NULL : reader;
        handoff_filled(&self->queue);
        if (!has_more)
            return true;
    }
    tape_reader_close(reader);
    return false;
}

static void *read_tracks(void *context) {
    worker *self = context;
    size_t number = self->first_track;
    while (number < self->ahead->placed->tracks.count && read_track(self, number))
        number += self->ahead->worker_count;
    handoff_close(&self->queue);
    return NULL;
}

static size_t workers_for(const placement *placed) {
    size_t most = MIN(placed->tracks.count, MOST_WORKERS);
    LIST_EACH(track, placed->tracks)
        most = track->segments > MOST_SEGMENTS_SIDE_BY_SIDE ? 1 : most;
    return threads_to_use(most);
}

read_ahead *ahead_open(const placement *placed, ahead_mode mode) {
    read_ahead *ahead = allocate(1, sizeof *ahead);
    *ahead = (read_ahead){placed, .mode = mode};
    return ahead;
}

static void start_workers(read_ahead *ahead) {
    ahead->worker_count = workers_for(ahead->placed);
    for (size_t i = 0; i < ahead->worker_count; i++) {
        worker *each = &ahead->workers[i];
        *each =
            (worker){ahead, i, .queue = NEW_HANDOFF(ahead->worker_count > 1 ? SLOTS / 2 : SLOTS)};
        int error = thread_start(&each->thread, read_tracks, each);
        each->started = !error;
        if (error) {
            fail(&each->why, "cannot start a thread: %s", strerror(error));
            handoff_close(&each->queue);
        }
    }
}

static void open_slot(read_ahead *ahead) {
    size_t place;
    worker *from = ahead->current;
    ahead->open = handoff_to_empty(&from->queue, &place) ? &from->slots[place] : NULL;
}

static void give_slot_back(read_ahead *ahead) {
    tape_reader_close(ahead->open->finished);
    ahead->open->finished = NULL;
    handoff_emptied(&ahead->current->queue);
}

static bool has_failed(const read_ahead *ahead) {
    return ahead->current && !ahead->open;
}

const placed_track *ahead_next_track(read_ahead *ahead) {
    if (has_failed(ahead) || ahead->next_track == ahead->placed->tracks.count)
        return NULL;
    if (ahead->current)
        give_slot_back(ahead);
    else
        start_workers(ahead);
    ahead->current = &ahead->workers[ahead->next_track % ahead->worker_count];
    open_slot(ahead);
    return ahead->open ? &ahead->placed->tracks.items[ahead->next_track++] : NULL;
}

bool ahead_next(read_ahead *ahead, tape_reading *reading) {
    while (ahead->open) {
        if (parcel_take(&ahead->open->parcel, &ahead->dict, reading))
            return true;
        if (ahead->open->finished)
            break;
        give_slot_back(ahead);
        open_slot(ahead);
    }
    return false;
}

const tape_reader *ahead_ended_reader(const read_ahead *ahead) {
    return ahead->open ? ahead->open->finished : NULL;
}

static void stop(worker *self) {
    handoff_close(&self->queue);
    pthread_join(self->thread, NULL);
    LIST_FREE(self->placer.roles);
    for (slot *each = self->slots; each < self->slots + SLOTS; each++) {
        parcel_free(&each->parcel);
        tape_reader_close(each->finished);
    }
}

bool ahead_close(read_ahead *ahead, failure *why) {
    for (size_t i = 0; i < ahead->worker_count; i++)
        if (ahead->workers[i].started)
            stop(&ahead->workers[i]);
    progress_clear();
    bool good = !has_failed(ahead);
    if (!good)
        *why = ahead->current->why;
    tape_dict_free(ahead->dict);
    free(ahead);
    return good;
}
