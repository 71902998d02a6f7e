#include "output/export/sink.h"

#include "base/paths.h"
#include <errno.h>
#include <unistd.h>
#include <zlib.h>

enum { GZIP_WINDOW_AND_HEADER = 15 + 16, GZIP_MEMORY = 8, GZIP_LEVEL = 3 };

static bool open_in_place(destination *out, const char *path, failure *why) {
    *out = (destination){fopen(path, "we"), .path = path};
    return out->file || fail(why, "cannot write %s: %m", path);
}

bool sink_open(export_sink *sink, const char *path, sink_mode mode, failure *why) {
    *sink = (export_sink){0};
    if (!path && mode >= SINK_BINARY && isatty(STDOUT_FILENO))
        return fail(why, "this format is not text: name a file with -o");
    if (path && has_suffix(path, "/"))
        return fail(why, "%s names a folder, and this format is one file", path);
    if (!(path && mode == SINK_LIVE ? open_in_place : destination_open)(&sink->out, path, why))
        return false;
    if (mode != SINK_GZIP && !(path && has_suffix(path, ".gz")))
        return true;
    sink->gzip = allocate(1, sizeof *sink->gzip);
    if (deflateInit2(sink->gzip, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW_AND_HEADER, GZIP_MEMORY,
                     Z_DEFAULT_STRATEGY) == Z_OK)
        return true;
    sink_close(sink, false, why);
    return fail(why, "out of memory");
}

static void write_out(export_sink *sink, const uint8_t *bytes, size_t size) {
    if (size && !sink->error &&
        (fwrite(bytes, 1, size, sink->out.file) != size || fflush(sink->out.file)))
        sink->error = errno;
}

static void write_packed(export_sink *sink, int flush) {
    uint8_t packed[64 * 1024];
    z_stream *gzip = sink->gzip;
    gzip->next_in = sink->bytes.items;
    gzip->avail_in = (uInt)sink->bytes.count;
    do {
        gzip->next_out = packed;
        gzip->avail_out = sizeof packed;
        deflate(gzip, flush);
        write_out(sink, packed, sizeof packed - gzip->avail_out);
    } while (!gzip->avail_out);
}

bool sink_flush(export_sink *sink) {
    if (sink->gzip)
        write_packed(sink, Z_SYNC_FLUSH);
    else
        write_out(sink, sink->bytes.items, sink->bytes.count);
    sink->bytes.count = 0;
    return !sink->error;
}

bool sink_close(export_sink *sink, bool complete, failure *why) {
    if (complete && sink->gzip)
        write_packed(sink, Z_FINISH);
    else if (complete)
        sink_flush(sink);
    if (sink->gzip)
        deflateEnd(sink->gzip);
    free(sink->gzip);
    LIST_FREE(sink->bytes);
    if (complete && !sink->error)
        return destination_close(&sink->out, why);
    if (complete)
        fail(why, "cannot write %s: %s", sink->out.path ? sink->out.path : "to standard output",
             strerror(sink->error));
    destination_abandon(&sink->out);
    return false;
}
