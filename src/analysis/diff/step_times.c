/* A run's typical step, its mean step, which gives its throughput, and its slowest steps. */
#include "analysis/diff/stalls.h"

#define DRIFT_OF_THE_TAIL 0.25 /* of what it adds to a typical step */

static estimate durations_of(const measured_run *run, const step_blocks *blocks, bool trimmed) {
    const job_steps *list = &run->report->steps.list;
    double means[STEP_BLOCKS + 1] = {0};
    for (size_t i = 0; i < list->count; i++)
        means[blocks->block_of[i]] += compared_ns(blocks, &list->items[i]) * list->items[i].weight;
    for (size_t i = 0; i < blocks->count; i++)
        means[i] /= blocks->steps[i];
    return (trimmed ? estimate_from : estimate_from_all)(means, blocks->count);
}

static estimate typical_step(const measured_run *run, const noise_model *model) {
    estimate typical = durations_of(run, &run->host, true);
    typical.drift = typical.ns * drift_of_steps(run, model);
    return typical;
}

typedef struct {
    double ns, weight;
} counted_step;

static int slowest_first(const void *left, const void *right) {
    return COMPARE(((const counted_step *)right)->ns, ((const counted_step *)left)->ns);
}

static double mean_of_the_slowest(const measured_run *run) {
    const job_steps *list = &run->report->steps.list;
    LIST(counted_step) counted = {0};
    for (size_t i = 0; i < list->count; i++)
        if (run->whole.block_of[i] != NO_BLOCK)
            *LIST_PUSH(counted) =
                (counted_step){compared_ns(&run->whole, &list->items[i]), list->items[i].weight};
    LIST_SORT(counted, slowest_first);
    double wanted = DIFF_TAIL_SHARE * run->whole.all_steps, left = wanted, sum = 0;
    LIST_EACH(step, counted) {
        double taken = fmin(left, step->weight);
        sum += taken * step->ns;
        left -= taken;
    }
    LIST_FREE(counted);
    return wanted >= 1 ? sum / wanted : NAN;
}

static void add_stall_noise(estimate *time, stall_noise stalls, double factor) {
    estimate_add_error(time, factor * stalls.error, stalls.freedom);
    time->drift = hypot(time->drift, factor * stalls.drift);
}

/* Where traced steps are compared, the stalls still come from all the steps between windows. */
static step_times times_but_for_stalls(const measured_run *run, const noise_model *model) {
    step_times times = {.typical = typical_step(run, model)};
    times.mean = durations_of(run, &run->usual, false);
    double shift = run->borrows_stalls ? times.typical.ns - times.mean.ns : 0;
    if (run->borrows_stalls)
        estimate_add_error(&times.mean, times.typical.error, times.typical.freedom);
    times.mean.ns = run->whole.all_ns / run->whole.all_steps + shift;
    times.mean.drift = times.typical.drift;
    times.tail = times.steady_mean = times.mean;
    times.tail.ns = mean_of_the_slowest(run) + shift;
    return times;
}

void estimate_step_times(const measured_run runs[RUNS], const noise_model *model,
                         step_times times[RUNS]) {
    stall_noise stalls[RUNS];
    noise_of_stalls(runs, stalls);
    double tail_excess = 0;
    for (int run = 0; run < RUNS; run++) {
        times[run] = times_but_for_stalls(&runs[run], model);
        tail_excess += fabs(times[run].tail.ns - times[run].typical.ns) / RUNS;
    }
    for (int run = 0; run < RUNS; run++) {
        estimate *tail = &times[run].tail;
        add_stall_noise(&times[run].mean, stalls[run], 1);
        add_stall_noise(tail, stalls[run], 1 / DIFF_TAIL_SHARE);
        tail->drift = hypot(tail->drift, DRIFT_OF_THE_TAIL * tail_excess);
        times[run].stall_deviation = hypot(stalls[run].error, stalls[run].drift);
    }
}
