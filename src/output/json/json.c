/* The JSON report: its period, system metrics and what was lost. */
#include "output/bounds.h"
#include "output/json/values.h"
#include "output/memory.h"
#include "output/ranks/words.h"
#include "output/report_output.h"
#include "output/samples.h"

static json_t *metric_row(const report_metric *metric) {
    static const char *const units[] = {"percent", "bytes",     "celsius",
                                        "watts",   "megahertz", "bits"};
    json_t *row =
        JSON_OBJECT({"name", json_text(tape_metrics[metric->id].name)},
                    {"host", json_text(metric->host)}, {"device", json_uuid(metric->device)},
                    {"pid", json_pid(metric->process)}, {"index", json_amount(metric->core)},
                    {"unit", json_text(units[tape_metrics[metric->id].unit])});
    return json_with_numbers(row, "samples", &metric->values);
}

json_t *json_throttle(tape_report *report, const void *subject) {
    (void)report;
    const report_throttle *throttle = subject;
    return JSON_OBJECT({"device", json_uuid(throttle->device)},
                       {"reason", json_text(throttle_name(throttle->reason))},
                       {"samples", json_amount(throttle->samples)},
                       {"share", json_number(throttle->share)});
}

static json_t *loss_of(tape_report *report) {
    json_t *dropped = json_array();
    LIST_EACH(loss, report->losses)
        json_array_append_new(
            dropped,
            JSON_OBJECT({"what", json_text(loss->what)}, {"cause", json_text(loss->cause)},
                        {"pid", json_pid(loss->process)}, {"count", json_amount(loss->count)},
                        {"from_ns", json_amount(loss->from)}, {"to_ns", json_amount(loss->to)}));
    json_t *damaged = json_array();
    LIST_EACH(damage, report->damage)
        json_array_append_new(damaged, JSON_OBJECT({"file", json_text(damage->file)},
                                                   {"cause", json_text(damage->cause)}));
    return JSON_OBJECT({"dropped_events", json_amount(report->dropped_events)},
                       {"damaged_segments", json_amount((int64_t)report->damage.count)},
                       {"untimed_kernels", json_amount(report->untimed - report->untraced)},
                       {"dropped", dropped}, {"damaged", damaged});
}

static json_t *misuse_row(const report_remark *misuse) {
    return JSON_OBJECT({"what", json_text(misuse->text)}, {"count", json_amount(misuse->count)});
}

static json_t *gap_row(const report_gap *gap) {
    return JSON_OBJECT({"reason", json_text(gap_reason_name(gap->reason))},
                       {"count", json_amount(gap->count)}, {"total_ns", json_amount(gap->total_ns)},
                       {"kernels", json_amount(gap->kernels)}, {"from_ns", json_amount(gap->from)},
                       {"to_ns", json_amount(gap->to)});
}

static json_t *cost_of(const tape_report *report) {
    static const char *const parts[REPORT_COST_PARTS] = {"job", "probe", "recorder"};
    json_t *cost = json_object();
    for (int part = 0; part < REPORT_COST_PARTS; part++)
        json_object_set_new(cost, parts[part],
                            JSON_OBJECT({"ns", json_amount(report->cost[part].ns)},
                                        {"share", json_number(report->cost[part].share)}));
    static const char *const bases[] = {NULL, "step", "gpu_work"};
    const report_overhead *overhead = &report->overhead;
    JSON_WITH(json_object_get(cost, parts[TAPE_COST_JOB]),
              {"step_share", json_number(overhead->basis ? overhead->share : NAN)},
              {"step_ns", json_amount(overhead->basis ? overhead->step_ns : UNKNOWN)},
              {"step_basis", json_text(bases[overhead->basis])});
    return cost;
}

static json_t *windows_of(const report_windows *windows) {
    json_t *by_reason = json_object();
    for (int reason = 0; reason < WINDOW_REASONS; reason++)
        json_object_set_new(
            by_reason, window_reason_name(reason),
            JSON_OBJECT({"count", json_amount(windows->by_reason[reason].count)},
                        {"total_ns", json_amount(windows->by_reason[reason].total_ns)}));
    return JSON_OBJECT(
        {"count", json_amount(windows->count)}, {"total_ns", json_amount(windows->total_ns)},
        {"overhead_ns", json_amount(windows->overhead_ns)},
        {"longest_hold_ns", json_amount(windows->longest_hold_ns)}, {"by_reason", by_reason});
}

static json_t *budget_of(const tape_report *report) {
    if (!report->budget_mode && !report->has_estimates)
        return json_null();
    return JSON_OBJECT(
        {"traced_time_share", json_number(report->traced_time_share)},
        {"traced_kernel_share", json_number(report->traced_kernel_share)},
        {"untraced_kernels", json_amount(report->untraced)},
        {"windows", report->has_estimates ? windows_of(&report->windows) : json_null()});
}

static void write_period(json_page *page) {
    const tape_report *report = page->report;
    json_write(page, "start",
               JSON_OBJECT({"epoch_ns", json_amount(report->start_epoch_ns)},
                           {"uptime_ns", json_amount(report->start_uptime_ns)},
                           {"show_uptime", json_boolean(report->show_uptime)}));
    json_write(page, "duration_ns", json_amount(report->length_ns));
    json_write(
        page, "window",
        JSON_OBJECT({"from_ns", json_amount(report->from)}, {"to_ns", json_amount(report->to)}));
    json_write(page, "budget", budget_of(report));
}

static void write_trust(json_page *page) {
    tape_report *report = page->report;
    json_write(page, "loss", loss_of(report));
    JSON_ROWS(page, "misuse", misuse, misuse_row(item));
    JSON_ROWS(page, "notes", notes, json_text(item->text));
    JSON_ROWS(page, "gaps", gaps, gap_row(item));
    json_write(page, "detail",
               JSON_OBJECT({"from_ns", json_amount(report->detail_from)},
                           {"to_ns", json_amount(report->length_ns)},
                           {"summarized", json_boolean(report->summarized)},
                           {"totals_left_out", json_boolean(report->totals_left_out)}));
    json_write(page, "cost", cost_of(report));
}

void report_write_json(tape_report *report, FILE *out) {
    json_page page = json_begin_page(report, out);
    write_period(&page);
    json_write_endings(&page);
    json_write_work(&page);
    json_write_samples(&page);
    json_write_idle(&page);
    json_write_memory(&page);
    json_write(&page, "bounds", json_bounds(report));
    json_write_pipelines(&page);
    json_write_ranks(&page);
    JSON_ROWS(&page, "metrics", metrics, metric_row(item));
    JSON_ROWS(&page, "throttling", throttles, json_throttle(report, item));
    write_trust(&page);
    json_end_page(&page);
}
