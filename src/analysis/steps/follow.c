/* Follows the planned steps through the pass over single events. */
#include "analysis/statistics.h"
#include "analysis/steps/boundaries.h"
#include "analysis/steps/parts.h"
#include "analysis/steps/peers.h"
#include "analysis/steps/windows.h"

enum { MOST_WAITING = 8192 };

typedef struct {
    const detail_pass *pass;
    step_plan plan;
    LIST(uint8_t) roles; /* by ref */
    step_cutter cutter;
    time_spans untraced;
    detail_windows windows;
    int64_t seen;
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

static void add_boundary(follower *self, step_boundary boundary) {
    self->seen++;
    cutter_add(&self->cutter, boundary);
}

static void take_rare(follower *self, site_role role, const tape_event *event) {
    step_boundary boundary;
    if (role == ROLE_BREAK)
        *LIST_PUSH(self->cutter.breaks.spans) = (time_span){event->start, event->end};
    else if (role == ROLE_UNTRACED)
        *LIST_PUSH(self->untraced.spans) = (time_span){event->start, event->end};
    else if (role == ROLE_WINDOW)
        windows_add(&self->windows, tape_get_detail_window(self->pass->dict, event->site), event);
    else if (boundary_on_host(&self->plan, role, event, &boundary))
        add_boundary(self, boundary);
}

static void take(void *state, const tape_batch *batch) {
    follower *self = state;
    while (self->roles.count < self->pass->sites.count) {
        site_role role = role_of(self, (tape_ref)self->roles.count);
        *LIST_PUSH(self->roles) = role;
    }
    launch_reader *launches = &self->plan.launches;
    const uint8_t *roles = self->roles.items;
    const step_anchor anchor = self->plan.anchor;
    for (const tape_event *event = batch->events, *end = event + batch->count; event < end;
         event++) {
        site_role role = roles[event->site];
        if (role != ROLE_LAUNCH) {
            if (role != ROLE_NONE)
                take_rare(self, role, event);
            continue;
        }
        seen_launch seen = launches_see(launches, event);
        step_boundary boundary;
        if (RARELY(is_anchor(launches, anchor, seen)) &&
            boundary_on_gpu(&self->plan, seen, &boundary))
            add_boundary(self, boundary);
    }
    if (self->peers)
        peers_take(self->peers, batch);
}

/* Marks were counted with the totals, in all processes and also where the detail is gone. */
static void describe(follower *self, report_steps *steps) {
    const tape_report *report = self->pass->report;
    const step_series *series = &self->cutter.series;
    steps->source = self->plan.source;
    steps->process = &report->processes.items[self->plan.process];
    steps->scope = self->plan.scope;
    if (steps->source == STEPS_FROM_KERNELS) {
        tape_ref name = self->plan.launches.symbols.items[self->plan.anchor.own].name;
        steps->kernel = kernel_names_get(&report->names, report_text_of(report, name));
    }
    process_steps *own = LIST_PUSH(steps->by_process);
    *own = (process_steps){steps->process, self->seen, .mean_ns = series->total_ns / series->count};
    step_percentiles(&steps->list, &own->p50_ns, &own->p99_ns);
    if (steps->source == STEPS_FROM_MARKS)
        return;
    steps->count = own->count;
    steps->processes = 1;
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
}

static void free_follower(follower *self) {
    step_plan_free(&self->plan);
    LIST_FREE(self->roles);
    LIST_FREE(self->untraced.spans);
    windows_free(&self->windows);
    free(self);
}

static void finish_alone(void *state) {
    fill_steps(state);
    free_follower(state);
}

static int by_process(const void *left, const void *right) {
    return COMPARE(((const process_steps *)left)->process, ((const process_steps *)right)->process);
}

static void add_peers(step_peers *peers, report_steps *steps) {
    peers_finish(peers, &steps->by_process);
    LIST_SORT(steps->by_process, by_process);
    if (!steps->process && steps->source != STEPS_FROM_MARKS)
        LIST_FREE(steps->by_process);
}

static void finish(void *state) {
    follower *self = state;
    fill_steps(self);
    if (self->peers)
        add_peers(self->peers, &self->pass->report->steps);
    explain_steps(&self->plan.names);
    add_step_findings(self->pass->report);
    free_follower(self);
}

const detail_consumer steps_alone_consumer = {begin_alone, take, finish_alone};
const detail_consumer steps_consumer = {begin, take, finish};
