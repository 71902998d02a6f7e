/* How to record. Plain data: every process of a session maps it. */
#pragma once
#include "base/monitor_periods.h"
#include "base/rocm.h"
#include "rings/channel.h"
#include "rings/stack_names.h"

#define DEFAULT_BUDGET 0.01

enum { MAX_RULES = 8, KEPT_SNAPSHOTS = 4, SHARE_BYTES = 80 };

typedef struct {
    char text[160], scope[128];
    int64_t limit_ns; /* or else */
    double times_median;
} snapshot_rule;

typedef enum { BACKEND_AUTO, BACKEND_NONE, BACKEND_CUDA, BACKEND_ROCM } backend_choice;

enum { PC_ALWAYS, PC_IN_REGIONS, PC_AFTER_RULES };
enum { PC_PERIOD_OF_DRIVER = UINT8_MAX };

enum {
    SHORTEST_COUNTERS_PERIOD = 50000,
    DEFAULT_COUNTERS_PERIOD = 500000,
    LONGEST_COUNTERS_PERIOD = 10000000,
};

enum { BY_SASS, BY_REPLAY, BY_BOTH };

/* Exact measures. Zeros are the defaults. */
typedef struct {
    char pattern[256]; /* empty: none */
    uint8_t way;
    uint32_t launches, after;
} measure_settings;

/* PC sampling. Zeros are the defaults. */
typedef struct {
    uint8_t on, serialized, when;
    uint8_t period;  /* the exponent of a power of two */
    uint32_t stalls; /* a bit for each of stall_names */
    int64_t hardware_bytes, scratch_bytes;
} pc_settings;

typedef struct {
    char name[COMMAND_BYTES];
    char share[SHARE_BYTES]; /* in a tape that several recordings share; otherwise empty */
    int64_t max_bytes;
    int64_t hang_timeout, warmup, duration; /* 0: none */
    int64_t snapshot_last, deep_window;
    /* A fraction of the job's time. With none given, CUDA's windows keep to DEFAULT_BUDGET, while
     * ROCm's tracing and PC sampling never rest. */
    double budget;
    uint8_t traces_all; /* --mode full */
    uint8_t graph_scopes;
    uint8_t kill_on_hang, capture_range, sample_in_scopes, show_uptime, rings_in_tape;
    uint8_t backend; /* a backend_choice */
    uint8_t collectives;
    uint8_t allocations;
    uint8_t stacks; /* STACKS_NATIVE and STACKS_PYTHON */
    pc_settings pc;
    measure_settings measure;
    int64_t counters_period; /* 0: hardware counters are off */
    monitor_periods periods;
    uint64_t given; /* a bit for each of RECORDING_OPTIONS that the user set */
    uint32_t rule_count;
    snapshot_rule rules[MAX_RULES];
} settings;

static inline bool settings_allow(const settings *chosen, backend_choice vendor) {
    return chosen->backend == BACKEND_AUTO || chosen->backend == vendor;
}

static inline bool wants_rocm(const settings *chosen) {
    return chosen->backend == BACKEND_ROCM || (chosen->backend == BACKEND_AUTO && rocm_is_alone());
}

/* Whether --warmup and --duration let a moment, counted from the session's start, be recorded. */
static inline bool settings_cover(const settings *chosen, int64_t elapsed) {
    return (!chosen->warmup || elapsed >= chosen->warmup) &&
           (!chosen->duration || elapsed < chosen->warmup + chosen->duration);
}
