/* A track's head says what is committed. One small write replaces it; a signal cannot split a
 * write within a page, so that write is the commit. */
#pragma once
#include "tape/codec/segment.h"
#include "tape/track/files.h"

typedef struct {
    int64_t count, first, last;
} head_loss;

typedef struct {
    char magic[8];
    int64_t sequence;
    /* The segments from first to last; none if last is first - 1. Numbers begin at 1. */
    int64_t first_segment, last_segment, last_size;
    tape_extent last_extent;
    /* If first_segment > 1, the summary of that number stands for the segments before it. */
    int64_t summary_size;
    tape_extent extent; /* of all segments that there ever were */
    /* A live file holds the bookmark, then the events. */
    int64_t live_number, bookmark_size, live_size;
    uint64_t live_checksum;
    tape_extent live_extent;
    int64_t live_left_out;
    head_loss unwritten, refused;
    int64_t write_error; /* the errno behind the last of the unwritten events */
    int64_t past_damage; /* 1 if a file was found damaged that is gone since */
    uint64_t checksum;
} track_head;

track_head head_empty(void);
bool head_write(int file, track_head *head);

/* NULL, or the cause of the damage. */
const char *head_read(int file, track_head *head);

/* The head of a track. If it is damaged or `file` is -1, this returns the cause and makes up a
 * head, with no live state, for the files that are there. */
const char *head_load(const track_id *track, int file, track_head *head);

/* Reads the bookmark and the packed events of the live state. NULL, or the cause of the damage. */
const char *head_read_live(const track_id *track, const track_head *head, byte_list *out);

/* Reads the committed bytes of a segment. Where it returns a cause, `out` has what is left. */
const char *head_read_segment(const track_head *head, int file, int64_t number, byte_list *out);
const char *head_read_summary(const track_head *head, int file, byte_list *out);

extern const char DAMAGE_MISSING[];
