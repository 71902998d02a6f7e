/* Tells warm-up, slow steps and a slowdown from the steady state. */
#include "analysis/statistics.h"
#include "analysis/steps/parts.h"

#define LEAST_SLOW_RATIO 1.25
#define LEAST_WARM_UP_RATIO 1.1

enum { FEWEST_STEPS = 4, FEWEST_TO_CALL_SLOW = 8, EARLY_STEPS = 5, SLOWEST_EXAMINED = 3 };

/* Tukey's outer fence, on a scale of ratios, since steps of varied input have a long tail. */
static double slow_above(quartiles usual) {
    return fmax(usual.median * LEAST_SLOW_RATIO, usual.high * pow(usual.high / usual.low, 3));
}

typedef bool step_filter(const report_steps *steps, const job_step *step);

static bool is_any(const report_steps *steps, const job_step *step) {
    return steps && step;
}

static bool is_normal(const report_steps *steps, const job_step *step) {
    return !in_slowdown(steps, step);
}

static quartiles spread_of(const report_steps *steps, size_t first, size_t end,
                           step_filter *wanted) {
    double_list durations = {0};
    for (size_t i = first; i < end; i++)
        if (wanted(steps, &steps->list.items[i]))
            *LIST_PUSH(durations) = (double)step_own_ns(&steps->list.items[i]);
    quartiles spread =
        durations.count ? quartiles_of(durations.items, durations.count) : (quartiles){1, 1, 1};
    LIST_FREE(durations);
    return spread;
}

/* It lasts until a step is as fast as usual, and takes in stalls among the very first steps:
 * compilers and graph capture often wait for the second or third. */
static size_t warm_up_of(const report_steps *steps) {
    const job_step *list = steps->list.items;
    size_t count = steps->list.count;
    quartiles usual = spread_of(steps, count / 8, (size_t)larger(count / 2, FEWEST_STEPS), is_any);
    double settled = fmax(usual.median * LEAST_WARM_UP_RATIO, usual.high);
    size_t end = 0;
    for (size_t i = 0; i < EARLY_STEPS && i < count / 3 && list[i].index < EARLY_STEPS; i++)
        if ((double)step_own_ns(&list[i]) > slow_above(usual))
            end = i + 1;
    while (end && end < count / 2 && (double)step_own_ns(&list[end]) > settled)
        end++;
    return end;
}

bool mostly_traced(const report_steps *steps) {
    int64_t lead = 0;
    for (size_t i = steps->warm_up; i < steps->list.count; i++)
        lead += steps->list.items[i].weight * (steps->list.items[i].traced ? 1L : -1L);
    return lead >= 0;
}

/* A slow start is a long warm-up, or else the job got faster. */
static void find_slowdown(report_steps *steps, bool from_the_start) {
    size_t end = 0;
    step_slowdown found = {0};
    for (int tries = 0; tries < 2 && find_slow_period(steps, &end, &found); tries++) {
        if (found.found)
            steps->slowdown = found;
        if (found.found || !from_the_start || end > steps->list.count / 4)
            return;
        steps->warm_up = end;
    }
}

static void total_up(report_steps *steps) {
    const job_step *list = steps->list.items;
    const job_step *last = &list[steps->list.count - 1];
    double ns = 0, count = 0;
    for (const job_step *step = list; step <= last; step++) {
        if (step < list + steps->warm_up) {
            steps->warm_up_ns =
                capped_sum(steps->warm_up_ns, capped_product(step_ns(step), step->weight));
            continue;
        }
        ns += (double)step_own_ns(step) * step->weight;
        count += step->weight;
    }
    steps->warm_up_count = steps->warm_up ? list[steps->warm_up].index : 0;
    steps->steady_count = last->index + 1 - steps->warm_up_count;
    steps->steady_from = list[steps->warm_up].start;
    steps->steady_to = last->end;
    steps->steady_mean_ns = capped_round(ns / count);
}

static int slowest_first(const void *left, const void *right) {
    const slow_step *one = left;
    const slow_step *other = right;
    int order = COMPARE(step_own_ns(&other->step), step_own_ns(&one->step));
    return order ? order : COMPARE(one->step.index, other->step.index);
}

typedef LIST(slow_step) slow_steps;

static int64_t period_of(const slow_steps *slow) {
    if (slow->count < 4)
        return 0;
    double_list distances = {0};
    for (size_t i = 1; i < slow->count; i++)
        *LIST_PUSH(distances) = (double)(slow->items[i].step.index - slow->items[i - 1].step.index);
    quartiles spread = quartiles_of(distances.items, distances.count);
    LIST_FREE(distances);
    return spread.low == spread.high && spread.median > 1 ? (int64_t)spread.median : 0;
}

/* The slowest, and a few from evenly among the rest, which may have another cause. */
static void choose_examined(report_steps *steps, slow_steps *slow) {
    LIST_SORT(*slow, slowest_first);
    steps->examined_count = (size_t)smaller((int64_t)slow->count, MAX_EXAMINED_STEPS);
    for (size_t i = 0; i < steps->examined_count; i++) {
        size_t rank = i;
        if (i >= SLOWEST_EXAMINED)
            rank = SLOWEST_EXAMINED + (slow->count - SLOWEST_EXAMINED) *
                                          (2 * (i - SLOWEST_EXAMINED) + 1) /
                                          (2 * (steps->examined_count - SLOWEST_EXAMINED));
        steps->examined[i] = slow->items[rank];
    }
}

static void find_slow_steps(report_steps *steps) {
    size_t count = steps->list.count;
    quartiles usual[] = {spread_of(steps, steps->warm_up, count, is_normal),
                         spread_of(steps, steps->warm_up, count, in_slowdown)};
    double limits[] = {slow_above(usual[0]), slow_above(usual[1])};
    steps->typical_ns = capped_round(usual[0].median);
    if (steps->steady_count < FEWEST_TO_CALL_SLOW)
        return;
    slow_steps slow = {0};
    for (job_step *step = &steps->list.items[steps->warm_up]; step < steps->list.items + count;
         step++) {
        int level = in_slowdown(steps, step);
        step->slow = (double)step_own_ns(step) > limits[level];
        if (!step->slow)
            continue;
        int64_t typical_ns = capped_round(usual[level].median);
        *LIST_PUSH(slow) = (slow_step){*step, .typical_ns = typical_ns};
        steps->slow_count += step->weight;
        steps->slow_excess_ns = capped_sum(
            steps->slow_excess_ns, capped_product(step_own_ns(step) - typical_ns, step->weight));
    }
    steps->slow_period = period_of(&slow);
    choose_examined(steps, &slow);
    LIST_FREE(slow);
}

void judge_steps(report_steps *steps, bool from_the_start) {
    if (from_the_start && steps->list.count >= FEWEST_STEPS)
        steps->warm_up = warm_up_of(steps);
    find_slowdown(steps, from_the_start);
    total_up(steps);
    find_slow_steps(steps);
}
