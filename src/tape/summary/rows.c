#include "tape/summary/rows.h"

#include "base/hash.h"

enum { MAX_SHAPES = 8 };

summary_row row_empty(row_key key) {
    return (summary_row){.key = key, .spans = EMPTY_TALLY};
}

static summary_row *find_or_make(summary_rows *rows, row_key key) {
    uint64_t hash = hash_bytes(&key, sizeof key);
    index_search search = index_look_for(&rows->by_hash, hash);
    for (uint32_t number; (number = index_next(&search));)
        if (!memcmp(&rows->all.items[number - 1]->key, &key, sizeof key))
            return rows->all.items[number - 1];
    summary_row *row = allocate(1, sizeof *row);
    *row = row_empty(key);
    row->arrival = (uint32_t)rows->all.count;
    *LIST_PUSH(rows->all) = row;
    index_add(&rows->by_hash, hash);
    return row;
}

/* Samples come in a steady order, so the row that arrived after the last one is the likeliest. */
summary_row *rows_get(summary_rows *rows, row_key key) {
    uint32_t *next = &rows->next_by_table[key.table];
    summary_row *row = *next < rows->all.count ? rows->all.items[*next] : NULL;
    if (!row || memcmp(&row->key, &key, sizeof key) != 0)
        row = find_or_make(rows, key);
    *next = row->arrival + 1;
    return row;
}

void row_clear(summary_row *row) {
    histogram_free(&row->durations);
    if (row->extras)
        LIST_FREE(row->extras->shapes);
    free(row->extras);
    *row = row_empty(row->key);
}

void rows_free(summary_rows *rows) {
    LIST_EACH(row, rows->all) {
        row_clear(*row);
        free(*row);
    }
    LIST_FREE(rows->all);
    index_free(&rows->by_hash);
}

row_extras *row_extras_of(summary_row *row) {
    if (!row->extras)
        row->extras = allocate(1, sizeof *row->extras);
    return row->extras;
}

void row_add_estimated(summary_row *row, int64_t count, int64_t total) {
    row->estimated.count = smaller(capped_sum(row->estimated.count, count), row->spans.count);
    row->estimated.total = smaller(capped_sum(row->estimated.total, total), row->spans.total);
}

void row_add_spans(summary_row *row, tally spans, bool estimated) {
    if (estimated) {
        spans.min = INT64_MAX;
        spans.max = 0;
    }
    tally_merge(&row->spans, &spans);
    if (estimated)
        row_add_estimated(row, spans.count, spans.total);
}

void row_merge(summary_row *into, const summary_row *from) {
    tally_merge(&into->spans, &from->spans);
    row_add_estimated(into, from->estimated.count, from->estimated.total);
    into->amount = capped_sum(into->amount, from->amount);
    histogram_merge(&into->durations, &from->durations);
    if (from->style)
        into->style = from->style;
    if (!from->extras)
        return;
    readings_merge(&row_extras_of(into)->numbers, &from->extras->numbers);
    LIST_EACH(shape, from->extras->shapes)
        row_vote(into, &shape->launch, shape->votes);
}

/* A launch that was not traced may lack all but what the program passed to it. */
static bool are_alike(const tape_kernel *one, const tape_kernel *other) {
    if (!one->estimated && !other->estimated)
        return !memcmp(one, other, sizeof *one);
    return one->grid_x == other->grid_x && one->grid_y == other->grid_y &&
           one->grid_z == other->grid_z && one->block_x == other->block_x &&
           one->block_y == other->block_y && one->block_z == other->block_z &&
           one->dynamic_shared == other->dynamic_shared;
}

void row_vote(summary_row *row, const tape_kernel *launch, int64_t votes) {
    shape_votes candidate = {*launch, votes};
    tape_kernel *shape = &candidate.launch;
    shape->thread = shape->stream = shape->path = shape->name = shape->in_graph = shape->stack = 0;
    row_extras *extras = row_extras_of(row);
    shape_votes *weakest = NULL;
    for (size_t i = 0; i < extras->shapes.count; i++) {
        shape_votes *known = &extras->shapes.items[i];
        if (are_alike(&known->launch, shape)) {
            if (!shape->estimated)
                known->launch = *shape;
            known->votes = capped_sum(known->votes, votes);
            return;
        }
        if (!weakest || known->votes < weakest->votes)
            weakest = known;
    }
    if (extras->shapes.count < MAX_SHAPES) {
        *LIST_PUSH(extras->shapes) = candidate;
        return;
    }
    int64_t cancelled = smaller(votes, weakest->votes);
    for (size_t i = 0; i < extras->shapes.count; i++)
        extras->shapes.items[i].votes -= cancelled;
    candidate.votes -= cancelled;
    if (candidate.votes)
        *weakest = candidate;
}

const tape_kernel *row_usual_launch(const summary_row *row) {
    const shape_votes *best = NULL;
    if (row->extras)
        LIST_EACH(shape, row->extras->shapes)
            if (!best || shape->votes > best->votes)
                best = shape;
    return best ? &best->launch : NULL;
}
