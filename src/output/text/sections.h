/* The sections of the text report, in their order. Each prints nothing when it has nothing. */
#pragma once
#include "output/table.h"
#include "output/wording.h"

typedef struct {
    tape_report *report;
    size_t top;
    FILE *out;
} text_page;

static inline size_t rows_shown(const text_page *page, size_t count) {
    return count < page->top ? count : page->top;
}

phrase extent_text(int64_t x, int64_t y, int64_t z);              /* 32x8 */
void print_more(const text_page *page, int indent, size_t count); /* beyond the top ones */

void print_loss_warning(const text_page *page);
void print_endings(const text_page *page);
void print_findings(const text_page *page); /* before the endings, unless one of those was bad */
bool has_bad_ending(const tape_report *report);
void print_steps(const text_page *page);
void print_gpu_work(const text_page *page);
void print_idle(const text_page *page); /* within the GPU's work */
void print_pipelines(const text_page *page);
void print_scopes(const text_page *page);
void print_system(const text_page *page);
void print_energy(const text_page *page);
void print_trust(const text_page *page);
