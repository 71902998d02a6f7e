#include "base/clock.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/tapes.h"
#include "tape/folder.h"
#include "tape/window.h"
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static int64_t duration = 30 * SECOND;
static const char *output;

static const option_spec options[] = {
    {"last", 'l', "TIME", "how much to keep (default: 30s)", .duration = &duration},
    {"output", 'o', "OUT", "the new tape (default: TAPE/snapshots/DATE-TIME.tape)",
     .named = &output},
    {0},
};

static const command_spec command = {
    .usage = "snapshot TAPE [--last 30s] [-o OUT]",
    .about = "Copies the end of a running or ended recording to a new tape, and prints its path.",
    .options = options,
};

static bool cannot_create(const char *path, failure *why) {
    return fail(why, "cannot create %s: %s; -o names another place", path, strerror(errno));
}

/* Making the folder claims its name, so snapshots of the same second get one each. */
static bool make_default_target(const char *tape, char *path, size_t size, failure *why) {
    char date[32];
    time_t now = time(NULL);
    strftime(date, sizeof date, "%Y%m%d-%H%M%S", localtime_r(&now, &(struct tm){0}));
    snprintf(path, size, "%s/snapshots", tape);
    if (mkdir(path, 0700) != 0 && errno != EEXIST)
        return cannot_create(path, why);
    snprintf(path, size, "%s/snapshots/%s.tape", tape, date);
    for (int number = 2; mkdir(path, 0700) != 0; number++) {
        if (errno != EEXIST)
            return cannot_create(path, why);
        snprintf(path, size, "%s/snapshots/%s-%d.tape", tape, date, number);
    }
    return true;
}

int command_snapshot(int argc, char **argv) {
    parse_options(&command, argc, argv);
    if (optind + 1 != argc)
        return usage_error(&command, "name one tape");
    if (!duration)
        return usage_error(&command, "--last must be longer than zero");

    const char *tape = argv[optind];
    char path[PATH_MAX + 64];
    failure why;
    if (!tape_check(tape, &why) || (!output && !make_default_target(tape, path, sizeof path, &why)))
        return command_error("%s", why.text);
    const char *target = output ? output : path;
    catch_up(&tape, 1);
    if (!tape_copy_last(tape, target, duration, 0, &why))
        return command_error("%s", why.text);
    puts(target);
    return EXIT_DONE;
}
