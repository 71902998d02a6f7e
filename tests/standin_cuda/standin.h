/* What the stand-ins for the driver and for CUPTI share with each other and with the job.
 *
 * The GPU is a timetable: work gets its start and end when it is launched, and has finished once
 * the clock has passed that end. Times are CLOCK_MONOTONIC until CUPTI writes them. */
#pragma once
#include "base/clock.h"
#include <cupti.h>
#include <stdatomic.h>
#include <stdbool.h>

#define NEVER (INT64_MAX / 4)

typedef enum {
    SOUND,
    INVALID, /* the launch is refused */
    FAULTS,
    IN_BODY, /* of a conditional node */
    DROPPED,
    ZERO_TIMES,
    REVERSED_TIMES,
    TIMES_IN_FUTURE,
    TIMES_IN_PAST,
    IN_BATCH, /* a copy, through the call of CUDA 12.8 */
} quirk;

typedef union {
    CUpti_ActivityKind kind;
    CUpti_ActivityKernel10 kernel;
    CUpti_ActivityMemcpy6 copy;
    CUpti_ActivityMemset4 fill;
} activity;

typedef struct {
    activity record;
    const char *symbol;
    int64_t start; /* 0: as soon as its stream is free */
    int64_t duration;
    quirk quirk;
    uint64_t node_id; /* once it is captured; a node's handle points to this */
    const void *node; /* which of a graph's it is */
} gpu_work;

typedef struct {
    gpu_work nodes[256];
    size_t count;
    uint32_t id; /* 0 until its first launch */
    bool is_instantiated;
} gpu_graph;

struct CUgraphNode_st {
    uint64_t id;
};

struct CUstream_st {
    _Atomic uint32_t id; /* 0: not in use */
    _Atomic int64_t idle_at;
    gpu_graph *_Atomic capture;
};

struct CUctx_st {
    uint32_t id, ordinal;
    int64_t last_grid;
    _Atomic int64_t idle_at, fault_at, error_from;
    struct CUstream_st legacy;
};

typedef struct {
    void (*callback)(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data);
    void (*launched)(const gpu_work *work, CUcontext context);
} driver_tool;

/* What cuGetExportTable gives. */
typedef struct {
    const driver_tool *_Atomic tool; /* the driver serves one copy of CUPTI, for good */
    CUstream (*resolve)(CUcontext context, CUstream stream);
    _Atomic int64_t clock_step, buffer_bytes;
    _Atomic uint32_t last_correlation;
    _Atomic bool in_init, enabled_in_init, was_disabled;
    _Atomic bool flush_blocks, traces_copies;
    _Atomic bool has_subscriber;
    _Atomic int captures, launches;
    _Atomic int calling_threads, markers, detaches, unsafe_detaches;
    _Atomic bool bypasses_hooks, has_pending_update;
    bool (*is_idle)(void);
} driver_table;

extern driver_table standin_driver;

/* These call the driver as CUDA's runtime does, through addresses that it hands out. */
CUresult standin_launch(gpu_work work, CUstream stream);
CUresult standin_launch_graph(gpu_graph *graph, CUstream stream);
CUresult standin_update_graph(gpu_graph *graph);
void standin_begin_capture(gpu_graph *graph, CUstream stream);
void standin_end_capture(CUstream stream);

/* The content of a file becomes a module. Unloading frees the newest one. */
void standin_load_module(const char *path);
void standin_unload_module(void);
void standin_destroy_context(void);
void standin_run(const char *kernel); /* once, from cuInit on: for jobs in Python */

/* `call` is like "alloc:3", with a slot that holds the memory; driver_memory.c lists them. */
CUresult standin_memory(const char *call, size_t bytes, CUstream stream);

CUresult standin_order(const char *what, int event, CUstream stream); /* record, wait or sync */
