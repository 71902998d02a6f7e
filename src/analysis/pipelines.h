/* Pipelines, as data. docs/report.md defines the figures and the verdicts. */
#pragma once
#include "base/memory.h"
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const char *name;
    int64_t threads; /* the most at one time */
    int64_t items, memory_releases;
    int64_t working_ns, starved_ns, memory_ns; /* of all its threads; working is without memory */
    double working, starved, memory, other;    /* shares of threads * the pipeline's span */
    double busiest_thread;                     /* that thread's working share */
    double mean_queue, max_queue;              /* NaN unless a length above 0 was reported */
} report_stage;

typedef enum {
    PIPELINE_BOTTLENECK, /* the first stage */
    PIPELINE_BALANCED,
    PIPELINE_SHORT_OF_MEMORY,
    PIPELINE_STARVED,
    PIPELINE_UNCLEAR,
    PIPELINE_SINGLE_STAGE,
} pipeline_verdict;

typedef struct {
    const struct report_process *process; /* NULL: its stages are processes of their own */
    int64_t start, span_ns;
    LIST(report_stage) stages; /* by working share, the largest first */
    pipeline_verdict verdict;
} report_pipeline;

pipeline_verdict pipeline_judge(const report_pipeline *pipeline);

/* Whether one thread is busy while the stage as a whole is far from it. */
bool stage_is_uneven(const report_stage *stage);
