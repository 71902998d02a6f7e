#include "probe/cuda/calls.h"

#include "base/memory.h"
#include "probe/annotate.h"
#include "probe/backend.h"
#include "probe/cuda/allocations.h"
#include "probe/cuda/call_table.h"
#include "probe/cuda/callers.h"
#include "probe/cuda/guest.h"
#include "probe/cuda/measuring.h"
#include "probe/cuda/sampling.h"
#include "probe/cuda/solo.h"
#include "probe/cuda/tracing.h"
#include "probe/names.h"
#include "probe/ring.h"
#include "probe/stacks/stacks.h"

CUpti_SubscriberHandle subscriber;
_Atomic bool ledger_open;
_Atomic uint32_t last_graph_launch;

static _Atomic int32_t open_captures;
static _Atomic bool fault_reported;
static bool watching_launches;

/* The errors after which a context is unusable, because its GPU work went wrong. */
static bool is_fault(CUresult result) {
    return result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_LAUNCH_TIMEOUT ||
           result == CUDA_ERROR_ASSERT || result == CUDA_ERROR_ECC_UNCORRECTABLE ||
           result == CUDA_ERROR_NVLINK_UNCORRECTABLE || result == CUDA_ERROR_CONTAINED ||
           result == CUDA_ERROR_TENSOR_MEMORY_LEAK ||
           (result >= CUDA_ERROR_HARDWARE_STACK_ERROR && result <= CUDA_ERROR_LAUNCH_FAILED);
}

static CUstream stream_of(const watched_call *call, const void *parameters) {
    CUstream stream = NULL;
    if (call->stream_at >= 0) {
        stream = *(const CUstream *)((const char *)parameters + call->stream_at);
    } else if (call->stream_at == STREAM_IN_CONFIG) {
        const CUlaunchConfig *config = ((const cuLaunchKernelEx_params *)parameters)->config;
        stream = config ? config->hStream : NULL;
    }
    return stream ? stream : call->per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
}

bool calls_are_capturing(void) {
    return atomic_load_explicit(&open_captures, memory_order_relaxed) > 0;
}

bool calls_is_captured(CUstream stream) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    return calls_are_capturing() && stream != CU_STREAM_LEGACY &&
           cuda.cuStreamIsCapturing(stream, &status) == CUDA_SUCCESS &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

static name_id function_name(CUpti_CallbackId id, const CUpti_CallbackData *data) {
    static _Atomic name_id names[COUNT_OF(watched_calls)];
    if (!atomic_load_explicit(&names[id], memory_order_acquire))
        atomic_store(&names[id], name_intern(data->functionName));
    return atomic_load_explicit(&names[id], memory_order_acquire);
}

/* Either this thread sees the ledger closed, or whoever closed it sees this launch and leaves
 * tracing on until it has returned. That side waits, so that this one needs no barrier. */
static bool enter_ledger(caller *self, gpu_op op) {
    atomic_store_explicit(&self->launching, true, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    bool open = atomic_load_explicit(&ledger_open, memory_order_acquire);
    if (!open)
        atomic_store_explicit(&self->launching, false, memory_order_relaxed);
    if (op == OP_GRAPH)
        caller_count(open ? &self->graphs : &self->rested_graphs);
    else if (open)
        caller_count(&self->launches);
    return open;
}

static void on_entry(caller *self, CUpti_CallbackId id, const CUpti_CallbackData *data) {
    const watched_call *call = &watched_calls[id];
    CUstream stream = stream_of(call, data->functionParams);
    gpu_op op = call->op;
    if (is_launch(op) && calls_is_captured(stream))
        return;
    if (is_launch(op) && !enter_ledger(self, op)) {
        if (!call->always)
            return;
        op = OP_OTHER;
    } else if (!is_launch(op) && !atomic_load_explicit(&ledger_open, memory_order_relaxed)) {
        caller_count(&self->rested_syncs);
    }
    CUcontext named = call->stream_at == CONTEXT_IN_PARAMETERS
                          ? ((const cuCtxSynchronize_v2_params *)data->functionParams)->ctx
                          : NULL;
    call_record entry = {.place = caller_place(self, named ? named : data->context, stream),
                         .function = function_name(id, data)};
    entry.place.correlation = data->correlationId;
    entry.place.op = op;
    if (op == OP_GRAPH)
        atomic_store_explicit(&last_graph_launch, data->correlationId, memory_order_relaxed);
    if (call->op > OP_SYNC_STREAM)
        entry.place.stream = NO_STREAM;
    name_id name = op == OP_KERNEL ? caller_kernel_name(self, data->symbolName) : NAME_NONE;
    name_id stack = op <= OP_GRAPH ? stack_here() : NAME_NONE;
    ring_write(thread_ring, RECORD_CALL, name, &(stacked_call_record){entry, .stack = stack},
               stack ? sizeof(stacked_call_record) : sizeof entry);
    self->in_call = true;
}

static name_id report_fault(CUresult result) {
    const char *name = NULL;
    if (atomic_exchange(&fault_reported, true))
        return NAME_NONE;
    tracing_after_fault();
    cuda.cuGetErrorName(result, &name);
    return name_intern(name ? name : "an unknown error");
}

static void on_exit_from(caller *self, CUpti_CallbackId id, const CUpti_CallbackData *data,
                         CUresult result) {
    atomic_store_explicit(&self->launching, false, memory_order_release);
    name_id fault = result && is_fault(result) ? report_fault(result) : NAME_NONE;
    if (fault && !self->in_call) /* so that the fault has a call and a scope */
        on_entry(self, id, data);
    if (self->in_call || fault)
        ring_write(thread_ring, RECORD_RETURN, fault, &(return_record){.error = (int32_t)result},
                   sizeof(return_record));
    self->in_call = false;
    atomic_store_explicit(&self->launching, false, memory_order_release);
}

/* A capture counts from before it begins, for other threads' sake. Counting too many costs only a
 * little time. */
static void count_captures(call_role role, bool exits, CUresult result) {
    bool ended = result == CUDA_SUCCESS || result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    if (role == ROLE_BEGIN_CAPTURE && !exits) {
        open_captures++;
        sampling_await_switch();
    } else if (role == ROLE_BEGIN_CAPTURE ? result != CUDA_SUCCESS : exits && ended) {
        count_down(&open_captures);
    }
}

static void on_driver_call(CUpti_CallbackId id, const CUpti_CallbackData *data) {
    call_role role = watched_calls[id].role;
    bool exits = data->callbackSite == CUPTI_API_EXIT;
    CUresult result = exits ? *(const CUresult *)data->functionReturnValue : CUDA_SUCCESS;
    if (role == ROLE_BEGIN_CAPTURE || role == ROLE_END_CAPTURE) {
        count_captures(role, exits, result);
    } else if (!role || !atomic_load_explicit(&probe.epoch, memory_order_relaxed)) {
        return;
    } else if (role == ROLE_PROFILER_START || role == ROLE_PROFILER_STOP) {
        if (exits)
            probe_follow_profiler(role == ROLE_PROFILER_START);
    } else {
        bool samples = atomic_load_explicit(&sampling_is_on, memory_order_relaxed);
        if (samples && solo_has_turn()) /* our own call, while we switch the sampler */
            return;
        if (samples && !exits)
            sampling_before_call(&watched_calls[id], data->context,
                                 stream_of(&watched_calls[id], data->functionParams));
        caller *self = this_caller();
        if (self && exits)
            on_exit_from(self, id, data, result);
        else if (self && role == ROLE_CALL)
            on_entry(self, id, data);
        if (samples && exits)
            sampling_after_call(&watched_calls[id]);
    }
}

static void on_call_while_measuring(CUpti_CallbackId id, const CUpti_CallbackData *data) {
    const watched_call *call = &watched_calls[id];
    if (measuring_made_call())
        return;
    if (data->callbackSite != CUPTI_API_EXIT)
        measuring_before_call(call, data,
                              call->role == ROLE_CALL && call->op == OP_KERNEL &&
                                  calls_is_captured(stream_of(call, data->functionParams)));
    on_driver_call(id, data);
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

static void on_resource(CUpti_CallbackId id, const CUpti_ResourceData *data) {
    for (size_t i = 0; i < COUNT_OF(watched_resources); i++)
        if (id == watched_resources[i])
            callers_forget_handles();
    sampling_on_resource(id, data);
    if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED)
        tracing_driver_is_ready();
    else if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING)
        atomic_store(&fault_reported, false);
    else if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED ||
             id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED)
        on_graph_node(data->resourceDescriptor, id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED);
}

static void on_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                        const void *data) {
    (void)unused;
    if (atomic_load_explicit(&allocations_are_on, memory_order_relaxed))
        allocations_on_callback(domain, id, data);
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API && id < COUNT_OF(watched_calls))
        atomic_load_explicit(&measuring_is_on, memory_order_relaxed)
            ? on_call_while_measuring(id, data)
            : on_driver_call(id, data);
    else if (domain == CUPTI_CB_DOMAIN_RESOURCE)
        on_resource(id, data);
    guest_forward(domain, id, data);
}

CUptiResult calls_subscribe(void) {
    CUpti_SubscriberHandle handle = NULL;
    CUptiResult result = cuda.cuptiSubscribe(&handle, on_callback, NULL);
    if (result == CUPTI_SUCCESS) {
        subscriber = handle;
        calls_restore();
    }
    return result;
}

void calls_unsubscribe(void) {
    sampling_step_aside(true);
    if (allocations_are_on)
        probe_note("another profiler shut CUPTI down, so allocations and frees are missed until "
                   "gputape attaches again, and the memory figures may be off");
    cuda.cuptiUnsubscribe(subscriber);
    subscriber = NULL;
    channel *shared = atomic_load(&probe.shared);
    if (shared)
        atomic_store(&shared->misses_returns, true);
}

/* An older CUPTI refuses the ids of newer functions, which its driver cannot have either. */
static void switch_callbacks(bool always, bool on) {
    for (CUpti_CallbackId id = 0; id < COUNT_OF(watched_calls); id++)
        if (watched_calls[id].role && watched_calls[id].always == always)
            cuda.cuptiEnableCallback(on || guest_wants(CUPTI_CB_DOMAIN_DRIVER_API, id), subscriber,
                                     CUPTI_CB_DOMAIN_DRIVER_API, id);
}

void calls_watch(bool launches) {
    if (launches != watching_launches)
        switch_callbacks(false, watching_launches = launches);
}

void calls_restore(void) {
    switch_callbacks(true, true);
    switch_callbacks(false, watching_launches);
    for (size_t i = 0; i < COUNT_OF(watched_resources); i++)
        cuda.cuptiEnableCallback(true, subscriber, CUPTI_CB_DOMAIN_RESOURCE, watched_resources[i]);
    if (sampling_is_on || measuring_is_on)
        cuda.cuptiEnableCallback(true, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                                 CUPTI_CBID_RESOURCE_MODULE_LOADED);
    allocations_watch();
    if (!wants_graph_nodes())
        return;
    cuda.cuptiEnableCallback(true, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                             CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED);
    cuda.cuptiEnableCallback(true, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                             CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED);
}
