/* Kernels with one planted cause each. The tests find its line by the comment at its end. */
#include "scenario.h"

enum { WORDS = 1 << 26, WARP = 32, LIVE = 192 };

extern "C" __global__ void uncoalesced(float *data, int rounds) {
    unsigned at = (blockIdx.x * blockDim.x + threadIdx.x) * 1031;
    float sum = 0;
#pragma unroll 1
    for (int i = 0; i < rounds; i++, at += 65537) {
        float loaded = data[at % WORDS]; // planted: uncoalesced
        sum += loaded;
    }
    data[threadIdx.x] = sum;
}

extern "C" __global__ void bank_conflicts(float *data, int rounds) {
    __shared__ volatile float tile[WARP][WARP];
    unsigned lane = threadIdx.x % WARP;
    for (int i = 0; i < WARP; i++)
        tile[i][lane] = i;
    float sum = 0;
#pragma unroll 1
    for (int i = 0; i < rounds * 10; i++)
        sum += tile[lane][i % WARP]; // planted: bank_conflicts
    data[threadIdx.x] = sum;
}

extern "C" __global__ void barrier_imbalance(float *data, int rounds) {
    float value = threadIdx.x;
#pragma unroll 1
    for (int i = 0; i < rounds; i++) {
        for (int k = 0; threadIdx.x < WARP && k < 500; k++)
            value = value * 0.5f + 1;
        __syncthreads(); // planted: barrier_imbalance
    }
    data[threadIdx.x] = value;
}

extern "C" __global__ void dependent_chain(float *data, int rounds) {
    float value = threadIdx.x;
#pragma unroll 64
    for (int i = 0; i < rounds * 6400; i++)
        value = value * value + 0.25f; // planted: dependent_chain
    data[threadIdx.x] = value;
}

/* So few warps fit that nothing hides even a coalesced load. */
extern "C" __global__ void many_registers(float *data, int rounds) {
    unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
    float kept[LIVE], sum = 0;
#pragma unroll
    for (int k = 0; k < LIVE; k++)
        kept[k] = ((volatile float *)data)[k];
#pragma unroll 1
    for (int i = 0; i < rounds * 10; i++, at += 1 << 18)
        sum += ((volatile float *)data)[at % WORDS]; // planted: many_registers
#pragma unroll
    for (int k = 0; k < LIVE; k++)
        sum = sum * sum + kept[k];
    data[threadIdx.x] = sum;
}

template <void (*kernel)(float *, int), int blocks, int threads> static void run(int launches) {
    float *data;
    CHECK(cudaMalloc(&data, WORDS * sizeof *data));
    CHECK(cudaMemset(data, 0, WORDS * sizeof *data));
    for (int i = 0; i < launches; i++) {
        kernel<<<blocks, threads>>>(data, 200);
        CHECK(cudaDeviceSynchronize());
    }
}

int main(int argc, char **argv) {
    return run_scenario(argc, argv,
                        {{"uncoalesced", run<uncoalesced, 1024, 256>},
                         {"bank_conflicts", run<bank_conflicts, 1024, 256>},
                         {"barrier_imbalance", run<barrier_imbalance, 1024, 1024>},
                         {"dependent_chain", run<dependent_chain, 64, 32>},
                         {"many_registers", run<many_registers, 1024, 256>}});
}
