#include "base/rocm.h"

#include "base/preload.h"
#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FUNCTION_BITS = 7 };

static const char *rocm_root(void) {
    const char *chosen = secure_getenv("ROCM_PATH");
    return chosen && *chosen ? chosen : "/opt/rocm";
}

bool rocm_has_sdk(char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s/lib/" ROCM_SDK_LIBRARY, rocm_root());
    return access(path, R_OK) == 0;
}

bool rocm_is_present(void) {
    char path[PATH_MAX];
    return access("/dev/kfd", F_OK) == 0 || (secure_getenv("ROCM_PATH") && rocm_has_sdk(path));
}

bool rocm_is_alone(void) {
    return rocm_is_present() && access("/dev/nvidiactl", F_OK) != 0;
}

bool rocm_tool_path(const char *probe_library, char path[PATH_MAX]) {
    int folder = (int)(basename(probe_library) - probe_library);
    snprintf(path, PATH_MAX, "%.*s" ROCM_TOOL_LIBRARY, folder, probe_library);
    return access(path, R_OK) == 0;
}

bool rocm_preload(const char *probe_library) {
    char path[PATH_MAX];
    return rocm_tool_path(probe_library, path) && preload(path);
}

void *rocm_open(const char *name) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/lib/%s", rocm_root(), name);
    return dlopen(access(path, F_OK) == 0 ? path : name, RTLD_LAZY | RTLD_LOCAL);
}

/* As rocminfo spells it. But partitions may share their GPU's id, and some GPUs have none. */
void rocm_spell_uuid(char *text, size_t size, uint64_t unique_id, uint32_t domain,
                     uint32_t location) {
    char host[HOST_NAME_MAX + 1] = "";
    if (!unique_id) {
        gethostname(host, sizeof host - 1);
        snprintf(text, size, "GPU-%04x:%02x:%02x.%u-%.24s", domain & 0xFFFF, location >> 8 & 0xFF,
                 location >> 3 & 0x1F, location & FUNCTION_BITS, host);
    } else if (location & FUNCTION_BITS) {
        snprintf(text, size, "GPU-%016" PRIx64 ".%u", unique_id, location & FUNCTION_BITS);
    } else {
        snprintf(text, size, "GPU-%016" PRIx64, unique_id);
    }
}
