#include "output/export/sink.h"

#include "base/paths.h"
#include <errno.h>
#include <unistd.h>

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
    sink->packs = mode == SINK_GZIP || (path && has_suffix(path, ".gz"));
    return true;
}

static void write_out(export_sink *sink, byte_list *bytes) {
    if (bytes->count && !sink->error &&
        (fwrite(bytes->items, 1, bytes->count, sink->out.file) != bytes->count ||
         fflush(sink->out.file)))
        sink->error = errno;
    bytes->count = 0;
}

bool sink_flush(export_sink *sink) {
    if (sink->packs && !gzip_add(&sink->gzip, &sink->bytes, &sink->packed))
        sink->error = ENOMEM;
    write_out(sink, sink->packs ? &sink->packed : &sink->bytes);
    sink->bytes.count = 0;
    return !sink->error;
}

bool sink_close(export_sink *sink, bool complete, failure *why) {
    if (complete && sink_flush(sink) && sink->packs) {
        gzip_end(&sink->gzip, &sink->packed);
        write_out(sink, &sink->packed);
    }
    LIST_FREE(sink->bytes);
    LIST_FREE(sink->packed);
    if (complete && !sink->error)
        return destination_close(&sink->out, why);
    if (complete)
        fail(why, "cannot write %s: %s", sink->out.path ? sink->out.path : "to standard output",
             strerror(sink->error));
    destination_abandon(&sink->out);
    return false;
}
