/* Busy time, kernels, transfers and synchronisations. */
#include "output/occupancy.h"
#include "output/text/sections.h"
#include <inttypes.h>

static quantity share_of(int64_t part, int64_t whole) {
    return share_text(ratio(part, whole));
}

static const report_idle *idle_of(const tape_report *report, const report_device *device) {
    static const report_idle unexplained = {.unfinished_from = UNKNOWN};
    LIST_EACH(idle, report->idle)
        if (idle->device == device)
            return idle;
    return &unexplained;
}

static void print_devices(const text_page *page) {
    const tape_report *report = page->report;
    text_table table = {.headers = {"device", "busy", "span", "of span", "after start-up", "of run",
                                    "whole run", "of run"}};
    bool has_holes = report->totals_left_out || has_gap(report, TAPE_GAP_PAUSED) ||
                     has_gap(report, TAPE_GAP_PROFILER);
    int64_t run_ns = has_holes ? UNKNOWN : report->recorded_ns;
    size_t count = 0;
    LIST_EACH(device, page->report->devices) {
        if (device->busy_ns <= 0 || count++ >= page->top)
            continue;
        table_row *row = table_add(&table, 0, device_phrase(device).text);
        const report_idle *idle = idle_of(report, device);
        bool traced_all = !report->budget_mode && !has_unfinished_work(idle);
        double steady = idle->steady_from > idle->from && !has_unfinished_work(idle)
                            ? ratio(idle->steady_busy_ns, idle->steady_ns)
                            : NAN;
        SET_CELLS(
            row, marked_if(!device->exact, duration_text(device->busy_ns)),
            duration_text(device->span_ns),
            marked_if(
                device->estimated,
                share_of(traced_all && isnan(steady) ? device->busy_ns : UNKNOWN, device->span_ns)),
            marked_if(device->estimated || !traced_all, share_text(steady)),
            marked_if(device->estimated,
                      share_of(traced_all ? smaller(device->busy_ns, run_ns) : UNKNOWN, run_ns)),
            scaled_text(report, duration_text(device->estimated_busy_ns)),
            scaled_text(report, share_of(smaller(device->estimated_busy_ns, run_ns), run_ns)));
    }
    table_print(
        page->out,
        "GPU busy time (overlapping work counts once; the span is from the first work to the last)",
        &table, count);
}

phrase extent_text(int64_t x, int64_t y, int64_t z) {
    if (x <= 0)
        return (phrase){""};
    phrase result = words("%" PRId64, x);
    if (y > 1 || z > 1)
        add_words(&result, "x%" PRId64, y);
    if (z > 1)
        add_words(&result, "x%" PRId64, z);
    return result;
}

static quantity cell_of(phrase text) {
    quantity cell;
    snprintf(cell.text, sizeof cell.text, "%.31s", text.text);
    return cell;
}

static void add_hot_spot(text_table *table, const tape_report *report,
                         const report_kernel *kernel) {
    const report_work *work = &kernel->work;
    table_row *row = table_add(table, 0, kernel->name->short_name);
    bool estimated = is_partly_estimated(work);
    SET_CELLS(
        row, count_text(work->count), marked_if(estimated, duration_text(work->total_ns)),
        marked_if(report->kernel_ns_estimated, share_of(work->total_ns, report->kernel_ns)),
        marked_if(estimated, duration_text(work->count ? work->total_ns / work->count : UNKNOWN)),
        duration_text(kernel->min_ns), duration_text(kernel->max_ns),
        count_text(report->kernel_ns_estimated ? work->traced_count : UNKNOWN),
        scaled_text(report, duration_text(work->estimated_total_ns)),
        count_text(report->untimed ? kernel->untimed : UNKNOWN));
    if (kernel->lower_bound)
        row->cells[0] = lower_bound_text(work->count);
}

static void add_usual_launch(text_table *table, const report_kernel *kernel, bool has_graphs) {
    const tape_kernel *launch = &kernel->launch;
    if (!kernel->has_launch || (launch->grid_x <= 0 && !kernel->in_graph))
        return;
    bool unknown = launch->estimated && !tape_kernel_has_resources(launch);
    table_row *row = table_add(table, 0, kernel->name->short_name);
    SET_CELLS(
        row, cell_of(extent_text(launch->grid_x, launch->grid_y, launch->grid_z)),
        cell_of(extent_text(launch->block_x, launch->block_y, launch->block_z)),
        count_text(unknown ? UNKNOWN : launch->registers),
        size_text(unknown ? UNKNOWN : capped_sum(launch->static_shared, launch->dynamic_shared)),
        share_text(occupancy_share(&kernel->occupancy)), limit_text(&kernel->occupancy),
        count_text(has_graphs ? kernel->in_graph : UNKNOWN));
}

static void print_kernels(const text_page *page) {
    const tape_report *report = page->report;
    text_table times = {.headers = {"kernel", "count", "total", "share", "mean", "min", "max",
                                    "traced", "whole run", "untimed"}};
    text_table launches = {.headers = {"kernel", "grid", "block", "registers", "shared",
                                       "occupancy", "limit", "in graphs"}};
    bool has_graphs = false;
    LIST_EACH(kernel, report->kernels)
        has_graphs |= kernel->in_graph > 0;
    int64_t count = 0;
    for (size_t i = 0; i < report->kernels.count; i++) {
        const report_kernel *kernel = &report->kernels.items[i];
        count = capped_sum(count, kernel->work.count);
        if (i < page->top) {
            add_hot_spot(&times, report, kernel);
            add_usual_launch(&launches, kernel, has_graphs);
        }
    }
    phrase heading =
        count ? words("Kernels (%s took %s)", count_text(count).text,
                      marked_if(report->kernel_ns_estimated, duration_text(report->kernel_ns)).text)
              : words("Kernels");
    table_print(page->out, heading.text, &times, report->kernels.count);
    table_print(page->out, "How they were usually launched", &launches, 0);
}

static void add_transfer(text_table *table, const tape_report *report, const char *name,
                         const report_work *work) {
    quantity bandwidth = {"-"};
    if (work->total_ns && work->bytes != UNKNOWN)
        bandwidth = cell_of(words("%s/s", size_text(capped_round(bytes_per_second(work))).text));
    table_row *row = table_add(table, 0, name);
    bool estimated = is_partly_estimated(work);
    SET_CELLS(row, count_text(work->count), size_text(work->bytes),
              marked_if(estimated, duration_text(work->total_ns)), marked_if(estimated, bandwidth),
              scaled_text(report, size_text(work->estimated_bytes)),
              scaled_text(report, duration_text(work->estimated_total_ns)));
}

static void print_transfers(const text_page *page) {
    text_table table = {
        .headers = {"kind", "count", "size", "time", "bandwidth", "whole run", "whole run"}};
    LIST_EACH(transfer, page->report->transfers) {
        phrase name = spaced(direction_name(transfer->direction));
        if (transfer->pageable == TAPE_PAGEABLE)
            add_words(&name, ", pageable");
        else if (transfer->pageable == TAPE_NOT_PAGEABLE && strstr(name.text, "host"))
            add_words(&name, ", pinned");
        add_transfer(&table, page->report, name.text, &transfer->work);
    }
    if (page->report->memsets.count)
        add_transfer(&table, page->report, "memset", &page->report->memsets);
    table_print(page->out, "Transfers", &table, 0);
}

static void print_syncs(const text_page *page) {
    text_table table = {.headers = {"call", "count", "total", "mean", "max"}};
    for (size_t i = 0; i < rows_shown(page, page->report->syncs.count); i++) {
        const report_sync *sync = &page->report->syncs.items[i];
        table_row *row = table_add(&table, 0, sync->call);
        SET_CELLS(row, (sync->lower_bound ? lower_bound_text : count_text)(sync->count),
                  duration_text(sync->total_ns), duration_text(sync->total_ns / sync->count),
                  duration_text(sync->max_ns));
    }
    table_print(page->out, "Waiting for the GPU", &table, page->report->syncs.count);
}

void print_gpu_work(const text_page *page) {
    print_devices(page);
    print_idle(page);
    print_kernels(page);
    print_transfers(page);
    print_syncs(page);
}
