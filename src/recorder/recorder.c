#include "recorder/recorder.h"

#include "recorder/accounts.h"
#include "recorder/bookmark.h"
#include "recorder/counters/counters.h"
#include "recorder/estimates/launch_log.h"
#include "recorder/pass.h"
#include "recorder/processes.h"
#include "recorder/rules.h"
#include "recorder/session_folder.h"
#include "recorder/sharing.h"
#include "recorder/upkeep.h"
#include "rings/identity.h"
#include "rings/nccl_plugin.h"
#include "tape/attendance.h"
#include "tape/folder.h"
#include "tape/shares.h"
#include "tape/track/files.h"
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define PASS_PERIOD (100 * MILLISECOND)
#define ENDING_PASS_PERIOD (5 * MILLISECOND)
#define LONGEST_SETTING (INT64_C(1) << 60)
enum { DICT_GROWTH = 8 << 20 };

/* The job can write to the control file, so what the recorder relies on is copied and bounded. */
static settings checked_settings(const control *shared) {
    settings chosen = shared->chosen;
    chosen.name[sizeof chosen.name - 1] = '\0';
    chosen.rule_count = MIN(chosen.rule_count, MAX_RULES);
    for (snapshot_rule *rule = chosen.rules; rule < chosen.rules + MAX_RULES; rule++)
        rule->text[sizeof rule->text - 1] = rule->scope[sizeof rule->scope - 1] = '\0';
    int64_t *amounts[] = {&chosen.max_bytes, &chosen.hang_timeout,  &chosen.warmup,
                          &chosen.duration,  &chosen.snapshot_last, &chosen.deep_window};
    for (size_t i = 0; i < COUNT_OF(amounts); i++)
        *amounts[i] = MAX(0, MIN(*amounts[i], LONGEST_SETTING));
    return chosen;
}

static void spell_host(const char *host, char spelled[HOST_NAME_MAX + 1]) {
    spell_for_files(*host ? host : "host", spelled, HOST_NAME_MAX + 1);
}

static void name_track(const char *spelled_host, const char *share, char *track, size_t size) {
    snprintf(track, size, "%.*s%s%.*s", HOST_NAME_MAX, spelled_host, *share ? SHARE_SEPARATOR : "",
             SHARE_BYTES, share);
}

static void learn_session(recorder *rec) {
    const control *shared = rec->joined.shared;
    rec->same_boot = session_is_of_this_boot(shared);
    rec->is_copy = !session_is_in_place(&rec->joined);
    rec->chosen = checked_settings(shared);
    rec->root = shared->root;
    rec->use_tsc = shared->use_tsc;
    rec->clock.began =
        (clock_pair){shared->began.tick, MAX(0, MIN(shared->began.ns, LONGEST_SETTING))};
    rec->clock.current = rec->clock.began;
    rec->pid_namespace = own_pid_namespace();
    rec->record_cost = measure_record_cost(rec->use_tsc);
    rec->oom_kills = READING_UNKNOWN;
    spell_host(shared->host, rec->host_name);
    name_track(rec->host_name, rec->config.share, rec->track, sizeof rec->track);
}

static bool open_writer(recorder *rec, failure *why) {
    rec->writer =
        tape_writer_open(rec->config.tape, rec->track, rules_tape_bytes(&rec->chosen), why);
    if (!rec->writer)
        return false;
    rec->dict = tape_writer_dict(rec->writer);
    rec->host = tape_put_text(rec->dict, rec->host_name);
    rec->last_said = 0;
    graph_scopes_change_dict(&rec->graph_scopes);
    rules_bind(rec);
    bookmark_restore(rec);
    rec->last_pass = rec->clock.current.ns;
    rec->dict_limit = 2 * tape_dict_bytes(rec->dict) + DICT_GROWTH;
    return true;
}

static void close_writer(recorder *rec) {
    while (rec->processes.count)
        process_free(rec, rec->processes.items[rec->processes.count - 1]);
    tape_writer_close(rec->writer);
    rec->writer = NULL;
}

/* Names and threads come and go, but a dictionary only grows. So the recorder starts again from
 * its own last commit, just as it would after a crash. */
static bool renew_if_large(recorder *rec, failure *why) {
    if (rec->last_commit != rec->now || rec->write_failing ||
        tape_dict_bytes(rec->dict) < rec->dict_limit ||
        !session_is_of(&rec->joined, rec->config.tape))
        return true;
    LIST_EACH(job, rec->processes)
        if (view_is_unlinked(&(*job)->view)) /* it could not be opened again */
            return true;
    close_writer(rec);
    return open_writer(rec, why);
}

/* The folder's lock keeps a process from joining between the last look and the removal. */
static bool end_if_empty(recorder *rec) {
    if (rec->processes.count)
        return false;
    rules_are_idle(rec, true);
    if (!rec->is_copy && !session_is_in_place(&rec->joined))
        return true;
    int folder = session_lock(&rec->joined, ".", LOCK_EX | LOCK_NB);
    if (folder < 0)
        return false;
    processes_discover(rec);
    bool empty = !rec->processes.count && (rec->root_finished || !launcher_is_waiting(rec));
    if (empty) {
        close_writer(rec);
        remove_folder(rec->joined.path);
    }
    close(folder);
    return empty;
}

static int64_t time_to_next_pass(const recorder *rec) {
    bool ending = !rec->processes.count;
    LIST_EACH(job, rec->processes)
        ending |= (*job)->gone;
    return ending ? ENDING_PASS_PERIOD : PASS_PERIOD;
}

static bool record_until_empty(recorder *rec, int lock, int launcher_file, failure *why) {
    control *shared = rec->joined.shared;
    rec->owes_nccl_note = rec->chosen.collectives && !rec->took_over && nccl_plugin_is_taken();
    for (bool ended = false; !ended;) {
        uint32_t heard = atomic_load(&shared->doorbell),
                 asked = atomic_load(&shared->flushes_asked);
        upkeep_folder(rec, lock, launcher_file);
        bool awaited = asked != atomic_load(&shared->flushes_done);
        recorder_pass(rec, awaited);
        ended = end_if_empty(rec);
        if (rec->root_finished && !ended) /* a daemon must not keep the caller's pipe open */
            dup2(STDOUT_FILENO, STDERR_FILENO);
        atomic_store(&shared->flushes_done, asked);
        if (!ended && !renew_if_large(rec, why))
            return false;
        if (!ended)
            session_await_ring(shared, heard, time_to_next_pass(rec));
    }
    return true;
}

/* Takes over `joined` and `lock`: whoever holds the control file's lock is the recorder. */
static bool serve_session(recorder_config config, session *joined, int lock, bool stay,
                          failure *why) {
    recorder *rec = allocate(1, sizeof *rec);
    rec->config = config;
    rec->joined = *joined;
    bool done = true;
    int launcher_file = session_open_file(joined, LAUNCHER_FILE);
    if (!file_is_removed(lock)) {
        learn_session(rec);
        rec->took_over = atomic_exchange(&rec->joined.shared->had_recorder, true);
        if (stay) {
            rec->monitors = monitors_start(&rec->chosen.periods);
            monitors_set_active(rec->monitors, !rec->chosen.sample_in_scopes);
            find_memory_cgroup("", &rec->cgroup);
        }
        done =
            open_writer(rec, why) && (!stay || record_until_empty(rec, lock, launcher_file, why));
        if (done && !stay) {
            recorder_pass(rec, true);
            end_if_empty(rec);
        }
        close_writer(rec);
        rules_are_idle(rec, true);
        if (stay)
            monitors_stop(rec->monitors);
    }
    file_close(lock);
    file_close(launcher_file);
    session_close(&rec->joined);
    counters_free(rec);
    graph_scopes_free(&rec->graph_scopes);
    map_free(&rec->strays);
    LIST_EACH(arrival, rec->arrivals)
        close(arrival->pidfd);
    LIST_FREE(rec->arrivals);
    models_free(rec);
    LIST_FREE(rec->processes);
    LIST_FREE(rec->unread.chunks);
    LIST_FREE(rec->unread.rings);
    free(rec);
    return done;
}

bool recorder_run(recorder_config config, failure *why) {
    session joined;
    return !session_open(&joined, config.tape, config.share) ||
           serve_session(config, &joined, session_lock(&joined, CONTROL_FILE, LOCK_EX), true, why);
}

static void remove_defunct_session(const char *tape, const char *share) {
    char path[PATH_MAX];
    for (int in_tape = 0; in_tape < 2; in_tape++)
        if (session_path(tape, share, in_tape, path))
            session_remove_if_defunct(path);
}

/* What a recorder learns of graphs and durations is in no bookmark, so the first one, which is
 * about to start, must read the first records itself. */
static void let_recorder_start(const control *shared) {
    int64_t began = shared->began.ns;
    while (!atomic_load(&shared->had_recorder) && !atomic_load(&shared->root_ended) &&
           began <= now_ns() && began > now_ns() - STALL_TIMEOUT)
        sleep_ns(MILLISECOND);
}

/* Never waits for the lock: a recorder that got there first keeps it for as long as the job runs.
 */
bool recorder_catch_up_share(const char *tape, const char *share, failure *why) {
    session joined;
    for (int64_t start = now_ns(); session_open(&joined, tape, share);) {
        let_recorder_start(joined.shared);
        int lock = session_lock(&joined, CONTROL_FILE, LOCK_EX | LOCK_NB);
        if (lock >= 0)
            return serve_session((recorder_config){tape, .share = share}, &joined, lock, false,
                                 why);
        /* A recorder on another host does not see what is written to its rings here. */
        bool current = !session_is_of_this_boot(joined.shared) || session_flush(&joined);
        bool stalled = now_ns() - start >= STALL_TIMEOUT && session_has_recorder(&joined);
        session_close(&joined);
        if (current)
            return true;
        if (stalled || now_ns() - start >= 2 * STALL_TIMEOUT)
            return fail(
                why, "the recorder of %s is stalled, so the newest events are not in it yet", tape);
    }
    remove_defunct_session(tape, share);
    return true;
}

bool recorder_catch_up(const char *tape, failure *why) {
    name_list shares = tape_shares(tape);
    bool current = recorder_catch_up_share(tape, "", why);
    LIST_EACH(share, shares)
        current &= recorder_catch_up_share(tape, share->text, why);
    LIST_FREE(shares);
    return current;
}

static bool track_has_writer(const char *tape, const char *share) {
    char host[HOST_NAME_MAX + 1] = "", spelled[HOST_NAME_MAX + 1];
    gethostname(host, HOST_NAME_MAX);
    spell_host(host, spelled);
    failure why;
    track_id track = {.folder = tape_open_folder(tape, &why)};
    name_track(spelled, share, track.name.text, sizeof track.name.text);
    int head = track_open(&track, FILE_HEAD, 0, O_RDONLY);
    bool has_writer = head >= 0 && head_has_writer(head);
    file_close(head);
    file_close(track.folder);
    return has_writer;
}

static bool is_another_users(const char *tape, const char *share) {
    char path[PATH_MAX];
    struct stat info;
    return session_path(tape, share, false, path) && lstat(path, &info) == 0 &&
           info.st_uid != geteuid();
}

bool recorder_await_session(const char *tape, const char *share) {
    session joined;
    for (int64_t start = now_ns(); !session_open(&joined, tape, share); sleep_ns(MILLISECOND)) {
        if (!track_has_writer(tape, share))
            return true;
        if (now_ns() - start > STALL_TIMEOUT || is_another_users(tape, share))
            return false;
    }
    session_close(&joined);
    return true;
}
