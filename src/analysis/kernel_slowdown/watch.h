/* The measured times of each series of launches, over the run. */
#pragma once
#include "analysis/detail.h"
#include "analysis/kernel_slowdown/level.h"

#define LEAST_SHARE 0.005 /* of the time of all kernels on its device, meanwhile */
#define LEAST_COST MILLISECOND

/* Launches that are alike: of one process and device, and with one name, grid and block.
 * One grid may serve many shapes, so they also follow the same launch on their stream. */
typedef struct {
    tape_ref site;
    const kernel_name *name;
    kernel_history traced, sampled;
    uint32_t rise; /* its place among those that turned slower, plus one */
} launch_series;

typedef struct {
    uint64_t shape;          /* 0: not yet known */
    const kernel_name *name; /* NULL: it is not watched */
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
    map watched; /* by kernel_name */
} kernel_watch;

static inline bool is_placed_kernel(const site_facts *facts) {
    return facts->kind == TAPE_KERNEL && facts->process != NO_INDEX && facts->device != NO_INDEX;
}

/* Call it for each event, in order. NULL for what is not watched, and for one series too many. */
launch_series *series_of(kernel_watch *self, tape_ref ref);

/* verdict.c */
void add_kernel_slowdown(kernel_watch *watch);
