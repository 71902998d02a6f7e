#include "probe/cuda/windows.h"

#include "probe/annotate.h"
#include "probe/cuda/activity.h"
#include "probe/cuda/allowance.h"
#include "probe/cuda/captures.h"
#include "probe/cuda/gate.h"
#include "probe/cuda/graph_updates.h"
#include "probe/cuda/graphs.h"
#include "probe/cuda/overhead.h"
#include "probe/cuda/tracing.h"
#include "probe/gaps.h"
#include "probe/ring.h"
#include "probe/window_plan.h"
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* For tests: a switch after every so many launches. */
#define CYCLE_VARIABLE "GPUTAPE_CYCLE_WINDOWS"

#define DRAIN_PATIENCE (8 * MILLISECOND)
#define WAIT_PATIENCE (50 * MILLISECOND) /* for the job to empty its GPU by itself */
#define FIRST_DELAY (250 * MILLISECOND)
#define LONGEST_DELAY (64 * SECOND)
#define PIECE SECOND
#define OVERDRAFT_TO_TELL (250.0 * MILLISECOND)
enum { OWN_KERNELS_A_CALL = 4, UNEXPLAINED_KERNELS = 256 };

/* After each failure, the next try of that kind comes twice as late. */
typedef struct {
    _Atomic int64_t not_before;
    unsigned failures;
} attempts;

READ_AT_EACH_LAUNCH _Atomic int64_t window_switch_at;

static _Atomic(const char *) kept_open_for;
static window_plan plan;
static bool has_windows, told_why_open;
static attempts after_wait, at_any_launch;
static _Atomic uint32_t cycle_launches, launches_in_cycle;
static _Atomic bool cycle_is_late;
static double unaccounted_hold;
static int64_t switch_due; /* 0: none */
static bool was_asked, told_of_overdraft;
static window_record piece;
static uint64_t window_count;

void windows_keep_open(const char *why) {
    const char *none = NULL;
    if (!atomic_load_explicit(&kept_open_for, memory_order_relaxed) &&
        atomic_compare_exchange_strong(&kept_open_for, &none, why))
        window_switch_at = 1; /* the next launch finds out whether there is anything to do */
}

bool windows_were_bypassed(void) {
    const char *why = kept_open_for;
    return why && !strcmp(why, GOT_PAST_HOOKS);
}

void windows_start(bool has_cupti) {
    const settings *chosen = &atomic_load(&probe.session)->chosen;
    const char *cycle = getenv(CYCLE_VARIABLE);
    double budget = chosen->budget > 0 ? chosen->budget : DEFAULT_BUDGET;
    /* These need CUPTI, or exact times, for every kernel. */
    has_windows = has_cupti && !chosen->traces_all && !chosen->pc.on && !*chosen->measure.pattern &&
                  !chosen->counters_period;
    if (!driver_can_do_without_cupti())
        windows_keep_open("the driver is older than 555");
    plan = window_plan_start(budget);
    piece = (window_record){.start = now_ns(), .reason = WINDOW_OPENING};
    cycle_launches = cycle ? (uint32_t)strtoul(cycle, NULL, 10) : 0;
    window_switch_at = has_windows && cycle_launches;
    after_wait = at_any_launch = (attempts){0};
    told_why_open = told_of_overdraft = false;
    switch_due = 0;
    allowance_set(budget, has_cupti);
    overhead_start();
}

bool windows_want_tracing(void) {
    return plan.is_open;
}

static void write_piece(int64_t end) {
    piece.end = end;
    if (has_windows && plan.is_open)
        ring_write(thread_ring, RECORD_WINDOW, NAME_NONE, &piece, sizeof piece);
    piece = (window_record){.start = end, .reason = piece.reason, .continued = true};
}

static bool account(bool has_looked) {
    channel *shared = atomic_load(&probe.shared);
    overhead_step spent = overhead_update(has_looked);
    piece.cost += (int64_t)spent.of_tracing;
    window_step step = {spent.active,
                        spent.of_tracing + unaccounted_hold,
                        spent.traced_launches,
                        overhead_of_window(),
                        shared ? shared->step_launches : 0,
                        kept_open_for || now_ns() < atomic_load(&probe.session)->deep_until,
                        shared && shared->needs_window};
    unaccounted_hold = 0;
    if (step.is_asked && !was_asked) {
        after_wait = at_any_launch = (attempts){0};
        switch_due = 0;
    }
    was_asked = step.is_asked;
    return window_plan_advance(&plan, step);
}

/* The driver numbers all launches, so each window shows how many there were since the last. Some
 * are the driver's own, for copies and graphs. */
static void look_for_unseen_launches(void) {
    uint64_t explained =
        callers_total(COUNT_ROUTINE) + callers_total(COUNT_KERNELS) + UNEXPLAINED_KERNELS +
        OWN_KERNELS_A_CALL *
            (callers_total(COUNT_TRANSFERS) + graphs_nodes_described() * (window_count + 1));
    if (activity_seen.numbered_kernels > (int64_t)explained)
        windows_keep_open(GOT_PAST_HOOKS);
}

/* A window holds up all ranks of a job, so they should have theirs at the same time. They are
 * alike, and so choose the same round moment of the wall clock. */
static int64_t time_to_switch(void) {
    int64_t now = now_ns(), period = SECOND / 4;
    if (plan.is_open || plan.reason == WINDOW_ASKED || !callers_use_collectives())
        return now;
    while ((double)period * 2 <= window_plan_interval(&plan))
        period *= 2;
    return now + period - clock_ns(CLOCK_REALTIME) % period;
}

static void tell_if_kept_open(void) {
    if (window_count)
        look_for_unseen_launches();
    const char *why = kept_open_for;
    if (why && !told_why_open && (has_windows || windows_were_bypassed()))
        probe_note("%s, so all GPU work is traced from here on, as with --mode full", why);
    told_why_open = why;
}

static void tell_if_overdrawn(void) {
    if (told_of_overdraft || !plan.is_open || plan.cost < OVERDRAFT_TO_TELL + MOST_WINDOW_COST)
        return;
    told_of_overdraft = true;
    probe_note("tracing goes on beyond the budget: it cannot end while a kernel runs on, the GPU's "
               "queue stays long, or a graph is being captured or was updated and not launched");
}

static bool recording_is_over(void) {
    const control *joined = atomic_load(&probe.session);
    return joined->chosen.duration &&
           now_ns() - joined->began.ns > joined->chosen.warmup + joined->chosen.duration;
}

int64_t windows_tick(bool has_looked, bool may_switch) {
    bool wants_open = account(has_looked);
    tell_if_kept_open();
    if (!has_windows)
        return LOOK_PERIOD;
    if (!may_switch)
        piece.start = now_ns();
    else if (now_ns() - piece.start >= PIECE)
        write_piece(now_ns());
    if (recording_is_over() && !kept_open_for)
        wants_open = false;
    else if (!may_switch)
        wants_open = plan.is_open;
    switch_due = wants_open == plan.is_open ? 0 : switch_due ? switch_due : time_to_switch();
    if (cycle_launches && !kept_open_for)
        window_switch_at = may_switch;
    else /* from then on, launches go the long way through the hooks */
        window_switch_at = switch_due < now_ns() + 2 * LOOK_PERIOD ? switch_due : 0;
    if (switch_due && !cycle_launches)
        tell_if_overdrawn();
    return plan.is_open && overhead_of_window() > plan.budget ? WINDOW_TICK : LOOK_PERIOD;
}

void windows_lose_cupti(void) {
    write_piece(now_ns());
    has_windows = plan.is_open = false;
    window_switch_at = 0;
    allowance_set(plan.budget, false);
}

void windows_end(void) {
    account(true);
    tell_if_kept_open();
    write_piece(now_ns());
    window_switch_at = 0;
}

static void back_off(attempts *tries) {
    int64_t delay = FIRST_DELAY << MIN(tries->failures, 16);
    tries->not_before = now_ns() + MIN(delay, LONGEST_DELAY);
    tries->failures++;
}

static bool switch_now(void) {
    int64_t began = now_ns();
    account(false);
    write_piece(began);
    bool switched =
        gate_close_on_idle_gpus(began + DRAIN_PATIENCE) && tracing_switch(!plan.is_open);
    gate_open();
    window_record hold = {
        .start = began, .end = now_ns(), .reason = plan.reason, .switching = true};
    hold.cost = hold.end - began;
    ring_write(thread_ring, RECORD_WINDOW, NAME_NONE, &hold, sizeof hold);
    probe_count(COST_OF_JOB, hold.cost);
    unaccounted_hold += (double)hold.cost;
    piece.start = hold.end;
    if (!switched)
        return false;
    if (plan.is_open)
        account(false);
    window_plan_switched(&plan);
    channel *shared = atomic_load(&probe.shared);
    if (shared) /* whatever the recorder missed, this window shows */
        shared->needs_window = false;
    window_count += plan.is_open;
    piece = (window_record){.start = hold.end, .reason = plan.reason};
    overhead_begin_window();
    after_wait = at_any_launch = (attempts){0};
    window_switch_at = cycle_launches != 0;
    cycle_is_late = false;
    switch_due = 0;
    return true;
}

/* A try that fails is repeated once, after the next wait. */
static bool cycle_is_over(const caller *self) {
    if (++launches_in_cycle % cycle_launches == 0) {
        cycle_is_late = true;
        return true;
    }
    return self->has_waited && atomic_exchange(&cycle_is_late, false);
}

/* Just after a wait the GPU is probably idle, and a step has probably ended. */
static attempts *kind_of_try(const caller *self, int64_t due) {
    if (cycle_launches && !kept_open_for)
        return cycle_is_over(self) ? &after_wait : NULL;
    int64_t now = now_ns();
    attempts *tries = self->has_waited ? &after_wait : &at_any_launch;
    return now >= due + (self->has_waited ? 0 : WAIT_PATIENCE) && now >= tries->not_before ? tries
                                                                                           : NULL;
}

void windows_try_switch(caller *self) {
    attempts *tries = captures_are_open() || graph_updates_are_pending()
                          ? NULL
                          : kind_of_try(self, window_switch_at);
    if (!tries || !tracing_lock_soon())
        return;
    if (!has_windows || (kept_open_for && plan.is_open))
        window_switch_at = 0;
    else if (window_switch_at && tracing_may_switch(!plan.is_open) && !switch_now())
        back_off(tries);
    tracing_unlock();
}
