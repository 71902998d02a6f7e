#include "recorder/drain.h"

#include "recorder/allocations.h"
#include "recorder/annotations.h"
#include "recorder/collectives.h"
#include "recorder/estimates/launch_log.h"
#include "recorder/ledger.h"
#include "recorder/samples.h"
#include "recorder/scopes.h"
#include <string.h>
#include <sys/param.h>

static const uint16_t least_size[RECORD_TYPE_COUNT] = {
    [RECORD_PUSH] = sizeof(record),
    [RECORD_POP] = sizeof(record),
    [RECORD_TEXT] = sizeof(record),
    [RECORD_THREAD_BEGIN] = sizeof(thread_record),
    [RECORD_THREAD_END] = sizeof(record),
    [RECORD_CUT] = sizeof(record),
    [RECORD_RESYNC] = sizeof(resync_record),
    [RECORD_STYLED_PUSH... RECORD_READING] = sizeof(annotation_record),
    [RECORD_COLLECTIVE] = sizeof(collective_record),
    [RECORD_CALL] = sizeof(call_record),
    [RECORD_LOGGED] = sizeof(logged_record),
    [RECORD_TRACED] = sizeof(traced_record),
    [RECORD_PROGRESS] = sizeof(progress_record),
    [RECORD_ELAPSED] = sizeof(elapsed_record),
    [RECORD_GRAPH] = sizeof(graph_record),
    [RECORD_WINDOW] = sizeof(window_record),
    [RECORD_RETURN] = sizeof(return_record),
    [RECORD_WORK] = sizeof(work_record),
    [RECORD_UNFINISHED] = sizeof(call_record),
    [RECORD_LOOK] = sizeof(look_record),
    [RECORD_NODE] = sizeof(node_record),
    [RECORD_GAP] = sizeof(gap_record),
    [RECORD_SAMPLES] = sizeof(samples_record),
    [RECORD_MEASURE] = sizeof(measure_record),
    [RECORD_MEMORY] = sizeof(memory_record),
};

ring_state *ring_with_id(process_state *job, uint32_t id) {
    ring_state *ring = (ring_state *)map_get(&job->ring_by_id, id);
    if (!ring) {
        ring = *LIST_PUSH(job->rings) = allocate(1, sizeof *ring);
        ring->id = id;
        map_put(&job->ring_by_id, id, (uintptr_t)ring);
    }
    return ring;
}

void ring_begin_thread(recorder *rec, process_state *job, ring_state *ring, tape_thread thread,
                       bool inherits) {
    ring->thread = tape_put_thread(rec->dict, thread);
    ring->inherits = inherits;
    if (thread.tid == job->identity.pid)
        job->main_thread = ring;
    ring->borrows_scopes =
        !strncmp(tape_get_text(rec->dict, thread.name), AUTOGRAD_THREAD, strlen(AUTOGRAD_THREAD));
    map_free(&ring->scope_sites);
}

static void read_record(recorder *rec, process_state *job, ring_state *ring, const record *header,
                        const void *whole, int64_t time) {
    const thread_record *thread = whole;
    switch (header->type) {
    case RECORD_PUSH:
        scope_push_plain(rec, job, ring, header, time);
        break;
    case RECORD_POP:
        scope_pop(rec, job, ring, header->name, time);
        break;
    case RECORD_TEXT:
        ring->inline_name = put_bounded_text(rec->dict, (const char *)whole + sizeof *header,
                                             header->size - sizeof *header);
        break;
    case RECORD_THREAD_BEGIN:
        scopes_abandon(rec, job, ring, time);
        ring_begin_thread(
            rec, job, ring,
            (tape_thread){job->process, thread->tid,
                          put_bounded_text(rec->dict, thread->name, sizeof thread->name)},
            thread->inherits);
        break;
    case RECORD_THREAD_END:
        ledger_lose_return(rec, job, ring, time); /* it may have been cancelled in a call */
        scopes_abandon(rec, job, ring, time);
        break;
    case RECORD_CUT:
        ring->cut = true;
        if (ring->describing) /* it is learned anew from a traced launch */
            log_read(rec, job, &(record){RECORD_GRAPH, .tick = header->tick},
                     &(graph_record){.graph = ring->describing, .action = GRAPH_DESTROY}, time);
        break;
    case RECORD_RESYNC:
        scopes_resync(rec, job, ring, whole, time);
        ledger_lose_return(rec, job, ring, time);
        break;
    case RECORD_STYLED_PUSH ... RECORD_READING:
        read_annotation(rec, job, ring, header, ((const annotation_record *)whole)->details, time);
        break;
    case RECORD_COLLECTIVE: {
        collective_record copy = *(const collective_record *)whole;
        collectives_read(rec, job, ring, &copy, time);
        break;
    }
    case RECORD_MEASURE:
        read_measure(rec, job, header->name, whole, time);
        break;
    case RECORD_SAMPLES:
        read_samples(rec, job, header->name, whole);
        break;
    case RECORD_MEMORY:
        allocations_read(rec, job, ring, *(const memory_record *)whole, time);
        break;
    default:
        ledger_read(rec, job, ring, header, whole, time);
    }
}

static bool is_sound(const record *header, uint32_t room) {
    return header->type && header->type < RECORD_TYPE_COUNT && header->size % 8 == 0 &&
           header->size >= least_size[header->type] && header->size <= room;
}

/* False if it stopped at a record from after `until`. */
static bool read_chunk(recorder *rec, process_state *job, ring_state *ring, uint32_t index,
                       uint64_t until) {
    const chunk *source = &job->view.shared->chunks[index];
    uint32_t *consumed = &job->view.progress.items[index].consumed;
    /* Acquire, by default: pairs with the probe's release in ring_publish. */
    uint32_t used = atomic_load(&source->used);
    for (uint32_t at = *consumed; at < used;) {
        const record *next = (const record *)(source->records + MIN(at & ~7U, CHUNK_CAPACITY));
        size_t room = used <= CHUNK_CAPACITY && at % 8 == 0 ? used - at : 0;
        size_t run = scopes_read_run(rec, job, ring, next, room / sizeof *next, until);
        if (run) {
            *consumed = at += run * sizeof *next;
            job->record_count += (int64_t)run;
            rec->changed = true;
            continue;
        }
        record header = room >= sizeof header ? *next : (record){0};
        if (!is_sound(&header, room)) {
            job->mishaps[DAMAGED_RING]++;
            *consumed = used;
            break;
        }
        if (header.tick > until)
            return false;
        int64_t time = tick_clock_ns(&rec->clock, header.tick);
        read_record(rec, job, ring, &header, next, time);
        session_note_event(rec->joined.shared, header.type);
        at += header.size;
        if (header.type != RECORD_TEXT) /* a text is read again with the record that it names */
            *consumed = at;
        job->seen = MAX(job->seen, time);
        job->record_count += header.type < RECORD_CALL;
        rec->changed |= header.type != RECORD_LOOK;
    }
    return true;
}

static void read_ring(recorder *rec, process_state *job, ring_cursor *cursor, uint64_t until) {
    ring_state *ring = ring_with_id(job, cursor->ring);
    while (cursor->next < cursor->end && read_chunk(rec, job, ring, *cursor->next, until))
        cursor->next++;
}

/* The tick of the next record that a thread's ring would stop at. */
static uint64_t next_tick(const process_state *job, const ring_cursor *cursor) {
    if (cursor->ring == DEVICE_RING || cursor->next == cursor->end)
        return UINT64_MAX;
    const chunk *source = &job->view.shared->chunks[*cursor->next];
    uint32_t at = job->view.progress.items[*cursor->next].consumed;
    uint32_t used = MIN(atomic_load(&source->used), CHUNK_CAPACITY);
    record header = {.type = RECORD_TEXT};
    uint64_t tick = 0;
    for (; header.type == RECORD_TEXT && (uint64_t)at + sizeof header <= used; at += header.size) {
        memcpy(&header, source->records + at, sizeof header);
        tick = MAX(tick, header.tick);
        if (!header.size)
            break;
    }
    return tick;
}

/* A thread that borrows another's scopes must see them as they were at that moment. */
static void read_in_time_order(recorder *rec, process_state *job, uint64_t until) {
    for (;;) {
        ring_cursor *earliest = NULL;
        uint64_t first = UINT64_MAX, second = UINT64_MAX;
        LIST_EACH(cursor, rec->unread.rings) {
            uint64_t tick = next_tick(job, cursor);
            second = MIN(second, MAX(first, tick));
            if (tick < first) {
                first = tick;
                earliest = cursor;
            }
        }
        if (!earliest || first > until)
            return;
        read_ring(rec, job, earliest, MIN(second, until));
    }
}

void drain_process(recorder *rec, process_state *job) {
    uint64_t until = job->gone ? UINT64_MAX : rec->clock.current.tick;
    view_list_unread(&job->view, &rec->unread);
    if (atomic_load(&job->view.shared->has_autograd_thread))
        read_in_time_order(rec, job, until);
    for (size_t i = rec->unread.rings.count; i-- > 0;)
        if (rec->unread.rings.items[i].ring != DEVICE_RING)
            read_ring(rec, job, &rec->unread.rings.items[i], until);
    if (atomic_load(&job->view.shared->misses_returns))
        LIST_EACH(ring, job->rings)
            ledger_lose_return(rec, job, *ring, job->seen);
    log_put_in_order(rec, job);
    /* The device's ring is read last: a launch is published before its timing is written, so with
     * one limit for all rings no timing comes before its launch. */
    LIST_EACH(cursor, rec->unread.rings)
        if (cursor->ring == DEVICE_RING)
            read_ring(rec, job, cursor, until);
    log_take_in(rec, job);
    ranges_match(rec, job);
    allocations_settle(rec, job);
    ledger_settle(rec, job);
    log_release(rec, job);
    collectives_settle(rec, job);
}
