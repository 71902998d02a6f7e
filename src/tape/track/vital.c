#include "tape/track/vital.h"

#include "base/map.h"
#include "base/numbers.h"

#define LARGEST_LOSS (INT64_C(1) << 40) /* so that no sum of them overflows the head's count */

static bool is_vital(const tape_dict *dict, tape_ref site) {
    tape_kind kind = tape_kind_of(dict, site);
    return kind == TAPE_LOSS || kind == TAPE_NOTE || is_kept_whole(dict, site);
}

void vital_take(vital_events *vital, const tape_event *events, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint8_t *known = LIST_AT(vital->by_site, events[i].site);
        if (RARELY(!*known))
            *known = 1 + is_vital(vital->dict, events[i].site);
        if (RARELY(*known > 1))
            *LIST_PUSH(vital->events) = events[i];
    }
}

void vital_free(vital_events *vital) {
    LIST_FREE(vital->events);
    LIST_FREE(vital->by_site);
}

/* A job that loses events does so at every commit, for as long as the disk is full. */
static void join_losses(vital_events *vital) {
    map place_by_site = {0};
    size_t kept = 0;
    LIST_EACH(event, vital->events) {
        uint64_t place = map_get(&place_by_site, event->site);
        if (place) {
            tape_event *sum = &vital->events.items[place - 1];
            *sum = (tape_event){smaller(sum->start, event->start), larger(sum->end, event->end),
                                capped_sum(sum->value, event->value), sum->site};
            continue;
        }
        vital->events.items[kept++] = *event;
        if (tape_kind_of(vital->dict, event->site) == TAPE_LOSS)
            map_put(&place_by_site, event->site, kept);
    }
    vital->events.count = kept;
    map_free(&place_by_site);
}

static int64_t keep_at_most(vital_events *vital, size_t most) {
    tape_event_list dropped = keep_worthiest(vital->dict, &vital->events, most);
    int64_t lost = 0;
    LIST_EACH(event, dropped)
        lost += tape_kind_of(vital->dict, event->site) == TAPE_LOSS
                    ? larger(1, smaller(event->value, LARGEST_LOSS))
                    : 1;
    LIST_FREE(dropped);
    return lost;
}

int64_t vital_carry(vital_events *vital, live_store *live, int64_t max_bytes) {
    join_losses(vital);
    int64_t lost = keep_at_most(vital, SIZE_MAX);
    while (vital->events.count && live_bytes_for(live, vital_batch(vital)) > max_bytes)
        lost += keep_at_most(vital, vital->events.count * 7 / 8);
    vital->carried = vital->events.count;
    return lost;
}
