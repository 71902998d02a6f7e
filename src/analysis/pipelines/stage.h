#pragma once
#include "analysis/builder.h"
#include "tape/stage_states.h"

typedef struct {
    const summary_row *row;
    stage_state state;
    tape_ref stage;    /* its name */
    tape_ref pipeline; /* its process, or 0 for the pipeline of processes with one stage each */
} state_row;

/* The rows of each thread must lie together. */
report_stage stage_of(const char *name, const state_row *rows, size_t count, int64_t span_ns);
