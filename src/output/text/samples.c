#include "output/samples.h"

#include "base/text.h"
#include "output/report_output.h"
#include <inttypes.h>

#define LEADING_SHARE 0.05
enum { MAX_LEADING = 5, MAX_SAMPLE_ROWS = 10 };

phrase line_phrase(const char *path, int64_t line) {
    const char *slash = strrchr(path, '/');
    return words("%s:%" PRId64, fitted(slash ? slash + 1 : path, 40).text, line);
}

phrase code_phrase(const char *text, int columns) {
    phrase start = words("%.1000s", text + strspn(text, " \t"));
    for (char *tab = start.text; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    char *printable = text_printable(start.text);
    phrase result = columns_of(printable) <= columns
                        ? words("%s", printable)
                        : words("%.*s...", bytes_that_fit(printable, columns - 3), printable);
    free(printable);
    return result;
}

quantity stall_text(const tape_report *report, const stall_counts *counts) {
    quantity result = {""};
    int stall = stalls_in_order(counts).stalls[0];
    if (counts->total)
        snprintf(result.text, sizeof result.text, "%.24s %3.0f%%",
                 code_phrase(report->samples.stalls[stall], 18).text,
                 100 * ratio(counts->by_stall[stall], counts->total));
    return result;
}

void print_stalls(const tape_report *report, const stall_counts *counts, FILE *out) {
    stall_order order = stalls_in_order(counts);
    print_heading(out, words("What its warps were doing (%s)",
                             counted(counts->total, "sample", "samples").text)
                           .text);
    for (int i = 0; i < order.count && i < MAX_LEADING; i++) {
        double share = ratio(counts->by_stall[order.stalls[i]], counts->total);
        stall_words stall = words_for_stall(report->samples.stalls[order.stalls[i]]);
        if (i && share < LEADING_SHARE)
            break;
        print_line(out, 2, "%s %s: %s.", share_text(share).text, fitted(stall.name, 40).text,
                   stall.meaning);
        if (stall.cure)
            print_line(out, 6, "%s.", stall.cure);
    }
    if (counts->total < 100)
        print_line(out, 2, "So few samples say little: run longer, or lower --pc-period.");
}

static size_t rows_of(const text_page *page, size_t count) {
    return page->top == REPORT_DEFAULT_TOP && count > MAX_SAMPLE_ROWS ? MAX_SAMPLE_ROWS
                                                                      : rows_shown(page, count);
}

static table_row *add_row(const tape_report *report, text_table *table, const char *name,
                          const stall_counts *counts) {
    table_row *row = table_add(table, 0, name);
    SET_CELLS(row, count_text(counts->total),
              share_text(ratio(counts->total, report->samples.total)), stall_text(report, counts));
    return row;
}

static void print_kernels(const text_page *page) {
    const report_samples *samples = &page->report->samples;
    text_table table = {.headers = {"kernel", "samples", "share", "leading stall"}};
    for (size_t i = 0; i < rows_of(page, samples->kernels.count); i++)
        add_row(page->report, &table, samples->kernels.items[i].name->short_name,
                &samples->kernels.items[i].counts);
    table_print(page->out, "PC samples (--kernel NAME explains one, line by line)", &table,
                samples->kernels.count);
    if (samples->in_driver)
        print_line(page->out, 2, "%s were in the driver's own kernels.",
                   counted(samples->in_driver, "sample", "samples").text);
    if (samples->merged)
        print_line(page->out, 2, "%s of rare instructions were merged to fit --max-size.",
                   counted(samples->merged, "sample", "samples").text);
}

static void print_hot_lines(const text_page *page) {
    const report_samples *samples = &page->report->samples;
    text_table table = {.headers = {"line", "samples", "share", "leading stall"}};
    const hot_line *doubtful = NULL;
    for (size_t i = 0; i < rows_of(page, samples->hot_lines.count); i++) {
        const hot_line *line = &samples->hot_lines.items[i];
        phrase name =
            words("%s in %s", line_phrase(line->file, line->line).text, line->kernel->short_name);
        table_remark(add_row(page->report, &table, name.text, &line->counts),
                     line->text ? code_phrase(line->text, PAGE_COLUMNS - 6).text : "");
        doubtful = !doubtful && source_remark(line->state) ? line : doubtful;
    }
    table_print(page->out, "Hottest lines", &table, table.rows.count);
    if (doubtful)
        print_line(page->out, 2, "%s: %s.", fitted(doubtful->file, 200).text,
                   source_remark(doubtful->state));
    if (samples->without_lines)
        print_line(page->out, 2, "%s of the samples have no source line: " NO_LINES_CURE ".",
                   share_text(ratio(samples->without_lines, samples->total)).text);
}

static void print_regions(const text_page *page) {
    const report_samples *samples = &page->report->samples;
    text_table table = {.headers = {"region", "samples", "share", "leading stall"}};
    for (size_t i = 0; i < rows_shown(page, samples->regions.count); i++)
        add_row(page->report, &table, samples->regions.items[i].name,
                &samples->regions.items[i].counts);
    table_print(page->out, "PC samples by innermost region", &table, samples->regions.count);
}

void print_samples(const text_page *page) {
    print_kernels(page);
    print_hot_lines(page);
    print_regions(page);
}
