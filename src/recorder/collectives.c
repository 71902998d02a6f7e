#include "recorder/collectives.h"

#include "base/hash.h"
#include "recorder/ledger.h"
#include "recorder/scopes.h"
#include "rings/nccl_plugin.h"
#include "tape/operations.h"
#include <sys/param.h>

enum { RECENT_COLLECTIVES = 16, RECENT_TRANSFERS = 1, MAX_AWAITING_LAUNCH = 1 << 16 };

void collectives_add(collective_ledger *all, tracked_collective entry) {
    all->in_use = true;
    if (entry.phase == AWAITS_TIMING) {
        entry.earlier = (uint32_t)map_get(&all->by_launch, entry.launch);
        map_put(&all->by_launch, entry.launch, all->lists[AWAITS_TIMING].count + 1);
    }
    tracked_collectives *list = &all->lists[entry.phase];
    *LIST_PUSH(*list) = entry; // NOLINT(*NullDereference): a list with room has items
}

void collectives_free(collective_ledger *all) {
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        LIST_FREE(all->lists[phase]);
    map_free(&all->by_launch);
}

static void write_untimed(recorder *rec, const tracked_collective *entry) {
    if (entry->site && !entry->silent)
        emit(rec, entry->site, entry->called, entry->called, entry->sequence);
}

static void close_untimed(recorder *rec, process_state *job, tracked_collective entry) {
    write_untimed(rec, &entry);
    entry.phase = CLOSED;
    collectives_add(&job->collectives, entry);
}

static bool is_untraced(uint64_t launch) {
    return launch > UINT32_MAX;
}

static const pending_launch *traced_launch(process_state *job, uint64_t launch) {
    return launch && !is_untraced(launch) ? ledger_find(&job->gpu, (uint32_t)launch) : NULL;
}

static void await_timing(recorder *rec, process_state *job, tracked_collective entry,
                         const ring_state *launcher) {
    tape_collective site = *tape_get_collective(rec->dict, entry.site);
    site.stream = launcher->nccl_stream;
    entry.site = tape_put_collective(rec->dict, site);
    entry.launch = launcher->nccl_launch;
    entry.phase = AWAITS_TIMING;
    collectives_add(&job->collectives, entry);
}

/* The thread's earlier calls returned without a kernel that was seen. */
static void begin_group(recorder *rec, process_state *job, ring_state *ring, uint32_t group) {
    tracked_collectives *waiting = &job->collectives.lists[AWAITS_LAUNCH];
    bool crowded = waiting->count >= MAX_AWAITING_LAUNCH;
    if (ring->group == group && !crowded)
        return;
    ring->group = group;
    size_t kept = 0;
    LIST_EACH(entry, *waiting) {
        if (crowded || (entry->ring == ring->id && entry->group != group))
            close_untimed(rec, job, *entry);
        else
            waiting->items[kept++] = *entry;
    }
    waiting->count = kept;
}

static void write_timed(recorder *rec, tracked_collective *entry, tape_event kernel) {
    entry->finished = MAX(kernel.end, entry->called);
    entry->estimated = !kernel.site;
    if (entry->estimated) { /* its time is mostly waiting, which no model knows */
        write_untimed(rec, entry);
        return;
    }
    tape_collective site = *tape_get_collective(rec->dict, entry->site);
    site.stream = tape_get_kernel(rec->dict, kernel.site)->stream;
    site.timed = true;
    if (!entry->silent)
        emit(rec, tape_put_collective(rec->dict, site), kernel.start, kernel.end, entry->sequence);
}

/* While tracing rests, the thread's last launch that was seen is another group's. */
static void follow_launch(recorder *rec, process_state *job, ring_state *ring,
                          tracked_collective entry) {
    collective_ledger *all = &job->collectives;
    if (ring->launched_group && ring->launched_group != entry.group)
        ring->nccl_launch = 0;
    ring->launched_group = entry.group;
    const pending_launch *launch = traced_launch(job, ring->nccl_launch);
    if (ring->nccl_launch && ring->nccl_launch == all->last_launch && all->last_timing.end) {
        write_timed(rec, &entry, all->last_timing);
        entry.phase = CLOSED;
        collectives_add(all, entry);
    } else if (is_untraced(ring->nccl_launch) || (launch && launch->site && !launch->timed)) {
        await_timing(rec, job, entry, ring);
    } else {
        close_untimed(rec, job, entry);
    }
}

void collectives_read(recorder *rec, process_state *job, ring_state *ring,
                      const collective_record *read, int64_t time) {
    tape_communicator place = {job->process, (int64_t)read->communicator,
                               view_text(&job->view, rec->dict, read->communicator_name),
                               read->rank, read->size};
    tracked_collective entry = {.communicator = tape_put_communicator(rec->dict, place),
                                .called = time,
                                .sequence = MAX(read->sequence, -1),
                                .group = read->group,
                                .ring = ring->id,
                                .silent = is_left_out(rec, &read->header, time)};
    if (read->stage == COLLECTIVE_JOINED || read->stage == COLLECTIVE_LEFT) {
        entry.phase = read->stage == COLLECTIVE_JOINED ? CLOSED : LEAVING;
        collectives_add(&job->collectives, entry);
        return;
    }
    entry.site = collective_site(rec, job, ring, read, entry.communicator);
    if (read->stage == COLLECTIVE_LAUNCHED) {
        follow_launch(rec, job, ring, entry);
    } else {
        begin_group(rec, job, ring, read->group);
        collectives_add(&job->collectives, entry);
    }
}

/* A group of several communicators has a kernel for each, in an order that NCCL does not tell. */
static bool awaits_several_kernels(const tracked_collectives *waiting, uint32_t ring) {
    tape_ref communicator = 0;
    LIST_EACH(entry, *waiting) {
        if (entry->ring == ring && communicator && entry->communicator != communicator)
            return true;
        communicator = entry->ring == ring ? entry->communicator : communicator;
    }
    return false;
}

void collectives_note_launch(recorder *rec, process_state *job, ring_state *ring, uint64_t launch) {
    if (rec->owes_nccl_note && !job->collectives.in_use) {
        rec->owes_nccl_note = false;
        emit_note(rec, NULL,
                  "collectives are not recorded: " NCCL_PLUGIN_VARIABLE
                  " is set already, and NCCL takes only one profiler");
    }
    if (!job->collectives.in_use)
        return;
    ring->nccl_launch = job->collectives.last_launch = launch;
    ring->nccl_stream = ring->call.stream;
    ring->launched_group = 0;
    job->collectives.last_timing = (tape_event){0};
    tracked_collectives *waiting = &job->collectives.lists[AWAITS_LAUNCH];
    bool several = awaits_several_kernels(waiting, ring->id);
    size_t kept = 0;
    LIST_EACH(entry, *waiting) {
        if (entry->ring != ring->id) {
            waiting->items[kept++] = *entry;
            continue;
        }
        ring->launched_group = entry->group;
        if (several)
            close_untimed(rec, job, *entry);
        else
            await_timing(rec, job, *entry, ring);
    }
    waiting->count = kept;
}

void collectives_note_timing(recorder *rec, process_state *job, uint64_t launch,
                             tape_event kernel) {
    collective_ledger *all = &job->collectives;
    if (launch == all->last_launch)
        all->last_timing = kernel;
    size_t place = map_get(&all->by_launch, launch);
    map_remove(&all->by_launch, launch);
    for (tracked_collective *entry; place; place = entry->earlier) {
        entry = &all->lists[AWAITS_TIMING].items[place - 1];
        write_timed(rec, entry, kernel);
    }
}

void collectives_note_state(process_state *job, uint64_t launch, tape_launch_state state) {
    collective_ledger *all = &job->collectives;
    size_t place = map_get(&all->by_launch, launch);
    for (tracked_collective *entry; place; place = entry->earlier) {
        entry = &all->lists[AWAITS_TIMING].items[place - 1];
        entry->is_queued = true;
        entry->state = state;
    }
}

tape_event standing_event(recorder *rec, process_state *job, const tracked_collective *entry) {
    bool awaits_timing = entry->phase == AWAITS_TIMING;
    const pending_launch *launch = awaits_timing ? traced_launch(job, entry->launch) : NULL;
    tape_standing site = {job->process, entry->communicator, entry->site, TAPE_LAUNCH_UNKNOWN};
    if (entry->finished)
        site.state = entry->estimated ? TAPE_LAUNCH_FINISHED : TAPE_LAUNCH_TIMED;
    else if (launch && launch->site)
        site.state = launch_state_of(rec, job, launch);
    else if (awaits_timing)
        site.state = entry->state;
    return (tape_event){entry->called, MAX(entry->called, entry->finished), entry->sequence,
                        tape_put_standing(rec->dict, site)};
}

static void close_those_without_launch(recorder *rec, process_state *job) {
    collective_ledger *all = &job->collectives;
    size_t count = all->lists[AWAITS_TIMING].count;
    all->lists[AWAITS_TIMING].count = 0;
    map_free(&all->by_launch);
    for (size_t i = 0; i < count; i++) {
        tracked_collective entry = all->lists[AWAITS_TIMING].items[i];
        entry.phase = entry.finished ? CLOSED : entry.phase;
        bool is_held = entry.is_queued || traced_launch(job, entry.launch);
        entry.is_queued = false;
        if (entry.finished || is_held)
            collectives_add(all, entry);
        else
            close_untimed(rec, job, entry);
    }
}

static bool is_recent(const tape_dict *dict, const tracked_collective *entry, map *seen) {
    const tape_collective *site = tape_get_collective(dict, entry->site);
    bool transfer = is_point_to_point(site->operation);
    uint64_t key =
        HASH_OF(entry->communicator, transfer ? site->operation : 0, transfer ? site->peer : 0);
    uint64_t newer = map_get(seen, key);
    map_put(seen, key, newer + 1);
    return newer < (transfer ? RECENT_TRANSFERS : RECENT_COLLECTIVES);
}

static void forget_old_ones(recorder *rec, tracked_collectives *closed) {
    map seen = {0};
    size_t first_kept = closed->count;
    for (size_t i = closed->count; i--;)
        if (is_recent(rec->dict, &closed->items[i], &seen))
            closed->items[--first_kept] = closed->items[i];
    closed->count -= first_kept;
    if (first_kept)
        memmove(closed->items, closed->items + first_kept, closed->count * sizeof *closed->items);
    map_free(&seen);
}

/* Writes where it stood in the communicator, or with 0 in every one, and forgets that. */
static void leave(recorder *rec, process_state *job, tape_ref communicator) {
    for (int phase = AWAITS_LAUNCH; phase <= CLOSED; phase++) {
        tracked_collectives *list = &job->collectives.lists[phase];
        size_t kept = 0;
        LIST_EACH(entry, *list) {
            if (communicator && entry->communicator != communicator) {
                list->items[kept++] = *entry;
                continue;
            }
            if (phase != CLOSED && !entry->finished)
                write_untimed(rec, entry);
            tape_writer_add(rec->writer, standing_event(rec, job, entry));
        }
        list->count = kept;
    }
}

static bool awaits_timing_in(const collective_ledger *all, tape_ref communicator) {
    LIST_EACH(entry, all->lists[AWAITS_TIMING])
        if (entry->communicator == communicator)
            return true;
    return false;
}

void collectives_settle(recorder *rec, process_state *job) {
    collective_ledger *all = &job->collectives;
    if (!all->in_use)
        return;
    close_those_without_launch(rec, job);
    forget_old_ones(rec, &all->lists[CLOSED]);
    size_t kept = 0;
    LIST_EACH(entry, all->lists[LEAVING]) {
        if (awaits_timing_in(all, entry->communicator))
            all->lists[LEAVING].items[kept++] = *entry;
        else
            leave(rec, job, entry->communicator);
    }
    all->lists[LEAVING].count = kept;
}

void collectives_abandon(recorder *rec, process_state *job) {
    leave(rec, job, 0);
}
