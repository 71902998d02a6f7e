// Transposes a matrix in two ways.
//   nvcc -O2 -lineinfo -arch=native transpose.cu -o transpose
//   gputape run -o t --pc-sampling -- ./transpose [STEPS]
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <nvtx3/nvToolsExt.h>
#include <vector>

constexpr int N = 8192, TILE = 32, ROWS = 8;
constexpr size_t BYTES = sizeof(int) * N * N;

__global__ void transpose_naive(int *out, const int *in) {
    int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y;
    for (int j = 0; j < TILE; j += ROWS)
        out[x * N + y + j] = in[(y + j) * N + x];
}

__global__ void transpose_tiled(int *out, const int *in) {
    __shared__ int tile[TILE][TILE + 1]; // the extra column spreads a column over all banks
    int left = blockIdx.x * TILE, top = blockIdx.y * TILE, x = threadIdx.x, y = threadIdx.y;
    for (int j = 0; j < TILE; j += ROWS)
        tile[y + j][x] = in[(top + y + j) * N + left + x];
    __syncthreads();
    for (int j = 0; j < TILE; j += ROWS)
        out[(left + y + j) * N + top + x] = tile[x][y + j];
}

static void check(cudaError_t error) {
    if (error != cudaSuccess) {
        fprintf(stderr, "transpose: %s\n", cudaGetErrorString(error));
        exit(1);
    }
}

static void launch(const char *name, void (*kernel)(int *, const int *), int *out, const int *in) {
    nvtxRangePushA(name);
    kernel<<<dim3(N / TILE, N / TILE), dim3(TILE, ROWS)>>>(out, in);
    check(cudaGetLastError());
    nvtxRangePop();
}

int main(int argc, char **argv) {
    int steps = argc > 1 ? atoi(argv[1]) : 1000, *matrix, *turned, *back;
    std::vector<int> input(N * N), output(N * N);
    std::iota(input.begin(), input.end(), 0);
    for (int **memory : {&matrix, &turned, &back})
        check(cudaMalloc(memory, BYTES));
    check(cudaMemcpy(matrix, input.data(), BYTES, cudaMemcpyHostToDevice));
    for (int step = 0; step < steps; step++) {
        nvtxRangePushA("step");
        launch("naive", transpose_naive, turned, matrix);
        launch("tiled", transpose_tiled, back, turned);
        check(cudaDeviceSynchronize());
        nvtxRangePop();
    }
    check(cudaMemcpy(output.data(), back, BYTES, cudaMemcpyDeviceToHost));
    bool same = output == input;
    puts(same ? "transposed twice, the matrix is the same" : "the result is WRONG");
    return same ? 0 : 1;
}
