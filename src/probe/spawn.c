#include "probe/spawn.h"

#include "base/thread.h"
#include <dlfcn.h>
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_ARGUMENTS = 16, STACK_BYTES = 256 << 10 };

const char *probe_library_path(void) {
    static char path[PATH_MAX];
    Dl_info library;
    if (!path[0] && dladdr(&probe, &library) && !realpath(library.dli_fname, path))
        path[0] = '\0';
    return path;
}

/* Beside the library in a build folder, or where the installation put it. */
static bool find_program(char *path, size_t size) {
    const char *library = probe_library_path();
    int folder = (int)(basename(library) - library);
    snprintf(path, size, "%.*sgputape", folder, library);
    if (access(path, X_OK) != 0)
        snprintf(path, size, "%.*s" GPUTAPE_LIB_TO_BIN "/gputape", folder, library);
    return access(path, X_OK) == 0;
}

typedef struct {
    char **argv;
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
} launch;

/* Runs in a process that shares our memory while our thread is suspended. */
static int go_between(void *argument) {
    launch *program = argument;
    signal(SIGCHLD, SIG_DFL);
    pid_t child = 0;
    int status = 0;
    if (posix_spawn(&child, program->argv[0], &program->files, &program->attributes, program->argv,
                    environ) != 0 ||
        waitpid(child, &status, 0) != child)
        return 1;
    return status != 0;
}

/* A child that has no exit signal sends no SIGCHLD, and wait() does not see it. Since exec would
 * give it one, that child only goes between us and the program. */
static bool run_unseen(launch *program) {
    char *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED)
        return false;
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int status = 1;
    pid_t child = clone(go_between, stack + STACK_BYTES, CLONE_VM | CLONE_VFORK, program);
    if (child > 0)
        waitpid(child, &status, __WCLONE);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    munmap(stack, STACK_BYTES);
    return status == 0;
}

bool spawn_gputape(const char *const *arguments, int captured, char *said, size_t size) {
    char path[PATH_MAX + 64];
    int output = find_program(path, sizeof path) ? memfd_create("gputape", MFD_CLOEXEC) : -1;
    if (output < 0) {
        snprintf(said, size, "cannot run %.900s: %s", path, strerror(errno));
        return false;
    }
    char *argv[MAX_ARGUMENTS + 2] = {path};
    for (int i = 0; i < MAX_ARGUMENTS && arguments[i]; i++)
        argv[i + 1] = (char *)arguments[i];
    launch program = {.argv = argv};
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&program.attributes);
    posix_spawnattr_setsigmask(&program.attributes, &none);
    posix_spawnattr_setflags(&program.attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&program.files);
    posix_spawn_file_actions_adddup2(&program.files, output, captured);
    bool succeeded = run_unseen(&program);
    posix_spawn_file_actions_destroy(&program.files);
    posix_spawnattr_destroy(&program.attributes);

    ssize_t length = pread(output, said, size - 1, 0);
    close(output);
    said[length > 0 ? length - (said[length - 1] == '\n') : 0] = '\0';
    if (!succeeded && !said[0])
        snprintf(said, size, "%.900s failed without saying why", path);
    return succeeded;
}

bool spawn_thread(void *(*run)(void *), void *argument, const char *name) {
    pthread_t thread;
    bool started = thread_start(&thread, run, argument) == 0;
    if (started) {
        pthread_setname_np(thread, name);
        pthread_detach(thread);
    }
    return started;
}
