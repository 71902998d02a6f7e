#include "output/export/export.h"

#include "base/paths.h"
#include "base/progress.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/tapes.h"
#include "output/destination.h"
#include "recorder/recorder.h"

#define FORMAT_ROW(name, endings) {#name, endings, export_##name},
#define FORMAT_WORD(name, endings) " " #name
#define FORMAT_WORDS EXPORT_FORMATS(FORMAT_WORD)

static const struct {
    const char *name, *endings;
    export_writer *write;
} formats[] = {EXPORT_FORMATS(FORMAT_ROW)};

static export_request wanted = {WHOLE_PERIOD, .recover = recorder_catch_up};

static bool take_format(const char *name, failure *why) {
    wanted.write = NULL;
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcmp(name, formats[i].name) == 0)
            wanted.write = formats[i].write;
    return wanted.write || fail(why, "'%s' is not one of" FORMAT_WORDS, name);
}

static bool take_kinds(const char *list, failure *why) {
    return select_kinds(&wanted.selection, list, why);
}

static bool take_ranks(const char *list, failure *why) {
    return select_numbers(&wanted.selection.ranks, list, why);
}

static bool take_pids(const char *list, failure *why) {
    return select_numbers(&wanted.selection.pids, list, why);
}

static const option_spec options[] = {
    {"format", 'f', "FORMAT", "one of" FORMAT_WORDS, .take = take_format},
    {"output", 'o', "OUT", "write to OUT, not standard output; .gz compresses",
     .output = &wanted.output},
    PERIOD_OPTIONS(wanted.tapes),
    {"only", 0, "LIST", "only device, scope or system events, or kinds such as kernel",
     .take = take_kinds},
    {"rank", 0, "LIST", "only these ranks, such as 0,4-7", .take = take_ranks},
    {"pid", 0, "LIST", "only these processes", .take = take_pids},
    {"follow", 0, NULL, "go on until the recording ends (ndjson and csv)", .flag = &wanted.follow},
    {0},
};

static const command_spec command = {
    .usage = "export TAPE... [--format FORMAT] [-o OUT] [--from T] [--to T] [OPTIONS]",
    .about = "Writes tapes in the format of another tool. The ending of OUT can name the format:\n"
             "  -o job.pftrace    a timeline for ui.perfetto.dev\n"
             "  -o job.json.gz    a Chrome trace as torch.profiler writes it\n"
             "  -f chrome -o DIR/ the same with a file a rank, for Holistic Trace Analysis\n"
             "  -o job.pprof      GPU and CPU time by scope and kernel, for pprof\n"
             "  -o job.ndjson     a line an event; also job.csv",
    .options = options,
};

static export_writer *format_implied_by(const char *output) {
    for (size_t i = 0; output && i < COUNT_OF(formats); i++) {
        for (const char *at = formats[i].endings; *at; at += strspn(at, " ")) {
            int length = (int)strcspn(at, " ");
            char plain[32], packed[32];
            snprintf(plain, sizeof plain, "%.*s", length, at);
            snprintf(packed, sizeof packed, "%.*s.gz", length, at);
            if (has_suffix(output, plain) || has_suffix(output, packed))
                return formats[i].write;
            at += length;
        }
    }
    return NULL;
}

int command_export(int argc, char **argv) {
    parse_options(&command, argc, argv);
    name_tapes(&command, &wanted.tapes, argv + optind, argc - optind);
    if (!wanted.write && !(wanted.write = format_implied_by(wanted.output)))
        return usage_error(&command, "choose a --format of" FORMAT_WORDS);
    if (wanted.follow && wanted.write != export_ndjson && wanted.write != export_csv)
        return usage_error(&command, "--follow works with ndjson and csv");
    if (wanted.follow && (wanted.tapes.tape_count > 1 || wanted.tapes.to != INT64_MAX))
        return usage_error(&command, "--follow takes one tape, and no --to");
    if (!wanted.follow) {
        progress_allow();
        catch_up(wanted.tapes.tapes, wanted.tapes.tape_count);
    }
    failure why;
    bool good = destination_check(wanted.output, &why) && export_tapes(&wanted, &why);
    return good ? EXIT_DONE : command_error("%s", why.text);
}
