/* Tells a tape that this user recorded in this place from a copy, and from someone else's. A tape
 * names source files, and only the first kind is believed.
 *
 * The stamp holds what no archive can bring along: the inodes of the tape and of its format file,
 * and the time at which the latter last changed. `folder` is an open tape. */
#pragma once
#include <stdbool.h>

/* Only for a tape that the caller has just made. */
void origin_stamp(int folder);
bool origin_is_here(int folder);
