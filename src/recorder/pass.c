#include "recorder/pass.h"

#include "base/text.h"
#include "recorder/accounts.h"
#include "recorder/allocations.h"
#include "recorder/annotations.h"
#include "recorder/binaries.h"
#include "recorder/bookmark.h"
#include "recorder/collectives.h"
#include "recorder/counters/counters.h"
#include "recorder/drain.h"
#include "recorder/estimates/launch_log.h"
#include "recorder/idle_options.h"
#include "recorder/ledger.h"
#include "recorder/processes.h"
#include "recorder/rivals.h"
#include "recorder/rules.h"
#include "recorder/scopes.h"
#include "recorder/strays.h"
#include "recorder/upkeep.h"
#include "recorder/watchdog.h"
#include "rings/identity.h"
#include <sys/param.h>

#define STALL SECOND
#define LAST_READING_PATIENCE (30 * MILLISECOND)
#define READINGS_COMMIT_PERIOD SECOND
#define ACCOUNTS_PERIOD (5 * SECOND)

static void finish_process(recorder *rec, process_state *job, tape_life life) {
    bool ended_well = life.end == TAPE_STOPPED || (life.end == TAPE_EXITED && !life.code);
    if (job->token) {
        LIST_EACH(ring, job->rings)
            scopes_abandon(rec, job, *ring, job->seen);
        ranges_abandon(rec, job);
        if (ended_well)
            log_finish_at_exit(rec, job);
        collectives_abandon(rec, job);
        allocations_abandon(rec, job);
        ledger_abandon(rec, job, ended_well);
        watchdog_abandon(rec, job);
        account_for_process(rec, job, true);
        tape_event gap = open_gap(rec, job);
        if (gap.site)
            tape_writer_add(rec->writer, gap);
    }
    process_write_life(rec, job, life);
    if (process_is_root(rec, job) && life.end == TAPE_EXECED)
        rec->root_execed_at = MAX(rec->root_execed_at, job->seen);
    else if (process_is_root(rec, job))
        rec->root_finished = true;
    job->finished = rec->changed = true;
}

/* Ever more rarely, since a profiler is nearly always started first thing. */
static void look_for_rival(recorder *rec, const process_state *root) {
    if (rec->now < rec->next_rival_check || root->pidfd < 0 ||
        !settings_allow(&rec->chosen, BACKEND_CUDA))
        return;
    const char *rival = find_rival_profiler(root->identity.pid);
    rec->next_rival_check = rival ? INT64_MAX : rec->now + (rec->now - rec->clock.began.ns) / 4;
    if (rival)
        emit_note(rec, NULL,
                  "gputape steps aside for %s: this tape lacks the NVTX ranges and the exact GPU "
                  "times of "
                  "what that profiles",
                  rival);
}

/* One that wrote scopes in this pass was running, which spares reading /proc. */
static void note_if_stopped(recorder *rec, process_state *job, bool was_silent) {
    process_status status;
    bool stopped = was_silent && job->rings.count && !job->gone && job->pidfd >= 0 &&
                   process_status_of(job->identity.pid, &status) && status.state == 'T';
    if (stopped)
        emit(rec, tape_put_gap(rec->dict, (tape_gap){job->process, TAPE_GAP_STOPPED}),
             job->seen_stopped ? job->seen_stopped : job->seen, job->seen, 0);
    job->seen_stopped = stopped ? job->seen : 0;
}

static void visit_process(recorder *rec, process_state *job, bool with_costs) {
    if (job->token) {
        int64_t records = job->record_count;
        drain_process(rec, job);
        note_if_stopped(rec, job, job->record_count == records);
        watchdog_check(rec, job);
        account_for_process(rec, job, with_costs);
    }
    if (rec->monitors && !job->gone && process_is_root(rec, job)) {
        look_for_rival(rec, job);
        strays_check(rec, job);
    }
    tape_life life;
    if (job->gone && process_ending(rec, job, &life))
        finish_process(rec, job, life);
}

static tape_ref process_of_pid(void *context, int pid) {
    const recorder *rec = context;
    tape_ref found = 0;
    LIST_EACH(job, rec->processes)
        if ((*job)->pidfd >= 0 && (*job)->identity.pid == pid && process_is_settled(rec, *job))
            found = (*job)->process;
    return found;
}

static bool any_scope_is_open(const recorder *rec) {
    bool open = rec->scope_seen;
    LIST_EACH(job, rec->processes) {
        const channel *shared = (*job)->view.shared;
        open |= (*job)->open_ranges.count || (shared && atomic_load(&shared->sampling_holds) > 0);
        LIST_EACH(ring, (*job)->rings)
            open |= (*ring)->scopes.count > 0;
    }
    return open;
}

static void collect_readings(recorder *rec) {
    monitors_collect(rec->monitors,
                     &(monitor_sink){rec->writer, rec->host, process_of_pid, .context = rec});
    if (rec->chosen.sample_in_scopes) {
        bool open = any_scope_is_open(rec);
        monitors_set_active(rec->monitors, open);
        if (open)
            session_note_event(rec->joined.shared, EVENT_SAMPLING);
    }
    rec->scope_seen = false;
}

static void commit(recorder *rec) {
    failure why;
    bool committed = bookmark_commit(rec, &why);
    if (!committed && !rec->write_has_failed)
        say("%s; the job runs on, and the report will count what is lost", why.text);
    rec->write_failing = !committed;
    rec->write_has_failed |= !committed;
    rec->changed = false;
    rec->last_commit = rec->now;
    for (size_t i = rec->processes.count; i-- > 0;) {
        process_state *job = rec->processes.items[i];
        if (job->finished) {
            view_remove_files(&rec->joined, job->token);
            process_free(rec, job);
        } else if (job->token) {
            view_release_consumed(&job->view);
        }
    }
    binaries_store(rec);
    rules_take_due_snapshot(rec);
}

/* True if the root is gone and has no channel. */
static bool survey_processes(recorder *rec) {
    processes_discover(rec);
    bool stand_in_gone = false;
    LIST_EACH(job, rec->processes) {
        process_check(rec, *job);
        stand_in_gone |= (*job)->gone && !(*job)->token;
    }
    return stand_in_gone;
}

void recorder_pass(recorder *rec, bool thorough) {
    /* After a reboot the clocks have started again, and the last pair is all there is. */
    clock_pair now = rec->same_boot ? ticks_pair(rec->use_tsc) : rec->clock.current;
    tick_clock_advance(&rec->clock, now);
    rec->now = now.ns;
    if (survey_processes(rec)) /* the root may have joined and ended since it was looked for */
        survey_processes(rec);
    bool accounts_due = thorough || rec->now - rec->last_accounts >= ACCOUNTS_PERIOD;
    int64_t last_alive = 0;
    bool any_left = false;
    LIST_EACH(job, rec->processes) {
        visit_process(rec, *job, accounts_due);
        last_alive = MAX(last_alive, (*job)->seen);
        any_left |= !(*job)->finished;
    }
    if (last_alive > rec->last_pass && (rec->took_over || rec->now - rec->last_pass > STALL))
        emit(rec, tape_put_gap(rec->dict, (tape_gap){.reason = TAPE_GAP_RECORDER}), rec->last_pass,
             last_alive, 0);
    rec->took_over = false;
    rec->last_pass = rec->now;
    if (rec->monitors) {
        if (!any_left)
            monitors_finish(rec->monitors, LAST_READING_PATIENCE);
        collect_readings(rec);
        counters_collect(rec, !any_left);
        if (!any_left && rec->root_finished) {
            rules_note_unmatched(rec);
            note_idle_options(rec);
        }
        if (accounts_due || !any_left) {
            account_for_recorder(rec);
            processes_follow_oom_kills(rec);
        }
    }
    upkeep_room(rec);
    binaries_prepare(rec);
    if (thorough || rec->changed || rec->now - rec->last_commit >= READINGS_COMMIT_PERIOD)
        commit(rec);
}
