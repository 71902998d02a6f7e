/* What recording added to the job while it did its steady work.
 *
 * Overhead is stored as sums over several seconds, which may hold start-up too. It arises where the
 * job launches and annotates, so a sum that crosses an edge of the period is divided as a sample of
 * those events is. The part that detail windows caused has finer times of its own. */
#include "analysis/detail.h"

#define SHORTEST_PERIOD (10 * MILLISECOND) /* of GPU work; a share of less says nothing */
enum { MOST_MOMENTS = 1 << 14 };

typedef struct {
    int64_t from, to;
} period;

typedef struct {
    period span;
    double ns;
    uint32_t process;
} charge;

typedef struct {
    int64_t at;
    uint32_t process;
} moment;

typedef LIST(charge) charges;

typedef struct {
    const detail_pass *pass;
    charges costs, windows;
    LIST(moment) activity; /* every `stride`th event that had a cost */
    size_t stride, until_next;
} overhead_analysis;

static void *begin(const detail_pass *pass) {
    if (pass->report->cost[TAPE_COST_JOB].ns == UNKNOWN)
        return NULL;
    overhead_analysis *self = allocate(1, sizeof *self);
    *self = (overhead_analysis){pass, .stride = 1};
    return self;
}

static period common(period one, period other) {
    int64_t from = larger(one.from, other.from);
    return (period){from, larger(smaller(one.to, other.to), from)};
}

static int64_t length_of(period span) {
    return span.to - span.from;
}

/* Sums of the same time become one. One whose events are not all read cannot be divided. */
static void add_charge(const tape_report *report, charges *list, const tape_event *event,
                       uint32_t process) {
    period span = {event->start, event->end};
    if (span.from < larger(report->from, report->detail_from) || span.to > report->to ||
        length_of(span) <= 0)
        return;
    double ns = (double)larger(event->value, 0);
    if (list->count) {
        charge *last = &list->items[list->count - 1];
        if (last->process == process && last->span.from == span.from && last->span.to == span.to) {
            last->ns += ns;
            return;
        }
    }
    *LIST_PUSH(*list) = (charge){span, ns, process};
}

static void add_moment(overhead_analysis *self, moment now) {
    if (self->activity.count == MOST_MOMENTS) {
        for (size_t i = 0; i < MOST_MOMENTS / 2; i++)
            self->activity.items[i] = self->activity.items[2 * i];
        self->activity.count /= 2;
        self->stride *= 2;
    }
    *LIST_PUSH(self->activity) = now;
}

static void take(void *state, const tape_batch *batch) {
    overhead_analysis *self = state;
    const tape_report *report = self->pass->report;
    const site_facts *sites = self->pass->sites.items;
    size_t until_next = self->until_next;
    for (const tape_event *event = batch->events; event < batch->events + batch->count; event++) {
        const site_facts *site = &sites[event->site];
        if (site->is_work || site->kind == TAPE_SCOPE || site->kind == TAPE_LAUNCH) {
            if (RARELY(!until_next--)) {
                add_moment(self, (moment){event->start, site->process});
                until_next = self->stride - 1;
            }
        } else if (site->kind == TAPE_WINDOW) {
            add_charge(report, &self->windows, event, site->process);
        } else if (site->kind == TAPE_COST &&
                   tape_get_cost(batch->dict, event->site)->part == TAPE_COST_JOB) {
            add_charge(report, &self->costs, event, site->process);
        }
    }
    self->until_next = until_next;
}

/* The share of a charge that arose in the period. */
static double share_in(const overhead_analysis *self, const charge *each, period wanted) {
    period part = common(each->span, wanted);
    if (!length_of(part) || length_of(part) == length_of(each->span))
        return length_of(part) > 0;
    int64_t all = 0, inside = 0;
    LIST_EACH(sample, self->activity) {
        if (sample->process != each->process)
            continue;
        all += sample->at >= each->span.from && sample->at < each->span.to;
        inside += sample->at >= part.from && sample->at < part.to;
    }
    return all ? ratio(inside, all) : ratio(length_of(part), length_of(each->span));
}

static double windows_ns(const overhead_analysis *self, uint32_t process, period wanted) {
    double ns = 0;
    LIST_EACH(window, self->windows)
        if (window->process == process)
            ns += window->ns * share_in(self, window, wanted);
    return ns;
}

static double cost_ns(const overhead_analysis *self, const charge *cost, period wanted) {
    period part = common(cost->span, wanted);
    if (!length_of(part) || length_of(part) == length_of(cost->span))
        return length_of(part) ? cost->ns : 0;
    double rest = fmax(cost->ns - windows_ns(self, cost->process, cost->span), 0);
    return fmin(rest * share_in(self, cost, part) + windows_ns(self, cost->process, part),
                cost->ns);
}

static int64_t busy_ns_in(const busy_pieces *pieces, period wanted) {
    int64_t ns = 0;
    for (size_t i = busy_first_ending_after(pieces, wanted.from);
         i < pieces->count && pieces->items[i].start < wanted.to; i++) {
        period piece = {pieces->items[i].start, pieces->items[i].end};
        ns += prorated(pieces->items[i].busy, length_of(common(piece, wanted)), length_of(piece));
    }
    return ns;
}

/* Host time delays a job only while a GPU waits for it: the most that one of those at work did. */
static int64_t most_delay_ns(const tape_report *report, period wanted) {
    int64_t least_busy = 0;
    LIST_EACH(device, tape_summary_finish(report->summary)->devices) {
        int64_t busy = busy_ns_in(&(*device)->busy.pieces, wanted);
        if (busy && (!least_busy || busy < least_busy))
            least_busy = busy;
    }
    return length_of(wanted) - least_busy;
}

/* A job that still runs has not been charged for its last seconds. */
static double overhead_share(const overhead_analysis *self, const report_process *process,
                             period wanted) {
    uint32_t place = (uint32_t)(process - self->pass->report->processes.items);
    period charged = {INT64_MAX, 0};
    double ns = 0;
    LIST_EACH(cost, self->costs) {
        if (cost->process != place)
            continue;
        charged =
            (period){smaller(charged.from, cost->span.from), larger(charged.to, cost->span.to)};
        ns += cost_ns(self, cost, wanted);
    }
    period known = common(wanted, charged);
    if (!length_of(known))
        return NAN;
    return fmin(ns, (double)most_delay_ns(self->pass->report, known)) / (double)length_of(known);
}

/* Of the process that has the most of it; NULL if none has any. */
static const report_process *find_gpu_work(const tape_report *report, period *span) {
    map places = {0};
    tally *work = allocate(report->processes.count, sizeof *work);
    for (size_t i = 0; i < report->processes.count; i++) {
        map_put(&places, report->processes.items[i].ref, i + 1);
        work[i] = EMPTY_TALLY;
    }
    LIST_EACH(row, tape_summary_finish(report->summary)->rows.all) {
        uint64_t place = (*row)->key.table == ROW_WORK ? map_get(&places, (*row)->key.process) : 0;
        if (place)
            tally_merge(&work[place - 1], &(*row)->spans);
    }
    const report_process *busiest = NULL;
    int64_t most = 0;
    for (size_t i = 0; i < report->processes.count; i++) {
        if (work[i].count > most) {
            most = work[i].count;
            busiest = &report->processes.items[i];
            *span = (period){work[i].first, work[i].last};
        }
    }
    free(work);
    map_free(&places);
    return busiest;
}

/* Where all was traced, the idle time that tracing caused is spread evenly. It tells more than the
 * charges do of graphs, whose nodes cost the most. */
static double share_left_idle(const tape_report *report) {
    double share = 0;
    if (!report->has_estimates && !report->budget_mode)
        LIST_EACH(idle, report->idle)
            share = fmax(share, ratio(idle->parts[IDLE_OVERHEAD].ns, idle->steady_ns));
    return fmin(share, 1);
}

static report_overhead overhead_of(const overhead_analysis *self) {
    const tape_report *report = self->pass->report;
    const report_steps *steps = &report->steps;
    period span = {steps->steady_from, steps->steady_to};
    double share =
        steps->steady_count && steps->process ? overhead_share(self, steps->process, span) : NAN;
    if (isfinite(share)) {
        share = fmax(share, share_left_idle(report));
        return (report_overhead){OVERHEAD_OF_STEP, share,
                                 capped_round(share * (double)steps->steady_mean_ns)};
    }
    const report_process *process = find_gpu_work(report, &span);
    if (process && length_of(span) >= SHORTEST_PERIOD)
        share = overhead_share(self, process, span);
    return isfinite(share) ? (report_overhead){OVERHEAD_OF_GPU_WORK, share, UNKNOWN}
                           : (report_overhead){0};
}

static void finish(void *state) {
    overhead_analysis *self = state;
    self->pass->report->overhead = overhead_of(self);
    LIST_FREE(self->costs);
    LIST_FREE(self->windows);
    LIST_FREE(self->activity);
    free(self);
}

const detail_consumer overhead_consumer = {begin, take, finish};
