#include "analysis/kernel_purpose.h"

#include <string.h>

static bool has_any(const char *name, const char *const *signs) {
    while (*signs && !strstr(name, *signs))
        signs++;
    return *signs != NULL;
}

#define HAS_ANY(name, ...) has_any(name, (const char *const[]){__VA_ARGS__, NULL})

bool is_optimizer(const char *kernel) {
    return HAS_ANY(kernel, "multi_tensor_apply", "Adam", "_adam", "adam_", "adagrad", "Adagrad",
                   "sgd", "Sgd", "SGD", "ptimizer") &&
           !strcasestr(kernel, "copy");
}

bool is_backward(const char *kernel) {
    return HAS_ANY(kernel, "backward", "Backward", "bwd", "Bwd", "dgrad", "wgrad");
}

bool is_attention(const char *kernel) {
    return HAS_ANY(kernel, "attention", "Attention", "attn", "Attn", "flash_fwd", "fmha", "Fmha");
}

bool only_moves_data(const char *kernel) {
    return HAS_ANY(kernel, "copy", "Copy", "fill", "Fill", "convert", "Convert", "cast_kernel") &&
           !HAS_ANY(kernel, "prefill", "Prefill", "gemm", "Gemm");
}
