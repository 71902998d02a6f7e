/* Cuts time into steps, at boundaries that may arrive somewhat out of order. */
#pragma once
#include "analysis/steps/series.h"

typedef struct {
    int64_t at;
    int64_t host_time;   /* differs for a boundary on the GPU */
    int64_t scope_start; /* -1 unless a scope ends here */
    int64_t number;      /* of the step that ends here; -1: none was given */
    tape_ref thread;
} step_boundary;

typedef struct {
    int64_t start, end;
} time_span;

typedef struct {
    LIST(time_span) spans;
    size_t merged; /* so many are sorted and disjoint */
} time_spans;

/* All zeros but for the first is an empty one. */
typedef struct {
    size_t most_waiting; /* a boundary may come a quarter as many too late */
    LIST(step_boundary) waiting;
    map latest_by_thread;
    time_spans breaks; /* boundaries may be missing in these */
    step_boundary last;
    int64_t boundaries;
    step_series series;
} step_cutter;

void cutter_add(step_cutter *cutter, step_boundary boundary);
void cutter_finish(step_cutter *cutter); /* frees all but the series */

bool spans_touch(time_spans *set, int64_t start, int64_t end);
