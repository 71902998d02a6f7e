/* Tapes as rows of pieces, at any zoom and in bounded memory.
 *
 * One scan makes the overview: a layer of the whole period, which is exact for all but large tapes.
 * Where a zoom needs more, a narrow scan makes a close-up, of which the last few are kept. Of a
 * tape that grows, the next overview goes on from where the last one ended. */
#pragma once
#include "analysis/report.h"
#include "analysis/scan.h"
#include "analysis/timeline/layer.h"
#include "analysis/timeline/rows.h"
#include "base/hash.h"

enum { TILE_BITS = 9, TILE_BINS = 1 << TILE_BITS };
enum { OVERVIEW_PIECES = 1500000, CLOSE_UP_PIECES = 500000, CLOSE_UPS = 3 };

/* Later times do not fit a browser's numbers: 104 days. */
#define TIMELINE_END (INT64_C(1) << 53)

typedef struct {
    uint64_t track; /* that it was last seen in; 0: none yet */
    uint32_t row, launch_row;
    enum { SITE_HIDDEN, SITE_SPAN, SITE_HANG, SITE_INTEGER, SITE_REAL } use;
    int64_t longest; /* the duration of `example`; -1: there was no event */
    int64_t example_start, example_value;
} timeline_site;

typedef struct {
    layer pieces;
    placement period;       /* has a list of tracks of its own */
    tape_scan *scan;        /* NULL once all is read */
    LIST(bool) groups;      /* which of them it holds; an overview holds all */
    int shift;              /* that a close-up was made for */
    LIST(tape_event) hangs; /* wait for the end, since a later one replaces an earlier one */
    bool resumable;         /* then the events of live states wait too: they do not last */
    LIST(tape_event) fleeting;
    LIST(int64_t) totals; /* by site: the time of its events inside the period */
    int64_t events;
} timeline_pass;

typedef struct {
    tape_dict *dict;
    timeline_rows rows;
    LIST(timeline_site) sites; /* by ref */
    map groups_of_tracks;      /* so that a close-up of some ranks reads only their tracks */
    int64_t longest_queueing;  /* from a launch to the start of its work */
    const placement *placed;
    int64_t from, to;
    size_t overview_pieces;
    layer busy; /* from the report's totals: there before any scan, also where the size cap hit */
    timeline_pass *overview, *next_overview;
    bool expects_more;                   /* for the caller to set, before timeline_begin */
    timeline_pass *resumable;            /* the overview without what waits for the end */
    int64_t detail_from;                 /* of the last report */
    timeline_pass *close_ups[CLOSE_UPS]; /* the last used first */
} timeline;

timeline *timeline_new(size_t overview_pieces);
void timeline_free(timeline *line);

/* Begins an overview of the report's period. Call it again to follow a tape that grows: rows and
 * refs keep their numbers. The report's placement must last until then; the rest is not used. */
void timeline_begin(timeline *line, const tape_report *report);

/* Reads one more batch, if there is a next overview. After the last, that becomes the overview. */
bool timeline_advance(timeline *line, failure *why);

/* Some rows, from..to, in bins of 2^shift ns. */
typedef struct {
    const uint32_t *rows;
    size_t row_count;
    int shift;
    int64_t from, to;
} timeline_window;

bool timeline_load_detail(timeline *line, timeline_window window, failure *why);

/* The whole period, as far as it has been read. */
static inline timeline_pass *timeline_overview(const timeline *line) {
    return line->overview ? line->overview : line->next_overview;
}
strip *timeline_overview_of(timeline *line, uint32_t row);

/* Tile `index` is the TILE_BINS bins from index * TILE_BINS on. Fills `tile` with what touches it,
 * from the best that is loaded; readings also get a neighbour on each side. A tile of few events
 * keeps them apart, however short. True if no finer tile could show more. */
bool timeline_tile(timeline *line, uint32_t row, int shift, int64_t index, strip *tile);

/* pass.c */
timeline_pass *pass_of_all(timeline *line);
/* Takes over a resumable pass, which may be NULL. NULL if tracks have moved or gone since. */
timeline_pass *pass_resumed(timeline *line, timeline_pass *earlier);
timeline_pass *pass_of_window(timeline *line, timeline_window window);
timeline_pass *pass_copy(const timeline_pass *pass); /* of one that has been read */
void pass_free(timeline_pass *pass);
uint64_t track_identity(const placed_track *track);

static inline uint64_t source_key(uint64_t track, uint32_t group) {
    return HASH_OF(track, group);
}

/* pass_events.c */
bool pass_advance(timeline *line, timeline_pass *pass, failure *why);
void pass_complete(timeline *line, timeline_pass *pass); /* adds what waited for the end */

static inline bool pass_holds(const timeline_pass *pass, uint32_t group) {
    return !pass->groups.count || (group < pass->groups.count && pass->groups.items[group]);
}
