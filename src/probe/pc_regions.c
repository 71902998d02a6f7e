/* Regions of PC sampling. An open one holds the process's totals as they were at its beginning. */
#include "probe/backend.h"
#include "probe/names.h"
#include "probe/samples.h"
#include <stdlib.h>
#include <string.h>

#define PATIENCE (10 * SECOND)
#define STUCK "another thread is stuck in the GPU's sampler"
enum { MAX_OPEN = 64 };

typedef struct {
    gputape_range range;
    name_id name;
    uint64_t overflows, missed_launches;
} region_state;

static region_state open_regions[MAX_OPEN];
static int open_count;

static const gpu_backend *sampling_backend(failure *why) {
    if (!atomic_load(&probe.epoch) || !atomic_load(&probe.session)->chosen.pc.on) {
        fail(why, "nothing samples: record with --pc-sampling, or with --pc-when regions");
        return NULL;
    }
    FOR_EACH_BACKEND(backend)
        if ((*backend)->settle_samples)
            return *backend;
    fail(why, "this gputape was built without CUDA support");
    return NULL;
}

static bool open_region(gputape_pc_region *region, const char *name, failure *why) {
    if (!samples_lock(PATIENCE))
        return fail(why, STUCK);
    bool fits = open_count < MAX_OPEN;
    if (fits) {
        samples_read_totals(region);
        open_regions[open_count].overflows = samples_overflow_count();
        open_regions[open_count].missed_launches = samples_missed_launches();
        open_regions[open_count].range = region->range_ = gputape_range_begin(name, NULL);
        samples_enter_region(open_regions[open_count++].name = name_intern(name));
    }
    samples_unlock();
    return fits || fail(why, "%d regions are open already", MAX_OPEN);
}

static bool is_whole(const region_state *region, failure *why) {
    if (region->overflows != samples_overflow_count())
        return fail(why, "the GPU's buffer overflowed, so its totals are unknown: raise "
                         "--pc-buffer or --pc-period");
    return region->missed_launches == samples_missed_launches() ||
           fail(why, "some launches were not sampled, so its totals are unknown: the recording "
                     "was paused, or another thread was blocked in the driver or capturing");
}

static bool close_region(gputape_range range, gputape_pc_region *totals, failure *why) {
    if (!samples_lock(PATIENCE))
        return fail(why, STUCK);
    int kept = 0;
    bool is_known = true;
    for (int i = 0; i < open_count; i++)
        if (open_regions[i].range != range)
            open_regions[kept++] = open_regions[i];
        else
            is_known = is_whole(&open_regions[i], why);
    bool was_open = kept < open_count;
    open_count = kept;
    samples_enter_region(kept ? open_regions[kept - 1].name : NAME_NONE);
    samples_read_totals(totals);
    samples_unlock();
    if (was_open)
        gputape_range_end(range);
    return (was_open || fail(why, "that region is not open")) && is_known;
}

int gputape_pc_region_begin(gputape_pc_region *region, const char *name) {
    failure why = {"the region or its name is null"};
    if (region)
        *region = (gputape_pc_region){0};
    const gpu_backend *backend = region && name ? sampling_backend(&why) : NULL;
    if (!backend || !backend->settle_samples(&why) || !open_region(region, name, &why))
        return probe_refuse(&why);
    return 0;
}

static int by_samples(const void *left, const void *right) {
    const gputape_stall *one = left, *other = right;
    if (one->samples != other->samples)
        return one->samples > other->samples ? -1 : 1;
    return strcmp(one->reason, other->reason);
}

static gputape_pc_region difference(const gputape_pc_region *now, const gputape_pc_region *before) {
    gputape_pc_region gained = {.dropped = now->dropped - before->dropped};
    for (int i = 0; i < now->stall_count; i++) {
        gputape_stall stall = now->stalls[i];
        stall.samples -= before->stalls[i].samples;
        gained.samples += stall.samples;
        if (stall.samples)
            gained.stalls[gained.stall_count++] = stall;
    }
    qsort(gained.stalls, gained.stall_count, sizeof *gained.stalls, by_samples);
    return gained;
}

int gputape_pc_region_end(gputape_pc_region *region) {
    failure why = {"that region is not open"};
    if (!region || !region->range_)
        return probe_refuse(&why);
    gputape_pc_region before = *region, now = {0};
    *region = (gputape_pc_region){0};
    const gpu_backend *backend = sampling_backend(&why);
    bool settled = backend && backend->settle_samples(&why);
    failure later;
    bool closed = close_region(before.range_, &now, &later);
    if (!settled || !closed)
        return probe_refuse(settled ? &later : &why);
    *region = difference(&now, &before);
    return 0;
}
