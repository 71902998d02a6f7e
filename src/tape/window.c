#include "tape/window.h"

#include "tape/binaries.h"
#include "tape/folder.h"
#include "tape/importer.h"
#include "tape/summary/rows.h"
#include "tape/writer.h"
#include <stdio.h>
#include <sys/param.h>

enum { COMMIT_EVENTS = 1 << 18, LARGE_DICT = 16 << 20 };

typedef struct {
    int64_t from, to, last;
} period;

typedef struct {
    const char *target, *track;
    int64_t max_bytes, binary_bytes;
    tape_writer *writer;
    tape_importer importer;
    /* Apart from the writer's dictionary, which may be emptied before they are written. */
    tape_dict *live_dict;
    LIST(tape_event) live;
    int64_t latest; /* the time of the copy's own notes */
    int64_t period_start;
    bool lacks_detail;
} window_copy;

static bool is_context(tape_kind kind) {
    return kind == TAPE_LIFE || kind == TAPE_CLOCK || kind == TAPE_LABEL || kind == TAPE_NOTE ||
           kind == TAPE_RANK || kind == TAPE_HOLDING;
}

static void add_note(window_copy *copy, int64_t time, tape_ref process, const char *text) {
    tape_dict *dict = tape_writer_dict(copy->writer);
    tape_ref site = tape_put_note(dict, (tape_note){process, tape_put_text(dict, text)});
    tape_writer_add(copy->writer, (tape_event){time, time, 0, site});
}

/* A summary holds its notes as totals. */
static void restore_note(window_copy *copy, const tape_dict *dict, const tape_total *total) {
    if (total->table == ROW_NOTE)
        add_note(copy, total->first,
                 tape_import(tape_writer_dict(copy->writer), dict, total->process),
                 tape_get_text(dict, total->name));
}

static void copy_events(window_copy *copy, const tape_reader *reader, const tape_reading *reading) {
    int64_t from, to;
    tape_reader_window(reader, &from, &to);
    const tape_dict *dict = reading->batch.dict;
    importer_follow(&copy->importer, reading);
    for (size_t i = 0; i < reading->batch.count; i++) {
        tape_event event = reading->batch.events[i];
        tape_kind kind = tape_kind_of(dict, event.site);
        bool touches = event.end >= from && event.start <= to;
        if (touches && reading->origin == TAPE_FROM_SUMMARY && kind == TAPE_TOTAL)
            copy->lacks_detail = true;
        if (kind == TAPE_TOTAL)
            restore_note(copy, dict, tape_get_total(dict, event.site));
        if (!is_context(kind) && (!touches || reading->origin == TAPE_FROM_SUMMARY))
            continue;
        copy->latest = MAX(copy->latest, event.end);
        copy->period_start = MIN(copy->period_start, MAX(event.start, from));
        tape_writer_add(copy->writer, import_event(&copy->importer, event));
    }
}

static void keep_live(window_copy *copy, const tape_reading *reading) {
    for (size_t i = 0; i < reading->batch.count; i++) {
        tape_event event = reading->batch.events[i];
        event.site = tape_import(copy->live_dict, reading->batch.dict, event.site);
        copy->latest = MAX(copy->latest, event.end);
        *LIST_PUSH(copy->live) = event;
    }
}

static bool open_writer(window_copy *copy, failure *why) {
    tape_writer_close(copy->writer);
    copy->writer = tape_writer_open(copy->target, copy->track, copy->max_bytes, why);
    if (!copy->writer)
        return false;
    tape_writer_reserve(copy->writer, copy->binary_bytes);
    importer_free(&copy->importer);
    copy->importer.target = tape_writer_dict(copy->writer);
    return true;
}

/* Keeps the memory flat. */
static bool commit_if_due(window_copy *copy, failure *why) {
    bool large_dict = tape_dict_bytes(tape_writer_dict(copy->writer)) > LARGE_DICT;
    if (!large_dict && tape_writer_uncommitted(copy->writer) < COMMIT_EVENTS)
        return true;
    return tape_writer_commit(copy->writer, (tape_live_state){0}, why) &&
           (!large_dict || open_writer(copy, why));
}

static void add_own_notes(window_copy *copy, const tape_reader *reader) {
    add_note(copy, MIN(copy->period_start, copy->latest), 0, SNAPSHOT_NOTE);
    if (copy->lacks_detail)
        add_note(copy, copy->latest, 0,
                 "The size cap had already removed the beginning of the snapshot's period.");
    const tape_damage *damage;
    for (size_t i = 0, count = tape_reader_damage(reader, &damage); i < count; i++) {
        char text[512];
        snprintf(text, sizeof text, "The snapshot may lack events: %s of its source: %s.",
                 damage[i].file, damage[i].cause);
        add_note(copy, copy->latest, 0, text);
    }
}

static bool copy_all(window_copy *copy, tape_reader *reader, failure *why) {
    if (!open_writer(copy, why))
        return false;
    for (tape_reading reading; tape_reader_next(reader, &reading);) {
        if (reading.origin == TAPE_FROM_LIVE_STATE)
            keep_live(copy, &reading);
        else
            copy_events(copy, reader, &reading);
        if (!commit_if_due(copy, why))
            return false;
    }
    add_own_notes(copy, reader);
    LIST_EACH(event, copy->live)
        event->site = tape_import(tape_writer_dict(copy->writer), copy->live_dict, event->site);
    tape_live_state live = {.events = copy->live.items, .count = copy->live.count};
    return tape_writer_commit(copy->writer, live, why);
}

static bool copy_track(const char *source, window_copy copy, period wanted, failure *why) {
    tape_reader *reader = tape_reader_open_track(source, copy.track, 0, 1, why);
    if (!reader)
        return false;
    tape_reader_narrow(reader, wanted.from, wanted.to);
    tape_reader_narrow_to_last(reader, wanted.last);
    copy.period_start = INT64_MAX;
    copy.live_dict = tape_dict_new();
    bool copied = copy_all(&copy, reader, why);
    tape_writer_close(copy.writer);
    tape_dict_free(copy.live_dict);
    LIST_FREE(copy.live);
    importer_free(&copy.importer);
    tape_reader_close(reader);
    return copied;
}

static bool copy_binaries(const char *source, window_copy *copy, failure *why) {
    int from = tape_open_folder(source, why), to = tape_open_folder(copy->target, why);
    copy->binary_bytes = binaries_copy(from, to, binaries_share(copy->max_bytes));
    file_close(from);
    file_close(to);
    return from >= 0 && to >= 0;
}

/* Tracks stay apart, since each has its own clock. */
static bool copy_tracks(const char *source, window_copy copy, period wanted, failure *why) {
    name_list tracks = {0};
    const char *only = copy.track;
    bool copied = tape_list_tracks(source, &tracks, why) && tape_create(copy.target, why) &&
                  copy_binaries(source, &copy, why);
    LIST_EACH(track, tracks) {
        copy.track = track->text;
        if (copied && (!only || strcmp(only, track->text) == 0))
            copied = copy_track(source, copy, wanted, why);
    }
    LIST_FREE(tracks);
    return copied;
}

bool tape_copy_window(const char *source, const char *track, const char *target, int64_t from,
                      int64_t to, int64_t max_bytes, failure *why) {
    return copy_tracks(source, (window_copy){target, track, .max_bytes = max_bytes},
                       (period){from, .to = to}, why);
}

bool tape_copy_last(const char *source, const char *target, int64_t duration, int64_t max_bytes,
                    failure *why) {
    return copy_tracks(source, (window_copy){target, .max_bytes = max_bytes},
                       (period){.to = INT64_MAX, .last = duration}, why);
}
