/* Numbers as bytes. */
#pragma once
#include "base/memory.h"
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "structs are stored as they are");

typedef LIST(uint8_t) byte_list;

/* Makes the list longer and returns the new part, which the caller fills. */
static inline uint8_t *bytes_extend(byte_list *list, size_t size) {
    LIST_RESERVE(*list, list->count + size + 1);
    list->count += size;
    return list->items + list->count - size;
}

static inline void bytes_append(byte_list *list, const void *bytes, size_t size) {
    if (size)
        memcpy(bytes_extend(list, size), bytes, size);
}

static inline void bytes_append_varint(byte_list *list, uint64_t number) {
    LIST_RESERVE(*list, list->count + 10);
    uint8_t *out = list->items + list->count;
    for (; number >= 0x80; number >>= 7)
        *out++ = (uint8_t)(number | 0x80);
    *out++ = (uint8_t)number;
    list->count = (size_t)(out - list->items);
}

/* Reading past the end sets `overrun` and yields zeros, so one check after many reads will do. */
typedef struct {
    const uint8_t *at;
    size_t left;
    bool overrun;
} byte_cursor;

static inline const uint8_t *take_bytes(byte_cursor *cursor, uint64_t size) {
    if (size > cursor->left) {
        cursor->overrun = true;
        return NULL;
    }
    cursor->at += size;
    cursor->left -= size;
    return cursor->at - size;
}

static inline uint64_t take_varint(byte_cursor *cursor) {
    uint64_t number = 0;
    for (int shift = 0; shift < 64 && cursor->left; shift += 7) {
        uint8_t byte = *cursor->at++;
        cursor->left--;
        number |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return number;
    }
    cursor->overrun = true;
    return 0;
}

static inline uint64_t zigzag(uint64_t number) {
    return (number << 1) ^ -(number >> 63);
}

static inline uint64_t unzigzag(uint64_t code) {
    return (code >> 1) ^ -(code & 1);
}
