#include "recorder/bookmark.h"

#include "recorder/accounts.h"
#include "recorder/collectives.h"
#include "recorder/estimates/log_bookmark.h"
#include "recorder/ledger.h"
#include "recorder/processes.h"
#include "recorder/scopes.h"
#include <string.h>
#include <sys/param.h>
#include <zstd.h>

enum { FAST_COMPRESSION = -1 };

void bookmark_add(bookmark_draft *out, bookmark_note note) {
    *LIST_PUSH(out->notes) = note;
}

void bookmark_add_with(bookmark_draft *out, tape_event event, bookmark_note note) {
    event.start = MAX(event.start, 0);
    event.end = MAX(event.start, event.end);
    *LIST_PUSH(out->events) = event;
    bookmark_add(out, note);
}

static void save_ring(recorder *rec, const process_state *job, const ring_state *ring,
                      bookmark_draft *out) {
    const tape_thread *thread = tape_get_thread(rec->dict, ring->thread);
    if (!ring->thread)
        return;
    bookmark_add(out, (bookmark_note){NOTE_RING,
                                      ring->inherits * FLAG_A |
                                          (ring == job->last_caller) * FLAG_B | ring->cut * FLAG_C,
                                      ring->id,
                                      {thread->tid, ring->too_deep}});
    bookmark_note name = {.type = NOTE_THREAD_NAME};
    const char *text = tape_get_text(rec->dict, thread->name);
    memcpy(name.values, text, strnlen(text, sizeof name.values));
    bookmark_add(out, name);
    LIST_EACH(open, ring->scopes)
        bookmark_add_with(
            out,
            (tape_event){open->start, job->seen, (int64_t)open->payload,
                         scope_site_as(rec, open->site, true)},
            (bookmark_note){
                NOTE_SCOPE, open->silent * FLAG_A | open->lost * FLAG_B, open->stack, {0}});
    if (!ring->call.start)
        return;
    bookmark_add_with(
        out, (tape_event){ring->call.start, job->seen, 0, call_site(rec, ring, true)},
        (bookmark_note){NOTE_CALL, ring->call.op << OP_SHIFT, ring->call.correlation, {0}});
    log_save_open_call(&ring->call, out);
}

static void save_ledger(recorder *rec, process_state *job, bookmark_draft *out) {
    const ledger *gpu = &job->gpu;
    bookmark_add(out, (bookmark_note){NOTE_GPU,
                                      gpu->holding,
                                      gpu->oldest_held,
                                      {gpu->last_look, gpu->fault_at, gpu->last_gap_start}});
    if (gpu->written_off)
        bookmark_add(out, (bookmark_note){.type = NOTE_WRITTEN_OFF, .index = gpu->written_off});
    LIST_EACH(stream, gpu->streams)
        for (int i = RECENT_LAUNCHES - 1; i >= 0; i--)
            if (stream->recent[i].site)
                bookmark_add_with(out, recent_event(rec, stream->recent[i]),
                                  (bookmark_note){.type = NOTE_RECENT});
    uint32_t previous = 0; /* differences repeat, and so compress */
    LIST_EACH(launch, gpu->pending) {
        uint16_t flags = launch->finished * FLAG_A | launch->timed * FLAG_B |
                         launch->node * FLAG_C | launch->out_of_sight * FLAG_D |
                         launch->op << OP_SHIFT;
        uint64_t took = launch->returned ? MAX(launch->returned - launch->launched, 1) : 0;
        bookmark_add_with(
            out, pending_event(rec, job, launch),
            (bookmark_note){
                NOTE_PENDING, flags, launch->correlation - previous, {took, launch->stuck_since}});
        previous = launch->correlation;
    }
    LIST_EACH(hang, gpu->hangs)
        bookmark_add_with(out, *hang, (bookmark_note){.type = NOTE_HANG});
    tape_event gap = open_gap(rec, job);
    if (gap.site)
        bookmark_add_with(out, gap, (bookmark_note){.type = NOTE_GAP});
}

static void save_collectives(recorder *rec, process_state *job, bookmark_draft *out) {
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        LIST_EACH(entry, job->collectives.lists[phase])
            bookmark_add_with(out, standing_event(rec, job, entry),
                              (bookmark_note){NOTE_COLLECTIVE,
                                              entry->silent * FLAG_A | phase << OP_SHIFT,
                                              0,
                                              {entry->ring, entry->group, entry->launch}});
}

static void save_memory(recorder *rec, const process_state *job, bookmark_draft *out) {
    LIST_EACH(mapping, job->memory.mappings)
        bookmark_add(
            out, (bookmark_note){.type = NOTE_MAPPING,
                                 .values = {mapping->address, mapping->bytes, mapping->handle}});
    LIST_EACH(block, job->memory.blocks)
        bookmark_add_with(
            out, (tape_event){block->event.start, job->seen, block->event.value, block->event.site},
            (bookmark_note){NOTE_BLOCK, 0, block->references, {block->key, block->context}});
    holding_list holdings = {0};
    pools_describe(&job->memory.pools, rec->dict, job->seen, &holdings);
    LIST_EACH(holding, holdings)
        bookmark_add_with(out, *holding, (bookmark_note){.type = NOTE_HOLDING});
    LIST_FREE(holdings);
}

static void save_process(recorder *rec, process_state *job, bookmark_draft *out) {
    if (job->finished) { /* until its files are removed, nobody must read them again */
        bookmark_add(out, (bookmark_note){.type = NOTE_FINISHED_PROCESS, .values = {job->token}});
        return;
    }
    tape_life life = {.process = job->process, .end = TAPE_RUNNING};
    bookmark_add_with(out,
                      (tape_event){tape_get_process(rec->dict, job->process)->started, job->seen, 0,
                                   tape_put_life(rec->dict, life)},
                      (bookmark_note){.type = NOTE_PROCESS,
                                      .values = {job->token, job->record_count, job->costed_at}});
    tape_event rank = process_rank(rec, job);
    if (rank.site)
        bookmark_add_with(out, rank, (bookmark_note){.type = NOTE_RANK});
    if (!job->token)
        return;
    for (uint32_t i = 0; i < TALLY_COUNT; i++)
        if (job->tallies_seen[i])
            bookmark_add(out, (bookmark_note){NOTE_TALLY, 0, i, {job->tallies_seen[i]}});
    for (uint32_t i = 0; i < job->view.progress.count; i++) {
        const chunk_progress *progress = &job->view.progress.items[i];
        if (progress->consumed)
            bookmark_add(out,
                         (bookmark_note){NOTE_CHUNK, 0, i, {progress->serial, progress->consumed}});
    }
    LIST_EACH(ring, job->rings)
        save_ring(rec, job, *ring, out);
    LIST_EACH(open, job->open_ranges)
        bookmark_add_with(out,
                          (tape_event){open->time, job->seen, (int64_t)open->payload,
                                       scope_site_as(rec, open->site, true)},
                          (bookmark_note){NOTE_RANGE, open->silent * FLAG_A, 0, {open->key}});
    save_ledger(rec, job, out);
    log_save(rec, job, out);
    save_collectives(rec, job, out);
    save_memory(rec, job, out);
}

bool bookmark_commit(recorder *rec, failure *why) {
    bookmark_draft out = {0};
    const clock_pair *clock = &rec->clock.current;
    bookmark_add(&out, (bookmark_note){.type = NOTE_CLOCK,
                                       .values = {rec->clock.began.tick, clock->tick, clock->ns}});
    bookmark_add(&out, (bookmark_note){NOTE_ROOT, rec->root_finished, 0, {rec->root_execed_at}});
    LIST_EACH(job, rec->processes)
        save_process(rec, *job, &out);
    size_t size = out.notes.count * sizeof(bookmark_note);
    void *packed = allocate(ZSTD_compressBound(size), 1);
    size = ZSTD_compress(packed, ZSTD_compressBound(size), out.notes.items, size, FAST_COMPRESSION);
    tape_live_state state = {out.events.items, out.events.count, packed,
                             ZSTD_isError(size) ? 0 : size};
    bool committed = tape_writer_commit(rec->writer, state, why);
    free(packed);
    LIST_FREE(out.notes);
    LIST_FREE(out.events);
    return committed;
}
