/* How the CUDA backend is reached: by the driver, and by the rest of the probe. */
#include "probe/backend.h"

#include "gputape/gputape.h"
#include "probe/cuda/gate.h"
#include "probe/cuda/places.h"
#include "probe/cuda/sampling.h"
#include "probe/cuda/streams.h"
#include "probe/cuda/tracing.h"
#include "probe/membership.h"
#include <dlfcn.h>
#include <errno.h>

#define FLUSH_PATIENCE (2 * SECOND)

static void start_next_injection(void) {
    const char *path = secure_getenv(NEXT_INJECTION_VARIABLE);
    void *library = path && *path ? dlopen(path, RTLD_LAZY) : NULL;
    int (*initialize)(void) = library ? dlsym(library, "InitializeInjection") : NULL;
    if (initialize)
        initialize();
}

/* The driver calls this from cuInit, in the library that CUDA_INJECTION64_PATH names. */
GPUTAPE_API int InitializeInjection(void) {
    int (*first_copy)(void) = first_copy_function("InitializeInjection");
    if (first_copy)
        return first_copy();
    int error = errno;
    start_next_injection();
    tracing_start();
    errno = error;
    return 1;
}

static bool driver_is_initialized(void) {
    CUcontext context = NULL;
    return driver_load(&(failure){""}) && cuda.cuCtxGetCurrent(&context) == CUDA_SUCCESS;
}

/* Before cuInit it waits for the injection, so that the job can still fork and then use CUDA. */
static void start(void) {
    if (!other_tool_in(CUDA_INJECTION_VARIABLE) && driver_is_initialized()) {
        tracing_driver_is_ready();
        tracing_start();
    }
}

static void flush(bool last) {
    tracing_flush(FLUSH_PATIENCE, last);
}

static int32_t stream_id(void *stream) {
    caller *self = tracing_is_running() ? this_caller() : NULL;
    if (!self || self->in_hook)
        return NO_STREAM;
    gate_enter(self);
    int32_t id = stream_place(stream_for(self, NULL, stream ? stream : CU_STREAM_LEGACY)).stream;
    gate_leave(self);
    return id;
}

static bool describe_device(int ordinal) {
    return tracing_is_running() && device_index((uint32_t)ordinal) != NO_DEVICE;
}

const gpu_backend cuda_backend = {
    .start = start,
    .flush = flush,
    .follow_capture = tracing_follow_capture,
    .after_fork = tracing_after_fork,
    .stream_id = stream_id,
    .describe_device = describe_device,
    .settle_samples = sampling_settle,
};
