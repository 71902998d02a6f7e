/* The rows of the timeline and the groups that they are in. Both are numbered as they are first
 * seen, and keep their numbers. To show another kind of event, give it a row in rows.c. */
#pragma once
#include "base/map.h"
#include "base/memory.h"
#include "tape/dict.h"
#include <stdbool.h>

// clang-format off
#define TRACK_KINDS(KIND) \
    KIND(SCOPES, scopes) KIND(STATES, states) KIND(RANGES, ranges) KIND(MARKS, marks) \
    KIND(WAITS, waits) \
    KIND(LAUNCHES, launches) /* the moments at which a thread launched GPU work */ \
    KIND(WORK, work) KIND(COLLECTIVES, collectives) KIND(IN_FLIGHT, in_flight) \
    KIND(HANGS, hangs) KIND(GAPS, gaps) KIND(BUSY, busy) KIND(COUNTER, counter) \
    KIND(METRIC, metric) KIND(WINDOWS, windows)
// clang-format on

#define TRACK_KIND_CONSTANT(KIND, kind) TRACK_##KIND,
typedef enum { TRACK_KINDS(TRACK_KIND_CONSTANT) } track_kind;

typedef enum { GROUP_RECORDING, GROUP_PROCESS, GROUP_DEVICE, GROUP_HOST, GROUP_CORES } group_kind;

typedef struct {
    group_kind kind;
    tape_ref owner; /* a process, a device, or the name of a host */
} timeline_group;

typedef struct {
    track_kind kind;
    uint32_t group;
    tape_ref owner; /* a thread or a stream; for readings, their site */
    tape_ref name;  /* of ranges (none: all further ones), or of a pipeline's stage */
    uint32_t depth;
} timeline_row;

#define NO_ROW UINT32_MAX

/* All zeros is an empty one. */
typedef struct {
    LIST(timeline_group) groups;
    LIST(timeline_row) all;
    map group_by_owner, row_by_hash, named_ranges;
} timeline_rows;

/* Finds or makes it. NO_ROW for a kind of event that is not shown. */
uint32_t row_of_site(timeline_rows *rows, const tape_dict *dict, tape_ref site);
uint32_t row_of_launches(timeline_rows *rows, const tape_dict *dict, tape_ref site);
uint32_t row_of_busy_time(timeline_rows *rows, const tape_dict *dict, tape_ref device);
uint32_t group_of_process(timeline_rows *rows, tape_ref process);
void timeline_rows_free(timeline_rows *rows);
