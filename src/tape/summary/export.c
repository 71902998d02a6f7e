/* A summary as events. Kept events and busy times get up to a quarter of the room each. Totals get
 * up to three quarters of the rest, and histograms what they leave. */
#include "tape/summary/others.h"
#include "tape/summary/state.h"

typedef struct {
    tape_summary *summary;
    tape_importer from;
    tally period;
    size_t max_events;
} exporter;

static size_t room(const exporter *self) {
    size_t used = self->summary->exported.count;
    return used < self->max_events ? self->max_events - used : 0;
}

static void emit(exporter *self, tape_kind kind, const void *fields, int64_t value) {
    *LIST_PUSH(self->summary->exported) = (tape_event){self->period.first, self->period.last, value,
                                                       tape_put(self->from.target, kind, fields)};
}

static tape_bucket key_fields(exporter *self, row_key key) {
    tape_bucket fields = {key.table, .variant = key.variant, .index = key.index};
    fields.process = import_ref(&self->from, key.process);
    fields.device = import_ref(&self->from, key.device);
    fields.path = import_ref(&self->from, key.path);
    fields.name = import_ref(&self->from, key.name);
    fields.cause = import_ref(&self->from, key.cause);
    return fields;
}

static void emit_totals(exporter *self, const summary_row *row) {
    tape_bucket key = key_fields(self, row->key);
    tape_total total = {.style = import_ref(&self->from, row->style),
                        .count = row->spans.count,
                        .total = row->spans.total,
                        .min = row->spans.min,
                        .max = row->spans.max,
                        .first = row->spans.first,
                        .last = row->spans.last,
                        .estimated_count = row->estimated.count,
                        .estimated_total = row->estimated.total,
                        .merges = row->merges};
    emit(self, TAPE_TOTAL, memcpy(&total, &key, sizeof key), row->amount);
    if (!row->extras)
        return;
    const readings *numbers = &row->extras->numbers;
    tape_readings stored = {.sum = double_to_bits(numbers->sum),
                            .min = double_to_bits(numbers->min),
                            .max = double_to_bits(numbers->max),
                            .latest = double_to_bits(numbers->latest),
                            .latest_at = numbers->latest_at};
    if (numbers->count)
        emit(self, TAPE_READINGS, memcpy(&stored, &key, sizeof key), numbers->count);
}

/* A histogram goes whole or not at all: a part would give wrong percentiles. */
static void emit_details(exporter *self, const summary_row *row) {
    tape_bucket key = key_fields(self, row->key);
    if (row->extras && row->extras->shapes.count <= room(self)) {
        LIST_EACH(known, row->extras->shapes) {
            tape_shape shape = {.launch = tape_put_kernel(self->from.target, known->launch)};
            emit(self, TAPE_SHAPE, memcpy(&shape, &key, sizeof key), known->votes);
        }
    }
    if (histogram_used(&row->durations) > room(self) ||
        histogram_count(&row->durations) < row->spans.count)
        return;
    const map_slot *slots = NULL;
    for (size_t i = histogram_slots(&row->durations, &slots); i--;)
        if (slots[i].value)
            emit(self, TAPE_BUCKET, &key,
                 (int64_t)(slots[i].value * HISTOGRAM_BUCKETS + slots[i].key));
}

/* Histograms and shapes take the most room, so all processes share theirs. */
static void emit_pooled_details(exporter *self, const summary_rows *rows) {
    summary_rows pooled = rows_pooled(rows);
    LIST_EACH(row, pooled.all)
        if (row_has_totals(*row) && !is_others(self->from.source, (*row)->key))
            emit_details(self, *row);
    rows_free(&pooled);
}

static void emit_rows(exporter *self) {
    summary_rows stored = rows_to_store(self->summary, room(self) - room(self) / 4);
    LIST_EACH(row, stored.all)
        if (row_has_totals(*row) || (*row)->merges)
            emit_totals(self, *row);
    emit_pooled_details(self, &stored);
    rows_free(&stored);
}

static void emit_busy(exporter *self, summary_device *device, size_t max_pieces) {
    busy_coarsen(&device->busy, max_pieces - max_pieces / 4, max_pieces / 4);
    tape_busy fields = {import_ref(&self->from, device->device), self->period.first,
                        self->period.last, device->busy.inexact};
    tape_ref site = tape_put_busy(self->from.target, fields);
    LIST_EACH(piece, device->busy.pieces)
        *LIST_PUSH(self->summary->exported) =
            (tape_event){piece->start, piece->end, piece->busy, site};
}

tape_batch tape_summary_events(tape_summary *summary, size_t max_events) {
    kept_prune(summary, max_events / 4);
    summary_settle(summary);
    tape_dict_free(summary->exported_dict);
    tape_dict *dict = summary->exported_dict = tape_dict_new();
    summary->exported.count = 0;
    exporter self = {summary, {summary->content.dict, .target = dict}, summary->period, max_events};
    LIST_EACH(row, summary->content.rows.all)
        tally_merge(&self.period, &(*row)->spans);
    self.period.first = smaller(self.period.first, self.period.last);

    LIST_EACH(event, summary->kept)
        *LIST_PUSH(summary->exported) =
            (tape_event){event->start, event->end, event->value,
                         tape_import(dict, summary->kept_dict, event->site)};
    LIST_EACH(device, summary->content.devices)
        emit_busy(&self, *device, max_events / 4 / summary->content.devices.count);
    emit_rows(&self);
    importer_free(&self.from);
    return (tape_batch){dict, summary->exported.items, summary->exported.count};
}
