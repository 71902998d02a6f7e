/* One binary's code of a kernel: its hottest lines, its annotated source and its disassembly. */
#include "output/samples.h"

#include "base/text.h"
#include "output/measures.h"
#include <inttypes.h>

/* Instructions with less of the samples are only in the disassembly. */
#define NOTABLE_SHARE 0.01
enum { SHARE_COLUMNS = 6, STALL_COLUMNS = 23, MAX_SHOWN_CALLERS = 3 };

typedef struct {
    const tape_report *report;
    const listing *code;
    FILE *out;
} code_page;

static const source_file *file_of(const listing *code, uint32_t file) {
    return &code->table.files.items[file];
}

static phrase place_of_line(const listing *code, const code_line *line) {
    return line_phrase(file_of(code, line->file)->path, line->number);
}

static quantity share_in(const listing *code, int64_t samples) {
    return samples ? share_text(ratio(samples, code->samples.total)) : (quantity){""};
}

static phrase callers_phrase(const listing *code, const line_row *row) {
    phrase result = {""};
    for (int depth = 0; (row = line_caller(&code->table, row)) && depth < MAX_INLINE_DEPTH; depth++)
        if (depth < MAX_SHOWN_CALLERS - 1 || !row->caller)
            add_words(&result, "%s %s", depth ? ", at" : " inlined at",
                      line_phrase(file_of(code, row->file)->path, row->line).text);
    return result;
}

static void print_hot_line(const code_page *page, const code_line *line) {
    const listing *code = page->code;
    const instruction *cause = line->hottest->waits_for;
    fprintf(page->out, "  %*s  %*s  %s%s\n", SHARE_COLUMNS, share_in(code, line->own.total).text,
            STALL_COLUMNS, stall_text(page->report, &line->own).text,
            place_of_line(code, line).text, callers_phrase(code, line->hottest->row).text);
    if (line->text)
        fprintf(page->out, "%10s%s\n", "", code_phrase(line->text, PAGE_COLUMNS - 10).text);
    if (cause && cause->line && cause->line != line)
        fprintf(page->out, "%10swaits for %s: %s\n", "", place_of_line(code, cause->line).text,
                code_phrase(cause->line->text ? cause->line->text : cause->text, 60).text);
}

static int by_samples(const void *left, const void *right) {
    const code_line *one = *(const code_line *const *)left;
    const code_line *other = *(const code_line *const *)right;
    int order = COMPARE(other->own.total, one->own.total);
    return order ? order : COMPARE(one, other);
}

static void print_hot_lines(const code_page *page, size_t top) {
    LIST(const code_line *) hot = {0};
    LIST_EACH(line, page->code->lines)
        if (line->own.total)
            *LIST_PUSH(hot) = line;
    LIST_SORT(hot, by_samples);
    if (hot.count)
        print_heading(page->out, "Hottest lines");
    for (size_t i = 0; i < hot.count && i < top; i++)
        if (!i || ratio(hot.items[i]->own.total, page->code->samples.total) >= NOTABLE_SHARE)
            print_hot_line(page, hot.items[i]);
    LIST_FREE(hot);
}

static void print_margin(const code_page *page, int64_t samples, quantity stall) {
    fprintf(page->out, "  %*s  %*s", SHARE_COLUMNS, share_in(page->code, samples).text,
            STALL_COLUMNS, stall.text);
}

static void print_instruction(const code_page *page, const instruction *one, int indent) {
    char *printable = text_printable(one->text ? one->text : "?");
    if (page->code->samples.total)
        print_margin(page, one->samples ? one->samples->total : 0,
                     one->samples ? stall_text(page->report, one->samples) : (quantity){""});
    if (page->code->is_measured)
        print_measure_columns(one->measured, page->out);
    fprintf(page->out, "%*s%06" PRIx64 "  %s", indent, "", one->offset, printable);
    if (one->target >= 0)
        fprintf(page->out, "  ; to %06" PRIx64, one->target);
    if (one->waits_for)
        fprintf(page->out, "  ; waits for %06" PRIx64, one->waits_for->offset);
    fputc('\n', page->out);
    free(printable);
}

static bool is_notable(const listing *code, const instruction *one) {
    return one->samples && ratio(one->samples->total, code->samples.total) >= NOTABLE_SHARE;
}

static void print_hot_instructions(const code_page *page) {
    bool any = false;
    LIST_EACH(one, page->code->instructions) {
        if (!one->text || !is_notable(page->code, one))
            continue;
        if (!any)
            print_heading(page->out, "Instructions with 1% of the samples or more");
        any = true;
        print_instruction(page, one, 2);
    }
}

/* With its indent, and with spaces for its tabs. */
static void print_text(const char *text, FILE *out) {
    int indent = 0;
    for (const char *next = text; *next == ' ' || *next == '\t'; next++)
        indent += indent < PAGE_COLUMNS ? (*next == '\t' ? 4 : 1) : 0;
    phrase code = code_phrase(text, 2 * PAGE_COLUMNS);
    fprintf(out, "%*s%s", *code.text ? indent + 2 : 0, "", code.text);
}

static void print_source_line(const code_page *page, const code_line *line) {
    const listing *code = page->code;
    bool only_calls = line->inclusive && !line->own.total;
    print_margin(page, line->inclusive,
                 only_calls ? (quantity){"in inlined code"} : stall_text(page->report, &line->own));
    fprintf(page->out, "  %5" PRId64, line->number);
    if (line->text)
        print_text(line->text, page->out);
    fputc('\n', page->out);
    if (line->hottest && is_notable(code, line->hottest))
        LIST_EACH(one, code->instructions)
            if (one->line == line && one->text && is_notable(code, one))
                print_instruction(page, one, 13);
}

static void print_file(const code_page *page, const code_line *first, const code_line *end) {
    const source_file *file = file_of(page->code, first->file);
    print_heading(
        page->out,
        words("Source: %s", fitted(file->found_at ? file->found_at : file->path, 400).text).text);
    if (source_remark(file->state))
        print_line(page->out, 2, "Note: %s.", source_remark(file->state));
    for (const code_line *line = first; line < end; line++) {
        if (line->text && line > first && line->number > line[-1].number + 1)
            fprintf(page->out, "%*s\n", SHARE_COLUMNS + STALL_COLUMNS + 11, "...");
        if (line->text || line->inclusive)
            print_source_line(page, line);
    }
}

static void print_source(const code_page *page) {
    const code_line *first = page->code->lines.items, *end = first + page->code->lines.count;
    for (const code_line *next = first; first < end; first = next) {
        bool sampled = false;
        for (; next < end && next->file == first->file; next++)
            sampled |= next->inclusive > 0;
        if (sampled)
            print_file(page, first, next);
    }
}

static void print_disassembly(const code_page *page) {
    const listing *code = page->code;
    const code_line *current = NULL;
    bool has_text = false;
    LIST_EACH(one, code->instructions)
        has_text |= one->text != NULL;
    phrase heading = words("%s", has_text || !code->samples.total ? "Disassembly" : "Instructions");
    if (code->target)
        add_words(&heading, " for %s", code->target);
    if (*code->binary.text)
        add_words(&heading, " (%s of %s)", size_text(code->code_bytes).text, code->binary.text);
    print_heading(page->out, heading.text);
    if (*code->problem.text)
        print_line(page->out, 2, "%s: %s.",
                   has_text              ? "Incomplete"
                   : code->samples.total ? "Only offsets"
                                         : "None",
                   code->problem.text);
    if (code->may_have_lines && !code->lines.count)
        print_line(page->out, 2, "It has no source lines: " NO_LINES_CURE ".");
    if (code->is_measured)
        print_line(page->out, 2, MEASURE_COLUMNS_LEGEND);
    LIST_EACH(one, code->instructions) {
        if (one->line && one->line != current)
            fprintf(page->out, "%*s; %s%s%s\n",
                    (code->samples.total ? SHARE_COLUMNS + STALL_COLUMNS + 6 : 2) +
                        (code->is_measured ? MEASURE_COLUMNS : 0),
                    "", place_of_line(code, one->line).text, one->line->text ? "  " : "",
                    code_phrase(one->line->text ? one->line->text : "", PAGE_COLUMNS).text);
        current = one->line;
        print_instruction(page, one, 2);
    }
}

void print_listing(const tape_report *report, const listing *code, size_t top, FILE *out) {
    code_page page = {report, code, out};
    if (code->lines.count) {
        print_hot_lines(&page, top);
        print_source(&page);
    } else {
        print_hot_instructions(&page);
    }
    print_disassembly(&page);
}
