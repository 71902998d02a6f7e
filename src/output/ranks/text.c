/* The job and its verdicts, its communication, and how its hosts' clocks were aligned. */
#include "output/ranks/words.h"
#include "tape/operations.h"

enum { FEW_OVERLAPS = 8 };

static void print_ranks(const text_page *page) {
    const tape_report *report = page->report;
    const report_job *job = report->ranks.jobs.items;
    if (report->ranks.jobs.count != 1 || (job->present.count < 2 && job->world_size < 2))
        return;
    map hosts = {0};
    LIST_EACH(process, report->processes)
        if (process->rank != UNKNOWN)
            map_put(&hosts, (uintptr_t)process->host, 1);
    phrase line = job->name ? words("Job %s", fitted(job->name, 100).text) : words("A job");
    add_words(&line, ": %s", counted(job->present.count, "rank", "ranks").text);
    if (hosts.count && !map_get(&hosts, (uintptr_t)NULL))
        add_words(&line, " on %s", counted((int64_t)hosts.count, "host", "hosts").text);
    print_line(page->out, 0, "%s.", line.text);
    map_free(&hosts);
}

void print_job(const text_page *page) {
    print_ranks(page);
    phrases cautions = job_cautions(page->report);
    LIST_EACH(caution, cautions)
        print_line(page->out, 0, "%s", caution->text);
    LIST_FREE(cautions);
    if (page->report->ranks.verdicts.count)
        print_heading(page->out, "Why the ranks hung");
    LIST_EACH(verdict, page->report->ranks.verdicts) {
        finding_words said = verdict_words(page->report, verdict);
        print_line(page->out, 2, "%s", said.text.text);
        print_line(page->out, 4, "Next: %s", said.next_step.text);
    }
}

static void add_traffic(text_table *table, const report_traffic *traffic) {
    phrase name = words("%s%s",
                        traffic->operation == TAPE_SEND ? "send/recv"
                                                        : tape_operation_name(traffic->operation),
                        traffic->one_host ? " in a host" : "");
    double algorithm = algorithm_bandwidth(traffic->bytes, traffic->timed, traffic->transfer_ns);
    bool timed = traffic->timed > 0;
    SET_CELLS(table_add(table, 0, name.text), size_text(traffic->bytes), count_text(traffic->ranks),
              count_text(traffic->count),
              duration_text(timed ? traffic->transfer_ns / traffic->timed : UNKNOWN),
              duration_text(timed && traffic->waiting_ns != UNKNOWN
                                ? traffic->waiting_ns / traffic->timed
                                : UNKNOWN),
              bandwidth_text(algorithm), bandwidth_text(bus_bandwidth(traffic, algorithm)));
}

static void print_traffic(const text_page *page) {
    const report_ranks *ranks = &page->report->ranks;
    text_table table = {.headers = {"operation", "size", "ranks", "count", "transfer", "waiting",
                                    "algorithm", "bus"}};
    for (size_t i = 0; i < rows_shown(page, ranks->traffic.count); i++)
        add_traffic(&table, &ranks->traffic.items[i]);
    table_print(page->out,
                words("Collectives%s (means; the transfer begins when the last rank arrives)",
                      detail_period_phrase(page->report).text)
                    .text,
                &table, ranks->traffic.count);
    if (ranks->traffic.count && ranks->jobs.count == 1 && ranks->jobs.items->missing.count)
        print_line(page->out, 2, "Ranks are missing, so a transfer may include waiting for them.");
    if (ranks->unmatched)
        print_line(page->out, 2,
                   "%s beyond the limit are left out; --from and --to choose a period",
                   counted(ranks->unmatched, "call", "calls").text);
}

static int64_t exposed_in(const report_overlap *overlap) {
    return overlap->communication_ns - overlap->overlap_ns;
}

static void add_overlap(text_table *table, const char *prefix, const report_overlap *overlap) {
    const report_process *process = overlap->process;
    phrase name = words("%s", prefix);
    if (process && process->rank != UNKNOWN)
        add_words(&name, "rank %s", count_text(process->rank).text);
    else if (process)
        add_words(&name, "%s", process_phrase(process).text);
    table_row *row = table_add(table, 0, name.text);
    SET_CELLS(row, duration_text(overlap->compute_ns), duration_text(overlap->communication_ns),
              share_text((double)overlap->overlap_ns / (double)overlap->communication_ns),
              duration_text(exposed_in(overlap)),
              share_text((double)exposed_in(overlap) / (double)overlap->span_ns));
    table_remark(row, overlap->exact ? "" : "some kernels came too far out of order to be counted");
}

static void add_overlaps_briefly(text_table *table, const report_ranks *ranks) {
    const report_overlap *least = ranks->overlaps.items, *most = least;
    report_overlap mean = {.exact = true};
    int64_t count = (int64_t)ranks->overlaps.count;
    LIST_EACH(each, ranks->overlaps) {
        least = exposed_in(each) < exposed_in(least) ? each : least;
        most = exposed_in(each) > exposed_in(most) ? each : most;
        mean.compute_ns += each->compute_ns / count;
        mean.communication_ns += each->communication_ns / count;
        mean.overlap_ns += each->overlap_ns / count;
        mean.span_ns += each->span_ns / count;
        mean.exact &= each->exact;
    }
    add_overlap(table, words("mean of %s", count_text(count).text).text, &mean);
    add_overlap(table, "least exposed: ", least);
    add_overlap(table, "most exposed: ", most);
}

void print_communication(const text_page *page) {
    const report_ranks *ranks = &page->report->ranks;
    print_traffic(page);
    text_table table = {
        .headers = {"GPU of", "compute", "communication", "overlapped", "exposed", "of span"}};
    if (ranks->overlaps.count > FEW_OVERLAPS)
        add_overlaps_briefly(&table, ranks);
    else
        LIST_EACH(each, ranks->overlaps)
            add_overlap(&table, "", each);
    table_print(page->out, "Overlap (exposed: communication while no other kernel ran)", &table,
                table.rows.count);
}

void print_clocks(const text_page *page) {
    const placement *placed = &page->report->placed;
    int64_t aligned = 0, error = 0;
    LIST_EACH(clock, placed->clocks) {
        aligned += clock->aligned;
        error = larger(error, clock->error_ns);
    }
    int64_t others = (int64_t)placed->clocks.count - aligned;
    if (aligned)
        print_line(page->out, 2,
                   "the clocks of %s are aligned by their collectives, each to within %s",
                   counted(aligned, "host", "hosts").text, duration_text(error).text);
    if (others && placed->clocks.count > 1)
        print_line(page->out, 2,
                   "%s placed by wall time alone: the error is that of the hosts' time service, "
                   "and is unknown here",
                   counted(others, "clock is", "clocks are").text);
}
