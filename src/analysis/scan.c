#include "analysis/scan.h"

#include "tape/importer.h"
#include "tape/summary.h"

typedef enum { SITE_UNSEEN, SITE_PLAIN, SITE_GPU_WORK, SITE_TIMELESS } site_role;

typedef struct {
    tape_ref ref; /* in the scan's dictionary; 0 until an event of it is given */
    site_role role;
} known_site;

struct tape_scan {
    const placement *placed;
    tape_importer importer;
    size_t next_track;
    tape_reader *reader;
    int64_t shift;
    LIST(known_site) sites; /* by their ref in the reader's dictionary */
    LIST(tape_event) events;
    size_t earlier_damage;
    bool failed;
    failure why;
};

tape_scan *scan_open(const placement *placed, tape_dict *dict) {
    tape_scan *scan = allocate(1, sizeof *scan);
    scan->placed = placed;
    scan->importer.target = dict;
    return scan;
}

static site_role role_of(tape_kind kind) {
    if (tape_is_work(kind))
        return SITE_GPU_WORK;
    if (kind == TAPE_LIFE || kind == TAPE_LABEL || kind == TAPE_NOTE || kind == TAPE_CLOCK ||
        kind == TAPE_RANK)
        return SITE_TIMELESS;
    return SITE_PLAIN;
}

static void take_events(tape_scan *scan, const tape_batch *source) {
    LIST_RESERVE(scan->events, source->count);
    tape_event *out = scan->events.items;
    int64_t shift = scan->shift, from = scan->placed->from, to = scan->placed->to;
    for (size_t i = 0; i < source->count; i++) {
        tape_event event = source->events[i];
        known_site *site = &scan->sites.items[event.site];
        if (!site->role)
            site->role = role_of(tape_kind_of(source->dict, event.site));
        event.start = capped_sum(event.start, shift);
        event.end = capped_sum(event.end, shift);
        if ((event.end < from || event.start >= to) && site->role != SITE_TIMELESS)
            continue;
        if (site->role == SITE_GPU_WORK)
            event.value = event.value > 0 ? capped_sum(event.value, shift) : NOT_LAUNCHED;
        if (!site->ref)
            site->ref = import_ref(&scan->importer, event.site);
        event.site = site->ref;
        *out++ = event;
    }
    scan->events.count = (size_t)(out - scan->events.items);
}

static bool next_reading(tape_scan *scan, tape_reading *reading) {
    while (!scan->reader || !tape_reader_next(scan->reader, reading)) {
        if (scan->failed || scan->next_track == scan->placed->tracks.count)
            return false;
        const placed_track *track = &scan->placed->tracks.items[scan->next_track++];
        scan->earlier_damage = scan_damaged_files(scan);
        tape_reader_close(scan->reader);
        scan->reader = placed_reader(scan->placed, track, &scan->why);
        scan->failed = !scan->reader;
        scan->shift = placed_shift(track);
    }
    return true;
}

tape_batch scan_take(tape_scan *scan, const tape_reading *reading, int64_t shift) {
    importer_follow(&scan->importer, reading);
    if (reading->new_dict)
        scan->sites.count = 0;
    if (reading->origin == TAPE_FROM_SUMMARY || !reading->batch.count)
        return (tape_batch){.dict = scan->importer.target};
    for (size_t refs = tape_dict_count(reading->batch.dict); scan->sites.count < refs;)
        *LIST_PUSH(scan->sites) = (known_site){0};
    scan->shift = shift;
    take_events(scan, &reading->batch);
    return (tape_batch){scan->importer.target, scan->events.items, scan->events.count};
}

bool scan_next(tape_scan *scan, tape_batch *batch) {
    for (tape_reading reading; next_reading(scan, &reading);) {
        *batch = scan_take(scan, &reading, scan->shift);
        if (batch->count)
            return true;
    }
    return false;
}

const placed_track *scan_track(const tape_scan *scan) {
    return &scan->placed->tracks.items[scan->next_track - 1];
}

size_t scan_damaged_files(const tape_scan *scan) {
    const tape_damage *damage = NULL;
    return scan->earlier_damage + (scan->reader ? tape_reader_damage(scan->reader, &damage) : 0);
}

bool scan_close(tape_scan *scan, failure *why) {
    bool good = !scan->failed;
    if (!good)
        *why = scan->why;
    tape_reader_close(scan->reader);
    importer_free(&scan->importer);
    LIST_FREE(scan->sites);
    LIST_FREE(scan->events);
    free(scan);
    return good;
}
