#include "probe/cuda/measuring.h"

#include "base/memory.h"
#include "probe/annotate.h"
#include "probe/cuda/calls.h"
#include "probe/cuda/guest.h"
#include "probe/cuda/meter.h"
#include "probe/cuda/places.h"
#include "probe/cuda/sampling.h"
#include "probe/cuda/solo.h"
#include "probe/names.h"
#include "probe/ring.h"
#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>

enum { MAX_KERNELS = 1024, RECENT_LAUNCHES = 256 };

typedef struct {
    _Atomic uint64_t launches;
    _Atomic name_id name;
    _Atomic bool refused, told_of_graph;
} chosen_kernel;

_Atomic bool measuring_is_on;

static const meter *const meters[] = {[BY_SASS] = &sass_meter, [BY_REPLAY] = &replay_meter};
static measure_settings chosen;
static char pattern[sizeof chosen.pattern + 2];
static _Atomic uint32_t epoch; /* of the recording that asked */
static chosen_kernel kernels[MAX_KERNELS];
static _Atomic bool has_failed[COUNT_OF(meters)], any_matched, any_due, has_peers, told_of_limit;
static _Atomic uint32_t slowed[RECENT_LAUNCHES], slowed_count;

static _Thread_local struct {
    bool is_calling;
    int way, nested;       /* calls that CUPTI makes within the measured one */
    chosen_kernel *kernel; /* set while its launch is being measured */
    measured_launch launch;
    int cancel_state; /* a thread that was cancelled in its turn would hold up all others */
} own;

void meter_write(const measured_launch *launch, measure_record found) {
    found.device = launch->device;
    ring *owner = ring_with_room(thread_ring, RECORD_MEASURE, sizeof found);
    if (owner)
        ring_write(owner, RECORD_MEASURE, found.header.name, &found, sizeof found);
    else
        probe_count(DROPPED_MEASURES, 1);
}

void measuring_begin(void) {
    const settings *asked = &atomic_load(&probe.session)->chosen;
    if (!*asked->measure.pattern)
        return;
    failure why = {"PC sampling needs the GPU's profiler too: record twice, and give both tapes to "
                   "gputape report"};
    if (asked->pc.on || !solo_is_possible(&why) || !perf_load(cupti_handle(), &why))
        return probe_note("no kernel is measured: %s", why.text);
    chosen = asked->measure;
    chosen.launches = MAX(chosen.launches, 1);
    snprintf(pattern, sizeof pattern, "*%.*s*", (int)sizeof chosen.pattern - 1, chosen.pattern);
    memset(kernels, 0, sizeof kernels);
    any_matched = any_due = false;
    for (int way = 0; way < (int)COUNT_OF(meters); way++) {
        bool wanted = chosen.way == way || chosen.way == BY_BOTH;
        has_failed[way] = wanted && !meters[way]->load(cupti_handle(), &why);
        if (has_failed[way])
            probe_note("no %s: %s", meters[way]->what, why.text);
    }
    epoch = atomic_load(&probe.epoch);
    measuring_is_on = true;
    sampling_follow_modules();
    calls_restore();
}

void measuring_end(void) {
    if (!atomic_exchange(&epoch, 0) || any_due)
        return;
    if (any_matched)
        probe_note("no kernel was measured: none that matches was launched by itself more than "
                   "%u times (--measure-after)",
                   chosen.after);
    else
        probe_note("no kernel was measured: no traced launch has '%s' in its name as linked; "
                   "those inside graphs cannot be measured",
                   chosen.pattern);
}

static chosen_kernel *kernel_named(name_id name) {
    for (size_t i = 0; i < MAX_KERNELS; i++) {
        chosen_kernel *slot = &kernels[(name + i) % MAX_KERNELS];
        name_id found = NAME_NONE;
        if (atomic_compare_exchange_strong(&slot->name, &found, name) || found == name)
            return slot;
    }
    if (!atomic_exchange(&told_of_limit, true))
        probe_note("only the first %d kernels that match are measured", MAX_KERNELS);
    return NULL;
}

static void refuse(chosen_kernel *kernel, const char *cause) {
    if (!atomic_exchange(&kernel->refused, true))
        probe_note("%.200s is not measured: %s", name_text(kernel->name), cause);
}

/* The way in which this launch is due to be measured, or -1. */
static int way_for(chosen_kernel *kernel) {
    uint64_t number = kernel->launches++;
    if (kernel->refused || number < chosen.after)
        return -1;
    any_due = true;
    uint64_t round = (number - chosen.after) / chosen.launches;
    int way = chosen.way == BY_BOTH ? (int)MIN(round, BY_BOTH) : round ? BY_BOTH : chosen.way;
    return way == BY_BOTH || has_failed[way] ? -1 : way;
}

static chosen_kernel *kernel_to_measure(const char *symbol, bool captured) {
    bool talks = strstr(symbol, "nccl") || strstr(symbol, "nvshmem");
    if (talks)
        has_peers = true;
    if (!atomic_load(&traces_launches) || guest_is_tracing() || fnmatch(pattern, symbol, 0) != 0)
        return NULL;
    any_matched = true;
    chosen_kernel *kernel = kernel_named(name_intern(symbol));
    if (!kernel)
        return NULL;
    if (talks)
        refuse(kernel, "it waits for other ranks, which would hang or get its data twice");
    else if (captured && !atomic_exchange(&kernel->told_of_graph, true))
        probe_note(
            "%.200s is not measured inside its graph, which CUPTI runs as a whole: launch it "
            "once outside",
            symbol);
    if (talks || captured)
        any_due = true;
    return talks || captured ? NULL : kernel;
}

static void give_up(const failure *why) {
    if (!atomic_exchange(&has_failed[own.way], true))
        probe_note("no more %s, from %.200s on: %s", meters[own.way]->what,
                   name_text(own.launch.kernel), why->text);
}

static bool start_meter(failure *why) {
    if (own.way == BY_REPLAY && has_peers)
        return fail(why, "other ranks write to this GPU's memory, which a replay would undo: "
                         "replay a run on one GPU");
    if (!perf_start(why) || !(own.launch.chip = perf_chip(own.launch.device, why)))
        return false;
    if (meters[own.way]->begin(&own.launch, why))
        return true;
    meters[own.way]->end(&own.launch);
    return false;
}

static bool begin_measure(chosen_kernel *kernel, const CUpti_CallbackData *data) {
    failure why;
    own.launch = (measured_launch){data->context, device_of(data->context), .kernel = kernel->name};
    solo_take();
    if (!solo_await_idle(data->context, &why))
        refuse(kernel, why.text);
    else if (!start_meter(&why))
        give_up(&why);
    else
        own.kernel = kernel;
    if (!own.kernel) {
        solo_release();
        return false;
    }
    if (!slowed_count)
        probe_note("measured launches run far slower, so they are counted as untimed; "
                   "gputape report --kernel NAME shows the measures");
    slowed[slowed_count % RECENT_LAUNCHES] = calls_correlation(data->correlationId);
    slowed_count++;
    return true;
}

bool measuring_made_call(void) {
    return own.is_calling;
}

void measuring_before_call(const driver_call *call, const CUpti_CallbackData *data, bool captured) {
    bool launches = call->role == ROLE_CALL && is_launch(call->op);
    own.nested += own.kernel != NULL;
    if (!epoch || epoch != atomic_load(&probe.epoch) || own.kernel ||
        !(launches || call->role == ROLE_BEGIN_CAPTURE))
        return;
    job_context entered = probe_enter();
    own.is_calling = true;
    chosen_kernel *kernel = launches && call->op == OP_KERNEL && data->symbolName && data->context
                                ? kernel_to_measure(data->symbolName, captured)
                                : NULL;
    if (!kernel || (own.way = way_for(kernel)) < 0 || !begin_measure(kernel, data))
        solo_enter_call();
    own.is_calling = false;
    own.cancel_state = entered.cancel_state;
    if (own.kernel)
        entered.cancel_state = PTHREAD_CANCEL_DISABLE;
    probe_leave(entered);
}

void measuring_after_call(const CUpti_CallbackData *data) {
    solo_leave_call();
    if (own.nested) {
        own.nested--;
        return;
    }
    if (!own.kernel)
        return;
    job_context entered = probe_enter();
    own.is_calling = true;
    failure why = {"the driver refused its launch"};
    if (*(const CUresult *)data->functionReturnValue != CUDA_SUCCESS || !solo_await_kernel(&why) ||
        !meters[own.way]->read(&own.launch, &why))
        refuse(own.kernel, why.text);
    meters[own.way]->end(&own.launch);
    own.kernel = NULL;
    own.is_calling = false;
    solo_release();
    entered.cancel_state = own.cancel_state;
    probe_leave(entered);
}

bool measuring_slowed(uint32_t correlation) {
    for (uint32_t i = MIN(slowed_count, RECENT_LAUNCHES); i-- > 0;)
        if (atomic_load_explicit(&slowed[i], memory_order_relaxed) == correlation)
            return true;
    return false;
}
