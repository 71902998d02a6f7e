#include "output/bounds.h"

static const struct {
    const char *key, *brief, *meaning;
} verdicts[] = {
    [MEMORY_BOUND] = {"memory_bound", "memory",
                      "Memory-bound. Move fewer bytes: fuse it with its neighbours, use narrower "
                      "types, or coalesce its accesses."},
    [COMPUTE_BOUND] = {"compute_bound", "compute",
                       "Compute-bound. Do less arithmetic, or do it on the tensor cores in a lower "
                       "precision."},
    [NEITHER_BOUND] = {"neither", "neither",
                       "Bound by neither DRAM, instruction issue nor the tensor cores. It may wait "
                       "on latency, have too few blocks, or be held by a unit that is not sampled, "
                       "such as a cache or FP64: --pc-sampling shows where it stalls."},
    [MIXED_BOUND] = {"mixed", "mixed", "Its launches, or their phases, have different limits."},
    [TOO_FEW_SAMPLES] = {"too_few_samples", "few samples",
                         "No verdict: too little of it was sampled. Record for longer."},
    [TOO_SHORT] =
        {"too_short", "too short",
         "No verdict: it is too short to fill samples by itself. Lower --counters-period, "
         "or use --measure with --measure-by replay."},
    [OVERLAPPED] = {"overlapped", "overlapped",
                    "No verdict: other work ran beside it, and counters are the whole GPU's. "
                    "--measure with --measure-by replay runs it alone."},
    [CONTRADICTED] = {"contradicted", "no SM active",
                      "No verdict: the counters show no active SM while it ran. Either the GPU is "
                      "shared in time slices, or the samples' clock is off."},
    [NO_DRAM_COUNTER] =
        {"no_dram_counter", "not compute",
         "No verdict: it is not compute-bound, and this GPU has no counter for DRAM. "
         "--measure with --measure-by replay measures its caches."},
};

const char *verdict_name(bound_verdict verdict) {
    return verdicts[verdict].key;
}

static double own_share(const report_bound *bound) {
    return bound->sampled_ns > 0 ? bound->own_ns / bound->sampled_ns : NAN;
}

static quantity percent_text(const report_bound *bound, tape_metric_id metric) {
    return share_text(bound->percent[metric - FIRST_HARDWARE_METRIC] / 100);
}

static void add_row(text_table *table, int indent, const char *name, const report_bound *bound) {
    quantity verdict;
    snprintf(verdict.text, sizeof verdict.text, has_verdict(bound) ? "%s" : "(%s)",
             verdicts[bound->verdict].brief);
    SET_CELLS(table_add(table, indent, name), verdict, percent_text(bound, METRIC_DRAM_USE),
              percent_text(bound, METRIC_TENSOR_ACTIVE), percent_text(bound, METRIC_SM_ISSUE),
              percent_text(bound, METRIC_SM_ACTIVE),
              count_text(has_verdict(bound) ? bound->samples : UNKNOWN));
}

static text_table table_of(const char *subject) {
    return (text_table){
        .headers = {subject, "bound by", "DRAM", "tensor", "issue", "SMs active", "samples"}};
}

static void print_scope_bounds(const text_page *page) {
    text_table table = table_of("scope");
    size_t count = 0;
    LIST_EACH(bound, page->report->bounds.scopes) {
        if (!has_verdict(bound) || count++ >= page->top)
            continue;
        char *path = path_text(page->report, bound->path);
        add_row(&table, 0, path, bound);
        free(path);
    }
    table_print(page->out, "What limits the scopes, while the GPU is busy with them", &table,
                count);
}

void print_bounds(const text_page *page) {
    const report_bounds *bounds = &page->report->bounds;
    text_table table = table_of("kernel");
    bool all_judged = true;
    for (size_t i = 0; i < rows_shown(page, bounds->kernels.count); i++) {
        const report_bound *bound = &bounds->kernels.items[i];
        add_row(&table, 0, bound->name->short_name, bound);
        all_judged &= has_verdict(bound);
    }
    table_print(page->out,
                words("What limits the kernels (shares of peak, from counters sampled every %s)",
                      duration_text(bounds->period_ns).text)
                    .text,
                &table, bounds->kernels.count);
    if (!all_judged)
        print_line(page->out, 2, "In brackets: why there is no verdict. --kernel NAME says more.");
    print_scope_bounds(page);
}

static const report_bound *bound_of(const tape_report *report, const report_kernel *kernel) {
    LIST_EACH(bound, report->bounds.kernels)
        if (bound->name == kernel->name)
            return bound;
    return NULL;
}

void print_kernel_bound(const tape_report *report, const report_kernel *kernel, FILE *out) {
    const report_bound *bound = bound_of(report, kernel);
    if (!bound)
        return;
    print_heading(out, words("What limits it (from counters sampled every %s)",
                             duration_text(report->bounds.period_ns).text)
                           .text);
    print_line(out, 2, "%s", verdicts[bound->verdict].meaning);
    if (!has_verdict(bound))
        return;
    print_line(
        out, 2, "Of their peaks: DRAM %s, tensor cores %s, instruction issue %s, SMs active %s.",
        percent_text(bound, METRIC_DRAM_USE).text, percent_text(bound, METRIC_TENSOR_ACTIVE).text,
        percent_text(bound, METRIC_SM_ISSUE).text, percent_text(bound, METRIC_SM_ACTIVE).text);
    const int64_t *votes = bound->samples_by_verdict;
    print_line(
        out, 2,
        "It filled %s samples by itself, which hold %s of its sampled time: %s memory-bound, "
        "%s compute-bound, %s with no unit at %d%%.",
        count_text(bound->samples).text, share_text(own_share(bound)).text,
        count_text(votes[MEMORY_BOUND]).text, count_text(votes[COMPUTE_BOUND]).text,
        count_text(votes[NEITHER_BOUND]).text, LIMITING_PERCENT);
}

static json_t *json_bound(json_t *row, const report_bound *bound) {
    const char *key = verdicts[bound->verdict].key;
    json_t *percent = json_object(), *votes = json_object();
    for (int i = 0; i < HARDWARE_METRICS; i++)
        json_object_set_new(percent, tape_metrics[FIRST_HARDWARE_METRIC + i].name,
                            json_number(bound->percent[i]));
    for (int i = 0; i < SAMPLE_VERDICTS; i++)
        json_object_set_new(votes, verdicts[i].key, json_amount(bound->samples_by_verdict[i]));
    return JSON_WITH(row, {"verdict", json_text(has_verdict(bound) ? key : NULL)},
                     {"why_none", json_text(has_verdict(bound) ? NULL : key)},
                     {"samples", json_amount(bound->samples)}, {"samples_by_verdict", votes},
                     {"own_share", json_number(own_share(bound))}, {"percent", percent});
}

json_t *json_kernel_bound(const tape_report *report, const report_kernel *kernel) {
    const report_bound *bound = bound_of(report, kernel);
    return bound ? json_bound(NULL, bound) : json_null();
}

json_t *json_bounds(const tape_report *report) {
    const report_bounds *bounds = &report->bounds;
    if (!bounds->samples)
        return json_null();
    json_t *kernels = json_array(), *scopes = json_array();
    LIST_EACH(bound, bounds->kernels)
        json_array_append_new(
            kernels, json_bound(JSON_OBJECT({"name", json_text(bound->name->full)}), bound));
    LIST_EACH(bound, bounds->scopes)
        json_array_append_new(
            scopes, json_bound(JSON_OBJECT({"path", json_path(report, bound->path)}), bound));
    return JSON_OBJECT({"period_ns", json_amount(bounds->period_ns)},
                       {"samples", json_amount(bounds->samples)}, {"kernels", kernels},
                       {"scopes", scopes});
}
