/* Passes signals on to the job, each exactly once, and stops and dies as the job does.
 *
 * A signal sent to the whole process group (Ctrl-C, timeout, a scheduler) reaches the job by
 * itself, and a second SIGINT would break its clean-up. Nothing in a signal says how it was
 * addressed, so a witness process in the group is asked whether it got the signal too. */
#pragma once
#include <signal.h>

typedef struct {
    sigset_t relayed, original_mask;
    struct sigaction original_child_action;
    pid_t witness;
    int socket;
} signal_relay;

void relay_start(signal_relay *relay, char *const *command_line);
void relay_stop(signal_relay *relay);

/* In the job's process before exec: it inherits signals as it would have without gputape. */
void relay_restore_signals(const signal_relay *relay);

void relay_until_child_changes(signal_relay *relay, pid_t job);

/* A shell ends its loop at Ctrl-C only if its child died of the signal. Returns in a container's
 * first process, which cannot. */
void relay_die_of(int number);
