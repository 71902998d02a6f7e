/* The stand-in CUPTI's activity buffers. They behave as CUPTI 13.0's were seen to on an H100:
 * - Each launching thread asks for its own buffer. A record is written at the launch, without
 *   times and with the top bit of its kind set.
 * - A flush, or the worker thread, completes each thread's records in place and in order, up to
 *   the first unfinished one. After a fault nothing more completes.
 * - A flush then delivers the wholly complete buffers, from another thread. A forced one delivers
 *   them all; unfinished records have no times, and never come again.
 * - With activity off, a graph's launch overwrites the end times of its last traced launch, unless
 *   those records are complete. */
#include "cupti_parts.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define INCOMPLETE 0x80000000U
#define WORKER_PERIOD (70 * MILLISECOND)
#define YEAR (SECOND * 3600 * 24 * 365)

typedef struct {
    uint8_t *record;
    int64_t start, duration;
    CUcontext context;
    quirk quirk;
    const void *node;
} timing;

typedef struct loan {
    struct loan *next;
    uint8_t *memory;
    size_t size, used, count, completed;
    timing timings[];
} loan;

typedef struct {
    loan *oldest, *open;
} thread_buffers;

static pthread_mutex_t records_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t flush_lock = PTHREAD_MUTEX_INITIALIZER;
static thread_buffers threads[256];
static size_t thread_count;
static _Thread_local thread_buffers *own;

static _Atomic bool enabled[CUPTI_ACTIVITY_KIND_COUNT], promised_zeros, used_first_calls;
static _Atomic size_t dropped_records;
static _Atomic CUpti_BuffersCallbackRequestFunc request;
static _Atomic CUpti_BuffersCallbackCompleteFunc deliver;
static _Atomic CUpti_TimestampCallbackFunc own_clock;
static int64_t wall_offset;

static size_t size_of(uint32_t kind) {
    return kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ? sizeof(CUpti_ActivityKernel10)
           : kind == CUPTI_ACTIVITY_KIND_MEMCPY          ? sizeof(CUpti_ActivityMemcpy6)
           : kind == CUPTI_ACTIVITY_KIND_MEMSET          ? sizeof(CUpti_ActivityMemset4)
                                                         : 0;
}

__attribute__((constructor)) static void read_wall_clock(void) {
    wall_offset = clock_ns(CLOCK_REALTIME) - now_ns();
}

static int64_t clock_offset(void) {
    CUpti_TimestampCallbackFunc clock = own_clock;
    return clock ? (int64_t)clock() - now_ns() : wall_offset + driver->clock_step;
}

static void open_buffer(void) {
    uint8_t *memory = NULL;
    size_t size = 0, most_records = 0;
    request(&memory, &size, &most_records);
    if (!promised_zeros)
        memset(memory, 0, size);
    loan **last = &own->oldest;
    while (*last)
        last = &(*last)->next;
    *last = own->open =
        malloc(sizeof(loan) + size / sizeof(CUpti_ActivityMemset4) * sizeof(timing));
    *own->open = (loan){.memory = memory, .size = size};
    driver->buffer_bytes += (int64_t)size;
}

static void overwrite_end(const gpu_work *work) {
    pthread_mutex_lock(&records_lock);
    timing *last = NULL;
    for (loan *each = own ? own->oldest : NULL; each; each = each->next)
        for (size_t i = each->completed; i < each->count; i++)
            last = each->timings[i].node == work->node ? &each->timings[i] : last;
    if (last)
        last->duration = work->start + work->duration - last->start;
    pthread_mutex_unlock(&records_lock);
}

void record_launch(const gpu_work *work, CUcontext context) {
    uint32_t kind = work->record.kind;
    size_t size = size_of(kind);
    if (!enabled[kind]) {
        if (work->node)
            overwrite_end(work);
        return;
    }
    if (work->quirk == DROPPED) {
        dropped_records++;
        return;
    }
    pthread_mutex_lock(&records_lock);
    own = own ? own : &threads[thread_count++];
    if (!own->open || own->open->used + size > own->open->size)
        open_buffer();
    uint8_t *record = own->open->memory + own->open->used;
    if (memcmp(record, &(activity){.kernel = {0}}, size) != 0)
        abort(); /* the buffer was promised to be zeroed */
    memcpy(record + sizeof kind, (const char *)&work->record + sizeof kind, size - sizeof kind);
    __atomic_store_n((uint32_t *)record, kind | INCOMPLETE, __ATOMIC_RELEASE);
    own->open->timings[own->open->count++] =
        (timing){record, work->start, work->duration, context, work->quirk, work->node};
    own->open->used += size;
    pthread_mutex_unlock(&records_lock);
}

/* The probe may be reading the record meanwhile, but ignores the times of an incomplete one. */
__attribute__((no_sanitize("thread"))) static void set_times(uint8_t *record, int64_t start,
                                                             int64_t end) {
    CUpti_ActivityMemset4 *any = (void *)record; /* all three kinds have them here */
    any->start = (uint64_t)start;
    any->end = (uint64_t)end;
}

static bool complete(const timing *work, bool forced) {
    int64_t now = now_ns(), start = work->start + clock_offset();
    bool finished = work->start + work->duration <= now && now < work->context->fault_at;
    if (!finished && !forced)
        return false;
    start += work->quirk == TIMES_IN_FUTURE ? YEAR : work->quirk == TIMES_IN_PAST ? -YEAR : 0;
    int64_t duration = work->quirk == REVERSED_TIMES ? -work->duration : work->duration;
    if (finished && work->quirk != ZERO_TIMES)
        set_times(work->record, start, start + duration);
    __atomic_fetch_and((uint32_t *)work->record, ~INCOMPLETE, __ATOMIC_RELEASE);
    return true;
}

static void *deliver_all(void *first) {
    for (loan *done = first, *next; done; done = next) {
        next = done->next;
        deliver(NULL, 0, done->memory, done->size, done->used);
        driver->buffer_bytes -= (int64_t)done->size;
        free(done);
    }
    return NULL;
}

typedef enum { FULL_BUFFERS, COMPLETE_BUFFERS, ALL_BUFFERS } flush_reach;

static void flush(flush_reach reach) {
    loan *ready = NULL, **last = &ready;
    pthread_mutex_lock(&flush_lock);
    pthread_mutex_lock(&records_lock);
    for (thread_buffers *thread = threads; thread < threads + thread_count; thread++) {
        for (loan *each; (each = thread->oldest);) {
            while (each->completed < each->count &&
                   complete(&each->timings[each->completed], reach == ALL_BUFFERS))
                each->completed++;
            if (each->completed < each->count || (each == thread->open && reach == FULL_BUFFERS))
                break;
            thread->oldest = each->next;
            thread->open = each->next ? thread->open : NULL;
            each->next = NULL;
            *last = each;
            last = &each->next;
        }
    }
    pthread_mutex_unlock(&records_lock);
    pthread_t other;
    if (ready && pthread_create(&other, NULL, deliver_all, ready) == 0)
        pthread_join(other, NULL);
    pthread_mutex_unlock(&flush_lock);
}

CUptiResult cuptiActivityFlushAll(uint32_t flag) {
    while (driver->flush_blocks)
        sleep_ns(MILLISECOND);
    flush(flag & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED ? ALL_BUFFERS : COMPLETE_BUFFERS);
    return CUPTI_SUCCESS;
}

static void *work_in_background(void *unused) {
    for (; !driver->flush_blocks; sleep_ns(WORKER_PERIOD))
        flush(FULL_BUFFERS);
    return unused;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
                                           CUpti_BuffersCallbackCompleteFunc funcBufferCompleted) {
    CUptiResult result = attach();
    pthread_t worker;
    deliver = funcBufferCompleted;
    if (!atomic_exchange(&request, funcBufferRequested) &&
        !pthread_create(&worker, NULL, work_in_background, NULL))
        pthread_detach(worker);
    return result;
}

void reset_activity(void) {
    for (size_t kind = 0; kind < CUPTI_ACTIVITY_KIND_COUNT; kind++)
        enabled[kind] = false;
    promised_zeros = used_first_calls = false;
    own_clock = NULL;
}

static CUptiResult set_enabled(CUpti_ActivityKind kind, bool on) {
    CUptiResult result = attach();
    if (on && driver->in_init)
        driver->enabled_in_init = true;
    if (!on && enabled[kind])
        driver->was_disabled = true;
    enabled[kind] = on;
    driver->traces_copies = enabled[CUPTI_ACTIVITY_KIND_MEMCPY];
    return result;
}

bool traces_kernels(void) {
    return enabled[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL];
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && sampling_is_enabled())
        return CUPTI_ERROR_NOT_COMPATIBLE; /* as on an H100 */
    used_first_calls = true;
    return set_enabled(kind, true);
}

/* From CUPTI 13.2 on. It cannot be mixed with the first version. */
CUptiResult cuptiActivityEnable_v2(CUpti_SubscriberHandle subscriber, CUpti_ActivityKind kind,
                                   void *config) {
    (void)subscriber, (void)config;
    return used_first_calls ? CUPTI_ERROR_INVALID_OPERATION : set_enabled(kind, true);
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
    return set_enabled(kind, false);
}

CUptiResult cuptiActivityEnableContext(CUcontext context, CUpti_ActivityKind kind) {
    (void)context;
    return cuptiActivityEnable(kind);
}

CUptiResult cuptiActivityDisableContext(CUcontext context, CUpti_ActivityKind kind) {
    (void)context;
    return cuptiActivityDisable(kind);
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attr, size_t *valueSize,
                                      void *value) {
    if (attr == CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER && *valueSize == sizeof(uint8_t))
        promised_zeros = *(uint8_t *)value;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t validBufferSizeBytes,
                                       CUpti_Activity **record) {
    uint8_t *next = *record ? (uint8_t *)*record + size_of((*record)->kind) : buffer;
    if (next >= buffer + validBufferSizeBytes)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = (CUpti_Activity *)next;
    return size_of((*record)->kind) ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_KIND;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t streamId,
                                              size_t *dropped) {
    (void)context, (void)streamId;
    *dropped = atomic_exchange(&dropped_records, 0);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc funcTimestamp) {
    own_clock = funcTimestamp;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t *timestamp) {
    *timestamp = (uint64_t)(clock_offset() + now_ns());
    return CUPTI_SUCCESS;
}
