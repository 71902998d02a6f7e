#include "analysis/counter_slices.h"

#include "base/hash.h"

/* By a hash, since every Nth sample could fall in step with the job. */
static bool is_kept(const counter_slices *all, int64_t start) {
    return !all->halvings || !(hash_bytes(&start, sizeof start) >> (64 - all->halvings));
}

static void halve(counter_slices *all) {
    all->halvings++;
    all->count = 0;
    for (size_t i = 0; i < all->pass->report->devices.count; i++) {
        device_slices *device = &all->devices[i];
        size_t kept = 0;
        map_free(&device->by_start);
        LIST_EACH(slice, device->slices) {
            if (!is_kept(all, slice->start))
                continue;
            device->slices.items[kept++] = *slice;
            map_put(&device->by_start, (uint64_t)slice->start, kept);
        }
        all->count += device->slices.count = kept;
    }
}

static void add_reading(counter_slices *all, device_slices *device, int64_t counter,
                        const tape_event *reading) {
    size_t number = map_get(&device->by_start, (uint64_t)reading->start);
    if (!number) {
        counter_slice *slice = LIST_PUSH(device->slices);
        *slice = (counter_slice){.start = reading->start, .end = reading->end};
        memset(slice->permille, -1, sizeof slice->permille);
        map_put(&device->by_start, (uint64_t)reading->start, number = device->slices.count);
        all->count++;
    }
    device->slices.items[number - 1].permille[counter] = (int16_t)smaller(reading->value, 1000);
    if (all->count > MOST_SLICES && all->halvings < 63)
        halve(all);
}

void slices_gather(counter_slices *all, const tape_batch *batch) {
    const tape_report *report = all->pass->report;
    const site_facts *sites = all->pass->sites.items;
    for (const tape_event *event = batch->events; event < batch->events + batch->count; event++) {
        const site_facts *site = &sites[event->site];
        if (site->kind != TAPE_METRIC || site->device == NO_INDEX)
            continue;
        int64_t metric = tape_get_metric(batch->dict, event->site)->metric;
        if (is_hardware_metric(metric) && event->value >= 0 && event->start < event->end &&
            event->start >= report->from && event->end <= report->to && is_kept(all, event->start))
            add_reading(all, &all->devices[site->device], metric - FIRST_HARDWARE_METRIC, event);
    }
}

static int by_start(const void *left, const void *right) {
    return COMPARE(((const counter_slice *)left)->start, ((const counter_slice *)right)->start);
}

/* One that lies mostly in the one before is a second recorder's view of the same time. */
void slices_sort(counter_slices *all) {
    for (size_t i = 0; i < all->pass->report->devices.count; i++) {
        device_slices *device = &all->devices[i];
        map_free(&device->by_start);
        LIST_SORT(device->slices, by_start);
        size_t kept = 0;
        LIST_EACH(slice, device->slices)
            if (!kept || slice->start + (slice->end - slice->start) / 8 >=
                             device->slices.items[kept - 1].end)
                device->slices.items[kept++] = *slice;
        all->count -= device->slices.count - kept;
        device->slices.count = kept;
    }
}

static size_t first_ending_after(device_slices *device, int64_t time) {
    const counter_slice *slices = device->slices.items;
    size_t low = 0, high = device->slices.count, last = device->cursor;
    if ((last == high || slices[last].end > time) && (!last || slices[last - 1].end <= time))
        return last;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (slices[middle].end > time)
            high = middle;
        else
            low = middle + 1;
    }
    return device->cursor = low;
}

static uint64_t bits_before(const counter_slice *slice, int64_t time) {
    double share = (double)(time - slice->start) / (double)(slice->end - slice->start);
    int bits = (int)(64 * share + 0.5);
    return bits < 64 ? (UINT64_C(1) << bits) - 1 : UINT64_MAX;
}

double slices_add_work(counter_slices *all, const tape_event *work, tape_ref name) {
    const site_facts *site = &all->pass->sites.items[work->site];
    device_slices *device = &all->devices[site->device];
    bool estimated = tape_timing_of(all->pass->dict, work->site) != TAPE_TRACED;
    double sampled = 0;
    for (size_t i = first_ending_after(device, work->start);
         i < device->slices.count && device->slices.items[i].start < work->end; i++) {
        counter_slice *slice = &device->slices.items[i];
        int64_t from = larger(work->start, slice->start), to = smaller(work->end, slice->end);
        slice->has_estimates |= estimated;
        if (from >= to || estimated)
            continue;
        bool first = slice->work_ns == 0;
        slice->name = first || slice->name == name ? name : 0;
        slice->path =
            first ? site->path : tape_common_path(all->pass->dict, slice->path, site->path);
        slice->busy |= bits_before(slice, to) & ~bits_before(slice, from);
        slice->work_ns += (double)(to - from);
        sampled += (double)(to - from);
    }
    return sampled;
}

void slices_free(counter_slices *all) {
    for (size_t i = 0; i < all->pass->report->devices.count; i++)
        LIST_FREE(all->devices[i].slices);
    free(all->devices);
}
