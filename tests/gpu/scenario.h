/* What the GPU tests' programs share. Each runs the scenario that its first argument names. */
#pragma once
#include "base/clock.h"
#include <cuda_runtime.h>
#include <initializer_list>
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(call) require((call) == cudaSuccess, #call)

/* A kernel whose linked name is `name`, and which runs for so many nanoseconds. */
#define TIMED_KERNEL(name)                        \
    extern "C" __global__ void name(int64_t ns) { \
        spin(ns);                                 \
    }

static inline void require(bool holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "%s failed: %s\n", what, cudaGetErrorName(cudaGetLastError()));
        exit(99);
    }
}

static inline __device__ int64_t device_ns() {
    int64_t ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
    return ns;
}

static inline __device__ void spin(int64_t ns) {
    for (int64_t end = device_ns() + ns; device_ns() < end;) {
    }
}

using Kernel = void (*)(int64_t);

static inline void launch(Kernel kernel, int times, cudaStream_t stream = 0, int64_t ns = 0) {
    for (int i = 0; i < times; i++)
        kernel<<<1, 1, 0, stream>>>(ns);
    CHECK(cudaGetLastError());
}

/* A kernel is otherwise loaded at its first launch, which can wait for running kernels. */
static inline void load(std::initializer_list<Kernel> kernels) {
    cudaFuncAttributes attributes;
    for (Kernel kernel : kernels)
        CHECK(cudaFuncGetAttributes(&attributes, kernel));
}

static inline cudaStream_t new_stream() {
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

static inline cudaGraphExec_t instantiate(cudaGraph_t graph) {
    cudaGraphExec_t executable;
    CHECK(cudaGraphInstantiate(&executable, graph));
    return executable;
}

/* Gives the new node's empty body. */
static inline cudaGraph_t add_conditional(cudaGraph_t graph, cudaGraphNode_t before,
                                          cudaGraphConditionalHandle handle,
                                          cudaGraphConditionalNodeType type) {
    cudaGraphNode_t node;
    cudaGraphNodeParams parameters = {};
    parameters.type = cudaGraphNodeTypeConditional;
    parameters.conditional.handle = handle;
    parameters.conditional.type = type;
    parameters.conditional.size = 1;
#if CUDART_VERSION >= 13000
    CHECK(cudaGraphAddNode(&node, graph, &before, NULL, 1, &parameters));
#else
    CHECK(cudaGraphAddNode(&node, graph, &before, 1, &parameters));
#endif
    return parameters.conditional.phGraph_out[0];
}

struct Range {
    explicit Range(const char *name) {
        nvtxRangePushA(name);
    }
    ~Range() {
        nvtxRangePop();
    }
};

struct Scenario {
    const char *name;
    void (*run)(int number); /* the second argument, or 0 */
};

static inline int run_scenario(int argc, char **argv, std::initializer_list<Scenario> scenarios) {
    for (const Scenario &scenario : scenarios) {
        if (argc > 1 && strcmp(argv[1], scenario.name) == 0) {
            scenario.run(argc > 2 ? atoi(argv[2]) : 0);
            return 0;
        }
    }
    fprintf(stderr, "usage: %s SCENARIO [NUMBER]\n", argv[0]);
    return 2;
}
