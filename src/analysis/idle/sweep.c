/* Walks over a device's work in the order of its starts. */
#include "analysis/idle/state.h"

enum { CHUNK = 512 };

static int by_start(const void *left, const void *right) {
    return COMPARE(((const past_span *)left)->start, ((const past_span *)right)->start);
}

static void add_holes(idle_device *device, history *past) {
    for (size_t i = history_after(past, device->until.all - 1); i < past->spans.count; i++)
        *LIST_PUSH(device->holes) = past->spans.items[i];
}

/* While one of its processes is not traced, nobody knows whether the device is idle. */
static void gather_holes(idle_analysis *self, idle_device *device) {
    device->holes.count = device->next_hole = 0;
    LIST_EACH(feeder, device->feeders)
        if ((*feeder)->process != NO_INDEX)
            add_holes(device, &self->processes[(*feeder)->process].holes);
    add_holes(device, &self->processes[self->pass->report->processes.count].holes);
    if (device->unfinished.end)
        *LIST_PUSH(device->holes) = device->unfinished;
    LIST_SORT(device->holes, by_start);
}

/* An era that is short beside its past cannot be the steady state, which keeps their number low. */
static void end_era(idle_device *device, int64_t at) {
    int64_t kernels = device->era.stretch = device->era.kernels;
    if (device->eras.count && kernels <= 1 + device->earlier_kernels / 4)
        ledger_absorb(&device->eras.items[device->eras.count - 1], &device->era);
    else
        *LIST_PUSH(device->eras) = device->era;
    device->earlier_kernels += kernels;
    device->era = (idle_ledger){.from = at};
}

static void note_first_run(idle_analysis *self, idle_device *device, const tape_event *kernel) {
    self->sites.items[kernel->site].has_run = true;
    uint64_t name = (uint64_t)tape_get_kernel(self->dict, kernel->site)->name;
    if (device->start_up_end || map_get(&device->kernels_seen, name))
        return;
    map_put(&device->kernels_seen, name, true);
    end_era(device, kernel->start);
}

static inline void cover(int64_t *busy, int64_t *until, const tape_event *work) {
    int64_t end = larger(work->end, *until);
    *busy += end - larger(work->start, *until);
    *until = end;
}

static void count_bulk_copy(idle_analysis *self, idle_device *device, const tape_event *copy) {
    const idle_site *site = &self->sites.items[copy->site];
    bool pinned = site->role == ROLE_PINNED_COPY;
    idle_culprit culprit = {pinned ? IN_PINNED_COPY : IN_PAGEABLE_COPY, site->feeder->process,
                            site->path, 0};
    idle_sums *sums = charge(device, culprit, copy->start, copy->end);
    sums->count++;
    sums->amount = capped_sum(sums->amount, bytes_of(self, copy));
    if (site->direction == TAPE_DEVICE_TO_HOST)
        site->feeder->downloaded = capped_sum(site->feeder->downloaded, bytes_of(self, copy));
    cover(&device->era.busy.copying, &device->until.copying, copy);
    if (pinned)
        cover(&device->era.busy.computing_or_pinned, &device->until.computing_or_pinned, copy);
}

static inline void count_work(idle_analysis *self, idle_device *device, const idle_site *site,
                              const tape_event *work) {
    idle_ledger *era = &device->era;
    cover(&era->busy.all, &device->until.all, work);
    if (site->role >= ROLE_PINNED_COPY) {
        count_bulk_copy(self, device, work);
        return;
    }
    cover(&era->busy.computing, &device->until.computing, work);
    cover(&era->busy.computing_or_pinned, &device->until.computing_or_pinned, work);
    if (site->role == ROLE_KERNEL) {
        era->kernels++;
        era->graph_kernels += site->in_graph;
        era->kernel_ns += (double)(work->end - work->start);
        site->feeder->downloaded = 0;
        site->feeder->has_computed |= site->computes;
    }
}

/* A graph is taken to have as many nodes as it had last time. Its first one starts about when the
 * call returns, which bounds what the call can have cost. */
static void note_graph_launch(idle_analysis *self, const idle_site *site, const tape_event *first) {
    idle_feeder *feeder = site->feeder;
    self->sites.items[feeder->graph].graph_nodes = feeder->nodes;
    feeder->graph = first->site;
    feeder->nodes = 1;
    int64_t call_ns = larger(first->start - first->value - LAUNCH_LATENCY, 0);
    delay_add_launch(&feeder->delay,
                     smaller((int64_t)site->graph_nodes * NODE_LAUNCH_OVERHEAD, call_ns));
}

static inline void note_overhead(idle_analysis *self, const idle_site *site,
                                 const tape_event *work) {
    idle_feeder *feeder = site->feeder;
    if (site->is_estimated && work->value != NOT_LAUNCHED)
        delay_add_launch(&feeder->delay, self->logging_ns);
    else if (!site->has_overhead || work->value == NOT_LAUNCHED)
        feeder->delay.previous = feeder->delay.latest = 0;
    else if (!site->in_graph)
        delay_add_launch(&feeder->delay,
                         launch_overhead(work->value - larger(feeder->last_launch, 0)));
    else if (work->value > feeder->last_launch)
        note_graph_launch(self, site, work);
    else
        feeder->nodes += feeder->nodes < INT32_MAX;
}

static inline void sweep_one(idle_analysis *self, idle_device *device, const tape_event *work,
                             size_t ahead) {
    const idle_site *site = &self->sites.items[work->site];
    device->had_late_work |= work->start < device->swept_start;
    device->swept_start = work->start;
    note_overhead(self, site, work);
    if (site->is_estimated)
        device->era.estimated.ns += larger(work->end - device->until.all, 0);
    if (work->start > device->until.all)
        idle_explain_gap(self, device, work, ahead);
    if (RARELY(!site->has_run))
        note_first_run(self, device, work);
    if (RARELY(device->start_up_end) && !device->eras.count && work->start >= device->start_up_end)
        end_era(device, work->start);
    count_work(self, device, site, work);
    device->works++;
    idle_feeder *feeder = site->feeder;
    feeder->has_worked = true;
    if (work->value >= feeder->last_launch) {
        feeder->last_launch = work->value;
        feeder->last = *work;
    }
}

static void sweep_many(idle_analysis *self, idle_device *device, const tape_event *works,
                       size_t count, size_t known) {
    if (count && device->first == UNKNOWN)
        device->first = device->until.all = device->era.from = works->start;
    for (size_t i = 0; i < count; i++)
        sweep_one(self, device, &works[i], known - i - 1);
}

void idle_sweep(idle_analysis *self, idle_device *device, bool everything) {
    tape_event works[CHUNK];
    gather_holes(self, device);
    order_release(&device->order, everything);
    for (size_t taken = 1; taken;) {
        memcpy(works, device->held, device->held_count * sizeof *works);
        taken = order_take(&device->order, works + device->held_count, CHUNK - device->held_count);
        size_t known = device->held_count + taken;
        bool is_last = !taken && order_is_empty(&device->order);
        device->held_count = is_last ? 0 : (size_t)smaller((int64_t)known, LOOKAHEAD);
        sweep_many(self, device, works, known - device->held_count, known);
        memcpy(device->held, works + known - device->held_count,
               device->held_count * sizeof *works);
    }
}
