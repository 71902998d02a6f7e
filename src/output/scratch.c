#include "output/scratch.h"

#include "base/memory.h"
#include "base/paths.h"
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static const int FATAL_SIGNALS[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};

static struct {
    char path[PATH_MAX];
    bool made, owns_parent;
    atomic_int caught;
    sem_t woken;
    pthread_t janitor;
    pthread_mutex_t removal;
    bool held;
    struct sigaction before[COUNT_OF(FATAL_SIGNALS)];
} scratch = {.removal = PTHREAD_MUTEX_INITIALIZER};

static void on_signal(int number) {
    scratch.caught = number;
    sem_post(&scratch.woken);
}

static void *clean_up(void *unused) {
    while (sem_wait(&scratch.woken) && errno == EINTR)
        continue;
    pthread_mutex_lock(&scratch.removal);
    if (scratch.made)
        remove_tree(scratch.path);
    if (scratch.owns_parent)
        rmdir(dirname(scratch.path));
    for (size_t i = 0; i < COUNT_OF(FATAL_SIGNALS); i++)
        sigaction(FATAL_SIGNALS[i], &scratch.before[i], NULL);
    if (scratch.caught)
        raise(scratch.caught);
    pthread_mutex_unlock(&scratch.removal);
    return unused;
}

const char *scratch_make(const char *parent, bool owns_parent, failure *why) {
    snprintf(scratch.path, sizeof scratch.path, "%s/" SCRATCH_PREFIX "XXXXXX", parent);
    scratch.owns_parent = owns_parent;
    sem_init(&scratch.woken, 0, 0);
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < COUNT_OF(FATAL_SIGNALS); i++) {
        sigaction(FATAL_SIGNALS[i], NULL, &scratch.before[i]);
        if (scratch.before[i].sa_handler != SIG_IGN)
            sigaction(FATAL_SIGNALS[i], &action, NULL);
    }
    scratch.made = mkdtemp(scratch.path);
    if (scratch.made && !(errno = pthread_create(&scratch.janitor, NULL, clean_up, NULL)))
        return scratch.path;
    fail(why, "cannot write in %s: %m", parent);
    sem_post(&scratch.woken);
    return clean_up(NULL);
}

void scratch_hold_signals(void) {
    pthread_mutex_lock(&scratch.removal);
    scratch.held = true;
}

void scratch_remove(void) {
    if (scratch.held)
        pthread_mutex_unlock(&scratch.removal);
    scratch.held = false;
    sem_post(&scratch.woken);
    pthread_join(scratch.janitor, NULL);
}
