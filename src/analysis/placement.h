/* Puts the tracks of tapes on one time line, which begins with the first of them. */
#pragma once
#include "base/memory.h"
#include "tape/reader.h"
#include <sys/stat.h>

typedef struct {
    const char *const *tapes;
    size_t tape_count;
    int64_t from, to; /* on the time line; 0 and INT64_MAX: everything */
} report_request;

/* The clock of one boot of a host. */
typedef struct {
    char *host;
    int64_t to_wall;
    /* What collectives showed: by how much its wall clock is ahead of most others', and the most by
     * which it may be off now that that is made up for. */
    bool aligned;
    int64_t ahead_ns, error_ns;
} placed_clock;

typedef struct {
    const char *tape;
    file_name name;
    int64_t first, last; /* on its own clock */
    size_t clock;        /* its place in the list, plus one; 0: it has no wall clock */
    int64_t start;       /* on the time line */
    int64_t segments;
    tape_position after; /* see tape_reader_resume */
} placed_track;

typedef struct {
    LIST(placed_track) tracks; /* by their start */
    LIST(placed_clock) clocks; /* none for a single track */
    int64_t from, to;          /* as requested */
    int64_t length_ns;
    int64_t recorded_ns; /* the part of from..to that lies in a track */
} placement;

/* Hosts are lined up by their wall clocks, and then by their collectives. Free it even after a
 * failure. */
bool place_tapes(placement *placed, const report_request *request, failure *why);
void placement_free(placement *placed);

/* What turns a time of the track into one of the time line. */
static inline int64_t placed_shift(const placed_track *placed) {
    return placed->start - placed->first;
}
