/* Fast output to a destination, through gzip if its name ends in .gz. */
#pragma once
#include "output/destination.h"
#include "output/export/gzip.h"

typedef struct {
    byte_list bytes; /* writers append here, and call sink_drain now and then */
    destination out;
    bool packs;
    gzip_stream gzip;
    byte_list packed;
    int error; /* the errno of the first write that failed */
} export_sink;

typedef enum {
    SINK_TEXT,
    SINK_LIVE,   /* text, written in place: others read it meanwhile */
    SINK_BINARY, /* not for a terminal */
    SINK_GZIP,   /* the same, and through gzip whatever its name */
} sink_mode;

bool sink_open(export_sink *sink, const char *path, sink_mode mode, failure *why);
bool sink_flush(export_sink *sink); /* false once a write has failed */
/* Unless `complete`, the old file stays and `why` is left alone. */
bool sink_close(export_sink *sink, bool complete, failure *why);

static inline bool sink_drain(export_sink *sink) {
    return sink->bytes.count < (sink->packs ? GZIP_GOOD_SIZE : 128 * 1024) || sink_flush(sink);
}
