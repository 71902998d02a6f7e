/* PC samples and a kernel's code, as text and as JSON. */
#pragma once
#include "analysis/kernel_detail.h"
#include "output/json/values.h"
#include "output/text/sections.h"

/* stall_words.c. The cure is NULL where none is needed or known. */
typedef struct {
    const char *name, *meaning, *cure;
} stall_words;
stall_words words_for_stall(const char *name);

const char *source_state_name(source_state state);
const char *source_remark(source_state state); /* with the cure; NULL if all is well */
#define NO_LINES_CURE                                                                            \
    "compile with -lineinfo (nvcc and NVRTC; for Triton, unset TRITON_DISABLE_LINE_INFO); most " \
    "libraries come without"

static inline const char *leading_stall(const tape_report *report, const stall_counts *counts) {
    return counts->total ? report->samples.stalls[stalls_in_order(counts).stalls[0]] : NULL;
}

/* text/samples.c */
void print_samples(const text_page *page);
void print_stalls(const tape_report *report, const stall_counts *counts, FILE *out);
phrase line_phrase(const char *path, int64_t line); /* "gemm.cu:12" */
phrase code_phrase(const char *text, int columns);  /* a line of source, without its indent */
quantity stall_text(const tape_report *report, const stall_counts *counts); /* "barrier 80%" */

/* text/code.c */
void print_listing(const tape_report *report, const listing *code, size_t top, FILE *out);

/* json/samples.c */
void json_write_samples(json_page *page);
json_t *json_kernel_samples(const tape_report *report, const sampled_kernel *kernel);
/* Instructions with fewer samples than `least` are left out. */
json_t *json_listing(const tape_report *report, const listing *code, int64_t least);
json_t *json_problem(const failure *problem);
