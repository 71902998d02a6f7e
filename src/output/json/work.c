/* Where the time went: devices, kernels, transfers, scopes and other annotations. */
#include "output/occupancy.h"
#include "output/steps.h"

static json_t *device_row(const report_device *device) {
    return JSON_OBJECT(
        {"uuid", json_uuid(device)}, {"model", json_text(device->model)},
        {"label", json_text(device->label)}, {"busy_ns", json_amount(device->busy_ns)},
        {"span_ns", json_amount(device->span_ns)}, {"busy_exact", json_boolean(device->exact)},
        {"estimated_busy_ns", json_amount(device->estimated_busy_ns)});
}

static json_t *with_work(json_t *row, const report_work *work) {
    return JSON_WITH(row, {"count", json_amount(work->count)},
                     {"total_ns", json_amount(work->total_ns)},
                     {"traced_count", json_amount(work->traced_count)},
                     {"traced_ns", json_amount(smaller(work->traced_ns, work->total_ns))},
                     {"estimated_count", json_amount(work->estimated_count)},
                     {"estimated_total_ns", json_amount(work->estimated_total_ns)});
}

static json_t *with_bytes(json_t *row, const report_work *work) {
    return JSON_WITH(with_work(row, work), {"bytes", json_amount(work->bytes)},
                     {"bytes_per_second", json_number(bytes_per_second(work))},
                     {"estimated_bytes", json_amount(work->estimated_bytes)});
}

static json_t *extent_of(int64_t x, int64_t y, int64_t z) {
    return x > 0 ? json_pack("[III]", (json_int_t)x, (json_int_t)y, (json_int_t)z) : json_null();
}

static json_t *with_launch(json_t *row, const tape_kernel *launch) {
    bool known = tape_kernel_has_resources(launch);
    return JSON_WITH(
        row, {"grid", extent_of(launch->grid_x, launch->grid_y, launch->grid_z)},
        {"block", extent_of(launch->block_x, launch->block_y, launch->block_z)},
        {"registers", json_amount(known ? launch->registers : UNKNOWN)},
        {"static_shared", json_amount(known ? launch->static_shared : UNKNOWN)},
        {"dynamic_shared", json_amount(launch->grid_x > 0 ? launch->dynamic_shared : UNKNOWN)},
        {"local_per_thread", json_amount(known ? launch->local_per_thread : UNKNOWN)});
}

json_t *json_kernel(tape_report *report, const report_kernel *kernel) {
    const report_work *work = &kernel->work;
    json_t *row = JSON_OBJECT({"name", json_text(kernel->name->full)},
                              {"short_name", json_text(kernel->name->short_name)},
                              {"mangled", json_text(kernel->name->mangled)});
    row = JSON_WITH(
        with_work(row, work),
        {"share", json_number(work->count && report->kernel_ns
                                  ? (double)work->total_ns / (double)report->kernel_ns
                                  : NAN)},
        {"mean_ns", json_amount(work->count ? work->total_ns / work->count : UNKNOWN)},
        {"min_ns", json_amount(kernel->min_ns)}, {"max_ns", json_amount(kernel->max_ns)},
        {"in_graph", json_amount(kernel->in_graph)}, {"untimed", json_amount(kernel->untimed)},
        {"occupancy", json_occupancy(&kernel->occupancy)},
        {"lower_bound", json_boolean(kernel->lower_bound)});
    return with_launch(row, &kernel->launch);
}

static json_t *transfer_row(const report_transfer *transfer) {
    return with_bytes(JSON_OBJECT({"direction", json_text(direction_name(transfer->direction))},
                                  {"pageable", transfer->pageable == TAPE_MAYBE_PAGEABLE
                                                   ? json_null()
                                                   : json_boolean(transfer->pageable)}),
                      &transfer->work);
}

static json_t *sync_row(const report_sync *sync) {
    return JSON_OBJECT({"call", json_text(sync->call)}, {"count", json_amount(sync->count)},
                       {"total_ns", json_amount(sync->total_ns)},
                       {"max_ns", json_amount(sync->max_ns)},
                       {"lower_bound", json_boolean(sync->lower_bound)});
}

static json_t *with_style(json_t *row, const report_style *style) {
    return JSON_WITH(row, {"type", json_text(range_type_name(style->type))},
                     {"color", json_amount(style->color ? style->color : UNKNOWN)},
                     {"category", style->category ? json_integer(style->category) : json_null()},
                     {"category_name", json_text(style->category_name)},
                     {"payload", style->payload.count
                                     ? json_with_numbers(NULL, "count", &style->payload)
                                     : json_null()});
}

static json_t *named_row(tape_report *report, tape_ref path, int64_t count, bool lower_bound) {
    return JSON_OBJECT({"name", json_text(last_name_of(report, path))},
                       {"domain", json_text(domain_of(report, path))},
                       {"count", json_amount(count)}, {"lower_bound", json_boolean(lower_bound)});
}

static json_t *scope_row(tape_report *report, const report_scope *scope) {
    json_t *row = JSON_WITH(
        named_row(report, scope->path, scope->count, scope->lower_bound),
        {"path", json_path(report, scope->path)}, {"depth", json_amount(scope->depth)},
        {"overlapping", json_boolean(scope->overlapping)},
        {"unfinished", json_amount(scope->unfinished)}, {"total_ns", json_amount(scope->total_ns)},
        {"self_ns", json_amount(scope->self_ns)}, {"min_ns", json_amount(scope->min_ns)},
        {"max_ns", json_amount(scope->max_ns)}, {"p50_ns", json_amount(scope->p50_ns)},
        {"p99_ns", json_amount(scope->p99_ns)}, {"gpu_ns", json_amount(scope->gpu_ns)},
        {"gpu_self_ns", json_amount(scope->gpu_self_ns)},
        {"kernels", json_amount(scope->gpu_count)},
        {"traced_kernels", json_amount(scope->traced_gpu_count)},
        {"traced_gpu_ns", json_amount(scope->traced_gpu_ns)},
        {"estimated_gpu_ns", json_amount(scope->estimated_gpu_ns)});
    return with_style(row, scope->style);
}

static json_t *mark_row(tape_report *report, const report_mark *mark) {
    return with_style(named_row(report, mark->path, mark->count, mark->lower_bound), mark->style);
}

static json_t *counter_row(const report_counter *counter) {
    return json_with_numbers(JSON_OBJECT({"name", json_text(counter->name)},
                                         {"lower_bound", json_boolean(counter->lower_bound)}),
                             "count", &counter->values);
}

void json_write_work(json_page *page) {
    tape_report *report = page->report;
    JSON_ROWS(page, "devices", devices, device_row(item));
    JSON_ROWS(page, "kernels", kernels, json_kernel(report, item));
    JSON_ROWS(page, "transfers", transfers, transfer_row(item));
    json_write(page, "memsets", with_bytes(NULL, &page->report->memsets));
    JSON_ROWS(page, "syncs", syncs, sync_row(item));
    JSON_ROWS(page, "scopes", scopes, scope_row(report, item));
    json_write(page, "outside_scopes", with_work(NULL, &page->report->outside_scopes));
    JSON_ROWS(page, "marks", marks, mark_row(report, item));
    JSON_ROWS(page, "counters", counters, counter_row(item));
    json_write(page, "steps", json_steps(report));
}
