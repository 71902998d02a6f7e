/* The words and the JSON for steps, in their section and in their findings. */
#pragma once
#include "output/findings.h"

/* steps_wording.c */
const char *step_source_name(step_source source); /* NULL for none */
const char *step_part_name(step_part_kind kind);
phrase step_source_phrase(const tape_report *report); /* "from scope train/step" */
phrase window_phrase(const job_step *step);           /* "--from 1.23s --to 1.26s" */
phrase transfers_phrase(tape_direction direction);
phrase growth_phrase(const tape_report *report, const step_growth *growth);
phrase slowdown_sentence(const report_steps *steps);
finding_wording word_slow_steps, word_slowdown, word_kernel_slowdown;

/* json/steps.c */
json_t *json_steps(tape_report *report);
json_t *json_slow_step(tape_report *report, const void *subject);
json_t *json_slowdown(tape_report *report, const void *subject);
