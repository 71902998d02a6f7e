/* Processes, and what they were doing. */
#include "output/json/values.h"

static json_t *end_of(tape_life life) {
    return JSON_OBJECT(
        {"kind", json_text(end_name(life.end))},
        {"code", end_has_code(life.end) ? json_integer(life.code) : json_null()},
        {"signal", json_text(life.end == TAPE_SIGNALLED ? signal_name(life.code).text : NULL)},
        {"out_of_memory", json_boolean(life.out_of_memory)},
        {"replaced_by_exec", json_boolean(life.end == TAPE_EXECED)},
        {"stopped_recording", json_boolean(life.end == TAPE_STOPPED)},
        {"lost_sight", json_boolean(life.end == TAPE_LOST_SIGHT)});
}

static json_t *process_row(const report_process *process) {
    return JSON_OBJECT({"pid", json_pid(process)}, {"rank", json_amount(process->rank)},
                       {"host", json_text(process->host)}, {"command", json_text(process->command)},
                       {"start_ns", json_amount(process->started_at)},
                       {"end_ns", json_amount(process->ended_at)},
                       {"end", end_of(ending_of(process))});
}

static json_t *event_row(tape_report *report, const report_item *item) {
    return JSON_OBJECT(
        {"pid", json_pid(item->process)},
        {"host", json_text(item->process ? item->process->host : NULL)},
        {"thread", json_amount(item->tid)}, {"thread_name", json_text(item->thread_name)},
        {"scope", json_path(report, item->path)}, {"start_ns", json_amount(item->start)});
}

static json_t *span_row(tape_report *report, const report_item *item) {
    return JSON_WITH(event_row(report, item), {"age_ns", json_amount(item->end - item->start)});
}

static json_t *with_stream(json_t *row, const report_item *item) {
    return JSON_WITH(row, {"device", json_uuid(item->device)},
                     {"stream", json_amount(item->stream)},
                     {"stream_name", json_text(item->stream_name)});
}

static json_t *with_kernel(json_t *row, const report_item *item, int64_t state) {
    return JSON_WITH(with_stream(row, item),
                     {"name", json_text(item->name ? item->name->full : NULL)},
                     {"short_name", json_text(item->name ? item->name->short_name : NULL)},
                     {"certainty", json_text(launch_state_name(state))});
}

static json_t *open_scope_row(tape_report *report, const report_item *scope) {
    return JSON_WITH(span_row(report, scope),
                     {"domain", json_text(scope->path ? domain_of(report, scope->path) : NULL)});
}

static json_t *wait_row(tape_report *report, const report_item *wait) {
    return JSON_WITH(with_stream(span_row(report, wait), wait), {"call", json_text(wait->call)});
}

static json_t *launch_row(tape_report *report, const report_item *item) {
    const tape_launch *launch = item->fields;
    return JSON_WITH(with_kernel(event_row(report, item), item, launch->state),
                     {"is_kernel", json_boolean(launch->is_kernel)},
                     {"suspect", json_boolean(launch->suspect)});
}

json_t *json_hang(tape_report *report, const void *subject) {
    const report_item *item = subject;
    const tape_hang *hang = item->fields;
    json_t *suspects = json_array();
    LIST_EACH(launch, report->hang_suspects)
        if (is_hang_suspect_of(report, launch, item))
            json_array_append_new(suspects, launch_row(report, launch));
    return JSON_WITH(
        with_kernel(span_row(report, item), item, hang->state), {"call", json_text(item->call)},
        {"thread_scope", json_path(report, hang->waiter_path)}, {"suspects", suspects},
        {"suspect_count", hang->suspects > 0 ? json_integer(hang->suspects) : json_null()});
}

json_t *json_fault(tape_report *report, const void *subject) {
    const report_item *item = subject;
    const tape_fault *fault = item->fields;
    json_t *suspects = json_array();
    LIST_EACH(launch, report->launches)
        if (is_suspect_of(launch, item))
            json_array_append_new(suspects, launch_row(report, launch));
    return JSON_WITH(event_row(report, item),
                     {"error", json_text(report_text_of(report, fault->error))},
                     {"code", json_integer(fault->code)}, {"call", json_text(item->call)},
                     {"suspects", suspects});
}

static json_t *trigger_row(tape_report *report, const report_item *item) {
    const tape_trigger *trigger = item->fields;
    return JSON_WITH(event_row(report, item),
                     {"rule", json_text(report_text_of(report, trigger->rule))},
                     {"duration_ns", json_amount(item->end - item->start)},
                     {"limit_ns", json_amount(item->value)},
                     {"snapshot", json_text(report_text_of(report, trigger->snapshot))});
}

static json_t *omission_row(const report_omission *omission) {
    return JSON_OBJECT(
        {"kind", json_text(tape_kinds[omission->kind].name)}, {"pid", json_pid(omission->process)},
        {"device", json_uuid(omission->device)}, {"stream", json_amount(omission->stream)},
        {"count", json_amount(omission->count)},
        {"end", omission->kind == TAPE_LIFE ? end_of(omission->ending) : json_null()});
}

static json_t *label_row(tape_report *report, const report_item *item) {
    static const char *const targets[] = {"thread", "stream",  "device",
                                          "event",  "context", "category"};
    const tape_label *label = item->fields;
    return JSON_OBJECT(
        {"target",
         json_text((uint64_t)label->target < COUNT_OF(targets) ? targets[label->target] : NULL)},
        {"name", json_text(report_text_of(report, label->name))}, {"id", json_integer(label->id)},
        {"pid", json_pid(item->process)}, {"device", json_uuid(item->device)},
        {"domain", json_text(report_text_of(report, label->domain))});
}

json_t *json_death(tape_report *report, const void *process) {
    (void)report;
    return process_row(process);
}

static void write_in_flight(json_page *page) {
    json_begin_rows(page, "in_flight");
    LIST_EACH(launch, page->report->launches)
        if (!launch_finished(((const tape_launch *)launch->fields)->state))
            json_write_row(page, launch_row(page->report, launch));
    json_end_rows(page);
}

void json_write_endings(json_page *page) {
    tape_report *report = page->report;
    JSON_ROWS(page, "processes", processes, process_row(item));
    json_write_findings(page);
    JSON_ROWS(page, "open_scopes", open_scopes, open_scope_row(report, item));
    JSON_ROWS(page, "waits", waits, wait_row(report, item));
    write_in_flight(page);
    JSON_ROWS(page, "last_launches", launches, launch_row(report, item));
    JSON_ROWS(page, "triggers", triggers, trigger_row(report, item));
    JSON_ROWS(page, "omitted", omissions, omission_row(item));
    JSON_ROWS(page, "labels", labels, label_row(report, item));
}
