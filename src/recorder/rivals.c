#include "recorder/rivals.h"

#include "base/kernel_file.h"
#include "base/memory.h"
#include "rings/environment.h"
#include <string.h>

enum { MAX_VISITS = 256 };

static const char *rival_named(int pid) {
    char folder[32], name[32];
    snprintf(folder, sizeof folder, "/proc/%d", pid);
    kernel_file_read(folder, "comm", name, sizeof name);
    return !strcmp(name, "nsys\n") ? "nsys" : !strcmp(name, "ncu\n") ? "ncu" : NULL;
}

const char *find_rival_profiler(int root) {
    const char *injected = other_tool_in(CUDA_INJECTION_VARIABLE);
    if (injected)
        return getenv("NSYS_PROFILING_SESSION_ID") ? "nsys" : injected;
    int pids[MAX_VISITS] = {root};
    for (size_t next = 0, count = 1; next < count; next++) {
        const char *rival = rival_named(pids[next]);
        if (rival)
            return rival;
        char folder[64], children[1024];
        snprintf(folder, sizeof folder, "/proc/%d/task/%d", pids[next], pids[next]);
        kernel_file_read(folder, "children", children, sizeof children);
        const char *rest = children;
        for (int64_t child; count < MAX_VISITS && (child = next_number(&rest)) > 0;)
            pids[count++] = (int)child;
    }
    return NULL;
}
