/* Appends fields of Protocol Buffers to a list of bytes. An event takes some twenty of them, and
 * with a call into a library for each, that was most of an export's time. */
#pragma once
#include "tape/codec/bytes.h"

typedef enum { WIRE_VARINT, WIRE_EIGHT_BYTES, WIRE_SIZED } wire_type;

static inline void put_tag(byte_list *out, uint32_t field, wire_type type) {
    bytes_append_varint(out, field << 3 | type);
}

static inline void put_varint_field(byte_list *out, uint32_t field, uint64_t number) {
    put_tag(out, field, WIRE_VARINT);
    bytes_append_varint(out, number);
}

static inline void put_fixed_field(byte_list *out, uint32_t field, const void *eight_bytes) {
    put_tag(out, field, WIRE_EIGHT_BYTES);
    bytes_append(out, eight_bytes, 8);
}

static inline void put_bytes_field(byte_list *out, uint32_t field, const void *bytes, size_t size) {
    put_tag(out, field, WIRE_SIZED);
    bytes_append_varint(out, size);
    bytes_append(out, bytes, size);
}

static inline void put_text_field(byte_list *out, uint32_t field, const char *text) {
    put_bytes_field(out, field, text, strlen(text));
}

/* Empties `message` for the next one. */
static inline void put_message(byte_list *out, uint32_t field, byte_list *message) {
    put_bytes_field(out, field, message->items, message->count);
    message->count = 0;
}
