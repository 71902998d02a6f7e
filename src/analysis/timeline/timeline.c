#include "analysis/timeline/timeline.h"

enum { BUSY_PIECES = 400000, MOST_IN_TILE = 4 * TILE_BINS };

timeline *timeline_new(size_t overview_pieces) {
    timeline *line = allocate(1, sizeof *line);
    line->dict = tape_dict_new();
    line->overview_pieces = overview_pieces;
    return line;
}

static void forget_all_but_overview(timeline *line) {
    for (int i = 0; i < CLOSE_UPS; i++) {
        pass_free(line->close_ups[i]);
        line->close_ups[i] = NULL;
    }
    pass_free(line->next_overview);
    layer_free(&line->busy);
}

void timeline_free(timeline *line) {
    forget_all_but_overview(line);
    pass_free(line->overview);
    pass_free(line->resumable);
    timeline_rows_free(&line->rows);
    LIST_FREE(line->sites);
    map_free(&line->groups_of_tracks);
    tape_dict_free(line->dict);
    free(line);
}

static void take_busy_time(timeline *line, const tape_report *report) {
    line->busy = layer_make(line->from, line->to, BUSY_PIECES);
    LIST_EACH(each, tape_summary_finish(report->summary)->devices) {
        tape_ref device = tape_import(line->dict, report->dict, (*each)->device);
        strip *row = layer_strip(&line->busy, row_of_busy_time(&line->rows, line->dict, device));
        LIST_EACH(part, (*each)->busy.pieces)
            if (part->start >= 0 && part->end <= TIMELINE_END)
                layer_add(&line->busy, row,
                          &(piece){part->start,
                                   part->end,
                                   {{0, part->busy}},
                                   device,
                                   busy_is_solid(part) ? 1 : 2});
    }
}

void timeline_begin(timeline *line, const tape_report *report) {
    forget_all_but_overview(line);
    line->placed = &report->placed;
    line->from = smaller(report->from, TIMELINE_END - 1);
    line->to = smaller(report->to, TIMELINE_END - 1);
    take_busy_time(line, report);
    LIST_EACH(process, report->processes)
        group_of_process(&line->rows, tape_import(line->dict, report->dict, process->ref));
    timeline_pass *earlier = line->resumable;
    line->resumable = NULL;
    if (report->detail_from != line->detail_from) { /* the size cap has removed some of it */
        pass_free(earlier);
        earlier = NULL;
    }
    line->detail_from = report->detail_from;
    timeline_pass *resumed = pass_resumed(line, earlier);
    line->next_overview = resumed ? resumed : pass_of_all(line);
}

bool timeline_advance(timeline *line, failure *why) {
    if (!line->next_overview)
        return true;
    bool good = pass_advance(line, line->next_overview, why);
    if (!line->next_overview->scan) {
        pass_free(line->overview);
        line->resumable = line->next_overview->resumable ? line->next_overview : NULL;
        line->overview = line->resumable ? pass_copy(line->resumable) : line->next_overview;
        line->next_overview = NULL;
        pass_complete(line, line->overview);
    }
    return good;
}

strip *timeline_overview_of(timeline *line, uint32_t row) {
    if (line->rows.all.items[row].kind == TRACK_BUSY)
        return layer_strip(&line->busy, row);
    return layer_strip(&timeline_overview(line)->pieces, row);
}

/* NULL if nothing that is loaded is fine enough. */
static strip *detail_of(timeline *line, uint32_t row, int shift, int64_t from, int64_t to) {
    strip *whole = timeline_overview_of(line, row);
    if (whole->shift <= shift || !line->overview || line->rows.all.items[row].kind == TRACK_BUSY)
        return whole;
    for (int i = 0; i < CLOSE_UPS && line->close_ups[i]; i++) {
        timeline_pass *near = line->close_ups[i];
        strip *part = layer_strip(&near->pieces, row);
        if (near->pieces.from > from || near->pieces.to < to ||
            !pass_holds(near, line->rows.all.items[row].group) ||
            smaller(part->shift, near->shift) > shift)
            continue;
        memmove(line->close_ups + 1, line->close_ups, (size_t)i * sizeof near);
        line->close_ups[0] = near;
        return part;
    }
    return NULL;
}

static bool has_detail(timeline *line, timeline_window window) {
    for (size_t i = 0; i < window.row_count; i++)
        if (!detail_of(line, window.rows[i], window.shift, window.from, window.to))
            return false;
    return true;
}

bool timeline_load_detail(timeline *line, timeline_window window, failure *why) {
    if (has_detail(line, window))
        return true;
    int64_t margin = (window.to - window.from) / 4; /* so that a small pan reads nothing */
    window.from -= margin;
    window.to += margin;
    timeline_pass *near = pass_of_window(line, window);
    pass_free(line->close_ups[CLOSE_UPS - 1]);
    memmove(line->close_ups + 1, line->close_ups, (CLOSE_UPS - 1) * sizeof near);
    line->close_ups[0] = near;
    bool good = true;
    while (near->scan)
        good = pass_advance(line, near, why);
    pass_complete(line, near);
    return good;
}

static piece_range with_neighbours(const strip *source, piece_range found) {
    if (source->pieces.count) {
        found.first -= found.first > source->pieces.items;
        found.end += found.end < source->pieces.items + source->pieces.count;
    }
    return found;
}

bool timeline_tile(timeline *line, uint32_t row, int shift, int64_t index, strip *tile) {
    int64_t from = index << (shift + TILE_BITS), to = (index + 1) << (shift + TILE_BITS);
    strip *source = detail_of(line, row, shift, from, to);
    source = source ? source : timeline_overview_of(line, row);
    piece_range found = strip_find(source, from, to);
    if (source->readings)
        found = with_neighbours(source, found);
    int64_t bins = smaller(TILE_BINS, ((line->to - line->from) >> shift) + 1);
    tile->pieces.count = tile->reach.count = 0;
    tile->readings = source->readings;
    tile->shift = found.end - found.first > bins ? shift : 0;
    bool single = true;
    for (const piece *each = found.first; each != found.end; each++)
        if (each->end >= from || tile->readings) {
            strip_add(tile, each);
            single &= each->count == 1;
        }
    strip_coarsen(tile, MOST_IN_TILE); /* long events that overlap */
    return !tile->shift && (single || line->rows.all.items[row].kind == TRACK_BUSY);
}
