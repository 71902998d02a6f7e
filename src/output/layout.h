/* Text for a terminal of 100 columns. All that passes through here is made printable. */
#pragma once
#include "base/units.h"
#include <stdio.h>

enum { PAGE_COLUMNS = 100 };

typedef struct {
    char text[2048];
} phrase;

__attribute__((format(printf, 1, 2))) phrase words(const char *format, ...);
__attribute__((format(printf, 2, 3))) void add_words(phrase *sentence, const char *format, ...);

/* A user's text in at most `columns`. A longer one loses its middle and gains a hash, so that two
 * long names stay distinct. NULL reads "unknown". */
phrase fitted(const char *text, int columns);

int columns_of(const char *printable);
int bytes_that_fit(const char *printable, int columns);

/* Each gives "-" for an unknown value. */
quantity count_text(int64_t count); /* 1,234,567 */
quantity duration_text(int64_t ns);
quantity size_text(int64_t bytes);
quantity share_text(double share);
quantity number_text(double number);
quantity estimate_text(quantity value);             /* with "~" before it; empty if it is unknown */
quantity marked_if(bool estimated, quantity value); /* the same, but unknown stays "-" */
quantity lower_bound_text(int64_t count);           /* >=1,234 */
phrase counted(int64_t count, const char *one, const char *many);

void print_heading(FILE *out, const char *heading);

/* Wraps at spaces, and indents the lines after the first further. */
__attribute__((format(printf, 3, 4))) void print_line(FILE *out, int indent, const char *format,
                                                      ...);
