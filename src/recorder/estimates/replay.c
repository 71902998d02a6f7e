#include "recorder/estimates/replay.h"

#include "base/numbers.h"

/* Nanoseconds, as an H100 has them. The fit makes up for other GPUs. */
enum {
    LAUNCH_LATENCY = 5000, /* from the call to the start, on an idle GPU */
    QUEUE_GAP = 1100,      /* between launches that were queued */
    QUEUE_GAP_ROOM = 1300, /* how much wider it may be */
    NODE_GAP = 120,
    NODE_GAP_ROOM = 150,
    WAKE_JITTER = 15000,
    SLOWEST_EMPTY_WAIT = 200000, /* of those that find their work finished */
    SHORT_CHAIN = 200000,
    UNKNOWN_DURATION = 2000,
};
enum { MAX_FITS = 4, TOLERATED_SPREADS = 3 };
#define ELASTIC_WEIGHT 1e9

void replay_expect(queue_entry *entry, estimate expected) {
    bool is_order = is_event_order(entry), is_graph = entry->call.graph;
    entry->expected = expected;
    entry->gap = is_order ? 0 : expected.overlap ? -expected.overlap : QUEUE_GAP;
    entry->duration =
        is_order || is_graph || expected.basis != BASIS_NONE ? expected.duration : UNKNOWN_DURATION;
    entry->padding = is_graph ? (int64_t)entry->call.graph->gap_count * NODE_GAP : 0;
}

/* A kernel is handed over as its call ends, which may first load its code. A copy from pageable
 * memory runs during its call. */
static int64_t handed_over(const queue_entry *entry) {
    const logged_call *call = &entry->call;
    if (is_event_order(entry))
        return call->launched;
    int64_t soonest = call->launched + LAUNCH_LATENCY;
    if (call->flags & LOGGED_WAITS)
        return soonest;
    return larger(soonest, call->returned - (call->spec.op == OP_COPY ? entry->duration : 0));
}

static int64_t previous_end(const stream_queue *queue, size_t index) {
    return index ? queue->entries.items[index - 1].end : queue->free_at;
}

void replay_place(stream_queue *queue, size_t index) {
    queue_entry *entry = &queue->entries.items[index];
    entry->start = larger(handed_over(entry), previous_end(queue, index) + entry->gap);
    entry->start = larger(entry->start, entry->held_until);
    if (entry->awaited.queue)
        entry->start = larger(entry->start, entry_at(entry->awaited)->end);
    entry->end =
        larger(entry->start + entry->duration + entry->padding, previous_end(queue, index));
}

/* It may take any time at all: a collective mostly waits for other ranks. */
static bool is_elastic(const queue_entry *entry) {
    return !entry->sampled && !is_event_order(entry) &&
           (entry->call.is_collective || entry->expected.basis == BASIS_NONE);
}

static bool follows_elastic(entry_ref awaited) {
    const queue_entry *entries = awaited.queue->entries.items;
    size_t index = index_of(awaited);
    while (index && entries[index].call.spec.op == OP_EVENT_RECORD)
        index--;
    return is_elastic(&entries[index]);
}

/* Collects, from the last backwards, the entries that decide when it ends. Returns the time that
 * the first of them could take longer without moving the last. */
static int64_t find_chain(replayer *self, entry_ref last, bool to_stretch) {
    int64_t slack = 0;
    self->chain.count = 0;
    for (entry_ref at = last;;) {
        *LIST_PUSH(self->chain) = at;
        const queue_entry *entry = entry_at(at);
        entry_ref awaited = entry->awaited;
        if (awaited.queue &&
            (entry_at(awaited)->end >= entry->start ||
             (to_stretch && !entry_at(awaited)->fits && follows_elastic(awaited)))) {
            slack += larger(entry->start - entry_at(awaited)->end, 0);
            at = awaited;
        } else if (index_of(at) && entry[-1].end + entry->gap >= entry->start) {
            at.number--;
        } else {
            return slack;
        }
        /* Another stream's work may have been fitted to the same look, with no room for this. */
        const queue_entry *next = entry_at(at);
        if (next->earliest || (next->fits && (to_stretch || at.queue == last.queue)))
            return slack;
    }
}

static double gap_room(const replayer *self, const queue_entry *entry, bool to_stretch) {
    if (!to_stretch)
        return (double)(larger(entry->gap - least_queue_gap(&self->delays), 0) + entry->padding);
    uint32_t node_gaps = entry->call.graph ? entry->call.graph->gap_count : 0;
    return is_event_order(entry) ? 0 : QUEUE_GAP_ROOM + (double)node_gaps * NODE_GAP_ROOM;
}

/* Its share of a change in durations. */
static double weight_of(const queue_entry *entry, bool to_stretch) {
    if (is_elastic(entry))
        return to_stretch ? ELASTIC_WEIGHT : (double)entry->duration * 64;
    return entry->sampled ? (double)entry->duration / 64
                          : (double)entry->duration / 8 + (double)entry->expected.spread;
}

typedef struct {
    double gap_room, weight, duration, spread;
    bool elastic;
} chain_sums;

static chain_sums sum_chain(const replayer *self, bool to_stretch) {
    chain_sums sums = {0};
    LIST_EACH(link, self->chain) {
        const queue_entry *entry = entry_at(*link);
        sums.gap_room += gap_room(self, entry, to_stretch);
        sums.weight += weight_of(entry, to_stretch);
        sums.duration += (double)entry->duration;
        sums.spread += entry->sampled ? 0 : (double)entry->expected.spread;
        sums.elastic |= is_elastic(entry);
    }
    return sums;
}

/* Gaps take the change first. A negative one shortens the chain. */
static void resize_chain(replayer *self, chain_sums sums, double change) {
    bool to_stretch = change > 0;
    double of_gaps = to_stretch && sums.elastic ? 0 : fmin(fabs(change), sums.gap_room);
    double of_work = fabs(change) - of_gaps, sign = to_stretch ? 1 : -1;
    double gap_rate = of_gaps > 0 ? sign * of_gaps / sums.gap_room : 0;
    double work_rate = sums.weight > 0 ? sign * of_work / sums.weight : 0;
    self->corrections += !sums.elastic && of_work > 0;
    LIST_EACH(link, self->chain) {
        queue_entry *entry = entry_at(*link);
        int64_t gaps = (int64_t)(gap_rate * gap_room(self, entry, to_stretch));
        int64_t work = (int64_t)(work_rate * weight_of(entry, to_stretch));
        int64_t inside = entry->padding ? larger(gaps, -entry->padding) : 0;
        entry->padding += inside;
        entry->gap += gaps - inside;
        entry->duration = larger(entry->duration + work, entry->duration / 16);
        if (link->queue->replayed > index_of(*link))
            link->queue->replayed = index_of(*link);
    }
}

/* A thread also wakes late when it has lost its core. So an overrun is believed as far as the work
 * is known to vary, or as the same wait overran the time before. A short wait says nothing of work
 * that should have ended long before it, and no wait multiplies a short chain. */
static int64_t believed_overrun(replayer *self, const queue_entry *entry, chain_sums sums) {
    int64_t overrun = larger(entry->woke - entry->end, 0);
    __auto_type before = &self->waits[entry->call.context % REMEMBERED_WAITS];
    double credit = before->context == entry->call.context ? 2 * (double)before->overrun : 0;
    before->context = entry->call.context;
    before->overrun = overrun;
    if (entry->earliest > entry->end) /* the GPU was seen at it */
        return overrun;
    if (entry->blocked < SLOWEST_EMPTY_WAIT && overrun > 2 * entry->blocked)
        return before->overrun = 0;
    double limit = sums.gap_room + hold_room(&self->delays, sums.duration);
    if (sums.elastic)
        return overrun;
    if ((double)overrun > limit + WAKE_JITTER + sums.duration / 100) {
        bool is_short = sums.duration < SHORT_CHAIN;
        limit += fmax(is_short ? 0 : credit, TOLERATED_SPREADS * sums.spread);
        self->doubts += is_short && fmin((double)overrun, credit / 2) > limit + SLOWEST_EMPTY_WAIT;
    }
    return (int64_t)fmin((double)overrun, limit);
}

static void stretch(replayer *self, entry_ref last) {
    queue_entry *entry = entry_at(last);
    int64_t slack = find_chain(self, last, true);
    chain_sums sums = sum_chain(self, true);
    if (entry->woke)
        entry->earliest = larger(entry->earliest, entry->end + believed_overrun(self, entry, sums));
    entry->woke = 0;
    if (entry->latest)
        entry->earliest = smaller(entry->earliest, entry->latest);
    int64_t missing = entry->earliest - entry->end;
    int64_t held = (int64_t)fmin((double)missing, hold_room(&self->delays, sums.duration));
    if (held > 0) {
        entry->held_until = entry->start + held;
        last.queue->replayed = index_of(last);
        missing -= held;
    }
    if (missing > 0)
        resize_chain(self, sums, (double)(missing + slack));
}

static void shrink(replayer *self, entry_ref last) {
    queue_entry *entry = entry_at(last);
    find_chain(self, last, false);
    chain_sums sums = sum_chain(self, false);
    /* Where its first launch starts is a guess too, which pull_back can take back. */
    const queue_entry *first = entry_at(self->chain.items[self->chain.count - 1]);
    double early = (double)smaller(first->start - first->call.launched, LAUNCH_LATENCY);
    double excess = (double)(entry->end - entry->latest);
    if (excess > sums.gap_room)
        excess = fmax(sums.gap_room, excess - early);
    if (excess > 0)
        resize_chain(self, sums, -excess);
}

static void pull_back(stream_queue *queue, size_t index, int64_t limit) {
    for (size_t i = index + 1; i-- > 0 && queue->entries.items[i].end > limit;) {
        queue_entry *entry = &queue->entries.items[i];
        int64_t soonest = is_event_order(entry) ? 0 : larger(entry->call.launched, queue->free_at);
        entry->start = larger(entry->start - (entry->end - limit), smaller(soonest, entry->start));
        entry->end = larger(limit, entry->start);
        limit = smaller(entry->start - smaller(entry->gap, 0), entry->end);
    }
}

/* If this changes anything, the replay goes back, and comes here again. */
static void fit(replayer *self, stream_queue *queue, size_t index) {
    queue_entry *entry = &queue->entries.items[index];
    entry_ref ref = {queue, queue->released + index};
    bool too_late = entry->latest && entry->end > entry->latest;
    bool too_soon = entry->woke || entry->end + WAKE_JITTER < entry->earliest;
    if ((too_late || too_soon) && entry->fits < MAX_FITS) {
        entry->fits++;
        if (too_soon)
            stretch(self, ref);
        if (too_late)
            shrink(self, ref);
    }
    if (too_late && queue->replayed > index)
        pull_back(queue, index, entry->latest);
}

/* An awaited record is older than its wait, so this ends. */
// NOLINTNEXTLINE(misc-no-recursion)
void replay_through(replayer *self, stream_queue *queue, size_t count) {
    while (queue->replayed < count) {
        size_t index = queue->replayed;
        const queue_entry *entry = &queue->entries.items[index];
        entry_ref awaited = entry->awaited;
        if (awaited.queue && awaited.queue->replayed <= index_of(awaited)) {
            replay_through(self, awaited.queue, index_of(awaited) + 1);
            continue;
        }
        replay_place(queue, index);
        queue->replayed++;
        if (entry->latest || entry->earliest)
            fit(self, queue, index);
    }
}

void replayer_free(replayer *self) {
    LIST_FREE(self->chain);
}
