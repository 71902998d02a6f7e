/* Keeps what detail windows cost out of the steps' times. */
#pragma once
#include "analysis/steps.h"

typedef struct {
    int64_t start, end, overhead_ns;
} window_span;

typedef LIST(window_span) window_spans;

/* Of one process. All zeros is an empty one. */
typedef struct {
    window_spans open, switching;
} detail_windows;

void windows_add(detail_windows *windows, const tape_detail_window *piece, const tape_event *event);
void windows_discount(detail_windows *windows, job_steps *steps); /* sets their overhead_ns */
void windows_free(detail_windows *windows);
