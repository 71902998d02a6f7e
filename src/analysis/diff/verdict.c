/* Measures both runs, and decides whether B is a regression. */
#include "analysis/diff/run.h"

#define DEFAULT_RESOLUTION 0.05
#define MOST_SHORTFALL 0.2        /* of the limit */
#define LEAST_SHARE_TO_COUNT 0.05 /* of A's GPU time or step time */

static const diff_row *overall_row(const tape_diff *diff, diff_kind kind) {
    for (size_t i = 0; i < diff->rows.count && is_overall(diff->rows.items[i].kind); i++)
        if (diff->rows.items[i].kind == kind)
            return &diff->rows.items[i];
    return NULL;
}

static double share_of_a(const tape_diff *diff, const diff_row *row, const diff_row *whole) {
    if (diff->by_step)
        return whole ? row->ns[RUN_A] / whole->ns[RUN_A] : 0;
    const tape_report *a = diff->reports[RUN_A];
    return row->ns[RUN_A] * row->calls[RUN_A] /
           (double)larger(is_on_gpu(row->kind) ? a->kernel_ns : a->recorded_ns, 1);
}

/* The host then spends its time waiting, in whichever scope it finds the GPU's queue full. */
static bool is_gpu_bound(const tape_diff *diff) {
    const report_device *gpu = busiest_device(diff->reports[RUN_B]);
    const diff_row *work = overall_row(diff, DIFF_GPU_TIME);
    if (!diff->by_step)
        return gpu && gpu->busy_ns > gpu->span_ns / 2;
    return work && work->ns[RUN_B] > diff->rows.items->ns[RUN_B] / 2;
}

/* A small part does not count, nor does one whose whole got faster: the work may have moved. */
static bool counts(const tape_diff *diff, const diff_row *row) {
    if (is_overall(row->kind))
        return true;
    if (row->kind == DIFF_SCOPE_HOST && is_gpu_bound(diff))
        return false;
    const diff_row *whole =
        overall_row(diff, is_on_gpu(row->kind) ? DIFF_GPU_TIME : DIFF_STEP_TIME);
    return share_of_a(diff, row, whole) >= LEAST_SHARE_TO_COUNT &&
           !(whole && whole->verdict == CHANGE_FASTER);
}

/* A regression of just the limit is measured a little below it every other time. */
static bool reaches(const diff_row *row, double limit) {
    return isnan(limit) || row->change + fmin(row->margin, limit * MOST_SHORTFALL) > limit;
}

static bool has_more_throughput(const tape_diff *diff) {
    const diff_row *mean = overall_row(diff, DIFF_MEAN_STEP_TIME);
    return mean && mean->verdict == CHANGE_FASTER;
}

/* The tail and the parts are too noisy to be cleared: they count only when they are beyond that. */
static bool may_reach(const tape_diff *diff, const diff_row *row, bool has_overall) {
    if (row->kind == DIFF_TAIL_STEP_TIME || (has_overall && !is_overall(row->kind)))
        return false;
    if (has_more_throughput(diff)) /* noise alone does not outweigh that */
        return row->change >= diff->resolution;
    return row->verdict == CHANGE_UNKNOWN || row->worst_change >= diff->resolution;
}

static diff_verdict judge(tape_diff *diff) {
    bool has_figures = false, has_overall = diff->rows.count && is_overall(diff->rows.items->kind);
    bool regressed = false, any_counts = false;
    /* A compiler buys its faster steps with a longer warm-up. */
    bool unclear = diff->slower_pace || (diff->longer_warm_up && !has_more_throughput(diff));

    LIST_EACH(row, diff->rows) {
        has_figures |= isfinite(row->change);
        if (row->verdict >= CHANGE_NEW || !counts(diff, row))
            continue;
        any_counts = true;
        row->regressed = row->verdict == CHANGE_SLOWER && reaches(row, diff->limit);
        regressed |= row->regressed;
        row->in_doubt = !row->regressed && may_reach(diff, row, has_overall);
        unclear |= row->in_doubt;
    }
    if (diff->rows.count && are_different_jobs(diff))
        return DIFF_DIFFERENT_JOBS;
    if (!has_figures)
        return DIFF_NOTHING_TO_COMPARE;
    return regressed ? DIFF_REGRESSION : unclear || !any_counts ? DIFF_UNCLEAR : DIFF_NO_REGRESSION;
}

tape_diff *diff_build(const report_request requests[RUNS], double limit, failure *why) {
    tape_diff *diff = allocate(1, sizeof *diff);
    diff->limit = limit;
    diff->resolution = limit > 0 ? limit : DEFAULT_RESOLUTION;
    measured_run runs[RUNS] = {0};
    bool good = measure_runs(runs, requests, why);
    for (int run = 0; run < RUNS; run++) {
        diff->reports[run] = runs[run].report;
        diff->steps[run] = capped_round(runs[run].whole.all_steps);
    }
    if (good) {
        noise_model model = compare_circumstances(diff, runs);
        add_rows(diff, runs, &model);
        diff->verdict = judge(diff);
    }
    for (int run = 0; run < RUNS; run++)
        measured_run_free(&runs[run]);
    if (good)
        return diff;
    diff_free(diff);
    return NULL;
}

void diff_free(tape_diff *diff) {
    if (!diff)
        return;
    for (int run = 0; run < RUNS; run++)
        report_free(diff->reports[run]);
    kernel_names_free(&diff->names);
    LIST_FREE(diff->rows);
    LIST_FREE(diff->caveats);
    free(diff);
}
