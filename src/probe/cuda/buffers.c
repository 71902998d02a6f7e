#include "probe/cuda/buffers.h"

#include "base/memory.h"
#include "probe/annotate.h"
#include "probe/cuda/activity.h"
#include "probe/ring.h"
#include <string.h>

enum {
    BUFFER_BYTES = 1 << 20,
    SPARE_BUFFERS = 4,
    MOST_HELD_BUFFERS = 32,
    MAX_THREADS_SHOWN = 64,
    KIND_MASK = 0x7FFFFFFF, /* CUPTI sets the top bit of an incomplete record's kind */
};
/* A kernel that never ends holds back all its thread's later work, and the memory for it. */
#define LONGEST_HOLD (5 * SECOND)

typedef struct buffer {
    struct buffer *next;
    pthread_t owner;
    size_t read;       /* what was passed on before CUPTI handed it back */
    uint64_t read_sum; /* of those records' times, to check that they were final */
    _Alignas(8) uint8_t records[BUFFER_BYTES];
} buffer;

/* Launching threads take only the first, and briefly. The second is for reading records. */
static pthread_mutex_t lists_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t reading_lock = PTHREAD_MUTEX_INITIALIZER;
static buffer *lent, *spares;
static size_t spare_count;
static _Atomic size_t lent_count;
static bool reads_in_place = true;

static void lend(uint8_t **memory, size_t *size, size_t *most_records) {
    pthread_mutex_lock(&lists_lock);
    buffer *given = spares;
    if (given) {
        spares = given->next;
        spare_count--;
    }
    if (given || (given = calloc(1, sizeof *given))) {
        given->next = NULL;
        given->owner = pthread_self();
        buffer **last = &lent;
        while (*last)
            last = &(*last)->next;
        *last = given;
        lent_count++;
    }
    pthread_mutex_unlock(&lists_lock);
    *memory = given ? given->records : NULL;
    *size = given ? BUFFER_BYTES : 0;
    *most_records = 0;
}

static buffer *take_back(const uint8_t *memory) {
    pthread_mutex_lock(&lists_lock);
    buffer **link = &lent;
    while (*link && (*link)->records != memory)
        link = &(*link)->next;
    buffer *found = *link;
    if (found) {
        *link = found->next;
        lent_count--;
    }
    pthread_mutex_unlock(&lists_lock);
    return found;
}

static void recycle(buffer *done, size_t used) {
    memset(done->records, 0, used);
    done->read = done->read_sum = 0;
    pthread_mutex_lock(&lists_lock);
    bool kept = spare_count < SPARE_BUFFERS;
    if (kept) {
        done->next = spares;
        spares = done;
        spare_count++;
    }
    pthread_mutex_unlock(&lists_lock);
    if (!kept)
        free(done);
}

static void read_delivered(const buffer *done, size_t used) {
    uint64_t sum = 0;
    work_record work;
    activity_align_clock();
    for (CUpti_Activity *source = NULL;
         cuda.cuptiActivityGetNextRecord((uint8_t *)done->records, used, &source) ==
         CUPTI_SUCCESS;) {
        if (!activity_read(source, source->kind, &work))
            continue;
        if ((const uint8_t *)source < done->records + done->read)
            sum += (uint64_t)work.start + (uint64_t)work.end;
        else
            activity_pass_on(source, work);
    }
    if (sum != done->read_sum && reads_in_place) {
        reads_in_place = false;
        probe_note("this CUPTI changes records until it hands them over: a few GPU times are "
                   "inexact, and from here on a kill can lose more than 100 ms of timings");
    }
}

static void on_delivery(CUcontext context, uint32_t stream, uint8_t *memory, size_t size,
                        size_t used) {
    (void)size;
    pthread_mutex_lock(&reading_lock);
    buffer *done = take_back(memory);
    if (done)
        read_delivered(done, used);
    pthread_mutex_unlock(&reading_lock);
    if (done)
        recycle(done, used);
    size_t dropped = 0;
    if (cuda.cuptiActivityGetNumDroppedRecords(context, stream, &dropped) == CUPTI_SUCCESS)
        probe_count(DROPPED_BY_DRIVER, (int64_t)dropped);
}

/* Sizes differ between versions, so CUPTI is asked to step through a buffer full of that kind. */
static size_t record_size(uint32_t kind) {
    static size_t sizes[128];
    if (kind < COUNT_OF(sizes) && !sizes[kind]) {
        _Alignas(8) uint32_t pattern[512];
        for (size_t i = 0; i < COUNT_OF(pattern); i++)
            pattern[i] = kind;
        CUpti_Activity *second = NULL;
        for (int step = 0; step < 2; step++)
            if (cuda.cuptiActivityGetNextRecord((uint8_t *)pattern, sizeof pattern, &second) !=
                CUPTI_SUCCESS)
                return 0;
        sizes[kind] = (size_t)((uint8_t *)second - (uint8_t *)pattern);
    }
    return kind < COUNT_OF(sizes) ? sizes[kind] : 0;
}

typedef enum { NOTHING_HELD, HELD_UNFINISHED, HELD_UNREADABLE } holding;

/* `held` becomes the first record that cannot be passed on. */
static holding read_in_place(buffer *open, work_record *held) {
    while (open->read + sizeof(uint32_t) <= BUFFER_BYTES) {
        const CUpti_Activity *source = (const void *)(open->records + open->read);
        uint32_t marked =
            __atomic_load_n((const uint32_t *)(open->records + open->read), __ATOMIC_ACQUIRE);
        uint32_t kind = marked & KIND_MASK;
        if (!marked)
            break;
        size_t size = record_size(kind);
        *held = (work_record){0};
        if (!size || open->read + size > BUFFER_BYTES)
            return HELD_UNREADABLE;
        if (activity_read(source, kind, held)) {
            if (!reads_in_place)
                return HELD_UNREADABLE;
            if (marked != kind || !held->end)
                return HELD_UNFINISHED;
            open->read_sum += (uint64_t)held->start + (uint64_t)held->end;
            activity_pass_on(source, *held);
        }
        open->read += size;
    }
    return NOTHING_HELD;
}

static buffer *next_lent(const buffer *previous) {
    pthread_mutex_lock(&lists_lock);
    buffer *next = previous ? previous->next : lent;
    pthread_mutex_unlock(&lists_lock);
    return next;
}

/* Behind a thread's first unfinished work, CUPTI completes nothing, finished or not. */
static void read_all_in_place(look_record *look) {
    pthread_t held_up[MAX_THREADS_SHOWN];
    size_t held_up_count = 0;
    for (buffer *open = next_lent(NULL); open; open = next_lent(open)) {
        work_record held;
        holding state = read_in_place(open, &held);
        if (state == NOTHING_HELD)
            continue;
        if (!look->holding || is_older_id(held.place.correlation, look->oldest_held))
            look->oldest_held = held.place.correlation;
        look->holding = true;
        size_t known = 0;
        while (known < held_up_count && !pthread_equal(held_up[known], open->owner))
            known++;
        if (known < held_up_count || known == MAX_THREADS_SHOWN)
            continue;
        held_up[held_up_count++] = open->owner;
        if (state == HELD_UNFINISHED)
            ring_write(&device_ring, RECORD_UNFINISHED, held.header.name,
                       &(call_record){.place = held.place}, sizeof(call_record));
    }
}

look_record buffers_look(void) {
    static uint32_t oldest_held;
    static int64_t held_since;
    look_record look = {.at = now_ns()};
    if (lent_count)
        cuda.cuptiActivityFlushAll(0);
    pthread_mutex_lock(&reading_lock);
    if (lent_count)
        activity_align_clock();
    read_all_in_place(&look);
    ring_write(&device_ring, RECORD_LOOK, NAME_NONE, &look, sizeof look);
    pthread_mutex_unlock(&reading_lock);

    if (!look.holding || look.oldest_held != oldest_held)
        held_since = look.at;
    oldest_held = look.oldest_held;
    if (lent_count > MOST_HELD_BUFFERS && look.at - held_since > LONGEST_HOLD)
        buffers_force_out();
    return look;
}

void buffers_write(record_type type, const void *whole, uint32_t size) {
    pthread_mutex_lock(&reading_lock);
    ring_write(&device_ring, type, NAME_NONE, whole, size);
    pthread_mutex_unlock(&reading_lock);
}

void buffers_force_out(void) {
    if (lent_count)
        cuda.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

static void set_flag(CUpti_ActivityAttribute attribute, uint8_t value) {
    size_t size = sizeof value;
    cuda.cuptiActivitySetAttribute(attribute, &size, &value);
}

/* Without the first, CUPTI clears each buffer on the thread that launches. Without the second, that
 * of CUDA 12 shares a buffer among threads, so that one stuck kernel holds back all their timings.
 */
CUptiResult buffers_register(void) {
    set_flag(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, true);
    set_flag(CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER, true);
    return cuda.cuptiActivityRegisterCallbacks(lend, on_delivery);
}

void buffers_yield(void) {
    buffers_force_out();
    set_flag(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, false);
}
