/* Where budget mode left gaps, each process's traced work is scaled up to its whole run. */
#include "analysis/builder.h"

typedef struct {
    tally active; /* from its first GPU work or rest to its last: start-up is no part of it */
    double kernels, rested_kernels, rested_ns, paused_ns;
    bool uncounted;
} coverage;

static void cover(coverage *covered, const summary_row *row) {
    bool rest = row->key.table == ROW_GAP && row->key.variant == TAPE_GAP_BUDGET;
    if (row->key.table == ROW_KERNEL)
        covered->kernels += (double)row->spans.count;
    if (row->key.table == ROW_WORK || row->key.table == ROW_ACTIVE || rest)
        tally_merge(&covered->active, &row->spans);
    if (rest) {
        covered->rested_ns += (double)row->spans.total;
        covered->rested_kernels += (double)row->amount;
        covered->uncounted |= row->key.index && row->spans.count;
    }
}

/* Other gaps are neither traced nor estimated. */
static void cover_pause(coverage *covered, const summary_row *row) {
    if (row->key.variant == TAPE_GAP_BUDGET || row->key.variant == TAPE_GAP_RECORDER)
        return;
    int64_t outside = capped_sum(larger(covered->active.first - row->spans.first, 0),
                                 larger(row->spans.last - covered->active.last, 0));
    covered->paused_ns += (double)larger(row->spans.total - outside, 0);
}

static double traced_ns(const coverage *covered) {
    double active = (double)(covered->active.last - covered->active.first);
    return fmax(active - covered->rested_ns - covered->paused_ns, 0);
}

static double scale_of(const coverage *covered) {
    if (!covered->uncounted && covered->kernels > 0)
        return (covered->kernels + covered->rested_kernels) / covered->kernels;
    return traced_ns(covered) > 0 ? (traced_ns(covered) + covered->rested_ns) / traced_ns(covered)
                                  : 1;
}

/* A pause leaves scopes out as well, so it takes nothing from those that remain. */
static bool is_missed_work(const row_key *key) {
    return key->table == ROW_UNTIMED ||
           (key->table == ROW_GAP &&
            (key->variant == TAPE_GAP_BUDGET || key->variant == TAPE_GAP_PROFILER));
}

/* The last place is for rows without a process. */
static coverage *gather(const report_builder *builder) {
    static const row_table gpu_tables[] = {ROW_KERNEL, ROW_WORK, ROW_ACTIVE,
                                           ROW_GAP,    ROW_SYNC, ROW_UNTIMED};
    tape_report *report = builder->report;
    coverage *all = allocate(report->processes.count + 1, sizeof *all);
    for (size_t i = 0; i <= report->processes.count; i++)
        all[i].active = EMPTY_TALLY;
    for (size_t i = 0; i < COUNT_OF(gpu_tables); i++) {
        EACH_ROW(row, builder->tables[gpu_tables[i]]) {
            report_process *process = process_of(builder, row->key.process);
            cover(&all[process ? (size_t)(process - report->processes.items)
                               : report->processes.count],
                  row);
            if (process && row->spans.count &&
                (row->key.table != ROW_GAP || row->key.variant == TAPE_GAP_BUDGET))
                process->traced_gpu = true;
            if (process && row->spans.count && is_missed_work(&row->key))
                process->missed_gpu = true;
        }
    }
    EACH_ROW(row, builder->tables[ROW_GAP]) {
        report->budget_mode |= row->key.variant == TAPE_GAP_BUDGET && row->spans.count;
        const report_process *process = process_of(builder, row->key.process);
        if (process)
            cover_pause(&all[process - report->processes.items], row);
    }
    return all;
}

void find_scales(report_builder *builder) {
    tape_report *report = builder->report;
    coverage *all = gather(builder);
    coverage sum = {0};
    double traced = 0;
    for (size_t i = 0; i <= report->processes.count; i++) {
        if (i < report->processes.count)
            report->processes.items[i].scale = scale_of(&all[i]);
        if (i < report->processes.count || !has_shared_rows(builder))
            traced += traced_ns(&all[i]);
        else
            traced = fmax(traced - all[i].rested_ns, 0);
        sum.rested_ns += all[i].rested_ns;
        sum.kernels += all[i].kernels;
        sum.rested_kernels += all[i].rested_kernels;
        sum.uncounted |= all[i].uncounted;
    }
    bool shares_rows = all[report->processes.count].kernels > 0;
    free(all);
    report->traced_time_share = traced / (traced + sum.rested_ns);
    report->traced_kernel_share =
        sum.uncounted ? NAN : sum.kernels / (sum.kernels + sum.rested_kernels);
    double share = sum.uncounted ? report->traced_time_share : report->traced_kernel_share;
    builder->overall_scale = share > 0 ? 1 / share : 1;
    LIST_EACH(process, report->processes) /* then none knows how many kernels were its own */
        process->scale = shares_rows ? builder->overall_scale : process->scale;
}

report_work work_of(const report_builder *builder, row_range group) {
    report_work work = {0, 0, 0, UNKNOWN, UNKNOWN, UNKNOWN, 0, 0};
    double count = 0;
    double total_ns = 0;
    double bytes = 0;
    EACH_ROW(row, group) {
        const report_process *process = process_of(builder, row->key.process);
        double scale = process ? process->scale : builder->overall_scale;
        work.count = capped_sum(work.count, row->spans.count);
        work.total_ns = capped_sum(work.total_ns, row->spans.total);
        work.bytes = capped_sum(work.bytes, row->amount);
        work.traced_count = capped_sum(work.traced_count, row->spans.count - row->estimated.count);
        work.traced_ns = capped_sum(work.traced_ns, row->spans.total - row->estimated.total);
        count += scale * (double)row->spans.count;
        total_ns += scale * (double)row->spans.total;
        bytes += scale * (double)row->amount;
    }
    if (builder->report->budget_mode) {
        work.estimated_count = capped_round(count);
        work.estimated_total_ns = capped_round(total_ns);
        work.estimated_bytes = capped_round(bytes);
    } else if (is_partly_estimated(&work)) {
        work.estimated_count = work.count;
        work.estimated_total_ns = work.total_ns;
        work.estimated_bytes = work.bytes;
    }
    return work;
}
