/* Detail windows, and how much of the GPU's work lay between them. */
#include "analysis/builder.h"

/* What is known of one process. */
typedef struct {
    tally active; /* from its first GPU work or window to its last */
    int64_t begun[WINDOW_REASONS];
    bool continued[WINDOW_REASONS];
} window_coverage;

/* The last place is for rows without a process. */
static window_coverage *coverage_of(const report_builder *builder, window_coverage *all,
                                    const summary_row *row) {
    const report_process *process = process_of(builder, row->key.process);
    return all + (process ? (size_t)(process - builder->report->processes.items)
                          : builder->report->processes.count);
}

static void take_window(report_windows *windows, window_coverage *covered, const summary_row *row) {
    int64_t reason = row->key.variant;
    if (!row->spans.count || reason < 0 || reason >= WINDOW_REASONS)
        return;
    windows->overhead_ns = capped_sum(windows->overhead_ns, row->amount);
    if (row->key.index == WINDOW_SWITCHING) {
        windows->longest_hold_ns = larger(windows->longest_hold_ns, row->spans.max);
        return;
    }
    int64_t *total_ns = &windows->by_reason[reason].total_ns;
    *total_ns = capped_sum(*total_ns, row->spans.total);
    windows->total_ns = capped_sum(windows->total_ns, row->spans.total);
    tally_merge(&covered->active, &row->spans);
    if (row->key.index == WINDOW_BEGUN)
        covered->begun[reason] = capped_sum(covered->begun[reason], row->spans.count);
    else
        covered->continued[reason] = true;
}

/* A window that began before the report's period counts too. */
static void count_windows(report_windows *windows, const window_coverage *covered,
                          bool may_be_cut) {
    for (int reason = 0; reason < WINDOW_REASONS; reason++) {
        int64_t count = larger(covered->begun[reason], may_be_cut && covered->continued[reason]);
        windows->by_reason[reason].count = capped_sum(windows->by_reason[reason].count, count);
        windows->count = capped_sum(windows->count, count);
    }
}

static double traced_time_share(report_builder *builder) {
    tape_report *report = builder->report;
    window_coverage *all = allocate(report->processes.count + 1, sizeof *all);
    for (size_t i = 0; i <= report->processes.count; i++)
        all[i].active = EMPTY_TALLY;
    EACH_ROW(row, builder->tables[ROW_WINDOW])
    take_window(&report->windows, coverage_of(builder, all, row), row);
    EACH_ROW(row, builder->tables[ROW_WORK])
    tally_merge(&coverage_of(builder, all, row)->active, &row->spans);
    EACH_ROW(row, builder->tables[ROW_ACTIVE])
    tally_merge(&coverage_of(builder, all, row)->active, &row->spans);
    EACH_ROW(row, builder->tables[ROW_UNTIMED])
    tally_merge(&coverage_of(builder, all, row)->active, &row->spans);
    double active_ns = 0;
    for (size_t i = 0; i <= report->processes.count; i++) {
        count_windows(&report->windows, &all[i], report->from || !has_shared_rows(builder));
        if (i < report->processes.count || !has_shared_rows(builder))
            active_ns += (double)larger(all[i].active.last - all[i].active.first, 0);
    }
    free(all);
    return active_ns > 0 ? fmin((double)report->windows.total_ns / active_ns, 1) : NAN;
}

static void mark_estimated_subjects(report_builder *builder) {
    EACH_ROW(row, builder->tables[ROW_WORK]) {
        if (!row->estimated.count)
            continue;
        report_process *process = process_of(builder, row->key.process);
        report_device *device = device_of(builder, row->key.device);
        builder->report->has_estimates = true;
        if (process)
            process->estimated_gpu = true;
        if (device)
            device->estimated = true;
    }
}

void add_windows(report_builder *builder) {
    tape_report *report = builder->report;
    mark_estimated_subjects(builder);
    EACH_ROW(row, builder->tables[ROW_UNTIMED])
    if (row->key.index)
        report->untraced = capped_sum(report->untraced, row->spans.count);
    report->has_estimates |= report->untraced > 0;
    double time_share = traced_time_share(builder);
    if (!report->has_estimates || report->budget_mode)
        return;
    report_work kernels = work_of(builder, builder->tables[ROW_KERNEL]);
    report->traced_time_share = time_share;
    report->traced_kernel_share =
        ratio(kernels.traced_count, capped_sum(kernels.count, report->untraced));
}
