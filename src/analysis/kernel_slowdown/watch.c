/* Looks for a kernel that turned slower in mid-run, whether or not the steps grew with it. Only
 * times that were traced or sampled are compared. */
#include "analysis/kernel_slowdown/watch.h"

#include "base/hash.h"

enum {
    STRETCHES = 128,
    ENOUGH_IN_A_STRETCH = 1 << 14, /* launches of one process; the rest need not be looked at */
    RUN = 256,                     /* events that are skipped together */
    MOST_SERIES = 1 << 16,
};

/* The others are too small to matter. A collective's time is mostly its wait for other ranks. */
static map kernels_to_watch(const tape_report *report) {
    map watched = {0};
    double least_ns = fmax(LEAST_SHARE * (double)report->kernel_ns /
                               (double)larger((int64_t)report->devices.count, 1),
                           LEAST_COST);
    LIST_EACH(kernel, report->kernels)
        if ((double)kernel->work.total_ns >= least_ns && !strcasestr(kernel->name->full, "nccl"))
            map_put(&watched, (uintptr_t)kernel->name, true);
    return watched;
}

static void *begin(const detail_pass *pass) {
    const tape_report *report = pass->report;
    int64_t span_ns = 0;
    LIST_EACH(device, report->devices)
        span_ns = larger(span_ns, device->span_ns);
    map watched = kernels_to_watch(report);
    if (!watched.count)
        return NULL;
    kernel_watch *self = allocate(1, sizeof *self);
    *self = (kernel_watch){pass, smaller(span_ns, report->to - report->detail_from) / STRETCHES + 1,
                           .watched = watched,
                           .traced = allocate(report->processes.count, sizeof(stretch)),
                           .sampled = allocate(report->processes.count, sizeof(stretch))};
    return self;
}

static uint64_t shape_of(const kernel_watch *self, tape_ref site) {
    const tape_kernel *kernel = tape_get_kernel(self->pass->dict, site);
    const site_facts *facts = &self->pass->sites.items[site];
    return HASH_OF(facts->process, facts->device, kernel->name, kernel->in_graph, kernel->grid_x,
                   kernel->grid_y, kernel->grid_z, kernel->block_x, kernel->block_y,
                   kernel->block_z) |
           1;
}

static void learn_site(const kernel_watch *self, tape_ref ref, kernel_site *site) {
    const tape_dict *dict = self->pass->dict;
    const kernel_name *name = kernel_names_get(
        &self->pass->report->names, tape_get_text(dict, tape_get_kernel(dict, ref)->name));
    site->shape = shape_of(self, ref);
    site->name = map_get(&self->watched, (uintptr_t)name) ? name : NULL;
}

launch_series *series_of(kernel_watch *self, tape_ref ref) {
    const site_facts *facts = &self->pass->sites.items[ref];
    if (!is_placed_kernel(facts))
        return NULL;
    kernel_site *site = LIST_AT(self->sites, ref);
    uint64_t *last = LIST_AT(self->last_on_stream, facts->stream);
    if (RARELY(!site->shape)) // NOLINT(*NullDereference): a list with room has items
        learn_site(self, ref, site);
    if (site->name && (site->latest_before != *last || !site->latest_series)) {
        uint64_t key = site->shape * 0x9E3779B97F4A7C15U + *last;
        site->latest_before = *last;
        site->latest_series = (uint32_t)map_get(&self->series_by_key, key);
        if (!site->latest_series && self->series.count < MOST_SERIES) {
            *LIST_PUSH(self->series) = (launch_series){.site = ref, .name = site->name};
            map_put(&self->series_by_key, key, site->latest_series = (uint32_t)self->series.count);
        }
    }
    *last = site->shape;
    return site->latest_series ? &self->series.items[site->latest_series - 1] : NULL;
}

static void add_launch(kernel_watch *self, kernel_history *history, stretch *now,
                       const tape_event *kernel) {
    if (!now->launches || kernel->start - now->start >= self->stretch_ns)
        *now = (stretch){.start = kernel->start};
    now->launches++;
    if (!history->count ||
        (history->items[history->count - 1].first < now->start && kernel->start >= now->start))
        *LIST_PUSH(*history) = (kernel_times){.first = kernel->start};
    kernel_times *times = &history->items[history->count - 1];
    double ns = (double)larger(kernel->end - kernel->start, 1);
    times->last = kernel->start;
    times->count++;
    times->ns += ns;
    double logarithm = logf((float)ns);
    times->logs += logarithm;
    times->log_squares += logarithm * logarithm;
}

static bool is_needless(const kernel_watch *self, const tape_event *event) {
    uint32_t process = self->pass->sites.items[event->site].process;
    const stretch *now = process == NO_INDEX ? NULL : &self->traced[process];
    return now && now->launches >= ENOUGH_IN_A_STRETCH &&
           event->start - now->start < self->stretch_ns;
}

static void take_run(kernel_watch *self, const tape_event *first, const tape_event *end) {
    if (is_needless(self, first) && is_needless(self, end - 1))
        return;
    for (const tape_event *event = first; event < end; event++) {
        const site_facts *facts = &self->pass->sites.items[event->site];
        launch_series *series = series_of(self, event->site);
        if (series && facts->timing == TAPE_TRACED)
            add_launch(self, &series->traced, &self->traced[facts->process], event);
        else if (series && facts->timing == TAPE_SAMPLED)
            add_launch(self, &series->sampled, &self->sampled[facts->process], event);
    }
}

static void take(void *state, const tape_batch *batch) {
    for (size_t first = 0; first < batch->count; first += RUN)
        take_run(state, batch->events + first,
                 batch->events + smaller((int64_t)(first + RUN), (int64_t)batch->count));
}

static void finish(void *state) {
    kernel_watch *self = state;
    add_kernel_slowdown(self);
    LIST_EACH(series, self->series) {
        LIST_FREE(series->traced);
        LIST_FREE(series->sampled);
    }
    LIST_FREE(self->series);
    LIST_FREE(self->sites);
    LIST_FREE(self->last_on_stream);
    map_free(&self->series_by_key);
    map_free(&self->watched);
    free(self->traced);
    free(self->sampled);
    free(self);
}

const detail_consumer kernel_slowdown_consumer = {begin, take, finish};
