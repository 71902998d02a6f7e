#include "tape/operations.h"

#include "base/memory.h"
#include <string.h>

const char *tape_operation_name(int64_t operation) {
    static const char *const names[TAPE_OPERATION_COUNT] = {
        "other",      "all_reduce", "all_gather", "reduce_scatter", "broadcast", "reduce",
        "all_to_all", "gather",     "scatter",    "send",           "recv",      "barrier"};
    return names[operation > 0 && operation < TAPE_OPERATION_COUNT ? operation : 0];
}

bool is_communication_kernel(const char *name) {
    static const char *const marks[] = {"ncclDevKernel", "ncclKernel", "ncclSym",
                                        "rccl_main_kernel", "mscclKernel"};
    if (!strstr(name, "ccl")) /* which all of them hold */
        return false;
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (strstr(name, marks[i]))
            return true;
    return false;
}
