/* Gives a trace's text to the JSON parser. At the first fault it goes back to the end of the last
 * event, and mends the text from there on, so a sound file pays nothing for that. */
#pragma once
#include "base/memory.h"
#include "import/source.h"
#include <yajl/yajl_parse.h>

typedef struct {
    const yajl_callbacks *callbacks;
    void *context;
    void (*restart)(
        void *context); /* the text will begin anew, with an empty event if it had any */
    bool made_progress; /* the callbacks set it */
    int64_t mended;

    trace_source *source;
    yajl_handle json;
    bool is_mending, has_false_end;
    const char *opening; /* what stands for the text before `resume_at` */
    int64_t resume_at, progress_at;
    LIST(char) held; /* the text from `held_at` on */
    int64_t held_at;
} json_feed;

bool feed_all(json_feed *self, trace_source *source, failure *why);

/* For the callback that ends an event. False if a quote in a name only made it seem to end: the
 * callback must then fail, and will get the whole event later. */
bool feed_note_event(json_feed *self, bool in_bare_array);

bool feed_too_long(failure *why);
