#include "output/diff/diff.h"
#include "output/steps.h"

static json_t *time_of(double ns) {
    return json_amount(isfinite(ns) ? capped_round(ns) : UNKNOWN);
}

static json_t *name_of(const tape_diff *diff, const diff_row *row) {
    if (row->kind == DIFF_KERNEL)
        return json_text(row->kernel->full);
    if (row->kind == DIFF_COPIES)
        return json_text(direction_name(row->direction));
    return json_path(diff->reports[RUN_A], row->path);
}

static json_t *row_of(const tape_diff *diff, const diff_row *row) {
    static const char *const kinds[] = {"step_time",  "mean_step_time", "tail_step_time",
                                        "gpu_time",   "kernel",         "copies",
                                        "scope_host", "scope_gpu"};
    return JSON_OBJECT(
        {"kind", json_text(kinds[row->kind])}, {"name", name_of(diff, row)},
        {"a_ns", time_of(row->ns[RUN_A])}, {"b_ns", time_of(row->ns[RUN_B])},
        {"a_calls", json_number(row->calls[RUN_A])}, {"b_calls", json_number(row->calls[RUN_B])},
        {"change", json_number(row->change)}, {"noise", json_number(row->margin)},
        {"verdict", json_text(change_name(row->verdict))},
        {"regressed", json_boolean(row->regressed)}, {"in_doubt", json_boolean(row->in_doubt)},
        {"a_estimated", json_boolean(row->estimated[RUN_A])},
        {"b_estimated", json_boolean(row->estimated[RUN_B])});
}

static json_t *run_of(const diff_page *page, int run) {
    const tape_report *report = page->diff->reports[run];
    const report_device *gpu = busiest_device(report);
    return JSON_OBJECT({"tape", json_text(page->tapes[run])},
                       {"command", json_text(command_of(report))},
                       {"gpu", json_text(gpu ? gpu->model : NULL)},
                       {"recorded_ns", json_amount(report->recorded_ns)},
                       {"steps", json_amount(page->diff->steps[run])},
                       {"step_source", json_text(step_source_name(report->steps.source))});
}

static json_t *note_of(const tape_diff *diff, const diff_caveat *caveat) {
    static const char *const kinds[] = {
        "other_shapes",   "other_gpu_model", "other_machine", "other_steps",
        "few_steps",      "slowdown",        "died",          "loss",
        "too_many_names", "traced_steps",    "other_tracing", "estimates",
        "size_cap",       "longer_warm_up"};
    static const char *const runs[] = {"a", "b", NULL};
    return JSON_OBJECT({"kind", json_text(kinds[caveat->kind])},
                       {"run", json_text(runs[caveat->run])},
                       {"text", json_text(caveat_sentence(diff, caveat).text)});
}

static void write_rows(json_page *json, const tape_diff *diff, const char *key, diff_kind first,
                       diff_kind last) {
    json_begin_rows(json, key);
    LIST_EACH(row, diff->rows)
        if (row->kind >= first && row->kind <= last)
            json_write_row(json, row_of(diff, row));
    json_end_rows(json);
}

void diff_write_json(const diff_page *page) {
    static const char *const verdicts[] = {"no_regression", "unclear", "regression",
                                           "different_jobs", "nothing_to_compare"};
    const tape_diff *diff = page->diff;
    json_page json = json_begin_page(diff->reports[RUN_A], page->out);
    json_write(&json, "verdict", json_text(verdicts[diff->verdict]));
    json_write(&json, "text", json_text(diff_verdict_sentence(diff).text));
    json_write(&json, "limit", json_number(diff->limit));
    json_write(&json, "per", json_text(diff->by_step ? "step" : "call"));
    json_write(&json, "a", run_of(page, RUN_A));
    json_write(&json, "b", run_of(page, RUN_B));
    json_begin_rows(&json, "notes");
    LIST_EACH(caveat, diff->caveats)
        json_write_row(&json, note_of(diff, caveat));
    json_end_rows(&json);
    write_rows(&json, diff, "overall", DIFF_STEP_TIME, DIFF_GPU_TIME);
    write_rows(&json, diff, "kernels", DIFF_KERNEL, DIFF_COPIES);
    write_rows(&json, diff, "scopes", DIFF_SCOPE_HOST, DIFF_SCOPE_GPU);
    json_end_page(&json);
}
