#include "output/diff/diff.h"
#include "base/progress.h"
#include "base/text.h"
#include "cli/catch_up.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "output/destination.h"
#include <getopt.h>

enum { OPTION_JSON, OPTION_LIMIT, OPTION_FROM, OPTION_TO, OPTION_OUTPUT, OPTION_TOP, OPTION_COUNT };
enum { DEFAULT_TOP = 10 };

static const option_spec options[OPTION_COUNT + 1] = {
    [OPTION_JSON] = {"json", 0, NULL, "write JSON, with every row"},
    [OPTION_LIMIT] = {"fail-above", 0, "P",
                      "exit with 1 if B is slower by about P or more, such as 5%"},
    [OPTION_FROM] = {"from", 0, "T", "compare only from this long after each start, such as 30s"},
    [OPTION_TO] = {"to", 0, "T", "compare only until this long after each start"},
    [OPTION_OUTPUT] = {"output", 'o', "FILE", "write to FILE instead of standard output"},
    [OPTION_TOP] = {"top", 0, "N", "rows in each list of the text (default 10)"},
};

static const command_spec command = {
    .usage = "diff A B [--json] [--fail-above P] [--from T] [--to T] [-o FILE] [--top N]",
    .about = "Says what is slower or faster in tape B than in tape A, beyond noise.",
    .options = options,
};

typedef struct {
    diff_page page;
    int64_t from, to;
    double limit;
    bool json;
    const char *output;
} settings;

static bool take_option(settings *wanted, const option_spec *option, failure *why) {
    switch (option - options) {
    case OPTION_JSON:
        wanted->json = true;
        return true;
    case OPTION_LIMIT:
        return parse_percent(optarg, &wanted->limit, why);
    case OPTION_FROM:
        return parse_duration(optarg, &wanted->from, why);
    case OPTION_TO:
        return parse_duration(optarg, &wanted->to, why);
    case OPTION_TOP:
        return parse_top(optarg, &wanted->page.top, why);
    default:
        return parse_output(optarg, &wanted->output, why);
    }
}

static bool write_diff(settings *wanted, failure *why) {
    destination out;
    if (!destination_open(&out, wanted->output, why))
        return false;
    wanted->page.out = out.file;
    (wanted->json ? diff_write_json : diff_write_text)(&wanted->page);
    return destination_close(&out, why);
}

/* A limit that could not be checked is not passed. */
static int status_of(const settings *wanted) {
    const tape_diff *diff = wanted->page.diff;
    if (isnan(wanted->limit) || diff->verdict < DIFF_REGRESSION)
        return EXIT_DONE;
    if (wanted->json || wanted->output)
        say("%s", diff_verdict_sentence(diff).text);
    return EXIT_FAILED;
}

static int compare(settings *wanted) {
    failure why;
    report_request requests[RUNS];
    for (int run = 0; run < RUNS; run++) {
        catch_up(&wanted->page.tapes[run], 1);
        requests[run] = (report_request){&wanted->page.tapes[run], 1, wanted->from, wanted->to};
    }
    if (destination_check(wanted->output, &why))
        wanted->page.diff = diff_build(requests, wanted->limit, &why);
    int status = wanted->page.diff && write_diff(wanted, &why) ? status_of(wanted)
                                                               : command_error("%s", why.text);
    diff_free(wanted->page.diff);
    return status;
}

int command_diff(int argc, char **argv) {
    settings wanted = {.page.top = DEFAULT_TOP, .to = INT64_MAX, .limit = NAN};
    failure why;
    for (const option_spec *option; (option = next_option(&command, argc, argv));)
        if (!take_option(&wanted, option, &why))
            return usage_error(&command, "--%s: %s", option->name, why.text);
    if (argc - optind != RUNS)
        return usage_error(&command, "name two tapes: the earlier run, then the one to judge");
    if (wanted.from >= wanted.to)
        return usage_error(&command, "--to must be later than --from");
    progress_allow();
    wanted.page.tapes[RUN_A] = argv[optind];
    wanted.page.tapes[RUN_B] = argv[optind + 1];
    return compare(&wanted);
}
