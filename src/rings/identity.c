#include "rings/identity.h"

#include "base/clock.h"
#include "base/kernel_file.h"
#include "base/memory.h"
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { KERNEL_FLAG_EXITING = 4, KERNEL_FLAG_NO_EXEC = 0x40 };
enum { PARENT_FIELD = 4, FLAGS_FIELD = 9, BIRTH_FIELD = 22, EXIT_STATUS_FIELD = 52 };

/* In a pid namespace without a /proc of its own, a pid names some other process there. */
static bool read_process_file(int pid, const char *name, char *text, size_t size) {
    char self[16] = "", folder[32];
    snprintf(folder, sizeof folder, "/proc/%d", pid);
    return readlink("/proc/self", self, sizeof self - 1) > 0 &&
           strtol(self, NULL, 10) == getpid() && kernel_file_read(folder, name, text, size);
}

bool process_status_of(int pid, process_status *status) {
    char line[1024];
    /* The second field is a name in brackets, which may hold anything. */
    char *field = read_process_file(pid, "stat", line, sizeof line) ? strrchr(line, ')') : NULL;
    if (!field)
        return false;
    *status = (process_status){0};
    uint64_t flags = 0;
    for (int number = 3; (field = strchr(field, ' ')); number++) {
        uint64_t value = strtoull(++field, NULL, 10);
        if (number == 3)
            status->state = *field;
        else if (number == PARENT_FIELD)
            status->parent = (int)value;
        else if (number == FLAGS_FIELD)
            flags = value;
        else if (number == BIRTH_FIELD)
            status->birth = value;
        else if (number == EXIT_STATUS_FIELD)
            status->exit_status = (int)value;
    }
    status->exiting = flags & KERNEL_FLAG_EXITING;
    status->only_forked = flags & KERNEL_FLAG_NO_EXEC;
    return true;
}

uint64_t own_pid_namespace(void) {
    struct stat info;
    return stat("/proc/self/ns/pid", &info) == 0 ? info.st_ino : 0;
}

static const char *script_in(const char *const *arguments) {
    for (; *arguments; arguments++) {
        const char *ending = strrchr(*arguments, '.');
        if (ending && (!strcmp(ending, ".py") || !strcmp(ending, ".sh")) &&
            !strpbrk(*arguments, "= :@?"))
            return basename(*arguments);
    }
    return NULL;
}

process_identity process_identify(int pid, const char *const *argv) {
    process_status status = {0};
    process_status_of(pid, &status);
    process_identity identity = {.pid = pid,
                                 .launch = launch_identify(),
                                 .pid_namespace = own_pid_namespace(),
                                 .birth = status.birth,
                                 .started = now_ns()};
    const char *script = argv[0] ? script_in(argv + 1) : NULL;
    /* A program that sets its title puts its arguments in the first. */
    char program[256];
    snprintf(program, sizeof program, "%s", argv[0] ? argv[0] : "");
    if (access(program, F_OK) != 0)
        program[strcspn(program, " ")] = '\0';
    snprintf(identity.command, sizeof identity.command, "%.60s%s%.60s", basename(program),
             script ? " " : "", script ? script : "");
    return identity;
}

process_identity process_identify_running(int pid) {
    char line[2048] = "";
    if (pid == getpid())
        kernel_file_read("/proc/self", "cmdline", line, sizeof line);
    else
        read_process_file(pid, "cmdline", line, sizeof line);
    const char *argv[8] = {0};
    size_t count = 0;
    for (size_t at = 0; at < sizeof line && line[at] && count + 1 < COUNT_OF(argv);
         at += strlen(line + at) + 1)
        argv[count++] = line + at;
    return process_identify(pid, argv);
}
