#include "output/steps.h"

static json_t *part_row(const tape_report *report, const step_part *part) {
    json_t *name = part->kind == PART_SCOPE    ? json_path(report, part->path)
                   : part->kind == PART_KERNEL ? json_text(part->kernel->full)
                   : part->kind == PART_COPIES ? json_text(direction_name(part->direction))
                                               : json_text(part->call);
    return JSON_OBJECT({"kind", json_text(step_part_name(part->kind))}, {"name", name},
                       {"typical_ns", json_amount(part->typical_ns)},
                       {"ns", json_amount(part->ns)});
}

static json_t *with_growth(json_t *object, const tape_report *report, const step_growth *growth) {
    json_t *grown = json_array();
    for (size_t i = 0; i < growth->part_count; i++)
        json_array_append_new(grown, part_row(report, &growth->parts[i]));
    return JSON_WITH(object, {"grew", grown}, {"kernels", json_number(growth->kernels)},
                     {"typical_kernels", json_number(growth->typical_kernels)},
                     {"more_work", json_boolean(growth->more_work)},
                     {"catching_up", json_boolean(growth->catching_up)});
}

json_t *json_slow_step(tape_report *report, const void *subject) {
    const slow_step *slow = subject;
    return with_growth(JSON_OBJECT({"step", json_amount(slow->step.number)},
                                   {"from_ns", json_amount(slow->step.start)},
                                   {"to_ns", json_amount(slow->step.end)},
                                   {"ns", json_amount(step_ns(&slow->step))},
                                   {"typical_ns", json_amount(slow->typical_ns)}),
                       report, &slow->growth);
}

json_t *json_slowdown(tape_report *report, const void *subject) {
    const step_slowdown *slowdown = subject;
    return with_growth(JSON_OBJECT({"step", json_amount(slowdown->first.number)},
                                   {"last_step", json_amount(slowdown->last.number)},
                                   {"from_ns", json_amount(slowdown->first.start)},
                                   {"to_ns", json_amount(slowdown->last.end)},
                                   {"before_ns", json_amount(slowdown->before_ns)},
                                   {"after_ns", json_amount(slowdown->after_ns)},
                                   {"gradual", json_boolean(slowdown->gradual)},
                                   {"recovered", json_boolean(slowdown->recovered)}),
                       report, &slowdown->growth);
}

static json_t *steady_state(const report_steps *steps) {
    return JSON_OBJECT(
        {"count", json_amount(steps->steady_count)}, {"from_ns", json_amount(steps->steady_from)},
        {"to_ns", json_amount(steps->steady_to)}, {"mean_ns", json_amount(steps->steady_mean_ns)},
        {"typical_ns", json_amount(steps->typical_ns)},
        {"warm_up_steps", json_amount(steps->warm_up_count)},
        {"warm_up_ns", json_amount(steps->warm_up_ns)});
}

static json_t *slow_steps(tape_report *report) {
    const report_steps *steps = &report->steps;
    json_t *examined = json_array();
    for (size_t i = 0; i < steps->examined_count; i++)
        json_array_append_new(examined, json_slow_step(report, &steps->examined[i]));
    return JSON_OBJECT({"count", json_amount(steps->slow_count)},
                       {"excess_ns", json_amount(steps->slow_excess_ns)},
                       {"every", json_amount(steps->slow_period ? steps->slow_period : UNKNOWN)},
                       {"examined", examined});
}

static json_t *by_process(const report_steps *steps) {
    json_t *rows = json_array();
    LIST_EACH(each, steps->by_process)
        json_array_append_new(rows, JSON_OBJECT({"pid", json_pid(each->process)},
                                                {"rank", json_amount(each->process->rank)},
                                                {"host", json_text(each->process->host)},
                                                {"count", json_amount(each->count)},
                                                {"mean_ns", json_amount(each->mean_ns)},
                                                {"p50_ns", json_amount(each->p50_ns)},
                                                {"p99_ns", json_amount(each->p99_ns)}));
    return rows;
}

static json_t *evaluation_of(const evaluation_steps *steps) {
    if (!steps->count)
        return json_null();
    return JSON_OBJECT(
        {"count", json_amount(steps->count)}, {"mean_ns", json_amount(steps->mean_ns)},
        {"p50_ns", json_amount(steps->p50_ns)}, {"p99_ns", json_amount(steps->p99_ns)});
}

json_t *json_steps(tape_report *report) {
    const report_steps *steps = &report->steps;
    bool judged = steps->steady_count > 0;
    return JSON_OBJECT(
        {"count", json_amount(steps->count)},
        {"lower_bound", json_boolean(steps_are_lower_bound(report))},
        {"processes", json_amount(steps->processes)}, {"mean_ns", json_amount(steps->mean_ns)},
        {"p50_ns", json_amount(steps->p50_ns)}, {"p99_ns", json_amount(steps->p99_ns)},
        {"source", json_text(step_source_name(steps->source))},
        {"scope", json_path(report, steps->scope)},
        {"kernel", json_text(steps->kernel ? steps->kernel->full : NULL)},
        {"pid", json_pid(steps->process)},
        {"rank", json_amount(steps->process ? steps->process->rank : UNKNOWN)},
        {"by_process", report->explained ? by_process(steps) : json_null()},
        {"host_ran_ahead", judged ? json_boolean(steps->host_ran_ahead) : json_null()},
        {"validation", evaluation_of(&steps->evaluation)},
        {"steady", judged ? steady_state(steps) : json_null()},
        {"slow", judged ? slow_steps(report) : json_null()},
        {"slowdown",
         steps->slowdown.found ? json_slowdown(report, &steps->slowdown) : json_null()});
}
