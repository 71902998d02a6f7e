/* Queues what was launched, and turns waits, looks and samples into bounds on its times. */
#include "recorder/estimates/launch_log.h"

#include "base/numbers.h"
#include "recorder/ledger.h"

enum {
    BLOCKED_WAIT = 10000, /* beyond twice its latency; a shorter one found its work finished */
    SAMPLE_BIAS = 2400,
    LEAST_SAMPLE = 800,
    USUAL_CALL = 20000,
    SLOWEST_QUEUEING = 12000,
    PRECISE_SAMPLE =
        50000, /* from this length on, a sample is better than a trace of another run */
};
#define POLL_DURATION (200 * MICROSECOND) /* from reading a marker to writing its record */
#define PAUSE_IN_LOOKS (500 * MILLISECOND)
#define LONGEST_SAMPLE (24 * 3600 * SECOND)

void log_estimate(process_model *model, queue_entry *entry) {
    logged_call *call = &entry->call;
    estimate expected = {0};
    if (call->spec.op == OP_GRAPH && !call->graph) /* a window may have shown it since */
        call->graph = graphs_hold(&model->graphs, call->spec.shape.handle);
    if (call->graph) {
        graph_lay_out(call->graph, &model->known);
        expected = call->graph->total;
    } else if (is_launch(call->spec.op) && call->spec.op != OP_GRAPH) {
        expected = durations_estimate(&model->known, &call->spec, call->context);
    }
    replay_expect(entry, expected);
}

static entry_ref record_of(const launch_log *log, uint64_t event) {
    return (entry_ref){(stream_queue *)map_get(&log->event_queues, event),
                       map_get(&log->event_numbers, event) - 1};
}

/* An order matters only beside untraced work. */
static bool is_worth_queueing(launch_log *log, const stream_queue *queue, const logged_call *call) {
    uint64_t event = call->spec.shape.handle;
    if (call->spec.op == OP_EVENT_WAIT)
        return record_of(log, event).queue && record_of(log, event).queue != queue;
    if (call->spec.op != OP_EVENT_RECORD)
        return call->spec.op != OP_HOST_FUNCTION || log->model->between_windows;
    map_remove(&log->event_queues, event);
    map_remove(&log->event_numbers, event);
    return queue->entries.count > 0;
}

static void enqueue(launch_log *log, stream_queue *queue, const log_item *item) {
    const logged_call *call = &item->call;
    if (!is_worth_queueing(log, queue, call))
        return;
    uint64_t number = queue->released + queue->entries.count;
    queue_entry *entry = LIST_PUSH(queue->entries);
    *entry = (queue_entry){.call = *call};
    if (call->spec.op == OP_EVENT_WAIT) {
        entry->awaited = record_of(log, call->spec.shape.handle);
    } else if (call->spec.op == OP_EVENT_RECORD) {
        map_put(&log->event_queues, call->spec.shape.handle, (uintptr_t)queue);
        map_put(&log->event_numbers, call->spec.shape.handle, number + 1);
    } else if (call->flags & LOGGED_SAMPLED) {
        map_put(&log->sampled, call->tick, number + 1);
    }
    log_estimate(log->model, entry);
    replay_place(queue, queue->entries.count - 1);
    if (item->finished_by)
        queue_finish(queue, queue->entries.count, item->finished_by);
}

/* Gives the last entry that it covers, unless that was known to have finished. */
static queue_entry *cover(stream_queue *queue, size_t count, int64_t time) {
    if (count <= queue->finished)
        return NULL;
    queue_finish(queue, count, time);
    return &queue->entries.items[count - 1];
}

static queue_entry *cover_by_wait(recorder *rec, process_state *job, const log_item *item) {
    uint64_t began = item->wait.began_tick;
    if (item->place.op == OP_SYNC_EVENT) {
        entry_ref marked = record_of(&job->log, item->wait.event);
        return marked.queue && entry_at(marked)->call.tick <= began
                   ? cover(marked.queue, index_of(marked) + 1, item->time)
                   : NULL;
    }
    if (item->place.op != OP_SYNC_DEVICE) {
        stream_queue *queue = log_queue(rec, job, item->place);
        return cover(queue, queue_count_through(queue, began), item->time);
    }
    queue_entry *last = NULL;
    LIST_EACH(queue, job->log.queues) {
        if ((*queue)->place.device != item->place.device)
            continue;
        size_t count = queue_count_through(*queue, began);
        queue_entry *covered = cover(*queue, count, item->time);
        if (covered && (!last || covered->end > last->end))
            last = covered;
    }
    return last;
}

static void take_wait(recorder *rec, process_state *job, const log_item *item) {
    queue_entry *last = cover_by_wait(rec, job, item);
    int64_t latency = wake_latency(&job->log.model->replay.delays, item->place.op);
    int64_t blocked = item->time - item->wait.began - latency;
    if (last && blocked >= latency + BLOCKED_WAIT) {
        last->woke = item->time - latency;
        last->blocked = blocked;
    }
}

/* A marker that was queued and is not reached shows that the work before it still ran. */
static void note_still_running(stream_queue *queue, int64_t time, bool without_marker) {
    if (queue->finished == queue->entries.count)
        return;
    size_t marker = queue_next_marker(queue);
    bool has_marker = marker < queue->entries.count;
    queue_entry *last = &queue->entries.items[marker - 1];
    if ((has_marker || without_marker) && last[has_marker].call.returned < time - POLL_DURATION)
        last->earliest = larger(last->earliest, time - POLL_DURATION);
}

static void take_progress(recorder *rec, process_state *job, const log_item *item) {
    stream_queue *queue = log_queue(rec, job, item->place);
    queue->reached = item->progress.reached;
    queue->busy = item->progress.busy;
    if (!queue->busy)
        queue->stuck_since = 0;
    cover(queue, queue_count_through(queue, queue->reached), item->time);
    note_still_running(queue, item->time, false);
    stream_state *traced = ledger_stream(&job->gpu, queue->stream);
    if (queue->reached && queue->reached <= item->tick)
        traced->finished_through =
            larger(traced->finished_through, tick_clock_ns(&rec->clock, queue->reached));
}

/* A copy joins its queue only when its call returns. */
static bool is_in_open_copy(const process_state *job, const stream_queue *queue, int64_t time) {
    LIST_EACH(ring, job->rings) {
        const open_call *call = &(*ring)->call;
        if (call->start && call->start < time && call->op == OP_COPY &&
            call->stream == queue->stream)
            return true;
    }
    return false;
}

static void look_at_queue(const process_state *job, stream_queue *queue, const log_item *look) {
    cover(queue, queue_count_through(queue, queue->reached), look->time);
    if (!queue->busy || queue->finished == queue->entries.count)
        return;
    note_still_running(queue, look->time, !is_in_open_copy(job, queue, look->time));
    if (!queue->stuck_since)
        queue->stuck_since = look->time;
}

static void take_look(process_state *job, const log_item *look) {
    launch_log *log = &job->log;
    if (look->time - log->looked_at > PAUSE_IN_LOOKS)
        log->resumed_at = look->time;
    log->looked_at = look->time;
    LIST_EACH(queue, log->queues)
        look_at_queue(job, *queue, look);
}

static void take_graph_sample(queue_entry *entry, int64_t measured) {
    int64_t excess = measured - entry->duration - entry->padding;
    int64_t of_gaps = larger(smaller(excess, entry->padding), -entry->padding);
    entry->padding += of_gaps;
    if (llabs(excess - of_gaps) > USUAL_CALL + entry->duration / 100)
        entry->duration += excess - of_gaps;
}

/* A sampled call queues its marker if it has one, an event, the work and another event. Each takes
 * the host about as long. */
static int64_t time_to_queue(const logged_call *call) {
    return smaller((call->returned - call->launched) / (call->flags & LOGGED_MARKED ? 4 : 3),
                   SLOWEST_QUEUEING);
}

static void compare_sample(process_model *model, const queue_entry *entry, int64_t measured,
                           int64_t error) {
    estimate expected = entry->expected;
    int64_t excess = measured - expected.duration;
    bool differs = llabs(excess) > error + expected.duration / 8 + 3 * expected.spread;
    model->is_contradicted |=
        durations_contradict(&model->known, entry->call.context, differs ? COMPARE(excess, 0) : 0);
    model->replay.corrections +=
        measured >= PRECISE_SAMPLE && llabs(excess) > expected.duration / 10;
}

static void take_sample(process_model *model, stream_queue *queue, size_t index, int64_t elapsed) {
    queue_entry *entry = &queue->entries.items[index];
    const logged_call *call = &entry->call;
    int64_t queueing = time_to_queue(call);
    int64_t idle_from = larger(call->launched + queueing * (call->flags & LOGGED_MARKED ? 2 : 1),
                               index ? entry[-1].end : queue->free_at);
    int64_t in_call = larger(call->returned - queueing - idle_from, 0);
    /* The call loaded the kernel's code, or lost its core, and it is not known when. */
    if (elapsed < 0 || elapsed > LONGEST_SAMPLE || (in_call > USUAL_CALL && in_call > elapsed / 4))
        return;
    estimate expected = entry->expected;
    bool is_known = expected.basis == BASIS_TRACED && !call->is_collective;
    /* It may include the turns of other processes. */
    if (hold_room(&model->replay.delays, 0) > 0 && !call->is_collective &&
        (is_known || elapsed >= SHORTEST_HOLD))
        return;
    double *bias = &model->sample_bias[in_call > 0];
    int64_t raw = elapsed - in_call - SAMPLE_BIAS;
    int64_t measured = larger(raw - (int64_t)*bias, LEAST_SAMPLE);
    if (is_known) /* on an idle GPU, the second event may come after a short kernel's end */
        compare_sample(model, entry, measured, SAMPLE_BIAS + (in_call ? queueing : 0));
    if (call->spec.op == OP_GRAPH) {
        take_graph_sample(entry, measured);
        entry->sampled = true;
        return;
    }
    if (is_known && expected.duration < PRECISE_SAMPLE &&
        llabs(raw - expected.duration) < USUAL_CALL / 2)
        *bias += ((double)(raw - expected.duration) - *bias) / 16;
    if (is_known && measured < PRECISE_SAMPLE)
        return;
    durations_learn_sampled(&model->known, &call->spec, call->context, measured, call->launched);
    if (expected.basis == BASIS_NONE)
        log_estimate(model, entry);
    entry->duration = measured;
    entry->sampled = entry->expected.basis != BASIS_NONE;
}

static void take_elapsed(recorder *rec, process_state *job, const log_item *item) {
    stream_queue *queue = log_queue(rec, job, item->place);
    uint64_t tick = item->elapsed.launched;
    uint64_t index = map_get(&job->log.sampled, tick) - 1 - queue->released;
    if (index >= queue->entries.count || queue->entries.items[index].call.tick != tick)
        return;
    map_remove(&job->log.sampled, tick);
    queue->entries.items[index].call.flags &= ~LOGGED_SAMPLED;
    if (item->elapsed.elapsed >= 0)
        cover(queue, index + 1, item->time);
    take_sample(job->log.model, queue, index, item->elapsed.elapsed);
}

static void take(recorder *rec, process_state *job, const log_item *item) {
    if (item->type == LOG_CALL || item->type == LOG_RESTORED)
        enqueue(&job->log, log_queue(rec, job, item->place), item);
    else if (item->type == LOG_WAIT)
        take_wait(rec, job, item);
    else if (item->type == LOG_PROGRESS)
        take_progress(rec, job, item);
    else if (item->type == LOG_ELAPSED)
        take_elapsed(rec, job, item);
    else if (item->type == LOG_LOOK)
        take_look(job, item);
}

/* Traced work shows that all before it on its stream has finished. Work that follows it waits for
 * it, where tracing gave way to another profiler with the GPU still busy. */
static void follow_traced_work(recorder *rec, process_state *job, stream_queue *queue) {
    if (!queue->entries.count)
        return;
    const stream_state *stream = ledger_stream(&job->gpu, queue->stream);
    if (stream->last_traced_launch < queue->entries.items[0].call.launched)
        queue->free_at = larger(queue->free_at, stream->last_traced_end);
    size_t count = queue->finished;
    while (count < queue->entries.count &&
           queue->entries.items[count].call.returned < stream->last_traced_launch)
        count++;
    cover(queue, count, smaller(stream->last_traced_end, rec->now));
}

void log_take_in(recorder *rec, process_state *job) {
    launch_log *log = &job->log;
    size_t next = 0;
    LIST_EACH(item, log->of_threads) {
        for (; next < log->of_device.count && log->of_device.items[next].tick < item->tick; next++)
            take(rec, job, &log->of_device.items[next]);
        take(rec, job, item);
    }
    for (; next < log->of_device.count; next++)
        take(rec, job, &log->of_device.items[next]);
    log->of_threads.count = log->of_device.count = 0;
    LIST_EACH(queue, log->queues)
        follow_traced_work(rec, job, *queue);
    if (log->model)
        delays_settle(&log->model->replay.delays, rec->now);
}
