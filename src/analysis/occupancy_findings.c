/* Kernels that leave much of the GPU unused for long. Each shape of a launch is judged by itself,
 * since a kernel's usual shape need not be the one that takes its time. */
#include "analysis/detail.h"
#include "base/clock.h"
#include "base/hash.h"
#include "tape/operations.h"

#define NOTABLE_SHARE 0.1 /* of the device's span; the costs are upper bounds */
#define NOTABLE_TIME (10 * MILLISECOND)
#define SHORTEST_MEAN                                                           \
    (50 * MICROSECOND) /* a shorter kernel waits for latency, whatever its grid \
                        */
#define LOW_OCCUPANCY 0.25
#define ENOUGH_OCCUPANCY 0.5
enum { TILE_REGISTERS = 96, TILE_SHARED = 4 << 10 };

typedef struct {
    int64_t count, ns;
} site_time;

typedef struct {
    const detail_pass *pass;
    LIST(site_time) times; /* by site */
} occupancy_analysis;

/* What the launches of one kernel on one device may have lost. */
typedef struct {
    uint32_t device;
    double lost_ns;
    site_time all;
    tape_ref worst; /* the site that lost most */
    double worst_ns;
} suspect;

typedef double loss_share(const tape_kernel *launch, const occupancy *fit);

static void *begin(const detail_pass *pass) {
    bool has_limits = false;
    for (tape_ref ref = 1; ref < tape_dict_count(pass->dict) && !has_limits; ref++)
        has_limits = tape_kind_of(pass->dict, ref) == TAPE_DEVICE &&
                     tape_get_device(pass->dict, ref)->multiprocessors;
    if (!has_limits)
        return NULL;
    occupancy_analysis *self = allocate(1, sizeof *self);
    self->pass = pass;
    return self;
}

static void take(void *state, const tape_batch *batch) {
    occupancy_analysis *self = state;
    while (self->times.count < self->pass->sites.count)
        *LIST_PUSH(self->times) = (site_time){0};
    int64_t from = self->pass->report->from, to = self->pass->report->to;
    for (const tape_event *event = batch->events; event < batch->events + batch->count; event++) {
        site_time *time = &self->times.items[event->site];
        time->count++;
        time->ns =
            capped_sum(time->ns, larger(smaller(event->end, to) - larger(event->start, from), 0));
    }
}

static uint64_t shape_of(const occupancy_analysis *self, tape_ref site) {
    const tape_kernel *launch = tape_get_kernel(self->pass->dict, site);
    return HASH_OF(self->pass->sites.items[site].device, launch->name, launch->grid_x,
                   launch->grid_y, launch->grid_z, launch->block_x, launch->block_y,
                   launch->block_z, launch->dynamic_shared);
}

/* Only tracing tells all that a launch uses. An estimated one counts as its traced like does. */
static void credit_estimates_to_traced(occupancy_analysis *self) {
    map traced = {0};
    for (int estimated = 0; estimated <= 1; estimated++) {
        for (tape_ref site = 1; site < self->times.count; site++) {
            site_time *time = &self->times.items[site];
            if (self->pass->sites.items[site].kind != TAPE_KERNEL || !time->count ||
                (tape_timing_of(self->pass->dict, site) != TAPE_TRACED) != estimated)
                continue;
            if (!estimated) {
                map_put(&traced, shape_of(self, site), site);
                continue;
            }
            site_time *like = &self->times.items[map_get(&traced, shape_of(self, site))];
            *like = (site_time){like->count + time->count, capped_sum(like->ns, time->ns)};
            *time = (site_time){0};
        }
    }
    map_free(&traced);
}

static double lost_to_grid(const tape_kernel *launch, const occupancy *fit) {
    (void)launch;
    bool fills_half = fit->grid_blocks > fit->multiprocessors / 2;
    return fills_half ? 0 : 1 - (double)fit->grid_blocks / (double)fit->multiprocessors;
}

/* Matrix products and attention trade warps for tiles in registers and shared memory, and gain. */
static double lost_to_occupancy(const tape_kernel *launch, const occupancy *fit) {
    bool is_tiled = launch->registers >= TILE_REGISTERS &&
                    launch->static_shared + launch->dynamic_shared >= TILE_SHARED;
    if (is_tiled || occupancy_share(fit) > LOW_OCCUPANCY || occupancy_waves(fit) < 2)
        return 0;
    return 1 - occupancy_share(fit) / ENOUGH_OCCUPANCY;
}

static occupancy occupancy_at(const tape_dict *dict, const tape_kernel *launch) {
    return occupancy_of(tape_get_device(dict, tape_get_stream(dict, launch->stream)->device),
                        launch);
}

static double lost_at(const occupancy_analysis *self, tape_ref site, loss_share *share) {
    const tape_dict *dict = self->pass->dict;
    site_time time = self->times.items[site];
    const site_facts *facts = &self->pass->sites.items[site];
    if (facts->kind != TAPE_KERNEL || facts->device == NO_INDEX || !time.count ||
        time.ns / time.count < SHORTEST_MEAN)
        return 0;
    const tape_kernel *launch = tape_get_kernel(dict, site);
    occupancy fit = occupancy_at(dict, launch);
    bool counts = fit.blocks && !is_communication_kernel(tape_get_text(dict, launch->name));
    return counts ? share(launch, &fit) * (double)time.ns : 0;
}

/* Kernels that ran side by side may have used what another left. */
static double *overlaps_by_device(const occupancy_analysis *self) {
    const tape_report *report = self->pass->report;
    double *overlaps = allocate(report->devices.count + 1, sizeof *overlaps);
    for (tape_ref site = 1; site < self->times.count; site++) {
        const site_facts *facts = &self->pass->sites.items[site];
        if (facts->is_work && facts->device != NO_INDEX)
            overlaps[facts->device] += (double)self->times.items[site].ns;
    }
    for (size_t i = 0; i < report->devices.count; i++)
        overlaps[i] = fmax(overlaps[i] - (double)report->devices.items[i].busy_ns, 0);
    return overlaps;
}

static void judge(const detail_pass *pass, finding_kind kind, const suspect *found,
                  double overlap) {
    tape_report *report = pass->report;
    const report_device *device = &report->devices.items[found->device];
    double scale = device->estimated_busy_ns > 0 && device->busy_ns > 0
                       ? (double)device->estimated_busy_ns / (double)device->busy_ns
                       : 1;
    double lost = (found->lost_ns - overlap) * scale;
    if (lost < NOTABLE_TIME || lost < NOTABLE_SHARE * (double)device->span_ns)
        return;
    const tape_kernel *launch = tape_get_kernel(pass->dict, found->worst);
    const kernel_name *name =
        kernel_names_get(&report->names, tape_get_text(pass->dict, launch->name));
    occupancy fit = occupancy_at(pass->dict, launch);
    add_device_finding(
        report,
        (report_finding){
            kind, capped_round(lost), .device = device, .estimated = true,
            .evidence = {
                TEXT("kernel", name ? name->short_name : NULL), AMOUNT("count", found->all.count),
                AMOUNT("kernel_ns", found->all.ns), AMOUNT("grid_blocks", fit.grid_blocks),
                AMOUNT("multiprocessors", fit.multiprocessors),
                NUMBER("occupancy", occupancy_share(&fit)),
                TEXT("limit", occupancy_limit_names[fit.limit]),
                AMOUNT("registers", launch->registers),
                AMOUNT("shared_bytes", launch->static_shared + launch->dynamic_shared),
                AMOUNT("block_threads", launch->block_x * launch->block_y * launch->block_z)}});
}

static void find(const occupancy_analysis *self, finding_kind kind, loss_share *share,
                 const double *overlaps) {
    const detail_pass *pass = self->pass;
    LIST(suspect) suspects = {0};
    map places = {0};
    for (tape_ref site = 1; site < self->times.count; site++) {
        double lost = lost_at(self, site, share);
        if (lost <= 0)
            continue;
        uint32_t device = pass->sites.items[site].device;
        uint64_t key = (uint64_t)device << 32 | (uint64_t)tape_get_kernel(pass->dict, site)->name;
        if (!map_get(&places, key)) {
            *LIST_PUSH(suspects) = (suspect){.device = device};
            map_put(&places, key, suspects.count);
        }
        suspect *found = &suspects.items[map_get(&places, key) - 1];
        found->lost_ns += lost;
        found->all.count += self->times.items[site].count;
        found->all.ns = capped_sum(found->all.ns, self->times.items[site].ns);
        found->worst = lost > found->worst_ns ? site : found->worst;
        found->worst_ns = fmax(lost, found->worst_ns);
    }
    for (uint32_t device = 0; suspects.count && device < pass->report->devices.count; device++) {
        const suspect *worst = NULL;
        LIST_EACH(each, suspects)
            if (each->device == device && (!worst || each->lost_ns > worst->lost_ns))
                worst = each;
        if (worst)
            judge(pass, kind, worst, overlaps[device]);
    }
    LIST_FREE(suspects);
    map_free(&places);
}

static void finish(void *state) {
    occupancy_analysis *self = state;
    double *overlaps = overlaps_by_device(self);
    if (self->pass->report->has_estimates)
        credit_estimates_to_traced(self);
    find(self, FINDING_SMALL_GRID, lost_to_grid, overlaps);
    find(self, FINDING_LOW_OCCUPANCY, lost_to_occupancy, overlaps);
    free(overlaps);
    LIST_FREE(self->times);
    free(self);
}

const detail_consumer occupancy_consumer = {begin, take, finish};
