/* Scopes, ranges, marks and counters. */
#include "output/text/sections.h"
#include <inttypes.h>

static void add_clause(phrase *remark, phrase clause) {
    add_words(remark, "%s%s", *remark->text ? ", " : "", clause.text);
}

static phrase style_remark(const report_style *style, int64_t unfinished) {
    phrase remark = {""};
    if (unfinished)
        add_clause(&remark, words("%s unfinished", count_text(unfinished).text));
    if (style->type)
        add_clause(&remark, words("%s range", range_type_name(style->type)));
    if (style->category_name)
        add_clause(&remark, words("category %s", fitted(style->category_name, 40).text));
    else if (style->category)
        add_clause(&remark, words("category %" PRId64, style->category));
    if (style->color)
        add_clause(&remark, words("colour %s", color_text(style->color).text));
    if (style->payload.count)
        add_clause(&remark,
                   words("payload %s on average (%s to %s)", number_text(style->payload.mean).text,
                         number_text(style->payload.min).text,
                         number_text(style->payload.max).text));
    return remark;
}

static table_row *add_named(text_table *table, const tape_report *report, tape_ref path,
                            int indent) {
    const char *domain = domain_of(report, path);
    if (!domain || !*domain)
        return table_add(table, indent, last_name_of(report, path));
    return table_add(
        table, indent,
        words("%s [%s]", fitted(last_name_of(report, path), 60).text, fitted(domain, 30).text)
            .text);
}

static void add_scope(text_table *table, const tape_report *report, const report_scope *scope) {
    bool ran = scope->count > 0;
    table_row *row = add_named(table, report, scope->path, 2 * (int)scope->depth);
    SET_CELLS(row, count_text(ran ? scope->count : UNKNOWN),
              duration_text(ran ? scope->total_ns : UNKNOWN),
              duration_text(ran && !scope->overlapping ? scope->self_ns : UNKNOWN),
              duration_text(scope->p50_ns), duration_text(scope->p99_ns),
              marked_if(has_estimated_gpu_time(scope), duration_text(scope->gpu_ns)),
              marked_if(scope->self_is_estimated, duration_text(scope->gpu_self_ns)),
              count_text(scope->gpu_count),
              scaled_text(report, duration_text(scope->estimated_gpu_ns)));
    if (scope->lower_bound)
        row->cells[0] = lower_bound_text(scope->count);
    table_remark(row, style_remark(scope->style, scope->unfinished).text);
}

static void print_tree(const text_page *page) {
    tape_report *report = page->report;
    text_table tree = {.headers = {"scope", "count", "CPU", "self", "p50", "p99", "GPU", "GPU self",
                                   "GPU ops", "whole run"}};
    text_table ranges = {.headers = {"range", "count", "total", "", "p50", "p99"}};
    size_t range_count = 0;
    LIST_EACH(scope, report->scopes) {
        if (scope->overlapping ? range_count++ < page->top : scope->rank < page->top)
            add_scope(scope->overlapping ? &ranges : &tree, report, scope);
    }
    bool has_gpu = false;
    LIST_EACH(scope, report->scopes)
        has_gpu |= scope->gpu_ns != UNKNOWN;
    table_print(page->out,
                words("Scopes (%sself: without the scopes inside)",
                      has_gpu ? "GPU: the work launched in it; " : "")
                    .text,
                &tree, report->scopes.count - range_count);
    const report_work *outside = &report->outside_scopes;
    if (outside->count && report->scopes.count > range_count)
        print_line(page->out, 2, "outside any scope: %s of GPU time in %s%s%s",
                   marked_if(is_partly_estimated(outside), duration_text(outside->total_ns)).text,
                   counted(outside->count, "operation", "operations").text,
                   report->budget_mode ? ", whole run " : "",
                   scaled_text(report, duration_text(outside->estimated_total_ns)).text);
    table_print(page->out, "Ranges (these may overlap)", &ranges, range_count);
}

static void print_marks(const text_page *page) {
    text_table table = {.headers = {"mark", "count"}};
    for (size_t i = 0; i < rows_shown(page, page->report->marks.count); i++) {
        const report_mark *mark = &page->report->marks.items[i];
        table_row *row = add_named(&table, page->report, mark->path, 0);
        SET_CELLS(row, (mark->lower_bound ? lower_bound_text : count_text)(mark->count));
        table_remark(row, style_remark(mark->style, 0).text);
    }
    table_print(page->out, "Marks", &table, page->report->marks.count);
}

static void print_counters(const text_page *page) {
    text_table table = {.headers = {"counter", "count", "last", "min", "mean", "max"}};
    for (size_t i = 0; i < rows_shown(page, page->report->counters.count); i++) {
        const report_counter *counter = &page->report->counters.items[i];
        const report_numbers *values = &counter->values;
        table_row *row = table_add(&table, 0, counter->name);
        SET_CELLS(row, (counter->lower_bound ? lower_bound_text : count_text)(values->count),
                  number_text(values->last), number_text(values->min), number_text(values->mean),
                  number_text(values->max));
    }
    table_print(page->out, "Counters", &table, page->report->counters.count);
}

void print_scopes(const text_page *page) {
    print_tree(page);
    print_marks(page);
    print_counters(page);
}
