/* Each way in which the runtime launches, for long enough to outlast a detail window. Prints a
 * number that depends on every kernel and on their order. */
#include "scenario.h"
#include <thread>

enum { LAUNCHES = 42000, GRAPH_NODES = 120000, CHAIN = 20, THREADS = 3 };

__device__ uint64_t states[THREADS];

#define MIXING_KERNEL(name, salt)                                  \
    extern "C" __global__ void name(int64_t lane) {                \
        states[lane] = states[lane] * 6364136223846793005U + salt; \
    }
MIXING_KERNEL(first, 1)
MIXING_KERNEL(second, 3)
MIXING_KERNEL(third, 5)
MIXING_KERNEL(latecomer, 7)

extern "C" __global__ void decide(cudaGraphConditionalHandle handle) {
    cudaGraphSetConditional(handle, states[0] >> 40 & 1);
}

static void run_chain(cudaStream_t stream, int64_t lane) {
    for (int i = 1; i <= LAUNCHES / THREADS / 7; i++) {
        launch(first, 4, stream, lane);
        launch(second, 2, stream, lane);
        launch(i < 1900 ? third : latecomer, 1, stream, lane);
        if (i % 100 == 0)
            CHECK(cudaStreamSynchronize(stream));
    }
    CHECK(cudaStreamSynchronize(stream));
}

static void default_stream(int) {
    for (int lane = 0; lane < THREADS; lane++)
        run_chain(0, lane);
}

static void threads(int) {
    std::thread each[] = {std::thread(run_chain, cudaStream_t{}, 0),
                          std::thread(run_chain, cudaStreamPerThread, 1),
                          std::thread(run_chain, new_stream(), 2)};
    for (std::thread &thread : each)
        thread.join();
}

static void launch_kinds(int) {
    int64_t lane = 0;
    void *arguments[] = {&lane};
    cudaLaunchAttribute cluster = {};
    cluster.id = cudaLaunchAttributeClusterDimension;
    cluster.val.clusterDim = {1, 1, 1};
    cudaLaunchConfig_t plain = {};
    plain.gridDim = plain.blockDim = 1;
    cudaLaunchConfig_t clustered = plain;
    clustered.attrs = &cluster;
    clustered.numAttrs = 1;
    for (int i = 1; i <= LAUNCHES / 3; i++) {
        CHECK(cudaLaunchCooperativeKernel((void *)first, 1, 1, arguments));
        CHECK(cudaLaunchKernelEx(&plain, second, lane));
        CHECK(cudaLaunchKernelEx(&clustered, third, lane));
        if (i % 200 == 0)
            CHECK(cudaDeviceSynchronize());
    }
}

static cudaKernelNodeParams node_of(void *kernel, void **arguments) {
    return {kernel, dim3(1), dim3(1), 0, arguments, NULL};
}

struct Chain {
    cudaGraph_t graph;
    cudaGraphNode_t last = NULL;

    Chain() {
        CHECK(cudaGraphCreate(&graph, 0));
    }
    explicit Chain(cudaGraph_t empty) : graph(empty) {}

    template <typename Argument> cudaGraphNode_t add(void (*kernel)(Argument), Argument argument) {
        void *arguments[] = {&argument};
        cudaKernelNodeParams parameters = node_of((void *)kernel, arguments);
        cudaGraphNode_t before = last;
        CHECK(cudaGraphAddKernelNode(&last, graph, before ? &before : NULL, !!before, &parameters));
        return last;
    }
    cudaGraphNode_t repeat(Kernel kernel, int times) {
        for (int i = 0; i < times; i++)
            add(kernel, int64_t{0});
        return last;
    }
    void add_child(const Chain &child) {
        cudaGraphNode_t before = last;
        CHECK(cudaGraphAddChildGraphNode(&last, graph, &before, 1, child.graph));
    }
};

/* Calls `change` with a running number before every 500th replay. */
template <typename Change> static void replay(cudaGraph_t graph, Change change) {
    cudaStream_t stream = new_stream();
    cudaGraphExec_t executable = instantiate(graph);
    for (int i = 1; i <= GRAPH_NODES / CHAIN; i++) {
        if (i % 500 == 0)
            change(executable, i / 500);
        CHECK(cudaGraphLaunch(executable, stream));
        if (i % 120 == 0)
            CHECK(cudaStreamSynchronize(stream));
    }
}

static void unchanged(cudaGraphExec_t, int) {}

static cudaGraph_t captured_with(Kernel kernel) {
    cudaStream_t stream = new_stream();
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    launch(first, CHAIN - 5, stream);
    launch(kernel, 5, stream);
    CHECK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

static void captured(int) {
    replay(captured_with(second), [](cudaGraphExec_t, int) { captured_with(latecomer); });
}

static void updated(int) {
    replay(captured_with(second), [](cudaGraphExec_t executable, int turn) {
        cudaGraphExecUpdateResultInfo result;
        CHECK(cudaGraphExecUpdate(executable, captured_with(turn % 2 ? third : second), &result));
    });
}

static void built(int) {
    Chain chain;
    cudaGraphNode_t changing = chain.repeat(first, 5);
    chain.repeat(second, CHAIN - 5);
    replay(chain.graph, [=](cudaGraphExec_t executable, int turn) {
        int64_t lane = 0;
        void *arguments[] = {&lane};
        cudaKernelNodeParams parameters = node_of((void *)(turn % 2 ? third : first), arguments);
        CHECK(cudaGraphExecKernelNodeSetParams(executable, changing, &parameters));
    });
}

static void nested(int) {
    Chain outer, middle, inner;
    inner.repeat(third, 3);
    middle.repeat(second, 4);
    middle.add_child(inner);
    outer.repeat(first, CHAIN - 14);
    outer.add_child(middle);
    outer.add_child(middle);
    replay(outer.graph, unchanged);
}

static void disabled(int) {
    Chain chain;
    chain.repeat(first, CHAIN - 2);
    cudaGraphNode_t optional = chain.repeat(second, 1);
    chain.repeat(third, 1);
    replay(chain.graph, [=](cudaGraphExec_t executable, int turn) {
        CHECK(cudaGraphNodeSetEnabled(executable, optional, turn % 3 == 0));
    });
}

/* The GPU decides whether `second` runs. */
static void conditional(int) {
    Chain chain;
    cudaGraphConditionalHandle handle;
    CHECK(cudaGraphConditionalHandleCreate(&handle, chain.graph, 0, cudaGraphCondAssignDefault));
    chain.repeat(first, CHAIN - 1);
    cudaGraphNode_t decision = chain.add(decide, handle);
    Chain(add_conditional(chain.graph, decision, handle, cudaGraphCondTypeIf)).repeat(second, 2);
    replay(chain.graph, unchanged);
}

int main(int argc, char **argv) {
    int status = run_scenario(argc, argv,
                              {{"default_stream", default_stream},
                               {"threads", threads},
                               {"launch_kinds", launch_kinds},
                               {"captured", captured},
                               {"updated", updated},
                               {"built", built},
                               {"nested", nested},
                               {"disabled", disabled},
                               {"conditional", conditional}});
    uint64_t found[THREADS];
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpyFromSymbol(found, states, sizeof found));
    printf("%lx\n", found[0] + 3 * found[1] + 5 * found[2]);
    return status;
}
