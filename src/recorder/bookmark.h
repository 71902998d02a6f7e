/* The recorder's state as part of a commit: events for what is open, which readers see, and notes
 * on how far each ring was read. Both are committed with the events drained so far, so a recorder
 * that takes over loses nothing and repeats nothing. */
#pragma once
#include "recorder/state.h"

typedef enum {
    NOTE_CLOCK = 1,
    NOTE_ROOT,
    NOTE_FINISHED_PROCESS,
    NOTE_TALLY,
    NOTE_CHUNK,
    NOTE_GPU,
    NOTE_RING,
    NOTE_THREAD_NAME,
    NOTE_MAPPING,
    NOTE_WRITTEN_OFF,
    NOTE_QUEUE,
    NOTE_SPEC,
    NOTE_EVENT_ORDER,
    NOTE_OPEN_WAIT,
    /* Each of these goes with the next event. */
    NOTE_PROCESS,
    NOTE_SCOPE,
    NOTE_CALL,
    NOTE_RANGE,
    NOTE_PENDING,
    NOTE_RECENT,
    NOTE_HANG,
    NOTE_GAP,
    NOTE_RANK,
    NOTE_COLLECTIVE,
    NOTE_BLOCK,
    NOTE_HOLDING,
    NOTE_LOGGED,
    NOTE_OPEN_LAUNCH,
    NOTE_SUSPECT,
} note_type;

/* A note belongs to the last process, and ring, before it. bookmark_save.c shows each layout. */
typedef struct {
    uint16_t type, flags;
    uint32_t index;
    uint64_t values[3];
} bookmark_note;

enum { FLAG_A = 1, FLAG_B = 2, FLAG_C = 4, FLAG_D = 8, OP_SHIFT = 8 };

typedef struct {
    LIST(bookmark_note) notes;
    LIST(tape_event) events;
} bookmark_draft;

void bookmark_add(bookmark_draft *out, bookmark_note note);
void bookmark_add_with(bookmark_draft *out, tape_event event, bookmark_note note);

/* Times in a bookmark are subtracted freely, so absurd ones must not get in. */
static inline int64_t bookmark_time(uint64_t value) {
    return value < (UINT64_C(1) << 60) ? (int64_t)value : 0;
}

bool bookmark_commit(recorder *rec, failure *why);

/* Restores what the writer inherited; processes whose rings are gone are closed as they were. */
void bookmark_restore(recorder *rec);
