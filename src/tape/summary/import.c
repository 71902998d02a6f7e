/* Takes back the events that export.c makes. They come from a file: nothing is trusted. */
#include "tape/summary/state.h"

/* Totals cannot be clipped: they count only when all of their period lies in the frame. */
static bool admit(tape_summary *summary, int64_t from, int64_t to) {
    summary_content *content = &summary->content;
    if (summary->origin != TAPE_FROM_TOTALS)
        content->summarized_until = larger(content->summarized_until, to);
    if (from >= summary->from && to <= summary->to && from <= to) {
        tally_add(&summary->period, from, to);
        return true;
    }
    content->totals_left_out |= from < summary->to && to > summary->from;
    return false;
}

static void import_busy(tape_summary *summary, const tape_busy *fields, tape_event event) {
    if (!admit(summary, summary_shifted(summary, fields->from),
               summary_shifted(summary, fields->to)))
        return;
    busy_time *busy =
        &summary_device_of(summary, import_ref(&summary->input, fields->device))->busy;
    int64_t ns = smaller(larger(event.value, 0), event.end - event.start);
    busy_add_piece(busy, busy->lanes, event.start, event.end, ns);
    busy->inexact |= fields->inexact != 0;
}

/* The fields of every kind of total begin like those of a bucket. */
static summary_row *row_of(tape_summary *summary, const void *fields) {
    tape_bucket key;
    memcpy(&key, fields, sizeof key);
    if (key.table < 0 || key.table >= ROW_TABLE_COUNT)
        return NULL;
    tape_importer *from = &summary->input;
    row_key own = {(uint32_t)key.table, .variant = key.variant, .index = key.index};
    own.process = import_ref(from, key.process);
    own.device = import_ref(from, key.device);
    own.path = import_ref(from, key.path);
    own.name = import_ref(from, key.name);
    own.cause = import_ref(from, key.cause);
    return rows_get(&summary->content.rows, own);
}

static void import_total(tape_summary *summary, summary_row *row, const tape_total *total,
                         int64_t amount) {
    row->merges += total->merges != 0;
    if (total->count <= 0 && amount <= 0)
        return;
    tally spans = {larger(total->count, 0),
                   larger(total->total, 0),
                   larger(total->min, 0),
                   larger(total->max, 0),
                   summary_shifted(summary, total->first),
                   summary_shifted(summary, larger(total->first, total->last))};
    tally_merge(&row->spans, &spans);
    row_add_estimated(row, larger(total->estimated_count, 0), larger(total->estimated_total, 0));
    row->amount = capped_sum(row->amount, larger(amount, 0));
    if (!row->style)
        row->style = import_ref(&summary->input, total->style);
}

static void import_readings(tape_summary *summary, summary_row *row, const tape_readings *stored,
                            int64_t count) {
    readings numbers = {larger(count, 0),
                        summary_shifted(summary, stored->latest_at),
                        double_from_bits(stored->sum),
                        double_from_bits(stored->min),
                        double_from_bits(stored->max),
                        double_from_bits(stored->latest)};
    readings_merge(&row_extras_of(row)->numbers, &numbers);
}

static void import_bucket(tape_summary *summary, summary_row *row, int64_t value) {
    histogram_put(&row->durations, (uint64_t)value % HISTOGRAM_BUCKETS, value / HISTOGRAM_BUCKETS);
    if (summary->histograms_left != SIZE_MAX)
        *LIST_AT(summary->has_histogram, row->key.path) = true;
}

bool summary_import(tape_summary *summary, tape_event event) {
    const tape_dict *dict = summary->input.source;
    tape_kind kind = tape_kind_of(dict, event.site);
    const void *fields = tape_fields(dict, event.site);
    if (kind == TAPE_BUSY) {
        import_busy(summary, fields, event);
        return true;
    }
    if (kind != TAPE_TOTAL && kind != TAPE_BUCKET && kind != TAPE_SHAPE && kind != TAPE_READINGS)
        return false;
    bool is_note = kind == TAPE_TOTAL && tape_get_total(dict, event.site)->table == ROW_NOTE;
    bool admitted = admit(summary, event.start, event.end);
    summary_row *row = admitted || is_note ? row_of(summary, fields) : NULL;
    if (!row)
        return true;
    if (kind == TAPE_TOTAL)
        import_total(summary, row, fields, event.value);
    else if (kind == TAPE_READINGS)
        import_readings(summary, row, fields, event.value);
    else if (kind == TAPE_BUCKET)
        import_bucket(summary, row, event.value);
    else
        row_vote(row, tape_get_kernel(dict, tape_get_shape(dict, event.site)->launch),
                 larger(event.value, 0));
    return true;
}

void summary_note_covered(tape_summary *summary, const tape_batch *covered) {
    int64_t *until = &summary->content.summarized_until;
    for (const tape_event *event = covered->events; event < covered->events + covered->count;
         event++)
        if (tape_kind_of(covered->dict, event->site) == TAPE_TOTAL)
            *until = larger(*until, summary_shifted(summary, event->end));
}
