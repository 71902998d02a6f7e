#include "cli/run.h"

#include "base/files.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/relay.h"
#include "cli/restarts.h"
#include "cli/tapes.h"
#include "recorder/locate.h"
#include "recorder/orphans.h"
#include "recorder/recorder.h"
#include "recorder/request_conflicts.h"
#include "recorder/session_folder.h"
#include "recorder/sharing.h"
#include "rings/environment.h"
#include "rings/identity.h"
#include "rings/roll_call.h"
#include "tape/folder.h"
#include "tape/shares.h"
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNAL_BASE = 128 };

#define OPTION_ROW(name, letter, placeholder, words) {name, letter, placeholder, .help = words},
static const option_spec options[] = {RECORDING_OPTIONS(OPTION_ROW){0}};

static const command_spec command = {
    .usage = "run [OPTIONS] -- COMMAND [ARGUMENTS...]",
    .about =
        "Records a command and all that it starts. Its input, output, signals and exit status\n"
        "pass through.",
    .options = options,
    .stop_at_operand = true,
};

typedef struct {
    const char *tape, *share;
    session joined;
    signal_relay relay;
    pid_t job, recorder;
    restart_log restarts;
    int roll_call; /* listens before the job starts, and is each recorder's stdin */
} launch;

static void inject_rocm(const settings *chosen, const char *library) {
    char sdk[PATH_MAX];
    if (chosen->backend == BACKEND_AUTO && rocm_is_present() && !rocm_is_alone() &&
        rocm_has_sdk(sdk))
        say("both CUDA and ROCm are here, and only CUDA is recorded; --backend chooses");
    if (!wants_rocm(chosen) || rocm_preload(library))
        return;
#ifdef GPUTAPE_HAVE_ROCPROFILER
    say("no AMD GPU work will be recorded: " ROCM_TOOL_LIBRARY " must lie beside %s, in a folder "
        "whose path has no space or colon",
        library);
#else
    say("BUILT WITHOUT ROCm SUPPORT: no AMD GPU work will be recorded");
#endif
}

/* Gives the job's pid, or -1 with errno as exec left it. */
static pid_t start_job(const launch *run, const request *asked, const char *library, char **argv) {
    int outcome[2], error = 0;
    pid_t job = pipe2(outcome, O_CLOEXEC) == 0 ? fork() : -1;
    if (job < 0)
        return -1;
    if (job == 0) {
        relay_restore_signals(&run->relay);
        environment_pass_on(run->tape, run->share, asked->text, &asked->chosen, library);
        environment_share_with_nsys(argv[0], library);
        inject_rocm(&asked->chosen, library);
        run->joined.shared->root = process_identify(getpid(), (const char *const *)argv);
        execvp(argv[0], argv);
        error = errno;
        _exit(write(outcome[1], &error, sizeof error) < 0);
    }
    close(outcome[1]);
    if (read(outcome[0], &error, sizeof error) > 0)
        waitpid(job, NULL, 0);
    close(outcome[0]);
    errno = error;
    return error ? -1 : job;
}

/* In a session of its own, so that what kills the job's group leaves it to finish the tape. */
static void start_recorder(launch *run) {
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    char *argv[] = {"gputape", "recorder",        "--share", (char *)run->share,
                    "--",      (char *)run->tape, NULL};
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    if (run->roll_call >= 0)
        posix_spawn_file_actions_adddup2(&files, run->roll_call, STDIN_FILENO);
    else
        posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    int error = posix_spawn(&run->recorder, "/proc/self/exe", &files, &attributes, argv, environ);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    run->restarts.started = now_ns();
    if (error) {
        run->recorder = 0;
        say("cannot start the recorder: %s; the job runs on", strerror(error));
    }
}

static void replace_recorder(launch *run, int status) {
    run->recorder = 0;
    if (status == 0)
        return;
    bool again = restart_is_worthwhile(&run->restarts);
    say("the recorder died; the job runs on%s", again ? " with a new one" : " without it");
    if (again)
        start_recorder(run);
}

/* Reaps every child: as a container's first process, we inherit the job's orphans. */
static int wait_for_job(launch *run) {
    int status = 0;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG)) != run->job && child >= 0;) {
        if (!child)
            relay_until_child_changes(&run->relay, run->job);
        else if (child == run->recorder)
            replace_recorder(run, status);
        else if (child == run->relay.witness)
            run->relay.witness = 0;
    }
    return status;
}

/* False if the tape is no longer there. */
static bool finish_tape(launch *run, int status) {
    control *shared = run->joined.shared;
    shared->root_status = status;
    shared->root_ended_at = now_ns();
    atomic_store(&shared->root_ended, true);
    session_ring(shared);
    if (run->recorder) /* a stopped one would keep the tape unfinished, and our stderr open */
        kill(run->recorder, SIGCONT);
    /* A recorder that has only just been started has yet to take the session. */
    while (run->recorder && !atomic_load(&shared->had_recorder) &&
           now_ns() - run->restarts.started < QUICK_DEATH &&
           waitpid(run->recorder, NULL, WNOHANG) == 0)
        sleep_ns(MILLISECOND / 4);
    failure why;
    if (!tape_check(run->tape, &why)) {
        session_flush(&run->joined);
        say("%s was removed or moved while the job ran", run->tape);
        return false;
    }
    recorder_await_session(run->tape, run->share);
    if (!recorder_catch_up_share(run->tape, run->share, &why))
        say("%s", why.text);
    return true;
}

static int refuse(request *asked, bool existed, int status, const char *reason) {
    if (*asked->chosen.share)
        tape_release_share(asked->output, asked->chosen.share);
    else
        discard_new_tape(asked->output, existed);
    asked->output[0] = '\0';
    say("%s", reason);
    return status;
}

static const char *why_not_run(const char *program, int error) {
    if (error != ENOENT)
        return strerror(error);
    if (access(program, F_OK) == 0)
        return strchr(program, '/') ? "its interpreter or loader was not found"
                                    : "command not found; put its interpreter or ./ before it";
    if (strpbrk(program, " ="))
        return "command not found; for a shell's line or VAR=value, use: -- sh -c 'LINE'";
    return "command not found";
}

int record_command(request *asked, char **command_line, int *fatal_signal) {
    char library[PATH_MAX];
    failure why;
    bool existed = access(asked->output, F_OK) == 0;
    if (!find_probe_library(library, &why) || !claim_requested_tape(asked, &why)) {
        asked->output[0] = '\0';
        return command_error("%s", why.text);
    }
    clear_orphaned_sessions();
    launch run = {.tape = asked->output, .share = asked->chosen.share};
    relay_start(&run.relay, command_line);
    int lock = -1;
    if (!session_create_for_launcher(&run.joined, run.tape, &asked->chosen, &lock, &why)) {
        relay_stop(&run.relay);
        return refuse(asked, existed, EXIT_FAILED, why.text);
    }
    run.roll_call = roll_call_listen(run.tape, run.share);
    run.job = start_job(&run, asked, library, command_line);
    int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    if (run.job < 0) {
        fail(&why, "cannot run %s: %s", command_line[0], why_not_run(command_line[0], errno));
        remove_folder(run.joined.path);
        refuse(asked, existed, status, why.text);
    } else {
        start_recorder(&run);
        status = wait_for_job(&run);
        if (!finish_tape(&run, status))
            asked->output[0] = '\0';
        *fatal_signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
        status = *fatal_signal ? EXIT_SIGNAL_BASE + *fatal_signal : WEXITSTATUS(status);
    }
    close(lock);
    file_close(run.roll_call);
    session_close(&run.joined);
    relay_stop(&run.relay);
    return status;
}

int command_run(int argc, char **argv) {
    request asked = request_default();
    failure why;
    for (const option_spec *option; (option = next_option(&command, argc, argv));)
        if (!request_set(&asked, option->name, option->placeholder ? optarg : NULL, &why))
            return usage_error(&command, "%s", why.text);
    if (optind == argc)
        return usage_error(&command, "name a command to record");
    warn_of_idle_options(&asked.chosen);
#ifndef GPUTAPE_HAVE_CUDA
    if (!wants_rocm(&asked.chosen))
        say("BUILT WITHOUT CUDA SUPPORT: no GPU work will be recorded");
#endif
    int fatal_signal = 0, status = record_command(&asked, argv + optind, &fatal_signal);
    if (asked.output[0] && !asked.joined)
        say_how_to_read("recorded; to read it: ", asked.output);
    if (fatal_signal)
        relay_die_of(fatal_signal);
    return status;
}
