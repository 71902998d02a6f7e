/* Which single events matter most, for the size cap and for a full disk. */
#pragma once
#include "base/memory.h"
#include "tape/dict.h"

typedef LIST(tape_event) tape_event_list;

/* Whether its events say what no total can: how a process ended, and what it was doing. */
bool is_kept_whole(const tape_dict *dict, tape_ref site);

/* Leaves at most so many events, in their order, and gives the rest for the caller to free. One
 * that a later event replaces is in neither list. */
tape_event_list keep_worthiest(const tape_dict *dict, tape_event_list *events, size_t most);
