#include "recorder/bookmark.h"

#include "recorder/allocations.h"
#include "recorder/annotations.h"
#include "recorder/collectives.h"
#include "recorder/drain.h"
#include "recorder/estimates/log_bookmark.h"
#include "recorder/ledger.h"
#include "recorder/processes.h"
#include "recorder/scopes.h"
#include <zstd.h>

enum { MAX_BOOKMARK_BYTES = 256 << 20 };

typedef struct {
    recorder *rec;
    bool same_session;
    process_state *job; /* NULL if its rings are gone */
    ring_state *ring;
    bookmark_note ring_note;
    uint32_t correlation;
    log_restorer log;
} restorer;

static void enter_process(restorer *at, const bookmark_note *note, tape_ref process) {
    at->ring = NULL;
    at->correlation = 0;
    at->job = at->same_session ? process_adopt(at->rec, note->values[0]) : NULL;
    if (at->job)
        process_introduce(at->rec, at->job, process);
}

static void restore_process(restorer *at, const bookmark_note *note, tape_event event) {
    recorder *rec = at->rec;
    tape_life life = *tape_get_life(rec->dict, event.site);
    enter_process(at, note, life.process);
    if (at->job) {
        at->job->seen = at->job->tallied_at = at->job->gpu.last_progress = event.end;
        at->job->record_count = (uint32_t)note->values[1];
        at->job->costed_at = bookmark_time(note->values[2]);
        return;
    }
    life.end = TAPE_LOST_SIGHT;
    emit(rec, tape_put_life(rec->dict, life), event.start, event.end, 0);
}

static void restore_scope(restorer *at, const bookmark_note *note, tape_event event) {
    const tape_dict *dict = at->rec->dict;
    open_scope open = {.start = event.start,
                       .payload = event.value,
                       .site = scope_site_as(at->rec, event.site, false),
                       .path = tape_get_scope(dict, event.site)->path,
                       .stack = note->index,
                       .silent = note->flags & FLAG_A,
                       .lost = note->flags & FLAG_B};
    for (int64_t path = open.path; path; path = tape_get_path(dict, path)->parent)
        open.depth++;
    *LIST_PUSH(at->ring->scopes) = open;
}

static void restore_range(restorer *at, const bookmark_note *note, tape_event event) {
    const tape_dict *dict = at->rec->dict;
    int64_t title = tape_get_path(dict, tape_get_scope(dict, event.site)->path)->name;
    range_open(at->job, (range_edge){.time = event.start,
                                     .key = note->values[0] & TITLE_KEY ? TITLE_KEY | title
                                                                        : note->values[0],
                                     .payload = event.value,
                                     .site = scope_site_as(at->rec, event.site, false),
                                     .silent = note->flags & FLAG_A});
}

static void restore_launch(restorer *at, const bookmark_note *note, tape_event event) {
    ledger *gpu = &at->job->gpu;
    stream_state *stream = ledger_stream(gpu, tape_get_launch(at->rec->dict, event.site)->stream);
    if (note->type == NOTE_RECENT) {
        stream_remember(stream, event);
        return;
    }
    int64_t took = bookmark_time(note->values[0]);
    ledger_add(gpu, (pending_launch){.launched = event.start,
                                     .returned = took ? event.start + took : 0,
                                     .stuck_since = bookmark_time(note->values[1]),
                                     .correlation = at->correlation += note->index,
                                     .site = event.site,
                                     .op = note->flags >> OP_SHIFT,
                                     .finished = note->flags & FLAG_A,
                                     .timed = note->flags & FLAG_B,
                                     .node = note->flags & FLAG_C,
                                     .out_of_sight = note->flags & FLAG_D});
}

static void restore_collective(restorer *at, const bookmark_note *note, tape_event event) {
    const tape_standing *site = tape_get_standing(at->rec->dict, event.site);
    collective_phase phase = (note->flags >> OP_SHIFT) % PHASE_COUNT;
    bool estimated = site->state == TAPE_LAUNCH_FINISHED && phase == CLOSED;
    collectives_add(&at->job->collectives,
                    (tracked_collective){
                        .called = event.start,
                        .finished = site->state == TAPE_LAUNCH_TIMED || estimated ? event.end : 0,
                        .estimated = estimated,
                        .sequence = event.value,
                        .communicator = (tape_ref)site->communicator,
                        .site = (tape_ref)site->collective,
                        .ring = (uint32_t)note->values[0],
                        .group = (uint32_t)note->values[1],
                        .launch = note->values[2],
                        .phase = phase,
                        .silent = note->flags & FLAG_A});
}

static void restore_event(restorer *at, const bookmark_note *note, tape_event event) {
    tape_kind kind = tape_kind_of(at->rec->dict, event.site);
    event.start = bookmark_time(event.start);
    event.end = bookmark_time(event.end);
    if (note->type == NOTE_PROCESS && kind == TAPE_LIFE) {
        restore_process(at, note, event);
    } else if (!at->job || !at->job->token) { /* nothing more will come: it is final as it is */
        emit(at->rec, event.site, event.start, event.end, event.value);
    } else if (note->type == NOTE_SCOPE && kind == TAPE_SCOPE && at->ring) {
        restore_scope(at, note, event);
    } else if (note->type == NOTE_CALL && kind == TAPE_SYNC && at->ring) {
        const tape_sync *sync = tape_get_sync(at->rec->dict, event.site);
        at->ring->call = (open_call){event.start, sync->stream, sync->path,
                                     sync->call,  note->index,  .op = note->flags >> OP_SHIFT};
    } else if (note->type == NOTE_RANGE && kind == TAPE_SCOPE) {
        restore_range(at, note, event);
    } else if (kind == TAPE_LAUNCH && note->type >= NOTE_LOGGED) {
        log_restore(at->rec, at->job, at->ring, &at->log, note, event);
    } else if (kind == TAPE_LAUNCH) {
        restore_launch(at, note, event);
    } else if (kind == TAPE_STANDING) {
        restore_collective(at, note, event);
    } else if (kind == TAPE_ALLOCATION) {
        allocations_add(at->rec, at->job,
                        (memory_block){event, note->values[0], note->values[1], note->index});
    } else if (kind == TAPE_HOLDING) {
        pools_restore(&at->job->memory.pools, at->rec->dict, event);
    } else if (kind == TAPE_HANG) {
        *LIST_PUSH(at->job->gpu.hangs) = event;
        at->job->gpu.last_progress = 0;
    }
}

static void restore_process_note(restorer *at, const bookmark_note *note) {
    process_state *job = at->job;
    if (note->type == NOTE_TALLY && note->index < TALLY_COUNT) {
        job->tallies_seen[note->index] = (int64_t)note->values[0];
    } else if (note->type == NOTE_CHUNK && note->index < job->view.progress.count) {
        job->view.progress.items[note->index] = (chunk_progress){note->values[0], note->values[1]};
    } else if (note->type == NOTE_GPU) {
        job->gpu.holding = note->flags;
        job->gpu.oldest_held = note->index;
        job->gpu.last_look = bookmark_time(note->values[0]);
        job->gpu.fault_at = bookmark_time(note->values[1]);
        job->gpu.last_gap_start = bookmark_time(note->values[2]);
    } else if (note->type == NOTE_WRITTEN_OFF) {
        job->gpu.written_off = note->index;
    } else if (note->type >= NOTE_QUEUE) {
        log_restore(at->rec, job, at->ring, &at->log, note, (tape_event){0});
    } else if (note->type == NOTE_MAPPING) {
        allocations_map(job, (memory_mapping){note->values[0], note->values[1], note->values[2]});
    } else if (note->type == NOTE_RING) {
        at->ring_note = *note;
    } else if (note->type == NOTE_THREAD_NAME) {
        const bookmark_note *ring = &at->ring_note;
        tape_ref name =
            put_bounded_text(at->rec->dict, (const char *)note->values, sizeof note->values);
        at->ring = ring_with_id(job, ring->index);
        at->ring->too_deep = ring->values[1];
        at->ring->cut = ring->flags & FLAG_C;
        ring_begin_thread(at->rec, job, at->ring,
                          (tape_thread){job->process, (int64_t)ring->values[0], name},
                          ring->flags & FLAG_A);
        if (ring->flags & FLAG_B)
            job->last_caller = at->ring;
    }
}

static void restore_note(restorer *at, const bookmark_note *note) {
    recorder *rec = at->rec;
    if (note->type == NOTE_CLOCK) {
        at->same_session = rec->joined.shared && note->values[0] == rec->clock.began.tick;
        if (at->same_session)
            rec->clock.current = (clock_pair){note->values[1], bookmark_time(note->values[2])};
    } else if (!at->same_session) {
        return;
    } else if (note->type == NOTE_ROOT) {
        rec->root_finished = note->flags;
        rec->root_execed_at = bookmark_time(note->values[0]);
    } else if (note->type == NOTE_FINISHED_PROCESS) {
        view_remove_files(&rec->joined, note->values[0]);
    } else if (at->job && at->job->token) {
        restore_process_note(at, note);
    }
}

void bookmark_restore(recorder *rec) {
    tape_live_state inherited = tape_writer_inherited(rec->writer);
    size_t size = ZSTD_getFrameContentSize(inherited.bookmark, inherited.bookmark_size);
    if (size > MAX_BOOKMARK_BYTES) /* also if there is none */
        return;
    rec->now = rec->same_boot ? now_ns() : rec->clock.current.ns;
    bookmark_note *notes = allocate(size, 1);
    size = ZSTD_decompress(notes, size, inherited.bookmark, inherited.bookmark_size);
    restorer at = {.rec = rec};
    size_t count = ZSTD_isError(size) ? 0 : size / sizeof *notes, next_event = 0;
    size_t expected = 0;
    for (const bookmark_note *note = notes; note < notes + count; note++)
        expected += note->type >= NOTE_PROCESS;
    for (const bookmark_note *note = notes; note < notes + count; note++) {
        if (note->type < NOTE_PROCESS)
            restore_note(&at, note);
        else if (expected == inherited.count)
            restore_event(&at, note, inherited.events[next_event++]);
        else if (note->type == NOTE_PROCESS) /* at least nothing is read twice */
            enter_process(&at, note, 0);
    }
    tape_loss loss = {.what = tape_put_text(rec->dict, "open scopes and launches in flight"),
                      .cause = tape_put_text(rec->dict, "the tape had no room for them")};
    if (expected > inherited.count)
        emit(rec, tape_put_loss(rec->dict, loss), rec->clock.current.ns, 0, (int64_t)expected);
    free(notes);
}
