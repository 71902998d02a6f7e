#include "tape/parcel.h"

tape_event *parcel_room(tape_parcel *parcel, size_t count) {
    LIST_RESERVE(parcel->events, parcel->events.count + count + 1);
    return parcel->events.items + parcel->events.count;
}

void parcel_add(tape_parcel *parcel, const tape_reading *reading, size_t count, size_t *sent) {
    const tape_batch *batch = &reading->batch;
    if (!parcel->entries)
        parcel->entries = tape_dict_new();
    size_t first = reading->new_dict ? 1 : *sent;
    *sent = tape_dict_count(batch->dict);
    tape_append_range(parcel->entries, batch->dict, first, *sent);
    parcel->events.count += count;
    *LIST_PUSH(parcel->parts) = (parcel_part){
        parcel->events.count, tape_dict_count(parcel->entries), reading->origin, reading->new_dict};
}

bool parcel_take(tape_parcel *parcel, tape_dict **dict, tape_reading *reading) {
    if (parcel->taken == parcel->parts.count)
        return false;
    const parcel_part *part = &parcel->parts.items[parcel->taken];
    parcel_part before = parcel->taken++ ? part[-1] : (parcel_part){.entries_end = 1};
    if (part->new_dict) {
        tape_dict_free(*dict);
        *dict = tape_dict_new();
    }
    tape_append_range(*dict, parcel->entries, before.entries_end, part->entries_end);
    tape_batch batch = {*dict, parcel->events.items + before.events_end,
                        part->events_end - before.events_end};
    *reading = (tape_reading){batch, part->origin, part->new_dict};
    return true;
}

void parcel_clear(tape_parcel *parcel) {
    tape_dict_free(parcel->entries);
    parcel->entries = NULL;
    parcel->events.count = parcel->parts.count = parcel->taken = 0;
}

void parcel_free(tape_parcel *parcel) {
    parcel_clear(parcel);
    LIST_FREE(parcel->events);
    LIST_FREE(parcel->parts);
}
