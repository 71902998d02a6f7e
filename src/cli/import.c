#include "import/import.h"
#include "base/progress.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/tapes.h"
#include "output/wording.h"

static volatile sig_atomic_t interruption;
static import_request request = {.interrupted = &interruption};

static const option_spec options[] = {
    {"output", 'o', "TAPE", "the new tape", .named = &request.tape},
    {"python-calls", 'p', NULL, "make a scope of every Python call, not only of modules",
     .flag = &request.python_calls},
    {0},
};

static const command_spec command = {
    .usage = "import FILE... -o TAPE",
    .about =
        "Makes one tape of torch.profiler or Chrome traces (JSON, gzip too) or uprofile logs.\n"
        "A folder stands for the .json and .json.gz files in it, such as one for each rank.",
    .options = options,
};

static void note_interruption(int number) {
    interruption = number;
}

/* So that the unfinished tape is removed. */
static void catch_signals(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (signal(numbers[i], SIG_IGN) != SIG_IGN)
            sigaction(
                numbers[i],
                &(struct sigaction){.sa_handler = note_interruption, .sa_flags = SA_RESETHAND},
                NULL);
}

static void describe(const import_result *result, const char *tape) {
    const struct {
        int64_t count;
        const char *one, *many;
    } parts[] = {{result->processes, "process", "processes"},
                 {result->steps, "step", "steps"},
                 {result->kernels, "kernel", "kernels"},
                 {result->transfers, "transfer", "transfers"},
                 {result->collectives, "collective", "collectives"},
                 {result->waits, "wait", "waits"},
                 {result->scopes, "scope", "scopes"},
                 {result->marks, "mark", "marks"},
                 {result->readings, "reading", "readings"}};
    phrase line = {""};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i].count)
            add_words(&line, "%s%s", *line.text ? ", " : "",
                      counted(parts[i].count, parts[i].one, parts[i].many).text);
    say("imported %s: %s", counted(result->files, "file", "files").text, line.text);
    LIST_EACH(remark, result->remarks)
        say("%s", *remark);
    say_how_to_read("see: ", tape);
}

int command_import(int argc, char **argv) {
    parse_options(&command, argc, argv);
    if (optind == argc)
        return usage_error(&command, "name a trace, or a folder of them");
    if (!request.tape)
        return usage_error(&command, "-o names the new tape");
    request.paths = (const char *const *)argv + optind;
    request.path_count = (size_t)(argc - optind);

    catch_signals();
    progress_allow();
    import_result result;
    failure why;
    bool done = import_traces(&request, &result, &why);
    if (done)
        describe(&result, request.tape);
    import_result_free(&result);
    if (!done && interruption)
        raise(interruption);
    return done ? EXIT_DONE : command_error("%s", why.text);
}
