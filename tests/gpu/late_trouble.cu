/* A loop that runs well for long enough to outlast a detail window, and then hangs, faults or is
 * killed. The bad step's launches are those of every other step: the GPU's memory says what to do.
 * Prints its pid and the culprit's name when the bad step is queued. */
#include "scenario.h"
#include <signal.h>
#include <utility>

enum { STEP = 100, FEW = 20, WARM_STEPS = 400, WARM_REPLAYS = 1200 };
enum { NEWCOMER = STEP, CONSUMER };

__device__ int stuck = -1, faulty = -1;

template <int number> __global__ void stage(int64_t address) {
    if (stuck == number)
        spin(8 * SECOND);
    if (faulty == number)
        *(volatile int *)address = 1;
}

template <int... numbers>
static Kernel stage_among(int at, std::integer_sequence<int, numbers...>) {
    static const Kernel all[] = {stage<numbers>...};
    return all[at];
}

static void run_stages(cudaStream_t stream, int from, int to) {
    for (int at = from; at < to; at++)
        launch(stage_among(at, std::make_integer_sequence<int, CONSUMER + 1>()), 1, stream, 16);
}

template <typename Step> static void warm_up(int steps, Step step) {
    for (int i = 1; i <= steps; i++) {
        step();
        if (i % 20 == 0)
            CHECK(cudaDeviceSynchronize());
    }
}

static int choose(const int &role, int culprit) {
    CHECK(cudaMemcpyToSymbol(role, &culprit, sizeof culprit));
    CHECK(cudaDeviceSynchronize());
    return culprit;
}

static void announce(int culprit) {
    printf("%d stage<%d>\n", getpid(), culprit);
    fflush(stdout);
}

static void hang(int culprit, int seed, cudaStream_t stream) {
    announce(culprit);
    if (seed % 2)
        sleep_ns(8 * SECOND); /* no thread waits for the GPU */
    CHECK(seed % 4 ? cudaStreamSynchronize(stream) : cudaDeviceSynchronize());
}

static int place(int seed) {
    return (seed * 37 + 11) % STEP;
}

static cudaStream_t warm_stream() {
    cudaStream_t stream = new_stream();
    warm_up(WARM_STEPS, [=] { run_stages(stream, 0, STEP); });
    return stream;
}

static void newcomer(int seed) {
    cudaStream_t stream = warm_stream();
    choose(stuck, NEWCOMER);
    run_stages(stream, 0, place(seed));
    run_stages(stream, NEWCOMER, NEWCOMER + 1);
    run_stages(stream, place(seed), STEP);
    hang(NEWCOMER, seed, stream);
}

static void familiar(int seed) {
    cudaStream_t stream = warm_stream();
    int culprit = choose(stuck, place(seed));
    for (int i = 0; i <= seed % 3; i++)
        run_stages(stream, 0, STEP);
    hang(culprit, seed, stream);
}

static void hang_in_graph(int seed, int distinct) {
    cudaStream_t stream = new_stream();
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < STEP / distinct; i++)
        run_stages(stream, 0, distinct);
    CHECK(cudaStreamEndCapture(stream, &graph));
    cudaGraphExec_t executable = instantiate(graph);
    warm_up(WARM_REPLAYS, [=] { CHECK(cudaGraphLaunch(executable, stream)); });
    int culprit = choose(stuck, place(seed) % distinct);
    for (int i = 0; i <= seed % 3; i++)
        CHECK(cudaGraphLaunch(executable, stream));
    hang(culprit, seed, stream);
}

/* The second stream does the second half of each step. The first waits for it, and is innocent. */
static void behind_event(int seed) {
    cudaStream_t first = new_stream(), second = new_stream();
    cudaEvent_t event;
    CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    auto hand_over = [=](cudaStream_t from, cudaStream_t to) {
        CHECK(cudaEventRecord(event, from));
        CHECK(cudaStreamWaitEvent(to, event));
    };
    auto step = [=] {
        run_stages(first, 0, STEP / 2);
        hand_over(first, second);
        run_stages(second, STEP / 2, STEP);
        hand_over(second, first);
        run_stages(first, CONSUMER, CONSUMER + 1);
    };
    warm_up(WARM_STEPS, step);
    int culprit = choose(stuck, STEP / 2 + place(seed) / 2);
    step();
    hang(culprit, seed, first);
}

static void fault(int seed) {
    cudaStream_t stream = warm_stream();
    run_stages(stream, CONSUMER, CONSUMER + 1);
    int culprit = choose(faulty, place(seed));
    announce(culprit);
    run_stages(stream, 0, culprit + 1);
    require(cudaDeviceSynchronize() == cudaErrorIllegalAddress, "faulting");
    exit(3);
}

static void killed(int seed) {
    run_stages(warm_stream(), 0, place(seed) + 1);
    announce(place(seed));
    raise(SIGKILL);
}

int main(int argc, char **argv) {
    return run_scenario(argc, argv,
                        {{"newcomer", newcomer},
                         {"familiar", familiar},
                         {"graph", [](int seed) { hang_in_graph(seed, FEW); }},
                         {"varied_graph", [](int seed) { hang_in_graph(seed, STEP); }},
                         {"behind_event", behind_event},
                         {"fault", fault},
                         {"killed", killed}});
}
