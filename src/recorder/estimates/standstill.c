#include "recorder/estimates/standstill.h"

#include "base/numbers.h"
#include "recorder/estimates/launch_log.h"
#include "recorder/ledger.h"

enum { LONGEST_CHAIN_OF_STREAMS = 16 };

static bool has_busy_stream(const process_state *job, uint8_t device) {
    LIST_EACH(queue, job->log.queues)
        if ((*queue)->place.device == device && (*queue)->stuck_since)
            return true;
    return false;
}

static bool waits_for(const process_state *job, const open_call *call, const stream_queue *queue) {
    if (call->op == OP_SYNC_EVENT) {
        uint64_t event = call->logged.spec.shape.handle;
        return map_get(&job->log.event_queues, event) == (uintptr_t)queue &&
               map_get(&job->log.event_numbers, event) > queue->released + queue->finished;
    }
    if (call->op == OP_SYNC_DEVICE) /* a busy stream explains that wait */
        return call->place.device == queue->place.device &&
               !has_busy_stream(job, call->place.device);
    /* A launch that does not return has found its stream's queue full. */
    return call->op <= OP_SYNC_STREAM && call->stream == queue->stream;
}

int64_t standstill_began(const stream_queue *queue) {
    return larger(queue->moved_at, queue->entries.items[queue->finished].call.launched);
}

static int64_t held_up_since(const process_state *job, const stream_queue *queue) {
    if (queue->finished == queue->entries.count)
        return 0;
    int64_t since = queue->stuck_since, began = standstill_began(queue);
    LIST_EACH(ring, job->rings) {
        const open_call *call = &(*ring)->call;
        if (!call->start || !waits_for(job, call, queue))
            continue;
        /* A job that was stopped gets its full time afterwards, unless it hung before. */
        int64_t waiting =
            larger(larger(call->start, began), queue->hangs ? 0 : job->log.resumed_at);
        since = since ? smaller(since, waiting) : waiting;
    }
    return since;
}

/* The stream whose work holds up the first `count` entries of this one; NULL if none is known. */
// NOLINTNEXTLINE(misc-no-recursion)
static const stream_queue *find_cause(const process_state *job, const stream_queue *queue,
                                      size_t count, int depth) {
    bool has_work = false;
    size_t end = (size_t)smaller((int64_t)count, (int64_t)queue_next_marker(queue));
    const queue_entry *first_wait = NULL;
    for (size_t i = queue->finished; i < end; i++) {
        const queue_entry *entry = &queue->entries.items[i];
        has_work |= !is_event_order(entry);
        if (!first_wait && !is_finished(entry->awaited) && held_up_since(job, entry->awaited.queue))
            first_wait = entry;
    }
    const stream_queue *cause =
        first_wait && depth < LONGEST_CHAIN_OF_STREAMS
            ? find_cause(job, first_wait->awaited.queue, index_of(first_wait->awaited), depth + 1)
            : NULL;
    return cause ? cause : has_work ? queue : NULL;
}

int64_t standing_since(const process_state *job, const stream_queue *queue) {
    int64_t since = held_up_since(job, queue);
    return since && find_cause(job, queue, queue->entries.count, 0) == queue ? since : 0;
}

size_t first_unfinished(const process_state *job, const stream_queue *queue) {
    bool is_fresh = job->seen - job->gpu.last_look < FRESH_LOOK;
    if (!queue->hangs && !(queue->stuck_since && is_fresh))
        return queue->entries.count;
    size_t last = queue_next_marker(queue);
    while (last > queue->finished + 1 &&
           queue->entries.items[last - 1].call.spec.op == OP_EVENT_RECORD)
        last--;
    return last > queue->finished ? last - 1 : last;
}

typedef struct {
    tape_event launch;
    size_t entry;
    double odds;
} candidate;

typedef struct {
    LIST(candidate) all;
    map seen;
} candidates;

/* A kernel that has seldom been seen to finish, or that takes long, is the likelier. */
static void consider(candidates *found, const tape_dict *dict, candidate next, estimate expected) {
    next.odds = expected.basis == BASIS_NONE
                    ? INFINITY
                    : (double)(expected.duration + expected.spread) / (1 + expected.runs);
    int64_t name = tape_get_launch(dict, next.launch.site)->name;
    size_t place = map_get(&found->seen, (uint64_t)name);
    if (!place)
        map_put(&found->seen, (uint64_t)name, place = found->all.count + 1);
    candidate *known = LIST_AT(found->all, place - 1);
    if (known->launch.site)
        known->odds = fmax(known->odds, next.odds);
    else
        *known = next;
}

static int by_odds(const void *left, const void *right) {
    const candidate *one = left, *other = right;
    return one->odds != other->odds ? COMPARE(other->odds, one->odds)
                                    : COMPARE(one->entry, other->entry);
}

static void consider_entry(recorder *rec, process_state *job, candidates *found,
                           const stream_queue *queue, size_t index) {
    const queue_entry *entry = &queue->entries.items[index];
    const logged_call *call = &entry->call;
    candidate next = {{call->launched, call->launched, 0, call->site}, index, 0};
    if (call->graph) {
        LIST_EACH(node, call->graph->nodes) {
            if (node->disabled || node->spec.op != OP_KERNEL)
                continue;
            next.launch.site = node_launch_site(rec, job, call->site, node);
            consider(found, rec->dict, next, node->expected);
        }
    } else if (call->site && call->spec.op != OP_COPY && call->spec.op != OP_MEMSET) {
        consider(found, rec->dict, next, entry->expected);
    }
}

suspect_list suspects_of(recorder *rec, process_state *job, stream_queue *queue) {
    candidates found = {0};
    size_t end = queue_next_marker(queue);
    for (size_t i = queue->finished; i < end; i++) {
        entry_ref awaited = queue->entries.items[i].awaited;
        if (found.all.count && !is_finished(awaited) && awaited.queue->stuck_since)
            break;
        consider_entry(rec, job, &found, queue, i);
    }
    for (size_t i = queue->finished; i < end && !found.all.count; i++) {
        const logged_call *call = &queue->entries.items[i].call;
        if (call->site) /* with no kernel there, it is a copy */
            *LIST_PUSH(found.all) =
                (candidate){{call->launched, call->launched, 0, call->site}, i, 0};
    }
    LIST_SORT(found.all, by_odds);
    suspect_list suspects = {.distinct = found.all.count};
    for (; suspects.count < found.all.count && suspects.count < MAX_SUSPECTS; suspects.count++) {
        suspects.launches[suspects.count] = found.all.items[suspects.count].launch;
        suspects.entries[suspects.count] = found.all.items[suspects.count].entry;
    }
    LIST_FREE(found.all);
    map_free(&found.seen);
    return suspects;
}

static tape_event held_event(recorder *rec, tape_event launch, tape_launch_state state,
                             bool hang_suspect, bool fault_suspect) {
    tape_launch site = *tape_get_launch(rec->dict, launch.site);
    site.state = state;
    site.untraced = true;
    site.hang_suspect = hang_suspect;
    site.suspect = fault_suspect;
    launch.site = launch.site ? tape_put_launch(rec->dict, site) : 0;
    return launch;
}

static tape_event event_of(const queue_entry *entry) {
    return (tape_event){entry->call.launched, entry->call.launched, 0, entry->call.site};
}

/* A suspect is the launch's only event, so it is counted once, also if it finishes after all. */
void visit_held(recorder *rec, process_state *job, stream_queue *queue, held_visitor *visit,
                void *context) {
    suspect_list suspects = {0};
    if (queue->hangs && queue->finished < queue->entries.count)
        suspects = suspects_of(rec, job, queue);
    size_t unfinished = first_unfinished(job, queue);
    bool several = suspects.distinct > 1;
    for (size_t i = 0; i < queue->entries.count; i++) {
        const queue_entry *entry = &queue->entries.items[i];
        tape_launch_state state = held_state(queue, i, unfinished);
        bool is_suspect = false;
        for (size_t k = 0; k < suspects.count; k++) {
            if (suspects.entries[k] == i && entry->call.graph)
                visit(context, queue, NULL,
                      held_event(rec, suspects.launches[k], several ? TAPE_LAUNCH_UNKNOWN : state,
                                 several, false));
            is_suspect |= suspects.entries[k] == i && !entry->call.graph && several;
        }
        visit(context, queue, entry, held_event(rec, event_of(entry), state, is_suspect, false));
    }
}

static void write_launch(void *context, const stream_queue *queue, const queue_entry *entry,
                         tape_event launch) {
    (void)queue, (void)entry;
    if (launch.site)
        tape_writer_add(context, launch);
}

bool write_held(recorder *rec, process_state *job) {
    size_t before = tape_writer_uncommitted(rec->writer);
    LIST_EACH(queue, job->log.queues)
        visit_held(rec, job, *queue, write_launch, rec->writer);
    return tape_writer_uncommitted(rec->writer) > before;
}

bool fault_has_settled(const recorder *rec, const process_state *job) {
    return job->gone || job->gpu.last_look > job->gpu.fault_at ||
           rec->now - job->gpu.fault_at > FRESH_LOOK;
}

static void write_suspect(recorder *rec, process_state *job, const queue_entry *entry) {
    tape_event launch = event_of(entry);
    if (!entry->call.graph) {
        tape_writer_add(rec->writer, held_event(rec, launch, TAPE_LAUNCH_UNKNOWN, false, true));
        return;
    }
    LIST_EACH(node, entry->call.graph->nodes) {
        launch.site = node_launch_site(rec, job, entry->call.site, node);
        if (!node->disabled)
            tape_writer_add(rec->writer, held_event(rec, launch, TAPE_LAUNCH_UNKNOWN, false, true));
    }
}

/* What lies behind a marker that the GPU never reached cannot have run. */
size_t write_ended_by_fault(recorder *rec, process_state *job, stream_queue *queue) {
    const ledger *gpu = &job->gpu;
    int64_t device = tape_get_stream(rec->dict, queue->stream)->device;
    if (device && gpu->faulty_device && device != gpu->faulty_device)
        return 0;
    size_t ran = gpu->last_look > gpu->fault_at ? queue_next_marker(queue) : queue->entries.count;
    size_t count = 0;
    for (; count < queue->entries.count; count++) {
        const queue_entry *entry = &queue->entries.items[count];
        if (entry->call.launched > gpu->fault_at)
            break;
        if (is_launch(entry->call.spec.op) && count < ran)
            write_suspect(rec, job, entry);
        else if (is_launch(entry->call.spec.op))
            tape_writer_add(rec->writer,
                            held_event(rec, event_of(entry), TAPE_LAUNCH_UNFINISHED, false, false));
    }
    return count;
}
