/* One scan of a period into a layer: which tracks it reads, and how far. */
#include "analysis/timeline/timeline.h"
#include "base/clock.h"

/* A close-up reads on for work that was launched inside it, but for no longer than this. */
#define MOST_QUEUEING SECOND

uint64_t track_identity(const placed_track *track) {
    return (hash_text(track->name.text) ^ (uintptr_t)track->tape) | 1;
}

static timeline_pass *pass_new(timeline *line, layer pieces, int64_t read_until) {
    timeline_pass *pass = allocate(1, sizeof *pass);
    pass->pieces = pieces;
    pass->period = *line->placed;
    memset(&pass->period.tracks, 0, sizeof pass->period.tracks);
    pass->period.from = larger(pieces.from, line->placed->from);
    pass->period.to = smaller(read_until, line->placed->to);
    pass->scan = scan_open(&pass->period, line->dict);
    return pass;
}

/* What has come since the report is left out, unless no later pass will read it again. */
timeline_pass *pass_of_all(timeline *line) {
    int64_t end = 1 + (line->expects_more ? smaller(line->placed->to, TIMELINE_END - 1) : line->to);
    timeline_pass *pass = pass_new(line, layer_make(line->from, end, line->overview_pieces), end);
    pass->resumable = line->expects_more;
    LIST_COPY(pass->period.tracks, line->placed->tracks);
    return pass;
}

/* False unless each earlier track is among the later ones, and lies where it lay. */
static bool hand_on_positions(const placement *earlier, placement *later) {
    map by_identity = {0};
    LIST_EACH(track, earlier->tracks)
        map_put(&by_identity, track_identity(track), (uintptr_t)track);
    size_t matched = 0;
    LIST_EACH(track, later->tracks) {
        const placed_track *was = (placed_track *)map_get(&by_identity, track_identity(track));
        if (was && placed_shift(was) == placed_shift(track) && was->last <= track->last) {
            track->after = was->after;
            matched++;
        }
    }
    map_free(&by_identity);
    return matched == earlier->tracks.count;
}

timeline_pass *pass_resumed(timeline *line, timeline_pass *earlier) {
    placement later = {0};
    LIST_COPY(later.tracks, line->placed->tracks);
    if (!earlier || !hand_on_positions(&earlier->period, &later)) {
        LIST_FREE(later.tracks);
        pass_free(earlier);
        return NULL;
    }
    LIST_FREE(earlier->period.tracks);
    earlier->period.tracks = later.tracks;
    earlier->resumable = line->expects_more;
    earlier->fleeting.count = 0;
    earlier->scan = scan_open(&earlier->period, line->dict);
    return earlier;
}

static bool is_source(const timeline *line, const placed_track *track, timeline_window window) {
    uint64_t identity = track_identity(track);
    for (size_t i = 0; i < window.row_count; i++)
        if (map_get(&line->groups_of_tracks,
                    source_key(identity, line->rows.all.items[window.rows[i]].group)))
            return true;
    return false;
}

timeline_pass *pass_of_window(timeline *line, timeline_window window) {
    int64_t read_until = window.to + smaller(line->longest_queueing, MOST_QUEUEING);
    timeline_pass *pass = pass_new(line, layer_make(window.from, window.to, CLOSE_UP_PIECES),
                                   smaller(read_until, line->to + 1));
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

timeline_pass *pass_copy(const timeline_pass *pass) {
    timeline_pass *copy = allocate(1, sizeof *copy);
    *copy = (timeline_pass){layer_copy(&pass->pieces),
                            {.from = pass->period.from, .to = pass->period.to},
                            .events = pass->events};
    LIST_COPY(copy->hangs, pass->hangs);
    LIST_COPY(copy->fleeting, pass->fleeting);
    LIST_COPY(copy->totals, pass->totals);
    return copy;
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
    LIST_FREE(pass->fleeting);
    LIST_FREE(pass->totals);
    free(pass);
}
