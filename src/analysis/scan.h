/* The events of placed tapes, on their time line and in one dictionary. For all that totals cannot
 * answer. Memory depends on the number of distinct sites. */
#pragma once
#include "analysis/event_placer.h"

typedef struct tape_scan tape_scan;

/* Sites are put into `dict`, which only grows: a ref means the same in every batch, and in every
 * scan with that dictionary. Both arguments must outlive the scan. */
tape_scan *scan_open(const placement *placed, tape_dict *dict);

/* False at the end, or when a tape could not be opened. The batch is valid until the next call.
 *
 * It gives the events that touch the period, whole, and every LIFE, LABEL, NOTE, CLOCK and RANK
 * that the reader gives. Their times are shifted, also a launch time in `value`, which is
 * NOT_LAUNCHED where the launch was not seen. The totals that stand for removed segments are left
 * out.
 *
 * Tracks come one after another. Within a track the order is that of recording: a scope comes when
 * it ends, and GPU work when its timing was collected. */
bool scan_next(tape_scan *scan, tape_batch *batch);

/* The same for a reading from elsewhere, whose times get `shift`. The batch may be empty. */
tape_batch scan_take(tape_scan *scan, const tape_reading *reading, int64_t shift);

const placed_track *scan_track(const tape_scan *scan); /* that the last batch came from */
size_t scan_damaged_files(const tape_scan *scan);      /* in the tracks that have ended */

/* Whether the last batch is of a live state, which the track's next commit replaces. */
bool scan_is_in_live_state(const tape_scan *scan);
/* Of a track that has ended: as its `after`, this makes a later scan give only what is new. */
tape_position scan_end_of_track(const tape_scan *scan, size_t number);

/* False if the scan had stopped on a failure. */
bool scan_close(tape_scan *scan, failure *why);
