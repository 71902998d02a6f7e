#include "analysis/steps/peers.h"

#include "analysis/steps/boundaries.h"

/* A thousand ranks each hold this many, and one thread's boundaries come nearly in order. */
enum { MOST_WAITING = 512 };

typedef struct {
    step_cutter cutter;
    histogram durations;
} peer;

/* An anchor as any process has it. */
typedef struct {
    symbol_kind kind;
    uint64_t own, previous; /* likenesses */
} like_anchor;

struct step_peers {
    step_plan *plan;
    const detail_pass *pass;
    LIST(uint8_t) roles; /* by ref */
    launch_reader launches;
    like_anchor anchor, evaluation_anchor;
    peer *all; /* by process */
};

static like_anchor likeness_of(const step_plan *plan, step_anchor anchor) {
    const launch_symbol *symbols = plan->launches.symbols.items;
    return (like_anchor){anchor.kind, symbols[anchor.own].likeness,
                         symbols[anchor.previous].likeness};
}

step_peers *peers_begin(step_plan *plan) {
    const detail_pass *pass = plan->names.pass;
    size_t count = pass->report->processes.count;
    if (count < 2)
        return NULL;
    step_peers *self = allocate(1, sizeof *self);
    *self = (step_peers){plan, pass, .launches = launches_open(pass, EVERY_PROCESS),
                         .all = allocate(count, sizeof *self->all)};
    for (peer *each = self->all; each < self->all + count; each++)
        each->cutter = (step_cutter){MOST_WAITING, plan->tells_training,
                                     .series.only_durations = &each->durations};
    if (timed_on_gpu(plan->source)) {
        self->anchor = likeness_of(plan, plan->anchor);
        self->evaluation_anchor = likeness_of(plan, plan->evaluation_anchor);
    }
    return self;
}

static bool is_like_anchor(const step_peers *self, const like_anchor *anchor, seen_launch seen) {
    const launch_symbol *symbols = self->launches.symbols.items;
    if (anchor->kind == SYMBOL_ANY_GRAPH)
        return !seen.later_node && symbols[seen.own].in_graph;
    return symbols[seen.own].likeness == anchor->own && !seen.later_node &&
           (anchor->kind == SYMBOL_OWN || symbols[seen.previous].likeness == anchor->previous);
}

static void add_boundary(step_peers *self, const tape_event *event, step_boundary boundary) {
    const site_facts *facts = &self->pass->sites.items[event->site];
    boundary.thread = facts->thread;
    cutter_add(&self->all[facts->process].cutter, boundary);
}

static void add_break(step_peers *self, const tape_event *event, bool holds) {
    uint32_t process = self->pass->sites.items[event->site].process;
    size_t end = process == NO_INDEX ? self->pass->report->processes.count : process + 1;
    for (size_t i = process == NO_INDEX ? 0 : process; i < end; i++)
        cutter_add_break(&self->all[i].cutter, event, holds);
}

void peers_take(step_peers *self, const tape_batch *batch) {
    for (tape_ref site; (site = (tape_ref)self->roles.count) < self->pass->sites.count;) {
        bool followed = self->pass->sites.items[site].process == self->plan->process;
        site_role role = followed ? ROLE_NONE : step_role_of(self->plan, site);
        if (role == ROLE_WINDOW) /* without single steps, its overhead cannot be taken off */
            role =
                tape_get_detail_window(self->pass->dict, site)->switching ? ROLE_HOLD : ROLE_NONE;
        *LIST_PUSH(self->roles) = role == ROLE_UNTRACED ? ROLE_NONE : role;
    }
    step_boundary boundary;
    for (const tape_event *event = batch->events; event < batch->events + batch->count; event++) {
        site_role role = self->roles.items[event->site];
        if (role == ROLE_LAUNCH) {
            seen_launch seen = launches_see(&self->launches, event);
            bool evaluates = is_like_anchor(self, &self->evaluation_anchor, seen);
            if (RARELY(evaluates || is_like_anchor(self, &self->anchor, seen)) &&
                boundary_on_gpu(self->plan, seen, evaluates, &boundary))
                add_boundary(self, event, boundary);
        } else if (role == ROLE_KERNEL || role == ROLE_TRAINING_KERNEL) {
            cutter_add_kernel(&self->all[self->pass->sites.items[event->site].process].cutter,
                              event, role == ROLE_TRAINING_KERNEL);
        } else if (role == ROLE_BREAK || role == ROLE_HOLD) {
            add_break(self, event, role == ROLE_HOLD);
        } else if (role && boundary_on_host(self->plan, role, event, &boundary)) {
            add_boundary(self, event, boundary);
        }
    }
}

/* What marks a step in one process by chance may mean something else in another. */
static bool has_steps(const step_plan *plan, const peer *one) {
    return one->cutter.series.count &&
           (!(plan->is_guess || timed_on_gpu(plan->source)) ||
            steps_are_even((double)histogram_percentile(&one->durations, 25),
                           (double)histogram_percentile(&one->durations, 75)));
}

int64_t peers_finish(step_peers *self, steps_of_processes *found, step_series *all) {
    const tape_report *report = self->pass->report;
    int64_t evaluations = 0;
    for (size_t i = 0; i < report->processes.count; i++) {
        peer *one = &self->all[i];
        cutter_finish(&one->cutter);
        step_series *series = &one->cutter.series;
        series_drop_warm_up(series, report->steps.warm_up_count);
        evaluations += one->cutter.seen[true];
        series_free(&one->cutter.evaluations);
        histogram_merge(all->only_durations, &one->durations);
        all->count += series->count;
        all->total_ns = capped_sum(all->total_ns, series->total_ns);
        if (has_steps(self->plan, one))
            *LIST_PUSH(*found) = (process_steps){
                &report->processes.items[i], one->cutter.seen[false],
                series->total_ns / series->count, histogram_percentile(&one->durations, 50),
                histogram_percentile(&one->durations, 99)};
        histogram_free(&one->durations);
    }
    launches_close(&self->launches);
    LIST_FREE(self->roles);
    free(self->all);
    free(self);
    return evaluations;
}
