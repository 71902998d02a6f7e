/* The launch storm: a worker for bench/run. protocol.py describes the lines it reads and writes. */
#include "base/clock.h"
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <thread>
#include <unistd.h>

#define CHECK(call) check(call, #call)

enum { GRAPH_NODES = 1000, THREADS = 4, WARM_KERNELS = 2000 };
enum { WARM_LAUNCHES = 24000 }; /* as in protocol.py */

static cudaStream_t stream;
static cudaGraphExec_t graph;
static long long cycles_in_20us;
/* The threads outlive the slices: what a tool does once a thread is no cost of a launch. */
static pthread_barrier_t slice_edge;
static long kernels_a_thread;

__global__ void empty_kernel() {}

__global__ void busy_kernel(long long cycles) {
    long long end = clock64() + cycles;
    while (clock64() < end) {
    }
}

static void check(cudaError_t error, const char *call) {
    if (error != cudaSuccess) {
        fprintf(stderr, "%s: %s\n", call, cudaGetErrorString(error));
        _exit(1);
    }
}

static cudaStream_t new_stream() {
    cudaStream_t created;
    CHECK(cudaStreamCreateWithFlags(&created, cudaStreamNonBlocking));
    return created;
}

static void launch_empty(cudaStream_t target, long kernels) {
    for (long i = 0; i < kernels; i++)
        empty_kernel<<<1, 1, 0, target>>>();
}

static void wait_for(cudaStream_t target) {
    CHECK(cudaGetLastError());
    CHECK(cudaStreamSynchronize(target));
}

static void launching_thread() {
    cudaStream_t own = new_stream();
    for (;;) {
        pthread_barrier_wait(&slice_edge);
        launch_empty(own, kernels_a_thread);
        wait_for(own);
        pthread_barrier_wait(&slice_edge);
    }
}

static void run_empty(long kernels) {
    launch_empty(stream, kernels);
}

static void run_graph(long kernels) {
    for (long i = 0; i < kernels / GRAPH_NODES; i++)
        CHECK(cudaGraphLaunch(graph, stream));
}

static void run_busy(long kernels) {
    for (long i = 0; i < kernels; i++)
        busy_kernel<<<1, 1, 0, stream>>>(cycles_in_20us);
}

static void run_range(long kernels) {
    for (long i = 0; i < kernels; i++) {
        nvtxRangePushA("launch");
        launch_empty(stream, 1);
        nvtxRangePop();
    }
}

static void run_threads(long kernels) {
    kernels_a_thread = kernels / THREADS;
    pthread_barrier_wait(&slice_edge);
    pthread_barrier_wait(&slice_edge);
}

static const struct {
    const char *name;
    void (*run)(long kernels);
} workloads[] = {{"empty", run_empty},
                 {"graph", run_graph},
                 {"20us", run_busy},
                 {"range", run_range},
                 {"threads", run_threads}};

static void capture_graph() {
    cudaGraph_t captured;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    launch_empty(stream, GRAPH_NODES);
    CHECK(cudaStreamEndCapture(stream, &captured));
    CHECK(cudaGraphInstantiate(&graph, captured));
}

static void prepare(int64_t warm_ns) {
    int kilohertz;
    CHECK(cudaDeviceGetAttribute(&kilohertz, cudaDevAttrClockRate, 0));
    cycles_in_20us = kilohertz / 50;
    stream = new_stream();
    capture_graph();
    pthread_barrier_init(&slice_edge, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++)
        std::thread(launching_thread).detach();
    for (auto &workload : workloads)
        workload.run(workload.run == run_busy ? 10 : WARM_KERNELS);
    run_empty(WARM_LAUNCHES);
    wait_for(stream);
    for (int64_t warm = now_ns() + warm_ns; now_ns() < warm; wait_for(stream))
        run_empty(100);
}

static int64_t time_slice(const char *name, long kernels) {
    for (auto &workload : workloads) {
        if (strcmp(workload.name, name) != 0)
            continue;
        int64_t awake = now_ns() + 2 * MILLISECOND, start;
        while ((start = now_ns()) < awake) {
        }
        workload.run(kernels);
        wait_for(stream);
        return now_ns() - start;
    }
    fprintf(stderr, "no workload is named %s\n", name);
    exit(2);
}

static void reply(int64_t value) {
    printf("reply=%lld\n", (long long)value);
    fflush(stdout);
}

int main() {
    char command[32];
    long number;
    while (scanf("%31s %ld", command, &number) == 2) {
        if (strcmp(command, "prepare") == 0) {
            prepare(number * MILLISECOND);
            reply(getpid());
        } else {
            reply(time_slice(command, number));
        }
    }
    reply(now_ns());
}
