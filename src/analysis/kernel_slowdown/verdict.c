/* What the kernels that turned slower cost, and the finding on the costliest. */
#include "analysis/kernel_slowdown/watch.h"

#define SAMPLING_ERROR (3.0 * MICROSECOND)

enum { PARTS = 1024, WITNESSES = 128 };

typedef struct {
    const kernel_name *name;
    uint32_t process, device;
    level_rise rise;
    double launches;
} slower_kernel;

typedef struct {
    kernel_watch *watch;
    tape_report *report;
    LIST(slower_kernel) slower;
    int64_t from, part_ns;
    double *kernel_ns; /* for each device, in PARTS even parts of the time since `from` */
} verdict;

static double cost_of(const slower_kernel *kernel) {
    return kernel->launches * (kernel->rise.after_ns - kernel->rise.before_ns);
}

static bool is_named_by_slowdown(const tape_report *report, const kernel_name *name) {
    const step_growth *growth = &report->steps.slowdown.growth;
    LIST_EACH(finding, report->findings)
        for (size_t i = 0; finding->kind == FINDING_SLOWDOWN && i < growth->part_count; i++)
            if (growth->parts[i].kernel == name)
                return true;
    return false;
}

static int by_first(const void *left, const void *right) {
    return COMPARE(((const kernel_times *)left)->first, ((const kernel_times *)right)->first);
}

static bool rises_beyond(const kernel_history *history, double error_ns, level_rise *rise) {
    return find_level_rise(history, rise) && rise->after_ns - rise->before_ns > error_ns;
}

/* Like is best compared with like, but one level may have only traced times and the other only
 * samples. */
static bool turned_slower(const launch_series *series, level_rise *rise) {
    if (rises_beyond(&series->traced, 0, rise) ||
        rises_beyond(&series->sampled, SAMPLING_ERROR, rise))
        return true;
    if (!series->traced.count || !series->sampled.count)
        return false;
    kernel_history both;
    LIST_COPY(both, series->traced);
    LIST_EACH(times, series->sampled)
        *LIST_PUSH(both) = *times;
    LIST_SORT(both, by_first);
    bool found = rises_beyond(&both, 2 * SAMPLING_ERROR, rise);
    LIST_FREE(both);
    return found;
}

/* In the logarithm of its traced time, between the stretches around a moment. NaN: not known. */
static double growth_at(const kernel_history *history, int64_t moment) {
    for (size_t i = 1; i < history->count; i++)
        if (history->items[i - 1].last <= moment && history->items[i].first >= moment)
            return mean_log(&history->items[i]) - mean_log(&history->items[i - 1]);
    return NAN;
}

/* One window may have met a lower clock or a busy neighbour, which other kernels would show. */
static bool rose_alone(const kernel_watch *watch, const launch_series *series, level_rise *rise) {
    if (!find_lone_rise(&series->traced, rise))
        return false;
    const site_facts *sites = watch->pass->sites.items;
    double line = log(rise->after_ns / rise->before_ns) / 3;
    int64_t unchanged = 0, slower = 0;
    for (size_t i = 0; i < watch->series.count; i += watch->series.count / WITNESSES + 1) {
        const launch_series *other = &watch->series.items[i];
        if (other->name == series->name || sites[other->site].device != sites[series->site].device)
            continue;
        double growth = growth_at(&other->traced, rise->from);
        unchanged += growth < line;
        slower += growth >= line;
    }
    return slower <= unchanged;
}

static void examine(verdict *self, launch_series *series) {
    const site_facts *facts = &self->watch->pass->sites.items[series->site];
    level_rise rise;
    if (!(turned_slower(series, &rise) || rose_alone(self->watch, series, &rise)) ||
        is_named_by_slowdown(self->report, series->name))
        return;
    *LIST_PUSH(self->slower) =
        (slower_kernel){series->name, facts->process, facts->device, rise, 0};
    series->rise = (uint32_t)self->slower.count;
    self->from = smaller(self->from, rise.from);
}

static double *part_at(const verdict *self, uint32_t device, int64_t moment) {
    return &self->kernel_ns[(size_t)device * PARTS +
                            (size_t)smaller(larger(moment - self->from, 0) / self->part_ns,
                                            PARTS - 1)];
}

/* Launches that were not measured were as slow, and so were those in the rests of budget mode. */
static bool count_launches(void *state, const tape_batch *batch) {
    verdict *self = state;
    for (const tape_event *event = batch->events; event < batch->events + batch->count; event++) {
        const launch_series *series = series_of(self->watch, event->site);
        const site_facts *facts = &self->watch->pass->sites.items[event->site];
        if (!is_placed_kernel(facts))
            continue;
        double scale = self->report->processes.items[facts->process].scale;
        *part_at(self, facts->device, event->start) += scale * (double)(event->end - event->start);
        slower_kernel *kernel =
            series && series->rise ? &self->slower.items[series->rise - 1] : NULL;
        if (kernel && event->start >= kernel->rise.from && event->start <= kernel->rise.to)
            kernel->launches += scale;
    }
    return true;
}

static int by_kernel(const void *left, const void *right) {
    const slower_kernel *one = left;
    const slower_kernel *other = right;
    int order = COMPARE(one->device, other->device);
    order = order ? order : strcmp(one->name->full, other->name->full);
    return order ? order : COMPARE(cost_of(other), cost_of(one));
}

/* The series of one name on one device become one, with the period of the costliest. */
static void merge_series(verdict *self) {
    LIST_SORT(self->slower, by_kernel);
    slower_kernel *kept = self->slower.items;
    for (const slower_kernel *next = kept + 1; next < self->slower.items + self->slower.count;
         next++) {
        if (next->name != kept->name || next->device != kept->device) {
            *++kept = *next;
        } else if (next->launches > 0) {
            kept->launches += next->launches;
            double weight = next->launches / kept->launches;
            kept->rise.before_ns += weight * (next->rise.before_ns - kept->rise.before_ns);
            kept->rise.after_ns += weight * (next->rise.after_ns - kept->rise.after_ns);
        }
    }
    self->slower.count = (size_t)(kept + 1 - self->slower.items);
}

/* By how much it made all kernels' time grow; 0 if that is not notable. */
static double share_of(const verdict *self, const slower_kernel *kernel) {
    double cost = cost_of(kernel), all_ns = 0;
    for (const double *part = part_at(self, kernel->device, kernel->rise.from);
         part <= part_at(self, kernel->device, kernel->rise.to); part++)
        all_ns += *part;
    double share = cost / fmax(all_ns - cost, kernel->launches * kernel->rise.before_ns);
    return cost >= LEAST_COST && share >= LEAST_SHARE ? share : 0;
}

static void add_costliest(const verdict *self) {
    const slower_kernel *worst = NULL;
    LIST_EACH(kernel, self->slower)
        if (share_of(self, kernel) > 0 && (!worst || cost_of(kernel) > cost_of(worst)))
            worst = kernel;
    if (!worst)
        return;
    int64_t kernels = 0;
    LIST_EACH(kernel, self->slower)
        kernels += kernel->device == worst->device && share_of(self, kernel) > 0;
    const level_rise *rise = &worst->rise;
    add_finding(
        self->report,
        (report_finding){
            FINDING_KERNEL_SLOWDOWN, capped_round(cost_of(worst)),
            &self->report->processes.items[worst->process],
            &self->report->devices.items[worst->device], .estimated = true,
            .evidence = {TEXT("kernel", worst->name->full),
                         TEXT("short_name", worst->name->short_name), AMOUNT("from_ns", rise->from),
                         AMOUNT("to_ns", rise->to == INT64_MAX ? UNKNOWN : rise->to),
                         AMOUNT("before_ns", capped_round(rise->before_ns)),
                         AMOUNT("after_ns", capped_round(rise->after_ns)),
                         AMOUNT("count", capped_round(worst->launches)),
                         NUMBER("share", share_of(self, worst)), AMOUNT("kernels", kernels)}});
}

void add_kernel_slowdown(kernel_watch *watch) {
    verdict self = {watch, watch->pass->report, .from = INT64_MAX};
    LIST_EACH(series, watch->series)
        examine(&self, series);
    if (!self.slower.count)
        return;
    self.from = larger(self.from, 0);
    self.part_ns = larger(self.report->to - self.from, 0) / PARTS + 1;
    self.kernel_ns = allocate(self.report->devices.count, PARTS * sizeof(double));
    detail_revisit(watch->pass, self.from, INT64_MAX, count_launches, &self);
    merge_series(&self);
    add_costliest(&self);
    free(self.kernel_ns);
    LIST_FREE(self.slower);
}
