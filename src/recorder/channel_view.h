/* The recorder's side of a channel. The job can overwrite any of it, so nothing in it is trusted.
 */
#pragma once
#include "base/map.h"
#include "base/memory.h"
#include "rings/session.h"
#include "tape/dict.h"

typedef struct {
    uint64_t serial;
    uint32_t consumed;
} chunk_progress;

typedef struct {
    channel *shared; /* NULL for a process that never joined */
    const char *names;
    int rings_file, names_file;
    size_t names_size;
    int64_t lost_names;            /* since they were last accounted for */
    LIST(chunk_progress) progress; /* one for each chunk that the file has */
    map texts;                     /* name_id to tape_ref */
} channel_view;

/* Where one ring is being read: its chunks with unread records, oldest first. */
typedef struct {
    uint32_t ring;
    const uint32_t *next, *end;
} ring_cursor;

typedef struct {
    LIST(uint32_t) chunks;
    LIST(ring_cursor) rings;
} unread_chunks;

bool channel_view_open(channel_view *view, const session *joined, uint64_t token);
void channel_view_close(channel_view *view);
void view_remove_files(const session *joined, uint64_t token);

bool view_is_abandoned(const channel_view *view);
bool view_is_unlinked(const channel_view *view);
void view_list_unread(channel_view *view, unread_chunks *unread);

/* Gives the probe back the chunks that are read to their end. Only after a commit: until then
 * the chunks are the only lasting copy. */
void view_release_consumed(channel_view *view);

/* The memory that the channel holds. Trimming gives the system all free chunks but one. */
int64_t view_bytes(channel_view *view);
void view_trim(channel_view *view);

tape_ref view_text(channel_view *view, tape_dict *dict, name_id name);

/* For a text in a field of `size` bytes that may lack its NUL. */
tape_ref put_bounded_text(tape_dict *dict, const char *text, size_t size);
