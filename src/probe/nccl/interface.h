/* The part of NCCL's profiler interface that the plug-in uses. NCCL installs no header for it.
 * Version 4 is that of NCCL 2.27. Version 5 came with 2.28, and later releases still take it. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Types of events, and bits of the mask that asks for them. */
enum {
    NCCL_KERNEL_LAUNCHED = 1 << 0, /* comes before the events of what the kernel holds */
    NCCL_COLLECTIVE_LAUNCHED = 1 << 1,
    NCCL_TRANSFER_LAUNCHED = 1 << 2, /* a send or a receive */
    NCCL_GROUP_CALLED = 1 << 8,      /* this and the rest: from version 5 */
    NCCL_COLLECTIVE_CALLED = 1 << 9,
    NCCL_TRANSFER_CALLED = 1 << 10,
};

/* Only as much of each as is read. */
typedef union {
    struct {
        uint64_t number; /* counted for each function; a graph's replays do not advance it */
        const char *function;
        const void *input, *output;
        size_t count;
        int root;
        const char *datatype;
    } collective_launched;
    struct {
        const char *function;
        const void *buffer;
        const char *datatype;
        size_t count;
        int peer;
    } transfer_launched;
    struct {
        const char *function;
        size_t count;
        const char *datatype;
        int root;
        void *stream;
        bool captured;
    } collective_called;
    struct {
        const char *function; /* "Send" or "Recv", also within an all-to-all, gather or scatter */
        size_t count;
        const char *datatype;
        void *stream;
        bool captured;
    } transfer_called;
} nccl_details;

typedef struct {
    uint8_t type;
    void *parent;
    int rank;
    nccl_details details;
} nccl_event_v4;

typedef struct {
    uint64_t type;
    void *parent; /* the handle that the plug-in gave for the enclosing event */
    int rank;
    nccl_details details;
} nccl_event_v5;

/* Every function gives 0 for success. */
typedef struct {
    const char *name;
    int (*init)(void **context, int *mask, const char *name, uint64_t id, int hosts, int size,
                int rank, void *logger);
    int (*start)(void *context, void **handle, const nccl_event_v4 *event);
    int (*stop)(void *handle);
    int (*update)(void *handle, int state, void *arguments);
    int (*finalize)(void *context);
} nccl_profiler_v4;

typedef struct {
    const char *name;
    int (*init)(void **context, uint64_t id, int *mask, const char *name, int hosts, int size,
                int rank, void *logger);
    int (*start)(void *context, void **handle, const nccl_event_v5 *event);
    int (*stop)(void *handle);
    int (*update)(void *handle, int state, void *arguments);
    int (*finalize)(void *context);
} nccl_profiler_v5;
