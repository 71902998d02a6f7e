/* The phrases and sentences that the text and the JSON share. */
#pragma once
#include "analysis/report.h"
#include "output/identifiers.h"
#include "output/layout.h"

/* "outer/inner": whole, for the caller to free, or fitted. */
char *path_text(const tape_report *report, int64_t path);
phrase path_phrase(const tape_report *report, int64_t path, int columns);
const char *last_name_of(const tape_report *report, int64_t path);
const char *domain_of(const tape_report *report, int64_t path);

phrase process_phrase(const report_process *process);
phrase device_phrase(const report_device *device);
phrase thread_phrase(const report_item *item);
phrase stream_phrase(const tape_report *report, const report_item *item);
phrase work_phrase(const tape_report *report, const report_item *item); /* a kernel and its scope */
phrase scope_phrase(const tape_report *report, int64_t path);           /* " in scope x", or "" */

/* The same, but a long path loses whole scopes from its middle. */
phrase deep_scope_phrase(const tape_report *report, int64_t path);

phrase detail_period_phrase(const tape_report *report); /* ", from 2 h on"; empty if it is all */
phrase end_phrase(tape_life life);                      /* was killed by SIGKILL (out of memory) */
phrase ending_sentence(const report_process *process);
phrase hang_sentence(const tape_report *report, const report_item *hang);
phrase suspects_heading(const report_item *hang); /* "one of these 3 kernels"; "" if it has none */
phrase suspects_phrase(const tape_report *report, const report_item *hang); /* with their names */
phrase bottleneck_sentence(const report_pipeline *pipeline);
#define BOTTLENECK_CURE "Make it faster or give it more threads"
phrase fault_sentence(const tape_report *report, const report_item *fault);

/* Of a column "whole run", which only a tape with budget mode's gaps has. */
static inline quantity scaled_text(const tape_report *report, quantity estimate) {
    return report->budget_mode ? estimate_text(estimate) : (quantity){""};
}

static inline bool end_has_code(tape_end end) {
    return end == TAPE_EXITED || end == TAPE_SIGNALLED;
}

static inline bool is_suspect_of(const report_item *launch, const report_item *fault) {
    return launch->process == fault->process && ((const tape_launch *)launch->fields)->suspect;
}
