/* What limits kernels and scopes, as text and JSON. */
#pragma once
#include "output/json/values.h"
#include "output/text/sections.h"

const char *verdict_name(bound_verdict verdict);
void print_bounds(const text_page *page);
json_t *json_bounds(const tape_report *report);

/* Of one of the report's kernels. Without counters: nothing, and null. */
void print_kernel_bound(const tape_report *report, const report_kernel *kernel, FILE *out);
json_t *json_kernel_bound(const tape_report *report, const report_kernel *kernel);
