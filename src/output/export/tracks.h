/* Where a timeline draws each event: a group has tracks, and a track has as many rows as it needs
 * for the slices of each row to nest. Viewers drop or garble slices that do not. */
#pragma once
#include "output/export/columns.h"

typedef enum { GROUP_PROCESS, GROUP_PROCESS_GPU, GROUP_DEVICE, GROUP_HOST } group_type;

typedef struct {
    group_type type;
    uint64_t id; /* unlike that of every other group and row */
    int64_t pid; /* the real one, unless it is taken */
    char *name;
    tape_ref process, device;
    tape_ref host; /* a text; only where there is no process */
} track_group;

typedef enum {
    TRACK_THREAD,
    TRACK_REMARKS,
    TRACK_RANGES,
    TRACK_STREAM,
    TRACK_COLLECTIVES,
    TRACK_COUNTER,
} track_type;

typedef struct {
    const struct timeline_track *track;
    uint64_t id;
    int64_t tid; /* the real tid or stream in a first row, unless it is taken */
    bool first;
    LIST(int64_t) open; /* the ends of its open slices */
} track_row;

typedef struct timeline_track {
    track_type type;
    const track_group *group;
    char *name, *unit;
    int64_t wanted_tid;
    tape_ref device; /* that a counter is of */
    LIST(track_row) rows;
    size_t next_row; /* where the search for a free one goes on */
} timeline_track;

typedef struct {
    /* As Kineto has it: a group for each GPU of a process, and ranges on their threads. */
    bool like_kineto;
    void (*add_group)(void *writer, const track_group *group);
    void (*add_row)(void *writer, const track_row *row);
} track_style;

typedef struct {
    export_names *names;
    track_style style;
    void *writer;

    LIST(track_group *) groups;
    LIST(timeline_track *) tracks;
    map by_key, numbers_taken;
    uint64_t last_id;
    int64_t made_up_numbers;
} track_layout;

void layout_clear(track_layout *layout); /* for the next file, or for good */

timeline_track *track_of_site(track_layout *layout, tape_ref site);
timeline_track *track_of_thread(track_layout *layout, tape_ref ref);

/* Slices must come by their start, the longer first. The row lasts until the next call. */
const track_row *row_for_slice(track_layout *layout, timeline_track *track, int64_t start,
                               int64_t end);

/* Whether a timeline draws the site's events as moments. */
bool is_instant(const tape_dict *dict, tape_ref site);
