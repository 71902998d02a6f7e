#include "base/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void become_mortal(void) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGALRM, SIG_DFL);
    signal(SIGPROF, SIG_DFL);
    signal(SIGSEGV, SIG_DFL);
    prctl(PR_SET_DUMPABLE, 0);
}

bool child_start(child_process *child, child_work *work, const void *context) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return false;
    child->answer = fdopen(ends[0], "r");
    child->pid = child->answer ? fork() : -1;
    if (child->pid == 0) {
        close(ends[0]);
        become_mortal();
        work(context, ends[1]);
        _exit(0);
    }
    int error = errno;
    close(ends[1]);
    if (child->pid < 0)
        child->answer ? fclose(child->answer) : close(ends[0]);
    errno = error;
    return child->pid > 0;
}

int child_finish(child_process *child) {
    fclose(child->answer);
    int status = 0;
    waitpid(child->pid, &status, 0);
    return status;
}
