/* The one reader. It streams: its memory does not depend on the size of the tape. It reads a tape
 * that is still being written, and trusts nothing in the files. */
#pragma once
#include "base/error.h"
#include "tape/dict.h"
#include "tape/track/files.h"

typedef struct tape_reader tape_reader;

typedef enum {
    TAPE_FROM_SUMMARY, /* stands for segments that the size cap removed; comes first */
    TAPE_FROM_SEGMENT,
    TAPE_FROM_LIVE_STATE, /* comes last in its track */
    /* Only after tape_reader_use_totals: */
    TAPE_FROM_TOTALS,          /* stands for the summary and for segments that are then not given */
    TAPE_FROM_COVERED_SUMMARY, /* a summary that the totals have counted already */
} tape_origin;

typedef struct {
    tape_batch batch;
    tape_origin origin;
    bool
        new_dict; /* refs of earlier batches mean nothing now; otherwise the dictionary only grew */
} tape_reading;

tape_reader *tape_reader_open(const char *tape, failure *why);
void tape_reader_close(tape_reader *reader);

/* Adds the names of the tape's tracks, sorted, to an empty list. Each has its host's clock. */
bool tape_list_tracks(const char *tape, name_list *tracks, failure *why);

/* Reads one track. For the progress line, it comes after `before` of the `all` that are read. */
tape_reader *tape_reader_open_track(const char *tape, const char *track, size_t before, size_t all,
                                    failure *why);

/* For a caller that only looks at a few events of one kind: it gets no more than the segments that
 * hold the kind, or only the last of those. */
void tape_reader_sample(tape_reader *reader, tape_kind kind, bool only_last);

/* Lets the reader skip what lies wholly outside from..to. It may still give events outside, and
 * does give the summary, the live state, each LIFE, LABEL, NOTE and RANK, and each track's first
 * CLOCK.
 */
void tape_reader_narrow(tape_reader *reader, int64_t from, int64_t to);

/* The same for the last `duration` of each track, which has its host's clock. */
void tape_reader_narrow_to_last(tape_reader *reader, int64_t duration);

/* For a caller that needs only the totals of everything: a long track may give its stored ones. */
void tape_reader_use_totals(tape_reader *reader);

/* A place among the segments of one track. All zeros is its beginning. */
typedef struct {
    int64_t segment, batches;
} tape_position;

/* For a reader of one track: it leaves out the events of segments up to that position. */
void tape_reader_resume(tape_reader *reader, tape_position after);
tape_position tape_reader_position(const tape_reader *reader);

/* The period that the reader is narrowed to, for the track of the last reading. */
void tape_reader_window(const tape_reader *reader, int64_t *from, int64_t *to);

/* False at the end. Every ref given is in range and of the kind that the table names, and
 * 0 <= start <= end; a number that stands for an enum value may be anything. */
bool tape_reader_next(tape_reader *reader, tape_reading *reading);

typedef struct {
    int64_t first, last; /* the times of the first and the last event that the tape ever held */
    int64_t segments;    /* that it has now */
} tape_outline;

tape_outline tape_reader_outline(const tape_reader *reader); /* decodes no events */

typedef struct {
    const char *file;
    const char *cause;
} tape_damage;

/* The files found truncated, damaged or missing so far. What came before the damage was given. */
size_t tape_reader_damage(const tape_reader *reader, const tape_damage **damage);
