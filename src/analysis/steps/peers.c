#include "analysis/steps/peers.h"

#include "analysis/steps/boundaries.h"

/* A thousand ranks each hold this many, and one thread's boundaries come nearly in order. */
enum { MOST_WAITING = 512 };

typedef struct {
    step_cutter cutter;
    histogram durations;
    int64_t seen;
} peer;

struct step_peers {
    step_plan *plan;
    const detail_pass *pass;
    LIST(uint8_t) roles; /* by ref */
    launch_reader launches;
    uint64_t anchor, before_anchor; /* likenesses */
    peer *all;                      /* by process */
};

step_peers *peers_begin(step_plan *plan) {
    const detail_pass *pass = plan->names.pass;
    size_t count = pass->report->processes.count;
    if (count < 2)
        return NULL;
    step_peers *self = allocate(1, sizeof *self);
    *self = (step_peers){plan, pass, .launches = launches_open(pass, EVERY_PROCESS),
                         .all = allocate(count, sizeof *self->all)};
    for (peer *each = self->all; each < self->all + count; each++)
        each->cutter = (step_cutter){MOST_WAITING, .series.only_durations = &each->durations};
    if (timed_on_gpu(plan->source)) {
        self->anchor = plan->launches.symbols.items[plan->anchor.own].likeness;
        self->before_anchor = plan->launches.symbols.items[plan->anchor.previous].likeness;
    }
    return self;
}

static bool is_like_anchor(const step_peers *self, seen_launch seen) {
    const launch_symbol *symbols = self->launches.symbols.items;
    symbol_kind kind = self->plan->anchor.kind;
    if (kind == SYMBOL_ANY_GRAPH)
        return !seen.later_node && symbols[seen.own].in_graph;
    return symbols[seen.own].likeness == self->anchor && !seen.later_node &&
           (kind == SYMBOL_OWN || symbols[seen.previous].likeness == self->before_anchor);
}

static void add_boundary(step_peers *self, const tape_event *event, step_boundary boundary) {
    const site_facts *facts = &self->pass->sites.items[event->site];
    boundary.thread = facts->thread;
    self->all[facts->process].seen++;
    cutter_add(&self->all[facts->process].cutter, boundary);
}

static void add_break(step_peers *self, const tape_event *event) {
    uint32_t process = self->pass->sites.items[event->site].process;
    size_t end = process == NO_INDEX ? self->pass->report->processes.count : process + 1;
    for (size_t i = process == NO_INDEX ? 0 : process; i < end; i++)
        *LIST_PUSH(self->all[i].cutter.breaks.spans) = (time_span){event->start, event->end};
}

void peers_take(step_peers *self, const tape_batch *batch) {
    for (tape_ref site; (site = (tape_ref)self->roles.count) < self->pass->sites.count;) {
        bool followed = self->pass->sites.items[site].process == self->plan->process;
        site_role role = followed ? ROLE_NONE : step_role_of(self->plan, site);
        *LIST_PUSH(self->roles) = role == ROLE_UNTRACED || role == ROLE_WINDOW ? ROLE_NONE : role;
    }
    step_boundary boundary;
    for (const tape_event *event = batch->events; event < batch->events + batch->count; event++) {
        site_role role = self->roles.items[event->site];
        if (role == ROLE_LAUNCH) {
            seen_launch seen = launches_see(&self->launches, event);
            if (RARELY(is_like_anchor(self, seen)) && boundary_on_gpu(self->plan, seen, &boundary))
                add_boundary(self, event, boundary);
        } else if (role == ROLE_BREAK) {
            add_break(self, event);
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

void peers_finish(step_peers *self, steps_of_processes *found) {
    const tape_report *report = self->pass->report;
    for (size_t i = 0; i < report->processes.count; i++) {
        peer *one = &self->all[i];
        cutter_finish(&one->cutter);
        const step_series *series = &one->cutter.series;
        if (has_steps(self->plan, one))
            *LIST_PUSH(*found) = (process_steps){&report->processes.items[i], one->seen,
                                                 series->total_ns / series->count,
                                                 histogram_percentile(&one->durations, 50),
                                                 histogram_percentile(&one->durations, 99)};
        histogram_free(&one->durations);
    }
    launches_close(&self->launches);
    LIST_FREE(self->roles);
    free(self->all);
    free(self);
}
