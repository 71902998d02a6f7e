/* Appends to one track of a tape. A commit is atomic: a writer killed at any moment leaves the
 * track as of some commit, and the next writer goes on from exactly there. */
#pragma once
#include "base/error.h"
#include "tape/dict.h"

#define TAPE_MIN_CAP (INT64_C(1) << 20)

typedef struct tape_writer tape_writer;

/* What was going on at a commit. Each commit replaces it; readers get its events last. */
typedef struct {
    const tape_event *events; /* open scopes, launches in flight, running processes */
    size_t count;
    const void *bookmark; /* for the next writer alone */
    size_t bookmark_size;
} tape_live_state;

/* Opens the track, new or not, and locks it; fails while another writer has it. The track's files
 * never take more than `max_bytes` (0: no cap): the oldest segments become part of a summary.
 * A thread prepares that, so the child of a fork must not use a writer that was open. */
tape_writer *tape_writer_open(const char *tape, const char *track, int64_t max_bytes, failure *why);
void tape_writer_close(tape_writer *writer); /* drops what was not committed */

/* Leaves so much of the cap to other files, from the next commit on. At most an eighth counts. */
void tape_writer_reserve(tape_writer *writer, int64_t bytes);

/* Sites of added events are entries of this dictionary. It only grows: reopen to empty it. */
tape_dict *tape_writer_dict(tape_writer *writer);

/* The state of the last commit before this writer opened the track; valid until it commits. */
tape_live_state tape_writer_inherited(const tape_writer *writer);

/* Events come in any order. Nothing reaches the disk before the commit. */
void tape_writer_add(tape_writer *writer, tape_event event);
void tape_writer_add_all(tape_writer *writer, const tape_event *events, size_t count);
size_t tape_writer_uncommitted(const tape_writer *writer);

/* On failure (a full disk) the events are dropped, and the writer itself counts them in a LOSS
 * event that readers get even if the disk stays full. They also still get the endings, faults,
 * hangs, losses and notes. Later commits try again. A caller that is to survive a limit on file
 * size ignores SIGXFSZ. */
bool tape_writer_commit(tape_writer *writer, tape_live_state state, failure *why);
