#include "probe/backend.h"

#include "probe/annotate.h"

extern const gpu_backend cuda_backend, rocm_backend;

const gpu_backend *const gpu_backends[] = {
#ifdef GPUTAPE_HAVE_CUDA
    &cuda_backend,
#endif
#ifdef GPUTAPE_HAVE_ROCPROFILER
    &rocm_backend,
#endif

    NULL,
};

bool backend_may_trace(backend_choice vendor) {
    static _Atomic backend_choice first = BACKEND_AUTO;
    static _Atomic bool told;
    if (!probe_channel() || !settings_allow(&atomic_load(&probe.session)->chosen, vendor))
        return false;
    if (vendor == BACKEND_ROCM && atomic_load(&probe.session)->chosen.pc.on && !first)
        probe_note("no PC samples: gputape takes them only from NVIDIA GPUs");
    backend_choice found = BACKEND_AUTO;
    if (atomic_compare_exchange_strong(&first, &found, vendor) || found == vendor)
        return true;
    if (!atomic_exchange(&told, true))
        probe_note("this process uses both CUDA and ROCm, and only %s, which came first, is "
                   "recorded; --backend chooses",
                   found == BACKEND_CUDA ? "CUDA" : "ROCm");
    return false;
}

void probe_set_capturing(bool capturing) {
    control *joined = atomic_load(&probe.session);
    if (joined && capturing)
        session_note_event(joined, EVENT_CAPTURE);
    atomic_store(&probe.muted, !capturing);
    FOR_EACH_BACKEND(backend)
        (*backend)->follow_capture();
}

void probe_follow_profiler(bool started) {
    if (atomic_load(&probe.epoch) && atomic_load(&probe.session)->chosen.capture_range)
        probe_set_capturing(started);
}
