/* The recorder's process. `gputape run` and the probe start it; users need not. */
#include "recorder/recorder.h"
#include "analysis/kernel_names.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/restarts.h"
#include "recorder/orphans.h"
#include "recorder/request_conflicts.h"
#include "recorder/session_folder.h"
#include "recorder/sharing.h"
#include "rings/identity.h"
#include "rings/roll_call.h"
#include "tape/folder.h"
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define START_PATIENCE (5 * SECOND)

static struct {
    size_t pid;
    const char *lines, *share;
    bool recover;
} wanted = {.lines = "", .share = ""};

static const option_spec options[] = {
    {"for", 'p', "PID", "make a session for this process, print its tape, and go to the background",
     .count = &wanted.pid},
    {"options", 'O', "LINES", "its recording options, one on each line", .text = &wanted.lines},
    {"share", 's', "NAME", "which recording it is, of those that share the tape",
     .text = &wanted.share},
    {"recover", 'r', NULL, "only bring the tape up to date", .flag = &wanted.recover},
    {0},
};

static const command_spec command = {
    .usage = "recorder [--for PID [--options LINES] | --recover] [--share NAME] [TAPE]",
    .about = "Drains the rings of a tape's session. With --for and no TAPE, makes a new tape.",
    .options = options,
};

static char *readable_name(const char *linked) {
    kernel_names names = {0};
    kernel_names_add(&names, linked);
    kernel_names_finish(&names);
    char *readable = copy_text(kernel_names_get(&names, linked)->short_name);
    kernel_names_free(&names);
    return readable;
}

/* A scheduler signals every process of a job, and the recorder must see the job out. */
static void stand_apart(void) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_NAME, "gputape");
    dup2(open("/dev/null", O_RDWR), STDOUT_FILENO);
    closefrom(STDERR_FILENO + 1);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) /* three for each process of the job */
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

/* stdin is from roll_call_listen. */
static int serve(const char *tape, const char *share) {
    stand_apart();
    failure why;
    bool served = recorder_run((recorder_config){tape, share, readable_name, STDIN_FILENO}, &why);
    /* Not exit: a monitor's thread may be stuck in a driver. */
    _exit(served ? EXIT_DONE : command_error("%s", why.text));
}

/* Replaces a recorder that dies, as `gputape run` does where there is one. */
static void keep_recorder(const char *tape, const char *share) {
    setsid();
    stand_apart();
    int roll_call = roll_call_listen(tape, share);
    dup2(roll_call >= 0 ? roll_call : STDOUT_FILENO, STDIN_FILENO);
    prctl(PR_SET_NAME, "gputape keeper");
    restart_log restarts = {0};
    int status = 0;
    do {
        restarts.started = now_ns();
        pid_t recorder = fork();
        if (recorder == 0)
            serve(tape, share);
        dup2(STDOUT_FILENO, STDERR_FILENO); /* a daemon must not keep the caller's pipe open */
        if (recorder < 0 || waitpid(recorder, &status, 0) < 0)
            break;
    } while (status && restart_is_worthwhile(&restarts));
    _exit(EXIT_DONE);
}

/* The probe reads our stdout: a line with the share and then the tape, or else what went wrong. */
static int answer(bool succeeded, const char *text) {
    puts(text);
    return succeeded ? EXIT_DONE : EXIT_FAILED;
}

static int start_for(int pid, const char *lines, const char *tape, const char *share) {
    request asked = request_default();
    process_identity root = process_identify_running(pid);
    session joined;
    failure why;
    snprintf(asked.chosen.share, sizeof asked.chosen.share, "%s", share);
    if (!request_parse(&asked, lines, &why) ||
        !(tape ? tape_check(tape, &why) : claim_requested_tape(&asked, &why)))
        return answer(false, why.text);
    if (tape) { /* a latecomer's session shows nothing of what the options did before */
        asked.chosen.given = 0;
    } else {
        warn_of_idle_options(&asked.chosen);
        clear_orphaned_sessions();
    }
    if (tape && !recorder_await_session(tape, share))
        return answer(fail(&why, "the rings of %s are out of this process's reach", tape),
                      why.text);
    tape = tape ? tape : asked.output;
    share = asked.chosen.share;
    if (!session_open(&joined, tape, share) &&
        !session_create(&joined, tape, &asked.chosen, &root, &why))
        return answer(false, why.text);
    pid_t daemon = session_has_recorder(&joined) ? 1 : fork();
    if (daemon == 0)
        keep_recorder(tape, share);
    if (daemon < 0)
        return answer(fail(&why, "cannot start the recorder: %s", strerror(errno)), why.text);
    for (int64_t start = now_ns();
         !atomic_load(&joined.shared->had_recorder) && now_ns() - start < START_PATIENCE;)
        sleep_ns(MILLISECOND / 4);
    session_close(&joined);
    puts(share);
    return answer(true, tape);
}

int command_recorder(int argc, char **argv) {
    parse_options(&command, argc, argv);
    const char *tape = argv[optind], *share = wanted.share;
    if (wanted.pid)
        return start_for((int)wanted.pid, wanted.lines, tape, share);
    if (!tape)
        return usage_error(&command, "name a tape");
    failure why;
    if (!wanted.recover)
        return serve(tape, share);
    recorder_await_session(tape, share);
    return recorder_catch_up_share(tape, share, &why) ? EXIT_DONE : answer(false, why.text);
}
