/* A copy of some readings, for another thread. Of their dictionaries it holds only what they added,
 * so parcels must be opened in the order in which they were filled. */
#pragma once
#include "base/memory.h"
#include "tape/reader.h"

typedef struct {
    size_t events_end, entries_end;
    tape_origin origin;
    bool new_dict;
} parcel_part;

/* All zeros is an empty one. */
typedef struct {
    LIST(tape_event) events;
    tape_dict *entries;
    LIST(parcel_part) parts;
    size_t taken; /* of the parts */
} tape_parcel;

/* Where the caller puts the next reading's events, or those of them that it wants. */
tape_event *parcel_room(tape_parcel *parcel, size_t count);

/* Adds the reading, with the `count` events that were put there.
 * `sent` counts the entries of the reading's dictionary that are in parcels already. */
void parcel_add(tape_parcel *parcel, const tape_reading *reading, size_t count, size_t *sent);

/* Gives the readings again, in `dict`, which it extends or replaces. False after the last. */
bool parcel_take(tape_parcel *parcel, tape_dict **dict, tape_reading *reading);

void parcel_clear(tape_parcel *parcel);
void parcel_free(tape_parcel *parcel);
