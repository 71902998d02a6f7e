/* What the progress markers say of untraced work that is not known to have finished: a stream
 * stands between the last marker that it reached and the next. */
#pragma once
#include "recorder/state.h"

enum { MAX_SUSPECTS = 32 };

/* A LAUNCH of each distinct kernel where a stream stands, the likeliest cause first. */
typedef struct {
    tape_event launches[MAX_SUSPECTS];
    size_t entries[MAX_SUSPECTS]; /* where each is in the queue */
    size_t count, distinct;
} suspect_list;

suspect_list suspects_of(recorder *rec, process_state *job, stream_queue *queue);

/* Since when a look has found it busy or a thread has waited for it, with nothing finishing. 0 if
 * neither, or if it only waits for an event of a stream like that. */
int64_t standing_since(const process_state *job, const stream_queue *queue);
/* When its oldest unfinished work could begin. */
int64_t standstill_began(const stream_queue *queue);

/* From this entry on all are known to be unfinished. */
size_t first_unfinished(const process_state *job, const stream_queue *queue);

static inline tape_launch_state held_state(const stream_queue *queue, size_t index,
                                           size_t unfinished) {
    return index < queue->finished ? TAPE_LAUNCH_FINISHED
           : index >= unfinished   ? TAPE_LAUNCH_UNFINISHED
                                   : TAPE_LAUNCH_UNKNOWN;
}

/* Gives the LAUNCH of each entry in turn. That of an event's order has no site, and a suspect among
 * a graph's nodes has no entry. */
typedef void held_visitor(void *context, const stream_queue *queue, const queue_entry *entry,
                          tape_event launch);
void visit_held(recorder *rec, process_state *job, stream_queue *queue, held_visitor *visit,
                void *context);

/* The process is gone: writes what it still held. True if there was any. */
bool write_held(recorder *rec, process_state *job);

/* Whether the markers have been read since the fault, or never will be. */
bool fault_has_settled(const recorder *rec, const process_state *job);
/* Writes the launches that the fault has ended, and returns how many entries those are. */
size_t write_ended_by_fault(recorder *rec, process_state *job, stream_queue *queue);
