/* Moves the events of a track onto the time line, and leaves out those that the period does not
 * need. scan.h says which these are. */
#pragma once
#include "analysis/placement.h"

#define NOT_LAUNCHED INT64_MIN

/* All zeros is a new one. */
typedef struct {
    LIST(uint8_t) roles; /* by ref */
} event_placer;

/* Call it for each reading. `out` has room for all its events; gives how many it has got. */
size_t place_events(event_placer *placer, const tape_reading *reading, const placement *placed,
                    int64_t shift, tape_event *out);
