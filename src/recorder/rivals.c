#include "recorder/rivals.h"

#include "base/kernel_file.h"
#include "recorder/descendants.h"
#include "rings/environment.h"
#include <stdlib.h>
#include <string.h>

static const char *rival_named(int pid) {
    char folder[32], name[32];
    snprintf(folder, sizeof folder, "/proc/%d", pid);
    kernel_file_read(folder, "comm", name, sizeof name);
    return !strcmp(name, "nsys\n") ? "nsys" : !strcmp(name, "ncu\n") ? "ncu" : NULL;
}

const char *find_rival_profiler(int root) {
    const char *injected = other_tool_in(CUDA_INJECTION_VARIABLE);
    if (injected)
        return getenv(NSYS_VARIABLE) ? "nsys" : injected;
    int pids[MAX_DESCENDANTS];
    const char *rival = NULL;
    for (size_t i = 0, count = list_descendants(root, pids); i < count && !rival; i++)
        rival = rival_named(pids[i]);
    return rival;
}
