#include "cli/relay.h"

#include "base/clock.h"
#include "base/memory.h"
#include "rings/identity.h"
#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* Time for a sender that goes through processes one by one to reach the witness. */
#define WITNESS_PATIENCE (20 * MILLISECOND)
/* Without an answer the job may get the signal twice, so this outlasts a busy machine. */
#define ANSWER_TIMEOUT (10 * SECOND)
enum { POLL_PERIOD_MS = 25 };

typedef struct {
    int number;    /* answer whether this signal came; or, if 0: */
    pid_t watched; /* wake `run` once this process is no longer stopped */
} witness_task;

static bool has_input(int socket) {
    return poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, POLL_PERIOD_MS) > 0;
}

static bool looks_stopped(pid_t pid) {
    process_status status;
    return process_status_of(pid, &status) && (status.state == 'T' || status.state == 't');
}

static sigset_t only(int number) {
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    return one;
}

/* Gives its sender (0: the kernel, or outside our namespace), or -1 if none came. */
static pid_t take_signal(int number, int64_t timeout) {
    sigset_t one = only(number);
    struct timespec limit = to_timespec(timeout);
    siginfo_t about;
    if (sigtimedwait(&one, &about, &limit) != number)
        return -1;
    return about.si_code == SI_USER ? about.si_pid : 0;
}

static void bear_witness(int socket, const char *job_words) {
    pid_t launcher = getppid();
    /* `pkill -f` must find the witness exactly when it finds the job. */
    if ((uintptr_t)job_words > (uintptr_t)program_invocation_name)
        memset(program_invocation_name, ' ', job_words - program_invocation_name);
    prctl(PR_SET_NAME, "signal witness");
    dup2(socket, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    for (witness_task task; read(STDIN_FILENO, &task, sizeof task) == sizeof task;) {
        while (task.watched && !has_input(STDIN_FILENO))
            if (!looks_stopped(task.watched))
                kill(launcher, SIGCONT);
        if (!task.number)
            continue;
        pid_t sender = take_signal(task.number, WITNESS_PATIENCE);
        char got = sender >= 0 && sender != launcher; /* which signals us only to wake us */
        if (write(STDIN_FILENO, &got, 1) != 1)
            break;
    }
    _exit(0);
}

void relay_start(signal_relay *relay, char *const *command_line) {
    static const int our_own[] = {SIGPIPE, SIGXFSZ};
    sigfillset(&relay->relayed);
    for (size_t i = 0; i < COUNT_OF(our_own); i++)
        sigdelset(&relay->relayed, our_own[i]);
    sigset_t blocked = relay->relayed;
    sigaddset(&blocked, SIGPIPE); /* a closed stderr must not change the exit status */
    sigprocmask(SIG_BLOCK, &blocked, &relay->original_mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &relay->original_child_action);

    int ends[2] = {-1, -1};
    relay->witness = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (relay->witness == 0)
        bear_witness(ends[1], command_line[0]);
    close(ends[1]);
    relay->socket = ends[0];
}

void relay_stop(signal_relay *relay) {
    close(relay->socket);
    if (relay->witness > 0 && kill(relay->witness, SIGKILL) == 0)
        waitpid(relay->witness, NULL, 0);
}

void relay_restore_signals(const signal_relay *relay) {
    sigaction(SIGCHLD, &relay->original_child_action, NULL);
    sigprocmask(SIG_SETMASK, &relay->original_mask, NULL);
}

/* The signal that keeps this child stopped, or 0. */
static int stop_signal_of(pid_t child) {
    siginfo_t change = {0};
    waitid(P_PID, child, &change, WSTOPPED | WNOHANG | WNOWAIT);
    return change.si_pid ? change.si_status : 0;
}

static bool ask_witness(const signal_relay *relay, witness_task task) {
    return relay->witness > 0 &&
           send(relay->socket, &task, sizeof task, MSG_NOSIGNAL) == sizeof task;
}

/* Only if it is stopped: SIGCONT discards a pending SIGTSTP, which may be the question. */
static void wake_witness(const signal_relay *relay) {
    if (stop_signal_of(relay->witness))
        kill(relay->witness, SIGCONT);
}

static bool went_to_whole_group(const signal_relay *relay, int number) {
    if (!ask_witness(relay, (witness_task){.number = number}))
        return false;
    for (int64_t start = now_ns(); now_ns() - start < ANSWER_TIMEOUT;) {
        char got = false;
        wake_witness(relay);
        if (has_input(relay->socket))
            return read(relay->socket, &got, 1) == 1 && got;
    }
    return false;
}

static void raise_with_default_action(int number) {
    sigset_t one = only(number), mask;
    signal(number, SIG_DFL);
    raise(number); /* first, or one that is pending would stop us, and this one again */
    sigprocmask(SIG_UNBLOCK, &one, &mask);
    sigprocmask(SIG_SETMASK, &mask, NULL);
}

static bool is_pending(int number) {
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, number);
}

static bool is_stop(int number) {
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/* A stop and SIGCONT discard each other, in the witness too, which then denies the earlier one. */
static bool is_superseded(int number) {
    if (number == SIGCONT)
        return is_pending(SIGTSTP) || is_pending(SIGTTIN) || is_pending(SIGTTOU);
    return is_stop(number) && is_pending(SIGCONT);
}

/* Our parent must see the job's stop. If the job alone is continued or killed, the witness wakes
 * us, so we stop only where it can watch. */
static void stop_with_job(const signal_relay *relay, pid_t job) {
    int number = stop_signal_of(job);
    if (number && take_signal(number, 0) >= 0) /* or the witness keeps it for a later question */
        went_to_whole_group(relay, number);
    if (!number || is_pending(SIGCONT) || !looks_stopped(job) ||
        !ask_witness(relay, (witness_task){.watched = job}))
        return;
    wake_witness(relay);
    raise_with_default_action(number);
    ask_witness(relay, (witness_task){0});
}

static void pass_on(const signal_relay *relay, pid_t job, int number) {
    if (!went_to_whole_group(relay, number) || getpgid(job) != getpgrp()) {
        if (!is_superseded(number))
            kill(job, number);
        return;
    }
    /* `timeout` signals us and then our group, which is one signal to the job. If instead the
     * group has had another, the witness must not keep that for a later question. */
    while (take_signal(number, 0) >= 0 && went_to_whole_group(relay, number))
        continue;
}

void relay_until_child_changes(signal_relay *relay, pid_t job) {
    siginfo_t about;
    for (int number; (number = sigwaitinfo(&relay->relayed, &about)) != SIGCHLD;) {
        if (number < 0)
            continue;
        if (number != SIGCONT || relay->witness <= 0 || about.si_pid != relay->witness)
            pass_on(relay, job, number);
        if (number == SIGCONT || is_stop(number))
            stop_with_job(relay, job);
    }
    stop_with_job(relay, job);
}

void relay_die_of(int number) {
    /* Our core would overwrite the job's. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    prctl(PR_SET_DUMPABLE, 0);
    raise_with_default_action(number);
}
