#include "recorder/descendants.h"

#include "base/kernel_file.h"

size_t list_descendants(int root, int pids[MAX_DESCENDANTS]) {
    size_t count = 1;
    pids[0] = root;
    for (size_t next = 0; next < count; next++) {
        char folder[64], children[1024];
        snprintf(folder, sizeof folder, "/proc/%d/task/%d", pids[next], pids[next]);
        kernel_file_read(folder, "children", children, sizeof children);
        const char *rest = children;
        for (int64_t child; count < MAX_DESCENDANTS && (child = next_number(&rest)) > 0;)
            pids[count++] = (int)child;
    }
    return count;
}
