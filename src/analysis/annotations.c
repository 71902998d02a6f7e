/* Marks, counters and steps, and the style of scopes and marks. */
#include "analysis/builder.h"

#define OPAQUE INT64_C(0xFF000000)

const report_style *style_of(const report_builder *builder, row_range group) {
    const tape_dict *dict = builder->report->dict;
    report_style style = {0};
    row_extras payloads = {0};
    EACH_ROW(row, group) {
        const tape_style *look = tape_get_style(dict, row->style);
        if (row->extras)
            readings_merge(&payloads.numbers, &row->extras->numbers);
        if (look->color)
            style.color = (look->color & 0xFFFFFF) | OPAQUE;
        if (look->type == TAPE_RANGE_KERNEL || look->type == TAPE_RANGE_TRANSFER)
            style.type = (tape_range_type)look->type;
        if (look->category && !style.category_name) {
            style.category = look->category;
            style.category_name =
                label_of(builder, row->key.process, TAPE_LABEL_CATEGORY, look->category,
                         tape_get_path(dict, row->key.path)->domain);
        }
    }
    static const report_style none = {.payload = {0, NAN, NAN, NAN, NAN}};
    style.payload = numbers_of(&(summary_row){.extras = &payloads}, 1);
    if (!style.type && !style.color && !style.category && !style.payload.count)
        return &none;
    report_style *kept = *LIST_PUSH(builder->report->styles) = allocate(1, sizeof style);
    *kept = style;
    return kept;
}

static int by_mark_count(const void *left, const void *right) {
    const report_mark *one = left;
    const report_mark *other = right;
    return one->count != other->count ? COMPARE(other->count, one->count)
                                      : COMPARE(one->path, other->path);
}

static void add_marks(report_builder *builder) {
    tape_report *report = builder->report;
    for (row_range rest = builder->tables[ROW_MARK]; rest.count;) {
        row_range group = take_same_name(&rest);
        report_mark mark = {group.rows[0]->key.path, work_of(builder, group).count,
                            style_of(builder, group),
                            history_may_lack(&builder->merges, group.rows[0]->key)};
        if (mark.count)
            *LIST_PUSH(report->marks) = mark;
    }
    LIST_SORT(report->marks, by_mark_count);
}

static void add_counters(report_builder *builder) {
    tape_report *report = builder->report;
    for (row_range rest = builder->tables[ROW_COUNTER]; rest.count;) {
        summary_row merged = merge_rows(take_same_name(&rest));
        report_counter counter = {tape_get_text(report->dict, merged.key.name),
                                  numbers_of(&merged, 1),
                                  history_may_lack(&builder->merges, merged.key)};
        counter.values.count = merged.spans.count;
        if (merged.spans.count)
            *LIST_PUSH(report->counters) = counter;
        row_clear(&merged);
    }
}

static void add_steps(report_builder *builder) {
    summary_row merged = merge_rows(builder->tables[ROW_STEP]);
    report_steps steps = {.count = merged.amount,
                          .mean_ns = merged.spans.count ? merged.spans.total / merged.spans.count
                                                        : UNKNOWN,
                          .p50_ns = percentile_of(&merged, 50),
                          .p99_ns = percentile_of(&merged, 99),
                          .source = merged.amount ? STEPS_FROM_MARKS : STEPS_NONE};
    EACH_ROW(row, builder->tables[ROW_STEP])
    steps.processes += row->amount > 0;
    builder->report->steps = steps;
    row_clear(&merged);
}

void add_annotations(report_builder *builder) {
    add_marks(builder);
    add_counters(builder);
    add_steps(builder);
}
