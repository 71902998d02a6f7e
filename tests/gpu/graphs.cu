/* CUDA graphs with known numbers of replayed kernels. */
#include "scenario.h"

TIMED_KERNEL(node)
TIMED_KERNEL(updated_node)
TIMED_KERNEL(only_captured)
TIMED_KERNEL(eager)

__device__ unsigned iterations;

extern "C" __global__ void loop_body(cudaGraphConditionalHandle again) {
    cudaGraphSetConditional(again, ++iterations % 4 != 0);
}

static cudaGraph_t capture(cudaStream_t stream, Kernel kernel, int times) {
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    launch(kernel, times, stream, 10 * MICROSECOND);
    /* A tool's background thread gets the time to call something that would spoil the capture. */
    sleep_ns(150 * MILLISECOND);
    CHECK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

static void replay(cudaGraphExec_t executable, cudaStream_t stream, int times) {
    Range range("replay");
    for (int i = 0; i < times; i++)
        CHECK(cudaGraphLaunch(executable, stream));
    CHECK(cudaStreamSynchronize(stream));
}

static void captured(int) {
    cudaStream_t stream = new_stream();
    launch(eager, 1, stream);
    replay(instantiate(capture(stream, node, 5)), stream, 20);
    launch(eager, 1, stream);
    CHECK(cudaStreamSynchronize(stream));
    capture(stream, only_captured, 3);
}

static void layers(int) {
    cudaStream_t stream = new_stream();
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    {
        Range range("attention");
        launch(node, 2, stream, 10 * MICROSECOND);
    }
    {
        Range range("mlp");
        launch(updated_node, 3, stream, 10 * MICROSECOND);
    }
    CHECK(cudaStreamEndCapture(stream, &graph));
    cudaGraphExec_t executable = instantiate(graph);
    CHECK(cudaGraphDestroy(graph)); /* as PyTorch does */
    replay(executable, stream, 20);
}

static void updated(int) {
    cudaStream_t stream = new_stream();
    cudaGraphExec_t executable = instantiate(capture(stream, node, 5));
    replay(executable, stream, 3);
    cudaGraphExecUpdateResultInfo result;
    CHECK(cudaGraphExecUpdate(executable, capture(stream, updated_node, 5), &result));
    replay(executable, stream, 7);
}

/* Three replays of one kernel and then a loop that runs four times. */
static void conditional(int) {
    cudaStream_t stream = new_stream();
    cudaGraph_t graph = capture(stream, node, 1);
    cudaGraphNode_t before;
    size_t one = 1;
    CHECK(cudaGraphGetNodes(graph, &before, &one));
    cudaGraphConditionalHandle again;
    CHECK(cudaGraphConditionalHandleCreate(&again, graph, 1, cudaGraphCondAssignDefault));
    cudaGraph_t body = add_conditional(graph, before, again, cudaGraphCondTypeWhile);
    CHECK(cudaStreamBeginCaptureToGraph(stream, body, NULL, NULL, 0, cudaStreamCaptureModeGlobal));
    loop_body<<<1, 1, 0, stream>>>(again);
    CHECK(cudaStreamEndCapture(stream, &body));
    replay(instantiate(graph), stream, 3);
    unsigned ran;
    CHECK(cudaMemcpyFromSymbol(&ran, iterations, sizeof ran));
    require(ran == 12, "looping four times a replay");
}

int main(int argc, char **argv) {
    return run_scenario(argc, argv,
                        {{"captured", captured},
                         {"layers", layers},
                         {"updated", updated},
                         {"conditional", conditional}});
}
