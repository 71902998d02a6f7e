/* Streams the JSON of a trace, and gives the members that matter of one object at a time. */
#pragma once
#include "import/source.h"

#define CHROME_MAX_DEPTH 1000
#define CHROME_MAX_VALUE (16 << 20) /* bytes of one string, and of what is kept of one object */

// clang-format off
/* MEMBER(ID, the object that has it, its key); ALIAS gives it another place or key. */
#define CHROME_MEMBERS(MEMBER, ALIAS) \
    MEMBER(PHASE, EVENT, "ph") MEMBER(CATEGORY, EVENT, "cat") MEMBER(NAME, EVENT, "name") \
    MEMBER(PID, EVENT, "pid") MEMBER(TID, EVENT, "tid") \
    MEMBER(TIME, EVENT, "ts") MEMBER(DURATION, EVENT, "dur") \
    MEMBER(ID, EVENT, "id") ALIAS(ID, ID2, "local") MEMBER(GLOBAL_ID, ID2, "global") \
    MEMBER(LABEL, ARGS, "name") \
    MEMBER(CORRELATION, ARGS, "correlation") ALIAS(CORRELATION, ARGS, "correlation_id") \
    MEMBER(DEVICE, ARGS, "device") ALIAS(DEVICE, ARGS, "fromDevice") \
    MEMBER(STREAM, ARGS, "stream") \
    MEMBER(GRID, ARGS, "grid") MEMBER(BLOCK, ARGS, "block") \
    MEMBER(REGISTERS, ARGS, "registers per thread") MEMBER(SHARED, ARGS, "shared memory") \
    MEMBER(GRAPH, ARGS, "graph id") ALIAS(GRAPH, ARGS, "cuda_graph_id") \
    MEMBER(BYTES, ARGS, "bytes") MEMBER(SIZE, ARGS, "size") \
    MEMBER(KERNEL_DETAILS, ARGS, "kernel_details") MEMBER(COPY_DETAILS, ARGS, "memcpy_details") \
    MEMBER(MEMSET_DETAILS, ARGS, "Memset_details") ALIAS(MEMSET_DETAILS, ARGS, "memset_details") \
    MEMBER(KERNEL, ARGS, "kernel") MEMBER(OPERATION, ARGS, "hlo_op") \
    MEMBER(COPY_KIND, ARGS, "kind") MEMBER(NANOSECONDS, ARGS, "DurationNs") \
    MEMBER(STEP, ARGS, "step_num") MEMBER(SCOPE, ARGS, "scope") MEMBER(VALUE, ARGS, "value") \
    MEMBER(COLLECTIVE, ARGS, "Collective name") MEMBER(SEQUENCE, ARGS, "Seq") \
    MEMBER(INPUT_COUNT, ARGS, "In msg nelems") MEMBER(OUTPUT_COUNT, ARGS, "Out msg nelems") \
    MEMBER(DATATYPE, ARGS, "dtype") MEMBER(PEER, ARGS, "Dst Rank") ALIAS(PEER, ARGS, "Src Rank") \
    MEMBER(GROUP, ARGS, "Process Group Name") MEMBER(GROUP_SIZE, ARGS, "Group size") \
    MEMBER(GROUP_PURPOSE, ARGS, "Process Group Description") \
    MEMBER(GROUP_RANKS, ARGS, "Process Group Ranks") \
    MEMBER(MEMORY_DEVICE, ARGS, "Device Id") MEMBER(ALLOCATED, ARGS, "Total Allocated") \
    MEMBER(RESERVED, ARGS, "Total Reserved") \
    MEMBER(OWNER, ARGS, "owner") MEMBER(OWNER_HOST, ARGS, "owner host") \
    MEMBER(OWNER_PID, ARGS, "owner pid") MEMBER(OWNER_RANK, ARGS, "owner rank") \
    MEMBER(OWNER_COMMAND, ARGS, "owner command") MEMBER(CAUSE, ARGS, "cause") \
    MEMBER(STATE, ARGS, "state") MEMBER(FULL_NAME, ARGS, "full_name") \
    MEMBER(ESTIMATED, ARGS, "estimated") \
    MEMBER(BASE_TIME, TOP, "baseTimeNanoseconds") MEMBER(HOST, TOP, "host_name") \
    MEMBER(RANK, DISTRIBUTED, "rank") MEMBER(WORLD_SIZE, DISTRIBUTED, "world_size") \
    ALIAS(ID, DEVICE, "id") ALIAS(NAME, DEVICE, "name") MEMBER(UUID, DEVICE, "uuid") \
    MEMBER(MAJOR, DEVICE, "computeMajor") MEMBER(MINOR, DEVICE, "computeMinor") \
    MEMBER(SMS, DEVICE, "numSms") MEMBER(SM_THREADS, DEVICE, "maxThreadsPerMultiprocessor") \
    MEMBER(SM_REGISTERS, DEVICE, "regsPerMultiprocessor") MEMBER(WARP, DEVICE, "warpSize") \
    MEMBER(SM_SHARED, DEVICE, "sharedMemPerMultiprocessor")
// clang-format on

#define CHROME_CONSTANT(ID, object, key) CHROME_##ID,
#define CHROME_NOTHING(ID, object, key)
typedef enum { CHROME_MEMBERS(CHROME_CONSTANT, CHROME_NOTHING) CHROME_MEMBER_COUNT } chrome_member;

typedef struct {
    uint64_t present; /* a bit a member */
    uint32_t offsets[CHROME_MEMBER_COUNT];
    const char *texts;
    /* A counter's arguments: a key, its value, and so on, each ended by NUL. */
    const char *series;
    size_t series_size;
} chrome_object;

/* A string or a number as it was written, and an array of them with commas; NULL if absent. */
static inline const char *member(const chrome_object *object, chrome_member which) {
    return object->present >> which & 1 ? object->texts + object->offsets[which] : NULL;
}

static inline const char *member_or_empty(const chrome_object *object, chrome_member which) {
    return member(object, which) ? member(object, which) : "";
}

typedef struct {
    void *context;
    bool (*event)(void *context, const chrome_object *event, failure *why);
    void (*device)(void *context, const chrome_object *device);
    void (*header)(void *context, const chrome_object *header); /* once, at the end */
} chrome_handlers;

typedef struct {
    bool cut_off;   /* a file that just stops is no failure */
    int64_t mended; /* places that were not JSON (mend.h) */
} chrome_flaws;

bool chrome_parse(trace_source *source, chrome_handlers handlers, chrome_flaws *flaws,
                  failure *why);
