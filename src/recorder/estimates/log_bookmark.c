#include "recorder/estimates/log_bookmark.h"

#include "base/numbers.h"
#include "recorder/estimates/launch_log.h"
#include "recorder/estimates/standstill.h"

enum { CALL_FLAGS = LOGGED_MARKED | LOGGED_SAMPLED | LOGGED_WAITS, IS_COLLECTIVE = FLAG_D };

static void save_spec(bookmark_draft *out, const logged_call *call) {
    bookmark_note note = {NOTE_SPEC,
                          call->flags | call->is_collective * IS_COLLECTIVE |
                              call->spec.op << OP_SHIFT,
                          call->spec.name,
                          {0}};
    _Static_assert(sizeof call->spec.shape == sizeof note.values, "a note holds a shape");
    memcpy(note.values, &call->spec.shape, sizeof note.values);
    bookmark_add(out, note);
}

static uint64_t in_32_bits(uint64_t length) {
    return length < UINT32_MAX ? length : UINT32_MAX;
}

static void save_entry(void *context, const stream_queue *queue, const queue_entry *entry,
                       tape_event launch) {
    bookmark_draft *out = context;
    if (!entry) {
        bookmark_add_with(out, launch, (bookmark_note){.type = NOTE_SUSPECT});
        return;
    }
    const logged_call *call = &entry->call;
    bool finished = entry < queue->entries.items + queue->finished;
    uint64_t finished_by = !finished ? 0 : entry->latest ? entry->latest : queue->moved_at;
    save_spec(out, call);
    if (launch.site)
        bookmark_add_with(
            out, launch,
            (bookmark_note){NOTE_LOGGED,
                            0,
                            in_32_bits(call->returned - call->launched),
                            {call->tick, call->returned_tick - call->tick, finished_by}});
    else
        bookmark_add(out, (bookmark_note){.type = NOTE_EVENT_ORDER,
                                          .values = {call->tick, call->launched, finished_by}});
}

void log_save(recorder *rec, process_state *job, bookmark_draft *out) {
    LIST_EACH(each, job->log.queues) {
        stream_queue *queue = *each;
        if (!queue->entries.count)
            continue;
        bookmark_add(out, (bookmark_note){NOTE_QUEUE,
                                          queue->busy * FLAG_A | queue->hangs * FLAG_B |
                                              queue->place.device << OP_SHIFT,
                                          (uint32_t)queue->place.stream,
                                          {queue->free_at, queue->moved_at, queue->stuck_since}});
        visit_held(rec, job, queue, save_entry, out);
    }
}

void log_save_open_call(const open_call *call, bookmark_draft *out) {
    if (!call->logged.tick)
        return;
    save_spec(out, &call->logged);
    bookmark_note note = {NOTE_OPEN_WAIT,
                          call->place.device << OP_SHIFT,
                          (uint32_t)call->place.stream,
                          {call->logged.tick}};
    if (!call->logged.site) {
        bookmark_add(out, note);
        return;
    }
    note.type = NOTE_OPEN_LAUNCH;
    bookmark_add_with(out, (tape_event){call->start, call->start, 0, call->logged.site}, note);
}

static gpu_place place_in(const bookmark_note *note) {
    return (gpu_place){.stream = (int32_t)note->index, .device = note->flags >> OP_SHIFT};
}

static tape_ref plain_site(recorder *rec, tape_ref saved) {
    if (!saved)
        return 0;
    tape_launch site = *tape_get_launch(rec->dict, saved);
    site.state = site.untraced = site.hang_suspect = 0;
    return tape_put_launch(rec->dict, site);
}

static void restore_queue(recorder *rec, process_state *job, const bookmark_note *note) {
    log_model(rec, job);
    stream_queue *queue = log_queue(rec, job, place_in(note));
    queue->busy = note->flags & FLAG_A;
    queue->hangs = note->flags & FLAG_B;
    queue->free_at = bookmark_time(note->values[0]);
    queue->moved_at = bookmark_time(note->values[1]);
    queue->stuck_since = bookmark_time(note->values[2]);
}

static void restore_entry(recorder *rec, process_state *job, log_restorer *at,
                          const bookmark_note *note, tape_event event) {
    logged_call call = at->call;
    bool is_order = call.spec.op == OP_EVENT_RECORD || call.spec.op == OP_EVENT_WAIT;
    if (is_order != !event.site ||
        (!is_order && !is_launch(call.spec.op) && call.spec.op != OP_HOST_FUNCTION))
        return;
    call.tick = note->values[0];
    call.returned_tick = call.tick + (is_order ? 0 : note->values[1]);
    call.launched = is_order ? bookmark_time(note->values[1]) : event.start;
    call.returned = call.launched + note->index;
    call.site = plain_site(rec, event.site);
    log_add_call(rec, job, LOG_RESTORED, at->place, &call)->finished_by =
        bookmark_time(note->values[2]);
}

void log_restore(recorder *rec, process_state *job, ring_state *ring, log_restorer *at,
                 const bookmark_note *note, tape_event event) {
    if (note->type == NOTE_QUEUE) {
        at->place = place_in(note);
        restore_queue(rec, job, note);
    } else if (note->type == NOTE_SPEC) {
        at->call = (logged_call){.spec = {.name = note->index, .op = note->flags >> OP_SHIFT},
                                 .flags = note->flags & CALL_FLAGS,
                                 .is_collective = note->flags & IS_COLLECTIVE};
        memcpy(&at->call.spec.shape, note->values, sizeof note->values);
    } else if (note->type == NOTE_LOGGED || note->type == NOTE_EVENT_ORDER) {
        restore_entry(rec, job, at, note, event);
    } else if (ring && note->type != NOTE_SUSPECT && at->call.spec.op == ring->call.op) {
        log_model(rec, job);
        ring->call.place = place_in(note);
        ring->call.place.op = ring->call.op;
        ring->call.logged = at->call;
        ring->call.logged.tick = note->values[0];
        ring->call.logged.launched = ring->call.start;
        ring->call.logged.site = is_launch(ring->call.op) ? plain_site(rec, event.site) : 0;
    }
}
