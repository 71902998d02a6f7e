#include "output/diff/diff.h"
#include "base/progress.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/tapes.h"
#include "output/destination.h"

enum { DEFAULT_TOP = 10 };

static struct {
    report_request both;
    diff_page page;
    double limit;
    bool json;
    const char *output;
} wanted = {WHOLE_PERIOD, .page.top = DEFAULT_TOP, .limit = NAN};

static const option_spec options[] = {
    {"json", 0, NULL, "write JSON, with every row", .flag = &wanted.json},
    {"fail-above", 0, "P", "exit with 1 if B is slower by about P (5%), with 3 if it may be",
     .percent = &wanted.limit},
    PERIOD_OPTIONS(wanted.both),
    {"output", 'o', "FILE", "write to FILE instead of standard output", .output = &wanted.output},
    {"top", 0, "N", "rows in each list of the text (default 10)", .count = &wanted.page.top},
    {0},
};

static const command_spec command = {
    .usage = "diff A B [--json] [--fail-above P] [--from T] [--to T] [-o FILE] [--top N]",
    .about = "Says what is slower or faster in tape B than in tape A, beyond noise.",
    .options = options,
};

static bool write_diff(failure *why) {
    destination out;
    if (!destination_open(&out, wanted.output, why))
        return false;
    wanted.page.out = out.file;
    (wanted.json ? diff_write_json : diff_write_text)(&wanted.page);
    return destination_close(&out, why);
}

/* A limit that could not be checked is not passed. */
static int status_of_diff(void) {
    const tape_diff *diff = wanted.page.diff;
    if (isnan(wanted.limit) || diff->verdict == DIFF_NO_REGRESSION)
        return EXIT_DONE;
    if (wanted.json || wanted.output)
        say("%s", diff_verdict_sentence(diff).text);
    return diff->verdict == DIFF_UNCLEAR ? EXIT_CANNOT_TELL : EXIT_FAILED;
}

int command_diff(int argc, char **argv) {
    parse_options(&command, argc, argv);
    if (argc - optind != RUNS)
        return usage_error(&command, "name two tapes: the earlier run, then the one to judge");
    name_tapes(&command, &wanted.both, argv + optind, RUNS);
    progress_allow();
    catch_up(wanted.both.tapes, RUNS);
    report_request requests[RUNS];
    for (int run = 0; run < RUNS; run++) {
        wanted.page.tapes[run] = wanted.both.tapes[run];
        requests[run] =
            (report_request){&wanted.both.tapes[run], 1, wanted.both.from, wanted.both.to};
    }
    failure why;
    if (destination_check(wanted.output, &why))
        wanted.page.diff = diff_build(requests, wanted.limit, &why);
    int status =
        wanted.page.diff && write_diff(&why) ? status_of_diff() : command_error("%s", why.text);
    diff_free(wanted.page.diff);
    return status;
}
