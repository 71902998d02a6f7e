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

typedef enum {
    ROLE_SCOPE,    /* site: a text */
    ROLE_STEP,     /* a scope whose value is its step's number */
    ROLE_RANGE,    /* a scope that need not nest; site: a path */
    ROLE_CALL,     /* of the GPU's runtime; site: a text; value: its correlation */
    ROLE_WORK,     /* site: a kernel, copy or memset without a place; value: its correlation */
    ROLE_MARK,     /* site: a text */
    ROLE_STEP_END, /* value: its number */
    ROLE_COUNTER,  /* site: a text; value: the bits of a double */
    ROLE_EXPORTED, /* site: a metric, note, loss or gap without a place */
    ROLE_DONE,     /* the first three fields and the site are a tape's */
    ROLE_DROPPED,
} item_role;

typedef struct {
    int64_t start, end, value;
    tape_ref site;
    uint32_t lane : 24, role : 7, unfinished : 1; /* the lane of GPU work is a queue */
} trace_item;

typedef LIST(trace_item) item_list;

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

typedef struct {
    lane_id id;
    tape_ref name, ref;
    exported_rows exported;
    int64_t event_count;
    int64_t device; /* NO_NUMBER unless its lanes show a GPU */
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
    LIST(open_span) open;
} trace_lane;

typedef struct {
    int64_t device, stream;
    uint32_t lane; /* where its work was drawn */
    tape_ref ref;  /* its stream, for the process that last used it */
} trace_queue;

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
    map size_by_correlation;  /* ROCm gives the size of a copy with its call */
    map queue_by_correlation; /* what a synchronisation waited for, plus 1 */
    uint32_t main_process;
    int64_t base_time, rank, world_size, flows;
    int64_t earliest, shift; /* of valid times in the file, and from those to the tape's */
    int64_t first, last;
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

/* What follows the prefix; NULL if the text does not begin with it. */
static inline const char *after(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

/* times.c: turns times into the tape's. The first is false for a time that cannot be true. */
bool trace_place(const chrome_trace *trace, trace_item *item);
trace_clock trace_place_all(chrome_trace *trace);

/* lanes.c */
uint32_t trace_lane_of(chrome_trace *trace, const chrome_object *event);
uint32_t trace_queue_of(chrome_trace *trace, const chrome_object *event);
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
