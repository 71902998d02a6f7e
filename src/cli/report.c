#include "cli/report.h"

#include "analysis/detail.h"
#include "base/progress.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/tapes.h"
#include "output/destination.h"
#include "output/kernel_detail.h"
#include "output/report_output.h"

static struct {
    report_request request;
    bool json, summary;
    const char *output, *kernel;
    size_t top;
    step_choice steps_of;
} wanted = {WHOLE_PERIOD, .top = REPORT_DEFAULT_TOP};

static bool take_steps_of(const char *who, failure *why) {
    return step_choice_parse(who, &wanted.steps_of, why);
}

static const option_spec options[] = {
    {"json", 0, NULL, "write JSON, with every row", .flag = &wanted.json},
    PERIOD_OPTIONS(wanted.request),
    {"output", 'o', "FILE", "write to FILE instead of standard output", .output = &wanted.output},
    {"top", 0, "N", "rows in each list of the text (default 20)", .count = &wanted.top},
    {"summary", 0, NULL, "only the totals, with no findings: faster", .flag = &wanted.summary},
    {"kernel", 0, "NAME", "only this kernel, with its source and disassembly",
     .named = &wanted.kernel},
    {"source", 0, "DIR", "look for the source of kernels under this folder",
     .take = source_files_are_under},
    {"steps-of", 0, "WHO", "follow the steps of rank=N or of pid=N", .take = take_steps_of},
    {0},
};

static const command_spec command = {
    .usage = "report TAPE... [--json] [--from T] [--to T] [-o FILE] [--top N] [--summary]\n"
             "       [--kernel NAME] [--source DIR] [--steps-of WHO]",
    .about = "Says how a recorded job ended and where its time went.",
    .options = options,
};

static bool write_kernel(tape_report *report, failure *why) {
    kernel_detail detail;
    destination out;
    bool good = kernel_detail_find(report, wanted.kernel, &detail, why) &&
                detail_run(report, (const detail_consumer *[]){&bounds_consumer, NULL}, why) &&
                destination_open(&out, wanted.output, why);
    if (good) {
        (wanted.json ? kernel_detail_write_json : kernel_detail_write_text)(report, &detail,
                                                                            out.file);
        good = destination_close(&out, why);
    }
    kernel_detail_free(&detail);
    return good;
}

/* Whoever asks why a job hangs should not wait for the pass over its events. */
static bool write_verdict_early(tape_report *report) {
    if (wanted.json || wanted.output || !report->ranks.verdicts.count)
        return false;
    report_write_text_head(report, wanted.top, stdout);
    fflush(stdout);
    return true;
}

static bool write_all(tape_report *report, failure *why) {
    bool has_head = write_verdict_early(report);
    destination out;
    if (!report_choose_steps(report, wanted.steps_of, why) ||
        !(wanted.summary || report_explain(report, why)) ||
        !destination_open(&out, wanted.output, why))
        return false;
    if (wanted.json)
        report_write_json(report, out.file);
    else
        (has_head ? report_write_text_rest : report_write_text)(report, wanted.top, out.file);
    return destination_close(&out, why);
}

static int write_report(const report_request *request) {
    failure why;
    catch_up(request->tapes, request->tape_count);
    tape_report *report =
        destination_check(wanted.output, &why) ? report_build(request, &why) : NULL;
    bool good = report && (wanted.kernel ? write_kernel : write_all)(report, &why);
    report_free(report);
    return good ? EXIT_DONE : command_error("%s", why.text);
}

int print_report(const char *tape) {
    return write_report(&(report_request){&tape, 1, .to = INT64_MAX});
}

int command_report(int argc, char **argv) {
    parse_options(&command, argc, argv);
    name_tapes(&command, &wanted.request, argv + optind, argc - optind);
    if (wanted.steps_of.given && (wanted.summary || wanted.kernel))
        return usage_error(&command,
                           "--summary and --kernel follow no steps: leave out --steps-of");
    progress_allow();
    return write_report(&wanted.request);
}
