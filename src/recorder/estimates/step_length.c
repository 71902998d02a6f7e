#include "recorder/estimates/step_length.h"

#include "base/hash.h"
#include "base/memory.h"
#include "base/numbers.h"
#include <stdbool.h>

enum { MAX_PHRASES = 1 << 13, LONGEST_STEP = 1 << 20 };

void step_length_add(step_length *counter, uint64_t kind) {
    uint64_t phrase =
        HASH_OF((int64_t)kind, (int64_t)counter->previous[0], (int64_t)counter->previous[1]);
    counter->previous[1] = counter->previous[0];
    counter->previous[0] = kind;
    if (!++counter->position || counter->phrases.count == MAX_PHRASES) {
        map_free(&counter->phrases);
        counter->position = 1;
    }
    uint32_t last = (uint32_t)map_get(&counter->phrases, phrase);
    uint64_t interval = last ? counter->position - last : 0;
    map_put(&counter->phrases, phrase, interval << 32 | counter->position);
}

/* Most phrases recur with each layer or each step, and a few with each log line or checkpoint. So
 * a window of this length sees nine in ten of them. */
uint32_t step_length_of(const step_length *counter) {
    LIST(int64_t) intervals = {0};
    for (size_t i = 0; i < counter->phrases.capacity; i++) {
        uint64_t known = counter->phrases.slots[i].value, interval = known >> 32;
        bool still_recurs = counter->position - (uint32_t)known <= 2 * interval;
        if (interval && interval <= LONGEST_STEP && still_recurs)
            *LIST_PUSH(intervals) = (int64_t)interval;
    }
    LIST_SORT(intervals, by_int64);
    uint32_t length =
        intervals.count ? (uint32_t)intervals.items[(intervals.count - 1) * 9 / 10] : 0;
    LIST_FREE(intervals);
    return length;
}

void step_length_free(step_length *counter) {
    map_free(&counter->phrases);
}
