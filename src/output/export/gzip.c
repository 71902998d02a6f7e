/* Each piece is deflated by itself and flushed to a whole byte, so the pieces can be joined. One
 * gzip member a piece would be simpler, but browsers read only the first member of a file. */
#include "output/export/gzip.h"

#include "base/parallel.h"
#include <sys/param.h>
#include <zlib.h>

enum { RAW_WINDOW = -15, MEMORY_LEVEL = 8, LEVEL = 3, FLUSH_BYTES = 16 };

typedef struct {
    uint8_t *bytes;
    uInt size;
    uLong checksum;
    byte_list packed; /* empty after a failure */
} piece;

static void pack_piece(void *pieces, size_t number) {
    piece *own = (piece *)pieces + number;
    z_stream zlib = {.next_in = own->bytes, .avail_in = own->size};
    if (deflateInit2(&zlib, LEVEL, Z_DEFLATED, RAW_WINDOW, MEMORY_LEVEL, Z_DEFAULT_STRATEGY))
        return;
    zlib.avail_out = (uInt)deflateBound(&zlib, own->size) + FLUSH_BYTES;
    zlib.next_out = bytes_extend(&own->packed, zlib.avail_out);
    bool whole = deflate(&zlib, Z_SYNC_FLUSH) == Z_OK && zlib.avail_out;
    own->packed.count = whole ? zlib.total_out : 0;
    own->checksum = crc32(0, own->bytes, own->size);
    deflateEnd(&zlib);
}

bool gzip_add(gzip_stream *stream, const byte_list *in, byte_list *out) {
    static const uint8_t header[] = {0x1F, 0x8B, Z_DEFLATED, 0, 0, 0, 0, 0, 0, 3}; /* RFC 1952 */
    bytes_append(out, header, stream->has_header ? 0 : sizeof header);
    stream->has_header = true;
    LIST(piece) pieces = {0};
    for (size_t at = 0; at < in->count; at += GZIP_PIECE)
        *LIST_PUSH(pieces) = (piece){in->items + at, .size = (uInt)MIN(in->count - at, GZIP_PIECE)};
    parallel_for(pieces.count, pack_piece, pieces.items);
    bool good = true;
    LIST_EACH(each, pieces) {
        good &= each->packed.count > 0;
        bytes_append(out, each->packed.items, each->packed.count);
        stream->checksum = (uint32_t)crc32_combine(stream->checksum, each->checksum, each->size);
        stream->size += each->size;
        LIST_FREE(each->packed);
    }
    LIST_FREE(pieces);
    return good;
}

void gzip_end(const gzip_stream *stream, byte_list *out) {
    static const uint8_t empty_last_block[] = {3, 0};
    bytes_append(out, empty_last_block, sizeof empty_last_block);
    bytes_append(out, &stream->checksum, sizeof stream->checksum);
    bytes_append(out, &stream->size, sizeof stream->size);
}
