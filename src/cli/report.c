#include "cli/report.h"

#include "base/progress.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/catch_up.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "output/destination.h"
#include "output/report_output.h"
#include <getopt.h>

enum {
    OPTION_JSON,
    OPTION_FROM,
    OPTION_TO,
    OPTION_OUTPUT,
    OPTION_TOP,
    OPTION_SUMMARY,
    OPTION_KERNEL,
    OPTION_SOURCE,
    OPTION_STEPS_OF,
    OPTION_COUNT
};

static const option_spec options[OPTION_COUNT + 1] = {
    [OPTION_JSON] = {"json", 0, NULL, "write JSON, with every row"},
    [OPTION_FROM] = {"from", 0, "T", "count only from this long after the start, such as 30s"},
    [OPTION_TO] = {"to", 0, "T", "count only until this long after the start"},
    [OPTION_OUTPUT] = {"output", 'o', "FILE", "write to FILE instead of standard output"},
    [OPTION_TOP] = {"top", 0, "N", "rows in each list of the text (default 20)"},
    [OPTION_SUMMARY] = {"summary", 0, NULL, "only the totals, with no findings: faster"},
    [OPTION_KERNEL] = {"kernel", 0, "NAME", "only this kernel, with its source and disassembly"},
    [OPTION_SOURCE] = {"source", 0, "DIR", "look for the source of kernels under this folder"},
    [OPTION_STEPS_OF] = {"steps-of", 0, "WHO", "follow the steps of rank=N or of pid=N"},
};

static const command_spec command = {
    .usage = "report TAPE... [--json] [--from T] [--to T] [-o FILE] [--top N] [--summary]\n"
             "       [--kernel NAME] [--source DIR] [--steps-of WHO]",
    .about = "Says how a recorded job ended and where its time went.",
    .options = options,
};

typedef struct {
    report_request request;
    bool json, summary;
    const char *output, *kernel;
    size_t top;
    step_choice steps_of;
} settings;

static const settings DEFAULTS = {.request.to = INT64_MAX, .top = REPORT_DEFAULT_TOP};

/* Whoever asks why a job hangs should not wait for the pass over its events. */
static bool write_verdict_early(const settings *wanted, tape_report *report) {
    if (wanted->json || wanted->output || wanted->kernel || !report->ranks.verdicts.count)
        return false;
    report_write_text_head(report, wanted->top, stdout);
    fflush(stdout);
    return true;
}

static int write_report(const settings *wanted) {
    failure why;
    catch_up(wanted->request.tapes, wanted->request.tape_count);
    tape_report *report =
        destination_check(wanted->output, &why) ? report_build(&wanted->request, &why) : NULL;
    bool has_head = report && write_verdict_early(wanted, report);
    destination out;
    bool good = report && !wanted->kernel && report_choose_steps(report, wanted->steps_of, &why) &&
                (wanted->summary || report_explain(report, &why)) &&
                destination_open(&out, wanted->output, &why);
    if (report && wanted->kernel) {
        good = write_kernel_report(report, wanted->kernel, wanted->json, wanted->output, &why);
    } else if (good) {
        if (wanted->json)
            report_write_json(report, out.file);
        else if (has_head)
            report_write_text_rest(report, wanted->top, out.file);
        else
            report_write_text(report, wanted->top, out.file);
        good = destination_close(&out, &why);
    }
    report_free(report);
    return good ? EXIT_DONE : command_error("%s", why.text);
}

int print_report(const char *tape) {
    settings wanted = DEFAULTS;
    wanted.request.tapes = &tape;
    wanted.request.tape_count = 1;
    return write_report(&wanted);
}

static bool take_option(settings *wanted, const option_spec *option, failure *why) {
    switch (option - options) {
    case OPTION_JSON:
        wanted->json = true;
        return true;
    case OPTION_SUMMARY:
        wanted->summary = true;
        return true;
    case OPTION_KERNEL:
        wanted->kernel = optarg;
        return *optarg || fail(why, "the name is empty");
    case OPTION_SOURCE:
        return source_files_are_under(optarg, why);
    case OPTION_STEPS_OF:
        return step_choice_parse(optarg, &wanted->steps_of, why);
    case OPTION_FROM:
        return parse_duration(optarg, &wanted->request.from, why);
    case OPTION_TO:
        return parse_duration(optarg, &wanted->request.to, why);
    case OPTION_TOP:
        return parse_top(optarg, &wanted->top, why);
    default:
        return parse_output(optarg, &wanted->output, why);
    }
}

int command_report(int argc, char **argv) {
    settings wanted = DEFAULTS;
    failure why;
    for (const option_spec *option; (option = next_option(&command, argc, argv));)
        if (!take_option(&wanted, option, &why))
            return usage_error(&command, "--%s: %s", option->name, why.text);
    if (optind == argc)
        return usage_error(&command, "name a tape to report on");
    if (wanted.request.from >= wanted.request.to)
        return usage_error(&command, "--to must be later than --from");
    if (wanted.steps_of.given && (wanted.summary || wanted.kernel))
        return usage_error(&command,
                           "--summary and --kernel follow no steps: leave out --steps-of");
    progress_allow();
    wanted.request.tapes = (const char *const *)argv + optind;
    wanted.request.tape_count = (size_t)(argc - optind);
    return write_report(&wanted);
}
