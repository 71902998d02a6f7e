#include "output/samples.h"

#include "output/measures.h"

json_t *json_problem(const failure *problem) {
    return json_text(*problem->text ? problem->text : NULL);
}

static json_t *json_stalls(const tape_report *report, const stall_counts *counts, bool explained) {
    json_t *stalls = json_array();
    stall_order order = counts ? stalls_in_order(counts) : (stall_order){0};
    for (int i = 0; i < order.count; i++) {
        stall_words stall = words_for_stall(report->samples.stalls[order.stalls[i]]);
        json_t *row = JSON_OBJECT({"reason", json_text(stall.name)},
                                  {"samples", json_amount(counts->by_stall[order.stalls[i]])});
        if (explained)
            JSON_WITH(row, {"meaning", json_text(stall.meaning)}, {"cure", json_text(stall.cure)});
        json_array_append_new(stalls, row);
    }
    return stalls;
}

static json_t *with_counts(json_t *row, const tape_report *report, const stall_counts *counts,
                           bool explained) {
    return JSON_WITH(row, {"samples", json_amount(counts->total)},
                     {"share", json_number(ratio(counts->total, report->samples.total))},
                     {"leading_stall", json_text(leading_stall(report, counts))},
                     {"stalls", json_stalls(report, counts, explained)});
}

static json_t *named(const kernel_name *name) {
    return JSON_OBJECT({"short_name", json_text(name->short_name)},
                       {"mangled", json_text(name->mangled)});
}

json_t *json_kernel_samples(const tape_report *report, const sampled_kernel *kernel) {
    return kernel ? with_counts(named(kernel->name), report, &kernel->counts, true) : json_null();
}

static json_t *json_hot_line(const tape_report *report, const hot_line *line) {
    json_t *row = JSON_WITH(named(line->kernel), {"file", json_text(line->file)},
                            {"line", json_amount(line->line)}, {"text", json_text(line->text)},
                            {"source", json_text(source_state_name(line->state))});
    return with_counts(row, report, &line->counts, false);
}

void json_write_samples(json_page *page) {
    const tape_report *report = page->report;
    const report_samples *samples = &report->samples;
    if (!samples->total)
        return json_write(page, "pc_samples", json_null());
    json_t *kernels = json_array(), *lines = json_array(), *regions = json_array();
    LIST_EACH(kernel, samples->kernels)
        json_array_append_new(kernels,
                              with_counts(named(kernel->name), report, &kernel->counts, false));
    LIST_EACH(line, samples->hot_lines)
        json_array_append_new(lines, json_hot_line(report, line));
    LIST_EACH(region, samples->regions)
        json_array_append_new(regions, with_counts(JSON_OBJECT({"name", json_text(region->name)}),
                                                   report, &region->counts, false));
    json_write(page, "pc_samples",
               JSON_OBJECT({"total", json_amount(samples->total)},
                           {"in_driver", json_amount(samples->in_driver)},
                           {"merged", json_amount(samples->merged)},
                           {"without_lines",
                            json_amount(report->explained ? samples->without_lines : UNKNOWN)},
                           {"kernels", kernels}, {"lines", lines}, {"regions", regions}));
}

/* Its own line, then those that this was inlined at. */
static json_t *json_places(const listing *code, const line_row *row) {
    json_t *places = json_array();
    for (int depth = 0; row && depth < MAX_INLINE_DEPTH; depth++) {
        json_array_append_new(places, JSON_OBJECT({"file", json_amount(row->file)},
                                                  {"line", json_amount(row->line)}));
        row = line_caller(&code->table, row);
    }
    return places;
}

static json_t *json_instruction(const tape_report *report, const listing *code,
                                const instruction *one) {
    json_t *row = JSON_OBJECT({"offset", json_amount(one->offset)}, {"text", json_text(one->text)},
                              {"branch_to", json_amount(one->target)});
    if (code->may_have_lines)
        JSON_WITH(row, {"places", json_places(code, one->row)});
    if (code->is_measured)
        JSON_WITH(row, {"measured", json_instruction_counts(one->measured)});
    if (code->samples.total)
        JSON_WITH(row, {"samples", json_amount(one->samples ? one->samples->total : 0)},
                  {"stalls", json_stalls(report, one->samples, false)},
                  {"waits_for", json_amount(one->waits_for ? one->waits_for->offset : UNKNOWN)});
    return row;
}

static json_t *json_line(const tape_report *report, const listing *code, const code_line *line) {
    const instruction *cause = line->hottest ? line->hottest->waits_for : NULL;
    json_t *row = JSON_OBJECT({"line", json_amount(line->number)}, {"text", json_text(line->text)});
    if (!code->samples.total)
        return row;
    return JSON_WITH(row, {"samples", json_amount(line->own.total)},
                     {"with_inlined", json_amount(line->inclusive)},
                     {"stalls", json_stalls(report, &line->own, false)},
                     {"waits_for", cause && cause->line
                                       ? JSON_OBJECT({"file", json_amount(cause->line->file)},
                                                     {"line", json_amount(cause->line->number)})
                                       : json_null()});
}

static json_t *json_files(const tape_report *report, const listing *code) {
    json_t *files = json_array();
    LIST_EACH(file, code->table.files)
        json_array_append_new(
            files, JSON_OBJECT(
                       {"path", json_text(file->path)}, {"found_at", json_text(file->found_at)},
                       {"source", json_text(source_state_name(file->state))},
                       {"remark", json_text(source_remark(file->state))}, {"lines", json_array()}));
    LIST_EACH(line, code->lines)
        json_array_append_new(json_object_get(json_array_get(files, line->file), "lines"),
                              json_line(report, code, line));
    return files;
}

json_t *json_listing(const tape_report *report, const listing *code, int64_t least) {
    json_t *instructions = json_array();
    LIST_EACH(one, code->instructions)
        if ((one->samples ? one->samples->total : 0) >= least)
            json_array_append_new(instructions, json_instruction(report, code, one));
    bool lacks_lines = code->may_have_lines && !code->lines.count;
    return JSON_OBJECT(
        {"binary", json_text(*code->binary.text ? code->binary.text : NULL)},
        {"target", json_text(code->target)}, {"code_bytes", json_amount(code->code_bytes)},
        {"problem", json_problem(&code->problem)},
        {"no_lines", json_text(lacks_lines ? NO_LINES_CURE : NULL)},
        {"samples", json_amount(code->samples.total ? code->samples.total : UNKNOWN)},
        {"files", json_files(report, code)}, {"instructions", instructions});
}
