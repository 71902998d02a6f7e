/* Memory is written as taken when the call returns, and as given back before the call begins. So
 * the records' times order them rightly even when another thread gets the same address at once.
 *
 * The driver is assumed not to give a handle of cuMemCreate out again while its memory is still
 * mapped. */
#include "probe/cuda/allocations.h"

#include "probe/annotate.h"
#include "probe/cuda/captures.h"
#include "probe/cuda/contexts.h"
#include "probe/cuda/places.h"
#include "probe/ring.h"
#include "probe/stacks/stacks.h"

/* The places of arguments. All calls begin with an address or a handle, or a pointer to one. */
enum { KEY, BYTES };
enum { PITCH = 1, PITCHED_WIDTH, PITCHED_HEIGHT };
enum { CREATE_PROPERTIES = 2, MAPPED_HANDLE = 3 };

static bool are_recorded(void) {
    if (!atomic_load(&probe.epoch))
        return false;
    const settings *chosen = &atomic_load(&probe.session)->chosen;
    return chosen->allocations || !chosen->traces_all;
}

/* In a capture the call only makes a node. The graph takes the memory each time it runs. */
static bool makes_a_node(const driver_call *call, const argument *arguments) {
    static _Atomic bool told;
    if (!call->stream_at || !is_captured(facts_of_arguments(call, arguments).stream))
        return false;
    if (atomic_load(&probe.session)->chosen.allocations && !atomic_exchange(&told, true))
        probe_note("memory that the nodes of CUDA graphs take and free is not counted");
    return true;
}

/* cuMemCreate names the place itself, and its memory outlives any context. */
static void locate(memory_record *made, const argument *arguments) {
    if (made->memory == MEMORY_IS_VIRTUAL) {
        const CUmemAllocationProp *wanted = pointer_in(arguments[CREATE_PROPERTIES]);
        made->on_host = wanted && wanted->location.type != CU_MEM_LOCATION_TYPE_DEVICE;
        made->device =
            wanted && !made->on_host ? device_index((uint32_t)wanted->location.id) : NO_DEVICE;
        return;
    }
    CUcontext current = NULL;
    contexts_lock();
    cuda.cuCtxGetCurrent(&current);
    const context_log *context = context_for(current);
    made->device = context ? device_index((uint32_t)context->device) : NO_DEVICE;
    contexts_unlock();
    made->context = made->memory == MEMORY_IS_ASYNC ? 0 : (uintptr_t)current;
}

static bool gives_back(const driver_call *call) {
    return call->memory_action == MEMORY_RELEASE || call->memory_action == MEMORY_UNMAP;
}

void allocations_before_call(const driver_call *call, const argument *arguments) {
    if (!gives_back(call) || !arguments[KEY] || !are_recorded() || makes_a_node(call, arguments))
        return;
    memory_record freed = {.key = arguments[KEY],
                           .bytes = call->memory_action == MEMORY_UNMAP ? arguments[BYTES] : 0,
                           .action = call->memory_action,
                           .memory = call->memory};
    ring_write(thread_ring, RECORD_MEMORY, NAME_NONE, &freed, sizeof freed);
}

static uint64_t bytes_asked(const driver_call *call, const argument *arguments, bool succeeded) {
    if (call->shape != SHAPE_PITCHED)
        return call->memory_action == MEMORY_RETAIN ? 0 : arguments[BYTES];
    return arguments[PITCHED_HEIGHT] *
           (succeeded ? *(const size_t *)pointer_in(arguments[PITCH]) : arguments[PITCHED_WIDTH]);
}

void allocations_after_call(const driver_call *call, const argument *arguments, CUresult result) {
    bool takes = call->memory_action == MEMORY_TAKE, succeeded = result == CUDA_SUCCESS;
    bool refused = takes && result == CUDA_ERROR_OUT_OF_MEMORY;
    if (gives_back(call) || !(succeeded || refused) || !are_recorded() ||
        makes_a_node(call, arguments))
        return;
    memory_record made = {.bytes = bytes_asked(call, arguments, succeeded),
                          .action = refused ? MEMORY_REFUSE : call->memory_action,
                          .memory = call->memory};
    if (call->shape == SHAPE_EXISTING || made.action == MEMORY_MAP)
        made.key = arguments[KEY];
    else if (succeeded)
        made.key = *(const uint64_t *)pointer_in(arguments[KEY]);
    if (succeeded && !made.key)
        return;
    if (made.action == MEMORY_MAP)
        made.handle = arguments[MAPPED_HANDLE];
    if (takes)
        locate(&made, arguments);
    ring_write(thread_ring, RECORD_MEMORY, takes ? stack_here() : NAME_NONE, &made, sizeof made);
}

void allocations_end_context(CUcontext context) {
    memory_record ended = {.context = (uintptr_t)context, .action = MEMORY_END_CONTEXT};
    if (context && are_recorded())
        ring_write(thread_ring, RECORD_MEMORY, NAME_NONE, &ended, sizeof ended);
}
