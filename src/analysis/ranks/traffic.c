/* Matches each collective's kernels across ranks. They end together, so the shortest belongs to the
 * rank that came last and is the transfer itself; the rest of the others is waiting. That needs no
 * common clock. Memory grows with the collectives, and not with the ranks that take part in each.
 */
#include "analysis/ranks/consumers.h"
#include "base/hash.h"
#include "tape/operations.h"

enum { BLOCK = 32, MOST_BLOCKS = 1 << 18, LEAST_WAIT_NS = 10000 };

typedef struct {
    int64_t shortest, total, at;
    tape_ref site; /* of the shortest, or else of any call */
    uint32_t timed : 30;
    uint32_t partial : 1; /* some rank has no timing, between detail windows */
    uint32_t rides : 1;   /* in the kernel of the one before, so its time is that one's too */
} matched;

typedef struct {
    uint32_t lane;
    int64_t first; /* sequence number */
    matched *items;
} block;

/* What is numbered together: a communicator's collectives, or the sends from one rank to another.
 */
typedef struct {
    process_places members;
    int64_t size, first, last, compared, waited_ns;
    int64_t unnumbered;
    bool hosts_may_differ;
    block current;
} lane;

typedef struct {
    const detail_pass *pass;
    LIST(uint32_t) lane_of_site; /* by ref, plus one */
    LIST(lane) lanes;
    LIST(block) blocks;
    map lane_by_key, block_by_key, memberships, traffic_by_key, lateness_by_key;
    tape_event *previous; /* by process */
    latenesses late;
} traffic_state;

static void *begin(const detail_pass *pass) {
    if (!has_communication(pass->report))
        return NULL;
    traffic_state *self = allocate(1, sizeof *self);
    self->pass = pass;
    self->previous = allocate(pass->report->processes.count + 1, sizeof *self->previous);
    return self;
}

static void enrol(traffic_state *self, uint32_t number, uint32_t process) {
    const report_process *all = self->pass->report->processes.items;
    lane *into = &self->lanes.items[number - 1];
    if (map_get(&self->memberships, (uint64_t)number << 32 | process))
        return;
    map_put(&self->memberships, (uint64_t)number << 32 | process, 1);
    *LIST_PUSH(into->members) = process;
    into->hosts_may_differ |=
        !all[process].host || all[process].host != all[into->members.items[0]].host;
}

static uint32_t lane_for(traffic_state *self, tape_ref ref) {
    const site_facts *facts = &self->pass->sites.items[ref];
    if (facts->kind != TAPE_COLLECTIVE || facts->process == NO_INDEX)
        return 0;
    const tape_collective *site = tape_get_collective(self->pass->dict, ref);
    const tape_communicator *place = tape_get_communicator(self->pass->dict, site->communicator);
    uint64_t key = !site->communicator               ? HASH_OF(ref, 0)
                   : site->operation == TAPE_SEND    ? HASH_OF(place->id, place->rank, site->peer)
                   : site->operation == TAPE_RECEIVE ? HASH_OF(place->id, site->peer, place->rank)
                                                     : HASH_OF(place->id);
    if (!map_get(&self->lane_by_key, key)) {
        *LIST_PUSH(self->lanes) = (lane){
            .size = is_point_to_point(site->operation) ? 2 : place->size, .first = INT64_MAX};
        map_put(&self->lane_by_key, key, self->lanes.count);
    }
    uint32_t number = (uint32_t)map_get(&self->lane_by_key, key);
    enrol(self, number, facts->process);
    return number;
}

/* One without a number matches no other, and gets a negative one. NULL beyond the limit. */
static matched *slot_for(traffic_state *self, uint32_t number, int64_t sequence) {
    lane *in = &self->lanes.items[number - 1];
    sequence = sequence >= 0 ? sequence : --in->unnumbered;
    int64_t first = sequence & -(int64_t)BLOCK;
    if (!in->current.items || in->current.first != first) {
        uint64_t key = HASH_OF(number, first);
        size_t place = map_get(&self->block_by_key, key);
        if (!place && self->blocks.count == MOST_BLOCKS)
            return NULL;
        if (!place) {
            *LIST_PUSH(self->blocks) = (block){number - 1, first, allocate(BLOCK, sizeof(matched))};
            map_put(&self->block_by_key, key, place = self->blocks.count);
        }
        in->current = self->blocks.items[place - 1];
    }
    return &in->current.items[sequence - first];
}

static void add_call(traffic_state *self, uint32_t number, const tape_event *event) {
    matched *slot = slot_for(self, number, event->value);
    if (!slot) {
        self->pass->report->ranks.unmatched++;
        return;
    }
    slot->site = slot->site ? slot->site : event->site;
    if (!tape_get_collective(self->pass->dict, event->site)->timed) {
        slot->partial = self->pass->report->has_estimates;
        return;
    }
    tape_event *previous = &self->previous[self->pass->sites.items[event->site].process];
    slot->rides |= previous->start == event->start && previous->end == event->end;
    *previous = *event;
    int64_t took = event->end - event->start;
    if (!slot->timed++ || took < slot->shortest) {
        slot->shortest = took;
        slot->at = event->start;
        slot->site = event->site;
    }
    slot->total = capped_sum(slot->total, took);
    lane *in = &self->lanes.items[number - 1];
    in->first = smaller(in->first, larger(event->start, 0));
    in->last = larger(in->last, event->end);
}

static void take(void *state, const tape_batch *batch) {
    traffic_state *self = state;
    while (self->lane_of_site.count < self->pass->sites.count) {
        uint32_t number = lane_for(self, (tape_ref)self->lane_of_site.count);
        *LIST_PUSH(self->lane_of_site) = number;
    }
    for (const tape_event *event = batch->events; event < batch->events + batch->count; event++)
        if (RARELY(self->lane_of_site.items[event->site]))
            add_call(self, self->lane_of_site.items[event->site], event);
}

/* A collective, once all ranks have been read. */
typedef struct {
    const matched *all;
    lane *in;
    report_call call;
    report_traffic *traffic;
    bool comparable; /* with others of its kind: its shortest kernel was the transfer alone */
    double weight;   /* how many collectives it stands for */
} outcome;

static report_traffic *traffic_for(traffic_state *self, const tape_collective *site,
                                   const lane *in) {
    report_ranks *ranks = &self->pass->report->ranks;
    int64_t operation = site->operation == TAPE_RECEIVE ? TAPE_SEND : site->operation;
    bool one_host = !in->hosts_may_differ && (int64_t)in->members.count >= in->size;
    uint64_t key = HASH_OF(operation, site->bytes, in->size, one_host);
    if (!map_get(&self->traffic_by_key, key)) {
        *LIST_PUSH(ranks->traffic) = (report_traffic){
            operation, larger(site->bytes, UNKNOWN), in->size > 0 ? in->size : UNKNOWN,
            one_host,  .waiting_ns = UNKNOWN,        .best_ns = UNKNOWN};
        map_put(&self->traffic_by_key, key, ranks->traffic.count);
    }
    return &ranks->traffic.items[map_get(&self->traffic_by_key, key) - 1];
}

/* Between detail windows only some are timed. They stand for their neighbours, so that a window
 * counts for no more than its own time. */
static double weight_in(const block *each) {
    int64_t called = 0, compared = 0;
    for (const matched *all = each->items; all < each->items + BLOCK; all++) {
        compared += all->timed > 1;
        called += all->timed > 1 || all->partial;
    }
    return compared ? (double)called / (double)compared : 1;
}

static void visit_all(traffic_state *self, void (*visit)(traffic_state *, const outcome *)) {
    const tape_dict *dict = self->pass->dict;
    LIST_EACH(each, self->blocks) {
        lane *in = &self->lanes.items[each->lane];
        double weight = weight_in(each);
        for (const matched *all = each->items; all < each->items + BLOCK; all++) {
            if (!all->site)
                continue;
            const tape_collective *site = tape_get_collective(dict, all->site);
            report_call call = {site, tape_get_communicator(dict, site->communicator),
                                larger(each->first + (all - each->items), UNKNOWN), all->at};
            /* The first one also waits for ranks to start, and for their connections. */
            bool comparable = waits_for_all(site->operation) && all->timed > 1 && !all->rides &&
                              call.sequence > 0;
            visit(self, &(outcome){all, in, call, traffic_for(self, site, in), comparable, weight});
        }
    }
}

static void count_lateness(traffic_state *self, const outcome *one) {
    const matched *all = one->all;
    int64_t waited = (all->total - all->shortest) / (all->timed - 1) - all->shortest;
    one->in->compared++;
    if (waited < larger(LEAST_WAIT_NS, all->shortest / 10))
        return;
    int64_t weighted = capped_round((double)waited * one->weight);
    one->in->waited_ns = capped_sum(one->in->waited_ns, weighted);
    uint32_t process = self->pass->sites.items[all->site].process;
    uint64_t key = (uint64_t)(one->in - self->lanes.items) << 32 | process;
    if (!map_get(&self->lateness_by_key, key)) {
        *LIST_PUSH(self->late) = (lateness){process, .members = &one->in->members};
        map_put(&self->lateness_by_key, key, self->late.count);
    }
    lateness *late = &self->late.items[map_get(&self->lateness_by_key, key) - 1];
    late->times++;
    late->timed_ns = capped_sum(late->timed_ns, waited);
    late->waited_ns = capped_sum(late->waited_ns, weighted);
    if (waited > late->longest_ns) {
        late->longest_ns = waited;
        late->longest = one->call;
    }
}

static bool has_every_rank(const outcome *one) {
    return one->comparable && one->all->timed >= one->in->size;
}

static void count_transfer(traffic_state *self, const outcome *one) {
    report_traffic *traffic = one->traffic;
    const matched *all = one->all;
    traffic->count++;
    if (one->comparable)
        count_lateness(self, one);
    if (!all->timed || all->partial) /* the rank that came last may be among the untimed */
        return;
    traffic->timed++;
    traffic->transfer_ns = capped_sum(traffic->transfer_ns, all->shortest);
    if (all->timed > 1)
        traffic->waiting_ns =
            capped_sum(larger(traffic->waiting_ns, 0), all->total / all->timed - all->shortest);
    if (has_every_rank(one))
        traffic->best_ns =
            traffic->compared++ ? smaller(traffic->best_ns, all->shortest) : all->shortest;
}

static void count_if_slow(traffic_state *self, const outcome *one) {
    (void)self;
    report_traffic *traffic = one->traffic;
    int64_t took = one->all->shortest;
    if (!has_every_rank(one))
        return;
    if (took >= traffic->slowest_ns) {
        traffic->slowest_ns = took;
        traffic->slowest = one->call;
    }
    if (took / SLOW_FACTOR >= traffic->best_ns && took - traffic->best_ns >= SLOW_MARGIN_NS) {
        traffic->slow_count++;
        traffic->slow_ns = capped_sum(traffic->slow_ns, took);
    }
}

static int by_time(const void *left, const void *right) {
    const report_traffic *one = left;
    const report_traffic *other = right;
    int order = COMPARE(capped_sum(other->transfer_ns, other->waiting_ns),
                        capped_sum(one->transfer_ns, one->waiting_ns));
    order = order ? order : COMPARE(one->operation, other->operation);
    return order ? order : COMPARE(other->bytes, one->bytes);
}

static void complete_lateness(traffic_state *self) {
    LIST_EACH(late, self->late) {
        const lane *in = (const lane *)((const char *)late->members - offsetof(lane, members));
        late->of_collectives = in->compared;
        late->all_waited_ns = in->waited_ns;
        late->span_ns = in->last - in->first;
    }
}

static void finish(void *state) {
    traffic_state *self = state;
    tape_report *report = self->pass->report;
    visit_all(self, count_transfer);
    visit_all(self, count_if_slow);
    LIST_SORT(report->ranks.traffic, by_time);
    complete_lateness(self);
    find_late_ranks(report, &self->late);
    int64_t first = INT64_MAX, last = 0;
    LIST_EACH(each, self->lanes) {
        first = smaller(first, each->first);
        last = larger(last, each->last);
        LIST_FREE(each->members);
    }
    find_slow_transfers(report, last - smaller(first, last));
    LIST_EACH(each, self->blocks)
        free(each->items);
    void *lists[] = {self->lane_of_site.items,
                     self->lanes.items,
                     self->blocks.items,
                     self->late.items,
                     self->lane_by_key.slots,
                     self->block_by_key.slots,
                     self->memberships.slots,
                     self->traffic_by_key.slots,
                     self->lateness_by_key.slots,
                     self->previous,
                     self};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        free(lists[i]);
}

const detail_consumer traffic_consumer = {begin, take, finish};
