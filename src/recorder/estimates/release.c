/* Decides which launches leave their queues, and replays them. */
#include "recorder/estimates/launch_log.h"

#include "base/numbers.h"
#include "recorder/collectives.h"
#include "recorder/estimates/standstill.h"
#include "recorder/ledger.h"

/* The driver's queues are far shorter, so what lies this far back has finished. */
enum { LONGEST_QUEUE = 1 << 16, LONGEST_STUCK_QUEUE = 1 << 18, MANY_QUEUES = 1024 };
#define SAMPLE_PATIENCE (300 * MILLISECOND)
#define ABANDONED_STREAM (10 * SECOND)

/* No look can confirm the last launches of a stream that has been destroyed. */
static void bound_queue(recorder *rec, const launch_log *log, stream_queue *queue) {
    size_t count = queue->entries.count;
    size_t longest = queue->stuck_since ? LONGEST_STUCK_QUEUE : LONGEST_QUEUE;
    if (count - queue->finished > longest)
        queue_finish(queue, count - longest, rec->now);
    else if (log->queues.count > MANY_QUEUES && count > queue->finished && !queue->stuck_since &&
             rec->now - queue->entries.items[count - 1].call.launched > ABANDONED_STREAM)
        queue_finish(queue, count, rec->now);
}

static void finish_leading_orders(stream_queue *queue) {
    for (; queue->finished < queue->entries.count; queue->finished++) {
        const queue_entry *next = &queue->entries.items[queue->finished];
        if (!is_event_order(next) || !is_finished(next->awaited))
            return;
    }
}

/* A sample or a window may have given a basis to what had none. */
static void estimate_again(process_model *model, stream_queue *queue) {
    if (queue->revision == model->known.revision)
        return;
    queue->revision = model->known.revision;
    LIST_EACH(entry, queue->entries) {
        if (entry->expected.basis == BASIS_NONE) /* it has no time until it gets one */
            entry->fits = 0;
        if (entry->expected.basis != BASIS_TRACED && !entry->fits && !entry->sampled &&
            entry->call.site)
            log_estimate(model, entry);
    }
}

static void replay_all(process_state *job) {
    for (bool undone = true; undone;) {
        LIST_EACH(queue, job->log.queues)
            if ((*queue)->finished) /* a look may have bounded those up to the next marker */
                replay_through(&job->log.model->replay, *queue, queue_next_marker(*queue));
        undone = false;
        LIST_EACH(queue, job->log.queues)
            undone |= (*queue)->replayed < (*queue)->finished;
    }
}

static bool may_get_sample(const queue_entry *entry) {
    const logged_call *call = &entry->call;
    if (call->flags & LOGGED_SAMPLED)
        return call->is_collective || entry->expected.basis != BASIS_TRACED;
    return call->spec.op == OP_KERNEL && entry->expected.basis == BASIS_NONE;
}

static size_t count_ready(const recorder *rec, const stream_queue *queue, bool patient) {
    for (size_t i = 0; patient && i < queue->finished; i++) {
        const queue_entry *entry = &queue->entries.items[i];
        if (may_get_sample(entry) && rec->now - entry->end < SAMPLE_PATIENCE)
            return i;
    }
    return queue->finished;
}

static void forget_entry(launch_log *log, const stream_queue *queue, size_t index) {
    const logged_call *call = &queue->entries.items[index].call;
    uint64_t event = call->spec.shape.handle;
    if (call->flags & LOGGED_SAMPLED)
        map_remove(&log->sampled, call->tick);
    if (call->spec.op == OP_EVENT_RECORD &&
        map_get(&log->event_queues, event) == (uintptr_t)queue &&
        map_get(&log->event_numbers, event) == queue->released + index + 1) {
        map_remove(&log->event_queues, event);
        map_remove(&log->event_numbers, event);
    }
}

/* Removes the first `leaving` entries of every queue. A wait that stays keeps its event's time. */
static void drop_leaving(recorder *rec, launch_log *log) {
    LIST_EACH(queue, log->queues) {
        for (size_t i = (*queue)->leaving; i < (*queue)->entries.count; i++) {
            queue_entry *entry = &(*queue)->entries.items[i];
            if (entry->awaited.queue && index_of(entry->awaited) < entry->awaited.queue->leaving) {
                entry->call.launched = larger(entry->call.launched, entry_at(entry->awaited)->end);
                entry->awaited.queue = NULL;
            }
        }
    }
    LIST_EACH(queue, log->queues) {
        for (size_t i = 0; i < (*queue)->leaving; i++)
            forget_entry(log, *queue, i);
        rec->changed |= (*queue)->leaving > 0;
        queue_drop(*queue, (*queue)->leaving);
        (*queue)->leaving = 0;
    }
}

static void write_ready(recorder *rec, process_state *job, stream_queue *queue, bool patient) {
    const queue_entry *entries = queue->entries.items;
    size_t count = queue->leaving = count_ready(rec, queue, patient), first_recent = count;
    for (int found = 0; first_recent && found < RECENT_LAUNCHES; first_recent--)
        found += is_launch(entries[first_recent - 1].call.spec.op);
    /* A window may have opened since, whose work is more recent. */
    int64_t newest_traced = count ? ledger_stream(&job->gpu, queue->stream)->last_traced_launch : 0;
    for (size_t i = 0; i < count; i++) {
        if (!is_launch(entries[i].call.spec.op))
            continue;
        write_estimate(rec, job, &entries[i],
                       i >= first_recent && entries[i].call.launched > newest_traced);
        advice_count(&job->log, &entries[i]);
    }
    if (count) {
        queue->free_at = entries[count - 1].end;
        job->gpu.last_progress = larger(job->gpu.last_progress, queue->moved_at);
    }
}

static void release_finished(recorder *rec, process_state *job, bool patient) {
    launch_log *log = &job->log;
    LIST_EACH(queue, log->queues) {
        bound_queue(rec, log, *queue);
        finish_leading_orders(*queue);
        estimate_again(log->model, *queue);
        (*queue)->replayed = 0;
    }
    replay_all(job);
    LIST_EACH(queue, log->queues)
        write_ready(rec, job, *queue, patient);
    drop_leaving(rec, log);
}

static void tell_collectives(process_state *job) {
    LIST_EACH(queue, job->log.queues) {
        size_t unfinished = first_unfinished(job, *queue);
        for (size_t i = 0; job->collectives.in_use && i < (*queue)->entries.count; i++)
            if ((*queue)->entries.items[i].call.is_collective)
                collectives_note_state(job,
                                       untraced_launch_id((*queue)->entries.items[i].call.tick),
                                       held_state(*queue, i, unfinished));
    }
}

static void write_fault_suspects(recorder *rec, process_state *job) {
    LIST_EACH(queue, job->log.queues)
        (*queue)->leaving = write_ended_by_fault(rec, job, *queue);
    drop_leaving(rec, &job->log);
}

void log_release(recorder *rec, process_state *job) {
    if (!job->log.model)
        return;
    bool faulted = job->gpu.fault_at && fault_has_settled(rec, job);
    release_finished(rec, job, !job->gone && !faulted);
    if (faulted)
        write_fault_suspects(rec, job);
    tell_collectives(job);
    advice_publish(rec, job);
    log_forget_idle_queues(&job->log);
}

void log_finish_at_exit(recorder *rec, process_state *job) {
    if (!job->log.model)
        return;
    LIST_EACH(queue, job->log.queues)
        if (!(*queue)->stuck_since)
            queue_finish(*queue, (*queue)->entries.count, job->seen);
    release_finished(rec, job, false);
}

bool log_stand_in_for_timing(recorder *rec, process_state *job, const pending_launch *launch,
                             int64_t limit) {
    if (!launch->context || launch->timed || launch->node)
        return false;
    stream_state *stream =
        ledger_stream(&job->gpu, tape_get_launch(rec->dict, launch->site)->stream);
    queue_entry entry = {.call = {launch->spec, .launched = launch->launched,
                                  .returned = launch->returned, .context = launch->context,
                                  .site = launch->site},
                         .latest = limit};
    log_estimate(job->log.model, &entry);
    stream_queue alone = {.entries = {&entry, 1, 1},
                          .free_at = smaller(stream->recent[0].end, limit)};
    bool has_basis = entry.expected.basis != BASIS_NONE;
    if (has_basis) {
        replay_through(&job->log.model->replay, &alone, 1);
        write_estimate(rec, job, &entry, true);
    }
    graph_release(entry.call.graph);
    return has_basis;
}
