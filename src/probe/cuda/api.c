#include "probe/cuda/api.h"

#include "base/cupti_locate.h"
#include <dlfcn.h>

enum { OLDEST_DRIVER = 12000, NEWER_DRIVER = 12050, OLDEST_CUPTI_API = 18 /* CUDA 12.0 */ };

READ_AT_EACH_LAUNCH cuda_functions cuda;
static void *_Atomic driver_library;
static void *cupti_library;
static int driver_version;
static bool is_newer_driver;

#define RESOLVE(name)                         \
    if (!(cuda.name = dlsym(library, #name))) \
        missing = #name;

bool driver_load(failure *why) {
    if (driver_library)
        return true;
    const char *missing = NULL;
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return fail(why, "the process has not loaded the NVIDIA driver");
    DRIVER_FUNCTIONS(RESOLVE)
    if (missing || cuda.cuDriverGetVersion(&driver_version) != CUDA_SUCCESS ||
        driver_version < OLDEST_DRIVER)
        return fail(why, "the NVIDIA driver is older than CUDA 12: upgrade it to 525 or newer");
    NEWER_DRIVER_FUNCTIONS(RESOLVE)
    is_newer_driver = !missing && driver_version >= NEWER_DRIVER;
    driver_library = library;
    return true;
}

void *driver_function(const char *name) {
    return dlsym(driver_library, name);
}

bool driver_can_do_without_cupti(void) {
    return is_newer_driver;
}

bool cupti_load(failure *why) {
    const char *missing = NULL;
    void *library = cupti_library = cupti_open(driver_version, why);
    if (!library)
        return false;
    CUPTI_FUNCTIONS(RESOLVE)
    cuda.cuptiSubscribe_v2 = dlsym(library, "cuptiSubscribe_v2");
    uint32_t version = 0;
    if (missing || cuda.cuptiGetVersion(&version) != CUPTI_SUCCESS || version < OLDEST_CUPTI_API)
        return fail(why,
                    "this process's CUPTI is older than CUDA 12: build the job for a newer CUDA");
    return true;
}

void *cupti_function(const char *name) {
    return cupti_library ? dlsym(cupti_library, name) : NULL;
}

void *cupti_handle(void) {
    return cupti_library;
}

const char *cupti_result_text(CUptiResult result) {
    const char *text = NULL;
    cuda.cuptiGetResultString(result, &text);
    return text ? text : "an unknown CUPTI error";
}
