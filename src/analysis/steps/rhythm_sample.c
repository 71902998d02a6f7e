#include "analysis/steps/rhythm.h"

enum { STRETCHES = 3, STRETCH_LAUNCHES = 1 << 17, LEAST_STRETCH_LAUNCHES = 1 << 15 };

typedef struct {
    launch_reader *reader;
    scope_names *names;
    launch_sample sample;
    LIST(size_t) graph_by_lane; /* the place of the last graph launch, plus one */
    size_t left;
} sampler;

static void take_launch(sampler *self, const tape_event *event) {
    seen_launch seen = launches_see(self->reader, event);
    if (seen.own == NO_LAUNCH)
        return;
    uint32_t lane = self->reader->sites.items[event->site].lane;
    while (self->graph_by_lane.count <= lane)
        *LIST_PUSH(self->graph_by_lane) = 0;
    size_t *graph = &self->graph_by_lane.items[lane];
    if (seen.later_node) {
        if (*graph)
            self->sample.items[*graph - 1].nodes++;
        return;
    }
    *LIST_PUSH(self->sample) =
        (sampled_launch){seen.on_host,
                         seen.on_gpu,
                         seen.own,
                         seen.previous,
                         1,
                         layers_of(self->names, self->reader->pass->sites.items[event->site].path)};
    *graph = self->sample.count;
    self->left--;
}

static bool take_launches(void *state, const tape_batch *batch) {
    sampler *self = state;
    for (size_t i = 0; i < batch->count && self->left; i++)
        take_launch(self, &batch->events[i]);
    return self->left > 0;
}

static void take_stretch(sampler *self, int64_t from, int64_t to, size_t launches) {
    self->left = 2 * launches;
    self->graph_by_lane.count = 0;
    launches_rewind(self->reader);
    detail_revisit(self->reader->pass, from, to, take_launches, self);
}

static int by_launch_time(const void *left, const void *right) {
    const sampled_launch *one = left;
    const sampled_launch *other = right;
    return one->host_time != other->host_time ? COMPARE(one->host_time, other->host_time)
                                              : COMPARE(one->gpu_time, other->gpu_time);
}

/* Work that was queued before tracing began has no place in the order of the launches. Where it is
 * the most, as in a trace of the GPU alone, it has to serve. */
static void drop_backlog(const launch_reader *reader, launch_sample *sample) {
    int64_t launched_lead = 0;
    LIST_EACH(launch, *sample)
        launched_lead += (reader->symbols.items[launch->own].unlaunched ? -1L : 1L) * launch->nodes;
    if (launched_lead <= 0)
        return;
    size_t kept = 0;
    LIST_EACH(launch, *sample)
        if (!reader->symbols.items[launch->own].unlaunched)
            sample->items[kept++] = *launch;
    sample->count = kept;
}

launch_sample sample_launches(launch_reader *reader, scope_names *names, const tally *activity) {
    const tape_report *report = reader->pass->report;
    sampler self = {.reader = reader, .names = names};
    /* The events of every process in the stretch have to be read. */
    int64_t launches = larger(STRETCH_LAUNCHES * 8 / larger((int64_t)report->processes.count, 8),
                              LEAST_STRETCH_LAUNCHES);
    int64_t length =
        prorated(activity->last - activity->first, launches, larger(activity->count, 1));
    int64_t first = larger(activity->first, report->detail_from);
    int64_t spacing = (activity->last - first) / (STRETCHES + 1);
    if (length >= spacing)
        take_stretch(&self, 0, INT64_MAX, (size_t)launches * (STRETCHES + 1));
    else
        for (int64_t i = 1; i <= STRETCHES; i++)
            take_stretch(&self, first + i * spacing - length / 2, first + i * spacing + length / 2,
                         (size_t)launches);
    /* In budget mode the stretches may have been rests. */
    if (self.sample.count < (size_t)launches && length < spacing && report->budget_mode) {
        self.sample.count = 0;
        take_stretch(&self, first + spacing, INT64_MAX, (size_t)launches);
    }
    LIST_FREE(self.graph_by_lane);
    drop_backlog(reader, &self.sample);
    LIST_SORT(self.sample, by_launch_time);
    launches_rewind(reader);
    return self.sample;
}
