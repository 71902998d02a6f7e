/* How the CUDA backend is reached: by the driver, and by the rest of the probe. */
#include "probe/backend.h"

#include "gputape/gputape.h"
#include "probe/cuda/calls.h"
#include "probe/cuda/places.h"
#include "probe/cuda/sampling.h"
#include "probe/cuda/tracing.h"
#include "probe/membership.h"
#include <errno.h>

#define FLUSH_PATIENCE (2 * SECOND)

/* The driver calls this from cuInit, in the library that CUDA_INJECTION64_PATH names. */
GPUTAPE_API int InitializeInjection(void) {
    int (*first_copy)(void) = first_copy_function("InitializeInjection");
    if (first_copy)
        return first_copy();
    int error = errno;
    tracing_start();
    errno = error;
    return 1;
}

static bool driver_is_initialized(CUcontext *context) {
    return driver_load() && cuda.cuCtxGetCurrent(context) == CUDA_SUCCESS;
}

/* Before cuInit it waits for the injection, so that the job can still fork and then use CUDA. */
static void start(void) {
    CUcontext context = NULL;
    if (!other_tool_in(CUDA_INJECTION_VARIABLE) && driver_is_initialized(&context)) {
        tracing_driver_is_ready();
        tracing_start();
    }
}

static void flush(bool last) {
    tracing_flush(FLUSH_PATIENCE, last);
}

static int32_t stream_id(void *stream) {
    CUcontext context = NULL;
    if (!subscriber || cuda.cuCtxGetCurrent(&context) != CUDA_SUCCESS)
        return NO_STREAM;
    return place_of(context, stream).stream;
}

static bool describe_device(int ordinal) {
    return subscriber && device_index((uint32_t)ordinal) != NO_DEVICE;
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
