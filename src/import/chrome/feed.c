#include "import/chrome/feed.h"

#include "base/units.h"
#include "import/chrome/mend.h"
#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum { EXCERPT = 40 };

bool feed_too_long(failure *why) {
    return fail(why, "a value or an event takes more than the limit of %s",
                format_size(CHROME_MAX_VALUE).text);
}

/* Puts the file and the position before the cause that `why` holds. */
static bool fail_at(trace_source *source, int64_t offset, failure *why) {
    failure cause = *why;
    int64_t line, column;
    if (!trace_source_locate(source, offset, &line, &column))
        return fail(why, "%s: byte %" PRId64 ": %s", source->path, offset + 1, cause.text);
    return fail(why, "%s:%" PRId64 ":%" PRId64 " (byte %" PRId64 "): %s", source->path, line,
                column, offset + 1, cause.text);
}

/* The parser stopped before byte `at` of the text, which lies at `offset` in the file. */
static bool fail_in(json_feed *self, yajl_status status, const char *text, size_t size, size_t at,
                    int64_t offset, failure *why) {
    if (status == yajl_status_error) {
        unsigned char *error = yajl_get_error(self->json, 0, NULL, 0);
        const char *cause = strchr((char *)error, ':');
        cause = cause ? cause + 2 : (char *)error;
        size_t from = at, to = at;
        while (from && at - from < EXCERPT && text[from - 1] != '\n')
            from--;
        while (to < size && to - at < EXCERPT / 2 && text[to] != '\n')
            to++;
        while (from < at && text[from] == ' ')
            from++;
        fail(why, "malformed JSON: %.*s, in: %.*s", (int)strcspn(cause, ".\n"), cause,
             (int)(to - from), text + from);
        yajl_free_error(self->json, error);
    }
    return fail_at(self->source, offset + (int64_t)at - (at > 0), why);
}

static void start_parser(json_feed *self) {
    if (self->json)
        yajl_free(self->json);
    self->json = yajl_alloc(self->callbacks, NULL, self->context);
    yajl_config(self->json, yajl_dont_validate_strings, 1);
}

static bool advance(json_feed *self, failure *why) {
    trace_source *source = self->source;
    if (self->made_progress)
        self->progress_at = source->offset + (int64_t)source->size;
    self->made_progress = false;
    if (source->offset - self->progress_at > CHROME_MAX_VALUE)
        return feed_too_long(why) || fail_at(source, source->offset, why);
    return trace_source_advance(source, why);
}

bool feed_note_event(json_feed *self, bool in_bare_array) {
    if (self->is_mending)
        return true;
    const trace_source *source = self->source;
    size_t used = yajl_get_bytes_consumed(self->json), next = used;
    while (next < source->size &&
           (source->bytes[next] == ',' || isspace((unsigned char)source->bytes[next])))
        next++;
    self->has_false_end = next < source->size && source->bytes[next] != '{' &&
                          source->bytes[next] != ']' && self->held.count <= CHROME_MAX_VALUE;
    if (self->has_false_end)
        return false;
    self->resume_at = source->offset + (int64_t)used;
    self->opening = in_bare_array ? "[{}\n" : "{\"traceEvents\":[{}\n";
    return true;
}

static void hold(json_feed *self, const char *text, size_t size) {
    LIST_RESERVE(self->held, self->held.count + size + 1);
    memcpy(self->held.items + self->held.count, text, size);
    self->held.count += size;
}

/* Keeps the text from `resume_at` to the end of this piece, unless that is too long. */
static bool hold_since_event(json_feed *self) {
    const trace_source *source = self->source;
    size_t skipped = 0;
    if (self->resume_at >= source->offset) {
        skipped = (size_t)(self->resume_at - source->offset);
        self->held.count = 0;
        hold(self, self->opening, strlen(self->opening));
        self->held_at = self->resume_at - (int64_t)self->held.count;
    }
    if (self->held.count > CHROME_MAX_VALUE)
        return false;
    hold(self, source->bytes + skipped, source->size - skipped);
    return true;
}

static bool feed_held(json_feed *self, json_mender *mender, bool is_last, failure *why) {
    char *text = self->held.items;
    size_t size = self->held.count, at = 0;
    for (mended_text next;; at += next.used) {
        next = mend_next(mender, text + at, size - at, is_last);
        if (!next.used && !next.size)
            break;
        yajl_status status = yajl_parse(self->json, (const unsigned char *)next.text, next.size);
        if (status != yajl_status_ok)
            return fail_in(self, status, text, size,
                           at + MIN(yajl_get_bytes_consumed(self->json), next.used), self->held_at,
                           why);
    }
    memmove(text, text + at, self->held.count -= at);
    self->held_at += (int64_t)at;
    return true;
}

static bool feed_mended(json_feed *self, failure *why) {
    json_mender mender = {0};
    self->is_mending = true;
    start_parser(self);
    self->restart(self->context);
    bool fed = feed_held(self, &mender, false, why);
    while (fed && self->source->size && (fed = advance(self, why))) {
        hold(self, self->source->bytes, self->source->size);
        fed = feed_held(self, &mender, !self->source->size, why);
    }
    self->mended = mender.mended;
    LIST_FREE(mender.replacement);
    return fed;
}

static bool feed_pieces(json_feed *self, failure *why) {
    for (trace_source *source = self->source; source->size;) {
        yajl_status status =
            yajl_parse(self->json, (const unsigned char *)source->bytes, source->size);
        bool is_held = hold_since_event(self);
        if ((status == yajl_status_error || self->has_false_end) && is_held)
            return feed_mended(self, why);
        if (status != yajl_status_ok)
            return fail_in(self, status, source->bytes, source->size,
                           MIN(yajl_get_bytes_consumed(self->json), source->size), source->offset,
                           why);
        if (!advance(self, why))
            return false;
    }
    return true;
}

bool feed_all(json_feed *self, trace_source *source, failure *why) {
    self->source = source;
    self->opening = "";
    self->resume_at = source->offset;
    start_parser(self);
    bool fed = feed_pieces(self, why);
    yajl_free(self->json);
    LIST_FREE(self->held);
    return fed;
}
