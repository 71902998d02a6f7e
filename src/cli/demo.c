#include "base/paths.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/report.h"
#include "cli/run.h"
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const option_spec options[] = {
    {"output", 'o', "TAPE", .help = "the folder to make (default: a temporary one)"},
    {0},
};

static const command_spec command = {
    .usage = "demo [-o TAPE]",
    .about = "Records a small workload, on the GPU if there is one, and prints its report.",
    .options = options,
};

static bool choose_temporary_folder(request *asked, char folder[PATH_MAX], failure *why) {
    const char *parent = temporary_folder(P_tmpdir);
    snprintf(folder, PATH_MAX, "%s/gputape-demo-XXXXXX", parent);
    if (!mkdtemp(folder))
        return fail(why, "cannot make a folder in %s: %s; -o names another place", parent,
                    strerror(errno));
    return request_set(asked, "output", folder, why);
}

static int record_and_report(request *asked) {
    char program[PATH_MAX];
    if (!realpath("/proc/self/exe", program))
        return command_error("cannot find this program: %s", strerror(errno));
    int job_status = record_command(asked, (char *[]){program, "demo_job", NULL}, &(int){0});
    if (!asked->output[0])
        return EXIT_FAILED;
    int status = print_report(asked->output);
    say("the tape is %s; to record your own program: gputape run -- COMMAND", asked->output);
    return job_status ? command_error("the demo's workload failed (status %d)", job_status)
                      : status;
}

int command_demo(int argc, char **argv) {
    request asked = request_default();
    failure why;
    request_parse(&asked, "name=gputape demo\nsample=20ms", &why);
    for (const option_spec *option; (option = next_option(&command, argc, argv));)
        if (!request_set(&asked, option->name, optarg, &why))
            return usage_error(&command, "%s", why.text);
    if (optind != argc)
        return usage_error(&command, "unexpected argument '%s'", argv[optind]);
    char temporary[PATH_MAX] = "";
    int status = asked.output[0] || choose_temporary_folder(&asked, temporary, &why)
                     ? record_and_report(&asked)
                     : command_error("%s", why.text);
    if (!asked.output[0])
        rmdir(temporary);
    return status;
}
