/* The state of a process's launch log. */
#pragma once
#include "recorder/estimates/replay.h"
#include "recorder/estimates/step_length.h"

/* What has been learned of a process. It outlives the writer's dictionary, but is in no bookmark:
 * a recorder that takes over learns it anew. */
typedef struct {
    uint64_t token;
    durations known;
    graph_table graphs;
    map parked; /* by tick, the graphs of launches that are in the bookmark during a restart */
    uint32_t restarts;
    step_length step;
    replayer replay;
    bool between_windows;
    uint64_t traced_work;
    bool is_contradicted;  /* by samples, since the last advice */
    double sample_bias[2]; /* beyond the usual, on a busy GPU and on an idle one */
} process_model;

typedef enum {
    LOG_CALL,     /* an untraced launch, or an order */
    LOG_RESTORED, /* the same, from a bookmark */
    LOG_TRACED,
    LOG_WAIT, /* it has returned */
    LOG_GRAPH,
    LOG_PROGRESS,
    LOG_ELAPSED,
    LOG_LOOK,
} log_item_type;

/* What one pass has read. Rings are read one after another, so these are first put in order. */
typedef struct {
    uint64_t tick;
    int64_t time;
    gpu_place place;
    uint8_t type;
    uint32_t arrival;
    union {
        struct {
            logged_call call;
            int64_t finished_by; /* of a restored one; 0: it has not */
        };
        struct {
            uint64_t began_tick, event;
            int64_t began;
        } wait;
        graph_record graph;
        progress_record progress;
        elapsed_record elapsed;
    };
} log_item;

typedef LIST(log_item) log_items;

/* Of the estimates since the last advice on windows. */
typedef struct {
    int64_t since, launches, weak_launches;
    double fitted_ns, weak_ns, drift_ns;
    uint64_t revision; /* the model's `traced_work` when it began */
} estimate_quality;

typedef struct {
    process_model *model; /* NULL until the hooks have logged something */
    log_items of_threads, of_device;
    LIST(stream_queue *) queues;
    map queue_by_place;
    map event_queues, event_numbers; /* by handle, where its record waits; the number is 1 more */
    map sampled;                   /* by tick, 1 + the number of a launch that awaits its sample */
    map communicates;              /* by a kernel's name, 1 + whether it is a collective's */
    int64_t looked_at, resumed_at; /* the second is the first look after a pause */
    estimate_quality quality;
    uint32_t advised_position;
} launch_log;
