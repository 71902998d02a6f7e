/* An answer for people. The first rows set the widths. */
#include "base/memory.h"
#include "base/text.h"
#include "output/layout.h"
#include "output/sql/answer_output.h"
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

enum { MEASURED_ROWS = 1000, GAP = 2, NARROWEST_CUT = 28, WIDEST_CELL = 400 };

typedef struct {
    answer_shape shape;
    FILE *out;
    int room; /* the terminal's columns; 0 elsewhere, where nothing is cut */
    int *widths;
    LIST(char *) cells; /* printable; the names come first */
} sheet;

static int room_in(FILE *out) {
    struct winsize size = {0};
    if (!isatty(fileno(out)))
        return 0;
    return !ioctl(fileno(out), TIOCGWINSZ, &size) && size.ws_col ? size.ws_col : PAGE_COLUMNS;
}

static void keep_cell(sheet *self, const char *cell) {
    *LIST_PUSH(self->cells) = text_printable(cell ? cell : "NULL");
}

static void forget_cells(sheet *self) {
    LIST_EACH(cell, self->cells)
        free(*cell);
    self->cells.count = 0;
}

static bool keep_row(sheet *self, sql_answer *answer) {
    const char *const *cells = answer_next(answer);
    for (size_t i = 0; cells && i < self->shape.count; i++)
        keep_cell(self, cells[i]);
    return cells;
}

static bool is_number(const sheet *self, size_t column) {
    return self->shape.columns[column].kind == ANSWER_NUMBER;
}

/* Narrows the widest texts. False if the rows still do not fit. */
static bool choose_widths(sheet *self) {
    size_t count = self->shape.count;
    for (size_t i = 0; i < self->cells.count; i++) {
        int width = columns_of(self->cells.items[i]);
        self->widths[i % count] = MAX(self->widths[i % count], MIN(width, WIDEST_CELL));
    }
    for (int limit = WIDEST_CELL; self->room && limit >= NARROWEST_CUT; limit--) {
        int used = -GAP;
        for (size_t i = 0; i < count; i++) {
            self->widths[i] = is_number(self, i) ? self->widths[i] : MIN(self->widths[i], limit);
            used += GAP + self->widths[i];
        }
        if (used <= self->room)
            return true;
    }
    return !self->room;
}

static void print_row(const sheet *self, char *const *cells) {
    for (size_t i = 0; i < self->shape.count; i++) {
        phrase cut = self->room ? fitted(cells[i], self->widths[i]) : (phrase){""};
        const char *text = self->room ? cut.text : cells[i];
        int padding = MAX(self->widths[i] - columns_of(text), 0);
        bool last = i + 1 == self->shape.count;
        if (is_number(self, i))
            fprintf(self->out, "%*s%s%*s", padding, "", text, last ? 0 : GAP, "");
        else
            fprintf(self->out, "%s%*s", text, last ? 0 : padding + GAP, "");
    }
    fputc('\n', self->out);
}

static void print_rule(const sheet *self) {
    for (size_t i = 0; i < self->shape.count; i++) {
        for (int dash = 0; dash < self->widths[i]; dash++)
            fputc('-', self->out);
        fprintf(self->out, i + 1 < self->shape.count ? "  " : "\n");
    }
}

static void print_rows(const sheet *self) {
    print_row(self, self->cells.items);
    print_rule(self);
    for (size_t i = self->shape.count; i < self->cells.count; i += self->shape.count)
        print_row(self, self->cells.items + i);
}

/* For rows that are wider than the terminal: a line for each cell. */
static void print_records(const sheet *self) {
    size_t count = self->shape.count;
    int width = 0;
    for (size_t i = 0; i < count; i++)
        width = MAX(width, MIN(columns_of(self->cells.items[i]), NARROWEST_CUT));
    int room = MIN(MAX(self->room - width - GAP, NARROWEST_CUT), WIDEST_CELL);
    for (size_t i = count; count && i < self->cells.count; i++) {
        phrase name = fitted(self->cells.items[i % count], width);
        fprintf(self->out, "%s%s%*s%s\n", i > count && i % count == 0 ? "\n" : "", name.text,
                width - columns_of(name.text) + GAP, "", fitted(self->cells.items[i], room).text);
    }
}

static void print_plans(sql_answer *answer, FILE *out) {
    for (const char *const *cells; (cells = answer_next(answer));) {
        const char *plan = cells[answer_shape_of(answer).count - 1];
        char *copy = copy_text(plan ? plan : "");
        for (char *rest = NULL, *line = strtok_r(copy, "\n", &rest); line;
             line = strtok_r(NULL, "\n", &rest)) {
            char *printable = text_printable(line);
            fprintf(out, "%s\n", printable);
            free(printable);
        }
        free(copy);
    }
}

static void print_sheet(sheet *self, sql_answer *answer) {
    for (size_t i = 0; i < self->shape.count; i++)
        keep_cell(self, self->shape.columns[i].name);
    size_t rows = 0;
    while (rows < MEASURED_ROWS && keep_row(self, answer))
        rows++;
    if (answer_failed(answer))
        return;
    if (choose_widths(self))
        print_rows(self);
    else
        print_records(self);
    for (forget_cells(self); !self->room && !ferror(self->out) && keep_row(self, answer);
         forget_cells(self))
        print_row(self, self->cells.items);
    if (self->room && !rows)
        fputs("(no rows)\n", self->out);
    if (self->room && answer_next(answer))
        fprintf(self->out, "(the first %s rows; a pipe, --csv and --json give all)\n",
                count_text(MEASURED_ROWS).text);
}

void answer_write_table(sql_answer *answer, FILE *out) {
    sheet self = {answer_shape_of(answer), out, .room = room_in(out)};
    self.widths = allocate(self.shape.count, sizeof *self.widths);
    if (self.shape.is_plan)
        print_plans(answer, out);
    else if (self.shape.count)
        print_sheet(&self, answer);
    forget_cells(&self);
    LIST_FREE(self.cells);
    free(self.widths);
}
