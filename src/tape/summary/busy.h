/* The union of intervals that arrive in any order, in bounded memory.
 *
 * The newest disjoint intervals are kept as they are; older ones are joined into coarse pieces that
 * know only how much of them was busy. The union stays exact unless a late interval covers just a
 * part of a coarse piece. Then it is estimated, and marked so. */
#pragma once
#include "base/memory.h"
#include <stdbool.h>
#include <stdint.h>

enum {
    BUSY_LANES = 32,
    BUSY_NEARBY = 4,
    BUSY_BATCH = 2048,
    BUSY_EXACT_PIECES = 1 << 18,
    BUSY_MAX_CUTS = 4096
};

typedef struct {
    int64_t start, end, busy; /* solid when busy == end - start, else coarse */
} busy_piece;

typedef LIST(busy_piece) busy_pieces;
typedef LIST(int64_t) busy_cuts;

typedef struct {
    busy_pieces lanes[BUSY_LANES]; /* late pieces; a thread's on one stream are in order */
    size_t waiting, batch;         /* how many are in the lanes, and how many may be */
    busy_pieces pieces;            /* sorted and disjoint */
    size_t room;                   /* for pieces, before they must grow or be coarsened */
    busy_pieces spare;
    size_t exact_pieces;
    int64_t exact_ns; /* if not 0, older pieces than this need not stay exact either */
    busy_cuts cuts;   /* sorted moments that no coarse piece may span */
    busy_cuts missed; /* the cuts that would have kept it exact */
    bool inexact;
} busy_time;

#define EMPTY_BUSY_TIME ((busy_time){.exact_pieces = BUSY_EXACT_PIECES})

/* Unites what waits in the lanes with `pieces`, and coarsens them if they are too many. */
void busy_settle(busy_time *device);
void busy_unite_lanes(busy_time *device); /* its first half; some piece must be waiting */

/* For any piece, in any order, and any of the device's lanes. */
void busy_add_piece(busy_time *device, busy_pieces *lane, int64_t start, int64_t end, int64_t busy);

static inline bool busy_is_solid(const busy_piece *piece) {
    return piece->busy == piece->end - piece->start;
}

/* Most work begins after all that came before it or inside the newest piece, or else it is far
 * behind, because another thread or stream was read first. */
static inline void busy_add(busy_time *device, busy_pieces *lane, int64_t start, int64_t end) {
    size_t count = device->pieces.count;
    if (__builtin_expect(count && count < device->room && start < end, 1)) {
        busy_piece *newest = &device->pieces.items[count - 1];
        if (start > newest->end) {
            newest[1] = (busy_piece){start, end, end - start};
            device->pieces.count++;
            return;
        }
        if (start < newest->start) {
            if (count > BUSY_NEARBY && start < newest[-BUSY_NEARBY].start &&
                lane->count < lane->capacity && device->waiting < device->batch) {
                lane->items[lane->count++] = (busy_piece){start, end, end - start};
                device->waiting++;
                return;
            }
        } else if (busy_is_solid(newest)) {
            newest->end = end > newest->end ? end : newest->end;
            newest->busy = newest->end - newest->start;
            return;
        }
    }
    busy_add_piece(device, lane, start, end, end - start);
}

size_t busy_first_ending_after(const busy_pieces *pieces, int64_t moment);

/* These take a settled one. */
void busy_coarsen(busy_time *device, size_t exact_pieces, size_t coarse_pieces);
int64_t busy_total(const busy_time *device);

/* Prepares an empty one to take the intervals of `earlier` again, exactly; false if it cannot. */
bool busy_learn(busy_time *device, const busy_time *earlier);
void busy_free(busy_time *device);
