/* It fills events by their offsets in NCCL's headers on a 64-bit machine, and shares no declaration
 * with the probe, so that a wrong one there shows. */
#include "standin_nccl.h"

#include "standin_cuda/standin.h"
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GROUP = 1, COLL = 2, P2P = 4, GROUP_API = 256, COLL_API = 512, P2P_API = 1024 };
enum { MAX_TASKS = 256, GROUP_STARTED = 23, GROUP_ENDING = 24 };
#define KERNEL "_Z21ncclDevKernel_Generic24ncclDevKernelArgsStorageILm4096EE"

typedef struct {
    const char *name;
    union {
        int (*v4)(void **, int *, const char *, uint64_t, int, int, int, void *);
        int (*v5)(void **, uint64_t, int *, const char *, int, int, int, void *);
    } init;
    int (*start)(void *context, void **handle, const void *event);
    int (*stop)(void *handle);
    int (*update)(void *handle, int state, void *arguments);
    int (*finalize)(void *context);
} plugin;

/* The type, the parent, the rank, and from word 3 on what the type has. */
typedef struct {
    uint64_t words[20];
} event;

struct nccl_comm {
    void *context;
    int size, rank;
    uint64_t numbers[256]; /* by a digest of the function */
};

typedef struct {
    nccl_call call;
    void *api_handle;
    bool is_transfer;
} task;

static const plugin *profiler;
static int version, mask;

static void load_profiler(void) {
    const char *name = getenv("NCCL_PROFILER_PLUGIN"), *newest = getenv("STANDIN_NCCL");
    const char *network_name = getenv("NCCL_NET_PLUGIN");
    void *network = network_name ? dlopen(network_name, RTLD_NOW | RTLD_LOCAL) : NULL;
    void *library = dlopen(name ? name : "libnccl-profiler.so", RTLD_NOW | RTLD_LOCAL);
    library = library ? library : network;
    for (version = newest ? *newest - '0' : 8; library && version; version--) {
        char symbol[32];
        snprintf(symbol, sizeof symbol, "ncclProfiler_v%d", version);
        if ((profiler = dlsym(library, symbol)))
            return;
    }
}

nccl_comm *nccl_join(uint64_t id, const char *name, int size, int rank) {
    nccl_comm *comm = calloc(1, sizeof *comm);
    *comm = (nccl_comm){.size = size, .rank = rank};
    if (!profiler)
        load_profiler();
    if (profiler && version >= 5)
        profiler->init.v5(&comm->context, id, &mask, name, 1, size, rank, NULL);
    else if (profiler)
        profiler->init.v4(&comm->context, &mask, name, id, 1, size, rank, NULL);
    return comm;
}

void nccl_leave(nccl_comm *comm) {
    if (profiler && comm->context)
        profiler->finalize(comm->context);
    free(comm);
}

#define WORD(pointer) ((uint64_t)(uintptr_t)(pointer))

static void *start(const nccl_comm *comm, int if_any_of, event details) {
    void *handle = NULL;
    if (profiler && mask & if_any_of && (version >= 5 || details.words[0] < GROUP_API)) {
        details.words[0] |= version >= 5 ? 0 : 0xABCD00; /* padding, after a type of one byte */
        profiler->start(comm->context, &handle, &details);
    }
    return handle;
}

static void stop(void *handle) {
    if (handle)
        profiler->stop(handle);
}

static task enter(nccl_call call, const char *as, void *group, bool captured) {
    call.function = as ? as : call.function; /* NCCL never tells what a transfer is part of */
    task made = {call, .is_transfer = as != NULL};
    uint64_t function = WORD(call.function), datatype = WORD(call.datatype);
    made.api_handle =
        as ? start(call.comm, P2P_API | P2P,
                   (event){{P2P_API, WORD(group), 0, function, call.count, datatype, 0, captured}})
           : start(call.comm, COLL_API | COLL,
                   (event){{COLL_API, WORD(group), 0, function, call.count, datatype,
                            (uint32_t)call.peer, 0, captured}});
    stop(made.api_handle);
    return made;
}

static size_t enter_all(const nccl_call *calls, size_t count, void *group, bool captured,
                        task *tasks) {
    task *next = tasks;
    for (const nccl_call *call = calls; call < calls + count; call++) {
        nccl_call part = *call;
        if (!strcmp(call->function, "AlltoAll")) {
            for (part.peer = 0; part.peer < call->comm->size; part.peer++) {
                *next++ = enter(part, "Send", group, captured);
                *next++ = enter(part, "Recv", group, captured);
            }
        } else if (!strcmp(call->function, "Send") || !strcmp(call->function, "Recv")) {
            *next++ = enter(part, call->function, group, captured);
        } else if (call->comm->size > 1) { /* alone, a rank only copies */
            *next++ = enter(part, NULL, group, captured);
        }
    }
    return (size_t)(next - tasks);
}

static void tell_of_launch(const task *each, bool replay) {
    const nccl_call *call = &each->call;
    uint64_t parent = WORD(each->api_handle), rank = (uint64_t)call->comm->rank;
    uint64_t function = WORD(call->function), datatype = WORD(call->datatype);
    uint64_t *number = &call->comm->numbers[(call->function[3] + strlen(call->function)) % 256];
    if (each->is_transfer) {
        stop(start(call->comm, P2P,
                   (event){{P2P, parent, rank, function, 0, datatype, call->count,
                            (uint32_t)call->peer}}));
        return;
    }
    stop(start(call->comm, COLL,
               (event){{COLL, parent, rank, *number, function, 0, 0, call->count,
                        (uint32_t)call->peer, datatype}}));
    *number += !replay;
}

static void launch(const task *tasks, size_t count, int64_t duration, nccl_manner manner) {
    for (size_t first = 0, end = 0; first < count; first = end) {
        const nccl_comm *comm = tasks[first].call.comm;
        CUpti_ActivityKernel10 kernel = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .name = KERNEL};
        if (manner == AT_ONCE)
            standin_launch((gpu_work){{.kernel = kernel}, KERNEL, .duration = duration}, NULL);
        void *plan = start(comm, GROUP | COLL | P2P, (event){{GROUP}});
        for (; end < count && tasks[end].call.comm == comm; end++)
            tell_of_launch(&tasks[end], manner == CAPTURED);
        stop(plan);
    }
}

void nccl_run(const nccl_call *calls, size_t count, int64_t duration, nccl_manner manner) {
    task tasks[MAX_TASKS];
    void *group = start(calls->comm, ~0, (event){{GROUP_API, 0, 0, manner == CAPTURED}});
    if (group)
        profiler->update(group, GROUP_STARTED, NULL);
    count = enter_all(calls, count, group, manner == CAPTURED, tasks);
    if (group)
        profiler->update(group, GROUP_ENDING, NULL);
    if (manner == NEVER_LAUNCHED)
        return;
    for (int times = manner == CAPTURED ? 2 : 1; times--;)
        launch(tasks, count, duration, manner);
    stop(group);
}
