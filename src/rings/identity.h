/* Who a process is, read from /proc. */
#pragma once
#include "rings/channel.h"
#include <stdbool.h>

typedef struct {
    char state;                /* as ps shows it */
    bool exiting, only_forked; /* and has not called exec */
    int parent;
    uint64_t birth;
    int exit_status; /* of a zombie, as wait() gives it */
} process_status;

bool process_status_of(int pid, process_status *status);
uint64_t own_pid_namespace(void);

/* Of this process or of its child; `argv` ends in NULL. Arguments may hold secrets, so the command
 * keeps only the program's name and that of its script. */
process_identity process_identify(int pid, const char *const *argv);
process_identity process_identify_running(int pid);
