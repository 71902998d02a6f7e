#include "rings/session.h"

#include "base/hash.h"
#include <fcntl.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

bool session_path(const char *tape, const char *share, bool in_tape, char path[PATH_MAX]) {
    const char *dash = *share ? "-" : "";
    if (in_tape)
        return snprintf(path, PATH_MAX, "%s/rings%s%.*s", tape, dash, SHARE_BYTES, share) <
               PATH_MAX;
    /* By identity, not by name: a moved tape keeps its rings, and a copy does not take them. */
    struct statx folder = {0};
    if (statx(AT_FDCWD, tape, 0, STATX_INO | STATX_BTIME | STATX_UID, &folder) != 0)
        return false;
    uint64_t identity[] = {folder.stx_dev_major, folder.stx_dev_minor, folder.stx_ino,
                           folder.stx_btime.tv_sec, folder.stx_btime.tv_nsec};
    snprintf(path, PATH_MAX, SHARED_MEMORY "/" SESSION_PREFIX "%u-%016" PRIx64 "%s%.*s",
             folder.stx_uid, hash_bytes(identity, sizeof identity), dash, SHARE_BYTES, share);
    return true;
}

bool session_is_in_shared_memory(const char *path) {
    static const char prefix[] = SHARED_MEMORY "/" SESSION_PREFIX;
    return !strncmp(path, prefix, strlen(prefix)) && !strchr(path + strlen(prefix), '/');
}

static bool mark_path(const char *tape, const char *share, char path[PATH_MAX]) {
    return snprintf(path, PATH_MAX, "%s/closed%s%.*s", tape, *share ? "-" : "", SHARE_BYTES,
                    share) < PATH_MAX;
}

void session_close_for_good(const session *opened, const char *tape, const char *share) {
    char path[PATH_MAX];
    if (mark_path(tape, share, path))
        mknod(path, S_IFREG | 0600, 0);
    atomic_store(&opened->shared->closed, true);
}

bool session_was_closed(const char *tape, const char *share) {
    char path[PATH_MAX];
    return mark_path(tape, share, path) && access(path, F_OK) == 0;
}

/* A folder that was cleared and restored has links. One in a tape may be anyone's work. */
static int open_in(const session *opened, const char *file, int flags) {
    char path[PATH_MAX + NAME_MAX];
    snprintf(path, sizeof path, "%s/%s", opened->path, file);
    flags |= session_is_in_shared_memory(opened->path) ? 0 : O_NOFOLLOW;
    return open(path, flags | O_CLOEXEC | O_NONBLOCK);
}

bool session_open_at(session *opened, const char *path) {
    struct stat info;
    opened->shared = NULL;
    if (lstat(path, &info) != 0 || !S_ISDIR(info.st_mode) || info.st_uid != geteuid())
        return false;
    snprintf(opened->path, sizeof opened->path, "%s", path);
    int file = open_in(opened, CONTROL_FILE, O_RDWR);
    if (file < 0)
        return false;
    void *mapped = fstat(file, &info) == 0 && info.st_size == sizeof(control)
                       ? mmap(NULL, sizeof(control), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                       : MAP_FAILED;
    close(file);
    if (mapped == MAP_FAILED)
        return false;
    opened->shared = mapped;
    if (opened->shared->layout != SESSION_LAYOUT)
        session_close(opened);
    return opened->shared;
}

bool session_open(session *opened, const char *tape, const char *share) {
    char path[PATH_MAX];
    return (session_path(tape, share, false, path) && session_open_at(opened, path)) ||
           (session_path(tape, share, true, path) && session_open_at(opened, path));
}

void session_close(session *opened) {
    if (opened->shared)
        munmap(opened->shared, sizeof(control));
    opened->shared = NULL;
}

int session_open_file(const session *opened, const char *file) {
    return open_in(opened, file, O_RDONLY);
}

int session_lock(const session *opened, const char *file, int operation) {
    int descriptor = session_open_file(opened, file);
    if (descriptor >= 0 && flock(descriptor, operation) != 0) {
        close(descriptor);
        return -1;
    }
    return descriptor;
}

bool session_has_recorder(const session *opened) {
    int file = session_open_file(opened, CONTROL_FILE);
    if (file < 0)
        return false;
    bool held = flock(file, LOCK_SH | LOCK_NB) != 0;
    flock(file, LOCK_UN); /* a fork in another thread may have copied the descriptor */
    close(file);
    return held;
}

void session_ask_for_window(control *shared, int64_t until) {
    int64_t asked = atomic_load(&shared->deep_until);
    while (asked < until && !atomic_compare_exchange_weak(&shared->deep_until, &asked, until))
        continue;
}

void session_ring(control *shared) {
    atomic_fetch_add(&shared->doorbell, 1);
    syscall(SYS_futex, &shared->doorbell, FUTEX_WAKE, 1, NULL, NULL, 0);
}

void session_await_ring(control *shared, uint32_t last_heard, int64_t timeout) {
    struct timespec limit = to_timespec(timeout);
    syscall(SYS_futex, &shared->doorbell, FUTEX_WAIT, last_heard, &limit, NULL, 0);
}

bool session_flush(const session *opened) {
    control *shared = opened->shared;
    uint32_t ticket = atomic_fetch_add(&shared->flushes_asked, 1) + 1;
    session_ring(shared);
    int64_t deadline = now_ns() + STALL_TIMEOUT;
    for (bool alive = true; (int32_t)(atomic_load(&shared->flushes_done) - ticket) < 0;) {
        if (!alive || now_ns() > deadline)
            return false;
        sleep_ns(MILLISECOND / 2);
        alive = session_has_recorder(opened);
    }
    return true;
}
