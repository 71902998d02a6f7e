/* libgputape-rocm.so, which is preloaded into a job on a machine with AMD GPUs. ROCm's runtimes
 * offer their tables of functions to rocprofiler-register, which looks for these two symbols.
 *
 * Left to itself, that library would load rocprofiler-sdk when the first GPU binary is registered,
 * which is before PyTorch's own profiler is there to be found and locks it out for good. It would
 * also abort a job whose ROCm has no rocprofiler-sdk. So the tables pass through here.
 *
 * It is apart from the probe so that a program which only links libgputape starts none of this. */
#include "probe/rocm/entry.h"

#include "base/rocm.h"
#include "rings/environment.h"
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef int table_taker(const char *name, uint64_t version, uint64_t instance, void **tables,
                        uint64_t count);
GPUTAPE_API table_taker rocprofiler_set_api_table;

#define COMPILER_TABLE "hip_compiler"

/* rocprofiler-register makes one call at a time. */
static struct {
    uint64_t version, instance;
    void *table;
} put_off;

static void *open_beside(const void *address, const char *name) {
    Dl_info library;
    char path[PATH_MAX];
    if (!dladdr(address, &library))
        return NULL;
    int folder = (int)(basename(library.dli_fname) - library.dli_fname);
    snprintf(path, sizeof path, "%.*s%s", folder, library.dli_fname, name);
    return dlopen(path, RTLD_LAZY | RTLD_LOCAL);
}

/* NULL outside a recording. */
static void *probe_function(const char *name) {
    if (!secure_getenv(TAPE_VARIABLE))
        return NULL;
    void *probe = dlopen(GPUTAPE_SONAME, RTLD_LAZY | RTLD_NOLOAD);
    probe = probe ? probe : open_beside(&put_off, GPUTAPE_SONAME);
    return probe ? dlsym(probe, name) : NULL;
}

rocprofiler_tool_configure_result_t *rocprofiler_configure(uint32_t version,
                                                           const char *runtime_version,
                                                           uint32_t priority,
                                                           rocprofiler_client_id_t *client_id) {
    rocprofiler_configure_func_t configure = probe_function("gputape_rocm_configure_");
    return configure ? configure(version, runtime_version, priority, client_id) : NULL;
}

static table_taker *taker_in(void *library) {
    return library ? dlsym(library, "rocprofiler_set_api_table") : NULL;
}

/* Only the one that belongs to the job's ROCm: another would bring a second LLVM, which aborts. */
static table_taker *load_sdk(const void *caller) {
    const char *chosen = secure_getenv("ROCPROFILER_REGISTER_LIBRARY");
    table_taker *taker = taker_in(RTLD_NEXT);
    if (!taker)
        taker = taker_in(dlopen(ROCM_SDK_LIBRARY, RTLD_LAZY | RTLD_NOLOAD));
    if (!taker && chosen && *chosen)
        taker = taker_in(dlopen(chosen, RTLD_LAZY | RTLD_LOCAL));
    return taker ? taker : taker_in(open_beside(caller, ROCM_SDK_LIBRARY));
}

static void tell_of_absence(const void *caller) {
    Dl_info library = {0};
    __typeof__(gputape_rocm_absent_) *tell = probe_function("gputape_rocm_absent_");
    if (tell)
        tell(dladdr(caller, &library) ? library.dli_fname : "the job's HIP");
}

/* Older PyTorch profiles through roctracer, which the runtime loads beside the SDK only if told. */
static void make_way_for_roctracer(void) {
    if (dlopen("libroctracer64.so.4", RTLD_LAZY | RTLD_NOLOAD) ||
        dlopen("libroctracer64.so", RTLD_LAZY | RTLD_NOLOAD))
        setenv("HSA_TOOLS_ROCPROFILER_V1_TOOLS", "1", false);
}

/* A failure tells the runtime that there is no tool, and it goes on as it would without us. */
int rocprofiler_set_api_table(const char *name, uint64_t version, uint64_t instance, void **tables,
                              uint64_t count) {
    static table_taker *taker;
    /* A tool that starts late has all tables offered again, and the SDK takes none twice. */
    if (!taker && count == 1 && !strcmp(name, COMPILER_TABLE) &&
        (!put_off.table || put_off.table == tables[0])) {
        put_off = (__typeof__(put_off)){version, instance, tables[0]};
        return 0;
    }
    int error = errno;
    if (!taker && (taker = load_sdk(__builtin_return_address(0))) && put_off.table)
        taker(COMPILER_TABLE, put_off.version, put_off.instance, &put_off.table, 1);
    if (taker)
        make_way_for_roctracer();
    else
        tell_of_absence(__builtin_return_address(0));
    int result = taker ? taker(name, version, instance, tables, count) : ROCPROFILER_STATUS_ERROR;
    errno = error;
    return result;
}
