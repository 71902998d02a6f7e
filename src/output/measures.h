/* A kernel's exact measures, as text and JSON. */
#pragma once
#include "analysis/kernel_detail.h"
#include "output/json/values.h"

void print_measures(const tape_report *report, const kernel_detail *detail, FILE *out);
json_t *json_measures(const tape_report *report, const kernel_detail *detail); /* or null */

/* Their columns in a listing. `one` is NULL for an instruction that never ran. */
enum { MEASURE_COLUMNS = 26 };
#define MEASURE_COLUMNS_LEGEND                                                                 \
    "Measured: warps that ran it, their active threads, and memory traffic against the least " \
    "needed."
void print_measure_columns(const measured_instruction *one, FILE *out);
json_t *json_instruction_counts(const measured_instruction *one);
