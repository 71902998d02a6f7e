/* Looks for a kernel that turned slower in mid-run, whether or not the steps grew with it. Only
 * times that were traced or sampled are compared. */
#include "analysis/kernel_slowdown/watch.h"

#include "base/hash.h"

enum {
    STRETCHES = 128,
    ENOUGH_IN_A_STRETCH = 1 << 14, /* launches of one process; the rest need not be looked at */
    MOST_SERIES = 1 << 16,
};

static void *begin(const detail_pass *pass) {
    const tape_report *report = pass->report;
    int64_t span_ns = 0;
    LIST_EACH(device, report->devices)
        span_ns = larger(span_ns, device->span_ns);
    if (!report->kernel_ns)
        return NULL;
    kernel_watch *self = allocate(1, sizeof *self);
    *self = (kernel_watch){pass, smaller(span_ns, report->to - report->detail_from) / STRETCHES + 1,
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

launch_series *series_of(kernel_watch *self, tape_ref ref) {
    const site_facts *facts = &self->pass->sites.items[ref];
    if (facts->kind != TAPE_KERNEL || facts->process == NO_INDEX || facts->device == NO_INDEX)
        return NULL;
    kernel_site *site = LIST_AT(self->sites, ref);
    uint64_t *last = LIST_AT(self->last_on_stream, facts->stream);
    if (RARELY(!site->shape))
        site->shape = shape_of(self, ref);
    if (site->latest_before != *last || !site->latest_series) {
        uint64_t key = site->shape * 0x9E3779B97F4A7C15U + *last;
        site->latest_before = *last;
        site->latest_series = (uint32_t)map_get(&self->series_by_key, key);
        if (!site->latest_series && self->series.count < MOST_SERIES) {
            *LIST_PUSH(self->series) = (launch_series){.site = ref};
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
    times->logs += logf((float)ns);
}

static bool is_needless(const kernel_watch *self, const tape_event *event) {
    uint32_t process = self->pass->sites.items[event->site].process;
    const stretch *now = process == NO_INDEX ? NULL : &self->traced[process];
    return now && now->launches >= ENOUGH_IN_A_STRETCH &&
           event->start - now->start < self->stretch_ns;
}

static void take(void *state, const tape_batch *batch) {
    kernel_watch *self = state;
    if (is_needless(self, batch->events) && is_needless(self, &batch->events[batch->count - 1]))
        return;
    for (const tape_event *event = batch->events; event < batch->events + batch->count; event++) {
        const site_facts *facts = &self->pass->sites.items[event->site];
        launch_series *series = series_of(self, event->site);
        if (series && facts->timing == TAPE_TRACED)
            add_launch(self, &series->traced, &self->traced[facts->process], event);
        else if (series && facts->timing == TAPE_SAMPLED)
            add_launch(self, &series->sampled, &self->sampled[facts->process], event);
    }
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
    free(self->traced);
    free(self->sampled);
    free(self);
}

const detail_consumer kernel_slowdown_consumer = {begin, take, finish};
