/* The driver's functions that the probe hooks, and where their arguments are. */
#pragma once
#include "probe/cuda/api.h"

#pragma GCC visibility push(hidden)

/* The arguments of any hooked function. All are integers or pointers, and the upper half of a
 * 32-bit one is garbage. */
enum { MAX_ARGUMENTS = 11, MAX_DRIVER_CALLS = 256 };
typedef uintptr_t argument;

typedef enum {
    ROLE_OTHER, /* must not meet a switch of CUPTI, and may report a fault */
    ROLE_CALL,  /* a launch or a wait */
    ROLE_ORDER,
    ROLE_BEGIN_CAPTURE,
    ROLE_END_CAPTURE,
    ROLE_PROFILER_START,
    ROLE_PROFILER_STOP,
    ROLE_GET_ADDRESS,
    ROLE_UNLOAD,
    ROLE_END_STREAM,
    ROLE_BEGIN_CONTEXT,
    ROLE_END_CONTEXT,
    ROLE_END_GREEN_CONTEXT,
    ROLE_RELEASE_DEVICE,
    ROLE_GRAPH, /* `op` is a graph_call */
} call_role;

typedef enum {
    GRAPH_CALL_INSTANTIATE,
    GRAPH_CALL_UPDATE,
    GRAPH_CALL_SET_KERNEL_V1,
    GRAPH_CALL_SET_KERNEL,
    GRAPH_CALL_SET_COPY,
    GRAPH_CALL_SET_MEMSET,
    GRAPH_CALL_SET_CHILD,
    GRAPH_CALL_SET_NODE,
    GRAPH_CALL_SET_ENABLED,
    GRAPH_CALL_SET_OTHER, /* a node that is no GPU work */
    GRAPH_CALL_DESTROY,
} graph_call;

/* What the arguments from `shape_at` on say. */
typedef enum {
    SHAPE_NONE,
    SHAPE_FUNCTION,
    SHAPE_GRID,   /* a function, its grid, its block and its shared memory */
    SHAPE_CONFIG, /* a CUlaunchConfig, which has the stream too, and a function */
    SHAPE_HANDLE,
    SHAPE_CONTEXT,
    SHAPE_LINE, /* a number of elements */
    SHAPE_AREA, /* a width in elements, and a height */
    SHAPE_COPY_2D,
    SHAPE_COPY_3D,
    SHAPE_COPY_3D_PEER,
    SHAPE_PITCHED,  /* of an allocation */
    SHAPE_EXISTING, /* memory that the job already has */
} shape_layout;

/* Where a call's stream is among CUPTI's parameters, when not at an offset. */
enum { DEFAULT_STREAM = -1, STREAM_IN_CONFIG = -2 };

typedef struct {
    const char *symbol;
    uint16_t callback; /* CUPTI's id for it; 0: no callback is needed */
    int16_t stream_offset;
    uint8_t role, op;
    bool per_thread;   /* its NULL stream is the thread's own */
    bool blocks;       /* it can wait for the GPU, so it is watched even while tracing is paused */
    bool waits;        /* a copy that has always finished when it returns */
    uint8_t stream_at; /* 1 + the place of the argument; 0: none */
    uint8_t shape, shape_at, element_bytes, direction;
    bool has_memory;
    uint8_t memory_action, memory;
} driver_call;

/* The first rows: what nearly all launches go through, and the look-ups that libraries make for
 * each. */
enum { LAUNCH, LAUNCH_PER_THREAD, LAUNCH_EX, LAUNCH_EX_PER_THREAD, FIRST_LOOK_UP };
enum { USUAL_CALLS = FIRST_LOOK_UP + 6 };

extern const driver_call driver_calls[];
extern const size_t driver_call_count;

/* A call as the launch log needs it. */
typedef struct {
    const driver_call *call;
    CUstream stream;   /* never NULL */
    CUcontext context; /* only if the call names one */
    CUfunction function;
    const char *symbol; /* in place of that */
    launch_shape shape;
} call_facts;

static inline void *pointer_in(argument value) {
    return (void *)value; // NOLINT(performance-no-int-to-ptr): it was one
}

static inline CUstream stream_meant(const driver_call *call, CUstream given) {
    return given ? given : call->per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
}

call_facts facts_of_arguments(const driver_call *call, const argument *arguments);
call_facts facts_of_callback(const driver_call *call, const CUpti_CallbackData *data);

/* Of a CUlaunchConfig, or of any version of a kernel node's parameters. */
#define KERNEL_SHAPE(of)                                                                \
    shape_of_grid((const argument[]){0, (of)->gridDimX, (of)->gridDimY, (of)->gridDimZ, \
                                     (of)->blockDimX, (of)->blockDimY, (of)->blockDimZ, \
                                     (of)->sharedMemBytes})

/* From the arguments of cuLaunchKernel. */
static inline launch_shape shape_of_grid(const argument *at) {
    return (launch_shape){.kernel = {{(uint32_t)at[1], (uint32_t)at[2], (uint32_t)at[3]},
                                     {(uint16_t)at[4], (uint16_t)at[5], (uint16_t)at[6]},
                                     (uint32_t)at[7]}};
}

launch_shape shape_of_copy(const CUDA_MEMCPY3D *copy);

#pragma GCC visibility pop
