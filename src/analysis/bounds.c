/* Counters are the whole GPU's, so a sample says something only of work that filled it alone. The
 * samples are gathered first and the work is read afterwards: another rank's track may hold it. */
#include "analysis/counter_slices.h"

enum { FULL_64THS = 58, SHORT_IN_PERIODS = 2 };
#define LEAST_OWN_SHARE                                                      \
    0.25 /* of its sampled time; less would judge it by its longest launches \
          */
#define CLEAR_MAJORITY (2.0 / 3)

typedef struct {
    counter_slices all;
    report_bounds *bounds;
    map by_name, by_path; /* to 1 + the index; a name is known by its address */
} bounds_analysis;

static void *begin(const detail_pass *pass) {
    bool has_counters = false;
    LIST_EACH(metric, pass->report->metrics)
        has_counters |= is_hardware_metric(metric->id);
    if (!has_counters)
        return NULL;
    bounds_analysis *self = allocate(1, sizeof *self);
    self->all.pass = pass;
    self->all.devices = allocate(pass->report->devices.count, sizeof(device_slices));
    self->bounds = &pass->report->bounds;
    return self;
}

static void take(void *state, const tape_batch *batch) {
    slices_gather(&((bounds_analysis *)state)->all, batch);
}

static void list_subjects(bounds_analysis *self, const tape_report *report) {
    LIST_EACH(kernel, report->kernels) {
        *LIST_PUSH(self->bounds->kernels) = (report_bound){.name = kernel->name};
        map_put(&self->by_name, (uintptr_t)kernel->name->mangled, self->bounds->kernels.count);
    }
    LIST_EACH(scope, report->scopes) {
        if (scope->gpu_ns <= 0 || map_get(&self->by_path, scope->path))
            continue;
        *LIST_PUSH(self->bounds->scopes) = (report_bound){.path = scope->path};
        map_put(&self->by_path, scope->path, self->bounds->scopes.count);
    }
}

static report_bound *kernel_of(const bounds_analysis *self, tape_ref name) {
    const char *text = tape_get_text(self->all.pass->dict, name);
    size_t number = name ? map_get(&self->by_name, (uintptr_t)text) : 0;
    return number ? &self->bounds->kernels.items[number - 1] : NULL;
}

static report_bound *scope_of(const bounds_analysis *self, int64_t path) {
    size_t number = map_get(&self->by_path, (uint64_t)path);
    return number ? &self->bounds->scopes.items[number - 1] : NULL;
}

static bool take_work(void *state, const tape_batch *batch) {
    bounds_analysis *self = state;
    for (const tape_event *event = batch->events; event < batch->events + batch->count; event++) {
        const site_facts *site = &self->all.pass->sites.items[event->site];
        if (!site->is_work || site->device == NO_INDEX)
            continue;
        tape_ref name = site->kind == TAPE_KERNEL
                            ? (tape_ref)tape_get_kernel(batch->dict, event->site)->name
                            : 0;
        double sampled = slices_add_work(&self->all, event, name);
        if (sampled == 0)
            continue;
        report_bound *kernel = kernel_of(self, name), *scope = scope_of(self, site->path);
        if (kernel)
            kernel->sampled_ns += sampled;
        if (scope)
            scope->sampled_ns += sampled;
    }
    return true;
}

static int reading_of(const counter_slice *slice, tape_metric_id metric) {
    return slice->permille[metric - FIRST_HARDWARE_METRIC];
}

static bool is_telling(const counter_slice *slice, bool has_dram) {
    for (int i = 0; i < HARDWARE_METRICS; i++)
        if (slice->permille[i] < 0 && (has_dram || FIRST_HARDWARE_METRIC + i != METRIC_DRAM_USE))
            return false;
    return !slice->has_estimates && __builtin_popcountll(slice->busy) >= FULL_64THS;
}

static bound_verdict verdict_of(const counter_slice *slice) {
    return bound_by(
        reading_of(slice, METRIC_DRAM_USE),
        fmax(reading_of(slice, METRIC_SM_ISSUE), reading_of(slice, METRIC_TENSOR_ACTIVE)));
}

static void credit(report_bound *bound, const counter_slice *slice) {
    if (!bound)
        return;
    if (!reading_of(slice, METRIC_SM_ACTIVE)) {
        bound->contradictions++;
        return;
    }
    if (reading_of(slice, METRIC_DRAM_USE) < 0 && verdict_of(slice) != COMPUTE_BOUND) {
        bound->undecided++;
        return;
    }
    bound->samples++;
    bound->samples_by_verdict[verdict_of(slice)]++;
    bound->own_ns += slice->work_ns;
    for (int i = 0; i < HARDWARE_METRICS; i++)
        bound->percent[i] += slice->permille[i] < 0 ? NAN : slice->permille[i] / 10.0;
}

static bool has_dram_readings(const device_slices *device) {
    LIST_EACH(slice, device->slices)
        if (reading_of(slice, METRIC_DRAM_USE) >= 0)
            return true;
    return false;
}

static void credit_slices(bounds_analysis *self, const tape_report *report) {
    double total_ns = 0;
    for (size_t i = 0; i < report->devices.count; i++) {
        bool has_dram = has_dram_readings(&self->all.devices[i]);
        LIST_EACH(slice, self->all.devices[i].slices) {
            total_ns += (double)(slice->end - slice->start);
            if (!is_telling(slice, has_dram))
                continue;
            credit(kernel_of(self, slice->name), slice);
            for (int64_t path = slice->path; path; path = tape_get_path(report->dict, path)->parent)
                credit(scope_of(self, path), slice);
        }
    }
    self->bounds->samples = (int64_t)self->all.count;
    self->bounds->period_ns = capped_round(total_ns / (double)self->all.count);
}

/* Samples vote: the mean of a memory-bound half and a compute-bound half would read as neither. */
static void judge(report_bound *bound, int64_t period, int64_t mean_ns) {
    if (bound->undecided >= FEWEST_OWN_SAMPLES &&
        (double)bound->samples < CLEAR_MAJORITY * (double)(bound->samples + bound->undecided)) {
        bound->verdict = NO_DRAM_COUNTER;
    } else if (bound->samples >= FEWEST_OWN_SAMPLES &&
               bound->own_ns >= LEAST_OWN_SHARE * bound->sampled_ns) {
        bound->verdict = MIXED_BOUND;
        for (bound_verdict each = 0; each < SAMPLE_VERDICTS; each++)
            if ((double)bound->samples_by_verdict[each] >= CLEAR_MAJORITY * (double)bound->samples)
                bound->verdict = each;
    } else if (bound->contradictions > larger(bound->samples, FEWEST_OWN_SAMPLES)) {
        bound->verdict = CONTRADICTED;
    } else if (mean_ns && mean_ns / SHORT_IN_PERIODS < period) {
        bound->verdict = TOO_SHORT;
    } else {
        bool enough = LEAST_OWN_SHARE * bound->sampled_ns >= FEWEST_OWN_SAMPLES * (double)period;
        bound->verdict = enough ? OVERLAPPED : TOO_FEW_SAMPLES;
    }
    for (int i = 0; i < HARDWARE_METRICS; i++)
        bound->percent[i] = has_verdict(bound) ? bound->percent[i] / (double)bound->samples : NAN;
}

static int64_t mean_of(int64_t total_ns, int64_t count) {
    return count > 0 ? larger(total_ns / count, 1) : 0;
}

static void judge_all(bounds_analysis *self, const tape_report *report) {
    report_bounds *bounds = self->bounds;
    for (size_t i = 0; i < bounds->kernels.count; i++) {
        const report_work *work = &report->kernels.items[i].work;
        judge(&bounds->kernels.items[i], bounds->period_ns, mean_of(work->total_ns, work->count));
    }
    for (size_t i = bounds->scopes.count; i-- > 0;) { /* children come after their parent */
        const report_bound *scope = &bounds->scopes.items[i];
        report_bound *parent = scope_of(self, tape_get_path(report->dict, scope->path)->parent);
        if (parent)
            parent->sampled_ns += scope->sampled_ns;
    }
    LIST_EACH(scope, report->scopes) {
        report_bound *bound = scope_of(self, scope->path);
        if (bound)
            judge(bound, bounds->period_ns, mean_of(scope->gpu_ns, scope->count));
        map_remove(&self->by_path, scope->path);
    }
}

static void finish(void *state) {
    bounds_analysis *self = state;
    const tape_report *report = self->all.pass->report;
    slices_sort(&self->all);
    if (self->all.count) {
        list_subjects(self, report);
        detail_revisit(self->all.pass, 0, INT64_MAX, take_work, self);
        credit_slices(self, report);
        judge_all(self, report);
    }
    slices_free(&self->all);
    map_free(&self->by_name);
    map_free(&self->by_path);
    free(self);
}

const detail_consumer bounds_consumer = {begin, take, finish};
