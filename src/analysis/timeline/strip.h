/* The events of one row of the timeline, at some level of detail.
 *
 * Time is cut into bins of 2^shift ns. Events shorter than a bin that start in the same bin become
 * one piece; all others stay as they are. Coarsening twice gives what coarsening once would. */
#pragma once
#include "base/memory.h"
#include "tape/kinds.h"
#include "tape/summary/tally.h"
#include <stdbool.h>

enum { STRIP_MAX_SHIFT = 60 };

typedef struct {
    int64_t start, end;
    union {
        struct {
            int64_t value; /* the event's; in a piece of several, the duration of the longest */
            int64_t busy;  /* the sum of their durations */
        };
        struct {
            double low, high; /* in a strip of readings */
        };
    };
    tape_ref site;  /* of the longest event */
    uint32_t count; /* of events */
} piece;

typedef struct {
    LIST(piece) pieces;
    LIST(int64_t) reach; /* for each block of pieces, the latest end so far */
    int shift;           /* 0: nothing was merged */
    bool readings, unsorted;
} strip;

static inline bool piece_is_short(const piece *one, int shift) {
    return (one->end - one->start) >> shift < (one->count > 1 ? 2 : 1);
}

static inline bool pieces_merge(const piece *one, const piece *other, int shift) {
    return one->start >> shift == other->start >> shift && piece_is_short(other, shift) &&
           piece_is_short(one, shift) && shift;
}

static inline int64_t longest_in(const piece *one) {
    return one->count > 1 ? one->value : one->end - one->start;
}

static inline void piece_absorb(piece *into, const piece *more, bool of_readings) {
    if (of_readings) {
        into->low = more->low < into->low ? more->low : into->low;
        into->high = more->high > into->high ? more->high : into->high;
    } else {
        int64_t longest = longest_in(into), rival = longest_in(more);
        into->site = rival > longest ? more->site : into->site;
        into->value = larger(longest, rival);
        into->busy = capped_sum(into->busy, more->busy);
    }
    into->start = smaller(into->start, more->start);
    into->end = larger(into->end, more->end);
    into->count = (uint32_t)smaller((int64_t)into->count + more->count, UINT32_MAX);
}

/* In any order; starts are not negative. True if the strip has one piece more. */
__attribute__((always_inline)) static inline bool strip_add(strip *row, const piece *more) {
    if (row->pieces.count) {
        piece *last = &row->pieces.items[row->pieces.count - 1];
        if (pieces_merge(last, more, row->shift)) {
            piece_absorb(last, more, row->readings);
            return false;
        }
        row->unsorted |= more->start < last->start;
    }
    *LIST_PUSH(row->pieces) = *more;
    return true;
}

/* Widens the bins by as little as leaves at most `most` pieces. */
void strip_coarsen(strip *row, size_t most);

typedef struct {
    const piece *first, *end;
} piece_range;

/* Sorted by start, from the first that ends at `from` or later to the last that starts before
 * `to`. Valid until the strip changes. */
piece_range strip_find(strip *row, int64_t from, int64_t to);

void strip_free(strip *row);
