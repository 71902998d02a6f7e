#pragma once
#define XXH_INLINE_ALL
#define XXH_FORCE_MEMORY_ACCESS 0 /* its choice for ARM breaks the aliasing rules on our keys */
#include <stdint.h>
#include <string.h>
#include <xxhash.h>

static inline uint64_t hash_bytes(const void *bytes, size_t size) {
    return XXH3_64bits(bytes, size);
}

/* A key for a map, of several integers. */
#define HASH_OF(...) \
    hash_bytes((const int64_t[]){__VA_ARGS__}, sizeof((const int64_t[]){__VA_ARGS__}))

static inline uint64_t hash_text(const char *text) {
    return hash_bytes(text, strlen(text));
}

/* What tells GPU binaries apart: their files are named for it, and samples carry its high half. */
static inline XXH128_hash_t binary_hash(const void *bytes, size_t size) {
    return XXH3_128bits(bytes, size);
}
