/* Work in phases, of which a recording is asked to keep only some. */
#include "scenario.h"
#include <cuda_profiler_api.h>
#include <nvtx3/nvToolsExtCudaRt.h>

TIMED_KERNEL(early)
TIMED_KERNEL(filler)
TIMED_KERNEL(late)
TIMED_KERNEL(inside)
TIMED_KERNEL(outside)

static void run(Kernel kernel, int times) {
    launch(kernel, times);
    CHECK(cudaDeviceSynchronize());
}

static void timed(int milliseconds) {
    run(early, 10);
    for (int64_t end = now_ns() + milliseconds * MILLISECOND; now_ns() < end;) {
        sleep_ns(50 * MILLISECOND);
        run(filler, 1);
    }
    run(late, 20);
}

static void ranged(int) {
    for (int i = 0; i < 2; i++) {
        run(outside, 10);
        CHECK(cudaProfilerStart());
        run(inside, 7);
        CHECK(cudaProfilerStop());
    }
    run(outside, 10);
}

extern "C" __global__ void await_host(int64_t flag) {
    for (int64_t end = device_ns() + 4 * SECOND; !*(volatile int *)flag && device_ns() < end;) {
    }
}

/* One kernel stays on the GPU until the host lets it go, so nothing may wait for the whole GPU. */
static void resident(int) {
    int *flag;
    CHECK(cudaMallocHost(&flag, sizeof *flag));
    *flag = 0;
    load({await_host, inside, outside});
    cudaStream_t home = new_stream(), other = new_stream();
    launch(await_host, 1, home, (int64_t)flag);
    for (int i = 0; i < 4; i++) {
        CHECK(i % 2 ? cudaProfilerStop() : cudaProfilerStart());
        launch(i % 2 ? outside : inside, 7, other);
        CHECK(cudaStreamSynchronize(other));
        printf("%s\n", cudaStreamQuery(home) == cudaErrorNotReady ? "running" : "waited for");
    }
    *(volatile int *)flag = 1;
    CHECK(cudaDeviceSynchronize());
}

/* It ends badly, so that the report shows its last launches. */
static void named(int) {
    cudaStream_t stream = new_stream();
    nvtxNameCudaDeviceA(0, "the first device");
    nvtxNameCudaStreamA(stream, "the side stream");
    launch(inside, 1, stream);
    CHECK(cudaDeviceSynchronize());
    exit(3);
}

int main(int argc, char **argv) {
    return run_scenario(
        argc, argv,
        {{"timed", timed}, {"ranged", ranged}, {"resident", resident}, {"named", named}});
}
