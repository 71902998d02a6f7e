#include "analysis/scan.h"

#include "analysis/read_ahead.h"
#include "tape/importer.h"

struct tape_scan {
    const placement *placed;
    read_ahead *ahead;
    const placed_track *track; /* being read, if any */
    bool in_live_state;
    LIST(tape_position) ends; /* by track */
    size_t damaged_files;

    tape_importer importer;
    event_placer placer; /* for readings from elsewhere */
    LIST(tape_event) events;
};

tape_scan *scan_open(const placement *placed, tape_dict *dict) {
    tape_scan *scan = allocate(1, sizeof *scan);
    *scan = (tape_scan){placed, ahead_open(placed, AHEAD_PLACED), .importer.target = dict};
    return scan;
}

static bool next_reading(tape_scan *scan, tape_reading *reading) {
    while (!scan->track || !ahead_next(scan->ahead, reading)) {
        const tape_reader *ended = scan->track ? ahead_ended_reader(scan->ahead) : NULL;
        if (ended) {
            scan->damaged_files += tape_reader_damage(ended, &(const tape_damage *){0});
            *LIST_PUSH(scan->ends) = tape_reader_position(ended);
        }
        if (!(scan->track = ahead_next_track(scan->ahead)))
            return false;
    }
    return true;
}

/* The events are placed already, and may be the scan's own. */
static tape_batch import_events(tape_scan *scan, const tape_reading *reading) {
    const tape_batch source = reading->batch;
    importer_follow(&scan->importer, reading);
    LIST_RESERVE(scan->events, source.count);
    tape_event *out = scan->events.items;
    for (size_t i = 0; i < source.count; i++) {
        fetch_ahead(&source.events[i]);
        out[i] = source.events[i];
        out[i].site = import_ref(&scan->importer, source.events[i].site);
    }
    return (tape_batch){scan->importer.target, out, source.count};
}

tape_batch scan_take(tape_scan *scan, const tape_reading *reading, int64_t shift) {
    LIST_RESERVE(scan->events, reading->batch.count);
    tape_reading placed = *reading;
    placed.batch.events = scan->events.items;
    placed.batch.count =
        place_events(&scan->placer, reading, scan->placed, shift, scan->events.items);
    return import_events(scan, &placed);
}

bool scan_next(tape_scan *scan, tape_batch *batch) {
    for (tape_reading reading; next_reading(scan, &reading);) {
        *batch = import_events(scan, &reading);
        scan->in_live_state = reading.origin == TAPE_FROM_LIVE_STATE;
        if (batch->count)
            return true;
    }
    return false;
}

const placed_track *scan_track(const tape_scan *scan) {
    return scan->track;
}

bool scan_is_in_live_state(const tape_scan *scan) {
    return scan->in_live_state;
}

tape_position scan_end_of_track(const tape_scan *scan, size_t number) {
    return number < scan->ends.count ? scan->ends.items[number] : (tape_position){0};
}

size_t scan_damaged_files(const tape_scan *scan) {
    return scan->damaged_files;
}

bool scan_close(tape_scan *scan, failure *why) {
    bool good = ahead_close(scan->ahead, why);
    importer_free(&scan->importer);
    LIST_FREE(scan->placer.roles);
    LIST_FREE(scan->ends);
    LIST_FREE(scan->events);
    free(scan);
    return good;
}
