/* Findings about the transfers themselves, once every rank has arrived. */
#include "analysis/ranks/consumers.h"
#include "base/clock.h"
#include "tape/operations.h"

enum { MOST_NAMED = 3 };
#define LEAST_SHARE_OF_SPAN 0.02
#define EXPOSED_SHARE 0.1

/* From this size on latency hardly counts, and PCIe or a 100 Gb/s network gives twice this. */
#define LARGE_MESSAGE (16 << 20)
#define SLOW_BUS 5e9

bool has_communication(const tape_report *report) {
    const summary_content *content = tape_summary_finish(report->summary);
    LIST_EACH(row, content->rows.all)
        if (((*row)->key.table == ROW_KERNEL || (*row)->key.table == ROW_UNTIMED) &&
            is_communication_kernel(tape_get_text(report->dict, (*row)->key.name)))
            return true;
    LIST_EACH(event, content->kept)
        if (tape_kind_of(report->dict, event->site) == TAPE_STANDING)
            return true;
    return false;
}

static double bus_of(const report_traffic *traffic, int64_t count, int64_t ns) {
    return bus_bandwidth(traffic, algorithm_bandwidth(traffic->bytes, count, ns));
}

static report_finding slow_transfer(const report_traffic *traffic, bool has_estimates) {
    double best = bus_of(traffic, 1, traffic->best_ns);
    bool always = traffic->bytes >= LARGE_MESSAGE && best < SLOW_BUS;
    int64_t count = always ? traffic->timed : traffic->slow_count;
    int64_t total = always ? traffic->transfer_ns : traffic->slow_ns;
    double expected = (double)traffic->best_ns * (always ? best / SLOW_BUS : 1);
    double untimed_too = always && has_estimates ? ratio(traffic->count, traffic->timed) : 1;
    return (report_finding){
        FINDING_SLOW_TRANSFER,
        capped_round(fmax((double)total - expected * (double)count, 0) * untimed_too),
        .subject = traffic,
        .evidence = {TEXT("pattern", always ? "always" : "sometimes"), AMOUNT("slow", count),
                     AMOUNT("slow_mean_ns", count ? total / count : UNKNOWN),
                     NUMBER("slow_bus_bytes_per_second", bus_of(traffic, count, total)),
                     NUMBER("best_bus_bytes_per_second", best),
                     AMOUNT("slowest_ns", traffic->slowest_ns),
                     AMOUNT("slowest_at_ns", larger(traffic->slowest.at, 0))}};
}

void find_slow_transfers(tape_report *report, int64_t span_ns) {
    int named = 0;
    LIST_EACH(traffic, report->ranks.traffic) {
        if (!traffic->compared)
            continue;
        report_finding finding = slow_transfer(traffic, report->has_estimates);
        if (finding.cost_ns >= MILLISECOND &&
            (double)finding.cost_ns >= LEAST_SHARE_OF_SPAN * (double)span_ns &&
            named++ < MOST_NAMED)
            add_finding(report, finding);
    }
}

/* What late ranks and slow transfers explain is not counted again. */
void find_exposed_communication(tape_report *report) {
    double users = (double)report->ranks.overlaps.count;
    double communication = 0, exposed = 0, span = 0, explained = 0;
    LIST_EACH(each, report->ranks.overlaps) {
        communication += (double)each->communication_ns / users;
        exposed += (double)(each->communication_ns - each->overlap_ns) / users;
        span += (double)each->span_ns / users;
    }
    LIST_EACH(finding, report->findings)
        if (finding->kind == FINDING_LATE_RANK || finding->kind == FINDING_SLOW_TRANSFER)
            explained += (double)finding->cost_ns;
    if (exposed - explained < fmax(EXPOSED_SHARE * span, MILLISECOND))
        return;
    add_finding(report, (report_finding){
                            FINDING_EXPOSED_COMMUNICATION, capped_round(exposed - explained),
                            .evidence = {AMOUNT("communication_ns", capped_round(communication)),
                                         AMOUNT("exposed_ns", capped_round(exposed)),
                                         AMOUNT("span_ns", capped_round(span))}});
}
