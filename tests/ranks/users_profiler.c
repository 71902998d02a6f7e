/* Somebody else's plug-in, for one version of NCCL's interface. It prints each collective. */
#include <stdint.h>
#include <stdio.h>

enum { COLLECTIVES = 2 };

#if VERSION < 5
static int init(void **context, int *mask) {
#else
static int init(void **context, __attribute__((unused)) uint64_t id, int *mask) {
#endif
    *context = NULL;
    *mask = COLLECTIVES;
    return 0;
}

static int start(void *context, void **handle, const uint8_t *type) {
    *handle = context;
    if (*type == COLLECTIVES)
        puts("the user's plug-in saw a collective");
    return 0;
}

#define JOIN(name, version) name##version
#define TABLE(version) JOIN(ncclProfiler_v, version)

const void *const TABLE(VERSION)[6] = {"user's", (void *)init, (void *)start};
