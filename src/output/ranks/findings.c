/* The words for findings about communication. */
#include "output/ranks/words.h"
#include <inttypes.h>

static quantity time_in(const report_finding *finding, const char *name) {
    return duration_text(amount_of(finding, name));
}

static quantity count_in(const report_finding *finding, const char *name) {
    return count_text(amount_of(finding, name));
}

finding_words word_collective_hang(const tape_report *report, const report_finding *finding) {
    return verdict_words(report, finding->subject);
}

static finding_words cause_of_lateness(const tape_report *report, const report_finding *finding) {
    const char *kernel = evidence_of(finding, "kernel").text;
    int64_t scope = amount_of(finding, "scope");
    quantity excess = time_in(finding, "excess_ns");
    if (kernel)
        return (finding_words){
            words("Its kernel %s took %s more than theirs in all.",
                  fitted(kernel, PAGE_COLUMNS).text, excess.text),
            {"Check whether it gets more work than the others, such as longer sequences."}};
    if (scope)
        return (finding_words){
            words("It spent %s more than they did%s.", excess.text,
                  scope_phrase(report, scope).text),
            {"Look at what that scope does on this rank alone, and at its host's CPU and disk."}};
    if (evidence_of(finding, "cause").text)
        return (finding_words){
            words("Its kernels together took %s more than theirs.", excess.text),
            {"Check whether its GPU is throttled or shared, or gets more work."}};
    return (finding_words){
        {"Its kernels took no longer than theirs, and no scope stands out."},
        {"Put scopes around the host's work between collectives to see what holds it up."}};
}

finding_words word_late_rank(const tape_report *report, const report_finding *finding) {
    const report_process *process = finding->process;
    finding_words cause = cause_of_lateness(report, finding);
    phrase who =
        process->rank == UNKNOWN ? process_phrase(process) : words("Rank %" PRId64, process->rank);
    if (process->rank != UNKNOWN && process->needs_host)
        add_words(&who, " (on %s)", fitted(process->host, 64).text);
    return (finding_words){words("%s arrives late at %s of %s collectives of %s, and the others "
                                 "wait %s for it each time. %s",
                                 who.text, count_in(finding, "late").text,
                                 count_in(finding, "collectives").text,
                                 communicator_phrase(finding->subject, report).text,
                                 time_in(finding, "mean_wait_ns").text, cause.text.text),
                           cause.next_step};
}

finding_words word_slow_transfer(const tape_report *report, const report_finding *finding) {
    const report_traffic *traffic = finding->subject;
    bool always = strcmp(evidence_of(finding, "pattern").text, "always") == 0;
    phrase text =
        words("The transfer is slow: once every rank has arrived, %s takes %s (bus bandwidth %s)",
              operation_phrase(traffic->operation, traffic->bytes).text,
              time_in(finding, "slow_mean_ns").text,
              bandwidth_text(evidence_of(finding, "slow_bus_bytes_per_second").number).text);
    if (always) {
        add_words(&text, ". That is less than PCIe or a 100 Gb/s network carries.");
        return (finding_words){
            text,
            {"Run with NCCL_DEBUG=INFO, and check that NCCL has not fallen back to sockets."}};
    }
    add_words(&text, " in %s of %s calls, against %s at best. The slowest took %s at %s, in %s.",
              count_in(finding, "slow").text, count_text(traffic->compared).text,
              duration_text(traffic->best_ns).text, time_in(finding, "slowest_ns").text,
              time_in(finding, "slowest_at_ns").text,
              communicator_phrase(traffic->slowest.communicator, report).text);
    return (finding_words){text,
                           {"Look for other traffic on the network, a link with errors, or kernels "
                            "that crowd out NCCL's."}};
}

finding_words word_exposed_communication(const tape_report *report, const report_finding *finding) {
    double share = (double)amount_of(finding, "exposed_ns") / (double)amount_of(finding, "span_ns");
    return (finding_words){
        words("Communication is not hidden: a GPU only communicates for %s of its time (%s of %s, "
              "in the mean).%s",
              share_text(share).text, time_in(finding, "exposed_ns").text,
              time_in(finding, "span_ns").text,
              report->ranks.traffic.count ? "" : " That includes waiting for other ranks."),
        words("Overlap it with compute: start collectives earlier, asynchronously or in smaller "
              "buckets.%s",
              report->ranks.traffic.count
                  ? ""
                  : " Recorded collectives would tell a late rank from a slow transfer.")};
}
