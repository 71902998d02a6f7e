#include "output/top.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/top_screen.h"
#include "recorder/recorder.h"
#include "recorder/running.h"
#include <errno.h>
#include <unistd.h>

#define SHORTEST_PERIOD (100 * MILLISECOND)
#define LONGEST_PERIOD (86400 * SECOND)
#define MONITOR_SILENCE (5 * SECOND)

static struct {
    bool once;
    int64_t interval, window;
} wanted = {.interval = SECOND, .window = 5 * SECOND};

static const option_spec options[] = {
    {"once", 0, NULL, "print one frame and end", .flag = &wanted.once},
    {"interval", 0, "TIME", "between frames (1s)", .duration = &wanted.interval},
    {"last", 'l', "TIME", "the period that rates and shares cover (5s)",
     .duration = &wanted.window},
    {0},
};

static const command_spec command = {
    .usage = "top [TAPE] [--once] [--interval 1s] [--last 5s]",
    .about = "Shows a recording live, until it ends. Without TAPE: your only running one.",
    .options = options,
};

typedef struct {
    char tape[PATH_MAX];
    recent_report recent;
    top_status status;
    failure stall;
} top_view;

/* `gputape monitor` has no session, but writes every second. */
static bool is_being_written(const recent_report *recent) {
    int64_t now = now_ns();
    LIST_EACH(process, recent->report->processes)
        if (process->end == TAPE_RUNNING)
            return recent->last_event <= now && recent->last_event > now - MONITOR_SILENCE;
    return false;
}

static bool refresh(top_view *view, failure *why) {
    bool current = recorder_catch_up(view->tape, &view->stall);
    bool has_session = tape_has_session(view->tape); /* first, so that its end is read too */
    report_free(view->recent.report);
    view->recent = recent_build(view->tape, wanted.window, why);
    if (!view->recent.report)
        return false;
    view->status = (top_status){view->tape, has_session || is_being_written(&view->recent),
                                current ? NULL : view->stall.text};
    return true;
}

static bool draw(const top_view *view, const top_screen *screen, failure *why) {
    char *frame = NULL;
    size_t size = 0;
    FILE *out = open_text(&frame, &size);
    top_write(view->recent.report, view->status, screen_shape(screen), out);
    bool drawn = (fclose(out) == 0 && screen_draw(screen, frame)) ||
                 fail(why, "cannot write to standard output: %s", strerror(errno));
    free(frame);
    return drawn;
}

/* Until the recording ends or the user quits. */
static bool follow(top_view *view, top_screen *screen, failure *why) {
    while (view->status.running) {
        int64_t deadline = now_ns() + wanted.interval;
        screen_event event = SCREEN_REDRAW;
        while (event == SCREEN_REDRAW) {
            if (!draw(view, screen, why))
                return false;
            event = screen_wait(screen, deadline);
        }
        if (event == SCREEN_QUIT)
            return true;
        if (!refresh(view, why))
            return false;
        if (!screen->full)
            putchar('\n');
    }
    return true;
}

static bool wants_full_screen(const top_view *view) {
    const char *terminal = getenv("TERM");
    return !wanted.once && view->status.running && isatty(STDOUT_FILENO) && terminal &&
           strcmp(terminal, "dumb") != 0;
}

static bool show(top_view *view, failure *why) {
    if (!refresh(view, why))
        return false;
    top_screen screen;
    screen_open(&screen, wants_full_screen(view));
    bool good = wanted.once || follow(view, &screen, why);
    screen_close(&screen);
    /* The last frame stays in the terminal. */
    return good && (wanted.once || !view->status.running ? draw(view, &screen, why) : true);
}

static int find_only_recording(top_view *view) {
    running_recordings found = find_running_recordings();
    int status = found.count == 1 ? EXIT_DONE : EXIT_FAILED;
    if (found.count == 1)
        memcpy(view->tape, found.items->tape, sizeof view->tape);
    else if (!found.count)
        say("found no running recording of yours; name a tape, as you must for gputape monitor "
            "and --rings-in-tape");
    else
        say("%zu of your recordings are running; name one:", found.count);
    for (size_t i = 0; found.count > 1 && i < found.count; i++)
        say("  %s  (pid %d, %s)", found.items[i].tape, found.items[i].pid, found.items[i].name);
    LIST_FREE(found);
    return status;
}

int command_top(int argc, char **argv) {
    parse_options(&command, argc, argv);
    if (smaller(wanted.interval, wanted.window) < SHORTEST_PERIOD ||
        larger(wanted.interval, wanted.window) > LONGEST_PERIOD)
        return usage_error(&command, "--interval and --last: give 100ms to 24h");
    top_view view = {0};
    failure why;
    if (optind + 1 < argc)
        return usage_error(&command, "name one tape at most");
    if (optind < argc && !realpath(argv[optind], view.tape))
        return command_error("cannot open the tape %s: %s", argv[optind], strerror(errno));
    if (optind == argc && find_only_recording(&view) != EXIT_DONE)
        return EXIT_FAILED;
    bool good = show(&view, &why);
    report_free(view.recent.report);
    return good ? EXIT_DONE : command_error("%s", why.text);
}
