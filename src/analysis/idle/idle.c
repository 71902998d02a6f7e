/* Takes the scan's events: GPU work into its device's order, and the host's into histories. */
#include "analysis/idle/state.h"

/* Counted in the events that are kept. History outlasts the work that waits for its turn. */
enum { RELEASE_EVERY = 1 << 19, AGE_EVERY = 1 << 20 };

enum { FAR_BUSIER = 10 };

#define LATEST_TIME (INT64_MAX / 4) /* so that no sum or difference of times overflows */

static bool has_gpu_work(const tape_report *report) {
    LIST_EACH(device, report->devices)
        if (device->busy_ns > 0)
            return true;
    return false;
}

/* The probe tells what it cost, though only after a process's first seconds. */
static void find_recorded_processes(idle_analysis *self) {
    const tape_report *report = self->pass->report;
    map costed = {0};
    LIST_EACH(row, tape_summary_finish(report->summary)->rows.all)
        if ((*row)->key.table == ROW_COST || (*row)->key.table == ROW_WINDOW)
            map_put(&costed, (*row)->key.process, true);
    for (size_t i = 0; i < report->processes.count; i++) {
        const report_process *process = &report->processes.items[i];
        self->processes[i].is_recorded =
            map_get(&costed, process->ref) || process->end == TAPE_RUNNING;
    }
    map_free(&costed);
}

static int64_t mean_logging_ns(const tape_report *report) {
    int64_t untraced = 0, ns = report->cost[TAPE_COST_JOB].ns - report->windows.overhead_ns;
    LIST_EACH(kernel, report->kernels)
        untraced = capped_sum(untraced, kernel->work.count - kernel->work.traced_count);
    return untraced > 0 && ns > 0 ? smaller(ns / untraced, FRAMEWORK_LAUNCH_OVERHEAD) : 0;
}

static void note_unfinished(idle_analysis *self, const report_item *work) {
    if (!work->device || !work->process)
        return;
    past_span *span = &self->devices[work->device - self->pass->report->devices.items].unfinished;
    *span = (past_span){span->end ? smaller(span->start, work->start) : work->start,
                        .end = larger(span->end, larger(work->process->ended_at, work->end))};
}

static idle_analysis *new_analysis(const detail_pass *pass) {
    const tape_report *report = pass->report;
    idle_analysis *self = allocate(1, sizeof *self);
    *self =
        (idle_analysis){.pass = pass,
                        .dict = report->dict,
                        .from = larger(report->from, report->detail_from),
                        .to = smaller(report->placed.to, LATEST_TIME),
                        .devices = allocate(report->devices.count, sizeof(idle_device)),
                        .processes = allocate(report->processes.count + 1, sizeof(idle_process))};
    find_recorded_processes(self);
    self->logging_ns = mean_logging_ns(report);
    for (size_t i = 0; i < report->devices.count; i++)
        self->devices[i].first = UNKNOWN;
    LIST_EACH(scope, report->scopes)
        if (!scope->overlapping && scope->count)
            self->has_data_scopes |= idle_data_scope(self, scope->path) != 0;
    LIST_EACH(launch, report->launches)
        if (!launch_finished(((const tape_launch *)launch->fields)->state))
            note_unfinished(self, launch);
    LIST_EACH(hang, report->hangs)
        note_unfinished(self, hang);
    return self;
}

static void *begin(const detail_pass *pass) {
    return has_gpu_work(pass->report) ? new_analysis(pass) : NULL;
}

static void each_history(idle_analysis *self, void (*act)(history *past)) {
    LIST_EACH(thread, self->threads) {
        act(&(*thread)->scopes);
        act(&(*thread)->waits);
    }
    for (size_t i = 0; i <= self->pass->report->processes.count; i++) {
        act(&self->processes[i].holes);
        act(&self->processes[i].switches);
    }
}

static void release(idle_analysis *self, bool everything) {
    each_history(self, history_settle);
    for (size_t i = 0; i < self->pass->report->devices.count; i++)
        idle_sweep(self, &self->devices[i], everything);
    self->since_release = 0;
    if (self->since_aging >= AGE_EVERY) {
        each_history(self, history_age);
        self->since_aging = 0;
    }
}

static inline void take_work(idle_analysis *self, const idle_site *site, const tape_event *work) {
    int64_t start = larger(work->start, self->from), end = smaller(work->end, self->to);
    if (end <= start)
        return;
    /* The device's clock is only fitted to the host's, so work may seem to precede its launch. */
    int64_t launch = work->value < -LATEST_TIME ? NOT_LAUNCHED : smaller(work->value, start);
    *order_add(&site->device->order, site->lane, start) =
        (tape_event){start, end, launch, work->site};
    self->since_release++;
}

static void take(void *state, const tape_batch *batch) {
    idle_analysis *self = state;
    while (self->sites.count < self->pass->sites.count)
        *LIST_PUSH(self->sites) = (idle_site){0};
    for (const tape_event *event = batch->events; event < batch->events + batch->count; event++) {
        const idle_site *site = &self->sites.items[event->site];
        if (RARELY(site->role == ROLE_UNSEEN))
            idle_learn_site(self, event->site);
        if (site->role >= ROLE_KERNEL) {
            take_work(self, site, event);
        } else if (site->role > ROLE_SCOPE ||
                   (site->role == ROLE_SCOPE && event->end - event->start >= PAUSE / 2)) {
            history_add(site->past, event);
            self->since_release++;
            self->since_aging++;
        }
    }
    if (self->since_release >= RELEASE_EVERY)
        release(self, false);
}

static void free_history(history *past) {
    LIST_FREE(past->spans);
}

static void free_device(idle_device *device) {
    order_free(&device->order);
    LIST_EACH(feeder, device->feeders)
        free(*feeder);
    LIST_FREE(device->feeders);
    LIST_FREE(device->holes);
    map_free(&device->kernels_seen);
    ledger_clear(&device->era);
    LIST_FREE(device->eras);
}

static void free_analysis(idle_analysis *self) {
    for (size_t i = 0; i < self->pass->report->devices.count; i++)
        free_device(&self->devices[i]);
    each_history(self, free_history);
    LIST_EACH(thread, self->threads)
        free(*thread);
    LIST_FREE(self->threads);
    LIST_FREE(self->sites);
    map_free(&self->thread_by_ref);
    map_free(&self->lane_by_source);
    map_free(&self->feeder_by_pair);
    map_free(&self->data_scope_by_path);
    free(self->devices);
    free(self->processes);
    free(self);
}

/* For each process, the busy time of the busiest device that it feeds. */
static int64_t *busiest_devices(const idle_analysis *self) {
    const tape_report *report = self->pass->report;
    int64_t *busy_ns = allocate(report->processes.count, sizeof *busy_ns);
    for (size_t i = 0; i < report->devices.count; i++)
        LIST_EACH(feeder, self->devices[i].feeders)
            if ((*feeder)->process != NO_INDEX)
                busy_ns[(*feeder)->process] =
                    larger(busy_ns[(*feeder)->process], report->devices.items[i].busy_ns);
    return busy_ns;
}

/* A job loses no time to a GPU that it uses only on the side. */
static bool is_used_on_the_side(const idle_device *device, int64_t busy_ns,
                                const int64_t *busiest) {
    LIST_EACH(feeder, device->feeders)
        if ((*feeder)->process == NO_INDEX || busiest[(*feeder)->process] / FAR_BUSIER < busy_ns)
            return false;
    return true;
}

static bool take_again(void *state, const tape_batch *batch) {
    take(state, batch);
    return true;
}

static void sum_up(idle_analysis *self) {
    tape_report *report = self->pass->report;
    release(self, true);
    report->idle.count = 0;
    for (size_t i = 0; i < report->devices.count; i++) {
        if (self->devices[i].first != UNKNOWN) {
            report_idle idle = idle_sum_up(self, i);
            *LIST_PUSH(report->idle) = idle;
        }
    }
}

static size_t place_of(const tape_report *report, const report_idle *idle) {
    return (size_t)(idle->device - report->devices.items);
}

/* The steps are known only after the pass. It is repeated where they move the end of start-up by a
 * notable share of the run, which is rare in a long one. */
static idle_analysis *follow_steps(idle_analysis *first) {
    const tape_report *report = first->pass->report;
    idle_analysis *again = NULL;
    LIST_EACH(idle, report->idle) {
        int64_t end = idle_start_up_by_steps(first, place_of(report, idle), idle);
        if (end && !again)
            again = new_analysis(first->pass);
        if (end)
            again->devices[place_of(report, idle)].start_up_end = end;
    }
    if (!again)
        return first;
    free_analysis(first);
    detail_revisit(again->pass, 0, INT64_MAX, take_again, again);
    sum_up(again);
    return again;
}

static void finish(void *state) {
    sum_up(state);
    idle_analysis *self = follow_steps(state);
    tape_report *report = self->pass->report;
    int64_t *busiest = busiest_devices(self);
    LIST_EACH(idle, report->idle) {
        const idle_device *device = &self->devices[place_of(report, idle)];
        if (!is_used_on_the_side(device, idle->device->busy_ns, busiest))
            idle_add_findings(report, idle, &device->era);
    }
    idle_add_stalls(self);
    free(busiest);
    free_analysis(self);
}

const detail_consumer idle_consumer = {begin, take, finish};
