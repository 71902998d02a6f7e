#include "base/clock.h"
#include "output/bounds.h"
#include "output/memory.h"
#include "output/ranks/words.h"
#include "output/report_output.h"
#include "output/samples.h"
#include "output/text/sections.h"

void print_more(const text_page *page, int indent, size_t count) {
    if (count > page->top)
        print_rows_left_out(page->out, indent, count - page->top);
}

static phrase start_phrase(const tape_report *report) {
    if (report->show_uptime)
        return words(", starting at an uptime of %.3f s", (double)report->start_uptime_ns / SECOND);
    time_t seconds = report->start_epoch_ns / SECOND;
    struct tm date;
    phrase result = {""};
    if (report->start_epoch_ns != UNKNOWN && localtime_r(&seconds, &date))
        strftime(result.text, sizeof result.text, ", starting %Y-%m-%d %H:%M:%S %Z", &date);
    return result;
}

static void print_period(const text_page *page) {
    const tape_report *report = page->report;
    print_line(page->out, 0, "Recorded for %s%s.", duration_text(report->length_ns).text,
               start_phrase(report).text);
    if (report->from > report->length_ns)
        print_line(page->out, 0, "Nothing was recorded from %s on.",
                   duration_text(report->from).text);
    else if (report->from || report->to < report->length_ns)
        print_line(page->out, 0, "The figures cover only %s to %s of it.",
                   duration_text(report->from).text, duration_text(report->to).text);
    if (has_gap(report, TAPE_GAP_PAUSED)) /* an imported trace has no readings */
        print_line(page->out, 0, "%s, --duration or a capture range left out.",
                   report->metrics.count ? "Only readings cover the time that --warmup"
                                         : "Nothing covers the time that a profiler's schedule");
    if (report->has_estimates && !report->budget_mode)
        print_line(page->out, 0, "GPU times between detail windows are estimates; ~ marks them.");
    if (!report->budget_mode)
        return;
    phrase kernels = {""};
    if (isfinite(report->traced_kernel_share))
        kernels = words(", %s of the kernels", share_text(report->traced_kernel_share).text);
    print_line(page->out, 0,
               "Budget mode traced %s of the time%s; ~ marks estimates for the whole run.",
               share_text(report->traced_time_share).text, kernels.text);
}

void report_write_text_head(tape_report *report, size_t top, FILE *out) {
    text_page page = {report, top, out};
    print_loss_warning(&page);
    print_period(&page);
    print_job(&page);
}

void report_write_text_rest(tape_report *report, size_t top, FILE *out) {
    text_page page = {report, top, out};
    if (!has_bad_ending(report))
        print_findings(&page);
    print_endings(&page);
    if (has_bad_ending(report))
        print_findings(&page);
    print_steps(&page);
    print_communication(&page);
    print_gpu_work(&page);
    print_bounds(&page);
    print_samples(&page);
    print_pipelines(&page);
    print_scopes(&page);
    print_memory(&page);
    print_energy(&page);
    print_system(&page);
    print_trust(&page);
}

void report_write_text(tape_report *report, size_t top, FILE *out) {
    report_write_text_head(report, top, out);
    report_write_text_rest(report, top, out);
}
