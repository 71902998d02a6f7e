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

static void add_metrics(report_builder *builder) {
    tape_report *report = builder->report;
    EACH_ROW(row, builder->tables[ROW_METRIC]) {
        const row_key *key = &row->key;
        if (key->variant < 0 || key->variant >= METRIC_COUNT)
            continue;
        report_metric metric = {(tape_metric_id)key->variant,
                                report_text_of(report, key->name),
                                key->device ? device_of(builder, key->device) : NULL,
                                process_of(builder, key->process),
                                key->variant == METRIC_CORE_USE ? key->index : UNKNOWN,
                                numbers_of(row, divisor_of(tape_metrics[key->variant].unit))};
        if (metric.values.count)
            *LIST_PUSH(report->metrics) = metric;
    }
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
    add_metrics(builder);
    add_throttles(builder);
    add_start(builder);
}
