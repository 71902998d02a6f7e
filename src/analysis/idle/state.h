/* What the parts of the idle analysis share. Events go through idle.c into each device's order,
 * sweep.c walks over them, gaps.c explains each gap, and report.c sums it up. */
#pragma once
#include "analysis/detail.h"
#include "analysis/idle/history.h"
#include "analysis/idle/ledger.h"
#include "analysis/idle/overhead.h"
#include "analysis/start_order.h"
#include "base/clock.h"

/* The thresholds; docs/findings.md states them. */
#define LAUNCH_LATENCY (10 * MICROSECOND) /* from a launch to its work, on an idle GPU */
#define SHORT_GAP (20 * MICROSECOND)      /* between queued work, anything longer was held back */
#define SLOW_START (100 * MICROSECOND)    /* the same from a launch onto an idle GPU */
#define PAUSE (500 * MICROSECOND)         /* between launches, anything longer is other work */
enum {
    SMALL_COPY = 4096, /* bytes: up to here, a copy costs its wait and not its size */
    LOOKAHEAD = 4,     /* how much work after a pause may be the upload of a batch */
};

typedef enum {
    ROLE_UNSEEN,
    ROLE_NONE,
    ROLE_SCOPE,
    ROLE_WAIT,
    ROLE_HOLE,
    ROLE_SWITCH, /* gputape held the job, to open or close a detail window */
    /* GPU work */
    ROLE_KERNEL,
    ROLE_MINOR_WORK, /* memsets, copies within the GPUs and small ones */
    ROLE_PINNED_COPY,
    ROLE_PAGEABLE_COPY,
} idle_role;

typedef struct {
    history scopes, waits;
} idle_thread;

typedef struct {
    history holes, switches;
    bool is_recorded; /* by gputape's probe, and not imported */
} idle_process;

/* One process as it feeds one device. */
typedef struct {
    uint32_t process;
    bool has_worked;
    int64_t last_launch;
    tape_event last;    /* the work of that launch */
    int64_t downloaded; /* bytes, since its last kernel */
    /* Without its last wait, the host would be this far ahead of the GPU. */
    int64_t lost_lead, lead_expires;
    idle_culprit waited_for;
    int64_t blamed_until; /* the end of the last call that it was idle in */
    bool has_computed;    /* since its last pause for loading */
    host_delay delay;
    history *switches;
    tape_ref graph; /* the first node of its latest graph launch */
    int32_t nodes;  /* of that launch, so far */
} idle_feeder;

typedef struct {
    start_order order;
    int64_t first;    /* UNKNOWN until there is work */
    busy_times until; /* the end of the latest such work */
    int64_t works, swept_start;
    bool had_late_work;
    tape_event held[LOOKAHEAD]; /* in order, but not yet swept */
    size_t held_count;

    LIST(idle_feeder *) feeders;
    LIST(past_span) holes; /* of its feeders, by their start */
    size_t next_hole;
    past_span unfinished; /* from the launch of work that may have run ever since; zeros: none */

    map kernels_seen; /* by name */
    /* A new kernel ends an era. Start-up is some of the first ones. */
    idle_ledger era;
    LIST(idle_ledger) eras;
    int64_t earlier_kernels;
    int64_t start_up_end; /* where the steps have shown it, the only end of an era; else 0 */
} idle_device;

typedef struct {
    uint8_t role, direction; /* idle_role; tape_direction, of a copy */
    bool in_graph, has_run;
    bool is_estimated, has_overhead;
    bool computes;       /* a kernel that does more than fill or convert */
    int32_t graph_nodes; /* of the last graph launch that began with it */
    tape_ref path;
    uint32_t lane;
    idle_device *device;
    idle_feeder *feeder;
    union {
        idle_thread *thread; /* of work */
        history *past;       /* where any other event goes */
    };
} idle_site;

typedef struct {
    const detail_pass *pass;
    const tape_dict *dict;
    int64_t from, to;
    idle_device *devices;    /* as in the report */
    idle_process *processes; /* the same, and one more for what has no process */
    LIST(idle_site) sites;
    LIST(idle_thread *) threads;
    map thread_by_ref, lane_by_source, feeder_by_pair;
    map data_scope_by_path; /* plus one */
    bool has_data_scopes;
    int64_t logging_ns; /* the mean overhead of work between detail windows */
    size_t since_release, since_aging;
} idle_analysis;

/* sites.c */
void idle_learn_site(idle_analysis *self, tape_ref ref);
/* The outermost scope of `path` whose name says that it loads data; 0 if there is none. */
tape_ref idle_data_scope(idle_analysis *self, tape_ref path);

/* Whether GPU work may be missing where such an event is, or the job could launch none. */
bool idle_is_hole(const tape_dict *dict, tape_ref site);

/* sweep.c */
void idle_sweep(idle_analysis *self, idle_device *device, bool everything);

/* gaps.c: the gap from `until.all` to `work`, which `ahead` more follow. */
void idle_explain_gap(idle_analysis *self, idle_device *device, const tape_event *work,
                      size_t ahead);

/* report.c; afterwards the device's `era` is its steady state. */
report_idle idle_sum_up(const idle_analysis *self, size_t place);

/* Where the steps show the steady state to begin, if `idle` has that notably wrong; else 0. */
int64_t idle_start_up_by_steps(const idle_analysis *self, size_t place, const report_idle *idle);

/* stalls.c: a long time before all GPU work, or after it. */
void idle_add_stalls(const idle_analysis *self);

/* findings.c */
void idle_add_findings(tape_report *report, const report_idle *idle, const idle_ledger *steady);

static inline idle_reason reason_of_hole(const tape_dict *dict, tape_ref site) {
    int64_t reason =
        tape_kind_of(dict, site) == TAPE_GAP ? tape_get_gap(dict, site)->reason : UNKNOWN;
    return reason == TAPE_GAP_BUDGET    ? FOR_BUDGET_REST
           : reason == TAPE_GAP_STOPPED ? FOR_STOP
                                        : FOR_OTHER_HOLE;
}

static inline int64_t bytes_of(const idle_analysis *self, const tape_event *copy) {
    return larger(tape_get_copy(self->dict, copy->site)->bytes, 0);
}

static inline idle_sums *charge(idle_device *device, idle_culprit culprit, int64_t from,
                                int64_t to) {
    idle_sums *sums = ledger_sums(&device->era, culprit);
    sums->ns = capped_sum(sums->ns, to - from);
    if (to - from > sums->longest_ns) {
        sums->longest_ns = to - from;
        sums->longest_at = from;
    }
    return sums;
}
