/* The words for each finding, and the report's section of them. */
#pragma once
#include "output/json/values.h"

/* Whole sentences. `next_step` may be empty. */
typedef struct {
    phrase text, next_step;
} finding_words;

typedef finding_words finding_wording(const tape_report *report, const report_finding *finding);

typedef struct {
    const char *name;
    finding_wording *word;
    /* For a finding with a `subject`: an object of evidence to begin with. */
    json_t *(*describe)(tape_report *report, const void *subject);
    bool has_section; /* the text report tells of it elsewhere, and before the findings */
} finding_style;

extern const finding_style finding_styles[FINDING_KIND_COUNT];

/* findings_gpu.c */
finding_wording word_waiting_for_data, word_synchronisation, word_host_work, word_stall,
    word_launch_bound, word_tiny_kernels, word_held_back, word_pageable_copies,
    word_unoverlapped_copies, word_throttling;

/* json/findings.c */
json_t *json_finding(tape_report *report, const report_finding *finding);
