/* What a report says, as data. Times count from the tape's start. */
#pragma once
#include "analysis/bounds.h"
#include "analysis/findings.h"
#include "analysis/idle.h"
#include "analysis/kernel_names.h"
#include "analysis/measures.h"
#include "analysis/memory.h"
#include "analysis/occupancy.h"
#include "analysis/pipelines.h"
#include "analysis/placement.h"
#include "analysis/ranks/ranks.h"
#include "analysis/samples.h"
#include "analysis/steps.h"
#include "tape/metrics.h"
#include "tape/summary.h"

/* For a number that is otherwise not negative. An unknown double is NaN, an unknown text NULL. */
#define UNKNOWN INT64_C(-1)

typedef struct report_process {
    tape_ref ref;
    const char *host, *command;
    int64_t pid, rank, started_at, ended_at;
    tape_end end;
    int64_t code;
    bool out_of_memory;
    bool died;       /* it ended badly, or vanished in the middle of its work */
    bool unfinished; /* it has open scopes, a waiting thread or launches in flight */
    bool traced_gpu;
    bool estimated_gpu; /* some of its GPU work has estimated times */
    bool missed_gpu;    /* some of its GPU work has no timing, or was not traced */
    bool needs_host;    /* the report has processes of several hosts */
    double scale;       /* from its traced GPU work to all of it */
} report_process;

typedef struct report_device {
    tape_ref ref;
    const char *uuid, *model, *label;
    int64_t busy_ns, span_ns, estimated_busy_ns; /* unknown when it has only metrics */
    bool exact;
    bool estimated; /* some of its work has estimated times, so it is not exact either */
} report_device;

/* An event that is shown by itself. Members that its kind lacks are unknown. */
typedef struct report_item {
    const report_process *process;
    const report_device *device;
    int64_t tid, stream;
    const char *thread_name, *stream_name, *call;
    const kernel_name *name;
    tape_ref path;
    int64_t start, end, value;
    const void *fields; /* the tape_launch, tape_hang, ... */
} report_item;

typedef LIST(report_item) report_items;

/* How many more events of a kind there were than the report shows. */
typedef struct {
    tape_kind kind;
    const report_process *process;
    const report_device *device;
    int64_t stream, count;
    tape_life ending; /* of the kind LIFE: how these ended */
} report_omission;

/* The work that has a time on the tape, be it traced or estimated. The `estimated_` figures are of
 * the whole run, and unknown unless some of the work is estimated, or was scaled across gaps. */
typedef struct {
    int64_t count, total_ns, bytes;
    int64_t estimated_count, estimated_total_ns, estimated_bytes;
    int64_t traced_count, traced_ns;
} report_work;

static inline bool is_partly_estimated(const report_work *work) {
    return work->traced_count < work->count;
}

typedef struct {
    const kernel_name *name;
    report_work work;
    int64_t min_ns, max_ns; /* of the traced launches */
    int64_t in_graph, untimed;
    bool lower_bound; /* here and below: the size cap may have put some of it in "(others)" */
    bool has_launch;
    tape_kernel launch;  /* the usual one */
    occupancy occupancy; /* of that launch */
} report_kernel;

typedef struct {
    tape_direction direction;
    tape_host_memory pageable;
    report_work work;
} report_transfer;

typedef struct {
    const char *call;
    int64_t count, total_ns, max_ns;
    bool lower_bound;
} report_sync;

typedef struct {
    int64_t count;
    double min, mean, max, last;
} report_numbers;

typedef struct {
    tape_range_type type;
    int64_t color, category; /* opaque ARGB; 0: none */
    const char *category_name;
    report_numbers payload;
} report_style;

typedef struct {
    tape_ref path;
    uint32_t depth;
    uint32_t rank; /* by size; a scope ranks after its parent */
    bool overlapping, lower_bound;
    int64_t count, unfinished, total_ns, self_ns, min_ns, max_ns, p50_ns, p99_ns;
    int64_t gpu_ns, gpu_self_ns, gpu_count, estimated_gpu_ns;
    int64_t traced_gpu_ns, traced_gpu_count;
    bool self_is_estimated; /* gpu_self_ns, in part */
    const report_style *style;
} report_scope;

static inline bool has_estimated_gpu_time(const report_scope *scope) {
    return scope->traced_gpu_count < scope->gpu_count;
}

typedef struct {
    tape_ref path;
    int64_t count;
    const report_style *style;
    bool lower_bound;
} report_mark;

typedef struct {
    const char *name;
    report_numbers values;
    bool lower_bound;
} report_counter;

typedef struct {
    tape_metric_id id;
    const char *host;
    const report_device *device;
    const report_process *process;
    int64_t core;
    report_numbers values; /* in percent and watts, where the tape has permille and milliwatts */
} report_metric;

typedef struct {
    const report_device *device;
    int reason; /* one THROTTLE_ bit */
    int64_t samples;
    double share;
} report_throttle;

typedef struct {
    const report_device *device;
    int64_t sampled_ns; /* the time that its power readings cover */
    double joules, mean_watts, joules_per_step;
} report_energy;

typedef struct {
    const report_process *process;
    const char *what, *cause;
    int64_t count, from, to;
} report_loss;

typedef struct {
    char *file, *cause;
} report_damage;

typedef struct {
    const char *text;
    int64_t count;
} report_remark;

typedef struct {
    int64_t reason; /* tape_gap_reason */
    int64_t count, total_ns, kernels, from, to;
} report_gap;

typedef struct {
    int64_t ns;   /* in all processes together */
    double share; /* of the run, in the process where it is largest */
} report_cost;

/* What recording added to one process's threads while it did its steady work. An estimate. */
typedef struct {
    enum { OVERHEAD_UNKNOWN, OVERHEAD_OF_STEP, OVERHEAD_OF_GPU_WORK } basis;
    double share;
    int64_t step_ns; /* of OVERHEAD_OF_STEP */
} report_overhead;

enum { WINDOW_REASONS = TAPE_WINDOW_ASKED + 1 };

/* Detail windows, of all processes together. */
typedef struct {
    int64_t count, total_ns, overhead_ns;
    int64_t longest_hold_ns; /* of the job's threads, to open or close one; 0: none */
    struct {
        int64_t count, total_ns;
    } by_reason[WINDOW_REASONS];
} report_windows;

enum { REPORT_COST_PARTS = TAPE_COST_RECORDER + 1 };

typedef struct {
    placement placed;
    tape_summary *summary;
    const tape_dict *dict; /* of every ref here */
    kernel_names names;

    int64_t length_ns;   /* of the whole tape */
    int64_t from, to;    /* what the report covers */
    int64_t recorded_ns; /* the part of from..to that lies in a tape */
    int64_t start_epoch_ns, start_uptime_ns;
    bool show_uptime;

    LIST(report_process) processes;
    report_items open_scopes, waits, launches; /* by process, then stream or thread, then time */
    report_items faults, hangs, triggers, labels;
    report_items hang_suspects; /* launches; see is_hang_suspect_of */
    LIST(report_omission) omissions;
    report_ranks ranks;

    LIST(report_device) devices;
    LIST(report_kernel) kernels; /* the largest first, as in the lists below */
    int64_t kernel_ns;
    LIST(measured_kernel) measured;
    int64_t measured_launches; /* they are among the untimed */
    LIST(report_transfer) transfers;
    report_work memsets, outside_scopes;
    LIST(report_sync) syncs;
    report_samples samples;
    report_memory memory;

    LIST(report_scope) scopes; /* each is followed by its children */
    LIST(report_pipeline) pipelines;
    LIST(report_mark) marks;
    LIST(report_style *) styles; /* of scopes and marks; those that have none share one */
    LIST(report_counter) counters;
    report_steps steps;

    LIST(report_metric) metrics; /* of devices, of hosts, of processes */
    LIST(report_throttle) throttles;

    int64_t dropped_events, untimed;
    int64_t untimed_pending; /* of the untimed: in flight in a process that still runs */
    int64_t untraced;        /* of the untimed: between detail windows, which is no loss */
    LIST(report_loss) losses;
    LIST(report_damage) damage;
    LIST(report_remark) misuse, notes;
    LIST(report_gap) gaps;
    int64_t detail_from;
    bool summarized, names_merged, totals_left_out, measures_merged;
    report_cost cost[REPORT_COST_PARTS];
    bool budget_mode;         /* it has gaps, across which the traced work is scaled */
    bool has_estimates;       /* it has work from between detail windows: estimated, or untraced */
    bool kernel_ns_estimated; /* in part */
    report_windows windows;
    double traced_time_share, traced_kernel_share;

    /* From report_explain. */
    bool explained;
    LIST(report_finding) findings;
    LIST(report_idle) idle;
    LIST(report_energy) energy;
    report_bounds bounds;
    report_overhead overhead;
} tape_report;

tape_report *report_build(const report_request *request, failure *why);
/* Before report_explain. It fails if there is no such process. */
bool report_choose_steps(tape_report *report, step_choice choice, failure *why);
/* Adds the findings, and all else that takes a pass over single events. Call it once at most. */
bool report_explain(tape_report *report, failure *why);
void report_free(tape_report *report);

static inline tape_life ending_of(const report_process *process) {
    return (tape_life){process->ref, process->end, process->code, process->out_of_memory};
}

/* Whether figures that come from single events lack a part of the period. */
static inline bool lacks_early_detail(const tape_report *report) {
    return report->detail_from > report->from;
}

static inline bool steps_are_lower_bound(const tape_report *report) {
    return lacks_early_detail(report) && report->steps.source > STEPS_FROM_MARKS;
}

static inline bool launch_finished(int64_t state) {
    return state == TAPE_LAUNCH_FINISHED || state == TAPE_LAUNCH_TIMED;
}

static inline const char *report_text_of(const tape_report *report, int64_t ref) {
    return ref ? tape_get_text(report->dict, ref) : NULL;
}

static inline bool has_gap(const tape_report *report, tape_gap_reason reason) {
    LIST_EACH(gap, report->gaps)
        if (gap->reason == reason)
            return true;
    return false;
}

/* Of a thread's nested open scopes the innermost says it all. */
static inline bool is_innermost(const tape_report *report, const report_item *scope) {
    const report_item *end = report->open_scopes.items + report->open_scopes.count;
    for (const report_item *next = scope + 1;
         next < end && next->process == scope->process && next->tid == scope->tid; next++)
        if (tape_get_path(report->dict, next->path)->parent == scope->path)
            return false;
    return true;
}

static inline bool share_a_stream(const report_item *one, const report_item *other) {
    return one->process == other->process && one->device == other->device &&
           one->stream == other->stream;
}

/* Suspects of a stream's earlier hangs are older than those of its latest. */
static inline bool is_hang_suspect_of(const tape_report *report, const report_item *launch,
                                      const report_item *hang) {
    const report_item *end = report->hang_suspects.items + report->hang_suspects.count;
    int64_t newer = 0;
    for (const report_item *next = launch + 1; next < end && share_a_stream(next, launch); next++)
        newer++;
    return !hang->name && share_a_stream(launch, hang) &&
           newer < ((const tape_hang *)hang->fields)->suspects;
}

/* Untimed kernels that are neither still in flight nor between detail windows. */
static inline int64_t lost_timings(const tape_report *report) {
    return report->untimed - report->untimed_pending - report->untraced;
}

static inline double bytes_per_second(const report_work *work) {
    return work->total_ns > 0 && work->bytes >= 0
               ? (double)work->bytes * 1e9 / (double)work->total_ns
               : NAN;
}
