#include "probe/names.h"

#include "base/hash.h"
#include "probe/channel_files.h"
#include "probe/reserve.h"
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    SLOTS = 1 << 17,
    MAX_NAMES = SLOTS * 3 / 4,
    MAX_PASSING_NAMES = SLOTS / 8,
    MAX_PASSING_BYTES = 2 << 20,
    HASH_SUFFIX_BYTES = 19,
};

/* An id is the offset of `text`. */
typedef struct {
    uint64_t hash;
    char text[];
} entry;

static _Atomic name_id slots[SLOTS];
static char *arena;
static uint32_t arena_used = FIRST_NAME, name_count;
static _Atomic uint32_t passing_count, passing_bytes;

size_t name_stored_length(size_t length) {
    return length < MAX_NAME_BYTES ? length : MAX_NAME_BYTES;
}

void name_copy(char *stored, const char *text, size_t length) {
    if (length <= MAX_NAME_BYTES) {
        memcpy(stored, text, length + 1);
        return;
    }
    snprintf(stored, MAX_NAME_BYTES + 1, "%.*s...%016" PRIx64, MAX_NAME_BYTES - HASH_SUFFIX_BYTES,
             text, hash_bytes(text, length));
    probe_count(MISUSED_LONG_NAME, 1);
}

/* The slot that holds the name, or the empty one where it belongs. Names are told apart by a
 * 64-bit hash alone: among the most we keep, the odds of any clash are 1 in 4 billion. */
static _Atomic name_id *find(uint64_t hash, name_id *id) {
    for (uint64_t at = hash;; at++) {
        _Atomic name_id *slot = &slots[at % SLOTS];
        *id = atomic_load_explicit(slot, memory_order_acquire);
        if (!*id || ((const entry *)(arena + *id) - 1)->hash == hash)
            return slot;
    }
}

static name_id append(const char *text, size_t length, uint64_t hash, bool passing) {
    uint32_t size = sizeof(entry) + ((name_stored_length(length) + 8) & ~(size_t)7);
    if (!arena)
        arena = reserve_memory(MAX_NAMES_BYTES);
    if (!arena || name_count == MAX_NAMES || arena_used + size > MAX_NAMES_BYTES ||
        (passing && !channel_reserve_names(arena_used + size)))
        return NAME_NONE;
    entry *added = (entry *)(arena + arena_used);
    added->hash = hash;
    name_copy(added->text, text, length);
    arena_used += size;
    name_count++;
    names_share();
    return (name_id)(added->text - arena);
}

static name_id add(const char *text, size_t length, uint64_t hash, bool passing) {
    job_context entered = probe_enter();
    pthread_mutex_lock(&probe.lock);
    name_id id = NAME_NONE;
    _Atomic name_id *slot = find(hash, &id);
    if (!id) {
        id = append(text, length, hash, passing);
        atomic_store_explicit(slot, id, memory_order_release);
    }
    pthread_mutex_unlock(&probe.lock);
    probe_leave(entered);
    return id;
}

static name_id look_up(const char *text, bool passing) {
    if (!text) {
        probe_count(MISUSED_NULL_NAME, 1);
        text = "(null)";
        passing = false;
    }
    size_t length = strlen(text);
    uint64_t hash = hash_bytes(text, length);
    name_id id = NAME_NONE;
    find(hash, &id);
    if (id)
        return id;
    if (passing) {
        if (passing_count >= MAX_PASSING_NAMES || passing_bytes >= MAX_PASSING_BYTES)
            return NAME_INLINE;
        passing_count++;
        passing_bytes += name_stored_length(length);
    }
    id = add(text, length, hash, passing);
    return id ? id : passing ? NAME_INLINE : NAME_LOST;
}

name_id name_intern(const char *text) {
    return look_up(text, false);
}

name_id name_if_room(const char *text) {
    return look_up(text, true);
}

const char *name_text(name_id id) {
    return id >= FIRST_NAME ? arena + id : "";
}

void names_share(void) {
    if (arena)
        channel_share_names(arena, arena_used);
}
