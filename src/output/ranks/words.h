/* The sentences about ranks that the text, the JSON and other commands share. */
#pragma once
#include "output/findings.h"
#include "output/text/sections.h"

phrase ranks_phrase(const rank_set *set); /* "rank 3", "ranks 0-2, 7 and 12 more" */
phrase communicator_phrase(const tape_communicator *communicator, const tape_report *report);
phrase operation_phrase(int64_t operation, int64_t bytes); /* "all_reduce of 64.0 MiB" */
quantity bandwidth_text(double bytes_per_second);          /* in GB/s, as NCCL's tests give it */

/* cautions.c: what is wrong with the tapes as one job. */
typedef LIST(phrase) phrases;
phrases job_cautions(const tape_report *report); /* for the caller to free */
void say_job_cautions(const tape_report *report);

/* verdicts.c */
finding_words verdict_words(const tape_report *report, const report_verdict *verdict);
const char *verdict_cause_name(verdict_cause cause);

/* findings.c */
finding_wording word_collective_hang, word_late_rank, word_slow_transfer,
    word_exposed_communication;

/* text.c */
void print_job(const text_page *page); /* its ranks, cautions and verdicts */
void print_communication(const text_page *page);
void print_clocks(const text_page *page);

/* json.c */
void json_write_ranks(json_page *page);
json_t *json_verdict(tape_report *report, const void *subject);
json_t *json_communicator(tape_report *report, const void *communicator);
json_t *json_traffic(tape_report *report, const void *subject);
