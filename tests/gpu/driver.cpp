/* driver linked|dlsym|proc_address locals|table: a program with no runtime. It takes all of the
 * driver's functions before cuInit, and keeps them in local variables or in an allocated table. */
#include "mixing_ptx.h"
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(call) require((call) == CUDA_SUCCESS, #call)
#define LINKED_NAME(function) #function /* of an argument that cuda.h has renamed */
// clang-format off
#define FUNCTIONS(EACH) \
    EACH(cuInit) EACH(cuDevicePrimaryCtxRetain) EACH(cuCtxSetCurrent) EACH(cuModuleLoadData) \
    EACH(cuModuleGetFunction) EACH(cuMemAlloc) EACH(cuMemsetD8) EACH(cuMemcpyDtoH) \
    EACH(cuLaunchKernel) EACH(cuLaunchKernelEx) EACH(cuLaunchCooperativeKernel) \
    EACH(cuStreamSynchronize)
// clang-format on

enum { ROUNDS = 14000, ASKED_VERSION = 12000 };

struct Driver {
#define FIELD(function) decltype(&::function) function;
    FUNCTIONS(FIELD)
};

static void require(bool holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "%s failed\n", what);
        exit(99);
    }
}

[[gnu::always_inline]] static inline Driver find_driver(const char *how) {
#ifdef LINKED
    require(!strcmp(how, "linked"), "asking for linked functions");
#define FIND(function) function,
#else
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    require(library, "dlopen");
    auto get = (decltype(&cuGetProcAddress))dlsym(library, "cuGetProcAddress_v2");
    auto find = [&](const char *name, const char *linked_name) {
        void *found = NULL;
        if (!strcmp(how, "dlsym"))
            found = dlsym(library, linked_name);
        else
            CHECK(get(name, &found, ASKED_VERSION, CU_GET_PROC_ADDRESS_DEFAULT, NULL));
        require(found, name);
        return found;
    };
#define FIND(function) (decltype(&function))find(#function, LINKED_NAME(function)),
#endif
    return {FUNCTIONS(FIND)};
}

/* Inlined, so that local pointers may live in registers, and linked functions are called by name.
 */
[[gnu::always_inline]] static inline void work(const Driver &driver) {
    CUcontext context;
    CUmodule module;
    CUfunction one, two;
    CUdeviceptr state;
    CHECK(driver.cuInit(0));
    CHECK(driver.cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(driver.cuCtxSetCurrent(context));
    CHECK(driver.cuModuleLoadData(&module, MIXING_PTX));
    CHECK(driver.cuModuleGetFunction(&one, module, "loaded_one"));
    CHECK(driver.cuModuleGetFunction(&two, module, "loaded_two"));
    CHECK(driver.cuMemAlloc(&state, 8));
    CHECK(driver.cuMemsetD8(state, 0, 8));
    void *arguments[] = {&state};
    CUlaunchConfig config = {1, 1, 1, 1, 1, 1, 0, NULL, NULL, 0};
    for (int round = 1; round <= ROUNDS; round++) {
        CHECK(driver.cuLaunchKernel(one, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL));
        CHECK(driver.cuLaunchKernelEx(&config, two, arguments, NULL));
        CHECK(driver.cuLaunchCooperativeKernel(one, 1, 1, 1, 1, 1, 1, 0, NULL, arguments));
        if (round % 200 == 0)
            CHECK(driver.cuStreamSynchronize(NULL));
    }
    unsigned long found;
    CHECK(driver.cuMemcpyDtoH(&found, state, sizeof found));
    printf("%lx\n", found);
}

int main(int argc, char **argv) {
    require(argc == 3, "giving two arguments");
    if (!strcmp(argv[2], "locals")) {
        work(find_driver(argv[1]));
        return 0;
    }
    Driver *volatile table = (Driver *)malloc(sizeof(Driver));
    *table = find_driver(argv[1]);
    work(*table);
    free(table);
}
