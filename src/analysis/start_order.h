/* Puts events that arrive nearly in order into the order of their starts.
 *
 * They wait in lanes. Give a lane to each source that is in order by itself, such as a thread's
 * work on one stream: then adding is an append, and taking a merge. Any order works, only slower.
 * All zeros is an empty one. */
#pragma once
#include "base/memory.h"
#include "tape/kinds.h"
#include <stdbool.h>

typedef struct {
    LIST(tape_event) events;
    size_t taken;
    uint32_t overflow; /* the lane for events that are too early for this one, plus one */
    bool unsorted;
} order_lane;

typedef struct {
    int64_t start;
    size_t lane;
} order_entrant;

typedef struct {
    LIST(order_lane) lanes;
    LIST(order_entrant) tree; /* a tournament of the lanes: [0] won, the others each lost a match */
    int64_t ripe_until;
} start_order;

uint32_t order_new_lane(start_order *order);
tape_event *order_add_slowly(start_order *order, uint32_t lane, int64_t start);

/* Yields the place of an event with that start, below INT64_MAX, which the caller fills. */
static inline tape_event *order_add(start_order *order, uint32_t lane, int64_t start) {
    __auto_type events = &order->lanes.items[lane].events;
    fetch_ahead((const void *)((uintptr_t)events->items + events->count * sizeof(tape_event)));
    if (events->count && events->count < events->capacity &&
        events->items[events->count - 1].start <= start)
        return &events->items[events->count++];
    return order_add_slowly(order, lane, start);
}

/* Begins to give what was added before the previous call, or everything, and all that starts no
 * later. Take until nothing is left before adding more. So an event may be late by as many events
 * as come between two calls, and twice as many are held. */
void order_release(start_order *order, bool everything);
size_t order_take(start_order *order, tape_event *out, size_t room);
bool order_is_empty(const start_order *order);
void order_free(start_order *order);
