/* Writing records. A ring has one writer; no lock, allocation or system call until a chunk fills.
 */
#pragma once
#include "probe/probe.h"

#pragma GCC visibility push(hidden)

/* The end of a chunk is kept for a RECORD_CUT. */
enum { RING_ROOM = CHUNK_CAPACITY - sizeof(record) };

typedef struct ring {
    uint32_t epoch; /* `current` is valid only while this equals the probe's */
    uint32_t used;
    chunk *current;

    uint32_t id;
    bool announced, dropping, inherits;
    int32_t depth_change, lowest_depth; /* of the scopes dropped since `dropping` began */
    struct ring *next_unused;
} ring;

/* One pointer of static TLS: the other models cost a call. Never NULL. */
extern _Thread_local ring *thread_ring __attribute__((tls_model("initial-exec")));

/* The ring of GPU timings; its user must keep it to one writer at a time. */
extern ring device_ring;

/* Makes room for `size` bytes, or counts a dropped record of that type and gives NULL.
 * `owner` may be the placeholder that `thread_ring` starts as. */
ring *ring_refill(ring *owner, record_type type, uint32_t size);

static inline bool ring_has_room(const ring *owner, uint32_t size) {
    return owner->epoch == atomic_load_explicit(&probe.epoch, memory_order_relaxed) &&
           owner->used + size <= RING_ROOM;
}

static inline ring *ring_with_room(ring *owner, record_type type, uint32_t size) {
    return __builtin_expect(ring_has_room(owner, size), true) ? owner
                                                              : ring_refill(owner, type, size);
}

/* Starts a record in a ring that has room. The caller fills in what follows the header. */
static inline void *ring_append(ring *owner, record_type type, uint32_t size, name_id name) {
    record *header = (record *)(owner->current->records + owner->used);
    owner->used += size;
    *header = (record){
        .type = type,
        .muted = atomic_load_explicit(&probe.muted, memory_order_relaxed),
        .size = (uint16_t)size,
        .name = name,
        .tick = ticks_now(atomic_load_explicit(&probe.use_tsc, memory_order_relaxed)),
    };
    return header;
}

/* Release: the recorder's load of `used` then sees the records, and the names they refer to. */
static inline void ring_publish(ring *owner) {
    atomic_store_explicit(&owner->current->used, owner->used, memory_order_release);
}

/* Writes a record that is only a header, on the calling thread's ring. */
static inline void ring_write_plain(record_type type, name_id name) {
    ring *owner = ring_with_room(thread_ring, type, sizeof(record));
    if (owner) {
        ring_append(owner, type, sizeof(record), name);
        ring_publish(owner);
    }
}

/* Writes a record of `size` bytes; `whole` supplies all of it but the header. */
void ring_write(ring *owner, record_type type, name_id name, const void *whole, uint32_t size);

/* The same for a name that is text. Any number of distinct names is fine. */
void ring_write_named(record_type type, const char *name, const void *whole, uint32_t size);

#pragma GCC visibility pop
