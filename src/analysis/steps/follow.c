/* Follows the planned steps through the pass over single events. */
#include "analysis/statistics.h"
#include "analysis/steps/boundaries.h"
#include "analysis/steps/parts.h"
#include "analysis/steps/peers.h"
#include "analysis/steps/windows.h"

#define LEAST_LEAD 0.1 /* of a step, on average, for a host to have run ahead */

enum { MOST_WAITING = 8192 };

typedef struct {
    const detail_pass *pass;
    step_plan plan;
    LIST(uint8_t) roles; /* by ref */
    step_cutter cutter;
    time_spans untraced;
    detail_windows windows;
    step_peers *peers;
} follower;

static void *begin_alone(const detail_pass *pass) {
    step_plan plan = plan_steps(pass);
    if (plan.source == STEPS_NONE) {
        step_plan_free(&plan);
        return NULL;
    }
    follower *self = allocate(1, sizeof *self);
    self->pass = pass;
    self->plan = plan;
    self->cutter.most_waiting = MOST_WAITING;
    self->cutter.tells_training = plan.tells_training;
    return self;
}

static void *begin(const detail_pass *pass) {
    follower *self = begin_alone(pass);
    if (self)
        self->peers = peers_begin(&self->plan);
    return self;
}

static site_role role_of(follower *self, tape_ref site) {
    uint32_t process = self->pass->sites.items[site].process;
    return process == self->plan.process || process == NO_INDEX ? step_role_of(&self->plan, site)
                                                                : ROLE_NONE;
}

static void take_rare(follower *self, site_role role, const tape_event *event) {
    step_boundary boundary;
    if (role == ROLE_BREAK || role == ROLE_HOLD)
        cutter_add_break(&self->cutter, event, role == ROLE_HOLD);
    else if (role == ROLE_UNTRACED)
        *LIST_PUSH(self->untraced.spans) = (time_span){event->start, event->end};
    else if (role == ROLE_WINDOW)
        windows_add(&self->windows, tape_get_detail_window(self->pass->dict, event->site), event);
    else if (boundary_on_host(&self->plan, role, event, &boundary))
        cutter_add(&self->cutter, boundary);
}

static void take(void *state, const tape_batch *batch) {
    follower *self = state;
    while (self->roles.count < self->pass->sites.count) {
        site_role role = role_of(self, (tape_ref)self->roles.count);
        *LIST_PUSH(self->roles) = role;
    }
    launch_reader *launches = &self->plan.launches;
    const uint8_t *roles = self->roles.items;
    const step_anchor anchor = self->plan.anchor, evaluation_anchor = self->plan.evaluation_anchor;
    for (const tape_event *event = batch->events, *end = event + batch->count; event < end;
         event++) {
        site_role role = roles[event->site];
        if (role != ROLE_LAUNCH) {
            if (role == ROLE_KERNEL || role == ROLE_TRAINING_KERNEL)
                cutter_add_kernel(&self->cutter, event, role == ROLE_TRAINING_KERNEL);
            else if (role != ROLE_NONE)
                take_rare(self, role, event);
            continue;
        }
        seen_launch seen = launches_see(launches, event);
        step_boundary boundary;
        bool evaluates = is_anchor(launches, evaluation_anchor, seen);
        if (RARELY(evaluates || is_anchor(launches, anchor, seen)) &&
            boundary_on_gpu(&self->plan, seen, evaluates, &boundary))
            cutter_add(&self->cutter, boundary);
    }
    if (self->peers)
        peers_take(self->peers, batch);
}

static void describe(follower *self, report_steps *steps) {
    const tape_report *report = self->pass->report;
    steps->source = self->plan.source;
    steps->process = &report->processes.items[self->plan.process];
    steps->scope = self->plan.scope;
    steps->host_ran_ahead =
        self->cutter.lead_ns >= LEAST_LEAD * (double)self->cutter.series.total_ns;
    if (steps->source == STEPS_FROM_KERNELS) {
        tape_ref name = self->plan.launches.symbols.items[self->plan.anchor.own].name;
        steps->kernel = kernel_names_get(&report->names, report_text_of(report, name));
    }
}

static void describe_evaluation(step_cutter *cutter, evaluation_steps *evaluation) {
    *evaluation = (evaluation_steps){cutter->seen[true], UNKNOWN, UNKNOWN, UNKNOWN};
    if (!cutter->evaluations.count)
        return;
    evaluation->mean_ns = cutter->evaluations.total_ns / cutter->evaluations.count;
    job_steps list = series_finish(&cutter->evaluations);
    cutter->evaluations = (step_series){0};
    step_percentiles(list.items, list.count, &evaluation->p50_ns, &evaluation->p99_ns);
    LIST_FREE(list);
}

/* Marks were added up with the totals, in all processes and also where the detail is gone. Those
 * figures stand unless single steps know better. */
static bool marks_mislead(const follower *self, const report_steps *steps) {
    return steps->warm_up_count || steps->host_ran_ahead || self->windows.switching.count ||
           self->cutter.seen[true] || has_gap(self->pass->report, TAPE_GAP_STOPPED);
}

static void add_up(follower *self, report_steps *steps) {
    process_steps *own = LIST_PUSH(steps->by_process);
    *own =
        (process_steps){steps->process, self->cutter.seen[false], .mean_ns = steps->steady_mean_ns};
    step_percentiles(steps->list.items + steps->warm_up, steps->list.count - steps->warm_up,
                     &own->p50_ns, &own->p99_ns);
    if (steps->source != STEPS_FROM_MARKS) {
        steps->count = own->count;
        steps->processes = 1;
    } else if (marks_mislead(self, steps)) {
        steps->count -= self->cutter.seen[true];
    } else {
        return;
    }
    steps->mean_ns = own->mean_ns;
    steps->p50_ns = own->p50_ns;
    steps->p99_ns = own->p99_ns;
}

static bool are_alike(const job_step *steps, size_t count) {
    double_list durations = {0};
    for (size_t i = 0; i < count; i++)
        *LIST_PUSH(durations) = (double)step_ns(&steps[i]);
    quartiles spread = quartiles_of(durations.items, durations.count);
    LIST_FREE(durations);
    return steps_are_even(spread.low, spread.high);
}

/* A job that slowed down is still even before and after. */
static bool come_evenly(const job_steps *steps) {
    enum { PARTS = 4, SHORTEST_PART = 8 };
    size_t part = steps->count / PARTS, even_parts = 0;
    for (size_t i = 0; i < PARTS && part >= SHORTEST_PART; i++)
        even_parts += are_alike(steps->items + i * part, part);
    return even_parts >= PARTS - 1 || are_alike(steps->items, steps->count);
}

static void fill_steps(follower *self) {
    tape_report *report = self->pass->report;
    report_steps *steps = &report->steps;
    cutter_finish(&self->cutter);
    if (!self->cutter.series.count)
        return;
    steps->list = series_finish(&self->cutter.series);
    windows_discount(&self->windows, &steps->list);
    if (self->plan.is_guess && !come_evenly(&steps->list)) {
        LIST_FREE(steps->list);
        return;
    }
    describe(self, steps);
    /* The GPU may still run what the step before had launched. */
    LIST_EACH(step, steps->list)
        step->traced = !spans_touch(&self->untraced, step->start - step_ns(step), step->end);
    judge_steps(steps, !report->from && !report->detail_from);
    add_up(self, steps);
    describe_evaluation(&self->cutter, &steps->evaluation);
}

static void free_follower(follower *self) {
    step_plan_free(&self->plan);
    LIST_FREE(self->roles);
    LIST_FREE(self->untraced.spans);
    windows_free(&self->windows);
    series_free(&self->cutter.evaluations);
    free(self);
}

static void finish_alone(void *state) {
    fill_steps(state);
    free_follower(state);
}

static int by_process(const void *left, const void *right) {
    return COMPARE(((const process_steps *)left)->process, ((const process_steps *)right)->process);
}

/* Only marks are counted in all processes together. */
static void add_peers(follower *self, report_steps *steps) {
    histogram durations = {0};
    step_series all = {.only_durations = &durations};
    int64_t evaluations = peers_finish(self->peers, &steps->by_process, &all);
    LIST_SORT(steps->by_process, by_process);
    if (!steps->process && steps->source != STEPS_FROM_MARKS)
        LIST_FREE(steps->by_process);
    if (steps->process && steps->source == STEPS_FROM_MARKS && all.count &&
        marks_mislead(self, steps)) {
        for (const job_step *step = steps->list.items + steps->warm_up;
             step < steps->list.items + steps->list.count; step++)
            histogram_put(&durations, histogram_bucket(step_own_ns(step)), step->weight);
        steps->mean_ns =
            capped_sum(all.total_ns, capped_product(steps->steady_mean_ns, steps->steady_count)) /
            (all.count + steps->steady_count);
        steps->count -= evaluations;
        steps->evaluation.count += evaluations;
        steps->p50_ns = histogram_percentile(&durations, 50);
        steps->p99_ns = histogram_percentile(&durations, 99);
    }
    histogram_free(&durations);
}

static void finish(void *state) {
    follower *self = state;
    fill_steps(self);
    if (self->peers)
        add_peers(self, &self->pass->report->steps);
    explain_steps(&self->plan.names);
    add_step_findings(self->pass->report);
    free_follower(self);
}

const detail_consumer steps_alone_consumer = {begin_alone, take, finish_alone};
const detail_consumer steps_consumer = {begin, take, finish};
