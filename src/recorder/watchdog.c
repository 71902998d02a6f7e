#include "recorder/watchdog.h"

#include "base/text.h"
#include "base/units.h"
#include "recorder/estimates/standstill.h"
#include "recorder/processes.h"
#include "rings/identity.h"
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

/* The probe looks more often than this, unless it is blocked or stopped. */
#define STALE_LOOK (100 * MILLISECOND)
#define OWN_STALL (500 * MILLISECOND)

static bool is_among(const recorder *rec, const tape_event *hang, const hang_list *list) {
    int64_t stream = tape_get_hang(rec->dict, hang->site)->stream;
    LIST_EACH(other, *list)
        if (other->start == hang->start && tape_get_hang(rec->dict, other->site)->stream == stream)
            return true;
    return false;
}

/* The thread that has been in the driver longest; one that waits on this stream comes first. */
static const ring_state *find_waiter(const process_state *job, int64_t stream) {
    const ring_state *found = NULL;
    LIST_EACH(each, job->rings) {
        const open_call *call = &(*each)->call;
        int closer = found ? (call->stream == stream) - (found->call.stream == stream) : 1;
        if (call->start && (closer > 0 || (!closer && call->start < found->call.start)))
            found = *each;
    }
    return found;
}

static tape_event describe(recorder *rec, process_state *job, const tape_launch *work,
                           tape_launch_state state, int64_t since, size_t suspects) {
    tape_hang hang = {job->process, work->stream, work->path,
                      work->name,   state,        .suspects = (int64_t)suspects};
    const ring_state *waiter = find_waiter(job, work->stream);
    if (waiter) {
        hang.waiter = waiter->thread;
        hang.waiter_path = waiter->call.path;
        hang.waiter_call = waiter->call.function;
    }
    return (tape_event){since, MAX(since, rec->now), 0, tape_put_hang(rec->dict, hang)};
}

static bool is_overdue(const recorder *rec, const ledger *gpu, const pending_launch *launch) {
    return launch->stuck_since && !launch->finished &&
           gpu->last_look - launch->stuck_since >= rec->chosen.hang_timeout;
}

/* The probe shows each thread's first unfinished work, which may only wait for another thread's. */
static const pending_launch *culprit_of(const recorder *rec, const ledger *gpu,
                                        const pending_launch *stuck) {
    int64_t stream = tape_get_launch(rec->dict, stuck->site)->stream;
    LIST_EACH(launch, gpu->pending)
        if (launch->stuck_since && !launch->finished && launch->launched < stuck->launched &&
            tape_get_launch(rec->dict, launch->site)->stream == stream)
            stuck = launch;
    return stuck;
}

/* Work that is out of sight may have finished: alone it keeps a hang, but starts none. */
static void find_seen_hangs(recorder *rec, process_state *job, hang_list *found) {
    const ledger *gpu = &job->gpu;
    LIST_EACH(launch, gpu->pending) {
        if (!is_overdue(rec, gpu, launch))
            continue;
        const pending_launch *culprit = culprit_of(rec, gpu, launch);
        tape_event hang =
            describe(rec, job, tape_get_launch(rec->dict, culprit->site),
                     culprit->out_of_sight ? TAPE_LAUNCH_UNKNOWN : TAPE_LAUNCH_UNFINISHED,
                     culprit->stuck_since, 0);
        bool believed = !launch->out_of_sight || is_among(rec, &hang, &gpu->hangs);
        if (believed && is_overdue(rec, gpu, culprit) && !is_among(rec, &hang, found))
            *LIST_PUSH(*found) = hang;
    }
}

/* Between windows, the markers narrow it to one kernel or to a few. */
static void find_untraced_hangs(recorder *rec, process_state *job, hang_list *found) {
    LIST_EACH(each, job->log.queues) {
        stream_queue *queue = *each;
        int64_t since = standing_since(job, queue);
        queue->hangs = since && job->gpu.last_look - since >= rec->chosen.hang_timeout;
        if (!queue->hangs)
            continue;
        suspect_list suspects = suspects_of(rec, job, queue);
        tape_launch work = *tape_get_launch(rec->dict, suspects.launches[0].site);
        for (size_t i = 1; i < suspects.count; i++) {
            work.name = 0;
            work.path = tape_common_path(
                rec->dict, work.path, tape_get_launch(rec->dict, suspects.launches[i].site)->path);
        }
        *LIST_PUSH(*found) = describe(rec, job, &work, TAPE_LAUNCH_UNFINISHED,
                                      standstill_began(queue), work.name ? 0 : suspects.distinct);
    }
}

static bool is_stopped(const process_state *job) {
    process_status status;
    return job->pidfd >= 0 && process_status_of(job->identity.pid, &status) &&
           (status.state == 'T' || status.state == 't');
}

/* What the probe holds back need not be in the ledger: the body of a conditional node never is. */
static bool has_work_in_sight(const process_state *job) {
    LIST_EACH(queue, job->log.queues)
        if (standing_since(job, *queue))
            return true;
    LIST_EACH(launch, job->gpu.pending)
        if (launch->stuck_since && !launch->finished && !launch->out_of_sight)
            return true;
    return false;
}

/* For when the probe cannot name the work: tracing rests, or its own thread is blocked. */
static void find_blind_hang(recorder *rec, process_state *job, hang_list *found) {
    ledger *gpu = &job->gpu;
    int64_t deadline = rec->now - rec->chosen.hang_timeout;
    const pending_launch *oldest = NULL;
    LIST_EACH(launch, gpu->pending)
        if (!launch->finished && (!oldest || launch->launched < oldest->launched))
            oldest = launch;
    const ring_state *waiter = find_waiter(job, 0);
    bool looking = gpu->last_look > deadline;
    int64_t since = oldest && !looking ? oldest->launched : waiter ? waiter->call.start : 0;
    /* A job that is stopped, or frozen together with the recorder, gets its full time afterwards.
     * One that hung before, and is stopped by a debugger, still hangs. */
    bool frozen = rec->now - rec->last_pass > OWN_STALL;
    if (since && !gpu->hangs.count && (!looking || rec->now - gpu->last_look > STALE_LOOK) &&
        (frozen || is_stopped(job)))
        gpu->last_progress = rec->now;
    if (since && MAX(since, gpu->last_progress) <= deadline && !(looking && has_work_in_sight(job)))
        *LIST_PUSH(*found) =
            describe(rec, job, tape_get_launch(rec->dict, oldest ? oldest->site : 0),
                     TAPE_LAUNCH_UNKNOWN, since, 0);
}

static void spell_path(const tape_dict *dict, int64_t path, char *text, size_t size) {
    const char *names[TAPE_MAX_DEPTH];
    int depth = 0;
    for (; path && depth < TAPE_MAX_DEPTH; path = tape_get_path(dict, path)->parent)
        names[depth++] = tape_get_text(dict, tape_get_path(dict, path)->name);
    size_t used = snprintf(text, size, "%s", depth ? "scope " : "no scope");
    while (depth-- && used < size)
        used += snprintf(text + used, size - used, "%s%s", names[depth], depth ? "/" : "");
}

static void spell_kernel(const recorder *rec, int64_t name, char *text, size_t size) {
    const char *linked = tape_get_text(rec->dict, name);
    char *readable = rec->config.readable_name ? rec->config.readable_name(linked) : NULL;
    snprintf(text, size, "%s", readable ? readable : linked);
    free(readable);
}

static void list_suspects(recorder *rec, process_state *job, stream_queue *queue) {
    suspect_list suspects = suspects_of(rec, job, queue);
    for (size_t i = 0; i < suspects.count; i++) {
        const tape_launch *launch = tape_get_launch(rec->dict, suspects.launches[i].site);
        char kernel[200], scope[512];
        spell_kernel(rec, launch->name, kernel, sizeof kernel);
        spell_path(rec->dict, launch->path, scope, sizeof scope);
        say("  suspect %zu of %zu: %s, launched in %s", i + 1, suspects.distinct, kernel, scope);
    }
}

static void announce(recorder *rec, process_state *job, const tape_event *event) {
    const tape_hang *hang = tape_get_hang(rec->dict, event->site);
    char scope[512], work[1200] = "the GPU work that it waits for was not traced", waiter[800] = "";
    if (hang->name || hang->suspects) {
        char kernel[500];
        if (hang->name)
            spell_kernel(rec, hang->name, kernel, sizeof kernel);
        else
            snprintf(kernel, sizeof kernel, "one of %" PRId64 " kernels", hang->suspects);
        spell_path(rec->dict, hang->path, scope, sizeof scope);
        snprintf(work, sizeof work, "%s on stream %" PRId64 ", launched in %s, %s", kernel,
                 tape_get_stream(rec->dict, hang->stream)->id, scope,
                 hang->state == TAPE_LAUNCH_UNFINISHED
                     ? "has not finished"
                     : "is the oldest not known to have finished");
    }
    if (hang->waiter) {
        const tape_thread *thread = tape_get_thread(rec->dict, hang->waiter);
        spell_path(rec->dict, hang->waiter_path, scope, sizeof scope);
        snprintf(waiter, sizeof waiter, "; thread %" PRId64 " (%.16s) waits in %.80s, in %s",
                 thread->tid, tape_get_text(rec->dict, thread->name),
                 tape_get_text(rec->dict, hang->waiter_call), scope);
    }
    say("hang in process %d for %s: %s%s", job->identity.pid,
        format_duration(event->end - event->start).text, work, waiter);
    LIST_EACH(queue, job->log.queues)
        if (hang->suspects && (*queue)->stream == hang->stream)
            list_suspects(rec, job, *queue);
}

static void retract(recorder *rec, const process_state *job, const tape_event *event) {
    tape_hang hang = *tape_get_hang(rec->dict, event->site);
    hang.state = TAPE_LAUNCH_FINISHED;
    emit(rec, tape_put_hang(rec->dict, hang), event->start, job->seen, 0);
    say("process %d is moving again after %s", job->identity.pid,
        format_duration(job->seen - event->start).text);
}

void watchdog_check(recorder *rec, process_state *job) {
    ledger *gpu = &job->gpu;
    if (!rec->chosen.hang_timeout)
        return;
    hang_list found = {0};
    find_seen_hangs(rec, job, &found);
    find_untraced_hangs(rec, job, &found);
    if (!found.count && !job->gone)
        find_blind_hang(rec, job, &found);
    LIST_EACH(old, gpu->hangs) {
        if (is_among(rec, old, &found))
            continue;
        bool unchanged = job->gone &&
                         tape_get_hang(rec->dict, old->site)->state == TAPE_LAUNCH_UNKNOWN &&
                         find_waiter(job, 0);
        if (unchanged)
            *LIST_PUSH(found) = *old;
        else
            retract(rec, job, old);
    }
    LIST_EACH(hang, found) {
        if (job->gone || is_among(rec, hang, &gpu->hangs))
            continue;
        tape_writer_add(rec->writer, *hang);
        announce(rec, job, hang);
        rec->changed = true;
        if (rec->chosen.kill_on_hang)
            process_kill(rec, job);
    }
    LIST_FREE(gpu->hangs);
    gpu->hangs = found;
}

void watchdog_abandon(recorder *rec, process_state *job) {
    LIST_EACH(hang, job->gpu.hangs)
        emit(rec, hang->site, hang->start, job->seen, 0);
    job->gpu.hangs.count = 0;
}
