/* The summary has a row for each process; the report merges the rows that share a name. */
#include "analysis/builder.h"

static int by_key(const void *left, const void *right) {
    const row_key *one = &(*(summary_row *const *)left)->key;
    const row_key *other = &(*(summary_row *const *)right)->key;
#define ORDER_BY(member)              \
    if (one->member != other->member) \
    return COMPARE(one->member, other->member)
    ORDER_BY(table);
    ORDER_BY(name);
    ORDER_BY(path);
    ORDER_BY(variant);
    ORDER_BY(index);
    ORDER_BY(cause);
    ORDER_BY(device);
    return COMPARE(one->process, other->process);
}

void sort_into_tables(report_builder *builder) {
    summary_rows *rows = &builder->content->rows;
    index_free(&rows->by_hash);
    LIST_SORT(rows->all, by_key);
    LIST_EACH(row, rows->all) {
        row_range *table = &builder->tables[(*row)->key.table];
        if (!table->count++)
            table->rows = row;
    }
}

static row_range take(row_range *rest, bool by_variant) {
    row_range group = {rest->rows, 0};
    for (; group.count < rest->count; group.count++) {
        const row_key *first = &group.rows[0]->key;
        const row_key *next = &group.rows[group.count]->key;
        if (next->name != first->name || next->path != first->path ||
            (by_variant && (next->variant != first->variant || next->index != first->index)))
            break;
    }
    if (group.count)
        *rest = (row_range){rest->rows + group.count, rest->count - group.count};
    return group;
}

row_range take_same_name(row_range *rest) {
    return take(rest, false);
}

row_range take_same_variant(row_range *rest) {
    return take(rest, true);
}

summary_row merge_rows(row_range group) {
    summary_row merged = row_empty(group.count ? group.rows[0]->key : (row_key){0});
    EACH_ROW(row, group)
    row_merge(&merged, row);
    return merged;
}

report_numbers numbers_of(const summary_row *row, double divisor) {
    if (!row->extras || !row->extras->numbers.count)
        return (report_numbers){0, NAN, NAN, NAN, NAN};
    const readings *numbers = &row->extras->numbers;
    return (report_numbers){numbers->count, numbers->min / divisor,
                            numbers->sum / (double)numbers->count / divisor, numbers->max / divisor,
                            numbers->latest / divisor};
}

int64_t percentile_of(const summary_row *row, int percent) {
    if (!row->spans.count)
        return UNKNOWN;
    if (row->spans.min >= row->spans.max)
        return row->spans.max;
    if (histogram_count(&row->durations) < row->spans.count)
        return UNKNOWN;
    return larger(row->spans.min,
                  smaller(row->spans.max, histogram_percentile(&row->durations, percent)));
}
