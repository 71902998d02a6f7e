/* Whether two runs can be compared, and what a reader has to know of them. */
#include "analysis/diff/run.h"
#include "analysis/statistics.h"
#include "base/hash.h"

/* Standard deviations between runs. Runs of a large model on one H100 differ by about 0.4%. */
#define GPU_DRIFT 0.004
#define HOST_DRIFT 0.006
#define DRIFT_BETWEEN_MACHINES 3 /* times as much */

#define LEAST_SHARED 0.33
#define LARGEST_STEP_RATIO 1.8
#define LARGEST_PACE_RATIO 1.5 /* a run without steps includes its start-up */
#define LARGEST_WARM_UP_RATIO 1.5

const report_device *busiest_device(const tape_report *report) {
    const report_device *busiest = NULL;
    LIST_EACH(device, report->devices)
        if (device->busy_ns > (busiest ? busiest->busy_ns : 0))
            busiest = device;
    return busiest;
}

static bool texts_differ(const char *one, const char *other) {
    return one && other && strcmp(one, other) != 0;
}

static uint64_t identity_of(const report_kernel *kernel, bool with_shape) {
    const tape_kernel *launch = &kernel->launch;
    int64_t parts[] = {(int64_t)hash_bytes(kernel->name->mangled, strlen(kernel->name->mangled)),
                       launch->grid_x, launch->grid_y, launch->grid_z};
    return hash_bytes(parts, with_shape ? sizeof parts : sizeof *parts);
}

/* The share of one run's kernel time that is in kernels which the other has too. */
static double shared_with(const tape_report *report, const tape_report *other, bool with_shape) {
    map known = {0};
    LIST_EACH(kernel, other->kernels)
        map_put(&known, identity_of(kernel, with_shape), 1);
    double shared = 0;
    LIST_EACH(kernel, report->kernels)
        if (map_get(&known, identity_of(kernel, with_shape)))
            shared += (double)larger(kernel->work.total_ns, 0);
    map_free(&known);
    return report->kernel_ns ? shared / (double)report->kernel_ns : 0;
}

static bool share_kernels(const tape_diff *diff, bool with_shape) {
    const tape_report *a = diff->reports[RUN_A], *b = diff->reports[RUN_B];
    return fmax(shared_with(a, b, with_shape), shared_with(b, a, with_shape)) >= LEAST_SHARED;
}

static bool share_scopes(const tape_diff *diff) {
    int64_t common = 0, own[RUNS] = {0};
    LIST_EACH(row, diff->rows) {
        if (row->kind != DIFF_SCOPE_HOST)
            continue;
        own[RUN_A] += row->verdict == CHANGE_VANISHED;
        own[RUN_B] += row->verdict == CHANGE_NEW;
        common += row->verdict < CHANGE_NEW;
    }
    return common >= smaller(own[RUN_A], own[RUN_B]);
}

/* Compiling a model or changing its precision replaces its kernels, and it is still that job. */
static bool have_same_outline(const tape_diff *diff) {
    const report_steps *a = &diff->reports[RUN_A]->steps, *b = &diff->reports[RUN_B]->steps;
    return diff->by_step && !timed_on_gpu(a->source) && a->source == b->source &&
           share_scopes(diff) && !texts_differ(a->process->command, b->process->command);
}

bool are_different_jobs(const tape_diff *diff) {
    const tape_report *a = diff->reports[RUN_A], *b = diff->reports[RUN_B];
    if (!a->kernel_ns || !b->kernel_ns)
        return a->kernel_ns || b->kernel_ns || !share_scopes(diff);
    return fmin(shared_with(a, b, false), shared_with(b, a, false)) < LEAST_SHARED &&
           !share_kernels(diff, true) && !have_same_outline(diff);
}

static void add_caveat(tape_diff *diff, bool applies, caveat_kind kind, int run) {
    if (applies)
        *LIST_PUSH(diff->caveats) = (diff_caveat){kind, run};
}

static bool has_enough_steps(const measured_run *run) {
    bool has_gpu_work = run->measures.items->by_call.all_ns > 0;
    bool follows_gpu = run->gpu.count >= FEWEST_BLOCKS &&
                       (run->all_processes || run->report->steps.process->traced_gpu);
    return run->host.count >= FEWEST_BLOCKS && (!has_gpu_work || follows_gpu);
}

static double calls_a_step(const measured_run *run, const measure *what) {
    return estimate_measure(run, &(noise_model){.by_step = true}, what).calls;
}

/* Steps that were guessed may be whole steps in one run and their batches in the other. */
static bool steps_are_alike(const measured_run runs[RUNS]) {
    const report_steps *a = &runs[RUN_A].report->steps, *b = &runs[RUN_B].report->steps;
    if (a->source == b->source && !timed_on_gpu(a->source))
        return true;
    double_list ratios = {0};
    tape_dict *dict = tape_summary_finish(runs[RUN_A].report->summary)->dict;
    LIST_EACH(in_b, runs[RUN_B].measures) {
        if (in_b->kind != DIFF_KERNEL)
            continue;
        tape_ref name = tape_import(dict, runs[RUN_B].report->dict, in_b->which);
        uint64_t in_a = map_get(&runs[RUN_A].measure_by_key, measure_key(DIFF_KERNEL, name));
        double ratio = in_a ? calls_a_step(&runs[RUN_B], in_b) /
                                  calls_a_step(&runs[RUN_A], &runs[RUN_A].measures.items[in_a - 1])
                            : 0;
        if (isnormal(ratio))
            *LIST_PUSH(ratios) = ratio;
    }
    double usual = ratios.count ? quartiles_of(ratios.items, ratios.count).median : 1;
    LIST_FREE(ratios);
    return fmax(usual, 1 / usual) < LARGEST_STEP_RATIO;
}

static void add_caveats_of(tape_diff *diff, const measured_run *run, int which) {
    const tape_report *report = run->report;
    bool died = false;
    LIST_EACH(process, report->processes)
        died |= process->died;
    add_caveat(diff, !has_enough_steps(run), CAVEAT_FEW_STEPS, which);
    add_caveat(diff, report->steps.slowdown.found, CAVEAT_SLOWDOWN, which);
    add_caveat(diff, died, CAVEAT_DIED, which);
    add_caveat(diff, report->dropped_events || report->damage.count, CAVEAT_LOSS, which);
    add_caveat(diff, run->too_many_names, CAVEAT_TOO_MANY_NAMES, which);
    add_caveat(diff, lacks_early_detail(report), CAVEAT_SIZE_CAP, which);
    add_caveat(diff, diff->by_step && run->borrows_stalls, CAVEAT_TRACED_STEPS, which);
    add_caveat(diff, diff->by_step && run->measures.items->estimated_ns > 0 && !run->lacks_times,
               CAVEAT_ESTIMATES, which);
}

static const char *host_of(const tape_report *report) {
    if (report->steps.process)
        return report->steps.process->host;
    return report->processes.count ? report->processes.items->host : NULL;
}

/* From its first work to its last. */
static double ns_a_launch(const tape_report *report) {
    const report_device *gpu = busiest_device(report);
    double launches = 0;
    LIST_EACH(kernel, report->kernels)
        launches += (double)larger(kernel->work.count, kernel->work.estimated_count);
    return gpu ? (double)gpu->span_ns / launches : NAN;
}

static bool has_slower_pace(const tape_diff *diff, const measured_run runs[RUNS], bool has_steps) {
    const step_blocks *a = &runs[RUN_A].whole, *b = &runs[RUN_B].whole;
    if (has_steps)
        return b->all_ns / b->all_steps >= (1 + diff->resolution) * a->all_ns / a->all_steps;
    return ns_a_launch(diff->reports[RUN_B]) >=
           fmax(LARGEST_PACE_RATIO, 1 + diff->resolution) * ns_a_launch(diff->reports[RUN_A]);
}

static double lost_in_warm_up(const report_steps *steps) {
    double at_full_pace = (double)steps->warm_up_count * (double)steps->steady_mean_ns;
    return fmax((double)steps->warm_up_ns - at_full_pace, 0);
}

/* An early stall or slow period passes for warm-up, which no row counts. */
static bool has_longer_warm_up(const tape_diff *diff) {
    const report_steps *a = &diff->reports[RUN_A]->steps, *b = &diff->reports[RUN_B]->steps;
    double at_full_pace = (double)(b->warm_up_count + b->steady_count) * (double)b->steady_mean_ns;
    return lost_in_warm_up(b) > LARGEST_WARM_UP_RATIO * lost_in_warm_up(a) &&
           lost_in_warm_up(b) - lost_in_warm_up(a) >= diff->resolution * at_full_pace;
}

noise_model compare_circumstances(tape_diff *diff, const measured_run runs[RUNS]) {
    const tape_report *a = diff->reports[RUN_A], *b = diff->reports[RUN_B];
    const report_device *gpu_a = busiest_device(a), *gpu_b = busiest_device(b);
    bool other_model = gpu_a && gpu_b && texts_differ(gpu_a->model, gpu_b->model);
    bool other_gpu = gpu_a && gpu_b && texts_differ(gpu_a->uuid, gpu_b->uuid);
    bool other_host = texts_differ(host_of(a), host_of(b));
    bool enough = has_enough_steps(&runs[RUN_A]) && has_enough_steps(&runs[RUN_B]);
    diff->by_step = enough && steps_are_alike(runs);
    diff->slower_pace = !diff->by_step && has_slower_pace(diff, runs, enough);
    diff->longer_warm_up = diff->by_step && has_longer_warm_up(diff);
    add_caveat(diff, diff->longer_warm_up, CAVEAT_LONGER_WARM_UP, RUN_B);
    add_caveat(diff, other_model, CAVEAT_OTHER_GPU_MODEL, RUNS);
    add_caveat(diff, !other_model && (other_gpu || other_host), CAVEAT_OTHER_MACHINE, RUNS);
    add_caveat(diff, share_kernels(diff, false) && !share_kernels(diff, true), CAVEAT_OTHER_SHAPES,
               RUNS);

    add_caveat(diff, enough && !diff->by_step, CAVEAT_OTHER_STEPS, RUNS);
    bool other_tracing = diff->by_step && runs[RUN_A].host_is_traced != runs[RUN_B].host_is_traced;
    add_caveat(diff, other_tracing, CAVEAT_OTHER_TRACING,
               runs[RUN_A].host_is_traced ? RUN_A : RUN_B);
    for (int run = 0; run < RUNS; run++)
        add_caveats_of(diff, &runs[run], run);
    return (noise_model){diff->by_step, other_tracing,
                         GPU_DRIFT * (other_gpu ? DRIFT_BETWEEN_MACHINES : 1),
                         HOST_DRIFT * (other_host ? DRIFT_BETWEEN_MACHINES : 1)};
}
