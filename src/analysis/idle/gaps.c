/* Finds the cause of one gap between a device's work. The work that ends it was either launched in
 * time and did not start, or the host was late: then what matters is what the host did. */
#include "analysis/idle/state.h"

enum {
    SMALLEST_BATCH = 1024,  /* bytes */
    LARGE_RESULT = 1 << 20, /* after this many bytes came back, a pause is for them */
    ENCLOSING_SEARCH = 256, /* scopes after a pause among which the one around it is sought */
    SLOWEST_NODE_LAUNCH = 4 * NODE_LAUNCH_OVERHEAD,
    BUFFERED_UPLOAD = 65536, /* bytes of pageable memory that the driver takes without a wait */
};

typedef struct {
    idle_analysis *analysis;
    idle_device *device;
    const idle_site *site;
    idle_feeder *feeder;
    const tape_event *work;
    size_t ahead;
    int64_t held_ns; /* by gputape, since the previous launch */
} idle_gap;

static inline const idle_site *site_of(const idle_gap *gap, tape_ref ref) {
    return &gap->analysis->sites.items[ref];
}

static inline idle_sums *blame(const idle_gap *gap, idle_reason reason, tape_ref path, int64_t from,
                               int64_t to) {
    idle_sums *sums =
        charge(gap->device, (idle_culprit){reason, gap->feeder->process, path, 0}, from, to);
    sums->count++;
    return sums;
}

static inline const past_span *hole_in(idle_device *device, int64_t from, int64_t to) {
    for (; device->next_hole < device->holes.count; device->next_hole++) {
        const past_span *hole = &device->holes.items[device->next_hole];
        if (hole->end >= from)
            return hole->start < to ? hole : NULL;
    }
    return NULL;
}

static idle_reason reason_of_copy(const idle_site *copy) {
    if (copy->role == ROLE_MINOR_WORK)
        return copy->direction == TAPE_DEVICE_TO_HOST ? FOR_READBACK : FOR_SMALL_UPLOAD;
    return copy->role == ROLE_PAGEABLE_COPY ? FOR_PAGEABLE_COPY : FOR_PINNED_COPY;
}

/* A copy from or to pageable memory holds its thread without any call that waits. */
static bool blocks(const idle_gap *gap, const tape_event *work) {
    const idle_site *site = site_of(gap, work->site);
    if (!site->direction || site->in_graph || site->thread != gap->site->thread)
        return false;
    const tape_copy *copy = tape_get_copy(gap->analysis->dict, work->site);
    return copy->pageable == TAPE_PAGEABLE &&
           (copy->direction == TAPE_DEVICE_TO_HOST || copy->bytes > BUFFERED_UPLOAD);
}

static idle_culprit culprit_of_call(const idle_gap *gap, const past_span *wait) {
    return (idle_culprit){FOR_SYNC_CALL, gap->feeder->process, site_of(gap, wait->site)->path,
                          (tape_ref)tape_get_sync(gap->analysis->dict, wait->site)->call};
}

/* A wait right after a copy is for that copy. */
static idle_culprit culprit_of_wait(const idle_gap *gap, const past_span *wait) {
    const tape_event *last = &gap->feeder->last;
    const idle_site *copy = site_of(gap, last->site);
    tape_ref call = wait ? (tape_ref)tape_get_sync(gap->analysis->dict, wait->site)->call : 0;
    if (!wait || (copy->direction && wait->start <= last->end + SLOW_START))
        return (idle_culprit){reason_of_copy(copy), gap->feeder->process, copy->path, call};
    return culprit_of_call(gap, wait);
}

/* A short wait right after a long one, as for a second .item(), does not take its place. */
static void lose_lead(const idle_gap *gap, idle_culprit culprit, int64_t waited) {
    idle_feeder *feeder = gap->feeder;
    idle_sums *sums = ledger_sums(&gap->device->era, culprit);
    sums->count++;
    sums->amount = capped_sum(sums->amount, waited);
    if (2 * waited < feeder->lost_lead && gap->device->works < feeder->lead_expires)
        return;
    feeder->lost_lead = waited;
    feeder->lead_expires = gap->device->works + QUEUE_DEPTH;
    feeder->waited_for = culprit;
}

/* How long the thread waited for the GPU between the previous launch and this one. */
static inline int64_t note_waits(const idle_gap *gap) {
    int64_t since = gap->feeder->last_launch, launch = gap->work->value, waited = 0, longest = 0;
    if (blocks(gap, &gap->feeder->last)) {
        longest = waited = smaller(gap->feeder->last.end, launch) - since;
        since += waited;
    }
    history *waits = &gap->site->thread->waits;
    const past_span *chief = NULL;
    int64_t blamed = 0;
    for (size_t i = history_after(waits, since);
         i < waits->spans.count && waits->spans.items[i].end <= launch; i++) {
        const past_span *wait = &waits->spans.items[i];
        int64_t length = wait->end - larger(wait->start, since);
        if (wait->end <= gap->feeder->blamed_until) {
            blamed += length;
        } else {
            chief = length > longest ? wait : chief;
            longest = larger(longest, length);
            waited += length;
        }
        since = wait->end;
    }
    if (waited > 0) {
        lose_lead(gap, culprit_of_wait(gap, chief), waited);
        delay_end_at_wait(&gap->feeder->delay);
    }
    return waited + blamed;
}

/* Had it not waited, the host would have launched this in time. Returns where that excuse ends. */
static inline int64_t blame_wait(const idle_gap *gap, int64_t from, int64_t to) {
    idle_feeder *feeder = gap->feeder;
    if (!feeder->lost_lead || gap->device->works >= feeder->lead_expires)
        return from;
    int64_t share = smaller(to - from, feeder->lost_lead);
    feeder->lost_lead -= share;
    charge(gap->device, feeder->waited_for, from, from + share);
    return from + share;
}

/* The innermost scope that covers half of from..to. One that is still open much later is around
 * both launches. */
static tape_ref scope_during(const idle_gap *gap, int64_t from, int64_t to) {
    history *scopes = &gap->site->thread->scopes;
    int64_t half = (to - from) / 2;
    size_t allowed = ENCLOSING_SEARCH;
    for (size_t i = history_after(scopes, from + half - 1); i < scopes->spans.count && allowed;
         i++) {
        const past_span *scope = &scopes->spans.items[i];
        if (scope->start < to && smaller(scope->end, to) - larger(scope->start, from) >= half)
            return site_of(gap, scope->site)->path;
        allowed -= scope->end > to;
    }
    return tape_common_path(gap->analysis->dict, site_of(gap, gap->feeder->last.site)->path,
                            gap->site->path);
}

static int64_t bytes_uploaded_next(const idle_gap *gap) {
    int64_t bytes = 0;
    for (size_t i = 0; i <= gap->ahead && i < LOOKAHEAD; i++) {
        const tape_event *work = &gap->work[i];
        const idle_site *site = site_of(gap, work->site);
        if (site->feeder != gap->feeder)
            continue;
        if (i && work->value > gap->work[i - 1].end + PAUSE) /* that is the next pause's */
            break;
        if (site->direction == TAPE_HOST_TO_DEVICE)
            bytes = capped_sum(bytes, bytes_of(gap->analysis, work));
    }
    return bytes;
}

/* Where the program has scopes for loading data, only those count as that. Elsewhere a batch is
 * known by its upload, and told from weights by the computing in between. */
static void explain_pause(const idle_gap *gap, int64_t from, int64_t to) {
    int64_t began = larger(from, gap->feeder->last_launch);
    tape_ref scope = scope_during(gap, smaller(began, gap->work->value - PAUSE), gap->work->value);
    tape_ref loader = gap->analysis->has_data_scopes ? idle_data_scope(gap->analysis, scope) : 0;
    int64_t uploaded = bytes_uploaded_next(gap);
    if (loader || (!gap->analysis->has_data_scopes && uploaded >= SMALLEST_BATCH &&
                   gap->feeder->has_computed && gap->feeder->downloaded < LARGE_RESULT)) {
        idle_sums *sums = loader ? blame(gap, FOR_NAMED_DATA, loader, from, to)
                                 : blame(gap, FOR_LIKELY_DATA, scope, from, to);
        sums->amount = capped_sum(sums->amount, uploaded);
        gap->feeder->lost_lead = 0;
        gap->feeder->has_computed = false;
        return;
    }
    from = blame_wait(gap, from, to);
    if (from < to)
        blame(gap, FOR_HOST_WORK, scope, from, to);
}

static inline void explain_late_host(const idle_gap *gap, int64_t from, int64_t to) {
    idle_feeder *feeder = gap->feeder;
    int64_t since_launch = gap->work->value - feeder->last_launch;
    int64_t own_ns = since_launch > 0
                         ? since_launch - note_waits(gap) - gap->held_ns - feeder->delay.previous
                         : 0;
    int64_t overhead = delay_take(&feeder->delay, to - from);
    count_gap(&gap->device->era.overhead, overhead);
    to -= overhead;
    if (from == to)
        return;
    if (own_ns >= PAUSE) {
        explain_pause(gap, from, to);
        return;
    }
    from = blame_wait(gap, from, to);
    if (from < to) {
        idle_sums *sums = blame(gap, FOR_LAUNCHES, gap->site->path, from, to);
        sums->amount = capped_sum(sums->amount, gap->work->end - gap->work->start);
    }
}

/* In which the launching thread was at the middle of a long gap; 0: none. */
static tape_ref call_during(const idle_gap *gap, int64_t from, int64_t to) {
    history *waits = &gap->site->thread->waits;
    int64_t middle = from + (to - from) / 2;
    size_t place = to - from < PAUSE ? waits->spans.count : history_after(waits, middle);
    return place < waits->spans.count && waits->spans.items[place].start <= middle
               ? culprit_of_call(gap, &waits->spans.items[place]).call
               : 0;
}

/* The driver first copies pageable memory to a buffer of its own. */
static void explain_late_start(const idle_gap *gap, int64_t from, int64_t to) {
    if (gap->site->role == ROLE_PAGEABLE_COPY) {
        charge(gap->device,
               (idle_culprit){FOR_PAGEABLE_COPY, gap->feeder->process, gap->site->path, 0}, from,
               to);
        return;
    }
    idle_culprit culprit = {FOR_HELD_BACK, gap->feeder->process, gap->site->path,
                            call_during(gap, from, to)};
    charge(gap->device, culprit, from, to)->count++;
    gap->device->era.estimated.held_back_ns += gap->site->is_estimated ? to - from : 0;
}

static inline void explain_short_gap(const idle_gap *gap, int64_t ns) {
    idle_ledger *era = &gap->device->era;
    int64_t overhead = gap->site->has_overhead ? smaller(ns, QUEUED_WORK_OVERHEAD) : 0;
    count_gap(&era->overhead, overhead);
    count_gap(&era->short_gaps, ns - overhead);
    era->estimated.short_gap_ns += gap->site->is_estimated ? ns : 0;
}

/* A graph's launch call takes longer for each node, and longest the first time. */
static bool starts_promptly(const idle_gap *gap) {
    const idle_site *site = gap->site;
    int64_t allowed = SLOW_START + (int64_t)site->graph_nodes * SLOWEST_NODE_LAUNCH;
    return gap->work->start - gap->work->value <= allowed || (site->in_graph && !site->graph_nodes);
}

static inline void explain_launched(const idle_gap *gap, int64_t from, int64_t to) {
    int64_t launch = gap->work->value;
    bool follows_in_graph = gap->site->in_graph && launch == gap->feeder->last_launch;
    if (launch + LAUNCH_LATENCY <= from || follows_in_graph) {
        if (to - from > SHORT_GAP)
            explain_late_start(gap, from, to);
        else
            explain_short_gap(gap, to - from);
    } else if (gap->feeder->last_launch == NOT_LAUNCHED) {
        blame(gap, FOR_UNKNOWN, 0, from, to);
    } else if (starts_promptly(gap)) {
        explain_late_host(gap, from, to);
    } else {
        if (launch > from)
            explain_late_host(gap, from, launch);
        explain_late_start(gap, larger(from, launch), to);
    }
}

/* The part of the gap in which gputape held the job. While the GPU still worked, being held cost
 * the host its lead, as a wait does. */
static int64_t blame_switches(idle_gap *gap, int64_t from, int64_t to) {
    history *switches = gap->feeder->switches;
    int64_t since = smaller(gap->feeder->last_launch, from), idle_ns = 0;
    for (size_t i = history_after(switches, since);
         i < switches->spans.count && switches->spans.items[i].start < to; i++) {
        const past_span *held = &switches->spans.items[i];
        gap->held_ns += overlap_of(held, since, to);
        idle_ns += overlap_of(held, larger(since, from), to);
        since = held->end;
    }
    if (gap->held_ns > idle_ns)
        lose_lead(gap, (idle_culprit){FOR_OVERHEAD, .process = gap->feeder->process},
                  gap->held_ns - idle_ns);
    count_gap(&gap->device->era.overhead, idle_ns);
    return idle_ns;
}

/* The part of the gap that the launching thread spent in calls which went on long after the GPU was
 * done, such as cudaFree. A call that began after the launch only waited for the work. */
static int64_t blame_calls(const idle_gap *gap, int64_t from, int64_t to) {
    history *waits = &gap->site->thread->waits;
    int64_t launch = gap->work->value, idle_ns = 0;
    for (size_t i = history_after(waits, from);
         i < waits->spans.count && waits->spans.items[i].start <= launch; i++) {
        const past_span *call = &waits->spans.items[i];
        int64_t ns = overlap_of(call, larger(from, gap->feeder->blamed_until), to);
        if (ns < PAUSE || (call->end > launch && gap->site->role == ROLE_PAGEABLE_COPY))
            continue;
        idle_culprit culprit = culprit_of_call(gap, call);
        int64_t waited = call->end - larger(call->start, gap->feeder->blamed_until);
        gap->feeder->lost_lead = 0;
        lose_lead(gap, culprit, waited);
        gap->feeder->lost_lead -= ns;
        gap->feeder->blamed_until = call->end;
        int64_t began = larger(call->start, from);
        charge(gap->device, culprit, began, began + ns);
        delay_end_at_wait(&gap->feeder->delay);
        idle_ns += ns;
    }
    return idle_ns;
}

void idle_explain_gap(idle_analysis *self, idle_device *device, const tape_event *work,
                      size_t ahead) {
    const idle_site *site = &self->sites.items[work->site];
    idle_gap gap = {self, device, site, site->feeder, work, .ahead = ahead};
    int64_t from = device->until.all, to = work->start;
    const past_span *hole = hole_in(device, from, to);
    if (hole) {
        blame(&gap, reason_of_hole(self->dict, hole->site), 0, from, to);
        gap.feeder->lost_lead = gap.feeder->delay.ns = 0;
    } else if (!gap.feeder->has_worked) {
        blame(&gap, FOR_START_UP, 0, from, to);
    } else if (work->value == NOT_LAUNCHED ||
               (to - from >= SHORTEST_DAMAGE && self->pass->report->damage.count)) {
        blame(&gap, FOR_UNKNOWN, 0, from, to);
    } else {
        if (RARELY(gap.feeder->switches->spans.count))
            from += blame_switches(&gap, from, to);
        if (RARELY(to - from >= PAUSE))
            from += blame_calls(&gap, from, to);
        if (from < to)
            explain_launched(&gap, from, to);
    }
}
