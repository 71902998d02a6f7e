#include "output/view/view.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/http.h"
#include "cli/options.h"
#include "cli/tapes.h"
#include "cli/view_server.h"
#include "output/destination.h"
#include "output/ranks/words.h"

#define DEFAULT_FILE_BYTES (INT64_C(20) << 20)
/* Browsers refuse a text of 512 MiB. */
#define MAX_FILE_BYTES (INT64_C(256) << 20)
enum { FILE_BYTES_A_PIECE = 16 };

static struct {
    report_request request;
    const char *output; /* empty: serve */
    const char *port;
    int64_t max_bytes;
} wanted = {WHOLE_PERIOD, .output = ""};

static bool take_max_size(const char *value, failure *why) {
    return parse_size(value, &wanted.max_bytes, why) &&
           ((wanted.max_bytes > 0 && wanted.max_bytes <= MAX_FILE_BYTES) ||
            fail(why, "it must be above 0 and at most %s", format_size(MAX_FILE_BYTES).text));
}

static bool take_port(const char *value, failure *why) {
    wanted.port = value;
    return (!strchr(value, ':') && parse_listen_address(value, &(listen_address){0}, why)) ||
           fail(why, "'%s' is not a port number", value);
}

static const option_spec options[] = {
    {"output", 'o', "FILE", "write one HTML file instead of starting a server",
     .output = &wanted.output},
    PERIOD_OPTIONS(wanted.request),
    {"max-size", 0, "SIZE", "of the file; beyond it detail is coarse (20M)", .take = take_max_size},
    {"port", 0, "PORT", "of the server, on 127.0.0.1 (default: any free one)", .take = take_port},
    {"source", 0, "DIR", "look for the source of kernels under this folder",
     .take = source_files_are_under},
    {0},
};

static const command_spec command = {
    .usage = "view TAPE... [-o page.html] [--from T] [--to T] [--max-size SIZE] [--port PORT]\n"
             "       [--source DIR]",
    .about = "Shows tapes in a browser: findings, a timeline, tables and a flame graph.",
    .options = options,
};

static bool write_page(tape_view *view, tape_report *report, failure *why) {
    view_begin(view, report);
    bool good = report_explain(report, why);
    while (good && view->line->next_overview)
        good = timeline_advance(view->line, why);
    destination out;
    view_file_detail detail;
    if (!good || !destination_open(&out, wanted.output, why))
        return false;
    if (!view_write_file(view, report, wanted.max_bytes, out.file, &detail, why)) {
        destination_abandon(&out);
        return false;
    }
    good = destination_close(&out, why);
    if (good && !detail.complete)
        say("to fit in %s, events within %s of each other are merged in most of the timeline; "
            "for all detail narrow it with --from and --to, or leave out -o",
            format_size(wanted.max_bytes).text, format_duration(detail.bin_ns).text);
    return good;
}

static bool write_file(failure *why) {
    tape_report *report =
        destination_check(wanted.output, why) ? report_build(&wanted.request, why) : NULL;
    if (!report)
        return false;
    say_job_cautions(report);
    tape_view *view = view_new(
        &wanted.request, (size_t)larger(OVERVIEW_PIECES, wanted.max_bytes / FILE_BYTES_A_PIECE));
    bool good = write_page(view, report, why);
    view_free(view);
    report_free(report);
    return good;
}

int command_view(int argc, char **argv) {
    parse_options(&command, argc, argv);
    name_tapes(&command, &wanted.request, argv + optind, argc - optind);
    bool serves = wanted.output && !*wanted.output;
    if (serves ? wanted.max_bytes != 0 : wanted.port != NULL)
        return usage_error(&command, "--max-size goes with -o, and --port without it");
    wanted.max_bytes = wanted.max_bytes ? wanted.max_bytes : DEFAULT_FILE_BYTES;
    progress_allow();
    catch_up(wanted.request.tapes, wanted.request.tape_count);
    failure why;
    bool good = serves ? view_serve(&wanted.request, wanted.port ? wanted.port : "0", &why)
                       : write_file(&why);
    return good ? EXIT_DONE : command_error("%s", why.text);
}
