#include "tape/summary/histogram.h"

#include "base/memory.h"
#include "base/numbers.h"
#include <math.h>

void histogram_put(histogram *durations, uint64_t bucket, int64_t count) {
    map_slot *only = &durations->only;
    if (count <= 0 || bucket > histogram_bucket(INT64_MAX))
        return;
    if (!durations->slots && (!only->value || only->key == bucket)) {
        *only = (map_slot){bucket, (uint64_t)capped_sum((int64_t)only->value, count)};
        return;
    }
    if (!durations->slots) {
        map_slot first = *only;
        durations->counts = (map){0};
        map_put(&durations->counts, first.key, first.value);
    }
    int64_t before = (int64_t)map_get(&durations->counts, bucket);
    map_put(&durations->counts, bucket, (uint64_t)capped_sum(before, count));
}

size_t histogram_slots(const histogram *durations, const map_slot **slots) {
    *slots = durations->slots ? durations->counts.slots : &durations->only;
    return durations->slots ? durations->counts.capacity : 1;
}

size_t histogram_used(const histogram *durations) {
    return durations->slots ? durations->counts.count : durations->only.value != 0;
}

int64_t histogram_count(const histogram *durations) {
    const map_slot *slots = NULL;
    int64_t count = 0;
    for (size_t i = histogram_slots(durations, &slots); i--;)
        count = capped_sum(count, (int64_t)slots[i].value);
    return count;
}

void histogram_merge(histogram *into, const histogram *from) {
    const map_slot *slots = NULL;
    for (size_t i = histogram_slots(from, &slots); i--;)
        histogram_put(into, slots[i].key, (int64_t)slots[i].value);
}

static int64_t middle_of(uint64_t bucket) {
    uint64_t octave = bucket >> HISTOGRAM_SUB_BITS;
    uint64_t shift = octave ? octave - 1 : 0;
    uint64_t lowest = (bucket - (shift << HISTOGRAM_SUB_BITS)) << shift;
    return (int64_t)(lowest + (UINT64_C(1) << shift) / 2);
}

static int by_bucket(const void *left, const void *right) {
    return COMPARE(((const map_slot *)left)->key, ((const map_slot *)right)->key);
}

int64_t histogram_percentile(const histogram *durations, int percent) {
    const map_slot *slots = NULL;
    map_slot used[HISTOGRAM_BUCKETS];
    size_t count = 0;
    for (size_t i = histogram_slots(durations, &slots); i--;)
        if (slots[i].value)
            used[count++] = slots[i];
    if (!count)
        return 0;
    qsort(used, count, sizeof *used, by_bucket);
    double rank = ceil((double)histogram_count(durations) * percent / 100);
    size_t at = 0;
    while (at + 1 < count && (rank -= (double)used[at].value) > 0)
        at++;
    return middle_of(used[at].key);
}

void histogram_free(histogram *durations) {
    map_free(&durations->counts);
}
