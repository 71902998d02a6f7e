/* What is missing from the tape, and what recording cost. */
#include "analysis/builder.h"
#include "tape/window.h"

static int by_loss_size(const void *left, const void *right) {
    return COMPARE(((const report_loss *)right)->count, ((const report_loss *)left)->count);
}

static void add_losses(report_builder *builder) {
    tape_report *report = builder->report;
    EACH_ROW(row, builder->tables[ROW_LOSS]) {
        if (!row->spans.count)
            continue;
        *LIST_PUSH(report->losses) = (report_loss){process_of(builder, row->key.process),
                                                   report_text_of(report, row->key.name),
                                                   report_text_of(report, row->key.cause),
                                                   row->amount,
                                                   row->spans.first,
                                                   row->spans.last};
        report->dropped_events = capped_sum(report->dropped_events, row->amount);
    }
    LIST_SORT(report->losses, by_loss_size);
}

static report_remark remark_of(const report_builder *builder, row_range group, bool by_amount) {
    report_work sums = work_of(builder, group);
    return (report_remark){tape_get_text(builder->report->dict, group.rows[0]->key.name),
                           by_amount ? sums.bytes : sums.count};
}

static void add_remarks(report_builder *builder) {
    for (row_range rest = builder->tables[ROW_MISUSE]; rest.count;) {
        report_remark misuse = remark_of(builder, take_same_name(&rest), true);
        if (misuse.count)
            *LIST_PUSH(builder->report->misuse) = misuse;
    }
    for (row_range rest = builder->tables[ROW_NOTE]; rest.count;)
        *LIST_PUSH(builder->report->notes) = remark_of(builder, take_same_name(&rest), false);
}

static void add_gaps(report_builder *builder) {
    for (int64_t reason = TAPE_GAP_BUDGET; reason < TAPE_GAP_REASON_COUNT; reason++) {
        summary_row all = row_empty((row_key){0});
        bool uncounted = false;
        EACH_ROW(row, builder->tables[ROW_GAP]) {
            if (row->key.variant == reason) {
                row_merge(&all, row);
                uncounted |= row->key.index && row->spans.count;
            }
        }
        if (all.spans.count)
            *LIST_PUSH(builder->report->gaps) = (report_gap){
                reason,          all.spans.count, all.spans.total, uncounted ? UNKNOWN : all.amount,
                all.spans.first, all.spans.last};
        row_clear(&all);
    }
}

static void add_costs(report_builder *builder) {
    tape_report *report = builder->report;
    for (int part = 0; part < REPORT_COST_PARTS; part++) {
        report_cost cost = {UNKNOWN, NAN};
        EACH_ROW(row, builder->tables[ROW_COST]) {
            if (row->key.variant != part || !row->spans.count)
                continue;
            cost.ns = capped_sum(larger(cost.ns, 0), row->amount);
            if (report->recorded_ns && !report->totals_left_out)
                cost.share = fmax(cost.share, (double)row->amount / (double)report->recorded_ns);
        }
        report->cost[part] = cost;
    }
}

/* A snapshot keeps the recording's time line and costs, but only one period of its events. */
static void narrow_to_snapshot(report_builder *builder) {
    tape_report *report = builder->report;
    EACH_ROW(row, builder->tables[ROW_NOTE]) {
        if (builder->request->tape_count > 1 || !row->spans.count ||
            strcmp(tape_get_text(report->dict, row->key.name), SNAPSHOT_NOTE) != 0)
            continue;
        report->from = larger(report->from, smaller(row->spans.last, report->to));
        report->recorded_ns = smaller(report->recorded_ns, report->to - report->from);
    }
}

void add_trust(report_builder *builder) {
    tape_report *report = builder->report;
    add_losses(builder);
    add_remarks(builder);
    add_gaps(builder);
    add_costs(builder);
    narrow_to_snapshot(builder);
    report->summarized = builder->content->summarized_until >= 0;
    report->detail_from = larger(builder->content->summarized_until, 0);
}
