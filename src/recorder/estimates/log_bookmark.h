/* The launch log's part of a bookmark: each queue, and the calls that it holds. */
#pragma once
#include "recorder/bookmark.h"

void log_save(recorder *rec, process_state *job, bookmark_draft *out);
/* After the NOTE_CALL of a thread that is in the driver. */
void log_save_open_call(const open_call *call, bookmark_draft *out);

typedef struct {
    gpu_place place; /* of the last queue */
    logged_call call;
} log_restorer;

/* Takes the notes that the two above make. `ring` may be NULL. */
void log_restore(recorder *rec, process_state *job, ring_state *ring, log_restorer *at,
                 const bookmark_note *note, tape_event event);
