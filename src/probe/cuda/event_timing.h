/* Times a few untraced launches with a pair of events each. */
#pragma once
#include "probe/cuda/streams.h"

#pragma GCC visibility push(hidden)

/* A kernel's first launch may include its loading. */
enum { SAMPLES_OF_NEW_WORK = 3 };

typedef struct event_pair event_pair;

/* Whether a routine launch should ask for one. If the first always did, it would be the one that
 * follows a pause. */
static inline bool event_timing_wants_sample(uint64_t tick) {
    enum { ONE_IN = 16 };
    return allowance_covers(FOR_SAMPLES, tick) && !slot_for(pointer_in(tick), ONE_IN);
}

/* A pair for this launch, if it is due to be timed and one can be had; else NULL. */
event_pair *event_timing_choose(const stream_log *stream, known_work *work, uint64_t tick);

/* Around the launch, whose record has that tick. */
void event_timing_begin(caller *self, event_pair *pair, uint64_t tick);
void event_timing_end(event_pair *pair, bool launched);

/* These need the contexts' lock. */
void event_timing_poll(void);
void event_timing_end_context(const context_log *context);

#pragma GCC visibility pop
