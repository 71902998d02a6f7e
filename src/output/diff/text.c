#include "output/diff/diff.h"
#include "output/steps.h"
#include "output/table.h"

enum { NAME_COLUMNS = 90 };

static void print_run(const diff_page *page, int run) {
    const tape_report *report = page->diff->reports[run];
    const report_device *gpu = busiest_device(report);
    phrase line = words("%c  %s: %s", "AB"[run], fitted(page->tapes[run], NAME_COLUMNS).text,
                        duration_text(report->recorded_ns).text);
    if (command_of(report))
        add_words(&line, " of %s", fitted(command_of(report), 60).text);
    if (gpu && gpu->model)
        add_words(&line, " on %s", fitted(gpu->model, 40).text);
    if (page->diff->by_step)
        add_words(&line, "; %s %s", counted(page->diff->steps[run], "step", "steps").text,
                  step_source_phrase(report).text);
    print_line(page->out, 0, "%s", line.text);
}

static quantity time_text(const diff_row *row, int run) {
    double ns = row->ns[run];
    return marked_if(row->estimated[run], duration_text(isfinite(ns) ? capped_round(ns) : UNKNOWN));
}

static quantity verdict_text(const diff_row *row) {
    static const quantity texts[] = {{"too few"}, {"in noise"}, {"slower"},
                                     {"faster"},  {"new"},      {"vanished"}};
    if (row->in_doubt && row->verdict != CHANGE_UNKNOWN)
        return (quantity){"CANNOT TELL"};
    return row->regressed ? (quantity){"REGRESSED"} : texts[row->verdict];
}

/* Only a number of calls that changed is worth a column. */
static quantity calls_text(const tape_diff *diff, const diff_row *row, int run) {
    bool same = diff->by_step && fabs(row->calls[RUN_B] / row->calls[RUN_A] - 1) < 0.02;
    return number_text(same || is_overall(row->kind) ? NAN : row->calls[run]);
}

typedef bool row_filter(const diff_row *row);

static void print_rows(const diff_page *page, const char *heading, const char *subject,
                       row_filter *wanted) {
    const tape_diff *diff = page->diff;
    text_table table = {
        .headers = {subject, "A", "B", "change", "noise", "verdict", "calls A", "calls B"}};
    size_t count = 0;
    LIST_EACH(row, diff->rows) {
        if (!wanted(row) || (count++ >= page->top && !is_overall(row->kind)))
            continue;
        table_row *line = table_add(&table, 0, diff_row_name(diff, row, NAME_COLUMNS).text);
        SET_CELLS(line, time_text(row, RUN_A), time_text(row, RUN_B), change_text(row->change),
                  share_text(row->margin), verdict_text(row), calls_text(diff, row, RUN_A),
                  calls_text(diff, row, RUN_B));
    }
    table_print(page->out, heading, &table, count > table.rows.count ? count : 0);
}

static bool is_in_both(const diff_row *row) {
    return row->verdict < CHANGE_NEW;
}

static bool is_whole(const diff_row *row) {
    return is_overall(row->kind);
}

static bool is_work(const diff_row *row) {
    return row->kind == DIFF_KERNEL || row->kind == DIFF_COPIES;
}

static bool is_common_work(const diff_row *row) {
    return is_work(row) && is_in_both(row);
}

static bool is_own_work(const diff_row *row) {
    return is_work(row) && !is_in_both(row);
}

static bool is_common_scope_gpu(const diff_row *row) {
    return row->kind == DIFF_SCOPE_GPU && is_in_both(row);
}

static bool is_common_scope(const diff_row *row) {
    return row->kind == DIFF_SCOPE_HOST && is_in_both(row);
}

static bool is_own_scope(const diff_row *row) {
    return row->kind == DIFF_SCOPE_HOST && !is_in_both(row);
}

static bool is_own_scope_gpu(const diff_row *row) {
    return row->kind == DIFF_SCOPE_GPU && !is_in_both(row);
}

void diff_write_text(const diff_page *page) {
    static const struct {
        const char *heading, *subject;
        row_filter *wanted;
    } lists[] = {
        {"Kernels and copies, time", "kernel", is_common_work},
        {"New and vanished kernels, time", "kernel", is_own_work},
        {"Scopes, GPU time", "scope", is_common_scope_gpu},
        {"Scopes, host time", "scope", is_common_scope},
        {"New and vanished scopes, GPU time", "scope", is_own_scope_gpu},
        {"New and vanished scopes, host time", "scope", is_own_scope},
    };
    const tape_diff *diff = page->diff;
    print_line(page->out, 0, "%s", diff_verdict_sentence(diff).text);
    fputc('\n', page->out);
    for (int run = 0; run < RUNS; run++)
        print_run(page, run);
    LIST_EACH(caveat, diff->caveats)
        print_line(page->out, 0, "Note: %s", caveat_sentence(diff, caveat).text);
    print_rows(page, diff->by_step ? "Overall, time a step" : "Overall, for the calls that A made",
               "", is_whole);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        print_rows(page, words("%s a %s", lists[i].heading, diff->by_step ? "step" : "call").text,
                   lists[i].subject, lists[i].wanted);
}
