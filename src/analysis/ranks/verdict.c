/* Who is to blame for stalls. A rank that is itself waiting somewhere is not: one that stops in its
 * own code soon has every communicator of the job waiting, and only it is named. */
#include "analysis/ranks/stalls.h"
#include "tape/operations.h"

enum { MAX_VERDICTS = 8 };

typedef struct {
    tape_report *report;
    map first_wait;   /* by process: its oldest call that is stuck */
    map stuck_kernel; /* by process: a hang in other work than communication */
    const map *hanging;
    map blamed; /* processes; 0 stands for the missing ones */
} judge;

static const standing *first_wait_of(const judge *self, const member *who) {
    return (const standing *)map_get(&self->first_wait, (uintptr_t)who->process);
}

static int64_t rank_of(const member *who) {
    int64_t rank = who->process->rank;
    return rank != UNKNOWN && rank <= INT32_MAX ? rank : who->place->rank;
}

static void blame(report_verdict *verdict, const member *who) {
    ranks_add(&verdict->culprits, rank_of(who));
    if (!verdict->culprit) {
        verdict->culprit = who->process;
        verdict->last = who->last;
    }
}

static bool is_awaited(const stall *stuck, const member *who) {
    return is_point_to_point(stuck->usual->call.site->operation) ? who == stuck->peer
                                                                 : never_entered(who, stuck);
}

/* One that the watchdog found waiting was killed for that, and did not cause it. */
static bool left_a_waiter(const judge *self, const stall *stuck, const member *who) {
    if (!is_awaited(stuck, who) && map_get(self->hanging, (uintptr_t)who->process))
        return false;
    return left_early(who, stuck->longest_lived);
}

static bool is_behind_other_call(const judge *self, const standing *call) {
    const standing *first = first_wait_of(self, call->who);
    return first && first->call.at < call->call.at && first->call.site->stream &&
           first->call.site->stream == call->call.site->stream &&
           first->call.communicator != call->call.communicator;
}

static void blame_callers(const judge *self, const stall *stuck, report_verdict *verdict) {
    for (const standing *each = stuck->calls; each < stuck->calls + stuck->call_count; each++) {
        bool guilty = verdict->cause == VERDICT_MISMATCH ? !calls_agree(each, stuck->usual)
                      : verdict->cause == VERDICT_DEADLOCK
                          ? is_behind_other_call(self, each)
                          : map_get(&self->stuck_kernel, (uintptr_t)each->who->process) != 0;
        if (guilty && !verdict->culprit && verdict->cause == VERDICT_MISMATCH)
            verdict->instead = each->call;
        if (guilty && !verdict->culprit && verdict->cause == VERDICT_DEADLOCK)
            verdict->instead = first_wait_of(self, each->who)->call;
        if (guilty)
            blame(verdict, each->who);
    }
}

static void blame_members(const judge *self, const stall *stuck, report_verdict *verdict) {
    bool transfer = is_point_to_point(stuck->usual->call.site->operation);
    const member *first = transfer ? stuck->peer : stuck->members;
    for (size_t i = 0; first && i < (transfer ? 1 : stuck->member_count); i++) {
        const standing *elsewhere = first_wait_of(self, &first[i]);
        bool guilty =
            verdict->cause == VERDICT_DEAD
                ? left_a_waiter(self, stuck, &first[i])
                : is_awaited(stuck, &first[i]) && !elsewhere == (verdict->cause == VERDICT_ABSENT);
        if (guilty && !verdict->culprit && verdict->cause == VERDICT_DEADLOCK && elsewhere)
            verdict->instead = elsewhere->call;
        if (guilty)
            blame(verdict, &first[i]);
    }
}

/* Only a communicator of the whole job numbers its ranks as the job does. */
static void blame_the_missing(const judge *self, const stall *stuck, report_verdict *verdict) {
    const report_call *call = &stuck->usual->call;
    rank_set present = {0};
    if (!is_point_to_point(call->site->operation)) {
        for (size_t i = 0; i < stuck->member_count; i++)
            ranks_add(&present, stuck->members[i].place->rank);
        ranks_settle(&present);
        verdict->culprits = ranks_not_in(&present, call->communicator->size);
        LIST_FREE(present.runs);
    } else if (!stuck->peer && call->site->peer >= 0 && call->site->peer <= INT32_MAX) {
        ranks_add(&verdict->culprits, call->site->peer);
    }
    const report_ranks *ranks = &self->report->ranks;
    const report_job *job = ranks->jobs.count == 1 ? ranks->jobs.items : NULL;
    verdict->counted_in_group = !job || job->world_size != call->communicator->size;
    if (job && verdict->counted_in_group && verdict->culprits.runs.count &&
        job->missing.count == 1) {
        verdict->culprits.runs.count = 0;
        ranks_add(&verdict->culprits, job->missing.runs.items->first);
        verdict->counted_in_group = false;
    }
}

static report_verdict accuse(const judge *self, const stall *stuck, verdict_cause cause) {
    report_verdict verdict = {cause, stuck->usual->call, .waited_ns = stuck->waited_ns};
    if (cause == VERDICT_MISSING)
        blame_the_missing(self, stuck, &verdict);
    if (cause == VERDICT_ABSENT || cause == VERDICT_DEAD || cause == VERDICT_DEADLOCK)
        blame_members(self, stuck, &verdict);
    if (cause == VERDICT_MISMATCH || cause == VERDICT_STUCK_GPU || cause == VERDICT_DEADLOCK)
        blame_callers(self, stuck, &verdict);
    ranks_settle(&verdict.culprits);
    return verdict;
}

static bool is_in(const rank_set *set, int64_t rank) {
    LIST_EACH(run, set->runs)
        if (rank >= run->first && rank <= run->last)
            return true;
    return false;
}

/* The thread that made its last call says the most; otherwise the main thread. */
static const report_item *item_of(const tape_report *report, const report_items *items,
                                  const report_verdict *verdict) {
    int64_t thread = verdict->last.site ? verdict->last.site->thread : 0;
    int64_t caller = tape_get_thread(report->dict, thread)->tid;
    const report_item *best = NULL;
    int best_worth = 0;
    LIST_EACH(item, *items) {
        int worth = item->tid == caller ? 3 : item->tid == verdict->culprit->pid ? 2 : 1;
        if (item->process == verdict->culprit &&
            (worth > best_worth || (worth == best_worth && item->start >= best->start))) {
            best = item;
            best_worth = worth;
        }
    }
    return best;
}

static void describe_culprit(const judge *self, report_verdict *verdict) {
    const tape_report *report = self->report;
    verdict->scope = item_of(report, &report->open_scopes, verdict);
    verdict->wait = item_of(report, &report->waits, verdict);
    verdict->launch = item_of(report, &report->launches, verdict);
    verdict->stuck = (const report_item *)map_get(&self->stuck_kernel, (uintptr_t)verdict->culprit);
    LIST_EACH(loss, report->losses)
        verdict->uncertain |= loss->process == verdict->culprit && loss->what &&
                              strcmp(loss->what, "collectives") == 0;
}

static void pronounce(judge *self, const stall *stuck, report_verdict verdict) {
    report_ranks *ranks = &self->report->ranks;
    if (map_get(&self->blamed, (uintptr_t)verdict.culprit) ||
        ranks->verdicts.count == MAX_VERDICTS) {
        LIST_FREE(verdict.culprits.runs);
        return;
    }
    map_put(&self->blamed, (uintptr_t)verdict.culprit, 1);
    for (const standing *each = stuck->calls; each < stuck->calls + stuck->call_count; each++)
        if (!verdict.culprit || !is_in(&verdict.culprits, rank_of(each->who)))
            ranks_add(&verdict.waiting, rank_of(each->who));
    ranks_settle(&verdict.waiting);
    if (verdict.culprit)
        describe_culprit(self, &verdict);
    *LIST_PUSH(ranks->verdicts) = verdict;
}

static void judge_stall(judge *self, const stall *stuck) {
    static const verdict_cause causes[] = {VERDICT_MISMATCH, VERDICT_DEAD, VERDICT_ABSENT,
                                           VERDICT_STUCK_GPU, VERDICT_MISSING};
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        report_verdict verdict = accuse(self, stuck, causes[i]);
        if (verdict.culprits.count) {
            pronounce(self, stuck, verdict);
            return;
        }
    }
}

/* Every rank waits. Either some collective has all its ranks, or they wait for each other. */
static void judge_without_culprit(judge *self, const stall_survey *survey) {
    const stall *chosen = NULL;
    int64_t fewest = INT64_MAX;
    LIST_EACH(stuck, survey->stalls) {
        report_verdict verdict = accuse(self, stuck, VERDICT_DEADLOCK);
        if (verdict.culprits.count < fewest) {
            fewest = verdict.culprits.count;
            chosen = stuck;
        }
        LIST_FREE(verdict.culprits.runs);
    }
    if (chosen)
        pronounce(self, chosen, accuse(self, chosen, fewest ? VERDICT_DEADLOCK : VERDICT_TRANSFER));
}

static void learn_waits(judge *self, const stall_survey *survey) {
    LIST_EACH(stuck, survey->stalls) {
        for (const standing *each = stuck->calls; each < stuck->calls + stuck->call_count; each++) {
            const standing *first = first_wait_of(self, each->who);
            if (!first || each->call.at < first->call.at)
                map_put(&self->first_wait, (uintptr_t)each->who->process, (uintptr_t)each);
        }
    }
}

static bool is_in_other_work(const tape_report *report, const report_item *hang) {
    if (hang->name)
        return !is_communication_kernel(hang->name->mangled);
    size_t suspects = 0;
    LIST_EACH(launch, report->hang_suspects) {
        if (!is_hang_suspect_of(report, launch, hang))
            continue;
        if (launch->name && is_communication_kernel(launch->name->mangled))
            return false;
        suspects++;
    }
    return suspects > 0;
}

/* Only the oldest unfinished launch tells: later ones may just wait behind a collective.
 * Between detail windows, the hang itself says all that is known. */
static void learn_stuck_kernels(judge *self) {
    map oldest = {0};
    LIST_EACH(launch, self->report->launches) {
        const report_item *known =
            (const report_item *)map_get(&oldest, (uintptr_t)launch->process);
        if (((const tape_launch *)launch->fields)->state == TAPE_LAUNCH_UNFINISHED &&
            (!known || launch->start < known->start))
            map_put(&oldest, (uintptr_t)launch->process, (uintptr_t)launch);
    }
    LIST_EACH(hang, self->report->hangs) {
        const report_item *launch = (const report_item *)map_get(&oldest, (uintptr_t)hang->process);
        if (!launch)
            continue;
        bool untraced = ((const tape_launch *)launch->fields)->untraced;
        if (untraced ? is_in_other_work(self->report, hang)
                     : launch->name && !is_communication_kernel(launch->name->mangled))
            map_put(&self->stuck_kernel, (uintptr_t)hang->process,
                    (uintptr_t)(untraced ? hang : launch));
    }
    map_free(&oldest);
}

void add_verdicts(report_builder *builder) {
    stall_survey survey = find_stalls(builder);
    judge self = {builder->report, .hanging = &survey.hanging};
    learn_waits(&self, &survey);
    learn_stuck_kernels(&self);
    LIST_EACH(stuck, survey.stalls)
        judge_stall(&self, stuck);
    if (!builder->report->ranks.verdicts.count)
        judge_without_culprit(&self, &survey);
    map_free(&self.first_wait);
    map_free(&self.stuck_kernel);
    map_free(&self.blamed);
    stalls_free(&survey);
}
