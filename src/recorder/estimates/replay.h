/* The schedule that launch times, durations, stream order and event waits give, fitted to what is
 * known of when work ended. */
#pragma once
#include "recorder/estimates/delays.h"
#include "recorder/estimates/queue.h"

enum { REMEMBERED_WAITS = 256 };

/* All zeros is an empty one. */
typedef struct {
    struct {
        uint64_t context;
        int64_t overrun;
    } waits[REMEMBERED_WAITS]; /* how much later than expected each returned, the last time */
    /* How often durations had to be changed, and how often they were kept against repeated
     * evidence. The caller resets both. */
    uint32_t corrections, doubts;
    delay_model delays;
    LIST(entry_ref) chain;
} replayer;

/* Takes an entry's gap, duration and padding from its estimate. */
void replay_expect(queue_entry *entry, estimate expected);

/* Sets an entry's start and end from those before it, whatever its bounds. */
void replay_place(stream_queue *queue, size_t index);

/* Gives the first `count` entries times within their bounds. That may undo other queues' replays.
 */
void replay_through(replayer *self, stream_queue *queue, size_t count);

void replayer_free(replayer *self);
