#include "probe/cuda/hooks.h"

#include "probe/cuda/allocations.h"
#include "probe/cuda/gate.h"
#include "probe/cuda/graph_updates.h"
#include "probe/cuda/graphs.h"
#include "probe/cuda/routine_launch.h"
#include "probe/cuda/tracing.h"
#include "probe/cuda/windows.h"

/* One signature serves all: on x86-64 and aarch64 the caller cleans up, so passing on more
 * arguments than a function has does no harm. */
#define PARAMETERS                                                                             \
    argument a0, argument a1, argument a2, argument a3, argument a4, argument a5, argument a6, \
        argument a7, argument a8, argument a9, argument a10
typedef CUresult any_function(PARAMETERS);

READ_AT_EACH_LAUNCH static any_function *originals[MAX_DRIVER_CALLS];
static any_function *hook_for(size_t index);
static bool is_forked;

#define ARGUMENTS a0, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10

static inline CUresult pass_on(size_t index, const argument *a) {
    return originals[index](a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10]);
}

/* The driver hands out the addresses that it exports. */
static CUresult get_address(size_t index, const argument *arguments) {
    CUresult result = pass_on(index, arguments);
    any_function **found = pointer_in(arguments[1]);
    for (size_t i = 0; result == CUDA_SUCCESS && *found && i < driver_call_count; i++)
        if (*found == originals[i])
            *found = hook_for(i);
    return result;
}

static void end_context(void *handle, bool is_green) {
    CUcontext context = is_green ? NULL : handle;
    contexts_lock();
    if (is_green && cuda.cuCtxFromGreenCtx)
        cuda.cuCtxFromGreenCtx(&context, handle);
    context_ended(context);
    contexts_unlock();
}

/* Until it returns, nobody knows whether the context has ended. */
static CUresult release_device(size_t index, const argument *arguments) {
    contexts_lock();
    own_calls--;
    CUresult result = pass_on(index, arguments);
    own_calls++;
    contexts_check_device((CUdevice)arguments[0]);
    contexts_unlock();
    return result;
}

static CUresult call_with_bookkeeping(caller *self, size_t index, const argument *arguments) {
    const driver_call *call = &driver_calls[index];
    if (call->has_memory)
        allocations_before_call(call, arguments);
    if (call->role == ROLE_END_STREAM)
        stream_end(pointer_in(arguments[0]));
    if (call->role == ROLE_END_CONTEXT || call->role == ROLE_END_GREEN_CONTEXT)
        end_context(pointer_in(arguments[0]), call->role == ROLE_END_GREEN_CONTEXT);
    CUresult result = call->role == ROLE_RELEASE_DEVICE ? release_device(index, arguments)
                                                        : pass_on(index, arguments);
    if (call->has_memory)
        allocations_after_call(call, arguments, result);
    if (call->role == ROLE_UNLOAD)
        callers_forget_handles();
    if (call->role == ROLE_BEGIN_CONTEXT)
        tracing_driver_is_ready();
    if (call->role == ROLE_GRAPH && result == CUDA_SUCCESS)
        graphs_follow_call(self, call->op, arguments);
    return result;
}

static inline CUresult call_unlogged(caller *self, size_t index, const argument *arguments) {
    CUresult result = pass_on(index, arguments);
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY)
        log_failure(self, index, result);
    gate_leave(self);
    return result;
}

__attribute__((noinline, hot)) static CUresult on_call(size_t index, const argument *arguments) {
    const driver_call *call = &driver_calls[index];
    if (call->role == ROLE_GET_ADDRESS)
        return get_address(index, arguments);
    caller *self = is_forked || own_calls ? NULL : this_caller();
    if (!self || atomic_load_explicit(&self->in_hook, memory_order_relaxed))
        return pass_on(index, arguments);
    /* A job that changes its graph before each launch has no other moment for a switch. */
    if ((call->role == ROLE_CALL && call->op <= OP_GRAPH) || call->role == ROLE_GRAPH)
        windows_before_launch(self);

    gate_enter(self);
    if (call->role == ROLE_OTHER && !call->has_memory)
        return call_unlogged(self, index, arguments);
    call_facts facts = facts_of_arguments(call, arguments);
    log_before_call(self, &facts);
    CUresult result = call->role <= ROLE_ORDER && !call->has_memory
                          ? pass_on(index, arguments)
                          : call_with_bookkeeping(self, index, arguments);
    if (call->role == ROLE_CALL && call->op == OP_GRAPH && !result && !self->is_captured)
        graph_update_settled(facts.shape.handle);
    log_after_call(self, &facts, result);
    gate_leave(self);
    return result;
}

// clang-format off
#define SIXTEEN(EACH, high) \
    EACH(high##0) EACH(high##1) EACH(high##2) EACH(high##3) EACH(high##4) EACH(high##5) \
    EACH(high##6) EACH(high##7) EACH(high##8) EACH(high##9) EACH(high##A) EACH(high##B) \
    EACH(high##C) EACH(high##D) EACH(high##E) EACH(high##F)
#define ALL_HOOKS(EACH) \
    SIXTEEN(EACH, 0x0) SIXTEEN(EACH, 0x1) SIXTEEN(EACH, 0x2) SIXTEEN(EACH, 0x3) \
    SIXTEEN(EACH, 0x4) SIXTEEN(EACH, 0x5) SIXTEEN(EACH, 0x6) SIXTEEN(EACH, 0x7) \
    SIXTEEN(EACH, 0x8) SIXTEEN(EACH, 0x9) SIXTEEN(EACH, 0xA) SIXTEEN(EACH, 0xB) \
    SIXTEEN(EACH, 0xC) SIXTEEN(EACH, 0xD) SIXTEEN(EACH, 0xE) SIXTEEN(EACH, 0xF)
#define DEFINE_HOOK(index) \
    __attribute__((noinline)) static CUresult hook_##index(PARAMETERS) { \
        return on_call(index, (const argument[]){ARGUMENTS}); \
    }
#define NAME_HOOK(index) hook_##index,
ALL_HOOKS(DEFINE_HOOK)
static any_function *const hooks[MAX_DRIVER_CALLS] = {ALL_HOOKS(NAME_HOOK)};
// clang-format on

static inline __attribute__((always_inline)) CUresult on_launch(size_t index, PARAMETERS) {
    bool has_config = index >= LAUNCH_EX;
    const CUlaunchConfig *config = pointer_in(a0);
    if (has_config && !config)
        return hooks[index](ARGUMENTS);
    CUstream stream = has_config ? config->hStream : pointer_in(a8);
    if (!stream)
        stream = index == LAUNCH || index == LAUNCH_EX ? CU_STREAM_LEGACY : CU_STREAM_PER_THREAD;
    caller *self = routine_launch_begin(index, pointer_in(has_config ? a1 : a0), stream,
                                        has_config ? KERNEL_SHAPE(config)
                                                   : shape_of_grid((const argument[]){ARGUMENTS}));
    if (!self)
        return hooks[index](ARGUMENTS);
    CUresult result = originals[index](ARGUMENTS);
    routine_launch_end(self, index, result);
    return result;
}

#define DEFINE_LAUNCH_HOOK(index)                                   \
    __attribute__((hot)) static CUresult hook_##index(PARAMETERS) { \
        return on_launch(index, ARGUMENTS);                         \
    }
#define USUAL_HOOKS(EACH) \
    EACH(LAUNCH) EACH(LAUNCH_PER_THREAD) EACH(LAUNCH_EX) EACH(LAUNCH_EX_PER_THREAD)
USUAL_HOOKS(DEFINE_LAUNCH_HOOK)

/* Only CUPTI's going away could harm a look-up, so without CUPTI there is nothing to do. Their
 * arguments are all in registers, which makes this a jump. */
#define FEW_PARAMETERS argument a0, argument a1, argument a2, argument a3, argument a4, argument a5
#define DEFINE_LOOK_UP_HOOK(place)                                              \
    __attribute__((hot)) static CUresult look_up_hook_##place(FEW_PARAMETERS) { \
        void *next = (subscriber ? hooks : originals)[FIRST_LOOK_UP + (place)]; \
        return ((CUresult(*)(FEW_PARAMETERS))next)(a0, a1, a2, a3, a4, a5);     \
    }
#define NAME_LOOK_UP_HOOK(place) (any_function *)(void *)look_up_hook_##place,
#define LOOK_UP_HOOKS(EACH) EACH(0) EACH(1) EACH(2) EACH(3) EACH(4) EACH(5)
LOOK_UP_HOOKS(DEFINE_LOOK_UP_HOOK)

static any_function *hook_for(size_t index) {
    static any_function *const usual[USUAL_CALLS] = {USUAL_HOOKS(NAME_HOOK)
                                                         LOOK_UP_HOOKS(NAME_LOOK_UP_HOOK)};
    return index < USUAL_CALLS ? usual[index] : hooks[index];
}

size_t hooks_list(redirection *list) {
    for (size_t i = 0; i < driver_call_count; i++) {
        originals[i] = (any_function *)driver_function(driver_calls[i].symbol);
        list[i] = (redirection){originals[i], hook_for(i)};
    }
    return driver_call_count;
}

/* A child that was forked before CUDA started may use it, and installs hooks of its own. */
void hooks_after_fork(void) {
    is_forked = originals[LAUNCH] != NULL;
    logs_launches = false;
}
