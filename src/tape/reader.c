#include "tape/reader.h"

#include "base/progress.h"
#include "tape/attendance.h"
#include "tape/codec/unpacker.h"
#include "tape/folder.h"
#include "tape/track/losses.h"
#include "tape/track/totals_file.h"
#include "tape/track/view.h"
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { MAX_MISSING_NAMED = 1000 };

typedef enum {
    NEXT_TRACK,
    TOTALS,
    SUMMARY,
    SEGMENTS,
    LIVE_STATE,
    LOSSES,
    END_OF_TRACK
} reader_step;

struct tape_reader {
    char *path;
    int folder;
    tape_kind sampled;
    bool uses_totals, samples_last;
    name_list tracks;
    size_t next_track, tracks_before, all_tracks;
    int64_t from, to, last_duration;
    tape_position after, position;
    LIST(tape_damage) damage;

    reader_step step;
    track_view view;
    int64_t expected_segment;
    int64_t first_uncovered; /* by the totals; 0: none were given */
    uint64_t kinds_given;
    bool abandoned; /* a recorder left the track, and none can go on with it */

    /* The file being unpacked. */
    tape_unpacker *unpacker;
    bool unpacking;
    byte_list bytes;
    file_name file;
    const char *file_damage;
    tape_origin origin;

    /* What the reader adds at the end of a track. */
    tape_dict *loss_dict;
    LIST(tape_event) losses;
};

static tape_reader *open_without_tracks(const char *tape, failure *why) {
    int folder = tape_open_folder(tape, why);
    if (folder < 0)
        return NULL;
    tape_reader *reader = allocate(1, sizeof *reader);
    reader->folder = folder;
    reader->path = copy_text(tape);
    reader->to = INT64_MAX;
    reader->unpacker = unpacker_new();
    reader->loss_dict = tape_dict_new();
    return reader;
}

tape_reader *tape_reader_open(const char *tape, failure *why) {
    tape_reader *reader = open_without_tracks(tape, why);
    if (reader) {
        reader->tracks = folder_tracks(reader->folder);
        reader->all_tracks = reader->tracks.count;
    }
    return reader;
}

bool tape_list_tracks(const char *tape, name_list *tracks, failure *why) {
    int folder = tape_open_folder(tape, why);
    if (folder >= 0)
        *tracks = folder_tracks(folder);
    file_close(folder);
    return folder >= 0;
}

tape_reader *tape_reader_open_track(const char *tape, const char *track, size_t before, size_t all,
                                    failure *why) {
    tape_reader *reader = open_without_tracks(tape, why);
    if (reader) {
        snprintf(LIST_PUSH(reader->tracks)->text, sizeof(file_name), "%s", track);
        reader->tracks_before = before;
        reader->all_tracks = all;
    }
    return reader;
}

void tape_reader_close(tape_reader *reader) {
    if (!reader)
        return;
    if (reader->step != NEXT_TRACK ||
        reader->tracks_before + reader->tracks.count >= reader->all_tracks)
        progress_clear();
    if (reader->step != NEXT_TRACK)
        view_close(&reader->view);
    LIST_EACH(damage, reader->damage)
        free((char *)damage->file);
    LIST_FREE(reader->damage);
    LIST_FREE(reader->tracks);
    LIST_FREE(reader->bytes);
    LIST_FREE(reader->losses);
    unpacker_free(reader->unpacker);
    tape_dict_free(reader->loss_dict);
    close(reader->folder);
    free(reader->path);
    free(reader);
}

void tape_reader_narrow(tape_reader *reader, int64_t from, int64_t to) {
    reader->from = from;
    reader->to = to;
}

void tape_reader_narrow_to_last(tape_reader *reader, int64_t duration) {
    reader->last_duration = duration;
}

void tape_reader_use_totals(tape_reader *reader) {
    reader->uses_totals = true;
}

void tape_reader_sample(tape_reader *reader, tape_kind kind, bool only_last) {
    reader->sampled = kind;
    reader->samples_last = only_last;
}

void tape_reader_resume(tape_reader *reader, tape_position after) {
    reader->after = reader->position = after;
}

tape_position tape_reader_position(const tape_reader *reader) {
    return reader->position;
}

void tape_reader_window(const tape_reader *reader, int64_t *from, int64_t *to) {
    *from = reader->from;
    *to = reader->to;
}

size_t tape_reader_damage(const tape_reader *reader, const tape_damage **damage) {
    *damage = reader->damage.items;
    return reader->damage.count;
}

static void report(tape_reader *reader, file_name file, const char *cause) {
    if (cause)
        *LIST_PUSH(reader->damage) =
            (tape_damage){memcpy(allocate(1, sizeof file), &file, sizeof file), cause};
}

static file_name name_of(const tape_reader *reader, track_file_type type, int64_t number) {
    return track_file_name(&reader->view.track, type, number);
}

static void begin_file(tape_reader *reader, file_name file, tape_origin origin,
                       const char *damage) {
    reader->unpacking = true;
    reader->file = file;
    reader->origin = origin;
    reader->file_damage = damage;
}

static bool has_writer(const track_id *track) {
    int file = track_open(track, FILE_HEAD, 0, O_RDONLY);
    bool held = head_has_writer(file);
    file_close(file);
    return held;
}

static void begin_track(tape_reader *reader) {
    track_view *view = &reader->view;
    track_id track = {reader->folder, reader->tracks.items[reader->next_track++]};
    bool attended = tape_has_rings(reader->path, track.name.text) || has_writer(&track);
    view_open(view, &track);
    /* A snapshot has no bookmark: it shows a moment, and nothing was meant to follow. */
    reader->abandoned = view->head.bookmark_size && !attended && !has_writer(&track);
    reader->losses.count = 0;
    report(reader, name_of(reader, FILE_HEAD, 0), view->head_damage);
    if (view->head.past_damage)
        report(reader, name_of(reader, FILE_HEAD, 0), "earlier files of this track were damaged");
    reader->expected_segment = view->head.first_segment;
    reader->kinds_given = 0;
    if (reader->last_duration > 0)
        reader->from = head_extent(&view->head).last - reader->last_duration;
}

static void begin_totals(tape_reader *reader) {
    const track_view *view = &reader->view;
    reader->first_uncovered =
        reader->uses_totals ? totals_read(&view->track, &view->head, &reader->bytes) : 0;
    if (!reader->first_uncovered)
        return;
    begin_file(reader, name_of(reader, FILE_TOTALS, 0), TAPE_FROM_TOTALS, NULL);
    unpacker_open_all(reader->unpacker, reader->bytes.items, reader->bytes.count);
}

static void begin_summary(tape_reader *reader) {
    const track_view *view = &reader->view;
    if (view->head.first_segment == 1)
        return;
    errno = view->summary.error;
    begin_file(reader, name_of(reader, FILE_SUMMARY, view->head.first_segment),
               reader->first_uncovered ? TAPE_FROM_COVERED_SUMMARY : TAPE_FROM_SUMMARY,
               head_read_summary(&view->head, view->summary.file, &reader->bytes));
    unpacker_open_all(reader->unpacker, reader->bytes.items, reader->bytes.count);
}

static void report_missing_before(tape_reader *reader, int64_t number) {
    for (int64_t missing = reader->expected_segment; missing < number; missing++) {
        bool enough = reader->damage.count >= MAX_MISSING_NAMED && missing + 1 < number;
        report(reader, name_of(reader, FILE_SEGMENT, missing),
               enough ? "missing, like those after it" : DAMAGE_MISSING);
        if (enough)
            break;
    }
    reader->expected_segment = number + 1;
}

static bool read_header(const track_view *view, int file, int64_t number, segment_header *header) {
    *header = (segment_header){.extent = view->head.last_extent};
    uint8_t bytes[sizeof *header];
    return number == view->head.last_segment ||
           (pread(file, bytes, sizeof bytes, 0) == sizeof bytes &&
            !segment_header_read(bytes, sizeof bytes, header));
}

static bool holds_sampled_kind(const tape_reader *reader, int64_t number) {
    segment_header header;
    int file = track_open(&reader->view.track, FILE_SEGMENT, number, O_RDONLY);
    bool holds = file >= 0 && read_header(&reader->view, file, number, &header) &&
                 header.extent.kinds & KIND_BIT(reader->sampled);
    file_close(file);
    return holds;
}

static void skip_to_last_sample(tape_reader *reader) {
    track_view *view = &reader->view;
    size_t end = view->segments.count;
    while (end && !holds_sampled_kind(reader, view->segments.items[end - 1]))
        end--;
    while (view->taken + 1 < end)
        file_close(view_take_segment(view));
}

/* Any window needs the events that say whose its events are, and one reading of the clock. */
static bool is_wanted(tape_reader *reader, int file, int64_t number) {
    segment_header header;
    if (!read_header(&reader->view, file, number, &header))
        return true;
    if (reader->sampled)
        return header.extent.kinds & KIND_BIT(reader->sampled);
    uint64_t context = KIND_BIT(TAPE_LIFE) | KIND_BIT(TAPE_LABEL) | KIND_BIT(TAPE_NOTE) |
                       KIND_BIT(TAPE_RANK) | KIND_BIT(TAPE_HOLDING) |
                       (KIND_BIT(TAPE_CLOCK) & ~reader->kinds_given);
    if (header.extent.kinds && !(header.extent.kinds & context) &&
        (header.extent.last < reader->from || header.extent.first > reader->to))
        return false;
    reader->kinds_given |= header.extent.kinds;
    return true;
}

static void show_progress(const tape_reader *reader) {
    double of_track = (double)reader->view.taken / (double)reader->view.segments.count;
    size_t done = reader->tracks_before + reader->next_track - 1;
    if (!reader->sampled)
        progress_show("reading the tape", ((double)done + of_track) / (double)reader->all_tracks);
}

static void begin_segment(tape_reader *reader) {
    track_view *view = &reader->view;
    show_progress(reader);
    int64_t number = view->segments.items[view->taken];
    report_missing_before(reader, number);
    int file = view_take_segment(view);
    if (number >= reader->after.segment && (file < 0 || is_wanted(reader, file, number))) {
        const char *damage = head_read_segment(&view->head, file, number, &reader->bytes);
        if (damage == DAMAGE_MISSING && view_was_overtaken(view, number))
            damage = "removed by the size cap while the tape was being read";
        file_name name = name_of(reader, FILE_SEGMENT, number);
        const byte_list *bytes = &reader->bytes;
        if (number < reader->first_uncovered) {
            report(reader, name, damage ? damage : segment_check(number, bytes));
        } else {
            begin_file(reader, name, TAPE_FROM_SEGMENT, damage);
            reader->position = (tape_position){.segment = number};
            unpacker_open_segment(reader->unpacker, number, bytes->items, bytes->count);
        }
    }
    file_close(file);
}

static void begin_live_state(tape_reader *reader) {
    const track_view *view = &reader->view;
    report_missing_before(reader, view->head.last_segment + 1);
    begin_file(reader, name_of(reader, FILE_LIVE, view->head.live_number), TAPE_FROM_LIVE_STATE,
               view->live_damage);
    size_t skipped = (size_t)view->head.bookmark_size;
    unpacker_open_all(reader->unpacker, view->live.count ? view->live.items + skipped : NULL,
                      view->live.count ? view->live.count - skipped : 0);
}

static bool give_losses(tape_reader *reader, tape_reading *reading) {
    size_t count = reader->losses.count;
    LIST_RESERVE(reader->losses, count + HEAD_MAX_LOSSES);
    count += head_losses(&reader->view.head, reader->loss_dict, reader->losses.items + count);
    *reading = (tape_reading){
        {reader->loss_dict, reader->losses.items, count}, TAPE_FROM_LIVE_STATE, true};
    return count > 0;
}

static void lose_sight_of_processes(tape_reader *reader, tape_batch live) {
    for (const tape_event *event = live.events; event < live.events + live.count; event++) {
        const tape_life *seen = tape_fields(live.dict, event->site);
        if (tape_kind_of(live.dict, event->site) != TAPE_LIFE || !seen->process ||
            seen->end != TAPE_RUNNING)
            continue;
        tape_life life = {tape_import(reader->loss_dict, live.dict, seen->process), TAPE_LOST_SIGHT,
                          0, 0};
        *LIST_PUSH(reader->losses) =
            (tape_event){event->start, event->end, 0, tape_put_life(reader->loss_dict, life)};
    }
}

/* A segment can only be unpacked from its start, so what was given before comes as empty batches.
 */
static void move_position(tape_reader *reader, tape_batch *batch) {
    tape_position *now = &reader->position;
    if (++now->batches <= reader->after.batches && now->segment == reader->after.segment)
        batch->count = 0;
}

static bool unpack(tape_reader *reader, tape_reading *reading) {
    reading->origin = reader->origin;
    if (unpacker_next(reader->unpacker, reading)) {
        if (reader->origin == TAPE_FROM_SEGMENT)
            move_position(reader, &reading->batch);
        if (reader->abandoned && reader->origin == TAPE_FROM_LIVE_STATE)
            lose_sight_of_processes(reader, reading->batch);
        return true;
    }
    report(reader, reader->file,
           reader->file_damage ? reader->file_damage : unpacker_damage(reader->unpacker));
    return reader->unpacking = false;
}

bool tape_reader_next(tape_reader *reader, tape_reading *reading) {
    while (!reader->unpacking || !unpack(reader, reading)) {
        switch (reader->step) {
        case NEXT_TRACK:
            if (reader->next_track == reader->tracks.count)
                return false;
            begin_track(reader);
            reader->step = TOTALS;
            break;
        case TOTALS:
            begin_totals(reader);
            reader->step = SUMMARY;
            break;
        case SUMMARY:
            begin_summary(reader);
            if (reader->samples_last)
                skip_to_last_sample(reader);
            reader->step = SEGMENTS;
            break;
        case SEGMENTS:
            if (reader->view.taken < reader->view.segments.count)
                begin_segment(reader);
            else
                reader->step = LIVE_STATE;
            break;
        case LIVE_STATE:
            begin_live_state(reader);
            reader->step = LOSSES;
            break;
        case LOSSES:
            reader->step = END_OF_TRACK;
            if (give_losses(reader, reading))
                return true;
            break;
        case END_OF_TRACK:
            view_close(&reader->view);
            reader->step = NEXT_TRACK;
            break;
        }
    }
    return true;
}

tape_outline tape_reader_outline(const tape_reader *reader) {
    tape_extent extent = {0};
    int64_t segments = 0;
    LIST_EACH(name, reader->tracks) {
        track_id track = {reader->folder, *name};
        int file = track_open(&track, FILE_HEAD, 0, O_RDONLY);
        track_head head;
        head_load(&track, file, &head);
        file_close(file);
        extent_add(&extent, head_extent(&head));
        segments += head.last_segment - head.first_segment + 1;
    }
    return (tape_outline){extent.first, extent.last, segments};
}
