/* What the probe writes into rings. Both ends come from one build, so this may change freely. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* A name is an offset into the process's names file, or one of these. */
typedef uint32_t name_id;
enum {
    NAME_NONE,
    NAME_INLINE, /* the RECORD_TEXT just before */
    NAME_LOST,
    FIRST_NAME = 8,
    MAX_NAME_BYTES = 16000,
};

/* A pop ends the newest scope of its stack. An NVTX domain's stack is the domain's name. */
enum { STACK_API = NAME_NONE, STACK_NVTX = NAME_INLINE };

typedef enum {
    RECORD_PUSH = 1,     /* record */
    RECORD_POP,          /* record; its name is the stack */
    RECORD_TEXT,         /* record, then a C string */
    RECORD_THREAD_BEGIN, /* thread_record */
    RECORD_THREAD_END,   /* record */
    RECORD_CUT,          /* record: those that follow were dropped, up to a RECORD_RESYNC */
    RECORD_RESYNC,       /* resync_record */

    /* annotation_record */
    RECORD_STYLED_PUSH,
    RECORD_MARK,
    RECORD_RANGE_BEGIN, /* `id` is the handle; 0 matches by name */
    RECORD_RANGE_END,
    RECORD_COUNTER,
    RECORD_STEP,
    RECORD_LABEL, /* `type` is a label_target */
    RECORD_NOTE,
    RECORD_READING, /* from a plug-in monitor: the name is the device, `type` a reading_kind */

    RECORD_COLLECTIVE, /* collective_record */

    RECORD_CALL,       /* call_record */
    RECORD_LOGGED,     /* logged_record */
    RECORD_TRACED,     /* traced_record */
    RECORD_PROGRESS,   /* progress_record */
    RECORD_ELAPSED,    /* elapsed_record */
    RECORD_GRAPH,      /* graph_record */
    RECORD_WINDOW,     /* window_record */
    RECORD_RETURN,     /* return_record */
    RECORD_WORK,       /* work_record */
    RECORD_UNFINISHED, /* call_record: this work was unfinished at the RECORD_LOOK that follows */
    RECORD_LOOK,       /* look_record */
    RECORD_NODE,       /* node_record */
    RECORD_GAP,        /* gap_record */
    RECORD_SAMPLES,    /* samples_record */
    RECORD_MEMORY,     /* memory_record */
    RECORD_MEASURE,    /* measure_record */
    RECORD_TYPE_COUNT,
} record_type;

typedef struct {
    uint8_t type;
    uint8_t muted; /* outside the capture range: it keeps its place in paths, but is no event */
    uint16_t size; /* a multiple of 8 */
    name_id name;
    uint64_t tick;
} record;

/* Such a thread works for the one that called backward(), and borrows its scopes. */
#define AUTOGRAD_THREAD "pt_autograd"

typedef struct {
    record header;
    int32_t tid;
    uint32_t inherits; /* it may end scopes from before a fork, or from an earlier recording */
    char name[16];
} thread_record;

/* Records were dropped: the newest `ended` scopes are gone, then `begun` unknown ones opened. */
typedef struct {
    record header;
    uint32_t ended, begun;
} resync_record;

typedef enum { PAYLOAD_NONE, PAYLOAD_INT, PAYLOAD_UINT, PAYLOAD_DOUBLE } payload_kind;
typedef enum {
    LABEL_THREAD,
    LABEL_STREAM,
    LABEL_DEVICE,
    LABEL_EVENT,
    LABEL_CONTEXT,
    LABEL_CATEGORY,
} label_target;
typedef enum { READING_USE_PERMILLE, READING_MEMORY, READING_MEMORY_TOTAL } reading_kind;

typedef struct {
    name_id domain, stack;
    uint32_t color, category;
    uint16_t type; /* of a range: gputape_range_type */
    uint16_t payload_kind;
    uint64_t payload, id;
} annotation;

typedef struct {
    record header;
    annotation details;
} annotation_record;

typedef enum {
    COLLECTIVE_JOINED, /* these two are about the communicator alone */
    COLLECTIVE_LEFT,
    COLLECTIVE_CALLED,   /* its kernel is the next that NCCL launches on this thread */
    COLLECTIVE_LAUNCHED, /* or the last */
} collective_stage;

/* In NCCL's own terms. The name is the function's. */
typedef struct {
    record header;
    uint64_t communicator, count;
    int64_t sequence; /* -1: unknown */
    name_id communicator_name, datatype;
    int32_t rank, size, peer;
    uint32_t group; /* calls of one group are launched together */
    uint64_t stage;
} collective_record;

typedef enum {
    OP_KERNEL,
    OP_GRAPH,
    OP_COPY,
    OP_MEMSET,
    OP_SYNC_STREAM,
    OP_SYNC_DEVICE,
    OP_SYNC_EVENT,
    OP_OTHER, /* may block or report a fault, but is no event */
    OP_EVENT_RECORD,
    OP_EVENT_WAIT, /* by a stream */
    OP_HOST_FUNCTION,
} gpu_op;

static inline bool is_launch(gpu_op op) {
    return op <= OP_MEMSET;
}

/* Correlation ids wrap within hours. Work that the GPU launched itself has 0, and may be any age.
 */
static inline bool is_older_id(uint32_t id, uint32_t than) {
    return than && (!id || (int32_t)(id - than) < 0);
}

enum { NO_DEVICE = UINT8_MAX, NO_STREAM = -1 };

typedef struct {
    uint32_t correlation; /* ties a launch to its GPU work */
    int32_t stream;
    uint8_t device; /* in the channel's table */
    uint8_t op;
} gpu_place;

/* A thread entered the driver. For a launch this is the ledger's entry, named for its kernel. */
typedef struct {
    record header;
    gpu_place place;
    name_id function;
} call_record;

/* What a RECORD_CALL is in place of that, when it has a stack. */
typedef struct {
    call_record call;
    name_id stack;
    uint32_t unused;
} stacked_call_record;

/* The name is the error's, if the GPU has faulted. */
typedef struct {
    record header;
    int32_t error;
    uint32_t unused;
} return_record;

typedef enum {
    COPY_UNKNOWN,
    COPY_HOST_TO_DEVICE,
    COPY_DEVICE_TO_HOST,
    COPY_DEVICE_TO_DEVICE,
    COPY_HOST_TO_HOST,
    COPY_PEER_TO_PEER,
} copy_direction;

/* What is known of GPU work when it is launched. */
typedef union {
    struct {
        uint32_t grid[3];
        uint16_t block[3];
        uint32_t dynamic_shared;
    } kernel;
    struct {
        uint64_t bytes; /* 0: unknown */
        uint32_t direction, pageable;
    } transfer;
    uint64_t handle; /* of the executable graph, or of the event */
} launch_shape;

enum {
    LOGGED_MARKED = 1,  /* a progress marker was queued on its stream just before it */
    LOGGED_SAMPLED = 2, /* a RECORD_ELAPSED will follow, unless the process or its GPU dies */
    LOGGED_WAITS = 4,   /* a copy that has finished when its call returns */
};

/* A RECORD_CALL from the hooks, in and between detail windows alike. Its correlation is 0.
 * Orders (from OP_EVENT_RECORD on) have no RECORD_RETURN unless they report a fault. */
typedef struct {
    call_record call;
    name_id stack;
    uint32_t flags;
    launch_shape shape;
} logged_record;

/* The launch that this thread is in is traced: its RECORD_WORKs have this correlation. These grow
 * from window to window. The name is the kernel's, for a launch that had none. */
typedef struct {
    record header;
    uint32_t correlation, unused;
} traced_record;

/* On the device's ring, before a RECORD_LOOK. Of the launches on that stream, those that had
 * returned by the tick `reached` have finished. It is written when either value has changed. */
typedef struct {
    record header;
    gpu_place place;
    uint32_t busy; /* the stream is known to have unfinished work, and has not moved for a look */
    uint64_t reached;
} progress_record;

/* On the device's ring: the time between events before and after the launch whose record has the
 * tick `launched`; -1 if there is none. On an idle GPU it includes the host's time in the call. */
typedef struct {
    record header;
    gpu_place place;
    uint32_t unused;
    uint64_t launched;
    int64_t elapsed;
} elapsed_record;

typedef enum {
    GRAPH_BEGIN,  /* it is instantiated or updated: the GRAPH_NODEs that follow replace its nodes */
    GRAPH_NODE,   /* in an order that they can run in, those of child graphs included */
    GRAPH_CHANGE, /* one node has a new name and shape */
    GRAPH_DISABLE, /* one node */
    GRAPH_ENABLE,
    GRAPH_DESTROY,
} graph_action;

/* What an executable graph runs. Named for the node's kernel. `node` is the driver's handle, which
 * is also the id of a RECORD_NODE if the node was captured from a stream. */
typedef struct {
    record header;
    uint64_t graph, node;
    uint8_t action, op;
    uint8_t unused[2];
    uint32_t depth; /* the most kernels, copies and memsets on a path that leads to it */
    launch_shape shape;
} graph_record;

typedef enum { WINDOW_OPENING, WINDOW_SCHEDULED, WINDOW_CHANGE, WINDOW_ASKED } window_reason;

/* The fields are those of TAPE_WINDOW_FIELDS. */
typedef struct {
    record header;
    int64_t start, end, cost;
    uint16_t reason, switching;
    uint32_t continued;
} window_record;

/* Finished GPU work, in CLOCK_MONOTONIC nanoseconds; both are 0 if the device gave none. */
typedef struct {
    record header;
    int64_t start, end;
    uint64_t node; /* of a graph; 0: none, or unknown */
    gpu_place place;
    uint8_t in_graph;
    uint8_t needs_launch; /* without an entry in the ledger, it ran in a gap and is left out */
    uint16_t registers;
    union {
        struct {
            int32_t grid[3], block[3], static_shared, dynamic_shared;
            uint32_t local_per_thread, carveout; /* as in TAPE_KERNEL_FIELDS */
        } kernel;
        struct {
            uint64_t bytes;
            uint32_t direction, pageable;
        } transfer;
    };
} work_record;

/* The thread has made a node of a graph, as a copy of `original` unless that is 0. */
typedef struct {
    record header;
    uint64_t id, original;
} node_record;

/* The backend has passed on all work that had finished by `at`, but for what it holds back:
 * work launched from `oldest_held` on, if `holding`. */
typedef struct {
    record header;
    int64_t at;
    uint32_t holding, oldest_held;
} look_record;

typedef enum { GAP_BUDGET, GAP_PAUSED, GAP_PROFILER } gap_reason;

typedef struct {
    record header;
    int64_t start, end, kernels; /* -1: unknown */
    uint64_t reason;
} gap_record;

/* Named for the function. The fields are those of TAPE_SAMPLES_FIELDS. */
typedef struct {
    record header;
    int64_t start, end;
    uint64_t binary;
    name_id region, reason;
    uint32_t offset, count, device, unused;
} samples_record;

/* Named for the function. The fields are those of TAPE_MEASURE_FIELDS. */
typedef struct {
    record header;
    uint64_t binary, value;
    uint32_t offset;
    uint16_t measure, device; /* the first is a measure_id */
} measure_record;

typedef enum {
    MEMORY_TAKE,
    MEMORY_REFUSE, /* there was too little */
    MEMORY_RETAIN,
    MEMORY_RELEASE,
    MEMORY_MAP, /* `handle` at the address `key` */
    MEMORY_UNMAP,
    MEMORY_END_CONTEXT, /* which frees all that `context` has */
} memory_action;
enum { MEMORY_IS_DEVICE, MEMORY_IS_ASYNC, MEMORY_IS_VIRTUAL, MEMORY_IS_MANAGED, MEMORY_IS_PINNED };

/* Named for its stack. `key` is an address, or the handle of virtual memory. */
typedef struct {
    record header;
    uint64_t key, bytes, handle;
    uint64_t context; /* 0: it outlives any */
    uint8_t action, memory, device, on_host;
} memory_record;
