/* What the recorder knows between passes. Each commit saves it (bookmark.c), so that another
 * recorder can go on from there; the rest of the truth is in the rings. */
#pragma once
#include "base/system_readings.h"
#include "recorder/channel_view.h"
#include "recorder/estimates/log_state.h"
#include "recorder/graph_scopes.h"
#include "recorder/holders.h"
#include "recorder/monitor/monitors.h"
#include "recorder/recorder.h"
#include "recorder/tick_clock.h"
#include "rings/roll_call.h"
#include <pthread.h>

/* With its site and its name, a path must stay within the tape's limit on chains. */
enum { MAX_SCOPE_DEPTH = TAPE_MAX_DEPTH - 6, RECENT_LAUNCHES = 3 };

typedef struct {
    int64_t start;
    uint64_t payload;
    tape_ref site, path;
    name_id stack;
    uint16_t depth;
    bool silent; /* it gives its name to paths but is no event */
    bool lost;   /* its start was dropped, so any pop may be its end */
} open_scope;

typedef struct {
    int64_t start; /* 0: the thread is not in the driver */
    tape_ref stream, path, function;
    uint32_t correlation;
    gpu_op op;
    gpu_place place;
    logged_call logged; /* with a tick if it is from the hooks, and a site until it is traced */
} open_call;

typedef struct {
    uint32_t id;
    tape_ref thread, inline_name;
    bool inherits;       /* scopes from before this recording, whose ends are no misuse */
    bool cut;            /* records are being dropped, so its scopes may have ended unseen */
    bool borrows_scopes; /* an autograd thread works for the thread that called backward() */
    uint32_t too_deep;
    LIST(open_scope) scopes;
    open_call call;
    uint64_t describing;     /* the graph whose nodes were its last GPU records; 0: none */
    uint32_t group;          /* of its last call of NCCL */
    uint64_t nccl_launch;    /* the id of NCCL's last kernel (collectives.h) */
    tape_ref nccl_stream;    /* its stream */
    uint32_t launched_group; /* and its group */
    map scope_sites;         /* of plain scopes, by parent and name */
} ring_state;

typedef struct {
    int64_t time;
    uint64_t key, payload;
    tape_ref site; /* 0 for an end */
    uint32_t arrival;
    bool silent;
} range_edge;

/* An entry of the ledger: launched, and not yet timed. */
typedef struct {
    int64_t launched, returned;
    int64_t stuck_since; /* when the GPU was first seen not to have finished it; 0: never */
    uint32_t correlation;
    tape_ref site; /* a LAUNCH */
    uint8_t op;
    bool finished;     /* known from a synchronisation or from later work on its stream */
    bool timed;        /* a graph stays for its other nodes; anything else is then removed */
    bool node;         /* its work came without times; for a graph, each such node has an entry */
    bool out_of_sight; /* it was stuck; then its record was dropped, or came without times */
    launch_spec spec;
    uint64_t context; /* 0 unless it is from the hooks, and this recorder read it */
} pending_launch;

typedef struct {
    tape_ref stream;
    int64_t finished_through; /* all that was launched by then has finished */
    int64_t unfinished_from;  /* worked out each pass; 0: nothing is known to be unfinished */
    int64_t last_traced_launch, last_traced_end; /* of those that have a timing */
    int64_t last_graph;                          /* when one was launched */
    tape_event recent[RECENT_LAUNCHES];          /* the last that were timed, newest first */
} stream_state;

typedef struct {
    int64_t launched, began; /* on the GPU, once a node has shown that */
    tape_ref site;
} graph_launch;

typedef LIST(tape_event) hang_list;

typedef struct {
    LIST(pending_launch) pending;
    LIST(graph_launch) graphs;  /* the latest, oldest first */
    int64_t rested_graph_began; /* the latest work of one that was launched in a gap */
    map by_correlation;         /* to 1 + its index */
    LIST(stream_state) streams;
    map by_stream; /* likewise */
    tape_ref devices[MAX_DEVICES];
    int64_t last_look, last_progress, fault_at, last_gap_start;
    int64_t left_out;       /* kernels, since the last gap was written */
    tape_ref faulty_device; /* 0: any */
    bool holding;
    uint32_t oldest_held;
    uint32_t
        written_off; /* the correlation of the last kernel that had to leave for lack of room */
    hang_list hangs;
} ledger;

typedef enum { AWAITS_LAUNCH, AWAITS_TIMING, CLOSED, LEAVING, PHASE_COUNT } collective_phase;

/* Without a site, it stands for joining or leaving the communicator. */
typedef struct {
    int64_t called, finished, sequence; /* `finished` is 0 until it has a timing */
    tape_ref communicator, site;
    uint64_t launch; /* the id of its kernel's (collectives.h) */
    uint32_t ring, group;
    uint32_t earlier; /* 1 + the place of the last one before it that has the same kernel */
    collective_phase phase;
    bool silent;
    bool estimated;          /* `finished` is only that */
    bool is_queued;          /* its kernel is untraced, and the launch log held it in this pass, */
    tape_launch_state state; /* in this state */
} tracked_collective;

typedef LIST(tracked_collective) tracked_collectives;

typedef struct {
    bool in_use;
    uint64_t last_launch; /* of NCCL's; its timing may come before NCCL has told what it holds */
    tape_event last_timing;
    tracked_collectives lists[PHASE_COUNT];
    map by_launch; /* to 1 + the place of the last that awaits its timing */
} collective_ledger;

typedef struct {
    memory_record change;
    int64_t time;
    tape_ref site; /* of an ALLOCATION that it makes */
    size_t arrival;
} memory_edge;

typedef struct {
    tape_event event;
    uint64_t key, context;
    uint32_t references; /* handles and mappings */
} memory_block;

typedef struct {
    uint64_t address, bytes, handle;
} memory_mapping;

typedef struct {
    LIST(memory_edge) edges; /* of this pass */
    LIST(memory_block) blocks;
    LIST(memory_mapping) mappings;
    map block_by_key, mapping_by_address; /* to 1 + the index */
    memory_pools pools;
} memory_ledger;

typedef enum {
    UNMATCHED_POP,
    UNMATCHED_END,
    REPEATED_BEGIN,
    END_DROPPED,
    NESTED_TOO_DEEP,
    TOO_MANY_RANGES,
    DAMAGED_RING,
    TOO_MANY_ALLOCATIONS,
    MISHAP_COUNT,
} mishap;

typedef struct {
    uint64_t token; /* names its files; 0 stands in for a root that has not joined */
    process_identity identity;
    channel_view view;
    tape_ref process;
    int pidfd;

    int64_t seen;         /* the latest time at which it is known to have lived */
    int64_t seen_stopped; /* by a signal, in the latest pass; else 0 */
    bool gone;            /* it will write no more */
    bool finished;        /* its end is in the tape */
    int64_t tallies_seen[TALLY_COUNT], tallied_at, costed_at;
    int64_t mishaps[MISHAP_COUNT], record_count;

    LIST(ring_state *) rings;
    map ring_by_id;
    ring_state *last_caller, *main_thread;
    LIST(range_edge) range_edges, open_ranges;
    map range_by_key; /* to 1 + its index */
    ledger gpu;
    launch_log log;
    collective_ledger collectives;
    memory_ledger memory;
    map frames; /* by the name of a stack or of a frame */
} process_state;

typedef struct {
    tape_ref scope;
    int64_t limit;
    int64_t durations[31];
    uint64_t count;
} rule_state;

typedef struct {
    bool due, running;
    pthread_t thread;
    const char *tape, *track;
    char path[PATH_MAX + 80 + SHARE_BYTES];
    int64_t from, max_bytes;
} snapshot_job;

typedef struct {
    uint32_t offers_seen;
    int64_t bytes; /* in the tape, or waiting */
    bool told_of_excess;
    LIST(struct packed_binary) waiting;
} binary_intake;

typedef struct {
    session joined;
    settings chosen; /* a checked copy */
    process_identity root;
    int64_t root_execed_at; /* 0: not since it first joined */
    recorder_config config;
    char host_name[HOST_NAME_MAX + 1], track[HOST_NAME_MAX + 2 + SHARE_BYTES];
    tape_writer *writer;
    tape_dict *dict;
    size_t dict_limit;
    tape_ref host;
    monitors *monitors; /* NULL during recovery */

    tick_clock clock;
    bool use_tsc, same_boot, is_copy;
    bool owes_nccl_note; /* that another plug-in has our place, once a job uses NCCL */
    bool took_over;      /* from a recorder that died */
    uint64_t pid_namespace;
    int64_t now, last_pass, last_commit, last_accounts, cpu_accounted, next_rival_check;
    double record_cost;
    bool changed; /* something beside readings awaits a commit */
    bool scope_seen, root_finished, write_failing, write_has_failed;
    tape_ref last_said;
    bool told_of_unnamed_frames;
    LIST(roll_call_answer) arrivals; /* whose channels have yet to be found */
    map strays;                      /* by pid */
    int64_t next_stray_check;
    memory_cgroup cgroup;
    int64_t oom_kills, last_oom_kill;

    LIST(process_state *) processes;
    unread_chunks unread;
    graph_scopes graph_scopes;
    LIST(process_model *) models;
    rule_state rules[MAX_RULES];
    int64_t last_trigger;
    snapshot_job snapshot;
    binary_intake binaries;
    LIST(struct counted_gpu) counted;
    int64_t workers_cpu_ns; /* of the processes that sample their counters */
} recorder;

static inline void emit(recorder *rec, tape_ref site, int64_t start, int64_t end, int64_t value) {
    tape_writer_add(rec->writer, (tape_event){start, end > start ? end : start, value, site});
}

static inline tape_ref text_of(recorder *rec, process_state *job, const ring_state *ring,
                               name_id name) {
    return name == NAME_INLINE ? ring->inline_name : view_text(&job->view, rec->dict, name);
}

/* Goes to the tape and to stderr. `job` may be NULL. */
__attribute__((format(printf, 3, 4))) void emit_note(recorder *rec, const process_state *job,
                                                     const char *format, ...);
