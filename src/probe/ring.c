#include "probe/ring.h"

#include "probe/channel_files.h"
#include "probe/names.h"
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

/* A ring that looks full sends every record to ring_refill. */
static ring placeholder = {.used = CHUNK_CAPACITY};
_Thread_local ring *thread_ring = &placeholder;
ring device_ring = {.used = CHUNK_CAPACITY, .id = DEVICE_RING};

static ring *unused_rings;
static _Atomic uint32_t ring_count;
static pthread_key_t thread_end_key;

static void end_thread(void *ended) {
    ring *owner = ended;
    ring_write_plain(RECORD_THREAD_END, NAME_NONE);
    thread_ring = &placeholder;
    pthread_mutex_lock(&probe.lock);
    owner->announced = owner->dropping = owner->inherits = false;
    owner->depth_change = owner->lowest_depth = 0;
    owner->next_unused = unused_rings;
    unused_rings = owner;
    pthread_mutex_unlock(&probe.lock);
}

static ring *ring_for_new_thread(void) {
    pthread_mutex_lock(&probe.lock);
    ring *owner = unused_rings;
    if (owner) {
        unused_rings = owner->next_unused;
    } else if ((owner = aligned_alloc(64, (sizeof *owner + 63) & ~(size_t)63))) {
        if (!ring_count)
            pthread_key_create(&thread_end_key, end_thread);
        *owner = (ring){.used = CHUNK_CAPACITY, .id = ++ring_count};
    }
    pthread_mutex_unlock(&probe.lock);
    if (owner) {
        pthread_setspecific(thread_end_key, owner);
        thread_ring = owner;
    }
    return owner;
}

/* A scope whose end alone is dropped is counted by the recorder, which has its start. */
static void count_drop(ring *owner, record_type type) {
    owner->dropping = true;
    if (type == RECORD_PUSH || type == RECORD_STYLED_PUSH) {
        owner->depth_change++;
        probe_count(DROPPED_SCOPES, !atomic_load(&probe.muted));
    } else if (type == RECORD_POP) {
        if (--owner->depth_change < owner->lowest_depth)
            owner->lowest_depth = owner->depth_change;
    } else if (type >= RECORD_MARK && type <= RECORD_READING) {
        probe_count(DROPPED_ANNOTATIONS, 1);
    } else if (type == RECORD_MEMORY) {
        probe_count(DROPPED_ALLOCATIONS, 1);
    } else if (type == RECORD_NODE) {
        probe_count(DROPPED_NODES, 1);
    } else if (type == RECORD_COLLECTIVE) {
        probe_count(DROPPED_COLLECTIVES, 1);
    } else if (type == RECORD_CALL || type == RECORD_LOGGED || type == RECORD_WORK) {
        probe_count(type == RECORD_WORK ? DROPPED_WORK : DROPPED_CALLS, 1);
    } else if (type == RECORD_GRAPH) {
        probe_count(DROPPED_GRAPH_NODES, 1);
    }
}

/* What the recorder must know before the next record makes sense. */
static void write_preamble(ring *owner, channel *shared) {
    if (!owner->announced && owner != &device_ring) {
        thread_record *thread = ring_append(owner, RECORD_THREAD_BEGIN, sizeof *thread, NAME_NONE);
        thread->tid = gettid();
        thread->inherits = owner->inherits;
        prctl(PR_GET_NAME, thread->name);
        if (!strncmp(thread->name, AUTOGRAD_THREAD, strlen(AUTOGRAD_THREAD)))
            atomic_store(&shared->has_autograd_thread, true);
    }
    if (owner->dropping) {
        resync_record *resync = ring_append(owner, RECORD_RESYNC, sizeof *resync, NAME_NONE);
        resync->ended = -owner->lowest_depth;
        resync->begun = owner->depth_change - owner->lowest_depth;
    }
    owner->announced = true;
    owner->dropping = false;
    owner->depth_change = owner->lowest_depth = 0;
}

static void next_chunk(ring *owner, channel *shared) {
    chunk *next = channel_claim(shared, owner->id, ring_count);
    if (owner->current) {
        if (!next) {
            ring_append(owner, RECORD_CUT, sizeof(record), NAME_NONE);
            ring_publish(owner);
        }
        atomic_store_explicit(&owner->current->closed, true, memory_order_release);
        if (!next)
            session_ring(atomic_load(&probe.session));
    }
    owner->current = next;
    owner->used = next ? 0 : CHUNK_CAPACITY;
}

static ring *refill(ring *owner, record_type type, uint32_t size) {
    uint32_t epoch = atomic_load(&probe.epoch);
    channel *shared = epoch ? probe_channel() : NULL;
    bool is_new = owner == &placeholder;
    /* The second look at the epoch makes sure that the channel is that recording's. */
    if (!shared || epoch != atomic_load(&probe.epoch) ||
        (is_new && !(owner = ring_for_new_thread())))
        return NULL;
    if (owner->epoch != epoch)
        *owner =
            (ring){.epoch = epoch, .used = CHUNK_CAPACITY, .id = owner->id, .inherits = !is_new};
    if (owner->used + size + sizeof(thread_record) + sizeof(resync_record) > RING_ROOM)
        next_chunk(owner, shared);
    if (owner->current)
        write_preamble(owner, shared);
    else if (epoch == atomic_load(&probe.epoch))
        count_drop(owner, type);
    return owner->current ? owner : NULL;
}

ring *ring_refill(ring *owner, record_type type, uint32_t size) {
    job_context entered = probe_enter();
    owner = refill(owner, type, size);
    probe_leave(entered);
    return owner;
}

static void finish(ring *owner, record_type type, name_id name, const void *whole, uint32_t size) {
    record *header = ring_append(owner, type, size, name);
    if (size > sizeof *header)
        memcpy(header + 1, (const record *)whole + 1, size - sizeof *header);
    ring_publish(owner);
}

void ring_write(ring *owner, record_type type, name_id name, const void *whole, uint32_t size) {
    if ((owner = ring_with_room(owner, type, size)))
        finish(owner, type, name, whole, size);
}

void ring_write_named(record_type type, const char *name, const void *whole, uint32_t size) {
    name_id id = name_if_room(name);
    if (id != NAME_INLINE) {
        ring_write(thread_ring, type, id, whole, size);
        return;
    }
    size_t length = strlen(name);
    uint32_t text_size = sizeof(record) + ((name_stored_length(length) + 8) & ~(size_t)7);
    ring *owner = ring_with_room(thread_ring, type, text_size + size);
    if (owner) {
        record *text = ring_append(owner, RECORD_TEXT, text_size, NAME_NONE);
        name_copy((char *)(text + 1), name, length);
        finish(owner, type, NAME_INLINE, whole, size);
    }
}
