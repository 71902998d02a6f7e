/* Reads the periods of a few steps once more, and adds up what ran and waited in them. */
#include "analysis/steps/parts.h"
#include "analysis/steps/series.h"

enum { EVENTS_WORTH_SKIPPING = 1 << 20 }; /* a segment is read from its start */

typedef struct {
    scope_names *names;
    const detail_pass *pass;
    uint32_t process;
    bool all_gpu_work; /* the process has none of its own */
    step_group *groups;
    busy_time *busy;     /* by group */
    job_steps windows;   /* by time; the number is that of the group */
    size_t first, count; /* those of the period being read */
} profiler;

static void add_ns(step_group *group, step_part_kind kind, uint32_t which, int64_t ns) {
    uint64_t key = part_key(kind, which);
    uint64_t known = map_get(&group->ns_by_part, key);
    map_put(&group->ns_by_part, key, (known ? known : PART_BIAS) + (uint64_t)ns);
}

tape_direction transfer_direction(const tape_dict *dict, tape_ref site) {
    if (tape_kind_of(dict, site) == TAPE_MEMSET)
        return TAPE_DEVICE_TO_DEVICE;
    int64_t direction = tape_get_copy(dict, site)->direction;
    return direction >= 0 && direction <= TAPE_PEER_TO_PEER ? direction : TAPE_DIRECTION_UNKNOWN;
}

static void add_work(profiler *self, size_t group, tape_ref site, int64_t start, int64_t end) {
    const tape_dict *dict = self->pass->dict;
    const site_facts *facts = &self->pass->sites.items[site];
    busy_time *busy = &self->busy[group];
    busy_add(busy, &busy->lanes[(facts->stream + facts->thread) % BUSY_LANES], start, end);
    if (facts->kind == TAPE_KERNEL) {
        add_ns(&self->groups[group], PART_KERNEL, (uint32_t)tape_get_kernel(dict, site)->name,
               end - start);
        return;
    }
    add_ns(&self->groups[group], PART_COPIES, transfer_direction(dict, site), end - start);
}

static void count_kernel(step_group *group, const job_step *step, const tape_event *kernel,
                         tape_timing timing) {
    group->kernels++;
    group->modelled += timing == TAPE_MODELLED;
    if (kernel->value == NOT_LAUNCHED)
        return;
    group->launched_earlier += kernel->value < step->start;
    group->queued_ns += (double)kernel->start - (double)kernel->value;
}

/* What a scope or a wait takes is no longer its parent's own. */
static void add_host_time(profiler *self, step_group *group, tape_ref site, int64_t ns) {
    const tape_dict *dict = self->pass->dict;
    const site_facts *facts = &self->pass->sites.items[site];
    tape_ref parent = general_path(self->names, facts->path);
    if (facts->kind == TAPE_SYNC) {
        add_ns(group, PART_WAIT, (uint32_t)tape_get_sync(dict, site)->call, ns);
    } else {
        add_ns(group, PART_SCOPE, parent, ns);
        parent = (tape_ref)tape_get_path(dict, parent)->parent;
    }
    if (parent)
        add_ns(group, PART_SCOPE, parent, -ns);
}

static bool is_wanted(const profiler *self, tape_ref site) {
    const site_facts *facts = &self->pass->sites.items[site];
    if (facts->is_work)
        return self->all_gpu_work || facts->process == self->process;
    return facts->process == self->process &&
           (facts->kind == TAPE_SYNC ||
            (facts->kind == TAPE_SCOPE && !tape_get_scope(self->pass->dict, site)->overlapping));
}

static bool take(void *state, const tape_batch *batch) {
    profiler *self = state;
    const job_step *windows = self->windows.items + self->first;
    for (const tape_event *event = batch->events; event < batch->events + batch->count; event++) {
        for (size_t i = first_step_after(windows, self->count, event->start);
             i < self->count && windows[i].start < event->end && is_wanted(self, event->site);
             i++) {
            size_t group = (size_t)windows[i].number;
            int64_t start = larger(event->start, windows[i].start);
            int64_t end = smaller(event->end, windows[i].end);
            const site_facts *facts = &self->pass->sites.items[event->site];
            if (facts->kind == TAPE_KERNEL)
                count_kernel(&self->groups[group], &windows[i], event, facts->timing);
            if (facts->is_work)
                add_work(self, group, event->site, start, end);
            else
                add_host_time(self, &self->groups[group], event->site, end - start);
        }
    }
    return true;
}

static int by_start(const void *left, const void *right) {
    return COMPARE(((const job_step *)left)->start, ((const job_step *)right)->start);
}

static int64_t time_worth_skipping(const tape_report *report) {
    int64_t events = 0;
    LIST_EACH(kernel, report->kernels)
        events = capped_sum(events, kernel->work.count);
    LIST_EACH(scope, report->scopes)
        events = capped_sum(events, scope->count);
    return prorated(report->to - report->from,
                    EVENTS_WORTH_SKIPPING * (int64_t)report->placed.tracks.count,
                    larger(events, 1));
}

static void read_windows(profiler *self) {
    const job_step *windows = self->windows.items;
    int64_t far = time_worth_skipping(self->pass->report);
    for (size_t end = 0; (self->first = end) < self->windows.count;) {
        for (end++; end < self->windows.count && windows[end].start - windows[end - 1].end < far;)
            end++;
        self->count = end - self->first;
        detail_revisit(self->pass, windows[self->first].start, windows[end - 1].end, take, self);
    }
}

void profile_groups(scope_names *names, step_group *groups, size_t count) {
    const tape_report *report = names->pass->report;
    profiler self = {names,
                     names->pass,
                     (uint32_t)(report->steps.process - report->processes.items),
                     !report->steps.process->traced_gpu,
                     groups,
                     .busy = allocate(count, sizeof(busy_time))};
    for (size_t i = 0; i < count; i++) {
        self.busy[i] = EMPTY_BUSY_TIME;
        LIST_EACH(step, groups[i].steps)
            *LIST_PUSH(self.windows) = (job_step){(int64_t)i, step->start, .end = step->end};
    }
    LIST_SORT(self.windows, by_start);
    read_windows(&self);
    for (size_t i = 0; i < count; i++) {
        busy_settle(&self.busy[i]);
        int64_t busy_ns = busy_total(&self.busy[i]);
        add_ns(&groups[i], PART_GPU_BUSY, 0, busy_ns);
        add_ns(&groups[i], PART_GPU_IDLE, 0, -busy_ns);
        LIST_EACH(step, groups[i].steps)
            add_ns(&groups[i], PART_GPU_IDLE, 0, step_ns(step));
        busy_free(&self.busy[i]);
    }
    free(self.busy);
    LIST_FREE(self.windows);
}
