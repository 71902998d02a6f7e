/* The samples of hardware counters as slices of each GPU's time, and the work that ran in them. */
#pragma once
#include "analysis/detail.h"

typedef struct {
    int64_t start, end;
    int16_t permille[HARDWARE_METRICS]; /* -1: unknown */
    uint64_t busy;                      /* a bit for each 64th that had work */
    double work_ns;                     /* 0: it had none */
    tape_ref name;                      /* of its only kernel; 0 if it had other work too */
    tape_ref path;                      /* the innermost scope that holds all its work */
    bool has_estimates;                 /* then what ran in it is not known */
} counter_slice;

typedef struct {
    LIST(counter_slice) slices;
    map by_start;  /* to 1 + its index, while they are gathered */
    size_t cursor; /* where the last work began */
} device_slices;

/* Beyond this many, a random half is kept, again and again. */
enum { MOST_SLICES = 1 << 19 };

typedef struct {
    const detail_pass *pass;
    device_slices *devices; /* as in the report */
    size_t count;
    int halvings;
} counter_slices;

void slices_gather(counter_slices *all, const tape_batch *batch);
void slices_sort(counter_slices *all); /* once all are gathered */
/* Gives the part of traced work's time that lies in slices. `name` is 0 for a copy or a memset. */
double slices_add_work(counter_slices *all, const tape_event *work, tape_ref name);
void slices_free(counter_slices *all);
