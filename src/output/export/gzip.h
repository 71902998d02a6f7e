/* One gzip stream, whose pieces zlib packs on several cores. */
#pragma once
#include "tape/codec/bytes.h"

enum { GZIP_PIECE = 1 << 19, GZIP_GOOD_SIZE = 16 * GZIP_PIECE };

/* All zeros is a new one. */
typedef struct {
    bool has_header;
    uint32_t checksum, size; /* of what it has taken */
} gzip_stream;

/* Appends to `out` all that a reader needs to get `in` back. False if memory ran out. */
bool gzip_add(gzip_stream *stream, const byte_list *in, byte_list *out);
void gzip_end(const gzip_stream *stream, byte_list *out); /* after at least one gzip_add */
