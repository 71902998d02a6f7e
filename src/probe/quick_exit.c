#include "probe/quick_exit.h"

#include "base/clock.h"
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PATIENCE (50 * MILLISECOND)

enum { RUNNING, ENDING, MAY_END };
static _Atomic uint32_t stage;
static _Atomic pid_t waiting_process; /* a child of vfork shares this memory */
static void (*original)(int status);

static void await_change(uint32_t from, int64_t duration) {
    struct timespec timeout = to_timespec(duration);
    syscall(SYS_futex, &stage, FUTEX_WAIT_PRIVATE, from, &timeout);
}

static void set_stage(uint32_t next) {
    stage = next;
    syscall(SYS_futex, &stage, FUTEX_WAKE_PRIVATE, INT32_MAX);
}

/* As safe in a signal handler as _exit itself. */
static void on_exit_now(int status) {
    if (waiting_process == getpid()) {
        set_stage(ENDING);
        await_change(ENDING, PATIENCE);
    }
    original(status);
}

redirection quick_exit_redirection(void) {
    original = _exit;
    return (redirection){original, on_exit_now};
}

bool quick_exit_sleep(int64_t duration) {
    uint32_t before = stage;
    if (before != ENDING)
        await_change(before, duration);
    return stage == ENDING;
}

void quick_exit_allow(void) {
    set_stage(MAY_END);
}

void quick_exit_set_needed(bool needed) {
    waiting_process = needed ? getpid() : 0;
}
