/* Totals over events, in memory that depends on the number of names alone. The size cap folds old
 * segments into a summary, and a report is the summary of everything, so both count alike. */
#pragma once
#include "tape/reader.h"
#include "tape/summary/busy.h"
#include "tape/summary/rows.h"

typedef struct tape_summary tape_summary;

tape_summary *tape_summary_new(void);
/* Faster, but its busy times need tape_summary_retry more often. */
tape_summary *tape_summary_new_hasty(void);
void tape_summary_free(tape_summary *summary);

/* From now on `shift` is added to every time, and only from <= time < to counts (0 <= from). */
void tape_summary_frame(tape_summary *summary, int64_t shift, int64_t from, int64_t to);

/* For a summary that is only to be stored. Percentiles are kept for the scopes that had them or
 * have others inside, and for so many more: the first to arrive. */
void tape_summary_limit_histograms(tape_summary *summary, size_t scopes);

/* Takes any events, also those of tape_summary_events. */
void tape_summary_add(tape_summary *summary, const tape_reading *reading);

size_t tape_summary_row_count(const tape_summary *summary);

/* The summary as at most about `max_events` events that add up to the same totals; processes
 * share rows and the smallest names are merged to fit (summary/others.h). Valid until the next call
 * on the summary. */
tape_batch tape_summary_events(tape_summary *summary, size_t max_events);

typedef struct {
    tape_ref device;
    busy_time busy;
} summary_device;

typedef struct {
    tape_dict *dict;
    summary_rows rows;
    LIST(summary_device *) devices;
    /* What totals cannot tell, in order of arrival and whatever the frame: LIFE, CLOCK, LABEL,
     * HANG, FAULT, TRIGGER, last launches, and unfinished scopes and waits. */
    LIST(tape_event) kept;
    int64_t summarized_until; /* the end of the totals of removed segments; -1: there are none */
    bool totals_left_out;     /* such totals lay partly outside the frame */
} summary_content;

/* Ends the summary: nothing can be added afterwards. The content lives as long as the summary. */
summary_content *tape_summary_finish(tape_summary *summary);

/* Where busy times of a finished summary are inexact because events came late, gives an empty
 * summary that does better with the same events, read without stored totals. NULL when none would,
 * at the fourth try at most. */
tape_summary *tape_summary_retry(tape_summary *summary);

/* The process that a site names, directly or through its thread or stream; 0 if none. */
tape_ref summary_process_of(const tape_dict *dict, tape_ref site);
