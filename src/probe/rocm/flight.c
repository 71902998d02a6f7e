#include "probe/rocm/flight.h"

#include "probe/reserve.h"
#include "probe/ring.h"
#include "probe/rocm/tracing.h"
#include <stdlib.h>

enum { MAX_IN_FLIGHT = 1 << 18, BUCKETS = 1 << 14, LANES = 256 };
#define CLOCK_JITTER (50 * MICROSECOND)
/* The SDK never tells of work whose times it cannot read. Such work is known to have finished
 * when later work of its stream did so this long ago. */
#define OVERTAKEN SECOND

typedef struct entry {
    uint64_t key, queue, serial;
    int64_t overtaken_at;
    struct entry *older, *newer, *next; /* the last in its bucket, or among the free ones */
    work_record work;
} entry;

/* A stream or a queue. One that shares its place with another is only looked at more often. */
typedef struct {
    uint64_t id, value;
} lane;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static entry *pool, *unused, *buckets[BUCKETS];
static entry all = {.older = &all, .newer = &all};
static size_t pool_used;
static uint64_t last_serial;
static lane finished[LANES]; /* the newest serial, by stream */
static int64_t clock_offset;

static uint64_t stream_of(const entry *each) {
    return (uint64_t)each->work.place.stream * (MAX_DEVICES + 1) + each->work.place.device + 1;
}

/* The SDK's clock is CLOCK_BOOTTIME. A steady offset keeps the distances between records exact. */
static void align_clock(void) {
    rocprofiler_timestamp_t theirs = 0;
    int64_t before = 0, after = 0;
    for (int attempt = 0; attempt < 5 && (!attempt || after - before > 2 * MICROSECOND);
         attempt++) {
        before = now_ns();
        sdk.get_timestamp(&theirs);
        after = now_ns();
    }
    int64_t offset = (int64_t)theirs - (before + after) / 2;
    if (llabs(offset - clock_offset) > CLOCK_JITTER + after - before)
        clock_offset = offset;
}

static entry **link_to(uint64_t key) {
    entry **link = &buckets[key % BUCKETS];
    while (*link && (*link)->key != key)
        link = &(*link)->next;
    return link;
}

static void release(entry *gone) {
    entry **link = &buckets[gone->key % BUCKETS];
    while (*link && *link != gone)
        link = &(*link)->next;
    *link = gone->next;
    gone->older->newer = gone->newer;
    gone->newer->older = gone->older;
    gone->next = unused;
    unused = gone;
}

bool flight_start(void) {
    pthread_mutex_lock(&lock);
    if (!pool)
        pool = reserve_memory(MAX_IN_FLIGHT * sizeof *pool);
    while (all.newer != &all) /* an earlier recording's */
        release(all.newer);
    align_clock();
    pthread_mutex_unlock(&lock);
    return pool;
}

bool flight_add(uint64_t key, uint64_t queue, const work_record *work) {
    pthread_mutex_lock(&lock);
    entry *added = unused ? unused : pool_used < MAX_IN_FLIGHT ? &pool[pool_used++] : NULL;
    if (added) {
        unused = unused ? unused->next : NULL;
        entry **bucket = &buckets[key % BUCKETS];
        *added = (entry){key, queue, ++last_serial, 0, all.older, &all, *bucket, *work};
        *bucket = all.older = all.older->newer = added;
    }
    pthread_mutex_unlock(&lock);
    if (!added)
        probe_count(DROPPED_IN_FLIGHT, 1);
    return added;
}

static void pass_on(entry *done) {
    work_record *work = &done->work;
    if (work->start && work->place.op == OP_KERNEL) {
        rocm_seen.work.kernels++;
        rocm_seen.work.kernel_ns += work->end - work->start;
    }
    ring_write(&device_ring, RECORD_WORK, work->header.name, work, sizeof *work);
    release(done);
}

void flight_finish(uint64_t key, rocprofiler_timestamp_t start, rocprofiler_timestamp_t end) {
    if (!rocm_tracing_runs())
        return;
    pthread_mutex_lock(&lock);
    entry *done = *link_to(key);
    if (done) {
        if (start && end >= start && end <= INT64_MAX / 2) {
            done->work.start = (int64_t)start - clock_offset;
            done->work.end = (int64_t)end - clock_offset;
        }
        finished[stream_of(done) % LANES] = (lane){stream_of(done), done->serial};
        pass_on(done);
    }
    pthread_mutex_unlock(&lock);
}

static bool is_overtaken(entry *each, int64_t now) {
    const lane *latest = &finished[stream_of(each) % LANES];
    if (!each->overtaken_at && latest->id == stream_of(each) && latest->value > each->serial)
        each->overtaken_at = now;
    return each->overtaken_at;
}

static bool is_first_in(lane *seen, uint64_t id) {
    bool first = seen[id % LANES].id != id;
    seen[id % LANES].id = id;
    return first;
}

/* HIP runs many streams on a few queues, and work behind another stream's is no culprit. */
static void show_if_first(const entry *each, lane *streams, lane *queues) {
    bool first = is_first_in(streams, stream_of(each));
    if ((!each->queue || is_first_in(queues, each->queue)) && first)
        ring_write(&device_ring, RECORD_UNFINISHED, each->work.header.name,
                   &(call_record){.place = each->work.place}, sizeof(call_record));
}

bool flight_look(void) {
    lane streams[LANES] = {0}, queues[LANES] = {0};
    pthread_mutex_lock(&lock);
    align_clock();
    look_record look = {.at = now_ns()};
    for (entry *each = all.newer, *next; each != &all; each = next) {
        next = each->newer;
        if (!is_overtaken(each, look.at)) {
            show_if_first(each, streams, queues);
        } else if (look.at - each->overtaken_at >= OVERTAKEN) {
            pass_on(each);
            continue;
        }
        uint32_t id = each->work.place.correlation;
        if (!look.holding || is_older_id(id, look.oldest_held))
            look.oldest_held = id;
        look.holding = true;
    }
    ring_write(&device_ring, RECORD_LOOK, NAME_NONE, &look, sizeof look);
    pthread_mutex_unlock(&lock);
    return look.holding;
}
