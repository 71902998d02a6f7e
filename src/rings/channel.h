/* A channel is what one process shares with the recorder: this header and a pool of chunks in one
 * file, and its names in another. A ring is the series of chunks that one thread filled.
 *
 * The process holds a lock on the file through its mapping, so the lock goes exactly when the
 * process dies or calls exec, whatever it does to its descriptors. */
#pragma once
#include "rings/launcher.h"
#include "rings/records.h"
#include <stdatomic.h>
#include <stddef.h>

#define CHANNEL_SUFFIX ".rings"
#define NAMES_SUFFIX ".names"
#define BINARY_SUFFIX ".binary"
#define RINGS_FULL "the rings were full"

enum {
    CHUNK_BYTES = 32 << 10,
    CHUNK_HEADER_BYTES = 64,
    CHUNK_CAPACITY = CHUNK_BYTES - CHUNK_HEADER_BYTES,
    BACKLOG_CHUNKS = 768, /* 24 MiB, beside the chunk that each thread is filling */
    MAX_CHUNKS = 8192,
    MAX_NAMES_BYTES = 64 << 20,
    NAMES_STEP = 4 << 10,
    MAX_BINARY_BYTES = 256 << 20,
    MAX_DEVICES = 64,
    COMMAND_BYTES = 128,
    DEVICE_RING = 0, /* the ring of the GPU backend, which no thread owns */
};

typedef struct {
    _Atomic uint64_t serial; /* order of claiming; 0 while free. Publishes `ring`. */
    _Atomic uint32_t used;   /* publishes the records below it */
    _Atomic uint32_t closed; /* `used` is final */
    uint32_t ring;
    _Alignas(CHUNK_HEADER_BYTES) unsigned char records[CHUNK_CAPACITY];
} chunk;

// clang-format off
/* What the probe counts when it cannot, or should not, write a record. */
#define CHANNEL_TALLIES(DROP, MISUSE, COST) \
    DROP(SCOPES, "scopes", RINGS_FULL) \
    DROP(ANNOTATIONS, "marks and other annotations", RINGS_FULL) \
    DROP(CALLS, "launches and waits", RINGS_FULL) \
    DROP(COLLECTIVES, "collectives", RINGS_FULL) \
    DROP(WORK, "GPU timings", RINGS_FULL) \
    DROP(BY_DRIVER, "GPU timings", "the GPU's tracing library dropped them") \
    DROP(IN_FLIGHT, "GPU timings", "over 262,144 kernels and copies were unfinished at once") \
    DROP(BINARIES, "GPU binaries", "they were over 256 MiB, or shared memory had no room") \
    DROP(SAMPLES, "PC samples", RINGS_FULL) \
    DROP(SAMPLES_BY_GPU, "PC samples", "the GPU dropped them: raise --pc-period") \
    DROP(SAMPLE_BUFFERS, "buffers of PC samples", "they overflowed: raise --pc-buffer") \
    DROP(ALLOCATIONS, "allocations and frees", RINGS_FULL) \
    DROP(STACKS, "host stacks", "the process had over 32,768 distinct stacks and frames") \
    DROP(MEASURES, "exact measures", "the rings were full, or CUPTI dropped them") \
    DROP(SAMPLED_LAUNCHES, "launches' PC samples", "the GPU or a thread stayed busy") \
    DROP(GRAPH_NODES, "descriptions of graph nodes", RINGS_FULL) \
    DROP(NODES, "scopes of graph nodes", RINGS_FULL) \
    MISUSE(NULL_NAME, "a null name") \
    MISUSE(LONG_NAME, "a name over 16,000 bytes, which was cut") \
    MISUSE(INIT_TWICE, "gputape_init while recording") \
    MISUSE(NOT_RECORDING, "a call before gputape_init or after gputape_shutdown") \
    MISUSE(BAD_ARGUMENT, "an invalid argument") \
    MISUSE(STOP_WITHOUT_START, "a stop with no start") \
    MISUSE(SLOW_PLUGIN, "a plug-in monitor that blocked") \
    COST(JOB) \
    COST(PROBE)
// clang-format on

#define DROP_CONSTANT(ID, what, cause) DROPPED_##ID,
#define MISUSE_CONSTANT(ID, what) MISUSED_##ID,
#define COST_CONSTANT(ID) COST_OF_##ID,
typedef enum {
    CHANNEL_TALLIES(DROP_CONSTANT, MISUSE_CONSTANT, COST_CONSTANT) TALLY_COUNT
} tally_id;

typedef enum { CHANNEL_OPEN, CHANNEL_EXITING, CHANNEL_SHUT_DOWN } channel_state;

typedef struct {
    int32_t pid;
    launch_identity launch;
    uint64_t pid_namespace, birth; /* with the pid, these name one process for good */
    int64_t started;
    char command[COMMAND_BYTES];
} process_identity;

/* What occupancy depends on; zeros if unknown. */
typedef struct {
    int32_t major, minor, multiprocessors, threads, registers, shared, shared_reserved;
} device_limits;

typedef struct {
    _Atomic uint32_t known;
    char uuid[44], model[80];
    device_limits limits;
} device_identity;

typedef struct {
    process_identity process;
    _Atomic uint32_t state;
    int32_t exit_code;

    _Atomic uint32_t chunk_count, names_bytes; /* how much of each file is there to read */
    _Atomic uint64_t claims;
    _Atomic uint64_t free_chunks[MAX_CHUNKS / 64]; /* the recorder sets bits, the probe clears */
    /* Chunks whose pages the recorder gave back to the system: not even their header is read. */
    _Atomic uint64_t hollow_chunks[MAX_CHUNKS / 64];

    _Atomic int64_t tallies[TALLY_COUNT];
    _Atomic int32_t sampling_holds;
    _Atomic uint32_t has_autograd_thread;
    _Atomic uint32_t misses_returns; /* no call that is open will get its RECORD_RETURN */

    /* A gap in GPU tracing that has no record yet; `until` is 0 while it lasts. */
    _Atomic int64_t gap_since, gap_until;
    _Atomic uint32_t gap_reason;

    /* The recorder's advice on detail windows. */
    _Atomic uint32_t step_launches; /* after how many launches the job repeats itself; 0: unknown */
    _Atomic uint32_t needs_window;  /* its estimates have a poor basis; the probe clears this */

    device_identity devices[MAX_DEVICES];
    _Alignas(4096) chunk chunks[];
} channel;

static inline size_t channel_bytes(size_t chunks) {
    return sizeof(channel) + chunks * sizeof(chunk);
}

static inline bool chunk_is_hollow(const channel *shared, uint32_t index) {
    return atomic_load(&shared->hollow_chunks[index / 64]) >> index % 64 & 1;
}

static inline uint32_t channel_backed_chunks(const channel *shared, uint32_t count) {
    uint32_t hollow = 0;
    for (uint32_t word = 0; word * 64 < count; word++)
        hollow += __builtin_popcountll(atomic_load(&shared->hollow_chunks[word]));
    return hollow < count ? count - hollow : 0;
}

static inline void channel_release(channel *shared, uint32_t index) {
    atomic_store(&shared->chunks[index].serial, 0);
    atomic_fetch_or(&shared->free_chunks[index / 64], UINT64_C(1) << index % 64);
}
