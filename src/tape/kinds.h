/* The one table of what a tape can hold. docs/format.md explains how it is stored.
 *
 * An event is three numbers (start, end, value) and a site. The site is a dictionary entry that
 * holds all that repeats: what ran, where, in which scope. Entries refer to earlier entries.
 * Kinds, fields and enum values are stored by position: add only at the end of a list.
 * Times are CLOCK_MONOTONIC nanoseconds of the host; CLOCK events tie them to the wall clock. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* An imported trace has no uptimes. Its times are from here on, which is 2001 as a date. */
#define TAPE_FOREIGN_TIMES INT64_C(1000000000000000000)

/* An entry of a dictionary. 0 is "none" or "unknown". */
typedef uint32_t tape_ref;

/* Each list takes INT(field) for a number and REF(field, KIND) for an entry of that kind. */
// clang-format off

/* Things that events refer to. */
#define TAPE_PROCESS_FIELDS(INT, REF) \
    REF(host, TEXT) INT(pid) INT(rank) /* -1: none */ INT(started) REF(command, TEXT)
#define TAPE_THREAD_FIELDS(INT, REF) REF(process, PROCESS) INT(tid) REF(name, TEXT)
/* A device is identified by its uuid ("GPU-..." or "MIG-...") alone. The numbers are those of an
 * NVIDIA GPU, and 0 in entries whose source does not know them. */
#define TAPE_DEVICE_FIELDS(INT, REF) \
    REF(uuid, TEXT) REF(model, TEXT) INT(major) INT(minor) INT(multiprocessors) \
    INT(threads_per_sm) INT(registers_per_sm) INT(shared_per_sm) INT(shared_reserved) /* a block */
#define TAPE_STREAM_FIELDS(INT, REF) REF(process, PROCESS) REF(device, DEVICE) INT(id)
#define TAPE_PATH_FIELDS(INT, REF) REF(parent, PATH) REF(name, TEXT) REF(domain, TEXT)
#define TAPE_STYLE_FIELDS(INT, REF) \
    INT(color) /* ARGB, 0: none */ INT(type) /* tape_range_type */ INT(category) \
    INT(payload) /* tape_payload: how to read the event's value */

/* start..end on the CPU. An unfinished one ends when its process was last seen. */
#define TAPE_SCOPE_FIELDS(INT, REF) \
    REF(thread, THREAD) REF(path, PATH) REF(style, STYLE) INT(unfinished) \
    INT(overlapping) /* a range with a handle: it has no parent and owns no GPU work */
/* At start. The path's last name is the mark's own; it has no parent. */
#define TAPE_MARK_FIELDS(INT, REF) REF(thread, THREAD) REF(path, PATH) REF(style, STYLE)
/* At start; the value holds the bits of a double. */
#define TAPE_COUNTER_FIELDS(INT, REF) REF(process, PROCESS) REF(name, TEXT)
/* Step number `value` ends at start. */
#define TAPE_STEP_FIELDS(INT, REF) REF(thread, THREAD)

/* GPU work: start..end on the device, launched by the host at `value` (0, and no thread, when the
 * launch was not seen). The nodes of one graph launch share that time. `estimated` is a
 * tape_timing: unless it is 0, only the launch is exact. */
#define TAPE_WORK_FIELDS(INT, REF) \
    REF(thread, THREAD) REF(stream, STREAM) REF(path, PATH) INT(in_graph)
#define TAPE_KERNEL_FIELDS(INT, REF) \
    TAPE_WORK_FIELDS(INT, REF) REF(name, TEXT) /* as linked: mangled */ \
    INT(grid_x) INT(grid_y) INT(grid_z) INT(block_x) INT(block_y) INT(block_z) \
    INT(registers) INT(static_shared) INT(dynamic_shared) INT(local_per_thread) \
    INT(carveout) /* 1 + the percentage of shared memory that it prefers; 0: no preference */ \
    REF(stack, FRAME) INT(estimated)
#define TAPE_COPY_FIELDS(INT, REF) \
    TAPE_WORK_FIELDS(INT, REF) INT(direction) /* tape_direction */ \
    INT(pageable) /* tape_host_memory */ INT(bytes) /* -1: unknown, as in a memset */ INT(estimated)
#define TAPE_MEMSET_FIELDS(INT, REF) TAPE_WORK_FIELDS(INT, REF) INT(bytes) INT(estimated)
/* A host thread waited for the GPU from start to end. `call` names the driver's function. */
#define TAPE_SYNC_FIELDS(INT, REF) \
    REF(thread, THREAD) REF(stream, STREAM) REF(path, PATH) REF(call, TEXT) INT(unfinished)
/* A launch at start that has no GPU timing (unless its state is TIMED). `last` marks those that
 * describe where a process stands, or stood when it ended; the others just lost their timing. */
#define TAPE_LAUNCH_FIELDS(INT, REF) \
    REF(thread, THREAD) REF(stream, STREAM) REF(path, PATH) REF(name, TEXT) \
    INT(is_kernel) INT(state) /* tape_launch_state */ INT(last) INT(suspect) /* of a FAULT */ \
    REF(stack, FRAME) INT(untraced) /* between detail windows, with no basis for an estimate */ \
    INT(hang_suspect) /* one of those that may be what a HANG on its stream is stuck on */

/* A reading at start, or the mean up to a later end. With neither device nor process it describes
 * the host. */
#define TAPE_METRIC_FIELDS(INT, REF) \
    REF(host, TEXT) REF(device, DEVICE) REF(process, PROCESS) INT(metric) /* tape/metrics.h */ \
    INT(index) /* the core, for a metric of each core */
/* The process lived, or has lived, from start to end. A later one replaces an earlier one. */
#define TAPE_LIFE_FIELDS(INT, REF) \
    REF(process, PROCESS) INT(end) /* tape_end */ INT(code) /* exit status or signal */ \
    INT(out_of_memory)
/* At start the wall clock read `value` nanoseconds since the epoch. */
#define TAPE_CLOCK_FIELDS(INT, REF) REF(host, TEXT) INT(show_uptime) /* not dates, in reports */
/* `value` events were lost between start and end. `what` is a plural noun: "scopes". */
#define TAPE_LOSS_FIELDS(INT, REF) REF(process, PROCESS) REF(what, TEXT) REF(cause, TEXT)
/* The program misused the API `value` times by start. */
#define TAPE_MISUSE_FIELDS(INT, REF) REF(process, PROCESS) REF(what, TEXT)
/* One line for the reader of the report, such as why something could not be recorded. */
#define TAPE_NOTE_FIELDS(INT, REF) REF(process, PROCESS) REF(text, TEXT)
/* GPU work was not traced from start to end. `value` kernels ran meanwhile; -1: unknown. */
#define TAPE_GAP_FIELDS(INT, REF) REF(process, PROCESS) INT(reason) /* tape_gap_reason */
/* Work that began at start was still unfinished at end. Of those that share a stream and a start,
 * the last one counts. `name` is none when only the waiting thread is known. */
#define TAPE_HANG_FIELDS(INT, REF) \
    REF(process, PROCESS) REF(stream, STREAM) REF(path, PATH) REF(name, TEXT) \
    INT(state) /* tape_launch_state; FINISHED: it was only slow */ \
    REF(waiter, THREAD) REF(waiter_path, PATH) REF(waiter_call, TEXT) \
    INT(suspects) /* with no `name`: it is one of so many distinct kernels; 0: unknown */
/* The driver reported a GPU fault at start. Its suspects are LAUNCH events. */
#define TAPE_FAULT_FIELDS(INT, REF) \
    REF(thread, THREAD) REF(path, PATH) INT(code) REF(error, TEXT) REF(call, TEXT)
/* Recording cost `value` nanoseconds between start and end. */
#define TAPE_COST_FIELDS(INT, REF) REF(process, PROCESS) INT(part) /* tape_cost_part */
/* The program's name for one of its things. `id` is a tid, a stream id, a category or a handle. */
#define TAPE_LABEL_FIELDS(INT, REF) \
    REF(process, PROCESS) INT(target) /* tape_label_target */ INT(id) REF(device, DEVICE) \
    REF(domain, TEXT) REF(name, TEXT)
/* A rule fired for the scope that ran from start to end; `value` is the limit it passed. */
#define TAPE_TRIGGER_FIELDS(INT, REF) \
    REF(thread, THREAD) REF(path, PATH) REF(rule, TEXT) REF(snapshot, TEXT)

/* Totals that stand for removed events; only the summary reads them (tape/summary/rows.h). Their
 * start..end is the period of the whole summary. */
#define TAPE_ROW_FIELDS(INT, REF) \
    INT(table) REF(process, PROCESS) REF(device, DEVICE) REF(path, PATH) REF(name, TEXT) \
    REF(cause, TEXT) INT(variant) INT(index)
#define TAPE_TOTAL_FIELDS(INT, REF) \
    TAPE_ROW_FIELDS(INT, REF) REF(style, STYLE) \
    INT(count) INT(total) INT(min) INT(max) INT(first) INT(last) /* `value` is the row's amount */ \
    INT(estimated_count) INT(estimated_total) /* the part of count and total that was not traced */ \
    INT(merges) /* 1 in one row of "(others)", and in one of each name beside it that is whole */
/* One bucket of a histogram of durations: `value` is its count * 4096 + its number. */
#define TAPE_BUCKET_FIELDS(INT, REF) TAPE_ROW_FIELDS(INT, REF)
/* A kernel was launched like this at least `value` times. */
#define TAPE_SHAPE_FIELDS(INT, REF) TAPE_ROW_FIELDS(INT, REF) REF(launch, KERNEL)
/* `value` numbers were read; all but `latest_at` hold the bits of a double. */
#define TAPE_READINGS_FIELDS(INT, REF) \
    TAPE_ROW_FIELDS(INT, REF) INT(sum) INT(min) INT(max) INT(latest) INT(latest_at)
/* The device worked for `value` ns of start..end. Here from..to is the summary's period. */
#define TAPE_BUSY_FIELDS(INT, REF) REF(device, DEVICE) INT(from) INT(to) INT(inexact)

/* The process is a rank of a job. `world_size` is 0 and `job` none where no launcher named them. */
#define TAPE_RANK_FIELDS(INT, REF) REF(process, PROCESS) INT(world_size) REF(job, TEXT)
/* No event: a process's place in a group of `size` (0: unknown). All of the group share the id. */
#define TAPE_COMMUNICATOR_FIELDS(INT, REF) \
    REF(process, PROCESS) INT(id) REF(name, TEXT) INT(rank) /* in the group */ INT(size)
/* Number `value` (-1: unknown) of its communicator; sends and receives each count by peer. If
 * `timed`, start..end is that of its kernel, which is a KERNEL event too; otherwise it was called
 * at start. `bytes` (-1: unknown) is the larger of its input and its output. */
#define TAPE_COLLECTIVE_FIELDS(INT, REF) \
    REF(thread, THREAD) REF(stream, STREAM) REF(path, PATH) REF(communicator, COMMUNICATOR) \
    INT(operation) /* tape_operation */ INT(bytes) REF(datatype, TEXT) \
    INT(peer) /* or the root, as a rank in the group; -1: none */ INT(timed)
/* Where a process stands in a communicator, or stood when it ended: it repeats the last and the
 * unfinished collectives, called at start and, if TIMED, finished at end. With no `collective`,
 * the process had joined by start. */
#define TAPE_STANDING_FIELDS(INT, REF) \
    REF(process, PROCESS) REF(communicator, COMMUNICATOR) REF(collective, COLLECTIVE) \
    INT(state) /* tape_launch_state */
/* `value` times in start..end, a sampled warp stood at `offset` of the function `name`, for that
 * `reason`. `binary` is the first half of the hash that names its file; 0: unknown. With no name,
 * they are the driver's own kernels. */
#define TAPE_SAMPLES_FIELDS(INT, REF) \
    REF(process, PROCESS) REF(device, DEVICE) REF(region, PATH) REF(name, TEXT) INT(binary) \
    INT(offset) REF(reason, TEXT)
/* No event: the innermost call of a host stack. `function` is as linked. Python's frames have no
 * `module`; in native ones `offset` is the address in that file. */
#define TAPE_FRAME_FIELDS(INT, REF) \
    REF(caller, FRAME) REF(function, TEXT) REF(file, TEXT) INT(line) REF(module, TEXT) INT(offset)
/* `value` bytes were held from start to end, or were refused at start. */
#define TAPE_ALLOCATION_FIELDS(INT, REF) \
    REF(thread, THREAD) REF(device, DEVICE) REF(path, PATH) REF(stack, FRAME) \
    INT(memory) /* tape_memory */ INT(state) /* tape_allocation_state */
/* At start, a scope and stack held `value` bytes in `count` allocations, out of the process's
 * `total` in `total_count`. Only the largest holders have one. It ends when it was last true. */
#define TAPE_HOLDING_FIELDS(INT, REF) \
    REF(process, PROCESS) REF(device, DEVICE) REF(path, PATH) REF(stack, FRAME) \
    INT(memory) /* DEVICE (with ASYNC and VIRTUAL), MANAGED or PINNED */ \
    INT(moment) /* tape_moment */ INT(count) INT(total) INT(total_count)
/* The launch that ended at start was measured: `value` is its `what` (base/measures.h). With a count
 * of one instruction, `binary` and `offset` are as for SAMPLES; otherwise they are 0. */
#define TAPE_MEASURE_FIELDS(INT, REF) \
    REF(process, PROCESS) REF(device, DEVICE) REF(name, TEXT) INT(binary) INT(offset) \
    REF(what, TEXT)
/* A piece of a detail window: GPU work launched in start..end was traced, which made the job `value`
 * ns longer (an estimate). If `switching`, its threads were held all that time instead, to open or
 * close one. Only budget mode with hooks has these. */
#define TAPE_WINDOW_FIELDS(INT, REF) \
    REF(process, PROCESS) INT(reason) /* tape_window_reason */ INT(switching) \
    INT(continued) /* it goes on from the piece before */
/* At start, a thread queued an order on a stream. `value` identifies the event; 0: none. */
#define TAPE_ORDER_FIELDS(INT, REF) \
    REF(thread, THREAD) REF(stream, STREAM) REF(path, PATH) INT(order) /* tape_order_type */

#define TAPE_KINDS(KIND) \
    KIND(PROCESS, process) KIND(THREAD, thread) KIND(DEVICE, device) KIND(STREAM, stream) \
    KIND(PATH, path) KIND(STYLE, style) \
    KIND(SCOPE, scope) KIND(MARK, mark) KIND(COUNTER, counter) KIND(STEP, step) \
    KIND(KERNEL, kernel) KIND(COPY, copy) KIND(MEMSET, memset) KIND(SYNC, sync) \
    KIND(LAUNCH, launch) KIND(METRIC, metric) KIND(LIFE, life) KIND(CLOCK, clock) \
    KIND(LOSS, loss) KIND(MISUSE, misuse) KIND(NOTE, note) KIND(GAP, gap) KIND(HANG, hang) \
    KIND(FAULT, fault) KIND(COST, cost) KIND(LABEL, label) KIND(TRIGGER, trigger) \
    KIND(TOTAL, total) KIND(BUCKET, bucket) KIND(SHAPE, shape) KIND(READINGS, readings) \
    KIND(BUSY, busy) \
    KIND(RANK, rank) KIND(COMMUNICATOR, communicator) KIND(COLLECTIVE, collective) \
    KIND(STANDING, standing) KIND(SAMPLES, samples) \
    KIND(FRAME, frame) KIND(ALLOCATION, allocation) KIND(HOLDING, holding) \
    KIND(MEASURE, measure) KIND(WINDOW, detail_window) KIND(ORDER, order)

// clang-format on

#define TAPE_KIND_CONSTANT(KIND, kind) TAPE_##KIND,
typedef enum { TAPE_NONE, TAPE_TEXT, TAPE_KINDS(TAPE_KIND_CONSTANT) TAPE_KIND_COUNT } tape_kind;

/* Whether it has TAPE_WORK_FIELDS, and a launch time as its value. */
static inline bool tape_is_work(tape_kind kind) {
    return kind == TAPE_KERNEL || kind == TAPE_COPY || kind == TAPE_MEMSET;
}

/* One struct a kind (tape_process, tape_kernel, ...). All fields are 64 bits: no padding. */
#define TAPE_INT_MEMBER(field) int64_t field;
#define TAPE_REF_MEMBER(field, KIND) int64_t field;
#define TAPE_KIND_STRUCT(KIND, kind)                           \
    typedef struct {                                           \
        TAPE_##KIND##_FIELDS(TAPE_INT_MEMBER, TAPE_REF_MEMBER) \
    } tape_##kind;
TAPE_KINDS(TAPE_KIND_STRUCT)

#define TAPE_MAX_FIELDS 24

typedef struct {
    const char *name;
    int field_count;
    struct {
        const char *name;
        tape_kind refers_to; /* TAPE_NONE for a number */
    } fields[TAPE_MAX_FIELDS];
} tape_kind_info;

extern const tape_kind_info tape_kinds[TAPE_KIND_COUNT];

/* An event that happens at one moment has end == start. */
typedef struct {
    int64_t start, end, value;
    tape_ref site;
} tape_event;

typedef enum { TAPE_RANGE_PLAIN, TAPE_RANGE_KERNEL, TAPE_RANGE_TRANSFER } tape_range_type;
typedef enum {
    TAPE_NO_PAYLOAD,
    TAPE_PAYLOAD_INT,
    TAPE_PAYLOAD_UINT,
    TAPE_PAYLOAD_DOUBLE
} tape_payload;
typedef enum {
    TAPE_DIRECTION_UNKNOWN,
    TAPE_HOST_TO_DEVICE,
    TAPE_DEVICE_TO_HOST,
    TAPE_DEVICE_TO_DEVICE,
    TAPE_HOST_TO_HOST,
    TAPE_PEER_TO_PEER,
} tape_direction;
typedef enum { TAPE_NOT_PAGEABLE, TAPE_PAGEABLE, TAPE_MAYBE_PAGEABLE } tape_host_memory;
static inline tape_host_memory host_memory_of(int64_t pageable) {
    return (uint64_t)pageable < TAPE_MAYBE_PAGEABLE ? (tape_host_memory)pageable
                                                    : TAPE_MAYBE_PAGEABLE;
}
typedef enum {
    TAPE_TRACED,
    TAPE_MODELLED, /* its length is that of launches like it, fitted to the job's waits */
    TAPE_SAMPLED,  /* its length was measured by a pair of events, to a few microseconds */
} tape_timing;
typedef enum {
    TAPE_WINDOW_OPENING,   /* every process begins in one */
    TAPE_WINDOW_SCHEDULED, /* the budget allowed it */
    TAPE_WINDOW_CHANGE,    /* new kernels appeared, or the estimates no longer fitted */
    TAPE_WINDOW_ASKED,     /* by a rule or by `gputape capture` */
} tape_window_reason;
static inline const char *window_reason_name(int64_t reason) {
    static const char *const names[] = {"opening", "scheduled", "change", "asked"};
    return names[reason];
}
typedef enum { WINDOW_BEGUN, WINDOW_CONTINUED, WINDOW_SWITCHING } window_piece;
static inline window_piece window_piece_of(const tape_detail_window *window) {
    if (window->switching)
        return WINDOW_SWITCHING;
    return window->continued ? WINDOW_CONTINUED : WINDOW_BEGUN;
}
static inline const char *window_piece_name(window_piece piece) {
    static const char *const names[] = {"begun", "continued", "switching"};
    return names[piece];
}
typedef enum { TAPE_EVENT_RECORD, TAPE_EVENT_WAIT, TAPE_HOST_FUNCTION } tape_order_type;
typedef enum {
    TAPE_LAUNCH_UNKNOWN,
    TAPE_LAUNCH_UNFINISHED,
    TAPE_LAUNCH_FINISHED,
    TAPE_LAUNCH_TIMED, /* finished, and also in the tape with its timing: count it once */
} tape_launch_state;
typedef enum {
    TAPE_END_UNKNOWN,
    TAPE_RUNNING,
    TAPE_EXITED,
    TAPE_SIGNALLED,
    TAPE_EXECED,
    TAPE_STOPPED,    /* it called gputape_shutdown and ran on */
    TAPE_LOST_SIGHT, /* it was running when its recorder last wrote, and its rings are gone */
} tape_end;
typedef enum {
    TAPE_GAP_BUDGET,   /* budget mode rested: totals can be estimated across it */
    TAPE_GAP_PAUSED,   /* warm-up, duration or capture range */
    TAPE_GAP_PROFILER, /* another profiler had CUPTI */
    TAPE_GAP_RECORDER, /* no process: the recorder was dead or stalled, so metrics are missing */
    TAPE_GAP_STOPPED,  /* the process was stopped, as by Ctrl-Z: nothing is missing */
    TAPE_GAP_REASON_COUNT,
} tape_gap_reason;
static inline const char *gap_reason_name(int64_t reason) {
    static const char *const names[] = {"budget", "paused", "profiler", "recorder", "stopped"};
    return names[reason];
}
typedef enum {
    TAPE_COST_JOB,      /* added to the job's own threads: an estimate */
    TAPE_COST_PROBE,    /* CPU time of the probe's background thread */
    TAPE_COST_RECORDER, /* CPU time of the recorder process */
} tape_cost_part;
typedef enum {
    TAPE_LABEL_THREAD,
    TAPE_LABEL_STREAM,
    TAPE_LABEL_DEVICE,
    TAPE_LABEL_EVENT,
    TAPE_LABEL_CONTEXT,
    TAPE_LABEL_CATEGORY,
} tape_label_target;
typedef enum {
    TAPE_OTHER_OPERATION,
    TAPE_ALL_REDUCE,
    TAPE_ALL_GATHER,
    TAPE_REDUCE_SCATTER,
    TAPE_BROADCAST,
    TAPE_REDUCE,
    TAPE_ALL_TO_ALL,
    TAPE_GATHER,
    TAPE_SCATTER,
    TAPE_SEND,
    TAPE_RECEIVE,
    TAPE_BARRIER,
    TAPE_OPERATION_COUNT,
} tape_operation;
typedef enum {
    TAPE_MEMORY_DEVICE,
    TAPE_MEMORY_ASYNC,
    TAPE_MEMORY_VIRTUAL,
    TAPE_MEMORY_MANAGED,
    TAPE_MEMORY_PINNED,
    TAPE_MEMORY_COUNT,
} tape_memory;
static inline int memory_is_on_gpu(int64_t memory) {
    return memory != TAPE_MEMORY_MANAGED && memory != TAPE_MEMORY_PINNED;
}
typedef enum {
    TAPE_ALLOCATION_FREED,
    TAPE_ALLOCATION_HELD, /* until its process or its context ended, or it still is */
    TAPE_ALLOCATION_FAILED,
    TAPE_ALLOCATION_STATES,
} tape_allocation_state;
typedef enum {
    TAPE_AT_PEAK,
    TAPE_AT_END, /* or now, in a process that runs */
    TAPE_AT_FAILURE,
    TAPE_REFUSED, /* no holder: it asked for `value` bytes more, at that failure */
    TAPE_MOMENT_COUNT,
} tape_moment;
