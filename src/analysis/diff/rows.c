/* Pairs the measures of two runs, and says of each pair whether it differs beyond noise. */
#include "analysis/diff/run.h"

#define FALSE_ALARM_CHANCE 0.01 /* for each overall row, and for all the others together */
#define FALSE_ALARM_CHANCE_IN_THE_TAIL 0.001
#define DEVIATIONS_TO_PASS 1.645 /* 95%, on one side */

typedef struct {
    const measure *in[RUNS];
    measured found[RUNS];
    diff_kind kind;
    uint32_t which; /* in the dictionary of A */
} pair;

typedef LIST(pair) pairs;

static const measured ABSENT = {{NAN, NAN, .scatter = 0}, .calls = NAN};

static diff_row row_of(diff_kind kind, const measured found[RUNS], double deviations) {
    const estimate *a = &found[RUN_A].time, *b = &found[RUN_B].time;
    double margin_ns = margin_between(a, b, deviations);
    diff_row row = {kind, .ns = {a->ns, b->ns}, .calls = {found[RUN_A].calls, found[RUN_B].calls},
                    .change = a->ns > 0 ? b->ns / a->ns - 1 : NAN,
                    .margin = a->ns > 0 ? margin_ns / a->ns : NAN};
    row.worst_change = row.change + margin_between(a, b, DEVIATIONS_TO_PASS) / a->ns;
    for (int run = 0; run < RUNS; run++)
        row.estimated[run] = found[run].estimated;
    if (isfinite(row.margin))
        row.verdict = fabs(row.change) <= row.margin ? CHANGE_WITHIN_NOISE
                      : row.change > 0               ? CHANGE_SLOWER
                                                     : CHANGE_FASTER;
    return row;
}

/* B's names are put into A's dictionary, where equal ones have one ref. */
static pairs pair_up(const measured_run runs[RUNS], const noise_model *model) {
    tape_dict *dict = tape_summary_finish(runs[RUN_A].report->summary)->dict;
    pairs all = {0};
    LIST_EACH(what, runs[RUN_A].measures)
        *LIST_PUSH(all) = (pair){
            {what}, {estimate_measure(&runs[RUN_A], model, what), ABSENT}, what->kind, what->which};
    LIST_EACH(what, runs[RUN_B].measures) {
        uint32_t which = what->kind == DIFF_COPIES || what->kind == DIFF_GPU_TIME
                             ? what->which
                             : tape_import(dict, runs[RUN_B].report->dict, what->which);
        uint64_t place = map_get(&runs[RUN_A].measure_by_key, measure_key(what->kind, which));
        pair *both = place && place <= all.count ? &all.items[place - 1] : LIST_PUSH(all);
        if (!place)
            *both = (pair){.found = {ABSENT}, what->kind, which};
        both->in[RUN_B] = what;
        both->found[RUN_B] = estimate_measure(&runs[RUN_B], model, what);
    }
    return all;
}

static void name_kernels(tape_diff *diff, const pairs *all) {
    LIST_EACH(both, *all)
        if (both->kind == DIFF_KERNEL)
            kernel_names_add(&diff->names, tape_get_text(diff->reports[RUN_A]->dict, both->which));
    kernel_names_finish(&diff->names);
}

static void name_row(diff_row *row, const tape_diff *diff, uint32_t which) {
    if (row->kind == DIFF_KERNEL)
        row->kernel =
            kernel_names_get(&diff->names, tape_get_text(diff->reports[RUN_A]->dict, which));
    else if (row->kind == DIFF_COPIES)
        row->direction = (tape_direction)which;
    else
        row->path = which;
}

static double or_zero(double number) {
    return isfinite(number) ? number : 0;
}

/* One that the other run has in most steps, and this one only in its warm-up, is not in this one.
 */
static bool is_absent(const pair *both, int run) {
    return !both->in[run] || (both->found[run].calls == 0 && both->found[!run].calls >= 0.5);
}

static void add_part(tape_diff *diff, const pair *both, double deviations) {
    bool in_a = !is_absent(both, RUN_A), in_b = !is_absent(both, RUN_B);
    measured found[] = {in_a ? both->found[RUN_A] : ABSENT, in_b ? both->found[RUN_B] : ABSENT};
    diff_row row = row_of(both->kind, found, deviations);
    name_row(&row, diff, both->which);
    if (!in_a || !in_b)
        row.verdict = in_a ? CHANGE_VANISHED : CHANGE_NEW;
    row.effect_ns = or_zero(row.ns[RUN_B]) - or_zero(row.ns[RUN_A]);
    if (!diff->by_step)
        row.effect_ns *= or_zero(row.calls[in_a ? RUN_A : RUN_B]);
    bool outside_steps =
        (diff->by_step || (in_a && in_b)) && !or_zero(row.ns[RUN_A]) && !or_zero(row.ns[RUN_B]);
    if (!outside_steps)
        *LIST_PUSH(diff->rows) = row;
}

/* What A's calls take at each run's time for a call. The errors of its parts may go together. */
static void weigh_calls(const pairs *all, double all_ns, measured total[RUNS]) {
    total[RUN_A] = total[RUN_B] = (measured){.calls = NAN};
    LIST_EACH(both, *all) {
        const measure *a = both->in[RUN_A];
        if (!a || (a->kind != DIFF_KERNEL && a->kind != DIFF_COPIES) ||
            !isfinite(both->found[RUN_A].time.error + both->found[RUN_B].time.error))
            continue;
        for (int run = 0; run < RUNS; run++) {
            const estimate *part = &both->found[run].time;
            estimate *sum = &total[run].time;
            double calls = both->found[RUN_A].calls;
            sum->ns += calls * part->ns;
            sum->drift += calls * part->drift;
            sum->error += calls * part->error;
            sum->freedom += calls * part->error * part->freedom;
        }
    }
    bool enough = total[RUN_A].time.ns >= all_ns / 2;
    for (int run = 0; run < RUNS; run++) {
        estimate *sum = &total[run].time;
        sum->freedom = sum->error > 0 ? sum->freedom / sum->error : MOST_BLOCKS;
        if (!enough)
            total[run] = ABSENT;
    }
}

static diff_row step_row(diff_kind kind, const estimate *a, const estimate *b, double chance) {
    measured found[] = {{*a, .calls = NAN}, {*b, .calls = NAN}};
    return row_of(kind, found, deviations_for(chance));
}

/* A few stalls leave the mean's interval very wide. For a pass, one deviation of theirs must do. */
static diff_row mean_row(const step_times *a, const step_times *b) {
    diff_row row = step_row(DIFF_MEAN_STEP_TIME, &a->mean, &b->mean, FALSE_ALARM_CHANCE);
    diff_row steady =
        step_row(DIFF_MEAN_STEP_TIME, &a->steady_mean, &b->steady_mean, FALSE_ALARM_CHANCE);
    row.worst_change =
        row.change + hypot(steady.worst_change - steady.change,
                           hypot(a->stall_deviation, b->stall_deviation) / a->mean.ns);
    return row;
}

static void add_step_rows(tape_diff *diff, const measured_run runs[RUNS],
                          const noise_model *model) {
    step_times times[RUNS];
    estimate_step_times(runs, model, times);
    const step_times *a = &times[RUN_A], *b = &times[RUN_B];
    *LIST_PUSH(diff->rows) = step_row(DIFF_STEP_TIME, &a->typical, &b->typical, FALSE_ALARM_CHANCE);
    *LIST_PUSH(diff->rows) = mean_row(a, b);
    if (isfinite(a->tail.ns + b->tail.ns))
        *LIST_PUSH(diff->rows) =
            step_row(DIFF_TAIL_STEP_TIME, &a->tail, &b->tail, FALSE_ALARM_CHANCE_IN_THE_TAIL);
    LIST_EACH(row, diff->rows)
        for (int run = 0; run < RUNS; run++)
            row->estimated[run] = runs[run].borrows_stalls && row->kind != DIFF_STEP_TIME;
}

static void add_overall(tape_diff *diff, const measured_run runs[RUNS], const noise_model *model,
                        const pairs *all) {
    if (diff->by_step)
        add_step_rows(diff, runs, model);
    const measure *a = runs[RUN_A].measures.items, *b = runs[RUN_B].measures.items;
    if (!a->by_call.all_ns || !b->by_call.all_ns)
        return;
    measured gpu[] = {estimate_measure(&runs[RUN_A], model, a),
                      estimate_measure(&runs[RUN_B], model, b)};
    if (!diff->by_step)
        weigh_calls(all, (double)a->by_call.all_ns, gpu);
    *LIST_PUSH(diff->rows) = row_of(DIFF_GPU_TIME, gpu, deviations_for(FALSE_ALARM_CHANCE));
}

/* A large change that may be noise still matters more than a tiny one that is not. */
static double weight_of(const diff_row *row) {
    return fabs(row->effect_ns) * (row->verdict >= CHANGE_SLOWER ? 1 : 0.1);
}

static int by_effect(const void *left, const void *right) {
    const diff_row *one = left;
    const diff_row *other = right;
    int order = COMPARE(smaller(one->kind, DIFF_KERNEL), smaller(other->kind, DIFF_KERNEL));
    order = order ? order : COMPARE(weight_of(other), weight_of(one));
    return order ? order : COMPARE(or_zero(other->ns[RUN_A]), or_zero(one->ns[RUN_A]));
}

void add_rows(tape_diff *diff, measured_run runs[RUNS], const noise_model *model) {
    pairs all = pair_up(runs, model);
    name_kernels(diff, &all);
    add_overall(diff, runs, model, &all);
    double compared = 0;
    LIST_EACH(both, all)
        compared += isfinite(both->found[RUN_A].time.error + both->found[RUN_B].time.error);
    double deviations = deviations_for(FALSE_ALARM_CHANCE / fmax(compared, 1));
    for (size_t i = 1; i < all.count; i++)
        add_part(diff, &all.items[i], deviations);
    LIST_SORT(diff->rows, by_effect);
    LIST_FREE(all);
}
