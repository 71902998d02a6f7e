/* A summary as events. Kept events and busy times get up to a quarter of the room each. Totals get
 * up to three quarters of the rest, and histograms what they leave. */
#include "tape/summary/state.h"

typedef struct {
    tape_summary *summary;
    tape_importer from;
    tally period;
    size_t max_events;
} exporter;

typedef struct {
    const summary_row *row;
    size_t rank; /* in its table, by size */
} ranked_row;

typedef LIST(ranked_row) ranking;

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
                        .estimated_total = row->estimated.total};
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

static int by_table_and_size(const void *left, const void *right) {
    const summary_row *one = ((const ranked_row *)left)->row;
    const summary_row *other = ((const ranked_row *)right)->row;
    if (one->key.table != other->key.table)
        return COMPARE(one->key.table, other->key.table);
    if (one->key.table == ROW_SAMPLES && one->amount != other->amount)
        return COMPARE(other->amount, one->amount);
    if (one->spans.total != other->spans.total)
        return COMPARE(other->spans.total, one->spans.total);
    if (one->spans.count != other->spans.count)
        return COMPARE(other->spans.count, one->spans.count);
    return COMPARE(one->arrival, other->arrival);
}

static int by_rank(const void *left, const void *right) {
    int order = COMPARE(((const ranked_row *)left)->rank, ((const ranked_row *)right)->rank);
    return order ? order : by_table_and_size(left, right);
}

static bool has_totals(const summary_row *row) {
    return row->spans.count || row->amount;
}

/* The largest row of each table, then the second of each, and so on. */
static ranking rank_rows(const summary_rows *rows) {
    ranking ranked = {0};
    for (size_t i = 0; i < rows->all.count; i++)
        if (has_totals(rows->all.items[i]))
            *LIST_PUSH(ranked) = (ranked_row){rows->all.items[i], 0};
    if (!ranked.items)
        return ranked;
    qsort(ranked.items, ranked.count, sizeof(ranked_row), by_table_and_size);
    for (size_t i = 1; i < ranked.count; i++)
        if (ranked.items[i].row->key.table == ranked.items[i - 1].row->key.table)
            ranked.items[i].rank = ranked.items[i - 1].rank + 1;
    qsort(ranked.items, ranked.count, sizeof(ranked_row), by_rank);
    return ranked;
}

static row_key merged_key(tape_dict *dict, row_key key, bool keep_process) {
    tape_ref others = tape_put_text(dict, ROW_OTHERS);
    if (!keep_process)
        key.process = 0;
    if (key.path)
        key.path = tape_put_path(dict, (tape_path){.name = others});
    if (key.name && key.table != ROW_METRIC)
        key.name = others;
    if (key.cause)
        key.cause = others;
    if ((key.table == ROW_METRIC && key.index) || key.table == ROW_OMITTED)
        key.index = -1;
    if (key.table == ROW_SAMPLES || key.table == ROW_MEASURE)
        key.variant = key.index = 0;
    return key;
}

/* Merged rows keep their process while that leaves few enough of them. */
static void emit_merged(exporter *self, const ranked_row *rows, size_t count) {
    summary_rows merged = {0};
    for (int keep_process = 1; keep_process >= 0; keep_process--) {
        rows_free(&merged);
        for (const ranked_row *next = rows; next < rows + count; next++) {
            row_key key = merged_key(self->summary->content.dict, next->row->key, keep_process);
            row_merge(rows_get(&merged, key), next->row);
        }
        if (merged.all.count <= room(self) / 2)
            break;
    }
    LIST_EACH(row, merged.all)
        emit_totals(self, *row);
    rows_free(&merged);
}

static void pool(summary_rows *pooled, const summary_row *row) {
    row_key key = row->key;
    key.process = 0;
    row_merge(rows_get(pooled, key), row);
}

/* Histograms and shapes take the most room, so all processes share theirs. */
static void emit_pooled_details(exporter *self, const ranked_row *rows, size_t count) {
    summary_rows pooled = {0};
    for (size_t i = 0; i < count; i++)
        pool(&pooled, rows[i].row);
    LIST_EACH(row, self->summary->content.rows.all)
        if (!has_totals(*row))
            pool(&pooled, *row);
    LIST_EACH(row, pooled.all)
        if (has_totals(*row))
            emit_details(self, *row);
    rows_free(&pooled);
}

static void emit_rows(exporter *self) {
    ranking ranked = rank_rows(&self->summary->content.rows);
    size_t reserve = room(self) / 4;
    size_t whole = 0;
    while (whole < ranked.count && room(self) > reserve)
        emit_totals(self, ranked.items[whole++].row);
    if (whole < ranked.count)
        emit_merged(self, ranked.items + whole, ranked.count - whole);
    emit_pooled_details(self, ranked.items, whole);
    LIST_FREE(ranked);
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
