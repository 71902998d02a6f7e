#include "probe/cuda/sampling.h"

#include "probe/annotate.h"
#include "probe/cuda/calls.h"
#include "probe/cuda/guest.h"
#include "probe/cuda/modules.h"
#include "probe/cuda/places.h"
#include "probe/cuda/sampler.h"
#include "probe/cuda/sampling_wish.h"
#include "probe/cuda/solo.h"
#include "probe/samples.h"
#include <dlfcn.h>

#define PATIENCE SECOND
#define CALL_PATIENCE (20 * MILLISECOND)
#define RETRY_PERIOD (500 * MILLISECOND)
enum { MAX_SERVED = 2 * MAX_DEVICES };

typedef struct {
    sampler own;
    bool failed, told_of_rival;
} gpu_state;

_Atomic bool sampling_is_on;

static gpu_state gpus[MAX_DEVICES];
static _Atomic int started_count, open_count;
static _Atomic bool follows_modules, lock_timed_out;
static bool is_alone; /* the lock's holder keeps the other threads from launching */
static _Atomic int64_t next_try;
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
    if (!sampling_is_on || calls_are_capturing())
        return false;
    bool locked = samples_lock(lock_timed_out ? 0 : patience);
    if (patience)
        lock_timed_out = !locked;
    bool usable = locked && sampling_is_on && !calls_are_capturing();
    if (locked && !usable)
        samples_unlock();
    return usable;
}

/* A copy or a launch may block for long, and is then left to finish. */
static bool hold_launches(int64_t patience) {
    solo_take();
    if (!(is_alone = solo_await_calls(now_ns() + patience))) {
        solo_release();
        next_try = now_ns() + RETRY_PERIOD;
    }
    return is_alone;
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
    int64_t start = now_ns(), sampled = gpu->own.started ? start - gpu->own.collected_at : 0;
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
static void follow_wish(CUcontext context) {
    bool is_urgent = samples_in_region() || guest_is_tracing();
    if (is_granted(wish_now(), context) || (!is_urgent && now_ns() < next_try) || !lock(PATIENCE))
        return;
    sampling_wish wish = wish_now();
    if (!is_granted(wish, context) && hold_launches(is_urgent ? PATIENCE / 2 : CALL_PATIENCE))
        grant(wish, context);
    unlock();
}

static bool runs_kernels(const watched_call *call) {
    return call->role == ROLE_CALL && call->op <= OP_GRAPH;
}

void sampling_before_call(const watched_call *call, CUcontext context) {
    if (runs_kernels(call))
        follow_wish(context);
    if (call->role == ROLE_CALL && is_launch(call->op))
        solo_enter_call();
}

/* CUPTI asks to be read after each serialized kernel. */
void sampling_after_call(const watched_call *call) {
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

void sampling_before_capture(void) {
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
    bool closes = open_count && !samples_in_region() && !calls_are_capturing() &&
                  now_ns() >= next_try && hold_launches(CALL_PATIENCE);
    if (closes)
        grant(SAMPLERS_CLOSED, NULL);
    bool is_closed = closes || !open_count;
    if (is_closed)
        act();
    unlock();
    return is_closed;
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
    } else if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING && open_count &&
               samples_lock(PATIENCE)) {
        hold_launches(PATIENCE);
        EACH_OPEN(gpu) {
            if (gpu->own.context == data->context)
                close_sampler(gpu);
        }
        unlock();
    }
    probe_leave(entered);
}

void sampling_follow_modules(void) {
    follows_modules = true;
}

void sampling_begin(void) {
    if (!chosen()->pc.on || !samples_lock(PATIENCE))
        return;
    wish_begin_recording();
    sampled_time = served_count = 0;
    *trouble.text = '\0';
    for (size_t i = 0; i < MAX_DEVICES; i++)
        gpus[i].failed = gpus[i].told_of_rival = false;
    follows_modules = sampling_is_on = sampler_load(&trouble);
    if (!sampling_is_on)
        probe_note("no PC samples: %s", trouble.text);
    else if (chosen()->pc.stalls)
        probe_note("only the stall reasons in --pc-stalls are sampled, so shares are of those");
    unlock();
    calls_restore();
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
    for (size_t i = 0; i < MAX_DEVICES; i++)
        seen += gpus[i].own.seen;
    if (!seen && sampled_time > 0 && !*trouble.text)
        probe_note("PC sampling gave no samples: for short kernels lower --pc-period, and if the "
                   "GPU was busy try --pc-period driver");
    sampling_is_on = false;
}

/* A stop may wait for the GPU, and a job that ends in spite of a stuck kernel must end. */
void sampling_flush(bool last, bool gpu_is_idle) {
    if (!lock(PATIENCE))
        return;
    bool closes = gpu_is_idle && open_count && hold_launches(CALL_PATIENCE) && last;
    EACH_OPEN(gpu) {
        if (closes)
            close_sampler(gpu);
        else
            stop_or_collect(gpu);
    }
    samples_flush();
    modules_offer();
    if (last)
        finish();
    unlock();
}

void sampling_step_aside(bool for_good) {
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
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    CUresult (*synchronize)(void) = driver ? dlsym(driver, "cuCtxSynchronize") : NULL;
    CUcontext context = NULL;
    if (synchronize && cuda.cuCtxGetCurrent(&context) == CUDA_SUCCESS && context)
        synchronize();
}

bool sampling_settle(failure *why) {
    if (!sampling_is_on) /* as before the job's first use of CUDA */
        return !*trouble.text || fail(why, "%s", trouble.text);
    if (calls_are_capturing())
        return fail(why, "a graph is being captured: put the region around its launch");
    await_gpu();
    if (!lock(PATIENCE))
        return fail(why, "another thread is stuck in the GPU's sampler");
    if (started_count && !hold_launches(PATIENCE / 2)) {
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
