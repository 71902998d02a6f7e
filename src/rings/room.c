#include "rings/room.h"

#include <sys/param.h>
#include <sys/statvfs.h>

#define MEBIBYTE (INT64_C(1) << 20)
#define PLENTY (1024 * MEBIBYTE)
/* Of a larger file system, recordings use no more than they would of this. */
#define LARGEST_PART (4 * PLENTY)
#define SMALLEST_PART MEBIBYTE

static int64_t own_part(const control *shared) {
    int64_t part = shared->file_system_bytes / MAX(atomic_load(&shared->session_count), 1);
    return MIN(MAX(part, SMALLEST_PART), LARGEST_PART);
}

int64_t room_allowed(const control *shared, room_purpose purpose) {
    static const int sixteenths[] = {
        [ROOM_FOR_BACKLOG] = 4, [ROOM_FOR_BASICS] = 5, [ROOM_TO_JOIN] = 7};
    return own_part(shared) / 16 * sixteenths[purpose];
}

static bool is_crowded(const session *joined) {
    struct statvfs space;
    if (statvfs(session_is_in_shared_memory(joined->path) ? SHARED_MEMORY : joined->path, &space))
        return false;
    return space.f_bavail < space.f_blocks / 2 && space.f_bavail * space.f_frsize < PLENTY;
}

bool room_take(const session *joined, room_purpose purpose, size_t bytes) {
    control *shared = joined->shared;
    int64_t before = atomic_fetch_add(&shared->bytes_held, bytes), after = before + (int64_t)bytes;
    bool is_modest = purpose != ROOM_FOR_BACKLOG || after <= own_part(shared) / 32;
    if (after > room_allowed(shared, purpose) || (!is_modest && is_crowded(joined))) {
        atomic_fetch_sub(&shared->bytes_held, bytes);
        return false;
    }
    /* Many processes together fill much before any one of them rings. */
    if (before / MEBIBYTE != after / MEBIBYTE)
        session_ring(shared);
    return true;
}
