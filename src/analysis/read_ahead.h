/* Gives what readers of the placed tracks would give, one track after another. Threads do the
 * reading and unpacking ahead of the caller; they skip what they can outside the period. */
#pragma once
#include "analysis/placement.h"

typedef struct read_ahead read_ahead;

typedef enum {
    AHEAD_AS_STORED,
    AHEAD_WITH_TOTALS, /* the same, but for the whole period it uses stored totals */
    AHEAD_PLACED,      /* see event_placer.h */
} ahead_mode;

/* The placement must outlive it, and must not change once a track was asked for. */
read_ahead *ahead_open(const placement *placed, ahead_mode mode);

/* Call it first, and after each track's end. NULL after the last track, or on a failure. */
const placed_track *ahead_next_track(read_ahead *ahead);

/* False at the end of the track. The reading is valid until the next call. */
bool ahead_next(read_ahead *ahead, tape_reading *reading);

/* That of the track that has just ended, to ask for its damage. NULL after a failure. */
const tape_reader *ahead_ended_reader(const read_ahead *ahead);

/* At any time. False if it had stopped on a failure. */
bool ahead_close(read_ahead *ahead, failure *why);
