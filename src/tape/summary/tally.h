/* Running totals. Sums stop at the largest number: neither weeks of threads nor a forged tape can
 * overflow them. */
#pragma once
#include <math.h>
#include <stdint.h>
#include <string.h>

#define RARELY(condition) __builtin_expect(!!(condition), 0)
#define COMPARE(left, right) (((left) > (right)) - ((left) < (right)))

static inline int64_t smaller(int64_t left, int64_t right) {
    return left < right ? left : right;
}

static inline int64_t larger(int64_t left, int64_t right) {
    return left > right ? left : right;
}

static inline int64_t capped_sum(int64_t left, int64_t right) {
    int64_t sum = 0;
    if (RARELY(__builtin_add_overflow(left, right, &sum)))
        return right > 0 ? INT64_MAX : INT64_MIN;
    return sum;
}

/* Both of these are for numbers that are not negative. */
static inline int64_t capped_product(int64_t left, int64_t right) {
    int64_t product = 0;
    return __builtin_mul_overflow(left, right, &product) ? INT64_MAX : product;
}

static inline int64_t capped_round(double number) {
    return number < 0x1p63 ? (int64_t)round(number) : INT64_MAX;
}

/* The share of `amount` that falls to `part` of `whole`. */
static inline int64_t prorated(int64_t amount, int64_t part, int64_t whole) {
    return part >= whole ? amount : (int64_t)((__int128)amount * part / whole);
}

static inline double double_from_bits(int64_t bits) {
    double number = 0;
    memcpy(&number, &bits, sizeof number);
    return number;
}

static inline int64_t double_to_bits(double number) {
    int64_t bits = 0;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

/* Of spans: their durations, the first start and the last end. */
typedef struct {
    int64_t count, total, min, max, first, last;
} tally;

#define EMPTY_TALLY ((tally){.min = INT64_MAX, .first = INT64_MAX})

static inline void tally_add(tally *spans, int64_t start, int64_t end) {
    spans->count++;
    spans->total = capped_sum(spans->total, end - start);
    if (RARELY(end - start < spans->min))
        spans->min = end - start;
    if (RARELY(end - start > spans->max))
        spans->max = end - start;
    if (RARELY(start < spans->first))
        spans->first = start;
    spans->last = larger(spans->last, end);
}

static inline void tally_merge(tally *into, const tally *from) {
    /* Counts keep room for tally_add, which does not check. */
    into->count = smaller(capped_sum(into->count, from->count), INT64_MAX / 2);
    into->total = capped_sum(into->total, from->total);
    into->min = smaller(into->min, from->min);
    into->max = larger(into->max, from->max);
    into->first = smaller(into->first, from->first);
    into->last = larger(into->last, from->last);
}

/* Of finite numbers: payloads, counters and metrics. All zeros is an empty one. */
typedef struct {
    int64_t count, latest_at;
    double sum, min, max, latest;
} readings;

static inline void readings_merge(readings *into, const readings *from) {
    if (!from->count)
        return;
    if (!into->count) {
        *into = *from;
        return;
    }
    into->count = capped_sum(into->count, from->count);
    into->sum += from->sum;
    into->min = from->min < into->min ? from->min : into->min;
    into->max = from->max > into->max ? from->max : into->max;
    if (from->latest_at >= into->latest_at) {
        into->latest_at = from->latest_at;
        into->latest = from->latest;
    }
}

static inline void readings_add(readings *numbers, double number, int64_t at) {
    if (isfinite(number))
        readings_merge(numbers, &(readings){1, at, number, number, number, number});
}
