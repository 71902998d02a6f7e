#include "probe/cuda/guest.h"

#include "base/memory.h"
#include "probe/annotate.h"
#include "probe/cuda/calls.h"
#include "probe/cuda/tracing.h"
#include "probe/dlopen_filter.h"
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DOMAINS = 16, ID_WORDS = 32, KINDS = 128 };
enum { CUPTI_WITH_SECOND_CALLS = 130200 }; /* which cannot be mixed with those that we make */
/* A guest turns tracing off and then collects its records, which must still go to it. */
#define QUIET_PERIOD (200 * MILLISECOND)

static struct {
    bool has_come, is_subscribed;
    _Atomic CUpti_CallbackFunc callback; /* it may have none */
    void *argument;
    _Atomic uint64_t wanted[DOMAINS][ID_WORDS];

    CUpti_BuffersCallbackRequestFunc request;
    CUpti_BuffersCallbackCompleteFunc complete;
    CUpti_TimestampCallbackFunc clock;
    bool kinds[KINDS];
    _Atomic bool has_turn;
    _Atomic int64_t quiet_since; /* 0 while it traces */
} guest;

bool guest_wants(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    return (unsigned)domain < DOMAINS && id / 64 < ID_WORDS &&
           guest.wanted[domain][id / 64] >> id % 64 & 1;
}

void guest_forward(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
    CUpti_CallbackFunc callback = atomic_load_explicit(&guest.callback, memory_order_acquire);
    if (callback && guest_wants(domain, id))
        callback(guest.argument, domain, id, data);
}

static CUptiResult unlock_with(CUptiResult result) {
    tracing_unlock();
    return result;
}

/* Callbacks: CUPTI calls ours for whatever either of us has turned on. */

static bool share_subscription(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                               void *argument) {
    tracing_lock();
    tracing_attach();
    bool shared = subscriber && handle && !guest.is_subscribed;
    guest.has_come = true;
    if (shared) {
        guest.is_subscribed = true;
        guest.argument = argument;
        guest.callback = callback;
        *handle = subscriber;
    }
    tracing_unlock();
    return shared;
}

static CUptiResult on_subscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                                void *argument) {
    return share_subscription(handle, callback, argument)
               ? CUPTI_SUCCESS
               : cuda.cuptiSubscribe(handle, callback, argument);
}

static CUptiResult on_subscribe_v2(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                                   void *argument, CUpti_SubscriberParams *parameters) {
    uint32_t version = 0;
    tracing_lock();
    bool is_alone = cuda.cuptiGetVersion(&version) == CUPTI_SUCCESS &&
                    version >= CUPTI_WITH_SECOND_CALLS && tracing_hand_over();
    tracing_unlock();
    return !is_alone && share_subscription(handle, callback, argument)
               ? CUPTI_SUCCESS
               : cuda.cuptiSubscribe_v2(handle, callback, argument, parameters);
}

static CUptiResult note_wishes(CUptiResult result, bool on, unsigned first_domain, unsigned domains,
                               unsigned first_word, unsigned words, uint64_t bits) {
    if (result != CUPTI_SUCCESS || !subscriber)
        return unlock_with(result);
    for (unsigned domain = first_domain; domain - first_domain < domains && domain < DOMAINS;
         domain++)
        for (unsigned word = first_word; word - first_word < words && word < ID_WORDS; word++)
            guest.wanted[domain][word] = (guest.wanted[domain][word] & ~bits) | (on ? bits : 0);
    if (!on)
        calls_restore();
    return unlock_with(result);
}

static CUptiResult on_enable_callback(uint32_t on, CUpti_SubscriberHandle handle,
                                      CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    tracing_lock();
    return note_wishes(cuda.cuptiEnableCallback(on, handle, domain, id), on, domain, 1, id / 64, 1,
                       UINT64_C(1) << id % 64);
}

static CUptiResult on_enable_domain(uint32_t on, CUpti_SubscriberHandle handle,
                                    CUpti_CallbackDomain domain) {
    tracing_lock();
    return note_wishes(cuda.cuptiEnableDomain(on, handle, domain), on, domain, 1, 0, ID_WORDS,
                       UINT64_MAX);
}

static CUptiResult on_enable_all(uint32_t on, CUpti_SubscriberHandle handle) {
    tracing_lock();
    return note_wishes(cuda.cuptiEnableAllDomains(on, handle), on, 0, DOMAINS, 0, ID_WORDS,
                       UINT64_MAX);
}

static CUptiResult on_unsubscribe(CUpti_SubscriberHandle handle) {
    if (!subscriber || handle != subscriber)
        return cuda.cuptiUnsubscribe(handle);
    tracing_lock();
    guest.callback = NULL;
    guest.is_subscribed = false;
    tracing_unlock();
    return on_enable_all(false, handle);
}

/* Activity: one of us at a time. */

static void lock_for_turn(void) {
    tracing_lock();
    guest.has_come = true;
    if (guest.quiet_since || !guest.has_turn)
        guest.quiet_since = now_ns();
    if (guest.has_turn)
        return;
    guest.has_turn = true;
    tracing_step_aside();
    if (guest.clock)
        cuda.cuptiActivityRegisterTimestampCallback(guest.clock);
    if (guest.request)
        cuda.cuptiActivityRegisterCallbacks(guest.request, guest.complete);
}

static CUptiResult note_kind(CUptiResult result, CUpti_ActivityKind kind, bool on) {
    if (result == CUPTI_SUCCESS && (unsigned)kind < KINDS)
        guest.kinds[kind] = on;
    bool any = false;
    for (size_t i = 0; i < KINDS; i++)
        any |= guest.kinds[i];
    guest.quiet_since = any ? 0 : now_ns();
    return unlock_with(result);
}

static CUptiResult on_enable(CUpti_ActivityKind kind) {
    lock_for_turn();
    return note_kind(cuda.cuptiActivityEnable(kind), kind, true);
}

static CUptiResult on_disable(CUpti_ActivityKind kind) {
    lock_for_turn();
    return note_kind(cuda.cuptiActivityDisable(kind), kind, false);
}

static CUptiResult on_enable_in(CUcontext context, CUpti_ActivityKind kind) {
    lock_for_turn();
    return note_kind(cuda.cuptiActivityEnableContext(context, kind), kind, true);
}

static CUptiResult on_disable_in(CUcontext context, CUpti_ActivityKind kind) {
    lock_for_turn();
    return note_kind(cuda.cuptiActivityDisableContext(context, kind), kind, false);
}

static CUptiResult on_register(CUpti_BuffersCallbackRequestFunc request,
                               CUpti_BuffersCallbackCompleteFunc complete) {
    lock_for_turn();
    guest.request = request;
    guest.complete = complete;
    return unlock_with(cuda.cuptiActivityRegisterCallbacks(request, complete));
}

static CUptiResult on_register_clock(CUpti_TimestampCallbackFunc clock) {
    lock_for_turn();
    guest.clock = clock;
    return unlock_with(cuda.cuptiActivityRegisterTimestampCallback(clock));
}

/* The guest may attach again at any time, and has not waited for the GPU. */
static CUptiResult on_finalize(void) {
    lock_for_turn();
    tracing_give_up_cupti();
    guest.has_turn = false;
    return unlock_with(cuda.cuptiFinalize());
}

/* A process can use only one copy of CUPTI, even after cuptiFinalize. This is the first call of the
 * driver by one that was not opened by name; it will fail, and the user should know why. */
static CUresult on_export_table(const void **table, const CUuuid *id) {
    Dl_info caller, ours;
    static _Atomic bool told;
    if (dladdr(__builtin_return_address(0), &caller) && dladdr(cuda.cuptiFinalize, &ours) &&
        caller.dli_fbase != ours.dli_fbase && strstr(basename(caller.dli_fname), "libcupti") &&
        !atomic_exchange(&told, true))
        probe_note(
            "another profiler cannot use %s while gputape traces: import it before the first "
            "use of CUDA, or record with --backend none",
            caller.dli_fname);
    return cuda.cuGetExportTable(table, id);
}

static int is_proton(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)size, (void)unused;
    return strcmp(basename(object->dlpi_name), "libproton.so") == 0;
}

bool guest_needs_cupti_alone(failure *why) {
    const char *injected = getenv(NEXT_INJECTION_VARIABLE);
    if (injected && *injected)
        return !fail(why, "the job runs under another profiler, which has CUPTI");
    return dl_iterate_phdr(is_proton, NULL) &&
           !fail(why, "the job has loaded another profiler, Proton, which brings its own CUPTI");
}

static char cupti_path[PATH_MAX];

static const char *same_cupti(const char *path) {
    return path && !strncmp(basename(path), "libcupti.so", strlen("libcupti.so")) ? cupti_path
                                                                                  : path;
}

void guest_expect_copies(void) {
    Dl_info ours;
    if (dladdr(cuda.cuptiGetVersion, &ours)) {
        snprintf(cupti_path, sizeof cupti_path, "%s", ours.dli_fname);
        dlopen_filter(same_cupti);
    }
}

size_t guest_list(redirection *list) {
    size_t count = 0;
#define ADD(function, replacement) list[count++] = (redirection){cuda.function, replacement}
    ADD(cuptiSubscribe, on_subscribe);
    ADD(cuptiSubscribe_v2, on_subscribe_v2);
    ADD(cuptiUnsubscribe, on_unsubscribe);
    ADD(cuptiEnableCallback, on_enable_callback);
    ADD(cuptiEnableDomain, on_enable_domain);
    ADD(cuptiEnableAllDomains, on_enable_all);
    ADD(cuptiActivityEnable, on_enable);
    ADD(cuptiActivityDisable, on_disable);
    ADD(cuptiActivityEnableContext, on_enable_in);
    ADD(cuptiActivityDisableContext, on_disable_in);
    ADD(cuptiActivityRegisterCallbacks, on_register);
    ADD(cuptiActivityRegisterTimestampCallback, on_register_clock);
    ADD(cuptiFinalize, on_finalize);
    ADD(cuGetExportTable, on_export_table);
#undef ADD
    return count;
}

bool guest_has_come(void) {
    return guest.has_come;
}

bool guest_is_tracing(void) {
    return guest.has_turn;
}

static uint64_t wall_clock(void) {
    return (uint64_t)clock_ns(CLOCK_REALTIME);
}

/* torch.profiler has CUPTI count in TSC ticks, and there is no way back to the default. */
void guest_take_back_clock(void) {
    if (guest.clock)
        cuda.cuptiActivityRegisterTimestampCallback(wall_clock);
}

void guest_see_off(void) {
    int64_t quiet_since = guest.quiet_since;
    if (!guest.has_turn || !quiet_since || now_ns() - quiet_since < QUIET_PERIOD)
        return;
    /* Without the lock: this runs the guest's code, which may take locks of its own. */
    if (subscriber)
        cuda.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    tracing_lock();
    guest.has_turn = guest.quiet_since != quiet_since;
    tracing_unlock();
}
