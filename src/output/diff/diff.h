/* A comparison of two runs, for people and for programs. docs/diff.md describes both. */
#pragma once
#include "analysis/diff.h"
#include "output/layout.h"

typedef struct {
    tape_diff *diff;
    const char *tapes[RUNS];
    size_t top; /* rows in each list of the text */
    FILE *out;
} diff_page;

void diff_write_text(const diff_page *page);
void diff_write_json(const diff_page *page);

/* wording.c */
phrase diff_verdict_sentence(const tape_diff *diff);
phrase caveat_sentence(const tape_diff *diff, const diff_caveat *caveat);
phrase diff_row_name(const tape_diff *diff, const diff_row *row, int columns);
const char *change_name(change_verdict verdict);
quantity change_text(double share);                /* +5.2% */
const char *command_of(const tape_report *report); /* NULL: unknown */
