/* The measured times of each series of launches, over the run. */
#pragma once
#include "analysis/detail.h"
#include "analysis/kernel_slowdown/level.h"

/* Launches that are alike: of one process and device, and with one name, grid and block.
 * One grid may serve many shapes, so they also follow the same launch on their stream. */
typedef struct {
    tape_ref site;
    kernel_history traced, sampled;
    uint32_t rise; /* its place among those that turned slower, plus one */
} launch_series;

typedef struct {
    uint64_t shape; /* 0: not yet known */
    uint64_t latest_before;
    uint32_t latest_series; /* plus one: that of its launches after `latest_before` */
} kernel_site;

/* A stretch begins with a measured launch, so that it holds a short detail window whole. */
typedef struct {
    int64_t start, launches;
} stretch;

typedef struct {
    const detail_pass *pass;
    int64_t stretch_ns;
    stretch *traced, *sampled;     /* the latest of each process */
    LIST(kernel_site) sites;       /* by ref */
    LIST(uint64_t) last_on_stream; /* by its ref: a shape */
    LIST(launch_series) series;
    map series_by_key;
} kernel_watch;

/* Call it for each event, in order. NULL for what is no kernel, and for one series too many. */
launch_series *series_of(kernel_watch *self, tape_ref ref);

/* verdict.c */
void add_kernel_slowdown(kernel_watch *watch);
