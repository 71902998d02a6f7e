#include "recorder/strays.h"

#include "base/kernel_file.h"
#include "recorder/accounts.h"
#include "recorder/descendants.h"
#include "rings/identity.h"
#include <string.h>
#include <sys/param.h>

#define LONGEST_PERIOD (5 * SECOND)

static bool file_mentions(int pid, const char *name, int separator, const char *text) {
    char folder[32], *entry = NULL;
    snprintf(folder, sizeof folder, "/proc/%d", pid);
    FILE *file = kernel_file_open(folder, name);
    bool found = false;
    for (size_t size = 0; file && !found && getdelim(&entry, &size, separator, file) > 0;)
        found = strstr(entry, text);
    free(entry);
    if (file)
        fclose(file);
    return found;
}

static bool maps(int pid, const char *file) {
    return file_mentions(pid, "maps", '\n', file);
}

static bool has_channel(const recorder *rec, int pid) {
    LIST_EACH(job, rec->processes)
        if ((*job)->token && (*job)->identity.pid == pid)
            return true;
    return false;
}

/* A forked child has its parent's mappings, but not its GPU. */
static bool is_stray(const recorder *rec, int pid) {
    process_status status;
    return !has_channel(rec, pid) && process_status_of(pid, &status) && !status.only_forked &&
           !file_mentions(pid, "environ", '\0', TAPE_VARIABLE "=") &&
           (maps(pid, "/dev/nvidia-uvm") || maps(pid, "/dev/kfd")) && !maps(pid, CHANNEL_SUFFIX);
}

void strays_check(recorder *rec, const process_state *root) {
    if (rec->now < rec->next_stray_check || root->pidfd < 0 || rec->chosen.backend == BACKEND_NONE)
        return;
    rec->next_stray_check = rec->now + MIN((rec->now - rec->clock.began.ns) / 2, LONGEST_PERIOD);
    int pids[MAX_DESCENDANTS];
    for (size_t i = 0, count = list_descendants(root->identity.pid, pids); i < count; i++) {
        if (map_get(&rec->strays, pids[i]) || !is_stray(rec, pids[i]))
            continue;
        map_put(&rec->strays, pids[i], true);
        emit_note(
            rec, NULL,
            "process %d (%s) uses a GPU but is not recorded: it was started without " TAPE_VARIABLE
            " and the other variables that gputape sets",
            pids[i], process_identify_running(pids[i]).command);
        account_for_absent(rec, "they were started without gputape's variables", 1);
    }
}
