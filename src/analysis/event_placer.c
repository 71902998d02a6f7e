#include "analysis/event_placer.h"

#include "tape/summary/tally.h"

typedef enum { SITE_PLAIN, SITE_GPU_WORK, SITE_TIMELESS } site_role;

static site_role role_of(tape_kind kind) {
    if (tape_is_work(kind))
        return SITE_GPU_WORK;
    if (kind == TAPE_LIFE || kind == TAPE_LABEL || kind == TAPE_NOTE || kind == TAPE_CLOCK ||
        kind == TAPE_RANK)
        return SITE_TIMELESS;
    return SITE_PLAIN;
}

size_t place_events(event_placer *placer, const tape_reading *reading, const placement *placed,
                    int64_t shift, tape_event *out) {
    const tape_batch source = reading->batch;
    if (reading->new_dict)
        placer->roles.count = 0;
    if (reading->origin == TAPE_FROM_SUMMARY || !source.count)
        return 0;
    for (size_t ref = placer->roles.count, refs = tape_dict_count(source.dict); ref < refs; ref++)
        *LIST_PUSH(placer->roles) = role_of(tape_kind_of(source.dict, (int64_t)ref));
    const uint8_t *roles = placer->roles.items;
    int64_t from = placed->from, to = placed->to;
    size_t count = 0;
    for (const tape_event *event = source.events; event < source.events + source.count; event++) {
        site_role role = roles[event->site];
        int64_t start = capped_sum(event->start, shift), end = capped_sum(event->end, shift);
        if ((end < from || start >= to) && role != SITE_TIMELESS)
            continue;
        int64_t value = event->value;
        if (role == SITE_GPU_WORK)
            value = value > 0 ? capped_sum(value, shift) : NOT_LAUNCHED;
        fetch_ahead(&out[count]);
        out[count++] = (tape_event){start, end, value, event->site};
    }
    return count;
}
