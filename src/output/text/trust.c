/* What is missing from the tape, and what recording cost. */
#include "output/ranks/words.h"

static phrase what_was_lost(tape_report *report) {
    int64_t counts[] = {report->dropped_events, (int64_t)report->damage.count,
                        report->untimed - report->untimed_pending - report->measured_launches};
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
    if (report->untimed > report->untimed_pending)
        print_line(
            page->out, 2, "%s no GPU timing, so the totals lack that time",
            counted(report->untimed - report->untimed_pending, "kernel has", "kernels have").text);
    if (report->untimed_pending)
        print_line(page->out, 2, "%s no GPU timing yet",
                   counted(report->untimed_pending, "kernel has", "kernels have").text);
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
        "another profiler had the GPU's tracing", "the recorder was dead or stalled"};
    LIST_EACH(gap, page->report->gaps) {
        phrase line =
            words("%s for %s (%s between %s and %s)", meanings[gap->reason],
                  duration_text(gap->total_ns).text, counted(gap->count, "gap", "gaps").text,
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
    if (report->totals_left_out)
        print_line(page->out, 2, "those totals cannot be cut to the window, so they are left out");
    LIST_EACH(device, page->report->devices)
        if (!device->exact)
            print_line(
                page->out, 2,
                "the busy time of %s is an estimate: work overlapped a period kept only coarsely",
                device_phrase(device).text);
}

static void print_cost(const text_page *page) {
    static const char *const parts[REPORT_COST_PARTS] = {"added to the job's threads, estimated",
                                                         "CPU time of the probe's thread",
                                                         "CPU time of the recorder"};
    for (int part = 0; part < REPORT_COST_PARTS; part++) {
        const report_cost *cost = &page->report->cost[part];
        if (cost->ns == UNKNOWN)
            continue;
        phrase line = words("cost: %s", duration_text(cost->ns).text);
        if (isfinite(cost->share))
            add_words(&line, ", %s of the run", share_text(cost->share).text);
        print_line(page->out, 2, "%s (%s)", line.text, parts[part]);
    }
}

void print_trust(const text_page *page) {
    print_heading(page->out, "Can I trust this?");
    if (!*what_was_lost(page->report).text)
        print_line(page->out, 2, "nothing was lost");
    print_losses(page);
    print_remarks(page);
    print_gaps(page);
    print_detail(page);
    print_clocks(page);
    print_cost(page);
}
