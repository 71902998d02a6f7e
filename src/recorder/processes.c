#include "recorder/processes.h"

#include "base/files.h"
#include "recorder/allocations.h"
#include "recorder/collectives.h"
#include "recorder/estimates/launch_log.h"
#include "recorder/ledger.h"
#include "rings/identity.h"
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* env, a shell or a shim has started the real program by then. */
#define WRAPPER_TIME (250 * MILLISECOND)

static bool is_same_process(const process_identity *a, const process_identity *b) {
    return a->pid == b->pid && a->birth == b->birth && a->pid_namespace == b->pid_namespace;
}

bool process_is_root(const recorder *rec, const process_state *job) {
    return is_same_process(&job->identity, &rec->root);
}

static bool has_other_channel(const recorder *rec, const process_state *job, bool later) {
    LIST_EACH(other, rec->processes)
        if (*other != job && (*other)->token &&
            is_same_process(&(*other)->identity, &job->identity) &&
            ((*other)->identity.started > job->identity.started) == later)
            return true;
    return false;
}

bool process_has_successor(const recorder *rec, const process_state *job) {
    return has_other_channel(rec, job, true);
}

bool process_is_settled(const recorder *rec, const process_state *job) {
    return job->token ||
           job->seen - tape_get_process(rec->dict, job->process)->started >= WRAPPER_TIME;
}

tape_event process_rank(recorder *rec, const process_state *job) {
    const launch_identity *launch = &job->identity.launch;
    const tape_process *process = tape_get_process(rec->dict, job->process);
    if (process->rank < 0)
        return (tape_event){0};
    tape_rank rank = {job->process, MAX(launch->world_size, 0),
                      *launch->job ? put_bounded_text(rec->dict, launch->job, JOB_BYTES) : 0};
    return (tape_event){process->started, process->started, 0, tape_put_rank(rec->dict, rank)};
}

void process_write_life(recorder *rec, const process_state *job, tape_life life) {
    tape_event rank = process_rank(rec, job);
    if (rank.site)
        tape_writer_add(rec->writer, rank);
    emit(rec, tape_put_life(rec->dict, life), tape_get_process(rec->dict, job->process)->started,
         job->seen, 0);
}

void processes_hear_roll_call(recorder *rec) {
    roll_call_answer answer;
    for (int i = 0;
         rec->monitors && i < SOMAXCONN && roll_call_next(rec->config.roll_call, &answer); i++) {
        if (!answer.token)
            atomic_fetch_add(&rec->joined.shared->failed_joins[JOIN_NO_ACCESS], 1);
        else if (answer.pidfd >= 0)
            *LIST_PUSH(rec->arrivals) = answer;
    }
}

static int take_pidfd_from_roll_call(recorder *rec, uint64_t token) {
    processes_hear_roll_call(rec);
    LIST_EACH(arrival, rec->arrivals) {
        if (arrival->token == token) {
            int pidfd = arrival->pidfd;
            *arrival = rec->arrivals.items[--rec->arrivals.count];
            return pidfd;
        }
    }
    return -1;
}

/* A pid means nothing from another namespace or boot. */
static bool can_follow(const recorder *rec, const process_identity *identity) {
    return rec->same_boot && !rec->is_copy && identity->pid_namespace == rec->pid_namespace;
}

/* Its pid may have been reused. */
static int open_pidfd(const process_identity *identity) {
    process_status status;
    int pidfd = (int)syscall(SYS_pidfd_open, identity->pid, 0);
    if (pidfd < 0 || (process_status_of(identity->pid, &status) && status.birth == identity->birth))
        return pidfd;
    close(pidfd);
    return -1;
}

static tape_ref describe(recorder *rec, const process_state *job) {
    bool is_root = process_is_root(rec, job);
    process_identity shown = job->identity;
    if (is_root && !has_other_channel(rec, job, false))
        shown.started = rec->root_execed_at ? rec->root_execed_at : rec->root.started;
    if (!job->token && rec->root_execed_at) {
        process_identity now = process_identify_running(job->pidfd >= 0 ? shown.pid : 0);
        memcpy(shown.command, now.command, sizeof shown.command);
    }
    /* It may have joined since this pass began, and its start is what tells it from the next. */
    int64_t latest = rec->same_boot ? now_ns() : rec->now;
    if (shown.started <= 0 || shown.started > latest)
        shown.started = rec->now;
    const char *command = is_root && rec->chosen.name[0] ? rec->chosen.name : shown.command;
    return tape_put_process(
        rec->dict,
        (tape_process){rec->host, shown.pid, shown.launch.rank, shown.started,
                       *command ? put_bounded_text(rec->dict, command, COMMAND_BYTES) : 0});
}

process_state *process_adopt(recorder *rec, uint64_t token) {
    process_state *job = allocate(1, sizeof *job);
    if (token && !channel_view_open(&job->view, &rec->joined, token)) {
        free(job);
        return NULL;
    }
    job->token = token;
    job->identity = token ? job->view.shared->process : rec->root;
    bool is_near = can_follow(rec, &job->identity);
    int offered = take_pidfd_from_roll_call(rec, token);
    job->pidfd = is_near ? open_pidfd(&job->identity) : -1;
    if (rec->monitors && job->pidfd >= 0)
        monitors_watch(rec->monitors, job->identity.pid);
    /* It has been reaped. Of one that lives, we need a pid that means something. */
    if (job->pidfd < 0 && pidfd_has_ended(offered))
        job->pidfd = offered;
    else
        file_close(offered);
    rec->changed = true;
    *LIST_PUSH(rec->processes) = job; // NOLINT(*NullDereference): a list with room has items
    return job;
}

void process_introduce(recorder *rec, process_state *job, tape_ref process) {
    job->process = process ? process : describe(rec, job);
    job->seen = job->tallied_at = job->costed_at =
        tape_get_process(rec->dict, job->process)->started;
}

void process_free(recorder *rec, process_state *job) {
    bool pid_still_in_use = false;
    size_t kept = 0;
    LIST_EACH(other, rec->processes) {
        if (*other != job) {
            pid_still_in_use |= (*other)->identity.pid == job->identity.pid;
            rec->processes.items[kept++] = *other;
        }
    }
    rec->processes.count = kept;
    if (rec->monitors && !pid_still_in_use)
        monitors_unwatch(rec->monitors, job->identity.pid);
    LIST_EACH(ring, job->rings) {
        LIST_FREE((*ring)->scopes);
        map_free(&(*ring)->scope_sites);
        free(*ring);
    }
    LIST_FREE(job->rings);
    LIST_FREE(job->range_edges);
    LIST_FREE(job->open_ranges);
    map_free(&job->ring_by_id);
    map_free(&job->range_by_key);
    ledger_free(&job->gpu);
    log_free(rec, job);
    allocations_free(&job->memory);
    map_free(&job->frames);
    collectives_free(&job->collectives);
    channel_view_close(&job->view);
    file_close(job->pidfd);
    free(job);
}

static void consider_file(const char *name, void *context) {
    recorder *rec = context;
    char *suffix = NULL;
    uint64_t token = strtoull(name, &suffix, 16);
    if (!token || strcmp(suffix, CHANNEL_SUFFIX) != 0)
        return;
    LIST_EACH(known, rec->processes)
        if ((*known)->token == token)
            return;
    process_adopt(rec, token);
}

/* Readings may refer to a settled stand-in, so the root keeps its entry. If it has set its own rank
 * since, it gets a second with the same start, and readers take the two as one. */
static void replace_stand_in(recorder *rec, process_state *stand_in, process_state *root) {
    if (process_is_settled(rec, stand_in) &&
        stand_in->identity.launch.rank == root->identity.launch.rank)
        process_introduce(rec, root, stand_in->process);
    process_free(rec, stand_in);
}

void processes_discover(recorder *rec) {
    int folder = open(rec->joined.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    folder_visit(folder, consider_file, rec);
    file_close(folder);
    process_state *stand_in = NULL, *root = NULL;
    LIST_EACH(job, rec->processes) {
        if (!(*job)->token)
            stand_in = *job;
        else if (process_is_root(rec, *job) && !has_other_channel(rec, *job, false))
            root = *job;
    }
    if (stand_in && root)
        replace_stand_in(rec, stand_in, root);
    else if (!stand_in && !root && !rec->root_finished && rec->root.pid)
        process_adopt(rec, 0);
    /* Only now, since what a channel is called depends on the others of its process. */
    LIST_EACH(job, rec->processes)
        if (!(*job)->process)
            process_introduce(rec, *job, 0);
}
