#include "recorder/processes.h"

#include "recorder/session_folder.h"
#include "rings/identity.h"
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The first version of Linux's struct pidfd_info. From 6.15 on it has the exit status. */
typedef struct {
    uint64_t mask, cgroup;
    uint32_t ids[11];
    int32_t exit_status;
} pidfd_facts;
#define PIDFD_GET_FACTS _IOWR(0xFF, 11, pidfd_facts)
enum { FACT_EXIT = 1 << 3 };

/* The kernel counts an OOM kill before its victim has finished dying. */
#define OOM_MEMORY (10 * SECOND)

bool pidfd_has_ended(int pidfd) {
    return pidfd >= 0 && poll(&(struct pollfd){.fd = pidfd, .events = POLLIN}, 1, 0) > 0;
}

static bool is_dead(const process_state *job) {
    return pidfd_has_ended(job->pidfd);
}

bool launcher_is_waiting(const recorder *rec) {
    int lock = session_lock(&rec->joined, LAUNCHER_FILE, LOCK_SH | LOCK_NB);
    if (lock >= 0)
        close(lock);
    return lock < 0 && errno == EWOULDBLOCK;
}

static bool launcher_waits_for(const recorder *rec, const process_state *job) {
    return process_is_root(rec, job) && launcher_is_waiting(rec);
}

static bool launcher_has_status(const recorder *rec, const process_state *job) {
    return process_is_root(rec, job) && atomic_load(&rec->joined.shared->root_ended);
}

/* The recording was ended for all, and this one has not noticed yet. */
static bool is_cut_off(const recorder *rec, const process_state *job) {
    return job->token && atomic_load(&rec->joined.shared->closed) &&
           !view_is_abandoned(&job->view) && !is_dead(job);
}

void process_check(recorder *rec, process_state *job) {
    if (job->gone)
        return;
    if (job->token)
        job->gone = view_is_abandoned(&job->view) || is_dead(job) || is_cut_off(rec, job) ||
                    atomic_load(&job->view.shared->state) == CHANNEL_SHUT_DOWN;
    else
        job->gone = launcher_has_status(rec, job) || is_dead(job) ||
                    (job->pidfd < 0 && !launcher_waits_for(rec, job));
    /* One that was alive a pass ago has only just ended; for a long-dead one, now is far off. */
    if (!job->gone || rec->now - job->seen < SECOND / 4)
        job->seen = MAX(job->seen, rec->now);
}

static bool status_from_kernel(const process_state *job, int *status) {
    process_status zombie;
    if (job->pidfd < 0)
        return false;
    if (process_status_of(job->identity.pid, &zombie) && zombie.state == 'Z' &&
        zombie.birth == job->identity.birth) {
        *status = zombie.exit_status;
        return true;
    }
    pidfd_facts facts = {.mask = FACT_EXIT};
    bool known = ioctl(job->pidfd, PIDFD_GET_FACTS, &facts) == 0 && facts.mask & FACT_EXIT;
    *status = facts.exit_status;
    return known;
}

static bool oom_killer_just_struck(recorder *rec) {
    int64_t kills = read_oom_kills(&rec->cgroup);
    if (rec->oom_kills >= 0 && kills > rec->oom_kills)
        rec->last_oom_kill = rec->now;
    rec->oom_kills = kills;
    return rec->last_oom_kill && rec->now - rec->last_oom_kill < OOM_MEMORY;
}

void processes_follow_oom_kills(recorder *rec) {
    oom_killer_just_struck(rec);
}

static void end_with_status(recorder *rec, int status, tape_life *life) {
    life->end = WIFSIGNALED(status) ? TAPE_SIGNALLED : TAPE_EXITED;
    life->code = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
    life->out_of_memory =
        WIFSIGNALED(status) && life->code == SIGKILL && oom_killer_just_struck(rec);
}

bool process_ending(recorder *rec, process_state *job, tape_life *life) {
    *life = (tape_life){.process = job->process};
    const channel *shared = job->view.shared;
    bool cut_off = is_cut_off(rec, job); /* before its state, which it writes before it lets go */
    channel_state state = shared ? atomic_load(&shared->state) : CHANNEL_OPEN;
    process_status running = {.exiting = true};
    bool alive = job->pidfd >= 0 && !is_dead(job);
    if (alive)
        process_status_of(job->identity.pid, &running);
    bool awaited = launcher_waits_for(rec, job); /* before its status, which it writes first */
    int status = 0;
    if (state == CHANNEL_SHUT_DOWN || (cut_off && state == CHANNEL_OPEN)) {
        life->end = TAPE_STOPPED;
    } else if (shared && (process_has_successor(rec, job) || (alive && !running.exiting))) {
        life->end = TAPE_EXECED;
    } else if (launcher_has_status(rec, job)) {
        end_with_status(rec, rec->joined.shared->root_status, life);
        job->seen = MAX(job->seen, MIN(rec->joined.shared->root_ended_at, rec->now));
    } else if (alive || awaited) {
        return false;
    } else if (status_from_kernel(job, &status)) {
        end_with_status(rec, status, life);
    } else if (state == CHANNEL_EXITING) {
        end_with_status(rec, W_EXITCODE(shared->exit_code & 0xFF, 0), life);
    }
    return true;
}

void process_kill(recorder *rec, process_state *job) {
    if (job->pidfd >= 0 && syscall(SYS_pidfd_send_signal, job->pidfd, SIGKILL, NULL, 0) == 0)
        emit_note(rec, job, "killed process %d, as --kill-on-hang asks", job->identity.pid);
    else
        emit_note(rec, job, "cannot kill process %d for --kill-on-hang", job->identity.pid);
}
