/* The uncommitted events that a full disk must not lose: endings, faults, hangs, losses and notes.
 * After a failed commit they wait in the live file, which has its room already. */
#pragma once
#include "tape/summary/worth.h"
#include "tape/track/live.h"

/* With only a dictionary, it is a new one. */
typedef struct {
    const tape_dict *dict;
    tape_event_list events;
    size_t carried;        /* so many of the first are from failed commits */
    LIST(uint8_t) by_site; /* whether it is vital, plus one; 0: not known yet */
} vital_events;

void vital_take(vital_events *vital, const tape_event *events, size_t count); /* ignores others */
void vital_free(vital_events *vital);

/* Drops the least important until they fit `max_bytes` of a live file. All the rest count as
 * carried. Returns how many events the dropped ones stand for. */
int64_t vital_carry(vital_events *vital, live_store *live, int64_t max_bytes);

static inline tape_batch vital_batch(const vital_events *vital) {
    return (tape_batch){vital->dict, vital->events.items, vital->events.count};
}
