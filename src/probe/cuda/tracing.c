#include "probe/cuda/tracing.h"

#include "base/memory.h"
#include "probe/annotate.h"
#include "probe/backend.h"
#include "probe/costs.h"
#include "probe/cuda/activity.h"
#include "probe/cuda/allocations.h"
#include "probe/cuda/buffers.h"
#include "probe/cuda/callers.h"
#include "probe/cuda/calls.h"
#include "probe/cuda/guest.h"
#include "probe/cuda/measuring.h"
#include "probe/cuda/sampling.h"
#include "probe/cuda/sampling_wish.h"
#include "probe/cuda/solo.h"
#include "probe/gaps.h"
#include "probe/spawn.h"
#include "probe/stacks/stacks.h"
#include <stdlib.h>

#define LAUNCH_POLL (20 * MICROSECOND)
#define LAUNCH_PATIENCE MILLISECOND
#define GUEST_PATIENCE (100 * MILLISECOND)
#define EXIT_PATIENCE (50 * MILLISECOND)
#define LOCK_PATIENCE SECOND

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static job_context holder;

static bool tried_to_attach, has_thread, activity_on, owns_buffers;
static _Atomic bool running, forked;

/* Activity must not be enabled from within cuInit. If it is, each thread that is in a call when it
 * is first disabled keeps one correlation id for good. */
static _Atomic bool driver_ready;

/* From docs/performance.md. CUPTI instruments a graph anew after each switch. */
static const cost_model prices = {.library = "CUPTI",
                                  .seen = &activity_seen,
                                  .count_calls = callers_total,
                                  .warm_launch = 1400,
                                  .cold_launch = 4500,
                                  .traced_node = 250,
                                  .switched_node = 1400,
                                  .rested_launch_share = 0.27,
                                  .rested_node = 30,
                                  .awaited_node = 230};

static const CUpti_ActivityKind traced_kinds[] = {
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
    CUPTI_ACTIVITY_KIND_MEMCPY,
    CUPTI_ACTIVITY_KIND_MEMSET,
    CUPTI_ACTIVITY_KIND_MEMCPY2,
};

void tracing_lock(void) {
    pthread_mutex_lock(&lock);
    holder = probe_enter();
}

void tracing_unlock(void) {
    job_context entered = holder;
    pthread_mutex_unlock(&lock);
    probe_leave(entered);
}

/* The last kind, copies between devices, costs 0.2 us for each node of every graph launch. */
static size_t kinds_needed(void) {
    static int devices;
    if (!devices)
        cuda.cuDeviceGetCount(&devices);
    return COUNT_OF(traced_kinds) - (devices == 1);
}

static CUptiResult switch_activity(bool on) {
    CUptiResult first_error = CUPTI_SUCCESS;
    for (size_t i = 0; on != activity_on && i < kinds_needed(); i++) {
        CUptiResult result =
            (on ? cuda.cuptiActivityEnable : cuda.cuptiActivityDisable)(traced_kinds[i]);
        first_error = first_error ? first_error : result;
    }
    activity_on = on;
    return first_error;
}

static void begin_tracing(void) {
    if (!owns_buffers)
        guest_take_back_clock();
    CUptiResult result = owns_buffers ? CUPTI_SUCCESS : buffers_register();
    owns_buffers = true;
    if (result || (result = switch_activity(true)))
        probe_note("GPU work is launched but cannot be timed: %s; gputape doctor checks why",
                   cupti_result_text(result));
    calls_watch(true);
    atomic_store(&ledger_open, true);
    gap_close();
}

static void trace(void) {
    if (atomic_load(&ledger_open))
        return;
    static bool told_of_delay;
    if (activity_on) {
        begin_tracing();
    } else if (!sampling_while_closed(begin_tracing) && !rests_for_budget && !told_of_delay) {
        told_of_delay = true;
        probe_note("tracing resumed late: the PC sampler must be closed first, which waits while "
                   "a kernel runs on, or a thread is blocked in the driver or captures a graph");
    }
}

/* Once activity is off, the next launch of a graph overwrites the times of the one before, so
 * those must have been collected. Launches traced meanwhile are not in the ledger, and are left
 * out. */
static bool graphs_are_collected(void) {
    uint32_t last = atomic_load(&last_graph_launch);
    look_record look = last ? buffers_look() : (look_record){0};
    if (look.holding && !is_older_id(last, look.oldest_held))
        return false;
    atomic_store(&last_graph_launch, 0);
    return true;
}

/* A launch that is in the ledger keeps its timing and its return: while one is blocked in the
 * driver, switching off waits for a later tick. */
static void rest(void) {
    if (atomic_exchange(&ledger_open, false)) /* no store stays in a core's buffer this long */
        sleep_ns(LAUNCH_POLL);
    for (int64_t start = now_ns(); callers_are_launching(); sleep_ns(LAUNCH_POLL))
        if (now_ns() - start > LAUNCH_PATIENCE)
            return;
    calls_watch(measuring_is_on || sampling_is_on);
    if (graphs_are_collected())
        switch_activity(false);
}

/* What is launched while tracing winds down already belongs to the gap. */
static void rest_for_gap(void) {
    atomic_store(&activity_needs_launch, true);
    rest();
}

static void follow_wishes(void) {
    if (!driver_ready)
        return;
    bool has_guest = !subscriber || guest_is_tracing(), paused = tracing_is_paused();
    costs_update(!has_guest && !paused, activity_on);
    if (!has_guest && !paused && !costs_demand_rest()) {
        trace();
        return;
    }
    bool was_tracing = atomic_load(&ledger_open);
    rests_for_budget = !has_guest && !paused;
    if (subscriber)
        rest_for_gap();
    if (was_tracing) /* its records count what ran in the gap before */
        buffers_look();
    gap_open(has_guest ? GAP_PROFILER : paused ? GAP_PAUSED : GAP_BUDGET);
}

static void *collect(void *unused) {
    int64_t last_look = now_ns(), accounted = 0;
    for (int64_t pause = WINDOW_TICK;; tracing_unlock()) {
        sleep_ns(pause);
        guest_see_off();
        sampling_tick();
        tracing_lock();
        if (!running)
            break;
        follow_wishes();
        if (now_ns() - last_look >= LOOK_PERIOD) {
            last_look = now_ns();
            buffers_look();
            gap_write_if_due();
            int64_t cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID);
            probe_count(COST_OF_PROBE, cpu - accounted);
            accounted = cpu;
        }
        pause = time_to_next_tick(activity_on);
    }
    has_thread = false;
    tracing_unlock();
    return unused;
}

static void flush_at_exit(void) {
    tracing_flush(EXIT_PATIENCE, true);
}

static void attach(void) {
    failure why;
    if (guest_needs_cupti_alone()) {
        probe_note("no GPU work is recorded: the job has loaded another profiler, Proton, whose "
                   "own CUPTI cannot work beside a second");
        return;
    }
    if (!cupti_load(&why)) {
        probe_note("no GPU work is recorded: %s", why.text);
        return;
    }
    CUptiResult result = calls_subscribe();
    if (result == CUPTI_SUCCESS) {
        guest_expect();
        atexit(flush_at_exit); /* later than CUPTI's and the runtime's, so it runs before them */
    } else if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
        probe_note("no GPU work is recorded: another profiler had CUPTI first; gputape run "
                   "starts early enough to share it");
    } else {
        probe_note("no GPU work is recorded: CUPTI answers %s; gputape doctor checks why",
                   cupti_result_text(result));
    }
}

void tracing_start(void) {
    if (forked || !backend_may_trace(BACKEND_CUDA))
        return;
    tracing_lock();
    if (!tried_to_attach)
        attach();
    tried_to_attach = true;
    if (subscriber && !running) {
        running = true;
        callers_forget_handles(); /* a new channel knows no device yet */
        allocations_watch();
        stacks_start();
        costs_start(&prices, atomic_load(&probe.session)->chosen.budget);
        solo_forget_calls();
        sampling_begin();
        measuring_begin();
        follow_wishes();
        has_thread = has_thread || spawn_thread(collect, NULL, "gputape");
        if (!has_thread)
            probe_note("cannot start a thread, so GPU timings arrive late and hangs go unnamed");
    }
    tracing_unlock();
}

/* The job never waits long on our thread, which the driver could have blocked. */
static bool lock_if_running(void) {
    struct timespec deadline = to_timespec(clock_ns(CLOCK_REALTIME) + LOCK_PATIENCE);
    if (!running || pthread_mutex_timedlock(&lock, &deadline) != 0)
        return false;
    holder = probe_enter();
    bool still_running = running;
    if (!still_running)
        tracing_unlock();
    return still_running;
}

static void await_work(int64_t patience) {
    for (int64_t start = now_ns(); buffers_look().holding && now_ns() - start < patience;)
        sleep_ns(MILLISECOND);
}

void tracing_flush(int64_t patience, bool last) {
    if (!lock_if_running())
        return;
    if (last)
        rests_for_budget = false;
    if (last && subscriber)
        rest();
    await_work(patience);
    if (last)
        measuring_end();
    if (sampling_is_on) {
        sampling_flush(last, !buffers_look().holding);
        if (last && subscriber)
            rest();
    }
    costs_update(true, activity_on);
    if (last) {
        buffers_force_out();
        if (subscriber)
            switch_activity(false);
        gap_write_last();
        running = false;
    }
    tracing_unlock();
}

void tracing_follow_capture(void) {
    if (lock_if_running()) {
        follow_wishes();
        tracing_unlock();
    }
}

bool tracing_suspend(void) {
    if (!lock_if_running())
        return false;
    if (activity_on)
        cuda.cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    return true;
}

void tracing_resume(void) {
    CUptiResult result = activity_on
                             ? cuda.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
                             : CUPTI_SUCCESS;
    if (result)
        probe_note("after --measure, kernels cannot be timed (%s): record their times without it",
                   cupti_result_text(result));
    tracing_unlock();
}

void tracing_driver_is_ready(void) {
    if (!atomic_exchange(&driver_ready, true))
        tracing_follow_capture();
}

void tracing_after_fault(void) {
    if (lock_if_running()) {
        buffers_look();
        buffers_force_out();
        tracing_unlock();
    }
}

/* Our thread may have held the lock, and a guest's clean-up in the child takes it. */
void tracing_after_fork(void) {
    pthread_mutex_init(&lock, NULL);
    sampling_after_fork();
    owns_buffers = false;
    forked = forked || tried_to_attach;
    running = false;
}

void tracing_step_aside(void) {
    rests_for_budget = false;
    sampling_step_aside(false);
    if (!owns_buffers)
        return;
    rest_for_gap();
    if (running) {
        await_work(GUEST_PATIENCE);
        gap_open(GAP_PROFILER);
    }
    buffers_force_out();
    switch_activity(false);
    buffers_yield();
    owns_buffers = false;
}
