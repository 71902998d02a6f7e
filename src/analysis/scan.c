#include "analysis/scan.h"

#include "analysis/read_ahead.h"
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
    read_ahead *ahead;
    const placed_track *track; /* being read, if any */
    LIST(known_site) sites;    /* by their ref in the reader's dictionary */
    LIST(tape_event) events;
    size_t damaged_files;
};

tape_scan *scan_open(const placement *placed, tape_dict *dict) {
    tape_scan *scan = allocate(1, sizeof *scan);
    scan->placed = placed;
    scan->ahead = ahead_open(placed, false);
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

static void take_events(tape_scan *scan, const tape_batch *source, int64_t shift) {
    LIST_RESERVE(scan->events, source->count);
    tape_event *out = scan->events.items;
    int64_t from = scan->placed->from, to = scan->placed->to;
    for (size_t i = 0; i < source->count; i++) {
        fetch_ahead(&source->events[i]);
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
    while (!scan->track || !ahead_next(scan->ahead, reading)) {
        const tape_damage *damage = NULL;
        scan->damaged_files += scan->track ? ahead_damage(scan->ahead, &damage) : 0;
        if (!(scan->track = ahead_next_track(scan->ahead)))
            return false;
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
    take_events(scan, &reading->batch, shift);
    return (tape_batch){scan->importer.target, scan->events.items, scan->events.count};
}

bool scan_next(tape_scan *scan, tape_batch *batch) {
    for (tape_reading reading; next_reading(scan, &reading);) {
        *batch = scan_take(scan, &reading, placed_shift(scan->track));
        if (batch->count)
            return true;
    }
    return false;
}

const placed_track *scan_track(const tape_scan *scan) {
    return scan->track;
}

size_t scan_damaged_files(const tape_scan *scan) {
    return scan->damaged_files;
}

bool scan_close(tape_scan *scan, failure *why) {
    bool good = ahead_close(scan->ahead, why);
    importer_free(&scan->importer);
    LIST_FREE(scan->sites);
    LIST_FREE(scan->events);
    free(scan);
    return good;
}
