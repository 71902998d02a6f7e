/* Tells start-up from the steady state, and sums a device's ledgers up. */
#include "analysis/idle/state.h"
#include "analysis/steps/series.h"

enum {
    STEADY_KERNELS = 20000, /* with no new one among them: more than one step repeats */
    SLOWER_START = 3,       /* times as long a kernel as in the steady state */
    FEWEST_LOADS = 3,
    STEPS_OF_A_LOOP = 5,
    LONGEST_WARM_UP = 200, /* steps; more are a phase of the job, and worth explaining */
};
#define SHORTEST_START_UP (50 * MILLISECOND)

static const reason_set reasons_of[IDLE_CAUSE_COUNT] = {
    [IDLE_DATA] = DATA_REASONS,
    [IDLE_SYNC] = SYNC_REASONS,
    [IDLE_COPIES] = REASON(FOR_PAGEABLE_COPY) | REASON(FOR_PINNED_COPY),
    [IDLE_HOST_WORK] = REASON(FOR_HOST_WORK),
    [IDLE_LAUNCH_BOUND] = REASON(FOR_LAUNCHES),
    [IDLE_BETWEEN_KERNELS] = REASON(FOR_SHORT_GAPS),
    [IDLE_HELD_BACK] = REASON(FOR_HELD_BACK),
    [IDLE_START_UP] = REASON(FOR_START_UP),
    [IDLE_NOT_TRACED] = HOLE_REASONS,
    [IDLE_UNKNOWN] = REASON(FOR_UNKNOWN),
    [IDLE_OVERHEAD] = REASON(FOR_OVERHEAD),
    [IDLE_STOPPED] = REASON(FOR_STOP),
};

typedef struct {
    int64_t kernels, ns;
} pace;

static pace pace_of(const idle_ledger *eras, size_t count) {
    pace sum = {0};
    for (size_t i = 0; i < count; i++)
        sum = (pace){sum.kernels + eras[i].kernels, sum.ns + ledger_traced_ns(&eras[i])};
    return sum;
}

/* What a trace that may begin in mid-run can as well have there: waits, and any one pause. */
static int64_t stalls_in(const idle_ledger *eras, size_t count) {
    reason_set waits = SYNC_REASONS | REASON(FOR_HELD_BACK);
    int64_t waited = 0, longest = 0;
    for (size_t i = 0; i < count; i++) {
        waited += ledger_total(&eras[i], waits).ns;
        longest = larger(longest, ledger_total(&eras[i], DATA_REASONS | REASON(FOR_HOST_WORK) |
                                                             REASON(FOR_UNKNOWN))
                                      .longest_ns);
    }
    return waited + longest;
}

/* Start-up ends when new kernels stop appearing. A trace that begins in mid-run has new kernels in
 * its first step too, but that step is no slower than the others. Returns how many eras it had. */
static size_t start_up_eras(const idle_ledger *eras, size_t count, bool saw_the_start) {
    pace all = pace_of(eras, count);
    size_t steady = 0;
    while (steady < count &&
           eras[steady].stretch < larger(smaller(all.kernels / 5, STEADY_KERNELS), 2))
        steady++;
    if (steady == count)
        return 0;
    pace before = pace_of(eras, steady), after = pace_of(eras + steady, count - steady);
    if (!saw_the_start)
        before.ns -= stalls_in(eras, steady);
    bool slower = (double)before.ns * (double)after.kernels >=
                  SLOWER_START * (double)after.ns * (double)before.kernels;
    bool lasted = before.ns >= SHORTEST_START_UP ||
                  (before.kernels <= all.kernels / 100 && before.ns >= all.ns / 100);
    return slower && lasted ? steady : 0;
}

/* One or two pauses before an upload are no pattern. */
static void doubt_rare_loads(idle_ledger *steady) {
    if (ledger_total(steady, REASON(FOR_LIKELY_DATA)).count >= FEWEST_LOADS)
        return;
    LIST_EACH(blame, steady->blames)
        if (blame->culprit.reason == FOR_LIKELY_DATA)
            blame->culprit.reason = FOR_HOST_WORK;
}

static void add_part(idle_part *part, idle_sums sums) {
    part->ns += sums.ns;
    part->count += sums.ns ? sums.count : 0; /* waits whose gaps all had another cause */
}

static void add_start_up(report_idle *idle, idle_ledger *start_up) {
    idle->busy_ns += start_up->busy.all;
    add_part(&idle->parts[IDLE_NOT_TRACED], ledger_total(start_up, HOLE_REASONS));
    add_part(&idle->parts[IDLE_STOPPED], ledger_total(start_up, REASON(FOR_STOP)));
    add_part(&idle->parts[IDLE_START_UP],
             ledger_total(start_up, ALL_REASONS & ~HOLE_REASONS & ~REASON(FOR_STOP)));
    ledger_clear(start_up);
}

static void add_steady_state(report_idle *idle, const idle_ledger *steady, const tape_dict *dict) {
    for (idle_cause cause = 0; cause < IDLE_CAUSE_COUNT; cause++) {
        idle_verdict verdict = ledger_verdict(steady, dict, reasons_of[cause]);
        add_part(&idle->parts[cause], verdict.total);
        idle->parts[cause].scope = verdict.scope;
    }
    idle->busy_ns += steady->busy.all;
    idle->estimated = steady->estimated.ns > 0;
    idle->steady_from = steady->from;
    idle->steady_ns = ledger_traced_ns(steady);
    idle->steady_busy_ns = steady->busy.all;
    idle->copying_ns = steady->busy.copying;
    idle->exposed_copying_ns =
        smaller(larger(steady->busy.all - steady->busy.computing, 0), steady->busy.copying);
}

/* Work that came too late to be put in order filled gaps that were already explained. The totals
 * know how much, but not which: all parts shrink alike. */
static void fit_to_totals(report_idle *idle, idle_ledger *steady) {
    int64_t wanted = idle->device->span_ns - idle->device->busy_ns, had = idle->idle_ns;
    int64_t kept = smaller(wanted, had), left = wanted;
    for (idle_cause cause = 0; cause < IDLE_CAUSE_COUNT; cause++)
        left -= idle->parts[cause].ns = prorated(idle->parts[cause].ns, kept, had);
    idle->parts[IDLE_UNKNOWN].ns += left;
    LIST_EACH(blame, steady->blames)
        if (blame->culprit.reason < IDLE_REASON_COUNT)
            blame->sums.ns = prorated(blame->sums.ns, kept, had);
    steady->short_gaps.ns = prorated(steady->short_gaps.ns, kept, had);
    steady->overhead.ns = prorated(steady->overhead.ns, kept, had);
    idle->from = idle->to - idle->device->span_ns;
    idle->busy_ns = idle->device->busy_ns;
    idle->idle_ns = wanted;
    idle->steady_busy_ns += idle->steady_ns - ledger_traced_ns(steady);
}

/* The job ran on in a rest that no window followed. */
static int64_t rest_after_last_work(const idle_analysis *self, const idle_device *device) {
    int64_t rested = 0, until = device->until.all;
    LIST_EACH(hole, device->holes) {
        int64_t end = larger(smaller(hole->end, self->to), until);
        if (reason_of_hole(self->dict, hole->site) == FOR_BUDGET_REST) {
            rested += end - smaller(larger(hole->start, until), end);
            until = end;
        }
    }
    return rested;
}

report_idle idle_sum_up(const idle_analysis *self, size_t place) {
    const tape_report *report = self->pass->report;
    idle_device *device = &self->devices[place];
    report_idle idle = {&report->devices.items[place], device->first, device->until.all,
                        .unfinished_from =
                            device->unfinished.end ? device->unfinished.start : UNKNOWN,
                        .exact = !device->had_late_work};
    device->era.stretch = device->era.kernels;
    *LIST_PUSH(device->eras) = device->era;
    idle_ledger *eras = device->eras.items;
    bool saw_the_start = !self->from && report->start_uptime_ns != UNKNOWN;
    size_t steady = device->start_up_end ? device->eras.count - 1
                                         : start_up_eras(eras, device->eras.count, saw_the_start);
    for (size_t i = 0; i < steady; i++)
        add_start_up(&idle, &eras[i]);
    for (size_t i = steady + 1; i < device->eras.count; i++)
        ledger_absorb(&eras[steady], &eras[i]);
    device->era = eras[steady];
    doubt_rare_loads(&device->era);
    add_steady_state(&idle, &device->era, self->dict);
    idle.rested_ns =
        ledger_total(&device->era, REASON(FOR_BUDGET_REST)).ns + rest_after_last_work(self, device);
    idle.idle_ns = idle.to - idle.from - idle.busy_ns;
    if (!idle.exact && !report->summarized && idle.device->busy_ns > 0)
        fit_to_totals(&idle, &device->era);
    return idle;
}

/* The ranks of a job warm up together. */
static bool keeps_the_steps(const tape_report *report, const idle_device *device) {
    LIST_EACH(feeder, device->feeders) {
        const report_process *process =
            (*feeder)->process == NO_INDEX ? NULL : &report->processes.items[(*feeder)->process];
        if (process == report->steps.process ||
            (process && process->rank >= 0 && report->steps.process->rank >= 0))
            return true;
    }
    return false;
}

/* A warm-up may go on without new kernels, and new kernels may appear in mid-run. */
int64_t idle_start_up_by_steps(const idle_analysis *self, size_t place, const report_idle *idle) {
    const report_steps *steps = &self->pass->report->steps;
    if (!steps->steady_count || steps->steady_from >= idle->to ||
        !keeps_the_steps(self->pass->report, &self->devices[place]))
        return 0;
    int64_t leaked_ns = steps->warm_up_count && steps->warm_up_count <= LONGEST_WARM_UP
                            ? steps->steady_from - idle->steady_from
                            : 0;
    size_t steps_left_out = first_step_after(steps->list.items + steps->warm_up,
                                             steps->list.count - steps->warm_up, idle->steady_from);
    bool is_wrong = leaked_ns > larger(idle->steady_ns / 100, steps->typical_ns) ||
                    (idle->steady_from > idle->from && steps_left_out >= STEPS_OF_A_LOOP);
    return is_wrong ? larger(steps->steady_from, 1) : 0;
}
