/* A GPU vendor's tracing, as the rest of the probe sees it. */
#pragma once
#include "probe/probe.h"

typedef struct {
    /* Starts tracing if this process has loaded the vendor's driver. Harmless if repeated. */
    void (*start)(void);
    /* Passes on all work that has finished; with `last`, also gives up on the rest and stops. */
    void (*flush)(bool last);
    /* Follows a change of the capture range at once. */
    void (*follow_capture)(void);
    /* A forked child cannot use the parent's GPU state. */
    void (*after_fork)(void);
    /* The stream's id in records, or NO_STREAM. */
    int32_t (*stream_id)(void *stream);
    /* Puts the device in the channel's table; false if there is no such device. */
    bool (*describe_device)(int ordinal);
    /* NULL without PC sampling. Waits for the GPU, and takes all samples so far. */
    bool (*settle_samples)(failure *why);
} gpu_backend;

/* Those that this build has; NULL ends the list. */
extern const gpu_backend *const gpu_backends[];

#define FOR_EACH_BACKEND(backend) \
    for (const gpu_backend *const *backend = gpu_backends; *backend; backend++)

/* Whether the recording wants this vendor traced. A process's ledger has room for one vendor: the
 * first that asks. */
bool backend_may_trace(backend_choice vendor);

/* Starts or stops the capture range for annotations and GPU work alike. */
void probe_set_capturing(bool capturing);
/* The same for a vendor's own start and stop calls, which count only with --capture-range. */
void probe_follow_profiler(bool started);
