#include "probe/cuda/launch_log.h"

#include "probe/backend.h"
#include "probe/cuda/calls.h"
#include "probe/cuda/captures.h"
#include "probe/cuda/event_timing.h"
#include "probe/cuda/tracing.h"
#include "probe/names.h"
#include "probe/stacks/stacks.h"

enum { ERROR_MPS_CLIENT_TERMINATED = 810, ERROR_EXTERNAL_DEVICE = 911 };

READ_AT_EACH_LAUNCH _Atomic bool logs_launches;
READ_AT_EACH_LAUNCH _Atomic name_id function_names[MAX_DRIVER_CALLS];
static _Atomic bool fault_reported;

/* The errors after which a context is unusable, because its GPU work went wrong. */
static bool is_fault(int result) {
    return result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_LAUNCH_TIMEOUT ||
           result == CUDA_ERROR_ASSERT || result == CUDA_ERROR_ECC_UNCORRECTABLE ||
           result == CUDA_ERROR_NVLINK_UNCORRECTABLE || result == CUDA_ERROR_CONTAINED ||
           result == CUDA_ERROR_TENSOR_MEMORY_LEAK || result == ERROR_MPS_CLIENT_TERMINATED ||
           result == ERROR_EXTERNAL_DEVICE ||
           (result >= CUDA_ERROR_HARDWARE_STACK_ERROR && result <= CUDA_ERROR_LAUNCH_FAILED);
}

static name_id function_name(const driver_call *call) {
    _Atomic name_id *known = &function_names[call - driver_calls];
    if (!atomic_load_explicit(known, memory_order_acquire))
        atomic_store(known, name_intern(call->symbol));
    return atomic_load_explicit(known, memory_order_acquire);
}

static known_work *work_of(caller *self, const call_facts *facts, gpu_op op) {
    if (op == OP_GRAPH)
        return caller_graph(self, pointer_in(facts->shape.handle));
    return op == OP_KERNEL && !facts->symbol ? caller_kernel(self, facts->function) : NULL;
}

/* CUPTI tells how a traced launch fares. For any other, markers and events must. */
static uint32_t follow_work(caller *self, known_work *work, bool is_graph, uint64_t tick) {
    uint32_t flags = 0;
    if (atomic_load_explicit(&traces_launches, memory_order_relaxed)) {
        work->samples = UINT8_MAX;
    } else if (self->stream) {
        if (stream_needs_marker(self->stream, work, is_graph, tick) &&
            stream_mark(self, self->stream, tick))
            flags = LOGGED_MARKED;
        self->sample = event_timing_choose(self->stream, work, tick);
    }
    work->launches += work->launches < UINT8_MAX;
    work->is_routine = !is_graph && !work->is_collective &&
                       work->launches >= LAUNCHES_UNTIL_FAMILIAR &&
                       work->samples >= SAMPLES_OF_NEW_WORK;
    return flags | (self->sample ? LOGGED_SAMPLED : 0);
}

static void write_call(caller *self, const call_facts *facts, gpu_op op) {
    const driver_call *call = facts->call;
    self->stream = stream_for(self, facts->context, facts->stream);
    gpu_place place = stream_place(self->stream);
    place.op = op;
    if (call->op > OP_SYNC_STREAM && call->op <= OP_OTHER)
        place.stream = NO_STREAM;
    known_work *work = work_of(self, facts, op);
    name_id name = op != OP_KERNEL ? NAME_NONE : work ? work->name : name_intern(facts->symbol);
    name_id function = function_name(call), stack = op <= OP_GRAPH ? stack_here() : NAME_NONE;
    self->in_call = op <= OP_OTHER;
    self->in_launch = is_launch(op);
    caller_count(self, COUNT_LOGGED);

    ring *owner = ring_with_room(thread_ring, RECORD_LOGGED, sizeof(logged_record));
    if (!owner)
        return;
    logged_record *entry = ring_append(owner, RECORD_LOGGED, sizeof *entry, name);
    uint64_t tick = self->called_at = entry->call.header.tick;
    uint32_t flags = work ? follow_work(self, work, op == OP_GRAPH, tick) : 0;
    log_publish_call(owner, entry, place, function, stack, flags | (call->waits ? LOGGED_WAITS : 0),
                     facts->shape);
    if (flags & LOGGED_SAMPLED)
        event_timing_begin(self, self->sample, tick);
}

void log_before_call(caller *self, const call_facts *facts) {
    const driver_call *call = facts->call;
    if (call->role == ROLE_BEGIN_CAPTURE)
        captures_announce();
    if (call->role != ROLE_CALL && call->role != ROLE_ORDER)
        return;
    bool queues = is_launch(call->op) || call->role == ROLE_ORDER;
    if (queues && (self->is_captured = is_captured(facts->stream)))
        return;
    if (is_launch(call->op) && call->op != OP_GRAPH)
        caller_count(self, call->op == OP_KERNEL ? COUNT_KERNELS : COUNT_TRANSFERS);
    if (!atomic_load_explicit(&probe.epoch, memory_order_relaxed))
        return;
    if (!queues || atomic_load_explicit(&logs_launches, memory_order_acquire))
        write_call(self, facts, call->op);
    else if (call->blocks)
        write_call(self, facts, OP_OTHER);
}

static name_id report_fault(CUresult result) {
    const char *name = NULL;
    if (!atomic_load(&probe.epoch) || atomic_exchange(&fault_reported, true))
        return NAME_NONE;
    tracing_after_fault();
    cuda.cuGetErrorName(result, &name);
    return name_intern(name ? name : "an unknown error");
}

void log_forget_fault(void) {
    atomic_store(&fault_reported, false);
}

static void note_progress(caller *self, const driver_call *call, uint64_t returned_at) {
    bool waited = call->waits || (call->op >= OP_SYNC_STREAM && call->op <= OP_SYNC_EVENT);
    self->has_waited = waited;
    if (!self->stream)
        return;
    if (call->waits || call->op == OP_SYNC_STREAM || call->op == OP_SYNC_DEVICE)
        stream_note_wait(self->stream, call->waits ? returned_at : self->called_at);
    else if (self->in_launch && !atomic_load_explicit(&traces_launches, memory_order_relaxed))
        atomic_store_explicit(&self->stream->last_return, returned_at, memory_order_relaxed);
}

static void follow_role(const driver_call *call, CUresult result) {
    if (call->role == ROLE_BEGIN_CAPTURE || call->role == ROLE_END_CAPTURE)
        captures_count(call->role == ROLE_BEGIN_CAPTURE, result);
    else if (call->role == ROLE_PROFILER_START || call->role == ROLE_PROFILER_STOP)
        probe_follow_profiler(call->role == ROLE_PROFILER_START);
}

void log_after_call(caller *self, const call_facts *facts, CUresult result) {
    if (self->sample)
        event_timing_end(self->sample, result == CUDA_SUCCESS);
    self->sample = NULL;
    name_id fault = result && is_fault(result) ? report_fault(result) : NAME_NONE;
    if (fault && !self->in_call) /* so that the fault has a call and a scope */
        write_call(self, facts, OP_OTHER);
    if (self->in_call) {
        uint64_t returned_at = log_write_return(fault, result);
        if (result == CUDA_SUCCESS)
            note_progress(self, facts->call, returned_at);
    } else if (self->is_captured && is_launch(facts->call->op) && result == CUDA_SUCCESS) {
        captures_note_node(facts->stream);
    }
    self->in_call = self->in_launch = self->is_captured = false;
    if (facts->call->role > ROLE_ORDER)
        follow_role(facts->call, result);
}

void log_failure(caller *self, size_t index, CUresult result) {
    log_after_call(self, &(call_facts){&driver_calls[index], .stream = CU_STREAM_LEGACY}, result);
}
