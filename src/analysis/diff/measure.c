/* Reads a run twice: for its steps, and then for the time of each kernel and scope in them. */
#include "analysis/diff/run.h"
#include "analysis/steps/parts.h"
#include "analysis/steps/series.h"

/* Measures are given by their place plus one; 0: none. */
typedef struct {
    uint32_t own, scope;
    bool in_steps, is_work, estimated;
    bool is_untraced_launch; /* of the followed process; it has no measure */
} site_measures;

typedef struct {
    measured_run *run;
    scope_names names;
    LIST(site_measures) sites; /* by ref */
    int64_t from, to;          /* the period of the last event's step, or between two steps */
    const job_step *step;
} measurer;

static uint32_t measure_for(measured_run *run, diff_kind kind, uint32_t which) {
    uint64_t key = measure_key(kind, which);
    if (!map_get(&run->measure_by_key, key)) {
        if (run->measures.count >= DIFF_MOST_NAMES) {
            run->too_many_names = true;
            return 0;
        }
        *LIST_PUSH(run->measures) = (measure){kind, .which = which};
        map_put(&run->measure_by_key, key, run->measures.count);
    }
    return (uint32_t)map_get(&run->measure_by_key, key);
}

static site_measures measures_of(measurer *self, tape_ref site) {
    const tape_dict *dict = self->names.pass->dict;
    const site_facts *facts = &self->names.pass->sites.items[site];
    const tape_report *report = self->run->report;
    bool followed = facts->process != NO_INDEX &&
                    &report->processes.items[facts->process] == report->steps.process;
    if (facts->kind == TAPE_SCOPE && !tape_get_scope(dict, site)->unfinished)
        return (site_measures){
            measure_for(self->run, DIFF_SCOPE_HOST, general_path(&self->names, facts->path)),
            .in_steps = followed};
    if (!facts->is_work)
        return (site_measures){.is_untraced_launch = followed && facts->kind == TAPE_LAUNCH &&
                                                     tape_get_launch(dict, site)->untraced};
    return (site_measures){
        facts->kind == TAPE_KERNEL
            ? measure_for(self->run, DIFF_KERNEL, (uint32_t)tape_get_kernel(dict, site)->name)
            : measure_for(self->run, DIFF_COPIES, transfer_direction(dict, site)),
        facts->path
            ? measure_for(self->run, DIFF_SCOPE_GPU, general_path(&self->names, facts->path))
            : 0,
        followed || self->run->all_processes, true,
        .estimated = tape_timing_of(dict, site) != TAPE_TRACED};
}

static void move_to(measurer *self, int64_t moment) {
    const job_steps *list = &self->run->report->steps.list;
    size_t place = first_step_after(list->items, list->count, moment);
    self->step = NULL;
    self->from = place ? list->items[place - 1].end : INT64_MIN;
    self->to = place < list->count ? list->items[place].start : INT64_MAX;
    if (place < list->count && self->to <= moment) {
        self->step = &list->items[place];
        self->from = self->step->start;
        self->to = self->step->end;
    }
}

static const job_step *step_at(measurer *self, int64_t moment) {
    if (RARELY(moment < self->from || moment >= self->to))
        move_to(self, moment);
    return self->step;
}

static void note_untraced_launch(measurer *self, const tape_event *launch) {
    measured_run *run = self->run;
    const job_step *step = step_at(self, launch->start);
    run->lacks_times |= step && run->gpu.block_of[step - run->report->steps.list.items] != NO_BLOCK;
}

/* Work belongs to the step that launched it. A scope that holds whole steps belongs to none. */
static void add_to_step(measurer *self, const site_measures *site, const tape_event *event) {
    measured_run *run = self->run;
    const report_steps *steps = &run->report->steps;
    bool by_launch = site->is_work && !timed_on_gpu(steps->source) && !steps->host_ran_ahead &&
                     event->value != NOT_LAUNCHED;
    const job_step *step = step_at(self, by_launch ? event->value : event->start);
    if (!step || (!site->is_work && (event->end - event->start) / 2 > step_ns(step)))
        return;
    size_t place = (size_t)(step - steps->list.items);
    size_t block = (site->is_work ? &run->gpu : &run->host)->block_of[place];
    double calls = step->weight, ns = (double)(event->end - event->start) * calls;
    for (uint32_t number = site->own; number; number = number == site->own ? site->scope : 0) {
        measure *what = &run->measures.items[number - 1];
        what->ns_by_block[block] += ns;
        what->calls_by_block[block] += calls;
        if (run->traced_gpu.count)
            what->traced_ns_by_block[run->traced_gpu.block_of[place]] += ns;
        if (site->estimated && block != NO_BLOCK)
            what->estimated_ns += ns;
    }
}

static void add_outside_blocks(call_blocks *blocks, int64_t ns, bool estimated) {
    blocks->all_ns = capped_sum(blocks->all_ns, ns);
    blocks->estimated_calls += estimated;
}

static bool take(void *state, const tape_batch *batch) {
    measurer *self = state;
    measured_run *run = self->run;
    LIST_RESERVE(self->sites, self->names.pass->sites.count);
    for (; self->sites.count < self->names.pass->sites.count; self->sites.count++)
        self->sites.items[self->sites.count] = (site_measures){.own = NO_INDEX};
    for (const tape_event *event = batch->events; event < batch->events + batch->count; event++) {
        site_measures *site = &self->sites.items[event->site];
        if (RARELY(site->own == NO_INDEX))
            *site = measures_of(self, event->site);
        if (RARELY(site->is_untraced_launch))
            note_untraced_launch(self, event);
        if (!site->own)
            continue;
        int64_t ns = event->end - event->start;
        if (site->estimated)
            add_outside_blocks(&run->measures.items[site->own - 1].by_call, ns, true);
        else
            calls_add(&run->measures.items[site->own - 1].by_call, ns);
        if (site->scope)
            add_outside_blocks(&run->measures.items[site->scope - 1].by_call, ns, site->estimated);
        if (site->in_steps)
            add_to_step(self, site, event);
    }
    return true;
}

static void add_into(measured_run *run, uint32_t place, const measure *part) {
    if (!place)
        return;
    measure *whole = &run->measures.items[place - 1];
    whole->by_call.all_ns = capped_sum(whole->by_call.all_ns, part->by_call.all_ns);
    whole->by_call.estimated_calls += part->by_call.estimated_calls;
    whole->estimated_ns += part->estimated_ns;
    for (size_t block = 0; block < STEP_BLOCKS; block++) {
        whole->traced_ns_by_block[block] += part->traced_ns_by_block[block];
        whole->ns_by_block[block] += part->ns_by_block[block];
        whole->calls_by_block[block] += part->calls_by_block[block];
    }
}

/* A scope's GPU time includes that of the scopes in it, and the run's is that of all its work. */
static void add_up(measured_run *run) {
    const tape_dict *dict = run->report->dict;
    size_t count = run->measures.count;
    LIST(measure) own = {0};
    for (size_t i = 0; i < count; i++) {
        measure part = run->measures.items[i];
        if (part.kind == DIFF_SCOPE_GPU)
            *LIST_PUSH(own) = part;
        else if (is_on_gpu(part.kind) && part.kind != DIFF_GPU_TIME)
            add_into(run, 1, &part);
    }
    LIST_EACH(part, own)
        for (int64_t path = part->which; (path = tape_get_path(dict, path)->parent);)
            add_into(run, measure_for(run, DIFF_SCOPE_GPU, (uint32_t)path), part);
    LIST_FREE(own);
}

static void read_events(const detail_pass *pass, void *state) {
    measurer self = {state, .names.pass = pass};
    measure_for(self.run, DIFF_GPU_TIME, 0);
    detail_revisit(pass, 0, INT64_MAX, take, &self);
    add_up(self.run);
    scope_names_free(&self.names);
    LIST_FREE(self.sites);
}

/* Each process has gaps and windows of its own, and the steps know only those of theirs. */
static void choose_processes(measured_run *run) {
    const tape_report *report = run->report;
    run->all_processes =
        !report->budget_mode && !report->has_estimates && !has_gap(report, TAPE_GAP_PROFILER);
    LIST_EACH(process, report->processes)
        run->gpu_processes += run->all_processes && process->traced_gpu;
    run->gpu_processes = fmax(run->gpu_processes, 1);
}

bool measure_runs(measured_run runs[RUNS], const report_request requests[RUNS], failure *why) {
    static const detail_consumer *const steps[] = {&steps_alone_consumer, NULL};
    for (int run = 0; run < RUNS; run++) {
        runs[run].report = report_build(&requests[run], why);
        if (!runs[run].report || !detail_run(runs[run].report, steps, why))
            return false;
        choose_processes(&runs[run]);
    }
    divide_into_blocks(runs);
    return detail_lend(runs[RUN_A].report, read_events, &runs[RUN_A], why) &&
           detail_lend(runs[RUN_B].report, read_events, &runs[RUN_B], why);
}

void measured_run_free(measured_run *run) {
    free(run->host.block_of);
    free(run->gpu.block_of);
    free(run->whole.block_of);
    free(run->usual.block_of);
    free(run->traced_gpu.block_of);
    LIST_FREE(run->measures);
    map_free(&run->measure_by_key);
}
