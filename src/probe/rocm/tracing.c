#include "probe/rocm/tracing.h"

#include "probe/annotate.h"
#include "probe/backend.h"
#include "probe/gaps.h"
#include "probe/rocm/code_objects.h"
#include "probe/rocm/flight.h"
#include "probe/spawn.h"

rocm_counts rocm_seen;

/* Guards all switching. Only a recording's first launch takes it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static rocprofiler_context_id_t work_context;
static bool context_on, has_thread;
static _Atomic bool running, finished, window_open;
static _Atomic uint32_t tried_in; /* the epoch of the last recording that was joined or declined */
static _Atomic int32_t launching;

static call_counts count_calls(void) {
    return (call_counts){rocm_seen.launches, rocm_seen.graphs, rocm_seen.rested_graphs};
}

/* Guessed, not measured: the SDK makes a signal and a handler for each dispatch, in graphs too. */
static const cost_model prices = {.library = "rocprofiler-sdk",
                                  .seen = &rocm_seen.work,
                                  .count_calls = count_calls,
                                  .counts_while_resting = true,
                                  .warm_launch = 5000,
                                  .cold_launch = 10000,
                                  .traced_node = 5000,
                                  .rested_launch_share = 0.1};

static job_context take_lock(void) {
    job_context entered = probe_enter();
    pthread_mutex_lock(&lock);
    return entered;
}

static void release_lock(job_context entered) {
    pthread_mutex_unlock(&lock);
    probe_leave(entered);
}

bool window_enter(void) {
    if (!window_open)
        return false;
    launching++;
    if (window_open) /* so whoever closes it will see this launch */
        return true;
    launching--;
    return false;
}

void window_leave(void) {
    launching--;
}

static void trace(void) {
    if (window_open)
        return;
    rocprofiler_status_t status = sdk.start_context(work_context);
    if (status && status != ROCPROFILER_STATUS_ERROR_CONFIGURATION_LOCKED) /* at exit */
        probe_note("GPU work is launched but cannot be timed: rocprofiler-sdk answers '%s'",
                   sdk.get_status_string(status));
    context_on = true;
    window_open = true;
    gap_close();
}

/* Work that was enqueued before a context stopped still gets its callback. */
static void rest(void) {
    window_open = false;
    if (context_on && !launching) {
        sdk.stop_context(work_context);
        context_on = false;
    }
}

static void follow_wishes(void) {
    bool paused = tracing_is_paused();
    costs_update(!paused);
    if (!paused && !costs_demand_rest()) {
        trace();
        return;
    }
    gap_open(paused ? GAP_PAUSED : GAP_BUDGET);
    rest();
}

static void *collect(void *unused) {
    int64_t last_look = now_ns(), accounted = 0;
    for (int64_t pause = WINDOW_TICK;;) {
        sleep_ns(pause);
        code_objects_offer();
        pthread_mutex_lock(&lock);
        if (!running)
            break;
        follow_wishes();
        if (now_ns() - last_look >= LOOK_PERIOD) {
            last_look = now_ns();
            flight_look();
            gap_write_if_due();
            int64_t cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID);
            probe_count(COST_OF_PROBE, cpu - accounted);
            accounted = cpu;
        }
        pause = time_to_next_tick(context_on);
        pthread_mutex_unlock(&lock);
    }
    has_thread = false;
    pthread_mutex_unlock(&lock);
    return unused;
}

static void start(void) {
    if (!flight_start()) {
        probe_note("no AMD GPU work is recorded: out of memory");
        return;
    }
    running = true;
    const settings *chosen = &atomic_load(&probe.session)->chosen;
    if (chosen->allocations || chosen->stacks)
        probe_note("--allocations and --stacks record nothing of AMD GPUs");
    costs_start(&prices, chosen->budget);
    follow_wishes();
    has_thread = has_thread || spawn_thread(collect, NULL, "gputape");
    if (!has_thread)
        probe_note("cannot start a thread, so hangs go unnamed");
}

void rocm_tracing_prepare(rocprofiler_context_id_t switched) {
    work_context = switched;
}

bool rocm_tracing_join(void) {
    uint32_t epoch = atomic_load(&probe.epoch);
    if (epoch && epoch != tried_in && !finished) {
        job_context entered = take_lock();
        if (epoch != tried_in && !finished && !running && backend_may_trace(BACKEND_ROCM))
            start();
        tried_in = epoch;
        release_lock(entered);
    }
    return running;
}

bool rocm_tracing_runs(void) {
    return running;
}

bool rocm_tracing_is_over(void) {
    return finished;
}

void rocm_tracing_flush(int64_t patience, bool last) {
    if (!running)
        return;
    job_context entered = take_lock();
    if (running) {
        if (last)
            rest();
        for (int64_t began = now_ns(); flight_look() && now_ns() - began < patience;)
            sleep_ns(MILLISECOND);
        code_objects_offer();
        costs_update(true);
        if (last)
            gap_write_last();
        running = !last;
    }
    release_lock(entered);
}

void rocm_tracing_finish(void) {
    finished = true;
    rocm_tracing_flush(0, true);
}

void rocm_tracing_follow_capture(void) {
    if (!running)
        return;
    job_context entered = take_lock();
    if (running)
        follow_wishes();
    release_lock(entered);
}

/* ROCm does not survive a fork once it has started, but a child may be the first to start it.
 * Other threads may have held any of the backend's locks, so a finished one takes none. */
void rocm_tracing_after_fork(void) {
    finished = finished || tried_in;
    running = false;
    window_open = false;
}
