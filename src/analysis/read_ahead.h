/* Gives what readers of the placed tracks would give, one track after another. Threads do the
 * reading and unpacking ahead of the caller; they skip what they can outside the period. */
#pragma once
#include "analysis/placement.h"

typedef struct read_ahead read_ahead;

/* The placement must outlive it, and must not change once a track was asked for. `use_totals`
 * holds only for the whole period; see tape_reader_use_totals. */
read_ahead *ahead_open(const placement *placed, bool use_totals);

/* Call it first, and after each track's end. NULL after the last track, or on a failure. */
const placed_track *ahead_next_track(read_ahead *ahead);

/* False at the end of the track. The reading is valid until the next call. */
bool ahead_next(read_ahead *ahead, tape_reading *reading);

/* Of the track that has just ended; see tape_reader_damage. */
size_t ahead_damage(const read_ahead *ahead, const tape_damage **damage);

/* At any time. False if it had stopped on a failure. */
bool ahead_close(read_ahead *ahead, failure *why);
