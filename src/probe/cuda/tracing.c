#include "probe/cuda/tracing.h"

#include "base/memory.h"
#include "probe/annotate.h"
#include "probe/backend.h"
#include "probe/cuda/activity.h"
#include "probe/cuda/buffers.h"
#include "probe/cuda/calls.h"
#include "probe/cuda/captures.h"
#include "probe/cuda/event_timing.h"
#include "probe/cuda/gate.h"
#include "probe/cuda/guest.h"
#include "probe/cuda/hooks.h"
#include "probe/cuda/install.h"
#include "probe/cuda/launch_log.h"
#include "probe/cuda/measuring.h"
#include "probe/cuda/sampling.h"
#include "probe/cuda/solo.h"
#include "probe/cuda/windows.h"
#include "probe/gaps.h"
#include "probe/quick_exit.h"
#include "probe/spawn.h"
#include "probe/stacks/stacks.h"
#include <stdlib.h>
#include <sys/param.h>

#define LAUNCH_POLL (20 * MICROSECOND)
#define LAUNCH_PATIENCE MILLISECOND
#define GUEST_PATIENCE (100 * MILLISECOND)
#define EXIT_PATIENCE (50 * MILLISECOND)
#define LOCK_PATIENCE SECOND
#define HAND_OVER_PATIENCE (250 * MILLISECOND)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static job_context holder;
static _Thread_local bool holds_lock;

static installation installed;
static bool tried_to_install, has_thread, activity_on, owns_buffers, is_suspended;
static _Atomic bool running, forked;

/* Activity must not be enabled from within cuInit. If it is, each thread that is in a call when it
 * is first disabled keeps one correlation id for good. */
static _Atomic bool driver_ready;

static const CUpti_ActivityKind traced_kinds[] = {
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
    CUPTI_ACTIVITY_KIND_MEMCPY,
    CUPTI_ACTIVITY_KIND_MEMSET,
    CUPTI_ACTIVITY_KIND_MEMCPY2,
};

static void took_lock(void) {
    holder = probe_enter();
    holds_lock = true;
    own_calls++;
}

void tracing_lock(void) {
    pthread_mutex_lock(&lock);
    took_lock();
}

void tracing_unlock(void) {
    job_context entered = holder;
    own_calls--;
    holds_lock = false;
    pthread_mutex_unlock(&lock);
    probe_leave(entered);
}

bool tracing_lock_is_held(void) {
    return holds_lock;
}

/* The job never waits long on our thread, which the driver could have blocked. */
static bool lock_if_running_within(int64_t patience) {
    struct timespec deadline = to_timespec(clock_ns(CLOCK_REALTIME) + patience);
    if (!running || pthread_mutex_timedlock(&lock, &deadline) != 0)
        return false;
    took_lock();
    bool still_running = running;
    if (!still_running)
        tracing_unlock();
    return still_running;
}

static bool lock_if_running(void) {
    return lock_if_running_within(LOCK_PATIENCE);
}

bool tracing_lock_soon(void) {
    return lock_if_running_within(MILLISECOND);
}

bool tracing_is_running(void) {
    return running;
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
    /* Kernels come first, and while they are suspended they stay off. */
    for (size_t i = is_suspended; on != activity_on && i < kinds_needed(); i++) {
        CUptiResult result =
            (on ? cuda.cuptiActivityEnable : cuda.cuptiActivityDisable)(traced_kinds[i]);
        first_error = first_error ? first_error : result;
    }
    quick_exit_set_needed(activity_on = on);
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
    atomic_store(&traces_launches, true);
}

static void trace(void) {
    if (atomic_load(&traces_launches))
        return;
    static bool told_of_delay;
    if (activity_on) {
        begin_tracing();
    } else if (!sampling_while_closed(begin_tracing) && !told_of_delay) {
        told_of_delay = true;
        probe_note("tracing resumed late: the PC sampler must be closed first, which waits while "
                   "a kernel runs on, or a thread is blocked in the driver or captures a graph");
    }
}

/* Once activity is off, the next launch of a graph overwrites the times of the one before, so
 * those must have been collected. Launches traced meanwhile are not tied to their timings, which
 * are left out. */
static bool graphs_are_collected(void) {
    uint32_t last = atomic_load(&last_graph_launch);
    look_record look = last ? buffers_look() : (look_record){0};
    if (look.holding && !is_older_id(last, look.oldest_held))
        return false;
    atomic_store(&last_graph_launch, 0);
    return true;
}

/* A launch that is traced keeps its timing: while one is blocked in the
 * driver, switching off waits for a later tick. */
static void rest(void) {
    atomic_store(&traces_launches, false);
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

static bool something_else_has_say(void) {
    return !driver_ready || tracing_is_paused() || guest_is_tracing();
}

static void follow_wishes(void) {
    if (!driver_ready)
        return;
    bool paused = tracing_is_paused(), has_guest = guest_is_tracing();
    bool traces = subscriber && !paused && !has_guest && windows_want_tracing();
    if (paused)
        atomic_store(&logs_launches, false);
    if (traces)
        trace();
    else if (subscriber)
        rest_for_gap();
    if (paused || has_guest)
        gap_open(paused ? GAP_PAUSED : GAP_PROFILER);
    if (paused || (traces && !traces_launches && !logs_launches))
        return;
    atomic_store(&logs_launches, true);
    if (!has_guest)
        gap_close();
}

/* A query of a stream could spoil a capture. */
static look_record look(void) {
    if (contexts_try_lock()) {
        event_timing_poll();
        streams_poll(!captures_are_open());
        contexts_unlock();
    }
    return buffers_look();
}

static void *collect(void *unused) {
    int64_t last_look = now_ns(), accounted = 0;
    for (int64_t pause = WINDOW_TICK;; tracing_unlock()) {
        bool is_ending = quick_exit_sleep(pause);
        guest_see_off();
        sampling_tick();
        tracing_lock();
        if (!running)
            break;
        follow_wishes();
        bool looks = is_ending || now_ns() - last_look >= LOOK_PERIOD;
        if (looks) {
            last_look = now_ns();
            look();
            gap_write_if_due();
            int64_t cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID);
            probe_count(COST_OF_PROBE, cpu - accounted);
            accounted = cpu;
        }
        pause = windows_tick(looks, !something_else_has_say());
        int64_t to_edge = time_to_next_tick(false);
        pause = MIN(pause, to_edge);
        if (is_ending)
            quick_exit_allow();
    }
    has_thread = false;
    tracing_unlock();
    return unused;
}

static void flush_at_exit(void) {
    tracing_flush(EXIT_PATIENCE, true);
}

static void describe_streams(void) {
    contexts_lock();
    streams_describe_anew();
    contexts_unlock();
}

void tracing_start(void) {
    if (forked || !backend_may_trace(BACKEND_CUDA))
        return;
    tracing_lock();
    if (!tried_to_install) {
        installed = install();
        atexit(flush_at_exit); /* later than CUPTI's and the runtime's, so it runs before them */
    }
    tried_to_install = true;
    if ((installed.has_hooks || installed.has_cupti) && !running) {
        running = true;
        tracing_attach();
        describe_streams(); /* a new channel knows no device yet */
        stacks_start();
        windows_start(installed.has_cupti);
        solo_forget_calls();
        if (subscriber) {
            sampling_begin();
            measuring_begin();
        }
        follow_wishes();
        has_thread = has_thread || spawn_thread(collect, NULL, "gputape");
        if (!has_thread)
            probe_note("cannot start a thread, so GPU timings arrive late and hangs go unnamed");
    }
    tracing_unlock();
}

static void await_work(int64_t patience) {
    for (int64_t start = now_ns();
         (look().holding | streams_are_behind()) && now_ns() - start < patience;)
        sleep_ns(MILLISECOND);
}

void tracing_flush(int64_t patience, bool last) {
    if (!lock_if_running())
        return;
    if (last)
        atomic_store(&logs_launches, false);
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
    if (last) {
        windows_end();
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

/* The lock is not held in between: the launch runs a guest's callbacks, which may call CUPTI. */
bool tracing_suspend(void) {
    if (!lock_if_running())
        return false;
    if (activity_on)
        cuda.cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    is_suspended = true;
    tracing_unlock();
    return true;
}

void tracing_resume(void) {
    tracing_lock();
    is_suspended = false;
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
        look();
        buffers_force_out();
        tracing_unlock();
    }
}

/* Our thread may have held the lock, and a guest's clean-up in the child takes it. */
void tracing_after_fork(void) {
    pthread_mutex_init(&lock, NULL);
    hooks_after_fork();
    gate_after_fork();
    contexts_after_fork();
    sampling_after_fork();
    owns_buffers = false;
    forked = forked || tried_to_install;
    running = false;
}

void tracing_attach(void) {
    if (installed.has_cupti && !subscriber && !forked)
        calls_subscribe();
}

bool tracing_may_switch(bool on) {
    return installed.has_cupti && !guest_is_tracing() && !(on && tracing_is_paused());
}

/* With the GPUs idle, every record is complete. */
static void stop_on_idle_gpus(bool detaches) {
    atomic_store(&traces_launches, false);
    atomic_store(&activity_needs_launch, true);
    atomic_store(&last_graph_launch, 0);
    buffers_look();
    buffers_force_out();
    if (!detaches) {
        calls_watch(false);
        switch_activity(false);
        return;
    }
    calls_unsubscribe();
    cuda.cuptiFinalize();
    quick_exit_set_needed(activity_on = owns_buffers = false);
}

/* CUPTI stays attached once a guest has used it, since the guest's state would go with it. */
bool tracing_switch(bool on) {
    if (on)
        tracing_attach();
    if (on && subscriber) {
        trace();
        describe_streams();
    } else if (subscriber) {
        stop_on_idle_gpus(!guest_has_come());
    }
    return !on || traces_launches;
}

void tracing_give_up_cupti(void) {
    if (installed.has_cupti && running)
        probe_note("another profiler took CUPTI for good: every launch is still logged, but GPU "
                   "times are estimated from here on");
    installed.has_cupti = false;
    if (subscriber)
        calls_unsubscribe();
    if (running)
        windows_lose_cupti();
}

bool tracing_hand_over(void) {
    if (subscriber) {
        bool may_detach = !guest_has_come() && !sampling_is_on && !measuring_is_on &&
                          driver_can_do_without_cupti();
        if (!may_detach)
            return false;
        if (gate_close_on_idle_gpus(now_ns() + HAND_OVER_PATIENCE))
            stop_on_idle_gpus(true);
        gate_open();
    }
    if (!subscriber)
        tracing_give_up_cupti();
    return !subscriber;
}

void tracing_step_aside(void) {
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
