/* What the files of the summary share. */
#pragma once
#include "tape/importer.h"
#include "tape/summary.h"
#include "tape/summary/worth.h"

/* Where the events of one site go. They are tallied here, and reach the rows only when the
 * dictionary changes, so that an event touches little memory. */
typedef struct {
    tally spans;
    busy_time *busy;
    busy_pieces *lane;
    histogram *durations;
    summary_row *row;
    uint8_t payload; /* tape_payload: how to read the value as a number */
    bool resolved;
    bool plain;     /* the members above are all that its events need */
    bool estimated; /* GPU work that was not traced */
    uint32_t shape; /* its number among the shapes, from 1 */
    summary_row *work_row;
    int64_t amount_each;
} summary_site;

typedef struct {
    uint64_t thread;
    int64_t at;
} last_step;

struct tape_summary {
    summary_content content;
    int64_t shift, from, to;
    tally period; /* only first and last: of what is in no row */
    map device_by_uuid;
    size_t histograms_left;   /* SIZE_MAX: there is no limit */
    LIST(bool) has_histogram; /* by path, under a limit */
    bool hasty, finished, is_last_try, took_totals;
    tape_origin origin; /* of the events being added */

    /* About the dictionary of the events being added. */
    tape_importer input;
    LIST(summary_site) sites;
    LIST(tape_kernel) shapes;
    map lane_by_queue;

    /* Kept events have their own dictionary, which is rebuilt so that dropped ones leave nothing.
     */
    tape_dict *kept_dict;
    tape_event_list kept;
    size_t kept_after_pruning;
    map forgotten; /* processes whose ending is only counted, and that so keep no rows */

    last_step last_steps[256];

    tape_dict *exported_dict;
    LIST(tape_event) exported;
};

summary_device *summary_device_of(tape_summary *summary, tape_ref device);
void summary_settle(tape_summary *summary);

static inline int64_t summary_shifted(const tape_summary *summary, int64_t time) {
    return larger(capped_sum(time, summary->shift), 0);
}

/* sites.c */
summary_site site_resolve(tape_summary *summary, tape_importer *from, tape_ref ref);
void site_settle(tape_summary *summary, summary_site *site);

static inline void site_count(summary_site *site, int64_t start, int64_t end, int64_t value) {
    tally_add(&site->spans, start, end);
    if (site->busy) {
        busy_add(site->busy, site->lane, start, end);
        return;
    }
    if (site->durations)
        histogram_add(site->durations, end - start);
    if (site->payload)
        readings_add(&site->row->extras->numbers,
                     site->payload == TAPE_PAYLOAD_DOUBLE ? double_from_bits(value)
                     : site->payload == TAPE_PAYLOAD_UINT ? (double)(uint64_t)value
                                                          : (double)value,
                     start);
}

/* rare.c: counts a shifted event of any site that has a row, in or out of the frame. */
void summary_count(tape_summary *summary, tape_importer *from, summary_site *site,
                   tape_event event);

/* kept.c */
void kept_add(tape_summary *summary, const tape_dict *dict, tape_event event);
void kept_prune(tape_summary *summary, size_t max_events);
void kept_finish(tape_summary *summary);

/* choice.c: the largest names whose rows, of all processes together, fit about `max_events`. */
typedef struct name_choice name_choice;
name_choice *choose_names(tape_dict *dict, const summary_rows *rows, size_t max_events);
void choice_free(name_choice *self);
row_key chosen_key(const name_choice *self, const summary_row *row); /* its own, if it is kept */
size_t pooled_events(const name_choice *self, const summary_rows *rows);
void choice_mark_merges(const name_choice *self, summary_rows *stored);

static inline size_t events_of_row(const summary_row *row) {
    return 1 + (row->extras && row->extras->numbers.count);
}

/* fit.c: rows with the same sums, for the caller to free. */
summary_rows rows_to_store(tape_summary *summary, size_t max_events);
summary_rows rows_pooled(const summary_rows *rows); /* the largest first; not for rows_get */

/* import.c: takes an event of tape_summary_events; false if it is of another kind. */
bool summary_import(tape_summary *summary, tape_event event);
void summary_note_covered(tape_summary *summary, const tape_batch *covered);
