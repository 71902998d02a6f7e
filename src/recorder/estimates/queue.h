/* A stream's untraced launches and orders that are not yet in the tape, oldest first, with what the
 * job's waits and the probe's looks have shown of them. */
#pragma once
#include "recorder/estimates/graphs.h"

/* A call as the hooks logged it. Calls are ordered by ticks, which no conversion has blurred. */
typedef struct {
    launch_spec spec;
    uint64_t tick, returned_tick;
    int64_t launched, returned;
    uint64_t context;
    graph_version *graph; /* held; NULL if its nodes are unknown */
    uint32_t site;        /* a LAUNCH; 0 for an event's record or wait */
    uint8_t flags;        /* LOGGED_MARKED and so on */
    bool is_collective;
} logged_call;

typedef struct stream_queue stream_queue;

/* An entry by its number, which counts all that a queue has ever held. */
typedef struct {
    stream_queue *queue; /* NULL: none */
    uint64_t number;
} entry_ref;

typedef struct {
    logged_call call;
    entry_ref awaited; /* the record that a wait is for, until that leaves its queue */
    estimate expected;

    /* Bounds on its end; 0: none. A wait that blocked suggests that it ended at `woke`. */
    int64_t earliest, latest, woke;
    int64_t blocked;    /* how long that wait did */
    int64_t held_until; /* by other processes */

    /* The replay adjusts the first three. `padding` is all the gaps inside a graph. */
    int64_t gap, duration, padding, start, end;
    uint8_t fits;
    bool sampled; /* `duration` was measured */
} queue_entry;

struct stream_queue {
    gpu_place place;
    uint32_t stream; /* its STREAM */
    LIST(queue_entry) entries;
    uint64_t released;    /* how many have left */
    size_t finished;      /* so many of the entries are known to be */
    size_t replayed;      /* so many have their times */
    size_t leaving;       /* so many are being released */
    uint64_t revision;    /* of the durations, when the entries were last estimated */
    int64_t free_at;      /* when the last that left ended */
    uint64_t previous[2]; /* the keys of its last launches */

    uint64_t reached; /* these two are as in the last RECORD_PROGRESS */
    bool busy;
    int64_t moved_at;    /* when `finished` last grew */
    int64_t stuck_since; /* the first look since then that found it busy; 0: none */
    bool hangs;          /* the watchdog says so */
};

static inline size_t index_of(entry_ref ref) {
    return (size_t)(ref.number - ref.queue->released);
}

static inline queue_entry *entry_at(entry_ref ref) {
    return &ref.queue->entries.items[index_of(ref)];
}

static inline bool is_finished(entry_ref ref) {
    return !ref.queue || index_of(ref) < ref.queue->finished;
}

static inline bool is_event_order(const queue_entry *entry) {
    return entry->call.spec.op == OP_EVENT_RECORD || entry->call.spec.op == OP_EVENT_WAIT;
}

/* The first `count` entries had finished by `time`, and so had all that they waited for. */
void queue_finish(stream_queue *queue, size_t count, int64_t time);

/* How many entries lie up to the last whose call had returned by then. */
size_t queue_count_through(const stream_queue *queue, uint64_t tick);

/* Where the first progress marker lies that is not known to be reached; with none, the end. */
size_t queue_next_marker(const stream_queue *queue);

/* Removes the first `count` entries. */
void queue_drop(stream_queue *queue, size_t count);
void stream_queue_free(stream_queue *queue);
