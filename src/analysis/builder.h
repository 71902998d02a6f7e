/* What the parts of the report share while it is being built. */
#pragma once
#include "analysis/ranks/census.h"
#include "tape/summary/others.h"

typedef struct {
    summary_row **rows;
    size_t count;
} row_range;

#define EACH_ROW(row, range)                          \
    for (summary_row **row##_at = (range).rows, *row; \
         row##_at && row##_at < (range).rows + (range).count && (row = *row##_at); row##_at++)

typedef struct {
    tape_report *report;
    const report_request *request;
    summary_content *content;
    row_range tables[ROW_TABLE_COUNT];
    merge_history merges;
    map process_by_ref, device_by_uuid, label_by_target;
    double overall_scale; /* for rows that lost their process under a size cap */
} report_builder;

/* Whether rows without a process are those that the size cap made processes share. Their period is
 * then part of those processes', and no more time beside it. */
static inline bool has_shared_rows(const report_builder *builder) {
    return builder->content->summarized_until >= 0 && builder->report->processes.count;
}

/* tapes.c: fills the report's summary, its times, its damage and the census. */
bool read_tapes(tape_report *report, rank_census *census, failure *why);

/* groups.c */
void sort_into_tables(report_builder *builder);
/* Takes the next rows that share their name and path, or their variant and index. */
row_range take_same_name(row_range *rest);
row_range take_same_variant(row_range *rest);
summary_row merge_rows(row_range group); /* for the caller to row_clear */
report_numbers numbers_of(const summary_row *row, double divisor);
int64_t percentile_of(const summary_row *row, int percent);

/* subjects.c: processes, devices and what the program called its things. NULL: none. */
/* From the earlier entry of a process that has two to the later. The caller frees it. */
map find_forerunners(const report_builder *builder);
void find_subjects(report_builder *builder);
report_process *process_of(const report_builder *builder, int64_t ref);
report_device *device_of(const report_builder *builder, int64_t ref);
const char *label_of(const report_builder *builder, int64_t process, tape_label_target target,
                     int64_t id, int64_t domain);

/* budget.c */
void find_scales(report_builder *builder);
report_work work_of(const report_builder *builder, row_range group);

/* One file each. */
void add_windows(report_builder *builder); /* after find_scales */
void add_endings(report_builder *builder);
void add_gpu_work(report_builder *builder);
void add_pipelines(report_builder *builder); /* before scopes and marks: it takes its rows away */
void add_scopes(report_builder *builder);
void add_annotations(report_builder *builder);
void add_memory(report_builder *builder);
void add_system(report_builder *builder);
void add_measures(report_builder *builder);
void add_trust(report_builder *builder);

/* samples.c */
void name_sampled_kernels(report_builder *builder);
void add_samples(report_builder *builder);
void add_verdicts(report_builder *builder); /* after the endings and the losses */

/* annotations.c */
const report_style *style_of(const report_builder *builder, row_range group);
