#include "probe/capture.h"

#include "gputape/gputape.h"
#include "probe/backend.h"
#include <dlfcn.h>
#include <errno.h>
#include <link.h>

static _Atomic int32_t open_captures, open_samplings;

/* Repeats until the count stands still, so that of racing threads the last one wins. */
static void follow(_Atomic int32_t *count, void (*apply)(bool open)) {
    bool open = false;
    int error = errno;
    do {
        open = atomic_load(count) > 0;
        apply(open);
    } while (open != (atomic_load(count) > 0));
    errno = error;
}

static int count_loads(struct dl_phdr_info *file, size_t size, void *loads) {
    (void)size;
    *(uint64_t *)loads = file->dlpi_adds;
    return 1;
}

/* For a library that is not loaded, dlopen searches the disk: ask again only after another load. */
static void *loaded_driver(void) {
    static _Atomic uint64_t absent_at;
    uint64_t loads = 0;
    dl_iterate_phdr(count_loads, &loads);
    void *driver = loads == absent_at ? NULL : dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!driver)
        absent_at = loads;
    return driver;
}

/* Nsight's capture range follows these calls. They never load the driver or create a context. */
static void tell_cuda_profilers(bool capturing) {
    void *driver = loaded_driver();
    if (!driver)
        return;
    int (*get_context)(void **) = dlsym(driver, "cuCtxGetCurrent");
    int (*change)(void) = dlsym(driver, capturing ? "cuProfilerStart" : "cuProfilerStop");
    void *context = NULL;
    if (get_context && change && get_context(&context) == 0 && context)
        change();
    dlclose(driver);
}

static void apply_capture(bool open) {
    if (gputape_is_recording())
        probe_set_capturing(open);
    tell_cuda_profilers(open);
}

static void apply_sampling(bool open) {
    channel *shared = probe_channel();
    if (shared && atomic_exchange(&shared->sampling_holds, open) != open &&
        atomic_load(&probe.session)->chosen.sample_in_scopes)
        session_ring(atomic_load(&probe.session));
}

void gputape_capture_start(void) {
    if (atomic_fetch_add(&open_captures, 1) == 0)
        follow(&open_captures, apply_capture);
}

void gputape_capture_stop(void) {
    int32_t open = count_down(&open_captures);
    if (open == 0 && gputape_is_recording() && atomic_load(&probe.muted))
        probe_count(MISUSED_STOP_WITHOUT_START, 1);
    if (open <= 1)
        follow(&open_captures, apply_capture);
}

void gputape_sampling_start(void) {
    atomic_fetch_add(&open_samplings, 1);
    follow(&open_samplings, apply_sampling);
}

void gputape_sampling_stop(void) {
    if (count_down(&open_samplings) == 0)
        probe_count(MISUSED_STOP_WITHOUT_START, 1);
    follow(&open_samplings, apply_sampling);
}

void capture_on_init(void) {
    if (atomic_load(&open_captures))
        probe_set_capturing(true);
    follow(&open_samplings, apply_sampling);
}
