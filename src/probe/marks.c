/* Annotations of one moment: marks, counters and steps. */
#include "base/numbers.h"
#include "probe/attributes.h"
#include "probe/audience.h"

static _Atomic int64_t last_step = -1;

void gputape_mark(const char *name) {
    gputape_mark_with(name, NULL);
}

void gputape_mark_with(const char *name, const gputape_attributes *attributes) {
    if (!is_heard())
        return;
    annotation details = annotation_of(attributes);
    announce(RECORD_MARK, checked_name(name), &details);
}

void gputape_counter(const char *name, double value) {
    if (is_heard())
        announce(RECORD_COUNTER, checked_name(name),
                 &(annotation){.payload_kind = PAYLOAD_DOUBLE, .payload = double_to_bits(value)});
}

void gputape_step(int64_t number) {
    if (number < GPUTAPE_NEXT_STEP)
        probe_count(MISUSED_BAD_ARGUMENT, 1);
    if (number >= 0)
        atomic_store(&last_step, number);
    uint64_t step = number >= 0 ? (uint64_t)number : (uint64_t)atomic_fetch_add(&last_step, 1) + 1;
    if (is_heard())
        announce(RECORD_STEP, "step", &(annotation){.payload_kind = PAYLOAD_INT, .payload = step});
}
