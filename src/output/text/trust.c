/* What is missing from the tape, and what recording cost. */
#include "output/ranks/words.h"

static phrase what_was_lost(tape_report *report) {
    int64_t counts[] = {report->dropped_events, (int64_t)report->damage.count,
                        lost_timings(report) - report->measured_launches};
    static const char *const nouns[][2] = {{"dropped event", "dropped events"},
                                           {"damaged file", "damaged files"},
                                           {"untimed kernel", "untimed kernels"}};
    phrase result = {""};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (counts[i] > 0)
            add_words(&result, "%s%s", *result.text ? ", " : "",
                      counted(counts[i], nouns[i][0], nouns[i][1]).text);
    if (!*result.text && report->losses.count)
        result = words("an unknown number of events");
    LIST_EACH(gap, report->gaps)
        if (gap->reason == TAPE_GAP_RECORDER || gap->reason == TAPE_GAP_PROFILER)
            add_words(&result, "%sa gap of %s", *result.text ? ", " : "",
                      duration_text(gap->total_ns).text);
    if (report->totals_left_out)
        add_words(&result, "%sthe part of the window that has only totals",
                  *result.text ? ", " : "");
    return result;
}

void print_loss_warning(const text_page *page) {
    phrase lost = what_was_lost(page->report);
    if (*lost.text)
        print_line(page->out, 0, "Some data was lost: %s. See \"Can I trust this?\"", lost.text);
}

static void print_losses(const text_page *page) {
    const tape_report *report = page->report;
    for (size_t i = 0; i < rows_shown(page, report->losses.count); i++) {
        const report_loss *loss = &report->losses.items[i];
        phrase line = words("lost %s %s", loss->count ? count_text(loss->count).text : "some",
                            fitted(loss->what ? loss->what : "events", 40).text);
        if (loss->process)
            add_words(&line, " of %s", process_phrase(loss->process).text);
        print_line(page->out, 2, "%s between %s and %s: %s", line.text,
                   duration_text(loss->from).text, duration_text(loss->to).text,
                   fitted(loss->cause, 300).text);
    }
    print_more(page, 2, report->losses.count);
    for (size_t i = 0; i < rows_shown(page, report->damage.count); i++)
        print_line(page->out, 2, "damaged: %s: %s", fitted(report->damage.items[i].file, 90).text,
                   report->damage.items[i].cause);
    print_more(page, 2, report->damage.count);
    if (lost_timings(report) > 0)
        print_line(page->out, 2, "%s no GPU timing, so the totals lack that time",
                   counted(lost_timings(report), "kernel has", "kernels have").text);
    if (report->untimed_pending)
        print_line(page->out, 2, "%s no GPU timing yet",
                   counted(report->untimed_pending, "kernel has", "kernels have").text);
}

static void print_windows(const text_page *page) {
    const tape_report *report = page->report;
    const report_windows *windows = &report->windows;
    if (!report->has_estimates)
        return;
    phrase traced = words("no detail window traced this period");
    if (windows->count)
        traced = words("%s traced %s of the time",
                       counted(windows->count, "detail window", "detail windows").text,
                       share_text(report->traced_time_share).text);
    if (windows->count && isfinite(report->traced_kernel_share))
        add_words(&traced, " and %s of the kernels", share_text(report->traced_kernel_share).text);
    print_line(page->out, 2, "%s%s",
               report->dropped_events || report->damage.count || report->gaps.count
                   ? ""
                   : "every launch was counted; ",
               traced.text);
    print_line(page->out, 2,
               "other GPU times are estimates (~); --mode full or gputape capture give exact ones");
    if (report->untraced)
        print_line(page->out, 2, "%s no time, traced or estimated; that is no loss",
                   counted(report->untraced, "kernel has", "kernels have").text);
}

static void print_remarks(const text_page *page) {
    const tape_report *report = page->report;
    for (size_t i = 0; i < rows_shown(page, report->misuse.count); i++)
        print_line(page->out, 2, "misuse, %s: %s",
                   counted(report->misuse.items[i].count, "time", "times").text,
                   fitted(report->misuse.items[i].text, 300).text);
    print_more(page, 2, report->misuse.count);
    for (size_t i = 0; i < rows_shown(page, report->notes.count); i++)
        print_line(page->out, 2, "note: %s", fitted(report->notes.items[i].text, 500).text);
    print_more(page, 2, report->notes.count);
}

static void print_gaps(const text_page *page) {
    static const char *const meanings[] = {
        "budget mode did not trace the GPU", "GPU tracing was paused",
        "another profiler had the GPU's tracing", "the recorder was dead or stalled",
        "the job was stopped by a signal"};
    LIST_EACH(gap, page->report->gaps) {
        phrase pieces = words("%s ", counted(gap->count, "gap", "gaps").text);
        phrase line = words("%s for %s (%sbetween %s and %s)", meanings[gap->reason],
                            duration_text(gap->total_ns).text,
                            gap->reason == TAPE_GAP_STOPPED ? "" : pieces.text,
                            duration_text(gap->from).text, duration_text(gap->to).text);
        if (gap->total_ns > gap->to - gap->from)
            add_words(&line, ", summed over processes");
        if (gap->kernels > 0)
            add_words(&line, "; about %s ran meanwhile",
                      counted(gap->kernels, "kernel", "kernels").text);
        print_line(page->out, 2, "%s", line.text);
    }
}

static void print_detail(const text_page *page) {
    const tape_report *report = page->report;
    if (report->summarized)
        print_line(page->out, 2,
                   "detail is kept from %s to %s; the size cap left only totals of the time before",
                   duration_text(report->detail_from).text, duration_text(report->length_ns).text);
    if (report->names_merged)
        print_line(
            page->out, 2,
            "it merged the smallest names into %s; sums and outer scopes include them, and a "
            "row with >= may have some of its count and time there",
            ROW_OTHERS);
    if (report->totals_left_out)
        print_line(page->out, 2, "those totals cannot be cut to the window, so they are left out");
    LIST_EACH(device, page->report->devices)
        if (!device->exact && !device->estimated)
            print_line(
                page->out, 2,
                "the busy time of %s is an estimate: work overlapped a period kept only coarsely",
                device_phrase(device).text);
}

static void print_overhead(const text_page *page) {
    const report_overhead *overhead = &page->report->overhead;
    int64_t all_ns = page->report->cost[TAPE_COST_JOB].ns;
    if (overhead->basis == OVERHEAD_OF_STEP)
        print_line(page->out, 2,
                   "overhead: gputape adds about %s to a steady step, %s of it (estimated)",
                   duration_text(overhead->step_ns).text, share_text(overhead->share).text);
    else if (overhead->basis == OVERHEAD_OF_GPU_WORK)
        print_line(
            page->out, 2,
            "overhead: about %s of the period of GPU work (estimated; no steady steps were found)",
            share_text(overhead->share).text);
    else if (all_ns != UNKNOWN)
        print_line(page->out, 2,
                   "overhead: gputape added about %s to the job's threads (estimated)",
                   duration_text(all_ns).text);
}

static void print_cpu_time(const text_page *page) {
    static const char *const parts[REPORT_COST_PARTS] = {
        [TAPE_COST_PROBE] = "the probe's thread", [TAPE_COST_RECORDER] = "the recorder"};
    for (int part = TAPE_COST_PROBE; part < REPORT_COST_PARTS; part++) {
        const report_cost *cost = &page->report->cost[part];
        if (cost->ns == UNKNOWN)
            continue;
        phrase line = words("CPU time of %s: %s", parts[part], duration_text(cost->ns).text);
        if (isfinite(cost->share))
            add_words(&line, ", %s of one core", share_text(cost->share).text);
        print_line(page->out, 2, "%s", line.text);
    }
}

void print_trust(const text_page *page) {
    print_heading(page->out, "Can I trust this?");
    if (!*what_was_lost(page->report).text)
        print_line(page->out, 2, "nothing was lost");
    print_losses(page);
    print_windows(page);
    print_remarks(page);
    print_gaps(page);
    print_detail(page);
    print_clocks(page);
    print_overhead(page);
    print_cpu_time(page);
}
