#include "tape/operations.h"

#include "base/memory.h"
#include <ctype.h>
#include <string.h>

const char *tape_operation_name(int64_t operation) {
    static const char *const names[TAPE_OPERATION_COUNT] = {
        "other",      "all_reduce", "all_gather", "reduce_scatter", "broadcast", "reduce",
        "all_to_all", "gather",     "scatter",    "send",           "recv",      "barrier"};
    return names[operation > 0 && operation < TAPE_OPERATION_COUNT ? operation : 0];
}

bool is_nccl_kernel(const char *name) {
    static const char *const marks[] = {"ncclDevKernel", "ncclKernel", "ncclSym",
                                        "rccl_main_kernel", "mscclKernel"};
    if (!strstr(name, "ccl")) /* which all of them hold */
        return false;
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (strstr(name, marks[i]))
            return true;
    return false;
}

/* The length of the function's own name and its namespaces: template arguments name helpers such as
 * WarpAllReduce, which stay on one GPU. */
static size_t function_length(const char *name) {
    static const char anonymous[] = "(anonymous namespace)";
    const char *at = name;
    if (strncmp(name, "_Z", 2) != 0) {
        while (!strncmp(at += strcspn(at, "<("), anonymous, strlen(anonymous)))
            at += strlen(anonymous);
        return (size_t)(at - name);
    }
    for (char *end; isdigit((unsigned char)*(at += strspn(at, "_ZNL")));) {
        size_t length = strtoul(at, &end, 10);
        at = end + strnlen(end, length);
    }
    return (size_t)(at - name);
}

static bool begins_word(const char *name, const char *at) {
    return at == name || !isalpha((unsigned char)at[-1]) ||
           (isupper((unsigned char)*at) && !isupper((unsigned char)at[-1]));
}

/* Whatever their case and underscores: "allreduce" is in "oneShotAllReduce", not "small_reduce". */
static bool has_words(const char *name, size_t length, const char *const *words) {
    for (const char *start = name; start < name + length; start++) {
        if (*start == '_' || !begins_word(name, start))
            continue;
        for (const char *const *word = words; *word; word++) {
            const char *at = start, *rest = *word;
            while (*rest && (*at == '_' || tolower((unsigned char)*at) == *rest))
                rest += *at++ != '_';
            if (!*rest)
                return true;
        }
    }
    return false;
}

bool is_communication_kernel(const char *name) {
    static const char *const communicating[] = {
        "allreduce",   "allgather", "reducescatter", "alltoall",          "all2all",
        "sendrecv",    "multimem",  "nvshmem",       "rocshmem",          "mscclpp",
        "userbuffers", "deepep",    "quickreduce",   "crossdevicereduce", NULL};
    /* Inductor names a kernel after all the operators near it, and some overlap a product. */
    static const char *const computing[] = {"tritonpoi", "tritonred", "tritonper", "tritontem",
                                            "tritonfor", "gemm",      "matmul",    NULL};
    size_t length = function_length(name);
    return is_nccl_kernel(name) ||
           (has_words(name, length, communicating) && !has_words(name, length, computing));
}
