/* One trace in memory. Its events come in any order and its names often last, so nothing can be
 * joined before the end. Texts and unfinished sites are entries of the intake's dictionary. */
#pragma once
#include "base/map.h"
#include "import/chrome/parser.h"
#include "import/intake.h"
#include <string.h>

#define TRACE_MAX_LANES 1000000
#define TRACE_MAX_DEPTH (TAPE_MAX_DEPTH - 6) /* of scopes, as in a recording */
#define NO_NUMBER INT64_MIN
#define REPEATED_WORK "repeats of GPU work on other rows"

typedef enum {
    ROLE_SCOPE,    /* site: a text */
    ROLE_STEP,     /* a scope whose value is its step's number */
    ROLE_RANGE,    /* a scope that need not nest; site: a path */
    ROLE_CALL,     /* of the GPU's runtime; site: a text; value: its correlation */
    ROLE_WORK,     /* site: a kernel, copy or memset without a place; value: see launch_of */
    ROLE_UNTIMED,  /* work whose time is unknown */
    ROLE_MARK,     /* site: a text */
    ROLE_STEP_END, /* value: its number */
    ROLE_COUNTER,  /* site: a text; value: the bits of a double */
    ROLE_EXPORTED, /* site: a metric, note, loss or the like, without a place */
    ROLE_DONE,     /* the first three fields and the site are a tape's */
    ROLE_DROPPED,
} item_role;

typedef struct {
    int64_t start, end, value;
    tape_ref site;
    uint32_t lane : 24, role : 7, unfinished : 1; /* the lane of GPU work is a queue */
} trace_item;

typedef LIST(trace_item) item_list;

static inline bool is_work(const trace_item *item) {
    return item->role == ROLE_WORK || item->role == ROLE_UNTIMED;
}

/* A pid or a tid: a number, or else a text. */
typedef struct {
    int64_t number;
    tape_ref text;
} lane_id;

/* gputape's export gives a process several pids, and also gives pids to hosts and GPUs. */
typedef struct {
    bool known;
    uint32_t owner; /* the place of the process's first pid, plus 1; 0: these are no process's */
    tape_ref host, command;
    int64_t pid, rank, device;
} exported_rows;

typedef enum {
    ROWS_UNKNOWN,
    ROWS_OF_HOST,
    ROWS_OF_CALLS,
    ROWS_OF_WORK,
    ROWS_OF_REPEATS,   /* each piece of work once more */
    ROWS_OF_SUMMARIES, /* spans around work */
    ROWS_OF_XLA,       /* one of the last three, by the name of the row */
} row_content;

typedef struct {
    lane_id id;
    tape_ref name, ref;
    row_content rows;
    bool has_operators; /* or calls of a GPU's runtime */
    bool has_streams;   /* as XLA names them */
    exported_rows exported;
    int64_t event_count;
    int64_t device, stream; /* NO_NUMBER unless its name tells */
} trace_process;

typedef struct {
    tape_ref path;
    uint32_t depth;
    int64_t end;
} open_span;

typedef struct {
    uint32_t process;
    lane_id id;
    tape_ref name, ref;
    bool runs_backward; /* one of PyTorch's autograd threads */
    bool has_scopes;
    uint32_t last_call;
    LIST(open_span) open;
} trace_lane;

typedef struct {
    int64_t device, stream;
    uint32_t lane;  /* where its work was drawn */
    tape_ref ref;   /* its stream, for the process that last used it */
    bool unordered; /* it stands for several streams */
} trace_queue;

typedef enum {
    CALL_OTHER,
    CALL_SETUP,
    CALL_BEGIN_CAPTURE,
    CALL_END_CAPTURE,
    CALL_WAIT,
    CALL_STREAM_WAIT,
    CALL_DEVICE_WAIT,
    CALL_KERNEL_LAUNCH,
    CALL_GRAPH_LAUNCH,
    CALL_TRANSFER,
    CALL_BLOCKING_COPY,
} call_kind;

static inline bool launches_work(call_kind kind) {
    return kind >= CALL_KERNEL_LAUNCH;
}

/* Calls are numbered from 1, in the order of their starts. */
typedef struct {
    uint32_t item;
    uint32_t outer; /* the call that made it */
    uint32_t next;  /* with the same correlation */
    tape_ref path;
    tape_ref waited_on; /* the stream of work that the call waited for */
    uint8_t kind;       /* call_kind */
    bool launched : 1;
    bool may_be_lost : 1;      /* it has no correlation to tell */
    bool lost : 1;             /* what it launched has no time */
    bool without_transfer : 1; /* it is empty, within the host, or lost */
    bool ambiguous : 1;        /* a call of another process has its correlation too */
} host_call;

typedef struct {
    int64_t index;
    tape_device fields;
} trace_device;

typedef struct {
    trace_item kernel;
    tape_collective site; /* so far without a place, and with its peer's rank in the job */
    int64_t number, group_size;
    tape_ref group, group_purpose, group_ranks;
} trace_collective;

/* A begin or an end that waits for its other half. */
typedef struct {
    trace_item item;
    uint64_t key;
    bool begins;
    uint32_t order;
} trace_edge;

typedef struct {
    import_intake *intake;
    tape_dict *dict;
    item_list items;
    LIST(trace_edge) edges;
    LIST(trace_collective) collectives;
    LIST(trace_process) processes;
    LIST(trace_lane) lanes;
    LIST(trace_queue) queues;
    LIST(trace_device) devices;
    map process_by_id, process_by_owner, lane_by_id, queue_by_id;
    LIST(host_call) calls;
    map call_by_correlation;
    map size_by_correlation, direction_by_correlation;   /* ROCm gives these with a copy's call */
    map kernel_by_correlation, operation_by_correlation; /* texts that a launch may have */
    map queue_by_correlation; /* what a synchronisation waited for, plus 1 */
    uint32_t main_process;
    int64_t base_time, rank, world_size, flows, without_phase;
    int64_t earliest, shift; /* of valid times in the file, and from those to the tape's */
    int64_t first, last;
    int64_t window_start, window_end; /* when the profiler ran; 0 and INT64_MAX if it is not said */
    trace_item profiler_span;         /* as in the file; its end is 0 if there is none */
    tape_ref host;
    bool cut_off, from_gputape;
} chrome_trace;

static inline void trace_add(chrome_trace *trace, trace_item item, item_role role,
                             const char *name) {
    item.role = role;
    item.site = tape_put_text(trace->dict, name);
    *LIST_PUSH(trace->items) = item;
}

static inline tape_ref trace_text_or_none(chrome_trace *trace, const chrome_object *object,
                                          chrome_member which) {
    return *member_or_empty(object, which) ? tape_put_text(trace->dict, member(object, which)) : 0;
}

static inline host_call *trace_call(const chrome_trace *trace, uint32_t number) {
    return number ? &trace->calls.items[number - 1] : NULL;
}

/* The value of work is its correlation until it is linked, and then the number of its call. */
static inline host_call *launch_of(const chrome_trace *trace, const trace_item *work) {
    return trace_call(trace, (uint32_t)work->value);
}

static inline trace_item *call_item(const chrome_trace *trace, const host_call *call) {
    return &trace->items.items[call->item];
}

/* No call that only queues or asks something takes this long. */
static inline bool is_long_call(const trace_item *call) {
    return call->end - call->start >= MILLISECOND;
}

static inline uint32_t process_of_call(const chrome_trace *trace, const host_call *call) {
    return trace->lanes.items[call_item(trace, call)->lane].process;
}

/* What follows the prefix; NULL if the text does not begin with it. */
static inline const char *after(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

/* times.c: turns times into the tape's. The first is false for a time that cannot be true. */
bool trace_place(const chrome_trace *trace, trace_item *item);
trace_clock trace_place_all(chrome_trace *trace);
void trace_measure(chrome_trace *trace); /* sets `first` and `last` */

/* gpu_rows.c: the last makes work and calls of the scopes on such rows. */
void trace_read_process_name(trace_process *process, const char *name);
row_content trace_content_of(const chrome_trace *trace, const trace_lane *lane);
void trace_read_gpu_rows(chrome_trace *trace);

/* links.c, doubts.c and lost_transfers.c, for items in order. */
void trace_link_launches(chrome_trace *trace);
void trace_doubt_times(chrome_trace *trace);
void trace_find_lost_transfers(chrome_trace *trace);

/* lanes.c */
uint32_t trace_lane_of(chrome_trace *trace, const chrome_object *event);
uint32_t trace_queue_on(chrome_trace *trace, uint32_t lane, int64_t device, int64_t stream);
tape_ref trace_thread_ref(chrome_trace *trace, uint32_t lane);
tape_ref trace_device_ref(chrome_trace *trace, int64_t index);
tape_ref trace_stream_ref(chrome_trace *trace, uint32_t queue, tape_ref process);
bool trace_name_processes(chrome_trace *trace, failure *why);

/* events.c */
bool trace_take_event(void *context, const chrome_object *event, failure *why);

/* spans.c: complete events, and the scope that an event with a name would be. */
void trace_take_complete(chrome_trace *trace, const chrome_object *event, trace_item item);
trace_item trace_as_scope(chrome_trace *trace, const chrome_object *event, trace_item item);

/* work.c: the site of a kernel, a copy or a memset. Its path is a text, if it has one. */
tape_ref trace_work_site(chrome_trace *trace, const chrome_object *event, tape_kind kind);
tape_kind trace_kind_by_name(const char *name);

/* exported.c: the second is false for an event that any trace may have. */
void trace_note_owner(chrome_trace *trace, const chrome_object *event, uint32_t place);
bool trace_take_exported(chrome_trace *trace, const chrome_object *event, trace_item item);

/* collectives.c */
void trace_note_collective(chrome_trace *trace, const chrome_object *event,
                           const trace_item *kernel);

/* edges.c: makes items of begins and ends. */
void trace_pair_edges(chrome_trace *trace);

/* order.c: stable sorts. */
void trace_sort_outer_first(item_list *items);
void trace_sort_by_end(item_list *items);

/* join.c: gives each item its site. */
void trace_join(chrome_trace *trace);
