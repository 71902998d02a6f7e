#include "probe/cuda/calls.h"

#include "base/memory.h"
#include "probe/cuda/captures.h"
#include "probe/cuda/guest.h"
#include "probe/cuda/launch_log.h"
#include "probe/cuda/measuring.h"
#include "probe/cuda/sampling.h"
#include "probe/cuda/solo.h"
#include "probe/cuda/streams.h"
#include "probe/cuda/tracing.h"
#include "probe/cuda/windows.h"
#include "probe/names.h"
#include "probe/ring.h"

enum { MAX_CALLBACK_ID = 1024 };
/* Threads store their launches' ids in any order, so the last one stored need not be the highest.
 */
enum { CORRELATION_MARGIN = 1 << 16 };

READ_AT_EACH_LAUNCH _Atomic CUpti_SubscriberHandle subscriber;
READ_AT_EACH_LAUNCH _Atomic bool traces_launches;
_Atomic uint32_t last_graph_launch;

static const driver_call *by_callback[MAX_CALLBACK_ID];
static _Atomic uint32_t correlation_base, last_correlation;
static bool watching_launches;

uint32_t calls_correlation(uint32_t of_cupti) {
    return of_cupti ? of_cupti + atomic_load_explicit(&correlation_base, memory_order_relaxed) : 0;
}

/* Either this thread sees tracing stopped, or whoever stopped it sees this launch and leaves
 * activity on until it has returned. */
static void trace_launch(caller *self, const driver_call *call, const CUpti_CallbackData *data) {
    atomic_store(&self->launching, true);
    if (!atomic_load(&traces_launches)) {
        atomic_store_explicit(&self->launching, false, memory_order_relaxed);
        return;
    }
    traced_record traced = {.correlation = calls_correlation(data->correlationId)};
    atomic_store_explicit(&last_correlation, traced.correlation, memory_order_relaxed);
    if (call->op == OP_GRAPH)
        atomic_store_explicit(&last_graph_launch, traced.correlation, memory_order_relaxed);
    caller_count(self, call->op == OP_GRAPH ? COUNT_TRACED_GRAPHS : COUNT_TRACED_LAUNCHES);
    bool is_unnamed = call->op == OP_KERNEL && data->symbolName && !driver_can_do_without_cupti();
    ring_write(thread_ring, RECORD_TRACED, is_unnamed ? name_intern(data->symbolName) : NAME_NONE,
               &traced, sizeof traced);
}

static void on_entry(caller *self, const driver_call *call, const CUpti_CallbackData *data) {
    if (!atomic_load_explicit(&self->in_hook, memory_order_relaxed)) {
        call_facts facts = facts_of_callback(call, data);
        if (is_launch(call->op) || call->role == ROLE_BEGIN_CAPTURE)
            windows_keep_open(GOT_PAST_HOOKS);
        log_before_call(self, &facts);
    }
    if (self->in_launch && is_launch(call->op) && !self->launching)
        trace_launch(self, call, data);
}

static void on_return(caller *self, const driver_call *call, const CUpti_CallbackData *data) {
    atomic_store_explicit(&self->launching, false, memory_order_release);
    if (!atomic_load_explicit(&self->in_hook, memory_order_relaxed)) {
        call_facts facts = facts_of_callback(call, data);
        log_after_call(self, &facts, *(const CUresult *)data->functionReturnValue);
    }
}

static void on_driver_call(const driver_call *call, const CUpti_CallbackData *data) {
    bool exits = data->callbackSite == CUPTI_API_EXIT;
    bool samples = atomic_load_explicit(&sampling_is_on, memory_order_relaxed) &&
                   call->role == ROLE_CALL && atomic_load(&probe.epoch);
    if (samples && solo_has_turn()) /* our own call, while we switch the sampler */
        return;
    if (samples && !exits)
        sampling_before_call(call, data->context, facts_of_callback(call, data).stream);
    caller *self = this_caller();
    if (self)
        (exits ? on_return : on_entry)(self, call, data);
    if (samples && exits)
        sampling_after_call(call);
}

static void on_call_while_measuring(const driver_call *call, const CUpti_CallbackData *data) {
    if (measuring_made_call())
        return;
    if (data->callbackSite != CUPTI_API_EXIT)
        measuring_before_call(call, data,
                              call->role == ROLE_CALL && call->op == OP_KERNEL &&
                                  is_captured(facts_of_callback(call, data).stream));
    on_driver_call(call, data);
    if (data->callbackSite == CUPTI_API_EXIT)
        measuring_after_call(data);
}

static const CUpti_CallbackId watched_resources[] = {
    CUPTI_CBID_RESOURCE_CONTEXT_CREATED,
    CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
    CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING,
    CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING,
};

static bool wants_graph_nodes(void) {
    const control *joined = atomic_load(&probe.session);
    return joined && joined->chosen.graph_scopes;
}

/* The nodes that run are copies, which the driver makes when it instantiates a graph. */
static void on_graph_node(const CUpti_GraphData *made, bool is_copy) {
    node_record node = {0};
    if (made && atomic_load(&probe.epoch) && wants_graph_nodes() &&
        cuda.cuptiGetGraphNodeId(made->node, &node.id) == CUPTI_SUCCESS &&
        (!is_copy || cuda.cuptiGetGraphNodeId(made->originalNode, &node.original) == CUPTI_SUCCESS))
        ring_write(thread_ring, RECORD_NODE, NAME_NONE, &node, sizeof node);
}

/* For what ends without a hook seeing it. */
static void on_resource_end(CUpti_CallbackId id, const CUpti_ResourceData *data) {
    if (id == CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING) {
        stream_end(data->resourceHandle.stream);
    } else if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
        contexts_lock();
        context_ended(data->context);
        contexts_unlock();
    }
}

static void on_resource(CUpti_CallbackId id, const CUpti_ResourceData *data) {
    sampling_on_resource(id, data);
    if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED && !own_calls)
        tracing_driver_is_ready();
    else if (id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING)
        callers_forget_handles();
    else if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED ||
             id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED)
        on_graph_node(data->resourceDescriptor, id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED);
    else if (!own_calls && !(own_caller && own_caller->in_hook))
        on_resource_end(id, data);
}

/* A guest hears nothing of our own calls, some of which are made under our locks. */
static void on_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                        const void *data) {
    (void)unused;
    bool is_call = domain == CUPTI_CB_DOMAIN_DRIVER_API || domain == CUPTI_CB_DOMAIN_RUNTIME_API;
    if (is_call && own_calls)
        return;
    const driver_call *call =
        domain == CUPTI_CB_DOMAIN_DRIVER_API && id < MAX_CALLBACK_ID ? by_callback[id] : NULL;
    if (call)
        (atomic_load_explicit(&measuring_is_on, memory_order_relaxed) ? on_call_while_measuring
                                                                      : on_driver_call)(call, data);
    else if (domain == CUPTI_CB_DOMAIN_RESOURCE)
        on_resource(id, data);
    if (!tracing_lock_is_held())
        guest_forward(domain, id, data);
}

CUptiResult calls_subscribe(void) {
    for (const driver_call *call = driver_calls; call < driver_calls + driver_call_count; call++)
        if (call->callback)
            by_callback[call->callback] = call;
    CUpti_SubscriberHandle handle = NULL;
    CUptiResult result = cuda.cuptiSubscribe(&handle, on_callback, NULL);
    if (result == CUPTI_SUCCESS) {
        correlation_base = last_correlation ? last_correlation + CORRELATION_MARGIN : 0;
        subscriber = handle;
        calls_restore();
    }
    return result;
}

void calls_unsubscribe(void) {
    sampling_step_aside(true);
    cuda.cuptiUnsubscribe(subscriber);
    subscriber = NULL;
    watching_launches = false;
    channel *shared = atomic_load(&probe.shared);
    if (shared && windows_were_bypassed())
        atomic_store(&shared->misses_returns, true);
}

/* An older CUPTI refuses the ids of newer functions, which its driver cannot have either. */
static void switch_callbacks(bool of_blocking, bool on) {
    for (const driver_call *call = driver_calls; call < driver_calls + driver_call_count; call++)
        if (call->callback && call->blocks == of_blocking)
            cuda.cuptiEnableCallback(on || guest_wants(CUPTI_CB_DOMAIN_DRIVER_API, call->callback),
                                     subscriber, CUPTI_CB_DOMAIN_DRIVER_API, call->callback);
}

void calls_watch(bool launches) {
    if (launches != watching_launches)
        switch_callbacks(false, watching_launches = launches);
}

void calls_restore(void) {
    if (!subscriber)
        return;
    switch_callbacks(true, true);
    if (watching_launches)
        switch_callbacks(false, true);
    for (size_t i = 0; i < COUNT_OF(watched_resources); i++)
        cuda.cuptiEnableCallback(true, subscriber, CUPTI_CB_DOMAIN_RESOURCE, watched_resources[i]);
    if (sampling_is_on || measuring_is_on)
        cuda.cuptiEnableCallback(true, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                                 CUPTI_CBID_RESOURCE_MODULE_LOADED);
    if (!wants_graph_nodes())
        return;
    cuda.cuptiEnableCallback(true, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                             CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED);
    cuda.cuptiEnableCallback(true, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                             CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED);
}
