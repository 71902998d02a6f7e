#include "recorder/rules.h"

#include "base/numbers.h"
#include "base/text.h"
#include "base/units.h"
#include "recorder/session_folder.h"
#include "tape/window.h"
#include <dirent.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#define SNAPSHOT_FOLDER "snapshots"
#define WINDOW_AFTER_SNAPSHOT (250 * MILLISECOND)
enum { SAMPLES_PER_MEDIAN = 8 };

static int64_t snapshot_bytes(const settings *chosen) {
    return chosen->max_bytes ? MAX(chosen->max_bytes / 16, TAPE_MIN_CAP) : 0;
}

int64_t rules_tape_bytes(const settings *chosen) {
    if (!chosen->max_bytes || !chosen->rule_count)
        return chosen->max_bytes;
    return MAX(chosen->max_bytes - KEPT_SNAPSHOTS * snapshot_bytes(chosen), TAPE_MIN_CAP);
}

void rules_bind(recorder *rec) {
    for (uint32_t i = 0; i < rec->chosen.rule_count; i++)
        rec->rules[i].scope = tape_put_text(rec->dict, rec->chosen.rules[i].scope);
}

static void follow_median(rule_state *state, double times, int64_t duration) {
    state->durations[state->count++ % COUNT_OF(state->durations)] = duration;
    if (state->count % SAMPLES_PER_MEDIAN)
        return;
    int64_t sorted[COUNT_OF(state->durations)];
    size_t count = MIN(state->count, COUNT_OF(sorted)), middle = count / 2;
    qsort(memcpy(sorted, state->durations, sizeof sorted), count, sizeof *sorted, by_int64);
    double limit = (double)sorted[middle] * times;
    state->limit = limit > 1 && limit < 1e18 ? (int64_t)limit : 0;
}

/* Gives the snapshot's name inside the tape. */
static tape_ref plan_snapshot(recorder *rec, const snapshot_rule *rule, tape_event slow) {
    char name[64 + SHARE_BYTES], stamp[32];
    int64_t wall = clock_ns(CLOCK_REALTIME);
    time_t seconds = wall / SECOND;
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%S", gmtime(&seconds));
    snprintf(name, sizeof name, SNAPSHOT_FOLDER "/%s%s%s.%03dZ", rec->config.share,
             *rec->config.share ? "/" : "", stamp, (int)(wall % SECOND / MILLISECOND));
    rec->snapshot = (snapshot_job){.due = true,
                                   .from = MIN(slow.start, slow.end - rec->chosen.snapshot_last),
                                   .max_bytes = snapshot_bytes(&rec->chosen),
                                   .tape = rec->config.tape,
                                   .track = rec->track};
    snprintf(rec->snapshot.path, sizeof rec->snapshot.path, "%s/%s", rec->config.tape, name);
    say("%s took %s (rule %s): keeping %s", rule->scope,
        format_duration(slow.end - slow.start).text, rule->text, rec->snapshot.path);
    return tape_put_text(rec->dict, name);
}

static void fire(recorder *rec, const snapshot_rule *rule, const tape_scope *scope,
                 tape_event slow) {
    if (rec->chosen.deep_window)
        session_ask_for_window(rec->joined.shared, rec->now + rec->chosen.deep_window);
    /* Snapshots never overlap, so a job that has turned slow for good does not drown in them. */
    if ((rec->last_trigger && slow.end - rec->last_trigger < rec->chosen.snapshot_last) ||
        rec->snapshot.due || !rules_are_idle(rec, false))
        return;
    rec->last_trigger = slow.end;
    if (!rec->chosen.deep_window) /* only now, or a job that stays slow would stay traced */
        session_ask_for_window(rec->joined.shared, rec->now + WINDOW_AFTER_SNAPSHOT);
    /* Not in a recovery: someone else's tape could link its snapshots to any folder. */
    tape_ref snapshot = rec->monitors ? plan_snapshot(rec, rule, slow) : 0;
    slow.site =
        tape_put_trigger(rec->dict, (tape_trigger){scope->thread, scope->path,
                                                   tape_put_text(rec->dict, rule->text), snapshot});
    tape_writer_add(rec->writer, slow);
}

void rules_note_unmatched(recorder *rec) {
    for (uint32_t i = 0; i < rec->chosen.rule_count; i++)
        if (!atomic_exchange(&rec->joined.shared->rule_matched[i], true))
            emit_note(rec, NULL, "the rule '%s' was never checked: no scope named '%s' ended",
                      rec->chosen.rules[i].text, rec->chosen.rules[i].scope);
}

void rules_check(recorder *rec, tape_ref scope_site, int64_t start, int64_t end) {
    for (uint32_t i = 0; i < rec->chosen.rule_count; i++) {
        const snapshot_rule *rule = &rec->chosen.rules[i];
        rule_state *state = &rec->rules[i];
        const tape_scope *scope = tape_get_scope(rec->dict, scope_site);
        if (tape_get_path(rec->dict, scope->path)->name != state->scope)
            continue;
        atomic_store_explicit(&rec->joined.shared->rule_matched[i], true, memory_order_relaxed);
        bool relative = rule->times_median > 0;
        int64_t limit = relative ? state->limit : rule->limit_ns;
        if (end - start > limit && (limit || !relative))
            fire(rec, rule, scope, (tape_event){start, end, limit, 0});
        if (relative)
            follow_median(state, rule->times_median, end - start);
    }
}

/* Those that `gputape snapshot` puts in the same folder are the user's to remove. */
static int was_kept_by_rule(const struct dirent *entry) {
    return fnmatch("[0-9]*T[0-9]*.[0-9][0-9][0-9]Z", entry->d_name, 0) == 0;
}

static void make_room_for_snapshot(const snapshot_job *job) {
    char folder[sizeof job->path], path[2 * PATH_MAX];
    snprintf(folder, sizeof folder, "%s/" SNAPSHOT_FOLDER, job->tape);
    mkdir(folder, 0700);
    /* In a shared tape, each share has a folder in that one. */
    snprintf(folder, sizeof folder, "%.*s", (int)(basename(job->path) - job->path), job->path);
    mkdir(folder, 0700);
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, was_kept_by_rule, alphasort);
    for (int i = 0; i < count; i++) {
        snprintf(path, sizeof path, "%s/%s", folder, entries[i]->d_name);
        if (i <= count - KEPT_SNAPSHOTS)
            remove_folder(path);
        free(entries[i]);
    }
    free(entries);
}

/* On a thread, because the rings must not wait for it. */
static void *write_snapshot(void *argument) {
    const snapshot_job *job = argument;
    failure why;
    make_room_for_snapshot(job);
    if (!tape_copy_window(job->tape, job->track, job->path, job->from, INT64_MAX, job->max_bytes,
                          &why))
        say("cannot keep a snapshot: %s", why.text);
    return NULL;
}

void rules_take_due_snapshot(recorder *rec) {
    if (!rec->snapshot.due)
        return;
    rec->snapshot.due = false;
    rec->snapshot.running =
        pthread_create(&rec->snapshot.thread, NULL, write_snapshot, &rec->snapshot) == 0;
}

bool rules_are_idle(recorder *rec, bool wait) {
    if (rec->snapshot.running)
        rec->snapshot.running =
            (wait ? pthread_join : pthread_tryjoin_np)(rec->snapshot.thread, NULL);
    return !rec->snapshot.running;
}
