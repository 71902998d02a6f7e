/* One scan of a period into a layer. */
#include "analysis/timeline/timeline.h"
#include "base/clock.h"
#include "base/hash.h"

/* A close-up reads on for work that was launched inside it, but for no longer than this. */
#define MOST_QUEUEING SECOND

static uint64_t identity_of(const placed_track *track) {
    return (hash_text(track->name.text) ^ (uintptr_t)track->tape) | 1;
}

static uint64_t source_key(uint64_t track, uint32_t group) {
    return hash_bytes((uint64_t[]){track, group}, 2 * sizeof track);
}

static timeline_pass *pass_new(timeline *line, layer pieces, int64_t read_until) {
    timeline_pass *pass = allocate(1, sizeof *pass);
    pass->pieces = pieces;
    pass->period = *line->placed;
    memset(&pass->period.tracks, 0, sizeof pass->period.tracks);
    pass->period.from = larger(pieces.from, line->placed->from);
    /* Of a tape that is being written, what has come since the report is left for the next. */
    pass->period.to = smaller(smaller(read_until, line->to + 1), line->placed->to);
    pass->scan = scan_open(&pass->period, line->dict);
    return pass;
}

timeline_pass *pass_of_all(timeline *line) {
    timeline_pass *pass =
        pass_new(line, layer_make(line->from, line->to + 1, line->overview_pieces), TIMELINE_END);
    LIST_EACH(track, line->placed->tracks)
        *LIST_PUSH(pass->period.tracks) = *track;
    return pass;
}

static bool is_source(const timeline *line, const placed_track *track, timeline_window window) {
    uint64_t identity = identity_of(track);
    for (size_t i = 0; i < window.row_count; i++)
        if (map_get(&line->groups_of_tracks,
                    source_key(identity, line->rows.all.items[window.rows[i]].group)))
            return true;
    return false;
}

timeline_pass *pass_of_window(timeline *line, timeline_window window) {
    timeline_pass *pass = pass_new(line, layer_make(window.from, window.to, CLOSE_UP_PIECES),
                                   window.to + smaller(line->longest_queueing, MOST_QUEUEING));
    pass->shift = window.shift;
    while (pass->groups.count < line->rows.groups.count)
        *LIST_PUSH(pass->groups) = false;
    for (size_t i = 0; i < window.row_count; i++)
        pass->groups.items[line->rows.all.items[window.rows[i]].group] = true;
    LIST_EACH(track, line->placed->tracks)
        if (is_source(line, track, window))
            *LIST_PUSH(pass->period.tracks) = *track;
    return pass;
}

void pass_free(timeline_pass *pass) {
    if (!pass)
        return;
    if (pass->scan)
        scan_close(pass->scan, &(failure){0});
    layer_free(&pass->pieces);
    LIST_FREE(pass->period.tracks);
    LIST_FREE(pass->groups);
    LIST_FREE(pass->hangs);
    LIST_FREE(pass->totals);
    free(pass);
}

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
    LIST_EACH(earlier, pass->hangs)
        if (earlier->start == event->start && line->sites.items[earlier->site].row == row) {
            *earlier = *event;
            return;
        }
    *LIST_PUSH(pass->hangs) = *event;
}

static void take(timeline *line, timeline_pass *pass, const tape_batch *batch) {
    while (line->sites.count < tape_dict_count(line->dict))
        *LIST_PUSH(line->sites) = (timeline_site){0};
    while (pass->totals.count < line->sites.count)
        *LIST_PUSH(pass->totals) = 0;
    uint64_t track = identity_of(scan_track(pass->scan));
    for (const tape_event *event = batch->events; event < batch->events + batch->count; event++) {
        timeline_site *site = &line->sites.items[event->site];
        if (RARELY(site->track != track))
            meet_in_track(line, event->site, track);
        if (site->use == SITE_HIDDEN ||
            (pass->groups.count && !pass_holds(pass, line->rows.all.items[site->row].group)))
            continue;
        if (site->launch_row != NO_ROW)
            add_launch(line, pass, site, event);
        if (RARELY(event->start >= pass->pieces.to))
            continue;
        if (site->use == SITE_SPAN)
            add_span(pass, site, event);
        else if (site->use == SITE_HANG)
            keep_hang(line, pass, event);
        else
            add_reading(pass, site, event);
    }
    pass->events += (int64_t)batch->count;
}

bool pass_advance(timeline *line, timeline_pass *pass, failure *why) {
    tape_batch batch;
    if (scan_next(pass->scan, &batch)) {
        take(line, pass, &batch);
        return true;
    }
    LIST_EACH(hang, pass->hangs)
        add_span(pass, &line->sites.items[hang->site], hang);
    bool good = scan_close(pass->scan, why);
    pass->scan = NULL;
    return good;
}
