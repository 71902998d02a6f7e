/* How much of their file system the rings of a whole recording may take. The job may need the same
 * one, now or later: PyTorch's data loaders die of SIGBUS when /dev/shm is full. */
#pragma once
#include "rings/session.h"

/* Each may use more than the one before, so that a backlog keeps no other process out. */
typedef enum { ROOM_FOR_BACKLOG, ROOM_FOR_BASICS, ROOM_TO_JOIN } room_purpose;

int64_t room_allowed(const control *shared, room_purpose purpose);

/* Books the bytes, if they are allowed. The recorder corrects the sum at each pass. */
bool room_take(const session *joined, room_purpose purpose, size_t bytes);
