#include "probe/cuda/activity.h"

#include "base/memory.h"
#include "probe/cuda/callers.h"
#include "probe/cuda/calls.h"
#include "probe/cuda/measuring.h"
#include "probe/cuda/places.h"
#include "probe/names.h"
#include "probe/ring.h"
#include <sys/param.h>

/* Only leading fields of the records are read, which every CUPTI from 12.0 on lays out alike. */
typedef CUpti_ActivityKernel9 kernel_activity;
typedef CUpti_ActivityMemcpy5 copy_activity;
typedef CUpti_ActivityMemcpyPtoP4 peer_activity;
typedef CUpti_ActivityMemset4 memset_activity;

#define CLOCK_JITTER (50 * MICROSECOND)
#define CLOCK_STEP (200 * MILLISECOND)
#define LEAST_GAP (2 * MICROSECOND)

activity_totals activity_seen;
_Atomic bool activity_needs_launch;

static int64_t clock_offset, offset_before_step, aligned_at;

void activity_align_clock(void) {
    uint64_t theirs = 0;
    int64_t before = 0;
    for (int attempt = 0; attempt < 5 && (!attempt || aligned_at - before > 2 * MICROSECOND);
         attempt++) {
        before = now_ns();
        cuda.cuptiGetTimestamp(&theirs);
        aligned_at = now_ns();
    }
    /* A steady offset keeps the distances between records exact. */
    int64_t offset = (int64_t)theirs - (before + aligned_at) / 2;
    if (llabs(offset - clock_offset) > CLOCK_STEP)
        offset_before_step = clock_offset ? clock_offset : offset;
    if (llabs(offset - clock_offset) > CLOCK_JITTER + aligned_at - before)
        clock_offset = offset;
}

/* After a step, work may be timed by either clock: the one that puts it nearest to now is right. */
static int64_t offset_for(int64_t end) {
    bool stepped = llabs(offset_before_step - clock_offset) > CLOCK_STEP;
    bool older =
        llabs(end - offset_before_step - aligned_at) < llabs(end - clock_offset - aligned_at);
    return stepped && older && end - offset_before_step <= aligned_at + CLOCK_JITTER
               ? offset_before_step
               : clock_offset;
}

static copy_direction direction_of(uint8_t kind) {
    switch (kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
        return COPY_HOST_TO_DEVICE;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
        return COPY_DEVICE_TO_HOST;
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOA ... CUPTI_ACTIVITY_MEMCPY_KIND_DTOD:
        return COPY_DEVICE_TO_DEVICE;
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH:
        return COPY_HOST_TO_HOST;
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP:
        return COPY_PEER_TO_PEER;
    default:
        return COPY_UNKNOWN;
    }
}

/* A cache configuration stands for a carve-out, as cuda_occupancy.h has it. An H100 gave
 * "equal" only as the executed one, with just the 132 KiB that this rule makes of it. */
static uint32_t carveout_of(const kernel_activity *kernel) {
    if (kernel->isSharedMemoryCarveoutRequested && kernel->sharedMemoryCarveoutRequested <= 100)
        return 1U + kernel->sharedMemoryCarveoutRequested;
    uint8_t cache = kernel->cacheConfig.config.requested;
    cache = cache ? cache : kernel->cacheConfig.config.executed;
    return cache == CU_FUNC_CACHE_PREFER_L1 ? 1 : cache == CU_FUNC_CACHE_PREFER_EQUAL ? 1 + 50 : 0;
}

/* The records name their common fields alike, at different offsets. */
#define COMMON_FIELDS(source, operation)                                               \
    .start = (int64_t)(source)->start, .end = (int64_t)(source)->end,                  \
    .place = {calls_correlation((source)->correlationId), (int32_t)(source)->streamId, \
              device_index((source)->deviceId), operation},                            \
    .node = (source)->graphId ? (source)->graphNodeId : 0, .in_graph = (source)->graphId != 0
#define COPY_FIELDS(source)                                                      \
    COMMON_FIELDS(source, OP_COPY),                                              \
        .transfer = {(source)->bytes, direction_of((source)->copyKind),          \
                     (source)->srcKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE || \
                         (source)->dstKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE}

bool activity_read(const CUpti_Activity *source, CUpti_ActivityKind kind, work_record *work) {
    const kernel_activity *kernel = (const void *)source;
    const memset_activity *fill = (const void *)source;
    switch (kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        *work = (work_record){COMMON_FIELDS(kernel, OP_KERNEL),
                              .header.name = kernel->name ? name_intern(kernel->name) : NAME_LOST,
                              .registers = kernel->registersPerThread,
                              .kernel = {{kernel->gridX, kernel->gridY, kernel->gridZ},
                                         {kernel->blockX, kernel->blockY, kernel->blockZ},
                                         kernel->staticSharedMemory,
                                         kernel->dynamicSharedMemory,
                                         kernel->localMemoryPerThread,
                                         carveout_of(kernel)}};
        return true;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        *work = (work_record){COPY_FIELDS((const copy_activity *)source)};
        return true;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        *work = (work_record){COPY_FIELDS((const peer_activity *)source)};
        return true;
    case CUPTI_ACTIVITY_KIND_MEMSET:
        *work = (work_record){COMMON_FIELDS(fill, OP_MEMSET), .transfer.bytes = fill->bytes};
        return true;
    default:
        return false;
    }
}

/* The driver numbers each context's launches whether or not they are traced. */
static void count_numbered(const kernel_activity *kernel) {
    static struct {
        uint32_t context;
        int64_t highest;
    } contexts[MAX_DEVICES];
    __auto_type known = &contexts[kernel->contextId % COUNT_OF(contexts)];
    if (known->context != kernel->contextId || !known->highest) {
        known->context = kernel->contextId;
        known->highest = kernel->gridId - 1;
    }
    activity_seen.numbered_kernels += MAX(kernel->gridId - known->highest, 0);
    known->highest = MAX(known->highest, kernel->gridId);
}

void activity_pass_on(const CUpti_Activity *source, work_record work) {
    static uint32_t previous_launch;
    if (work.in_graph) {
        activity_seen.graph_nodes++;
        activity_seen.graph_launches += work.place.correlation != previous_launch;
        previous_launch = work.place.correlation;
    } else if (work.place.op == OP_KERNEL) {
        count_numbered((const void *)source);
    }
    bool timed = work.start > 0 && work.end >= work.start &&
                 !(measuring_is_on && measuring_slowed(work.place.correlation));
    if (timed && !is_collective_name(name_text(work.header.name)))
        activity_seen.busy_ns[(uint32_t)work.place.stream % COUNTED_STREAMS] +=
            work.end - work.start + LEAST_GAP;
    int64_t offset = timed ? offset_for(work.end) : 0;
    work.start = timed ? work.start - offset : 0;
    work.end = timed ? work.end - offset : 0;
    work.needs_launch = atomic_load_explicit(&activity_needs_launch, memory_order_relaxed);
    ring_write(&device_ring, RECORD_WORK, work.header.name, &work, sizeof work);
}
