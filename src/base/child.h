/* Work in a child process, which may die or exec. It answers through a pipe. */
#pragma once
#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

typedef struct {
    pid_t pid;
    FILE *answer;
} child_process;

/* Timers and faults end the child, whatever this process does with signals, and leave no core. */
typedef void child_work(const void *context, int answer);

/* On failure sets errno. */
bool child_start(child_process *child, child_work *work, const void *context);

/* Stops reading, and waits for its end. Gives its status, as waitpid does. */
int child_finish(child_process *child);
