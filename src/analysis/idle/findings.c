/* The findings on a device's steady state: each cause of idle time, and copies. */
#include "analysis/idle/state.h"

#define NOTABLE_SHARE 0.05
#define NOTABLE_SHORT_GAPS 0.15 /* every job has some, and they are hard to cure */
#define NOTABLE_TIME (10 * MILLISECOND)

typedef struct {
    tape_report *report;
    const report_idle *idle;
    const idle_ledger *steady;
} judgement;

static idle_verdict verdict_on(const judgement *self, reason_set reasons) {
    return ledger_verdict(self->steady, self->report->dict, reasons);
}

static int64_t mean(int64_t total, int64_t count) {
    return count ? total / count : UNKNOWN;
}

/* Gaps between queued work are modelled where its times are estimates. They count only as far as
 * the traced work has the same share of them. */
static void keep_supported(const judgement *self, idle_sums *gaps, int64_t modelled_ns) {
    int64_t traced_ns = steady_own_ns(self->idle) - self->steady->estimated.ns;
    if (!modelled_ns)
        return;
    double share = ratio(gaps->ns - modelled_ns, traced_ns);
    gaps->ns =
        smaller(gaps->ns, share > 0 ? capped_round(share * (double)steady_own_ns(self->idle)) : 0);
}

/* Adds the evidence that all of these share. Budget mode's rests count as like its windows. */
static void judge(const judgement *self, report_finding finding, int64_t ns,
                  const idle_verdict *verdict) {
    double share = (double)ns / (double)steady_own_ns(self->idle);
    int64_t rested = self->idle->rested_ns;
    if (!(share >= (finding.kind == FINDING_TINY_KERNELS ? NOTABLE_SHORT_GAPS : NOTABLE_SHARE)))
        return;
    finding.cost_ns = capped_sum(ns, capped_round(share * (double)rested));
    if (finding.cost_ns < NOTABLE_TIME || !verdict->total.count)
        return;
    finding.estimated = rested || !self->idle->exact || self->idle->estimated;
    finding.device = self->idle->device;
    if (verdict->worst.process != NO_INDEX)
        finding.process = &self->report->processes.items[verdict->worst.process];
    add_evidence(&finding, (evidence)NUMBER("share", share));
    add_evidence(&finding, (evidence)AMOUNT("count", verdict->total.count));
    add_evidence(&finding, (evidence)SCOPE("scope", verdict->scope));
    add_evidence(&finding,
                 (evidence)AMOUNT("scope_ns", verdict->scope ? verdict->scope_ns : UNKNOWN));
    add_evidence(&finding,
                 (evidence)AMOUNT("start_up_ns", self->idle->steady_from - self->idle->from));
    if (verdict->total.longest_ns) {
        add_evidence(&finding, (evidence)AMOUNT("longest_ns", verdict->total.longest_ns));
        add_evidence(&finding, (evidence)AMOUNT("longest_at_ns", verdict->total.longest_at));
    }
    add_device_finding(self->report, finding);
}

static void judge_gaps(const judgement *self, report_finding finding, const idle_verdict *verdict) {
    const idle_sums *sums = &verdict->total;
    add_evidence(&finding, (evidence)AMOUNT("idle_ns", sums->ns));
    add_evidence(&finding, (evidence)AMOUNT("mean_ns", mean(sums->ns, sums->count)));
    judge(self, finding, sums->ns, verdict);
}

static void judge_data(const judgement *self) {
    idle_verdict verdict = verdict_on(self, DATA_REASONS);
    report_finding finding = {
        FINDING_WAITING_FOR_DATA,
        .evidence = {TEXT("known_by", verdict.worst.reason == FOR_NAMED_DATA ? "scope" : "upload"),
                     AMOUNT("uploaded_bytes", verdict.total.amount)}};
    judge_gaps(self, finding, &verdict);
}

static void judge_host_work(const judgement *self) {
    idle_verdict verdict = verdict_on(self, REASON(FOR_HOST_WORK));
    judge_gaps(self, (report_finding){.kind = FINDING_HOST_WORK}, &verdict);
}

static void judge_held_back(const judgement *self) {
    idle_verdict verdict = verdict_on(self, REASON(FOR_HELD_BACK));
    keep_supported(self, &verdict.total, self->steady->estimated.held_back_ns);
    report_finding finding = {
        FINDING_HELD_BACK,
        .evidence = {TEXT("call", report_text_of(self->report, verdict.worst.call))}};
    judge_gaps(self, finding, &verdict);
}

static void judge_waits(const judgement *self) {
    static const char *const objects[IDLE_REASON_COUNT] = {
        [FOR_READBACK] = "readback", [FOR_SMALL_UPLOAD] = "upload", [FOR_SYNC_CALL] = "call"};
    idle_verdict verdict = verdict_on(self, SYNC_REASONS);
    report_finding finding = {
        FINDING_SYNCHRONISATION,
        .evidence = {TEXT("waited_for", objects[verdict.worst.reason]),
                     TEXT("call", report_text_of(self->report, verdict.worst.call)),
                     AMOUNT("waited_ns", verdict.total.amount),
                     AMOUNT("idle_ns", verdict.total.ns)}};
    judge(self, finding, verdict.total.ns, &verdict);
}

static void judge_launches(const judgement *self, finding_kind kind, idle_reason reason) {
    const idle_ledger *steady = self->steady;
    idle_verdict verdict = verdict_on(self, REASON(reason));
    if (reason == FOR_SHORT_GAPS)
        keep_supported(self, &verdict.total, steady->estimated.short_gap_ns);
    const idle_sums *gaps = &verdict.total;
    int64_t work_ns = reason == FOR_LAUNCHES
                          ? mean(gaps->amount, gaps->count)
                          : mean(capped_round(steady->kernel_ns), steady->kernels);
    report_finding finding = {kind, .evidence = {AMOUNT("idle_ns", gaps->ns),
                                                 AMOUNT("mean_ns", mean(gaps->ns, gaps->count)),
                                                 AMOUNT("mean_work_ns", work_ns),
                                                 AMOUNT("kernels", steady->kernels),
                                                 AMOUNT("in_graph", steady->graph_kernels)}};
    judge(self, finding, gaps->ns, &verdict);
}

/* They cost the time in which nothing else ran, and the idle time that they cause. */
static void judge_copies(const judgement *self, bool pageable) {
    const busy_times *busy = &self->steady->busy;
    int64_t exposed = larger(pageable ? busy->all - busy->computing_or_pinned
                                      : busy->computing_or_pinned - busy->computing,
                             0);
    int64_t idle =
        ledger_total(self->steady, REASON(pageable ? FOR_PAGEABLE_COPY : FOR_PINNED_COPY)).ns;
    idle_verdict copies = verdict_on(self, REASON(pageable ? IN_PAGEABLE_COPY : IN_PINNED_COPY));
    report_work work = {.total_ns = copies.total.ns, .bytes = copies.total.amount};
    report_finding finding = {pageable ? FINDING_PAGEABLE_COPIES : FINDING_UNOVERLAPPED_COPIES,
                              .evidence = {AMOUNT("bytes", work.bytes),
                                           AMOUNT("total_ns", work.total_ns),
                                           NUMBER("bytes_per_second", bytes_per_second(&work)),
                                           AMOUNT("exposed_ns", exposed), AMOUNT("idle_ns", idle)}};
    judge(self, finding, exposed + idle, &copies);
}

void idle_add_findings(tape_report *report, const report_idle *idle, const idle_ledger *steady) {
    judgement self = {report, idle, steady};
    judge_data(&self);
    judge_waits(&self);
    judge_copies(&self, true);
    judge_copies(&self, false);
    judge_host_work(&self);
    judge_launches(&self, FINDING_LAUNCH_BOUND, FOR_LAUNCHES);
    judge_launches(&self, FINDING_TINY_KERNELS, FOR_SHORT_GAPS);
    judge_held_back(&self);
}
