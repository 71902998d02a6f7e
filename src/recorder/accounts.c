#include "recorder/accounts.h"

#include "base/text.h"
#include "recorder/processes.h"
#include "recorder/session_folder.h"
#include <stdio.h>
#include <sys/param.h>

/* A row with a cause is a loss; one without is misuse; one without either is a cost. */
typedef struct {
    const char *what, *cause;
    tape_cost_part part;
} tally_meaning;

#define DROP_MEANING(ID, what, cause) {what, cause, 0},
#define MISUSE_MEANING(ID, what) {what, NULL, 0},
#define COST_MEANING(ID) {NULL, NULL, TAPE_COST_##ID},
static const tally_meaning tallies[TALLY_COUNT] = {
    CHANNEL_TALLIES(DROP_MEANING, MISUSE_MEANING, COST_MEANING)};

static const tally_meaning mishaps[MISHAP_COUNT] = {
    [UNMATCHED_POP] = {.what = "a pop with no push"},
    [UNMATCHED_END] = {.what = "the end of a range that is not open"},
    [REPEATED_BEGIN] = {.what = "the start of a title that is already open"},
    [END_DROPPED] = {.what = "scopes", .cause = RINGS_FULL},
    [NESTED_TOO_DEEP] = {.what = "scopes", .cause = "they were nested more than 250 deep"},
    [TOO_MANY_RANGES] = {.what = "ranges", .cause = "65,536 others were open"},
    [DAMAGED_RING] = {.what = "runs of events", .cause = "the job overwrote its rings"},
    [TOO_MANY_ALLOCATIONS] = {.what = "allocations and frees", .cause = "65,536 others were held"},
};

static const tally_meaning lost_names = {.what = "names", .cause = "there was no room for them"};

static const char *const join_failures[JOIN_FAILURE_COUNT] = {
    [JOIN_NO_ROOM] = "there was no room for their rings",
    [JOIN_NO_ACCESS] = "they ran as another user, or could not open the rings",
};

void emit_note(recorder *rec, const process_state *job, const char *format, ...) {
    char line[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    int64_t time = job ? job->seen : rec->last_pass;
    tape_note note = {job ? job->process : 0, tape_put_text(rec->dict, line)};
    emit(rec, tape_put_note(rec->dict, note), time, time, 0);
    rec->changed = true;
    if (rec->monitors && note.text != rec->last_said) /* each rank of a job has the same to say */
        say("%s", line);
    rec->last_said = note.text;
}

static void write_tally(recorder *rec, const process_state *job, const tally_meaning *meaning,
                        int64_t amount) {
    tape_dict *dict = rec->dict;
    if (amount <= 0)
        return;
    tape_ref what = tape_put_text(dict, meaning->what), cause = tape_put_text(dict, meaning->cause);
    if (cause)
        tape_writer_add(rec->writer,
                        (tape_event){job->tallied_at, job->seen, amount,
                                     tape_put_loss(dict, (tape_loss){job->process, what, cause})});
    else if (what)
        emit(rec, tape_put_misuse(dict, (tape_misuse){job->process, what}), job->seen, job->seen,
             amount);
    else
        emit(rec, tape_put_cost(dict, (tape_cost){job->process, meaning->part}), job->costed_at,
             job->seen, amount);
    rec->changed = true;
}

void account_for_process(recorder *rec, process_state *job, bool with_costs) {
    for (int i = 0; i < TALLY_COUNT; i++) {
        if (!tallies[i].what && !with_costs)
            continue;
        int64_t total = atomic_load(&job->view.shared->tallies[i]);
        write_tally(rec, job, &tallies[i], (int64_t)((uint64_t)total - job->tallies_seen[i]));
        job->tallies_seen[i] = total;
    }
    for (int i = 0; i < MISHAP_COUNT; i++) {
        write_tally(rec, job, &mishaps[i], job->mishaps[i]);
        job->mishaps[i] = 0;
    }
    write_tally(rec, job, &lost_names, job->view.lost_names);
    job->view.lost_names = 0;
    job->tallied_at = job->seen;
    if (with_costs) {
        write_tally(rec, job, &tallies[COST_OF_JOB],
                    (int64_t)((double)job->record_count * rec->record_cost));
        job->record_count = 0;
        job->costed_at = job->seen;
    }
}

void account_for_absent(recorder *rec, const char *cause, int64_t processes) {
    if (!processes)
        return;
    tape_loss loss = {.what = tape_put_text(rec->dict, "whole processes"),
                      .cause = tape_put_text(rec->dict, cause)};
    emit(rec, tape_put_loss(rec->dict, loss), rec->now, rec->now, processes);
}

void account_for_recorder(recorder *rec) {
    tape_dict *dict = rec->dict;
    int64_t cpu = clock_ns(CLOCK_PROCESS_CPUTIME_ID) + rec->workers_cpu_ns;
    emit(rec, tape_put_cost(dict, (tape_cost){.part = TAPE_COST_RECORDER}),
         rec->last_accounts ? rec->last_accounts : rec->now, rec->now, cpu - rec->cpu_accounted);
    rec->cpu_accounted = cpu;
    emit(rec, tape_put_clock(dict, (tape_clock){rec->host, rec->chosen.show_uptime}), rec->now,
         rec->now, clock_ns(CLOCK_REALTIME) - (now_ns() - rec->now));
    rec->last_accounts = rec->now;
    session_touch(&rec->joined);
    session_count_neighbours(&rec->joined);

    _Atomic uint32_t *failed = rec->joined.shared->failed_joins;
    processes_hear_roll_call(rec);
    for (int i = 0; i < JOIN_FAILURE_COUNT; i++)
        account_for_absent(rec, join_failures[i], atomic_exchange(&failed[i], 0));
}

tape_event open_gap(recorder *rec, const process_state *job) {
    const channel *shared = job->view.shared;
    int64_t since = atomic_load(&shared->gap_since), until = atomic_load(&shared->gap_until);
    if (since <= 0 || since == job->gpu.last_gap_start)
        return (tape_event){0};
    tape_gap gap = {job->process, atomic_load(&shared->gap_reason)};
    return (tape_event){since, MAX(since, until ? until : job->seen), -1,
                        tape_put_gap(rec->dict, gap)};
}

/* Nearly all of it is reading the clock. */
double measure_record_cost(bool use_tsc) {
    enum { READS = 256, ROUNDS = 4 };
    int64_t best = INT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t start = now_ns();
        for (int i = 0; i < READS; i++)
            (void)ticks_now(use_tsc);
        int64_t elapsed = now_ns() - start;
        best = MIN(best, elapsed);
    }
    return (double)best / READS + 2;
}
