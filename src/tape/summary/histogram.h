/* Durations in buckets 1/64 of their size wide, so a percentile is within 0.8%. */
#pragma once
#include "base/map.h"

enum { HISTOGRAM_SUB_BITS = 6, HISTOGRAM_BUCKETS = 4096 };

/* All zeros is an empty one. It allocates nothing until a second bucket is used. */
typedef union {
    map counts;
    struct {
        map_slot *slots; /* those of `counts`; NULL while there is `only` one bucket */
        map_slot only;
    };
} histogram;

static inline uint64_t histogram_bucket(int64_t ns) {
    int shift = 63 - HISTOGRAM_SUB_BITS - __builtin_clzll((uint64_t)ns | 1U << HISTOGRAM_SUB_BITS);
    return ((uint64_t)shift << HISTOGRAM_SUB_BITS) + ((uint64_t)ns >> shift);
}

void histogram_put(histogram *durations, uint64_t bucket, int64_t count);

static inline void histogram_add(histogram *durations, int64_t ns) {
    uint64_t bucket = histogram_bucket(ns);
    map_slot *slot = durations->slots ? map_find(&durations->counts, bucket) : NULL;
    if (slot && slot->value)
        slot->value++;
    else
        histogram_put(durations, bucket, 1);
}

/* Pairs of bucket and count, in no order; those with a count of 0 are unused. */
size_t histogram_slots(const histogram *durations, const map_slot **slots);
size_t histogram_used(const histogram *durations);
int64_t histogram_count(const histogram *durations);
void histogram_merge(histogram *into, const histogram *from);

/* By nearest rank; the histogram must not be empty. */
int64_t histogram_percentile(const histogram *durations, int percent);
void histogram_free(histogram *durations);
