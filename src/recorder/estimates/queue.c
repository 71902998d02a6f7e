#include "recorder/estimates/queue.h"

#include "base/numbers.h"

/* An awaited record is older than its wait, so this ends. */
// NOLINTNEXTLINE(misc-no-recursion)
static void advance(stream_queue *queue, size_t count, int64_t time) {
    while (queue->finished < count) {
        entry_ref awaited = queue->entries.items[queue->finished++].awaited;
        queue->moved_at = time;
        queue->stuck_since = 0;
        if (awaited.queue)
            advance(awaited.queue, index_of(awaited) + 1, time);
    }
}

void queue_finish(stream_queue *queue, size_t count, int64_t time) {
    if (!count)
        return;
    queue_entry *last = &queue->entries.items[count - 1];
    last->latest = last->latest ? smaller(last->latest, time) : time;
    last->end = smaller(last->end, time);
    advance(queue, count, time);
}

size_t queue_count_through(const stream_queue *queue, uint64_t tick) {
    size_t count = queue->finished;
    while (count < queue->entries.count && queue->entries.items[count].call.returned_tick <= tick)
        count++;
    return count;
}

size_t queue_next_marker(const stream_queue *queue) {
    size_t at = queue->finished + 1;
    while (at < queue->entries.count && !(queue->entries.items[at].call.flags & LOGGED_MARKED))
        at++;
    return at < queue->entries.count ? at : queue->entries.count;
}

void queue_drop(stream_queue *queue, size_t count) {
    if (!count)
        return;
    for (size_t i = 0; i < count; i++)
        graph_release(queue->entries.items[i].call.graph);
    queue->entries.count -= count;
    memmove(queue->entries.items, queue->entries.items + count,
            queue->entries.count * sizeof *queue->entries.items);
    queue->released += count;
    queue->finished = queue->finished > count ? queue->finished - count : 0;
    queue->replayed = 0;
}

void stream_queue_free(stream_queue *queue) {
    queue_drop(queue, queue->entries.count);
    LIST_FREE(queue->entries);
    free(queue);
}
