#include "analysis/start_order.h"

#include "base/numbers.h"

enum { LONGEST_CHAIN = 8, LONG_STREAK = 8 };

#define NO_MORE INT64_MAX

uint32_t order_new_lane(start_order *order) {
    *LIST_PUSH(order->lanes) = (order_lane){0};
    return (uint32_t)order->lanes.count - 1;
}

static bool fits(const order_lane *lane, int64_t start) {
    return !lane->events.count || lane->events.items[lane->events.count - 1].start <= start;
}

/* The branches of a graph are each in order, so a few lanes take them without a sort. */
tape_event *order_add_slowly(start_order *order, uint32_t lane, int64_t start) {
    for (int i = 1; i < LONGEST_CHAIN && !fits(&order->lanes.items[lane], start); i++) {
        if (!order->lanes.items[lane].overflow) {
            uint32_t added = order_new_lane(order);
            order->lanes.items[lane].overflow = added + 1;
        }
        lane = order->lanes.items[lane].overflow - 1;
    }
    order_lane *chosen = &order->lanes.items[lane];
    chosen->unsorted |= !fits(chosen, start);
    return LIST_PUSH(chosen->events);
}

static int by_start(const void *left, const void *right) {
    return COMPARE(((const tape_event *)left)->start, ((const tape_event *)right)->start);
}

static order_entrant head_of(const start_order *order, size_t number) {
    const order_lane *lane = &order->lanes.items[number];
    return (order_entrant){
        lane->taken < lane->events.count ? lane->events.items[lane->taken].start : NO_MORE, number};
}

/* Lane n plays from the leaf n + lanes. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the logarithm of the lanes
static order_entrant play(start_order *order, size_t node) {
    if (node >= order->lanes.count)
        return head_of(order, node - order->lanes.count);
    order_entrant left = play(order, 2 * node), right = play(order, 2 * node + 1);
    order->tree.items[node] = right.start < left.start ? left : right;
    return right.start < left.start ? right : left;
}

void order_release(start_order *order, bool everything) {
    if (everything)
        order->ripe_until = NO_MORE - 1;
    LIST_EACH(lane, order->lanes) {
        if (lane->unsorted)
            LIST_SORT(lane->events, by_start);
        lane->unsorted = false;
    }
    LIST_RESERVE(order->tree, order->lanes.count + 1);
    order->tree.items[0] = order->lanes.count ? play(order, 1) : (order_entrant){NO_MORE, 0};
}

/* What stays is ripe next time. */
static void drop_taken(start_order *order) {
    order->ripe_until = 0;
    LIST_EACH(lane, order->lanes) {
        size_t left = lane->events.count - lane->taken;
        if (!left) {
            LIST_FREE(lane->events);
        } else {
            memmove(lane->events.items, lane->events.items + lane->taken,
                    left * sizeof(tape_event));
            lane->events.count = left;
            order->ripe_until = larger(order->ripe_until, lane->events.items[left - 1].start);
        }
        lane->taken = 0;
    }
}

/* Takes from the winning lane for as long as it would win again. */
static size_t take_streak(start_order *order, size_t number, tape_event *out, size_t room) {
    int64_t until = order->ripe_until;
    for (size_t node = (number + order->lanes.count) / 2; node; node /= 2)
        until = smaller(until, order->tree.items[node].start);
    order_lane *lane = &order->lanes.items[number];
    const tape_event *next = lane->events.items + lane->taken;
    size_t count = 0, left = lane->events.count - lane->taken;
    for (room = left < room ? left : room; count < room && next[count].start <= until; count++) {
        fetch_ahead(&next[count]);
        out[count] = next[count];
    }
    lane->taken += count;
    return count;
}

size_t order_take(start_order *order, tape_event *out, size_t room) {
    order_entrant *tree = order->tree.items, winner = tree[0];
    size_t count = 0, lanes = order->lanes.count, streak = 0, previous = 0;
    for (int64_t until = order->ripe_until; count < room && winner.start <= until;) {
        order_lane *lane = &order->lanes.items[winner.lane];
        fetch_ahead(&lane->events.items[lane->taken]);
        out[count++] = lane->events.items[lane->taken++];
        streak = (streak + 1) * (winner.lane == previous);
        previous = winner.lane;
        if (streak >= LONG_STREAK)
            count += take_streak(order, winner.lane, out + count, room - count);
        winner = head_of(order, winner.lane);
        /* No branch here: which of several streams is next cannot be predicted. */
        for (size_t node = (winner.lane + lanes) / 2; node; node /= 2) {
            int64_t swap = -(int64_t)(tree[node].start < winner.start);
            int64_t starts = (tree[node].start ^ winner.start) & swap;
            size_t numbers = (tree[node].lane ^ winner.lane) & (size_t)swap;
            tree[node] = (order_entrant){tree[node].start ^ starts, tree[node].lane ^ numbers};
            winner = (order_entrant){winner.start ^ starts, winner.lane ^ numbers};
        }
    }
    tree[0] = winner;
    if (!count)
        drop_taken(order);
    return count;
}

bool order_is_empty(const start_order *order) {
    LIST_EACH(lane, order->lanes)
        if (lane->taken < lane->events.count)
            return false;
    return true;
}

void order_free(start_order *order) {
    LIST_EACH(lane, order->lanes)
        LIST_FREE(lane->events);
    LIST_FREE(order->lanes);
    LIST_FREE(order->tree);
}
