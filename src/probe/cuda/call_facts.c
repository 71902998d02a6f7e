/* Reads a call's arguments by its row of the table. */
#include "probe/cuda/call_table.h"

static copy_direction direction_between(CUmemorytype from, CUmemorytype to) {
    if (from == CU_MEMORYTYPE_UNIFIED || to == CU_MEMORYTYPE_UNIFIED)
        return COPY_UNKNOWN;
    if (from == CU_MEMORYTYPE_HOST)
        return to == CU_MEMORYTYPE_HOST ? COPY_HOST_TO_HOST : COPY_HOST_TO_DEVICE;
    return to == CU_MEMORYTYPE_HOST ? COPY_DEVICE_TO_HOST : COPY_DEVICE_TO_DEVICE;
}

#define BLOCK_COPY(copy, depth)                                                          \
    (launch_shape) {                                                                     \
        .transfer = {                                                                    \
            .bytes = (copy)->WidthInBytes * (copy)->Height * (depth),                    \
            .direction = direction_between((copy)->srcMemoryType, (copy)->dstMemoryType) \
        }                                                                                \
    }

launch_shape shape_of_copy(const CUDA_MEMCPY3D *copy) {
    return BLOCK_COPY(copy, copy->Depth);
}

static void read_config(call_facts *facts, const CUlaunchConfig *config) {
    facts->stream = config->hStream;
    facts->shape = KERNEL_SHAPE(config);
}

call_facts facts_of_arguments(const driver_call *call, const argument *arguments) {
    call_facts facts = {call, .stream = call->stream_at ? pointer_in(arguments[call->stream_at - 1])
                                                        : NULL};
    const argument *at = arguments + call->shape_at;
    void *first = pointer_in(*at);
    switch (first ? call->shape : SHAPE_NONE) {
    case SHAPE_GRID:
        facts.shape = shape_of_grid(at);
        __attribute__((fallthrough));
    case SHAPE_FUNCTION:
        facts.function = first;
        break;
    case SHAPE_CONFIG:
        read_config(&facts, first);
        facts.function = pointer_in(at[1]);
        break;
    case SHAPE_HANDLE:
        facts.shape.handle = *at;
        break;
    case SHAPE_CONTEXT:
        facts.context = first;
        break;
    case SHAPE_LINE:
    case SHAPE_AREA:
        facts.shape.transfer.bytes =
            *at * call->element_bytes * (call->shape == SHAPE_AREA ? at[1] : 1);
        facts.shape.transfer.direction = call->direction;
        break;
    case SHAPE_COPY_2D:
        facts.shape = BLOCK_COPY((const CUDA_MEMCPY2D *)first, 1);
        break;
    case SHAPE_COPY_3D:
        facts.shape = shape_of_copy(first);
        break;
    case SHAPE_COPY_3D_PEER:
        facts.shape = BLOCK_COPY((const CUDA_MEMCPY3D_PEER *)first,
                                 ((const CUDA_MEMCPY3D_PEER *)first)->Depth);
        break;
    default:
        break;
    }
    facts.stream = stream_meant(call, facts.stream);
    return facts;
}

/* Such a launch is traced, so its timing will bring its shape. */
call_facts facts_of_callback(const driver_call *call, const CUpti_CallbackData *data) {
    call_facts facts = {call, .symbol = call->op == OP_KERNEL ? data->symbolName : NULL};
    const void *parameters = data->functionParams;
    if (call->stream_offset >= 0)
        facts.stream = *(const CUstream *)((const char *)parameters + call->stream_offset);
    else if (call->stream_offset == STREAM_IN_CONFIG &&
             ((const cuLaunchKernelEx_params *)parameters)->config)
        read_config(&facts, ((const cuLaunchKernelEx_params *)parameters)->config);
    if (call->shape == SHAPE_CONTEXT)
        facts.context = ((const cuCtxSynchronize_v2_params *)parameters)->ctx;
    facts.stream = stream_meant(call, facts.stream);
    return facts;
}
