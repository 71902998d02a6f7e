/* Turns the events of a pass into pieces. */
#include "analysis/timeline/timeline.h"

static void meet_site(timeline *line, tape_ref ref) {
    timeline_site *site = &line->sites.items[ref];
    tape_kind kind = tape_kind_of(line->dict, ref);
    site->row = row_of_site(&line->rows, line->dict, ref);
    site->launch_row = row_of_launches(&line->rows, line->dict, ref);
    site->longest = -1;
    if (site->row == NO_ROW)
        site->use = SITE_HIDDEN;
    else if (kind == TAPE_METRIC || kind == TAPE_COUNTER)
        site->use = kind == TAPE_METRIC ? SITE_INTEGER : SITE_REAL;
    else
        site->use = kind == TAPE_HANG ? SITE_HANG : SITE_SPAN;
}

static void meet_in_track(timeline *line, tape_ref ref, uint64_t track) {
    timeline_site *site = &line->sites.items[ref];
    if (!site->track)
        meet_site(line, ref);
    site->track = track;
    if (site->use != SITE_HIDDEN)
        map_put(&line->groups_of_tracks, source_key(track, line->rows.all.items[site->row].group),
                1);
}

/* Its value is when the work began. The nodes of a graph share one launch. */
static inline void add_launch(timeline *line, timeline_pass *pass, const timeline_site *site,
                              const tape_event *work) {
    if (work->value < larger(pass->pieces.from, 0) || work->value >= pass->pieces.to)
        return;
    line->longest_queueing = larger(line->longest_queueing, work->start - work->value);
    strip *row = layer_strip(&pass->pieces, site->launch_row);
    if (row->pieces.count && row->pieces.items[row->pieces.count - 1].end == work->value)
        return;
    layer_add(&pass->pieces, row,
              &(piece){work->value, work->value, {{work->start, 0}}, work->site, 1});
}

__attribute__((always_inline)) static inline void add_span(timeline_pass *pass, timeline_site *site,
                                                           const tape_event *event) {
    int64_t start = larger(event->start, 0), end = smaller(event->end, TIMELINE_END);
    if (RARELY(end - start > site->longest)) {
        site->longest = end - start;
        site->example_start = start;
        site->example_value = event->value;
    }
    int64_t *total = &pass->totals.items[event->site];
    *total = capped_sum(*total, smaller(end, pass->period.to) - larger(start, pass->period.from));
    piece one = {start, end, {{event->value, end - start}}, event->site, 1};
    layer_add(&pass->pieces, layer_strip(&pass->pieces, site->row), &one);
}

static void add_reading(timeline_pass *pass, const timeline_site *site, const tape_event *event) {
    double number = site->use == SITE_REAL ? double_from_bits(event->value) : (double)event->value;
    if (!isfinite(number) || event->start < 0)
        return;
    strip *row = layer_strip(&pass->pieces, site->row);
    row->readings = true;
    piece one = {event->start, event->start, .low = number, .high = number, event->site, 1};
    layer_add(&pass->pieces, row, &one);
}

static void keep_hang(const timeline *line, timeline_pass *pass, const tape_event *event) {
    uint32_t row = line->sites.items[event->site].row;
    for (size_t i = 0; i < pass->hangs.count; i++) {
        tape_event *earlier = &pass->hangs.items[i];
        if (earlier->start == event->start && line->sites.items[earlier->site].row == row) {
            *earlier = *event;
            return;
        }
    }
    *LIST_PUSH(pass->hangs) = *event;
}

__attribute__((always_inline)) static inline void add_event(timeline *line, timeline_pass *pass,
                                                            const tape_event *event) {
    timeline_site *site = &line->sites.items[event->site];
    if (site->use == SITE_HIDDEN ||
        (pass->groups.count && !pass_holds(pass, line->rows.all.items[site->row].group)))
        return;
    if (site->launch_row != NO_ROW)
        add_launch(line, pass, site, event);
    if (RARELY(event->start >= pass->pieces.to))
        return;
    if (site->use == SITE_SPAN)
        add_span(pass, site, event);
    else if (site->use == SITE_HANG)
        keep_hang(line, pass, event);
    else
        add_reading(pass, site, event);
}

static void take(timeline *line, timeline_pass *pass, const tape_batch *batch) {
    while (line->sites.count < tape_dict_count(line->dict))
        *LIST_PUSH(line->sites) = (timeline_site){0};
    while (pass->totals.count < line->sites.count)
        *LIST_PUSH(pass->totals) = 0;
    uint64_t track = track_identity(scan_track(pass->scan));
    bool is_fleeting = pass->resumable && scan_is_in_live_state(pass->scan);
    for (const tape_event *event = batch->events; event < batch->events + batch->count; event++) {
        if (RARELY(line->sites.items[event->site].track != track))
            meet_in_track(line, event->site, track);
        if (RARELY(is_fleeting))
            *LIST_PUSH(pass->fleeting) = *event;
        else
            add_event(line, pass, event);
    }
    pass->events += (int64_t)batch->count;
}

bool pass_advance(timeline *line, timeline_pass *pass, failure *why) {
    tape_batch batch;
    if (scan_next(pass->scan, &batch)) {
        take(line, pass, &batch);
        return true;
    }
    LIST(tape_position) ends = {0}; /* the scan's threads read the tracks until it is closed */
    for (size_t i = 0; i < pass->period.tracks.count; i++)
        *LIST_PUSH(ends) = scan_end_of_track(pass->scan, i);
    bool good = scan_close(pass->scan, why);
    pass->scan = NULL;
    pass->resumable &= good;
    LIST_EACH(end, ends)
        pass->period.tracks.items[end - ends.items].after = *end;
    LIST_FREE(ends);
    return good;
}

void pass_complete(timeline *line, timeline_pass *pass) {
    LIST_EACH(event, pass->fleeting)
        add_event(line, pass, event);
    LIST_EACH(hang, pass->hangs)
        add_span(pass, &line->sites.items[hang->site], hang);
}
