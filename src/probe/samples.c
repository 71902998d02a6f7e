#include "probe/samples.h"

#include "base/hash.h"
#include "base/stalls.h"
#include "probe/names.h"
#include "probe/ring.h"
#include <stdlib.h>
#include <string.h>

#define FLUSH_PERIOD SECOND
enum { MAX_PLACES = 1 << 16, SLOTS = 2 * MAX_PLACES };

_Static_assert(MAX_STALLS == GPUTAPE_MAX_STALLS, "a region has room for every reason");

typedef struct {
    sample_place place;
    uint32_t count, slot;
} sample_sum;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static job_context holder;

static struct {
    sample_sum sums[MAX_PLACES];
    uint32_t slots[SLOTS]; /* 1 + the index of a sum */
} * table;
static uint32_t used;
static int64_t first, last;
static _Atomic name_id current_region;

static name_id stalls[MAX_STALLS];
static uint64_t stall_totals[MAX_STALLS], dropped_total, overflows;
static _Atomic uint64_t missed_launches;

bool samples_lock(int64_t patience) {
    struct timespec deadline = to_timespec(patience ? clock_ns(CLOCK_REALTIME) + patience : 0);
    if (patience ? pthread_mutex_timedlock(&lock, &deadline) : pthread_mutex_trylock(&lock))
        return false;
    holder = probe_enter();
    return true;
}

void samples_unlock(void) {
    job_context entered = holder;
    pthread_mutex_unlock(&lock);
    probe_leave(entered);
}

void samples_after_fork(void) {
    pthread_mutex_init(&lock, NULL);
    used = 0;
}

int samples_stall(const char *name) {
    name_id id = name_intern(name);
    for (int i = 0; i < MAX_STALLS && id != NAME_LOST; i++)
        if (!stalls[i] || stalls[i] == id) {
            stalls[i] = id;
            return i;
        }
    return -1;
}

static void write_sum(const sample_sum *sum) {
    const sample_place *place = &sum->place;
    samples_record whole = {.start = first,
                            .end = last,
                            .binary = place->binary,
                            .region = current_region,
                            .reason = place->stall < 0 ? NAME_NONE : stalls[place->stall],
                            .offset = place->offset,
                            .count = sum->count,
                            .device = place->device};
    ring *owner = ring_with_room(thread_ring, RECORD_SAMPLES, sizeof whole);
    if (owner)
        ring_write(owner, RECORD_SAMPLES, place->function, &whole, sizeof whole);
    else
        probe_count(DROPPED_SAMPLES, sum->count);
}

/* The tape stores a list in a steady order in fewer bytes. */
static int by_place(const void *left, const void *right) {
    const sample_place *one = left, *other = right;
    if (one->function != other->function)
        return one->function < other->function ? -1 : 1;
    if (one->offset != other->offset)
        return one->offset < other->offset ? -1 : 1;
    return one->stall - other->stall;
}

void samples_flush(void) {
    if (used)
        qsort(table->sums, used, sizeof *table->sums, by_place);
    for (uint32_t i = 0; i < used; i++) {
        write_sum(&table->sums[i]);
        table->slots[table->sums[i].slot] = 0;
    }
    used = 0;
}

void samples_flush_if_due(void) {
    if (used && now_ns() - first >= FLUSH_PERIOD)
        samples_flush();
}

static sample_sum *sum_at(const sample_place *place) {
    uint32_t slot = hash_bytes(place, sizeof *place) % SLOTS;
    for (; table->slots[slot]; slot = (slot + 1) % SLOTS)
        if (!memcmp(&table->sums[table->slots[slot] - 1].place, place, sizeof *place))
            return &table->sums[table->slots[slot] - 1];
    table->sums[used] = (sample_sum){*place, 0, slot};
    table->slots[slot] = ++used;
    return &table->sums[used - 1];
}

void samples_add(sample_place place, uint32_t count, int64_t since, int64_t until) {
    if (place.stall >= 0)
        stall_totals[place.stall] += count;
    if (!table && !(table = calloc(1, sizeof *table))) {
        probe_count(DROPPED_SAMPLES, count);
        return;
    }
    first = used && first < since ? first : since;
    last = until;
    sample_sum *sum = sum_at(&place);
    if (sum->count > UINT32_MAX - count) {
        samples_flush();
        sum = sum_at(&place);
    }
    sum->count += count;
    if (used == MAX_PLACES)
        samples_flush();
}

void samples_dropped(uint64_t count) {
    dropped_total += count;
    if (count)
        probe_count(DROPPED_SAMPLES_BY_GPU, (int64_t)count);
}

void samples_overflowed(void) {
    overflows++;
    probe_count(DROPPED_SAMPLE_BUFFERS, 1);
}

uint64_t samples_overflow_count(void) {
    return overflows;
}

void samples_enter_region(name_id region) {
    samples_flush();
    current_region = region;
}

bool samples_in_region(void) {
    return atomic_load_explicit(&current_region, memory_order_relaxed);
}

void samples_missed_launch(bool is_loss) {
    missed_launches++;
    if (is_loss)
        probe_count(DROPPED_SAMPLED_LAUNCHES, 1);
}

uint64_t samples_missed_launches(void) {
    return missed_launches;
}

void samples_read_totals(gputape_pc_region *totals) {
    *totals = (gputape_pc_region){.dropped = dropped_total};
    for (int i = 0; i < MAX_STALLS && stalls[i]; i++)
        totals->stalls[totals->stall_count++] =
            (gputape_stall){name_text(stalls[i]), stall_totals[i]};
}
