#include "analysis/steps/source.h"

#include "analysis/kernel_purpose.h"
#include "analysis/steps/rhythm.h"
#include <ctype.h>

enum { FEWEST_REPEATS = 5, LEAST_PART_OF_WORK = 4 };

typedef struct {
    tape_ref path; /* general; 0: there is none */
    tally spans;
    bool overlapping;
    bool is_numbered; /* it stands for names with a running number */
} scope_total;

/* What the summary knows of one process. */
typedef struct {
    int64_t marks;
    tally work;
    LIST(scope_total) scopes;
    map scope_by_path;
} process_totals;

static void add_scope(process_totals *totals, scope_names *names, const summary_row *row) {
    tape_ref path = general_path(names, row->key.path);
    if (!map_get(&totals->scope_by_path, path)) {
        const tape_dict *dict = names->pass->dict;
        *LIST_PUSH(totals->scopes) = (scope_total){path, EMPTY_TALLY, row->key.index != 0,
                                                   tape_get_path(dict, path)->name !=
                                                       tape_get_path(dict, row->key.path)->name};
        map_put(&totals->scope_by_path, path, totals->scopes.count);
    }
    tally_merge(&totals->scopes.items[map_get(&totals->scope_by_path, path) - 1].spans,
                &row->spans);
}

static process_totals *gather(step_plan *plan, const tape_report *report) {
    process_totals *all = allocate(report->processes.count, sizeof *all);
    map places = {0};
    for (size_t i = 0; i < report->processes.count; i++) {
        all[i].work = EMPTY_TALLY;
        map_put(&places, report->processes.items[i].ref, i + 1);
    }
    LIST_EACH(each, tape_summary_finish(report->summary)->rows.all) {
        const summary_row *row = *each;
        uint64_t place = map_get(&places, row->key.process);
        if (place && row->key.table == ROW_STEP)
            all[place - 1].marks = capped_sum(all[place - 1].marks, row->amount);
        if (place && row->key.table == ROW_WORK)
            tally_merge(&all[place - 1].work, &row->spans);
        if (place && row->key.table == ROW_SCOPE && !row->key.variant && row->spans.count &&
            (!report->steps.count || report->steps.choice.given))
            add_scope(&all[place - 1], &plan->names, row);
    }
    map_free(&places);
    return all;
}

/* Of scopes that are called steps, the outermost takes the most time. */
static scope_total longest_step_scope(const tape_dict *dict, const process_totals *totals,
                                      bool evaluates) {
    scope_total best = {0};
    LIST_EACH(scope, totals->scopes) {
        const char *name = tape_get_text(dict, tape_get_path(dict, scope->path)->name);
        if (scope->spans.total > best.spans.total && names_a_step(name) &&
            lies_in_evaluation(dict, scope->path) == evaluates &&
            (scope->spans.count > 1 || strcmp(name, "ProfilerStep#N") == 0))
            best = *scope;
    }
    return best;
}

/* Training comes first, even where validation takes longer. */
static scope_total named_scope(const tape_dict *dict, const process_totals *totals) {
    scope_total training = longest_step_scope(dict, totals, false);
    scope_total evaluation = longest_step_scope(dict, totals, true);
    bool trains = training.path &&
                  (training.spans.total >= evaluation.spans.total ||
                   names_training(tape_get_text(dict, tape_get_path(dict, training.path)->name)));
    return trains ? training : evaluation;
}

static tape_ref evaluation_scope(const tape_dict *dict, const process_totals *totals,
                                 tape_ref steps) {
    tape_ref found = longest_step_scope(dict, totals, true).path;
    return tape_path_lies_in(dict, found, steps) ? 0 : found;
}

/* Libraries and profilers put scopes around their own calls. */
static bool names_a_call(const char *name) {
    static const char *const starts[] = {"aten::", "autograd::", "cuda", "cublas", "hip", "nccl"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (strncmp(name, starts[i], strlen(starts[i])) == 0)
            return true;
    return strncmp(name, "cu", 2) == 0 && isupper((unsigned char)name[2]);
}

/* The largest of the scopes that repeat in `parent`, if together they fill half of its time. */
static scope_total repeating_in(const tape_dict *dict, const process_totals *totals,
                                tape_ref parent, scope_total *largest) {
    tally all = parent ? EMPTY_TALLY : totals->work;
    int64_t repeated_ns = 0;
    scope_total best = {0};
    *largest = best;
    LIST_EACH(scope, totals->scopes) {
        if (scope->overlapping || tape_get_path(dict, scope->path)->parent != parent)
            continue;
        tally_merge(&all, &scope->spans);
        if (scope->spans.total > largest->spans.total)
            *largest = *scope;
        if (scope->spans.count < FEWEST_REPEATS ||
            (scope->is_numbered && is_layer(dict, scope->path)) ||
            names_a_call(tape_get_text(dict, tape_get_path(dict, scope->path)->name)))
            continue;
        repeated_ns = capped_sum(repeated_ns, scope->spans.total);
        if (scope->spans.total > best.spans.total)
            best = *scope;
    }
    bool fills = best.path && smaller(repeated_ns, best.spans.last - best.spans.first) >=
                                  (all.last - all.first) / 2;
    return fills ? best : (scope_total){0};
}

/* The top level is the first one below scopes such as "main" that do not repeat. What repeats
 * within one call of a model is its layers. */
static scope_total top_level_scope(const tape_dict *dict, const process_totals *totals) {
    scope_total largest = {0};
    scope_total found;
    do
        found = repeating_in(dict, totals, largest.path, &largest);
    while (!found.path && largest.path && largest.spans.count < FEWEST_REPEATS &&
           !is_layer(dict, largest.path));
    return found;
}

typedef double process_score(const tape_dict *dict, const process_totals *totals);

static double marks_score(const tape_dict *dict, const process_totals *totals) {
    (void)dict;
    return (double)totals->marks;
}

static double named_scope_score(const tape_dict *dict, const process_totals *totals) {
    return (double)named_scope(dict, totals).spans.total;
}

static double work_score(const tape_dict *dict, const process_totals *totals) {
    (void)dict;
    return (double)totals->work.count;
}

static double top_level_score(const tape_dict *dict, const process_totals *totals) {
    return (double)top_level_scope(dict, totals).spans.total;
}

/* The lowest rank of those near the best score, so that two runs follow the same one. */
static bool choose_process(step_plan *plan, const tape_report *report, const process_totals *all,
                           process_score *score_of) {
    double *scores = allocate(report->processes.count, sizeof *scores);
    double best = 0;
    for (size_t i = 0; i < report->processes.count; i++) {
        if (step_choice_allows(report->steps.choice, &report->processes.items[i]))
            scores[i] = score_of(report->dict, &all[i]) * (all[i].work.count ? 4 : 1);
        best = fmax(best, scores[i]);
    }
    const report_process *processes = report->processes.items;
    plan->process = NO_INDEX;
    for (uint32_t i = 0; i < report->processes.count && best > 0; i++)
        if (scores[i] >= best / 2 &&
            (plan->process == NO_INDEX ||
             (uint64_t)processes[i].rank < (uint64_t)processes[plan->process].rank))
            plan->process = i;
    free(scores);
    return best > 0;
}

static bool find_rhythm(step_plan *plan, const detail_pass *pass, const tally *work,
                        rhythm *chosen) {
    plan->launches = launches_open(pass, plan->process);
    launch_sample sample = sample_launches(&plan->launches, &plan->names, work);
    rhythms all = find_rhythms(&plan->launches, &sample);
    bool found = choose_rhythm(&plan->launches, &all, chosen);
    if (found && chosen->trains)
        plan->evaluation_anchor = find_evaluation(&plan->launches, &sample, chosen);
    LIST_FREE(sample);
    LIST_FREE(all);
    return found;
}

/* A scope of any name may as well be a layer, an operator or an epoch. */
static bool keeps_rhythm(const scope_total *scope, const rhythm *launches) {
    double ns = (double)(scope->spans.last - scope->spans.first) / (double)scope->spans.count;
    return scope->path && ns > launches->ns / 1.5 &&
           (ns < launches->ns * 20 || scope->spans.count >= 50);
}

/* A compiler's scopes, for one, are named after the step that they compile before the loop. */
static bool accompanies_work(step_plan *plan, const tape_report *report, const scope_total *scope,
                             const tally *work) {
    int64_t beside = 0;
    LIST_EACH(each, tape_summary_finish(report->summary)->rows.all) {
        const summary_row *row = *each;
        const tally *own = &row->spans;
        if (row->key.table != ROW_WORK || !own->count ||
            row->key.process != report->processes.items[plan->process].ref)
            continue;
        int64_t shared =
            smaller(own->last, scope->spans.last) - larger(own->first, scope->spans.first);
        if (tape_path_lies_in(report->dict, general_path(&plan->names, row->key.path), scope->path))
            beside = capped_sum(beside, own->total);
        else if (shared > 0)
            beside = capped_sum(beside, prorated(own->total, shared, own->last - own->first));
    }
    return beside >= work->total / LEAST_PART_OF_WORK;
}

static step_source choose_source(step_plan *plan, const detail_pass *pass,
                                 const process_totals *all) {
    const tape_report *report = pass->report;
    if (choose_process(plan, report, all, marks_score))
        return STEPS_FROM_MARKS;
    if (choose_process(plan, report, all, named_scope_score)) {
        scope_total named = named_scope(pass->dict, &all[plan->process]);
        if (accompanies_work(plan, report, &named, &all[plan->process].work)) {
            plan->scope = named.path;
            plan->evaluation_scope = evaluation_scope(pass->dict, &all[plan->process], named.path);
            return STEPS_FROM_SCOPE;
        }
    }
    if (!choose_process(plan, report, all, work_score) &&
        !choose_process(plan, report, all, top_level_score))
        return STEPS_NONE;
    const process_totals *totals = &all[plan->process];
    scope_total scope = top_level_scope(pass->dict, totals);
    rhythm found;
    if (totals->work.count && find_rhythm(plan, pass, &totals->work, &found) &&
        !keeps_rhythm(&scope, &found)) {
        plan->anchor = found.anchor;
        return plan->launches.symbols.items[found.anchor.own].in_graph ? STEPS_FROM_GRAPH
                                                                       : STEPS_FROM_KERNELS;
    }
    plan->scope = scope.path;
    plan->is_guess = true;
    return scope.path ? STEPS_FROM_SCOPE : STEPS_NONE;
}

static bool has_kernel(const tape_report *report, bool (*is_wanted)(const char *kernel)) {
    LIST_EACH(kernel, report->kernels)
        if (is_wanted(kernel->name->full))
            return true;
    return false;
}

step_plan plan_steps(const detail_pass *pass) {
    step_plan plan = {.names.pass = pass};
    process_totals *all = gather(&plan, pass->report);
    plan.source = choose_source(&plan, pass, all);
    plan.tells_training = !timed_on_gpu(plan.source) && !plan.evaluation_scope && !plan.is_guess &&
                          has_kernel(pass->report, is_optimizer) &&
                          has_kernel(pass->report, is_backward);
    for (size_t i = 0; i < pass->report->processes.count; i++) {
        LIST_FREE(all[i].scopes);
        map_free(&all[i].scope_by_path);
    }
    free(all);
    return plan;
}

void step_plan_free(step_plan *plan) {
    scope_names_free(&plan->names);
    launches_close(&plan->launches);
}
