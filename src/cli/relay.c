#include "cli/relay.h"

#include "base/clock.h"
#include "base/memory.h"
#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* Time for a sender that goes through processes one by one to reach the witness. */
#define WITNESS_PATIENCE (20 * MILLISECOND)
/* Without an answer the job may get the signal twice, so this outlasts a busy machine. */
enum { ANSWER_TIMEOUT_MS = 10000 };

static void bear_witness(int socket, const char *job_words) {
    /* `pkill -f` must find the witness exactly when it finds the job. */
    if ((uintptr_t)job_words > (uintptr_t)program_invocation_name)
        memset(program_invocation_name, ' ', job_words - program_invocation_name);
    prctl(PR_SET_NAME, "signal witness");
    dup2(socket, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    for (int number = 0; read(STDIN_FILENO, &number, sizeof number) == sizeof number;) {
        sigset_t asked;
        sigemptyset(&asked);
        sigaddset(&asked, number);
        struct timespec patience = to_timespec(WITNESS_PATIENCE);
        char got = sigtimedwait(&asked, NULL, &patience) == number;
        if (write(STDIN_FILENO, &got, 1) != 1)
            break;
    }
    _exit(0);
}

void relay_start(signal_relay *relay, char *const *command_line) {
    static const int our_own[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGPIPE, SIGXFSZ};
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

static bool went_to_whole_group(const signal_relay *relay, int number) {
    char got = false;
    if (relay->witness > 0)
        kill(relay->witness, SIGCONT);
    return send(relay->socket, &number, sizeof number, MSG_NOSIGNAL) == sizeof number &&
           poll(&(struct pollfd){.fd = relay->socket, .events = POLLIN}, 1, ANSWER_TIMEOUT_MS) >
               0 &&
           read(relay->socket, &got, 1) == 1 && got;
}

static bool take_pending(int number) {
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    return sigtimedwait(&one, NULL, &(struct timespec){0}) == number;
}

void relay_until_child_changes(signal_relay *relay, pid_t job) {
    for (int number; (number = sigwaitinfo(&relay->relayed, NULL)) != SIGCHLD;) {
        if (number < 0)
            continue;
        bool to_group = went_to_whole_group(relay, number);
        if (!to_group || getpgid(job) != getpgrp()) {
            kill(job, number);
            continue;
        }
        /* `timeout` signals us and then our group, which is one signal to the job. If instead the
         * group has had another, the witness must not keep that for a later question. */
        while (take_pending(number) && went_to_whole_group(relay, number))
            continue;
    }
}
