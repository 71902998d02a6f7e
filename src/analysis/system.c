/* System metrics, throttling and the wall clock. */
#include "analysis/builder.h"

static double divisor_of(tape_unit unit) {
    if (unit == TAPE_UNIT_PERMILLE)
        return 10;
    return unit == TAPE_UNIT_MILLIWATTS ? 1000 : 1;
}

static int by_subject(const void *left, const void *right) {
    const report_metric *one = left;
    const report_metric *other = right;
    if (one->process != other->process)
        return COMPARE((uintptr_t)one->process, (uintptr_t)other->process);
    if (one->device != other->device) /* none goes last */
        return COMPARE((uintptr_t)one->device - 1, (uintptr_t)other->device - 1);
    if (one->host != other->host)
        return strcmp(one->host ? one->host : "", other->host ? other->host : "");
    return one->id != other->id ? COMPARE(one->id, other->id) : COMPARE(one->core, other->core);
}

static void add_earlier_values(report_numbers *values, report_numbers earlier) {
    int64_t count = capped_sum(values->count, earlier.count);
    double mean =
        values->mean + (earlier.mean - values->mean) * (double)earlier.count / (double)count;
    *values = (report_numbers){count, fmin(values->min, earlier.min), mean,
                               fmax(values->max, earlier.max), values->last};
}

/* The readings of a process's earlier entry come second, and join those of its later one. */
static void add_metrics(report_builder *builder, bool of_forerunners) {
    tape_report *report = builder->report;
    size_t sorted = report->metrics.count;
    EACH_ROW(row, builder->tables[ROW_METRIC]) {
        const row_key *key = &row->key;
        const report_process *process = process_of(builder, key->process);
        if (key->variant < 0 || key->variant >= METRIC_COUNT ||
            (process && process->ref != key->process) != of_forerunners)
            continue;
        report_metric metric = {(tape_metric_id)key->variant,
                                report_text_of(report, key->name),
                                key->device ? device_of(builder, key->device) : NULL,
                                process,
                                key->variant == METRIC_CORE_USE ? key->index : UNKNOWN,
                                numbers_of(row, divisor_of(tape_metrics[key->variant].unit))};
        report_metric *later =
            sorted ? bsearch(&metric, report->metrics.items, sorted, sizeof metric, by_subject)
                   : NULL;
        if (metric.values.count && later)
            add_earlier_values(&later->values, metric.values);
        else if (metric.values.count)
            *LIST_PUSH(report->metrics) = metric;
    }
    if (report->metrics.count > sorted)
        LIST_SORT(report->metrics, by_subject);
}

/* How many of the device's samples had all of these bits. */
static int64_t samples_with(report_builder *builder, const report_device *device, int bits) {
    int64_t samples = 0;
    EACH_ROW(row, builder->tables[ROW_THROTTLE])
    if ((row->key.variant & bits) == bits && device_of(builder, row->key.device) == device)
        samples = capped_sum(samples, row->spans.count);
    return samples;
}

static void add_throttles(report_builder *builder) {
    LIST_EACH(device, builder->report->devices) {
        int64_t all = samples_with(builder, device, 0);
        for (int reason = 1; all && reason <= LAST_THROTTLE; reason <<= 1) {
            int64_t samples = samples_with(builder, device, reason);
            if (samples)
                *LIST_PUSH(builder->report->throttles) =
                    (report_throttle){device, reason, samples, (double)samples / (double)all};
        }
    }
}

/* The first reading counts, since the wall clock may step later. */
static void add_start(report_builder *builder) {
    tape_report *report = builder->report;
    const tape_event *first = NULL;
    LIST_EACH(event, builder->content->kept) {
        if (tape_kind_of(report->dict, event->site) != TAPE_CLOCK)
            continue;
        report->show_uptime |= tape_get_clock(report->dict, event->site)->show_uptime != 0;
        if (!first || event->start < first->start)
            first = event;
    }
    report->start_epoch_ns =
        first && first->value >= first->start ? first->value - first->start : UNKNOWN;
    const placement *placed = &report->placed;
    size_t clock = placed->tracks.count ? placed->tracks.items->clock : 0;
    if (clock && report->start_epoch_ns != UNKNOWN) { /* that host's own may be the wrong one */
        const placed_clock *own = &placed->clocks.items[clock - 1];
        int64_t on_wall = capped_sum(placed->tracks.items->first, own->to_wall);
        if (own->aligned)
            report->start_epoch_ns = larger(capped_sum(on_wall, -own->ahead_ns), UNKNOWN);
    }
}

void add_system(report_builder *builder) {
    add_metrics(builder, false);
    add_metrics(builder, true);
    add_throttles(builder);
    add_start(builder);
}
