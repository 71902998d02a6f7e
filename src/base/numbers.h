/* Arithmetic that does not overflow: sums and products stop at the largest number. */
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

/* NaN, which is unknown, if the part is negative or there is no whole. */
static inline double ratio(int64_t part, int64_t whole) {
    return part < 0 || whole <= 0 ? NAN : (double)part / (double)whole;
}

/* For qsort. */
static inline int by_int64(const void *left, const void *right) {
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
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
