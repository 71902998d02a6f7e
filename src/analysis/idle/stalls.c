/* The time before a job's first GPU work and after its last. Every job has some, to import its
 * libraries and to exit, so it takes more to be a stall while the process is busy. */
#include "analysis/idle/state.h"

#define NOTABLE_SHARE 0.2
#define LONGEST_START (30 * SECOND)
#define LONGEST_EXIT (5 * SECOND)
#define LONGEST_SLEEP (2 * SECOND)
#define ASLEEP 0.1 /* of a core */

typedef struct {
    const detail_pass *pass;
    const report_idle *idle; /* of the device that worked first, or last */
    uint32_t process;
    past_span period;

    bool is_doubtful;
    readings cpu;
    tape_ref scope, call; /* that cover half of it */
} stall;

static void note_event(stall *self, const tape_event *event) {
    const tape_dict *dict = self->pass->dict;
    const site_facts *facts = &self->pass->sites.items[event->site];
    const past_span *period = &self->period;
    if (event->end < period->start || event->start > period->end)
        return;
    self->is_doubtful |= idle_is_hole(dict, event->site);
    if (facts->process != self->process)
        return;
    if (facts->kind == TAPE_METRIC &&
        tape_get_metric(dict, event->site)->metric == METRIC_PROCESS_CPU_USE)
        readings_add(&self->cpu, (double)event->value / 1000, event->start);
    if (overlap_of(period, event->start, event->end) <= (period->end - period->start) / 2)
        return;
    if (facts->kind == TAPE_SCOPE)
        self->scope = (tape_ref)larger(self->scope, facts->path); /* an inner one has a later ref */
    if (facts->kind == TAPE_SYNC) {
        self->call = (tape_ref)tape_get_sync(dict, event->site)->call;
        self->is_doubtful |= tape_get_sync(dict, event->site)->unfinished != 0;
    }
}

static bool note_events(void *state, const tape_batch *batch) {
    for (size_t i = 0; i < batch->count; i++)
        note_event(state, &batch->events[i]);
    return true;
}

static void judge(stall *self, const char *when, int64_t longest_if_busy) {
    tape_report *report = self->pass->report;
    int64_t ns = self->period.end - self->period.start;
    double share = ratio(ns, report->to - report->from);
    if (ns < LONGEST_SLEEP || !(share >= NOTABLE_SHARE))
        return;
    detail_revisit(self->pass, self->period.start, self->period.end, note_events, self);
    double cpu = self->cpu.count ? self->cpu.sum / (double)self->cpu.count : NAN;
    if (self->is_doubtful || (ns < longest_if_busy && !(cpu < ASLEEP)))
        return;
    add_finding(report,
                (report_finding){
                    FINDING_STALL, ns, &report->processes.items[self->process], self->idle->device,
                    .evidence = {TEXT("when", when), AMOUNT("from_ns", self->period.start),
                                 AMOUNT("to_ns", self->period.end), NUMBER("share", share),
                                 NUMBER("cpu_use", cpu), SCOPE("scope", self->scope),
                                 TEXT("call", report_text_of(report, self->call))}});
}

/* Only processes that use a GPU count: a shell around them may do anything before and after. */
static void widen(stall *before, stall *after, const tape_report *report, uint32_t place) {
    const report_process *process = &report->processes.items[place];
    if (process->started_at < before->period.start) {
        before->period.start = process->started_at;
        before->process = place;
    }
    if (process->ended_at > after->period.end) {
        after->period.end = process->ended_at;
        after->process = place;
    }
}

void idle_add_stalls(const idle_analysis *self) {
    const tape_report *report = self->pass->report;
    stall before = {self->pass, .period = {.start = report->to}};
    stall after = {self->pass, .period = {.end = 0}};
    LIST_EACH(idle, report->idle) {
        before.idle = before.idle && before.idle->from <= idle->from ? before.idle : idle;
        after.idle = after.idle && after.idle->to >= idle->to ? after.idle : idle;
        LIST_EACH(feeder, self->devices[idle->device - report->devices.items].feeders)
            if ((*feeder)->process != NO_INDEX)
                widen(&before, &after, report, (*feeder)->process);
    }
    if (!before.idle || !after.idle || report->damage.count)
        return;
    before.period = (past_span){larger(before.period.start, self->from), .end = before.idle->from};
    after.period = (past_span){after.idle->to, .end = smaller(after.period.end, report->to)};
    for (size_t i = 0; i < report->devices.count; i++) {
        const past_span *unfinished = &self->devices[i].unfinished;
        before.is_doubtful |= overlap_of(unfinished, before.period.start, before.period.end) > 0;
        after.is_doubtful |= overlap_of(unfinished, after.period.start, after.period.end) > 0;
    }
    judge(&before, "before_first_work", self->from ? LONGEST_EXIT : LONGEST_START);
    judge(&after, "after_last_work", LONGEST_EXIT);
}
