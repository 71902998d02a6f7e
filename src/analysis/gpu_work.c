/* Busy time, kernels, transfers and synchronisations. */
#include "analysis/builder.h"

/* The busy time grows as the work on the device does, up to the time that was recorded. */
static void estimate_busy(report_builder *builder, report_device *device) {
    double traced = 0;
    double estimated = 0;
    EACH_ROW(row, builder->tables[ROW_WORK]) {
        if (device_of(builder, row->key.device) == device) {
            traced += (double)row->spans.total;
            estimated += (double)work_of(builder, (row_range){&row, 1}).estimated_total_ns;
        }
    }
    int64_t scaled = traced > 0 ? capped_round((double)device->busy_ns * estimated / traced) : 0;
    device->estimated_busy_ns =
        larger(device->busy_ns, smaller(scaled, builder->report->recorded_ns));
}

static void add_busy_times(report_builder *builder) {
    LIST_EACH(entry, builder->content->devices) {
        const busy_time *busy = &(*entry)->busy;
        const busy_piece *pieces = busy->pieces.items;
        report_device *device = device_of(builder, (*entry)->device);
        device->busy_ns = busy_total(busy);
        device->span_ns =
            busy->pieces.count ? pieces[busy->pieces.count - 1].end - pieces[0].start : 0;
        device->exact = !busy->inexact && !device->estimated;
        if (builder->report->budget_mode)
            estimate_busy(builder, device);
        else if (device->estimated)
            device->estimated_busy_ns = device->busy_ns;
    }
}

static bool are_alike(const tape_dict *dict, uint64_t one, uint64_t other) {
    size_t skipped = offsetof(tape_device, major);
    return !memcmp((const char *)tape_get_device(dict, (int64_t)one) + skipped,
                   (const char *)tape_get_device(dict, (int64_t)other) + skipped,
                   sizeof(tape_device) - skipped);
}

enum { MIXED_DEVICES = UINT32_MAX };

static uint64_t common_device(const tape_dict *dict, uint64_t known, uint64_t more) {
    if (!known || !more)
        return known | more;
    bool mixed = known == MIXED_DEVICES || more == MIXED_DEVICES || !are_alike(dict, known, more);
    return mixed ? MIXED_DEVICES : known;
}

/* Totals do not tell a kernel's device, but one stands for all of a process's if they are alike. */
static map devices_of_processes(const report_builder *builder) {
    map devices = {0};
    EACH_ROW(row, builder->tables[ROW_WORK])
    if (row->key.device)
        map_put(&devices, row->key.process,
                common_device(builder->report->dict, map_get(&devices, row->key.process),
                              row->key.device));
    return devices;
}

static const tape_device *device_for(const tape_dict *dict, const map *devices, row_range timed) {
    uint64_t device = 0;
    EACH_ROW(row, timed)
    if (row->spans.count)
        device = common_device(dict, device, map_get(devices, row->key.process));
    return tape_get_device(dict, device == MIXED_DEVICES ? 0 : (int64_t)device);
}

static report_kernel kernel_of(const report_builder *builder, const map *devices, tape_ref name,
                               row_range timed) {
    const tape_report *report = builder->report;
    summary_row merged = merge_rows(timed);
    const tape_kernel *launch = row_usual_launch(&merged);
    bool traced = merged.spans.count > merged.estimated.count;
    report_kernel kernel = {kernel_names_get(&report->names, tape_get_text(report->dict, name)),
                            work_of(builder, timed),
                            .min_ns = traced ? merged.spans.min : UNKNOWN,
                            .max_ns = traced ? merged.spans.max : UNKNOWN,
                            .in_graph = merged.amount,
                            .has_launch = launch != NULL};
    kernel.lower_bound = history_may_lack(&builder->merges, (row_key){ROW_KERNEL, .name = name});
    if (launch)
        kernel.launch = *launch;
    kernel.occupancy = occupancy_of(device_for(report->dict, devices, timed), &kernel.launch);
    if (!merged.spans.count)
        kernel.work.total_ns = kernel.work.estimated_total_ns = UNKNOWN;
    row_clear(&merged);
    return kernel;
}

static int64_t count_untimed(report_builder *builder, row_range group) {
    tape_report *report = builder->report;
    int64_t count = 0;
    EACH_ROW(row, group) {
        const report_process *process = process_of(builder, row->key.process);
        count = capped_sum(count, row->spans.count);
        if (row->key.variant && !row->key.index && process && process->end == TAPE_RUNNING)
            report->untimed_pending = capped_sum(report->untimed_pending, row->spans.count);
    }
    report->untimed = capped_sum(report->untimed, count);
    return count;
}

static int by_work(const report_work *one, const report_work *other) {
    int order = COMPARE(larger(other->estimated_total_ns, other->total_ns),
                        larger(one->estimated_total_ns, one->total_ns));
    return order ? order : COMPARE(other->total_ns, one->total_ns);
}

static int by_kernel_time(const void *left, const void *right) {
    const report_kernel *one = left;
    const report_kernel *other = right;
    int order = by_work(&one->work, &other->work);
    return order ? order : strcmp(one->name->mangled, other->name->mangled);
}

static uint64_t next_name(row_range rows) {
    return rows.count ? rows.rows[0]->key.name : UINT64_MAX;
}

static void add_kernels(report_builder *builder) {
    tape_report *report = builder->report;
    row_range timed = builder->tables[ROW_KERNEL];
    row_range untimed = builder->tables[ROW_UNTIMED];
    map devices = devices_of_processes(builder);
    while (timed.count || untimed.count) {
        uint64_t name =
            next_name(timed) < next_name(untimed) ? next_name(timed) : next_name(untimed);
        report_kernel kernel =
            kernel_of(builder, &devices, (tape_ref)name,
                      next_name(timed) == name ? take_same_name(&timed) : (row_range){0});
        if (next_name(untimed) == name)
            kernel.untimed = count_untimed(builder, take_same_name(&untimed));
        if (kernel.work.count || kernel.untimed)
            *LIST_PUSH(report->kernels) = kernel;
        report->kernel_ns = capped_sum(report->kernel_ns, larger(kernel.work.total_ns, 0));
        report->kernel_ns_estimated |= is_partly_estimated(&kernel.work);
    }
    map_free(&devices);
    LIST_SORT(report->kernels, by_kernel_time);
}

static int by_transfer_time(const void *left, const void *right) {
    return by_work(&((const report_transfer *)left)->work, &((const report_transfer *)right)->work);
}

static report_work transfers_of(const report_builder *builder, row_range group) {
    report_work work = work_of(builder, group);
    EACH_ROW(row, group) {
        if (row->key.index & ROW_UNSIZED && row->spans.count)
            work.bytes = work.estimated_bytes = UNKNOWN;
    }
    return work;
}

static void add_transfers(report_builder *builder) {
    tape_report *report = builder->report;
    for (row_range rest = builder->tables[ROW_COPY]; rest.count;) {
        row_key key = rest.rows[0]->key;
        report_work work = transfers_of(builder, take_same_variant(&rest));
        if (work.count && key.variant >= 0 && key.variant <= TAPE_PEER_TO_PEER)
            *LIST_PUSH(report->transfers) = (report_transfer){
                (tape_direction)key.variant, host_memory_of(key.index & ~ROW_UNSIZED), work};
    }
    LIST_SORT(report->transfers, by_transfer_time);
    report->memsets = transfers_of(builder, builder->tables[ROW_MEMSET]);
}

static int by_sync_time(const void *left, const void *right) {
    return COMPARE(((const report_sync *)right)->total_ns, ((const report_sync *)left)->total_ns);
}

static void add_syncs(report_builder *builder) {
    tape_report *report = builder->report;
    for (row_range rest = builder->tables[ROW_SYNC]; rest.count;) {
        summary_row merged = merge_rows(take_same_name(&rest));
        if (merged.spans.count)
            *LIST_PUSH(report->syncs) = (report_sync){
                report_text_of(report, merged.key.name), merged.spans.count, merged.spans.total,
                merged.spans.max, history_may_lack(&builder->merges, merged.key)};
        row_clear(&merged);
    }
    LIST_SORT(report->syncs, by_sync_time);
}

void add_gpu_work(report_builder *builder) {
    add_busy_times(builder);
    add_kernels(builder);
    add_transfers(builder);
    add_syncs(builder);
}
