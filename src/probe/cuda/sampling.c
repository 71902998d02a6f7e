#include "probe/cuda/sampling.h"

#include "probe/annotate.h"
#include "probe/cuda/calls.h"
#include "probe/cuda/captures.h"
#include "probe/cuda/guest.h"
#include "probe/cuda/modules.h"
#include "probe/cuda/places.h"
#include "probe/cuda/sampler.h"
#include "probe/cuda/sampling_wish.h"
#include "probe/cuda/solo.h"
#include "probe/samples.h"
#include <sys/param.h>

#define PATIENCE SECOND
#define CALL_PATIENCE (20 * MILLISECOND)
#define LONG_CALL_PATIENCE (PATIENCE / 2)
enum { MAX_SERVED = 2 * MAX_DEVICES, RETRY_FACTOR = 25, MAX_RESTARTS = 8 };

typedef struct {
    sampler own;
    bool failed, told_of_rival;
} gpu_state;

_Atomic bool sampling_is_on;

static gpu_state gpus[MAX_DEVICES];
static _Atomic int started_count, open_count;
static _Atomic bool follows_modules, lock_timed_out;
static bool is_alone; /* the lock's holder keeps the other threads from launching */
static _Atomic int64_t next_try, failed_patience, gpu_busy_until;
static int64_t sampled_time;
static failure trouble; /* the latest */

/* Contexts for which all that can be started is, so that their launches need no lock. */
static _Atomic(CUcontext) served[MAX_SERVED];
static _Atomic int served_count;

#define EACH_OPEN(gpu)                                           \
    for (gpu_state *gpu = gpus; gpu < gpus + MAX_DEVICES; gpu++) \
        if (gpu->own.context)

static const settings *chosen(void) {
    return &atomic_load(&probe.session)->chosen;
}

static void unlock(void) {
    int started = 0, open = 0;
    EACH_OPEN(gpu) {
        started += gpu->own.started;
        open++;
    }
    if (!sampling_is_on)
        started = open = 0;
    if (!started != !started_count)
        wish_set_turn(started);
    started_count = started;
    open_count = open;
    if (is_alone)
        solo_release();
    is_alone = false;
    samples_unlock();
}

/* Not while a graph is being captured: a wait inside CUPTI would spoil the capture. The job waits
 * only once for a holder that is stuck. */
static bool lock(int64_t patience) {
    if (!sampling_is_on || captures_are_open())
        return false;
    bool locked = samples_lock(lock_timed_out ? 0 : patience);
    if (patience)
        lock_timed_out = !locked;
    bool usable = locked && sampling_is_on && !captures_are_open();
    if (locked && !usable)
        samples_unlock();
    return usable;
}

/* A copy or a launch may block for long, and is then left to finish. */
static bool hold_launches(int64_t patience) {
    solo_take();
    if (!(is_alone = solo_await_calls(now_ns() + patience)))
        solo_release();
    if (is_alone || patience) {
        failed_patience = is_alone ? 0 : patience;
        next_try = now_ns() + RETRY_FACTOR * failed_patience;
    }
    return is_alone;
}

/* Each try is more patient than the last, and those that fail take a small share of the time. */
static int64_t patience_now(bool is_urgent) {
    int64_t failed = failed_patience;
    if (now_ns() < next_try && !(is_urgent && failed < LONG_CALL_PATIENCE))
        return 0;
    return is_urgent ? LONG_CALL_PATIENCE : MIN(MAX(2 * failed, CALL_PATIENCE), LONG_CALL_PATIENCE);
}

/* A switch makes later GPU work wait for all that runs, and a resident kernel may need that work to
 * end. So the GPU must run dry first. */
static bool hold_gpus(int64_t patience, CUcontext context) {
    if (now_ns() < gpu_busy_until || !hold_launches(patience))
        return false;
    int64_t deadline = now_ns() + LONG_CALL_PATIENCE;
    bool is_busy = context && solo_stays_busy(context, deadline);
    if (!context)
        EACH_OPEN(gpu)
            is_busy = is_busy || solo_stays_busy(gpu->own.context, deadline);
    if (is_busy)
        gpu_busy_until = now_ns() + RETRY_FACTOR * LONG_CALL_PATIENCE;
    return !is_busy;
}

static void give_up(gpu_state *gpu) {
    probe_note("no %sPC samples of GPU %d: %s", gpu->own.seen ? "more " : "", (int)(gpu - gpus),
               trouble.text);
    gpu->failed = true;
    served_count = 0;
    if (is_alone)
        sampler_close(&gpu->own);
}

static void perform(bool (*step)(sampler *, failure *), gpu_state *gpu) {
    int64_t start = now_ns(),
            sampled = gpu->own.started && !gpu->own.is_stale ? start - gpu->own.collected_at : 0;
    uint64_t seen = gpu->own.seen;
    if (!step(&gpu->own, &trouble))
        give_up(gpu);
    if (!gpu->own.started || gpu->own.overflowed)
        served_count = 0;
    int64_t cost = is_alone || chosen()->pc.serialized ? now_ns() - start : 0;
    sampled_time += sampled;
    wish_charge(cost, sampled, gpu->own.seen - seen);
    probe_count(COST_OF_JOB, cost);
}

static bool open_step(sampler *own, failure *why) {
    return sampler_open(own, &chosen()->pc, why);
}

static bool close_step(sampler *own, failure *why) {
    (void)why;
    sampler_close(own);
    return true;
}

static void stop_or_collect(gpu_state *gpu) {
    if (gpu->own.started && !gpu->failed)
        perform(is_alone ? sampler_stop : sampler_collect, gpu);
}

static void close_sampler(gpu_state *gpu) {
    stop_or_collect(gpu);
    perform(close_step, gpu);
}

static void start_on(CUcontext context) {
    uint32_t ordinal = 0;
    if (!context || cuda.cuptiGetDeviceId(context, &ordinal) || device_index(ordinal) == NO_DEVICE)
        return;
    gpu_state *gpu = &gpus[ordinal];
    if ((gpu->own.overflowed || gpu->failed) && gpu->own.context == context)
        close_sampler(gpu);
    if (!gpu->failed && !gpu->own.context) {
        gpu->own.context = context;
        gpu->own.device = (uint8_t)ordinal;
        perform(open_step, gpu);
    }
    if (gpu->own.context == context && !gpu->own.started) {
        perform(sampler_start, gpu);
    } else if (gpu->own.context && gpu->own.context != context && !gpu->told_of_rival) {
        gpu->told_of_rival = true;
        probe_note("GPU %d has several contexts, and CUPTI samples only the first that launched",
                   gpu->own.device);
    }
}

static bool is_granted(sampling_wish wish, CUcontext context) {
    if (wish != SAMPLERS_STARTED)
        return !(wish == SAMPLERS_CLOSED ? open_count : started_count);
    for (int i = 0, count = served_count; i < count; i++)
        if (served[i] == context)
            return true;
    return !context;
}

static void grant(sampling_wish wish, CUcontext context) {
    if (wish == SAMPLERS_STARTED) {
        start_on(context);
        int count = served_count % MAX_SERVED;
        served[count] = context;
        served_count = count + 1;
    }
    EACH_OPEN(gpu) {
        if (wish == SAMPLERS_CLOSED || (wish == SAMPLERS_STOPPED && gpu->failed))
            close_sampler(gpu);
        else if (wish == SAMPLERS_STOPPED)
            stop_or_collect(gpu);
    }
}

/* Without a context nothing is started. */
static bool follow_wish(CUcontext context) {
    if (is_granted(wish_now(), context))
        return true;
    bool is_urgent = samples_in_region() || guest_is_tracing();
    solo_leave_call();
    if (now_ns() < gpu_busy_until || (!patience_now(is_urgent) && solo_has_callers()) ||
        !lock(PATIENCE))
        return false;
    sampling_wish wish = wish_now();
    bool was_granted = is_granted(wish, context);
    bool grants = !was_granted &&
                  hold_gpus(patience_now(is_urgent), wish == SAMPLERS_STARTED ? context : NULL);
    if (grants)
        grant(wish, context);
    unlock();
    return was_granted || grants;
}

/* Until this launch is counted, another thread's region can stop the sampler again. */
static void before_kernels(CUcontext context, CUstream stream) {
    bool is_wanted = true, followed = true, was_in_region = samples_in_region();
    for (int tries = 0; is_wanted && followed && tries < MAX_RESTARTS; tries++) {
        followed = follow_wish(context);
        solo_enter_call();
        if (is_granted(SAMPLERS_STARTED, context))
            return;
        is_wanted = wish_now() == SAMPLERS_STARTED;
    }
    if ((is_wanted || (was_in_region && samples_in_region())) && !is_captured(stream))
        samples_missed_launch(is_wanted);
}

static bool runs_kernels(const driver_call *call) {
    return call->role == ROLE_CALL && call->op <= OP_GRAPH;
}

void sampling_before_call(const driver_call *call, CUcontext context, CUstream stream) {
    if (runs_kernels(call))
        before_kernels(context, stream);
    else if (call->role == ROLE_CALL && is_launch(call->op))
        solo_enter_call();
}

/* CUPTI asks to be read after each serialized kernel. */
void sampling_after_call(const driver_call *call) {
    solo_leave_call();
    if (!open_count)
        return;
    if (!runs_kernels(call)) {
        follow_wish(NULL);
    } else if (chosen()->pc.serialized && lock(PATIENCE)) {
        EACH_OPEN(gpu)
            stop_or_collect(gpu);
        unlock();
    }
}

void sampling_await_switch(void) {
    if (sampling_is_on && !lock_timed_out && samples_lock(PATIENCE))
        samples_unlock();
}

bool sampling_while_closed(void (*act)(void)) {
    if (!sampling_is_on) {
        act();
        return true;
    }
    if (!samples_lock(lock_timed_out ? 0 : PATIENCE))
        return false;
    bool closes = open_count && wish_now() == SAMPLERS_CLOSED && !captures_are_open() &&
                  hold_gpus(patience_now(true), NULL);
    if (closes)
        grant(SAMPLERS_CLOSED, NULL);
    bool is_closed = closes || !open_count;
    if (is_closed)
        act();
    unlock();
    return is_closed;
}

/* Between recordings, as at the job's exit, CUPTI is not called. */
static void before_destruction(CUcontext context) {
    if (!samples_lock(PATIENCE))
        return;
    if (open_count)
        hold_launches(PATIENCE);
    EACH_OPEN(gpu) {
        if (gpu->own.context == context && sampling_is_on) {
            close_sampler(gpu);
        } else if (gpu->own.context == context) {
            gpu->own.context = NULL;
            sampler_close(&gpu->own);
        }
    }
    unlock();
}

/* Modules are followed between recordings too, or the next would be offered one that is gone. */
void sampling_on_resource(CUpti_CallbackId id, const CUpti_ResourceData *data) {
    if (!follows_modules)
        return;
    job_context entered = probe_enter();
    if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED && data->resourceDescriptor) {
        module_loaded(data->resourceDescriptor);
    } else if (id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING && data->resourceDescriptor) {
        module_unloading(data->resourceDescriptor, open_count);
    } else if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
        before_destruction(data->context);
    }
    probe_leave(entered);
}

void sampling_follow_modules(void) {
    follows_modules = true;
}

/* A sampler that the last recording had to leave open must be closed before tracing begins. */
void sampling_begin(void) {
    if (!samples_lock(PATIENCE))
        return;
    bool has_stale = false;
    EACH_OPEN(gpu)
        has_stale = gpu->own.is_stale = true;
    if (!chosen()->pc.on && !has_stale)
        return samples_unlock();
    wish_begin_recording();
    sampled_time = 0;
    served_count = 0;
    *trouble.text = '\0';
    for (size_t i = 0; i < MAX_DEVICES; i++) {
        gpus[i].failed = gpus[i].told_of_rival = false;
        gpus[i].own.seen = 0;
    }
    gpu_busy_until = 0;
    follows_modules = sampling_is_on = sampler_load(&trouble);
    if (!sampling_is_on)
        probe_note("no PC samples: %s", trouble.text);
    else if (chosen()->pc.stalls)
        probe_note("only the stall reasons in --pc-stalls are sampled, so shares are of those");
    unlock();
    calls_restore();
    if (has_stale)
        calls_watch(true);
}

void sampling_tick(void) {
    if (!sampling_is_on)
        return;
    if (lock(0)) {
        EACH_OPEN(gpu)
            stop_or_collect(gpu);
        samples_flush_if_due();
        unlock();
    }
    modules_offer();
}

static void finish(void) {
    uint64_t seen = 0;
    bool may_hold_some = false;
    for (size_t i = 0; i < MAX_DEVICES; i++) {
        seen += gpus[i].own.seen;
        may_hold_some |= gpus[i].own.started;
    }
    if (!seen && !may_hold_some && sampled_time > 0 && !*trouble.text)
        probe_note("PC sampling gave no samples: for short kernels lower --pc-period, and if the "
                   "GPU was busy try --pc-period driver");
    sampling_is_on = false;
}

/* A stop may wait for the GPU, and a job that ends in spite of a stuck kernel must end. */
static void drain(bool last, bool gpu_is_idle) {
    bool closes = gpu_is_idle && open_count &&
                  hold_launches(last ? LONG_CALL_PATIENCE : CALL_PATIENCE) && last;
    EACH_OPEN(gpu) {
        if (closes)
            close_sampler(gpu);
        else
            stop_or_collect(gpu);
    }
}

void sampling_flush(bool last, bool gpu_is_idle) {
    if (!samples_lock(lock_timed_out ? 0 : PATIENCE))
        return;
    if (!captures_are_open())
        drain(last, gpu_is_idle);
    samples_flush();
    modules_offer();
    if (last)
        finish();
    unlock();
}

void sampling_step_aside(bool for_good) {
    sampling_await_switch();
    if (open_count)
        follow_wish(NULL);
    if (for_good && sampling_is_on && samples_lock(PATIENCE)) {
        samples_flush();
        modules_offer();
        finish();
        unlock();
    }
}

void sampling_after_fork(void) {
    follows_modules = sampling_is_on = false;
    open_count = started_count = 0;
    samples_after_fork();
}

static void await_gpu(void) {
    CUcontext context = NULL;
    if (cuda.cuCtxGetCurrent(&context) == CUDA_SUCCESS && context)
        cuda.cuCtxSynchronize();
}

bool sampling_settle(failure *why) {
    if (!sampling_is_on) /* as before the job's first use of CUDA */
        return !*trouble.text || fail(why, "%s", trouble.text);
    if (captures_are_open())
        return fail(why, "a graph is being captured: put the region around its launch");
    await_gpu();
    gpu_busy_until = 0;
    if (!lock(PATIENCE))
        return fail(why, "another thread is stuck in the GPU's sampler");
    if (started_count && !hold_launches(LONG_CALL_PATIENCE)) {
        unlock();
        return fail(why, "another thread is blocked in a copy or a launch");
    }
    EACH_OPEN(gpu)
        stop_or_collect(gpu);
    bool good = guest_is_tracing() ? fail(why, "another profiler is using CUPTI")
                                   : !*trouble.text || fail(why, "%s", trouble.text);
    unlock();
    return good;
}
