/* What a device's time went to in one period, and who is to blame. */
#pragma once
#include "analysis/idle.h"
#include "base/map.h"
#include "base/memory.h"
#include "tape/dict.h"
#include "tape/summary/tally.h"

/* Finer than a cause: what the cure depends on. */
typedef enum {
    FOR_NAMED_DATA,  /* in a scope whose name says so */
    FOR_LIKELY_DATA, /* a pause, then an upload */
    FOR_READBACK,
    FOR_SMALL_UPLOAD,
    FOR_SYNC_CALL,
    FOR_PAGEABLE_COPY,
    FOR_PINNED_COPY,
    FOR_HOST_WORK,
    FOR_LAUNCHES,
    FOR_HELD_BACK,
    FOR_START_UP,
    FOR_BUDGET_REST,
    FOR_OTHER_HOLE,
    FOR_STOP,
    FOR_UNKNOWN,
    FOR_SHORT_GAPS,
    FOR_OVERHEAD,
    IDLE_REASON_COUNT,
    /* The copies themselves, during which the device is not idle. */
    IN_PAGEABLE_COPY = IDLE_REASON_COUNT,
    IN_PINNED_COPY,
} idle_reason;

typedef uint32_t reason_set;
#define REASON(reason) ((reason_set)1 << (reason))
#define DATA_REASONS (REASON(FOR_NAMED_DATA) | REASON(FOR_LIKELY_DATA))
#define HOLE_REASONS (REASON(FOR_BUDGET_REST) | REASON(FOR_OTHER_HOLE))
#define ALL_REASONS (REASON(IDLE_REASON_COUNT) - 1)
#define SYNC_REASONS (REASON(FOR_READBACK) | REASON(FOR_SMALL_UPLOAD) | REASON(FOR_SYNC_CALL))

typedef struct {
    idle_reason reason;
    uint32_t process;
    tape_ref path, call;
} idle_culprit;

typedef struct {
    int64_t ns, count, longest_ns, longest_at;
    int64_t amount; /* bytes copied, time waited, or the time of work that was launched late */
} idle_sums;

typedef struct {
    idle_culprit culprit;
    idle_sums sums;
} idle_blame;

/* The time in which at least one of some work ran. */
typedef struct {
    int64_t all, computing, computing_or_pinned, copying;
} busy_times;

typedef struct {
    int64_t count, ns;
} gap_count;

/* What falls to work with estimated times, and to the gaps that such work ends. */
typedef struct {
    int64_t ns;
    int64_t short_gap_ns, held_back_ns;
} estimated_times;

typedef struct {
    int64_t from;
    int64_t kernels, graph_kernels;
    int64_t stretch; /* the kernels before it absorbed another: only their first was new */
    double kernel_ns;
    busy_times busy;
    gap_count short_gaps, overhead; /* too many to blame one by one */
    estimated_times estimated;
    LIST(idle_blame) blames;
    map by_culprit;
} idle_ledger;

static inline void count_gap(gap_count *gaps, int64_t ns) {
    gaps->count += ns > 0;
    gaps->ns += ns;
}

idle_sums *ledger_add_culprit(idle_ledger *ledger, uint64_t key, idle_culprit culprit);

static inline idle_sums *ledger_sums(idle_ledger *ledger, idle_culprit culprit) {
    uint64_t key = ((uint64_t)culprit.process << 32 | culprit.call) * 0xD6E8FEB86659FD93U +
                   ((uint64_t)culprit.path << 8 | culprit.reason);
    for (uint64_t place; (place = map_get(&ledger->by_culprit, key)); key++) {
        idle_blame *known = &ledger->blames.items[place - 1];
        if (known->culprit.reason == culprit.reason && known->culprit.path == culprit.path &&
            known->culprit.process == culprit.process && known->culprit.call == culprit.call)
            return &known->sums;
    }
    return ledger_add_culprit(ledger, key, culprit);
}

void ledger_absorb(idle_ledger *ledger, idle_ledger *later); /* and frees it */
void ledger_clear(idle_ledger *ledger);

idle_sums ledger_total(const idle_ledger *ledger, reason_set reasons);
int64_t ledger_traced_ns(const idle_ledger *ledger); /* busy or idle, without holes and start-up */

typedef struct {
    idle_sums total;
    idle_culprit worst; /* within `scope` */
    tape_ref scope;     /* the deepest one that holds more than half of the total */
    int64_t scope_ns;
} idle_verdict;

idle_verdict ledger_verdict(const idle_ledger *ledger, const tape_dict *dict, reason_set reasons);
