/* Threads that use all of CUDA at once, and check each result, until the input ends. Prints its pid
 * at the start, and at the end how often each kernel ran, as JSON. */
#include "mixing_ptx.h"
#include "scenario.h"
#include <atomic>
#include <cuda.h>
#include <mutex>
#include <pthread.h>
#include <sys/wait.h>
#include <thread>
#include <vector>

#define DRIVER_CHECK(call) require((call) == CUDA_SUCCESS, #call)

enum { BATCH = 30 };
enum { EAGER, REPLAYED, SWAPPED, LOADED_ONE, LOADED_TWO, RESIDENT, KERNELS };
static const char *const NAMES[] = {"eager",      "replayed",   "swapped",
                                    "loaded_one", "loaded_two", "resident"};

static std::atomic<long> ran[KERNELS];
static std::atomic<bool> ending;
static std::mutex module_or_capture;
/* During a global capture other threads may launch, but must not wait, poll or allocate. */
static pthread_rwlock_t global_capture = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

struct Access {
    explicit Access(bool exclusive = false) {
        (exclusive ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&global_capture);
    }
    ~Access() {
        pthread_rwlock_unlock(&global_capture);
    }
};

#define MIXING_KERNEL(name, salt)                                       \
    extern "C" __global__ void name(int64_t state) {                    \
        *(uint64_t *)state = *(uint64_t *)state * MIXING_FACTOR + salt; \
    }
MIXING_KERNEL(eager, 3)
MIXING_KERNEL(replayed, 4)
MIXING_KERNEL(swapped, 5)
static const uint64_t SALTS[] = {3, 4, 5, 1, 2};

/* flags[0] lets it go; flags[1] says that nothing did. */
extern "C" __global__ void resident(int64_t address) {
    volatile int *flags = (volatile int *)address;
    for (int64_t end = device_ns() + 5 * SECOND; !flags[0] && device_ns() < end;) {
    }
    flags[1] = !flags[0];
}

/* A stream, with a number on the GPU that the host computes too. */
struct Lane {
    cudaStream_t stream = new_stream();
    uint64_t *state, *seen, expected = 0;

    Lane() {
        CHECK(cudaMalloc(&state, sizeof *state));
        CHECK(cudaMallocHost(&seen, sizeof *seen));
        CHECK(cudaMemsetAsync(state, 0, sizeof *state, stream));
        verify();
    }
    void expect(int kernel, int times) {
        for (int i = 0; i < times; i++)
            expected = expected * MIXING_FACTOR + SALTS[kernel];
        ran[kernel] += times;
    }
    void run_batch(cudaStream_t on) {
        launch(eager, BATCH, on, (int64_t)state);
        expect(EAGER, BATCH);
    }
    void verify() {
        CHECK(cudaMemcpyAsync(seen, state, sizeof *seen, cudaMemcpyDeviceToHost, stream));
        CHECK(cudaStreamSynchronize(stream));
        require(*seen == expected, "computing the right number");
    }
    cudaGraph_t capture(int kernel, cudaStreamCaptureMode mode) {
        std::lock_guard<std::mutex> no_module(module_or_capture);
        Access access(mode == cudaStreamCaptureModeGlobal);
        cudaGraph_t graph;
        CHECK(cudaStreamBeginCapture(stream, mode));
        launch(kernel == SWAPPED ? swapped : replayed, BATCH, stream, (int64_t)state);
        sleep_ns(MILLISECOND); /* for other threads' launches to fall inside */
        CHECK(cudaStreamEndCapture(stream, &graph));
        return graph;
    }
    void replay(cudaGraphExec_t executable, int kernel) {
        Access access;
        for (int i = 0; i < 3; i++) {
            CHECK(cudaGraphLaunch(executable, stream));
            expect(kernel, BATCH);
        }
        verify();
    }
};

static void launching(Lane &lane, long) {
    lane.run_batch(lane.stream);
    Access access;
    lane.verify();
}

static void capturing(Lane &lane, long turn) {
    cudaGraph_t graph = lane.capture(REPLAYED, cudaStreamCaptureMode(turn % 3));
    cudaGraphExec_t executable = instantiate(graph);
    CHECK(cudaGraphDestroy(graph));
    sleep_ns(10 * MILLISECOND); /* for a window to open or close before its first launch */
    for (int i = 0; i < 4; i++)
        lane.replay(executable, REPLAYED);
    CHECK(cudaGraphExecDestroy(executable));
}

static void updating(Lane &lane, long turn) {
    static cudaGraph_t graphs[] = {lane.capture(REPLAYED, cudaStreamCaptureModeThreadLocal),
                                   lane.capture(SWAPPED, cudaStreamCaptureModeThreadLocal)};
    static cudaGraphExec_t executable = (Access(), instantiate(graphs[0]));
    cudaGraphExecUpdateResultInfo result;
    CHECK((Access(), cudaGraphExecUpdate(executable, graphs[turn % 2], &result)));
    sleep_ns(MILLISECOND); /* a switch in here would lose the update */
    lane.replay(executable, turn % 2 ? SWAPPED : REPLAYED);
}

static void allocating(Lane &lane, long turn) {
    Access access;
    void *memory;
    CHECK(turn % 2 ? cudaMalloc(&memory, 1 << 20) : cudaMallocAsync(&memory, 1 << 20, lane.stream));
    CHECK(cudaMemsetAsync(memory, 1, 1 << 20, lane.stream));
    CHECK(turn % 2 ? cudaFree(memory) : cudaFreeAsync(memory, lane.stream));
    lane.verify();
}

/* A function's handle may well be that of the other one, in the module before. */
static void loading(Lane &lane, long turn) {
    std::lock_guard<std::mutex> no_capture(module_or_capture);
    int kernel = LOADED_ONE + turn % 2;
    CUmodule module;
    CUfunction function;
    void *arguments[] = {&lane.state};
    DRIVER_CHECK(cuModuleLoadData(&module, MIXING_PTX));
    DRIVER_CHECK(cuModuleGetFunction(&function, module, NAMES[kernel]));
    DRIVER_CHECK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, lane.stream, arguments, NULL));
    lane.expect(kernel, 1);
    lane.verify();
    DRIVER_CHECK(cuModuleUnload(module));
}

/* The stream is destroyed while it has work. */
static void polling(Lane &lane, long) {
    Access access;
    cudaStream_t brief = new_stream();
    cudaEvent_t event;
    CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    lane.run_batch(brief);
    CHECK(cudaEventRecord(event, brief));
    CHECK(cudaStreamDestroy(brief));
    cudaError_t status;
    while ((status = cudaEventQuery(event)) == cudaErrorNotReady)
        sleep_ns(20 * MICROSECOND);
    CHECK(status);
    cudaGetLastError(); /* "not ready" counts as one */
    CHECK(cudaEventDestroy(event));
    lane.verify();
}

static void calling_back(Lane &lane, long) {
    Access access;
    std::atomic<int> calls{0};
    auto count = [](void *counter) { ++*(std::atomic<int> *)counter; };
    CHECK(cudaLaunchHostFunc(lane.stream, count, &calls));
    lane.run_batch(lane.stream);
    lane.verify();
    require(calls == 1, "calling the host function once");
}

static void forking(Lane &, long turn) {
    pid_t child = fork();
    if (child == 0 && turn % 2)
        execl("/bin/true", "true", (char *)NULL);
    if (child == 0)
        _exit(0);
    int status;
    require(child > 0 && waitpid(child, &status, 0) == child && status == 0, "a child");
}

static void residing(Lane &lane, long) {
    volatile int *flags = (volatile int *)lane.seen;
    flags[0] = 0;
    launch(resident, 1, lane.stream, (int64_t)flags);
    ran[RESIDENT]++;
    sleep_ns(100 * MILLISECOND);
    flags[0] = 1;
    CHECK((Access(), cudaStreamSynchronize(lane.stream)));
    require(!flags[1], "letting the resident kernel go");
}

struct Task {
    void (*turn)(Lane &, long);
    int pause_ms;
};

static void keep_doing(Task task, Lane *lane) {
    CHECK((Access(), cudaSetDevice(0)));
    for (long turn = 0; !ending; turn++) {
        task.turn(*lane, turn);
        sleep_ns(task.pause_ms * MILLISECOND);
    }
}

static void run(bool with_resident) {
    std::vector<Task> tasks = {{launching, 0}, {launching, 1},     {capturing, 30},
                               {updating, 3},  {allocating, 20},   {loading, 60},
                               {polling, 5},   {calling_back, 10}, {forking, 300}};
    if (with_resident)
        tasks.push_back({residing, 900});
    load({eager, replayed, swapped, resident});
    std::vector<Lane> lanes(tasks.size());
    std::vector<std::thread> threads;
    for (size_t i = 0; i < tasks.size(); i++)
        threads.emplace_back(keep_doing, tasks[i], &lanes[i]);
    printf("%d\n", getpid());
    fflush(stdout);
    while (getchar() != EOF) {
    }
    ending = true;
    for (std::thread &thread : threads)
        thread.join();
    CHECK(cudaDeviceSynchronize());
    for (int kernel = 0; kernel < KERNELS; kernel++)
        printf("%s\"%s\": %ld", kernel ? ", " : "{", NAMES[kernel], ran[kernel].load());
    puts("}");
}

int main(int argc, char **argv) {
    return run_scenario(argc, argv,
                        {{"busy", [](int) { run(false); }}, {"resident", [](int) { run(true); }}});
}
