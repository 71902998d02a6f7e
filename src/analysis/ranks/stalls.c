#include "analysis/ranks/stalls.h"

#include "base/clock.h"
#include "base/hash.h"
#include "tape/operations.h"

/* How long a wait must have lasted to be a hang, unless the watchdog has called it one. */
#define HANG_OF_THE_LIVING (60 * SECOND)
#define HANG_OF_THE_KILLED (10 * SECOND)
#define ONE_KILL (2 * SECOND) /* ranks that are killed together end within this */

typedef struct {
    const tape_report *report;
    stall_survey found;
    map transfers; /* how many a member made, by lane */
} surveyor;

static bool is_transfer(const standing *each) {
    return is_point_to_point(each->call.site->operation);
}

static uint64_t lane_of(const member *who, int64_t operation, int64_t peer) {
    return HASH_OF((int64_t)(intptr_t)who, operation, peer);
}

static const tape_standing *standing_in(const report_builder *builder, const tape_event *event) {
    const tape_dict *dict = builder->report->dict;
    const tape_standing *site = tape_fields(dict, event->site);
    if (tape_kind_of(dict, event->site) != TAPE_STANDING || !site->communicator ||
        event->start >= builder->request->to || !process_of(builder, site->process))
        return NULL;
    const tape_communicator *place = tape_get_communicator(dict, site->communicator);
    return place->rank >= 0 && place->rank <= INT32_MAX ? site : NULL;
}

static int by_place(const void *left, const void *right) {
    const tape_communicator *one = ((const member *)left)->place;
    const tape_communicator *other = ((const member *)right)->place;
    return one->id != other->id ? COMPARE(one->id, other->id) : COMPARE(one->rank, other->rank);
}

static map gather_members(surveyor *self, const report_builder *builder) {
    map by_fields = {0};
    LIST_EACH(event, builder->content->kept) {
        const tape_standing *site = standing_in(builder, event);
        const tape_communicator *place =
            site ? tape_get_communicator(self->report->dict, site->communicator) : NULL;
        if (place && !map_get(&by_fields, (uintptr_t)place)) {
            *LIST_PUSH(self->found.members) =
                (member){process_of(builder, site->process), .place = place};
            map_put(&by_fields, (uintptr_t)place, 1);
        }
    }
    LIST_SORT(self->found.members, by_place);
    LIST_EACH(each, self->found.members)
        map_put(&by_fields, (uintptr_t)each->place, (uintptr_t)each);
    return by_fields;
}

static void count_call(surveyor *self, member *who, const standing *added) {
    int64_t count = capped_sum(added->call.sequence, 1);
    if (is_transfer(added)) {
        uint64_t lane = lane_of(who, added->call.site->operation, added->call.site->peer);
        if (count > (int64_t)map_get(&self->transfers, lane))
            map_put(&self->transfers, lane, (uint64_t)count);
        return;
    }
    who->unnumbered |= count <= 0;
    if (launch_finished(added->state))
        who->last_finish = larger(who->last_finish, added->end);
    if (count > who->entered)
        who->last = added->call;
    who->entered = larger(who->entered, count);
}

/* In each communicator: collectives by number and rank, then sends and receives. */
static int by_turn(const void *left, const void *right) {
    const standing *one = left;
    const standing *other = right;
    int order = COMPARE(one->who->place->id, other->who->place->id);
    order = order ? order : COMPARE(is_transfer(one), is_transfer(other));
    order = order ? order : COMPARE(one->call.sequence, other->call.sequence);
    return order ? order : COMPARE(one->who, other->who);
}

static void gather(surveyor *self, const report_builder *builder) {
    const tape_dict *dict = self->report->dict;
    map members = gather_members(self, builder);
    LIST_EACH(event, builder->content->kept) {
        const tape_standing *site = standing_in(builder, event);
        if (!site || !site->collective)
            continue;
        const tape_communicator *place = tape_get_communicator(dict, site->communicator);
        member *who = (member *)map_get(&members, (uintptr_t)place);
        if (!who)
            continue;
        standing added = {who,
                          {tape_get_collective(dict, site->collective), place, event->value,
                           larger(event->start, 0)},
                          site->state,
                          larger(event->end, 0)};
        count_call(self, who, &added);
        *LIST_PUSH(self->found.standings) = added;
    }
    map_free(&members);
    LIST_SORT(self->found.standings, by_turn);
    LIST_EACH(hang, self->report->hangs)
        map_put(&self->found.hanging, (uintptr_t)hang->process, 1);
}

/* A host may call it long before its GPU gets there. Without the GPU's word, only a host that has
 * stopped calling shows a wait. An aborted collective finishes, and so has a timing. */
static int64_t waited_in(const standing *waiter) {
    if (launch_finished(waiter->state))
        return waiter->end - waiter->call.at;
    int64_t since = larger(waiter->call.at, waiter->who->last_finish);
    if (waiter->state != TAPE_LAUNCH_UNFINISHED)
        since = larger(since, waiter->who->last.at);
    return larger(waiter->who->process->ended_at, since) - since;
}

static bool may_have_finished_unseen(const standing *waiter) {
    const report_process *process = waiter->who->process;
    return waiter->state != TAPE_LAUNCH_UNFINISHED && !process->died &&
           process->end != TAPE_RUNNING && process->end != TAPE_LOST_SIGHT;
}

static bool has_hung(const surveyor *self, const standing *waiter) {
    const report_process *process = waiter->who->process;
    if (!launch_finished(waiter->state) && map_get(&self->found.hanging, (uintptr_t)process))
        return true;
    return !may_have_finished_unseen(waiter) &&
           waited_in(waiter) >= (process->died ? HANG_OF_THE_KILLED : HANG_OF_THE_LIVING);
}

bool left_early(const member *leaver, const standing *waiter) {
    const report_process *one = leaver->process, *other = waiter->who->process;
    if ((one->end != TAPE_EXITED && !one->died) || one->ended_at < 0 ||
        one->ended_at >= other->ended_at || may_have_finished_unseen(waiter) ||
        one->ended_at - waiter->call.at >= HANG_OF_THE_KILLED)
        return false;
    return other->ended_at - one->ended_at >= ONE_KILL || one->end != other->end ||
           one->code != other->code;
}

bool calls_agree(const standing *one, const standing *other) {
    const tape_collective *left = one->call.site, *right = other->call.site;
    return left->operation == right->operation && left->peer == right->peer &&
           (left->bytes == right->bytes || left->bytes < 0 || right->bytes < 0);
}

/* Boyer and Moore's vote. Of two that differ, the lower rank's stays. */
static void find_usual_call(stall *stuck) {
    size_t lead = 0;
    for (const standing *each = stuck->calls + stuck->call_count; each-- > stuck->calls;) {
        if (!lead || (lead == 1 && each == stuck->calls && stuck->call_count == 2)) {
            stuck->usual = each;
            lead = 0;
        }
        lead += calls_agree(each, stuck->usual) ? 1 : (size_t)-1;
    }
    for (size_t i = 0; i < stuck->call_count; i++)
        stuck->mismatched |= !calls_agree(&stuck->calls[i], stuck->usual);
}

/* Whether the recording of this member shows what it did while `waiter` waited. */
static bool was_in_sight(const member *one, const standing *waiter) {
    const report_process *process = one->process;
    return process->end == TAPE_EXITED || process->died || process->ended_at >= waiter->call.at;
}

static bool is_held_up(const stall *stuck, const standing *waiter, const member *absent) {
    if (stuck->mismatched || waiter->state == TAPE_LAUNCH_UNFINISHED)
        return true;
    if (!launch_finished(waiter->state))
        return absent && was_in_sight(absent, waiter);
    bool lacks_members = (int64_t)stuck->member_count < waiter->call.communicator->size;
    return waiter->who->process->died && waits_for_all(waiter->call.site->operation) &&
           (absent || (lacks_members && waiter->who->entered - 1 == waiter->call.sequence));
}

static const member *first_to_end(const stall *stuck, bool only_absent) {
    const member *first = NULL;
    for (const member *each = stuck->members; each < stuck->members + stuck->member_count; each++)
        if ((!only_absent || never_entered(each, stuck)) &&
            (!first || each->process->ended_at < first->process->ended_at))
            first = each;
    return first;
}

static bool note_if_stuck(surveyor *self, stall stuck) {
    bool transfer = is_transfer(stuck.calls), hung = false;
    const member *absent = transfer ? stuck.peer : first_to_end(&stuck, true);
    const member *ended = absent || transfer ? absent : first_to_end(&stuck, false);
    stuck.since = INT64_MAX;
    stuck.longest_lived = stuck.calls;
    for (const standing *each = stuck.calls; each < stuck.calls + stuck.call_count; each++) {
        if (each->who->process->ended_at > stuck.longest_lived->who->process->ended_at)
            stuck.longest_lived = each;
        if (!is_held_up(&stuck, each, absent))
            continue;
        hung |= has_hung(self, each) || (stuck.mismatched && each->who->process->died) ||
                (ended && !launch_finished(each->state) && left_early(ended, each));
        stuck.since = smaller(stuck.since, each->call.at);
        stuck.waited_ns = larger(stuck.waited_ns, waited_in(each));
    }
    if (hung)
        *LIST_PUSH(self->found.stalls) = stuck;
    return hung;
}

static void survey_transfer(surveyor *self, stall group, const standing *waiter) {
    const tape_collective *site = waiter->call.site;
    bool sends = site->operation == TAPE_SEND;
    if (waiter->state != TAPE_LAUNCH_UNFINISHED && (sends || launch_finished(waiter->state)))
        return;
    member wanted = {.place =
                         &(tape_communicator){.id = waiter->who->place->id, .rank = site->peer}};
    group.peer = bsearch(&wanted, group.members, group.member_count, sizeof wanted, by_place);
    uint64_t lane = lane_of(group.peer, sends ? TAPE_RECEIVE : TAPE_SEND, waiter->who->place->rank);
    group.usual = group.calls = waiter;
    group.call_count = 1;
    if ((int64_t)map_get(&self->transfers, lane) <= waiter->call.sequence)
        note_if_stuck(self, group);
}

static void survey_communicator(surveyor *self, stall group, const standing *next,
                                const standing *end) {
    bool done = false;
    for (size_t i = 0; i < group.member_count; i++) {
        if (i && group.members[i].place->rank == group.members[i - 1].place->rank)
            return; /* these are two runs, of which the report warns */
        done |= group.members[i].unnumbered;
    }
    while (next < end && !is_transfer(next)) {
        stall turn = group;
        for (turn.calls = next;
             next < end && !is_transfer(next) && next->call.sequence == turn.calls->call.sequence;
             next++)
            turn.call_count++;
        find_usual_call(&turn);
        done = done || note_if_stuck(self, turn);
    }
    for (; next < end; next++)
        survey_transfer(self, group, next);
}

static int by_age(const void *left, const void *right) {
    const stall *one = left;
    const stall *other = right;
    return one->since != other->since ? COMPARE(one->since, other->since)
                                      : COMPARE(one->calls, other->calls);
}

stall_survey find_stalls(const report_builder *builder) {
    surveyor self = {.report = builder->report};
    gather(&self, builder);
    const stall_survey *found = &self.found;
    for (size_t next_member = 0, end = 0; end < found->standings.count;) {
        size_t first = end;
        int64_t id = found->standings.items[first].who->place->id;
        while (end < found->standings.count && found->standings.items[end].who->place->id == id)
            end++;
        while (found->members.items[next_member].place->id != id)
            next_member++;
        stall group = {.members = &found->members.items[next_member]};
        for (; next_member < found->members.count &&
               found->members.items[next_member].place->id == id;
             next_member++)
            group.member_count++;
        survey_communicator(&self, group, found->standings.items + first,
                            found->standings.items + end);
    }
    LIST_SORT(self.found.stalls, by_age);
    map_free(&self.transfers);
    return self.found;
}

void stalls_free(stall_survey *survey) {
    LIST_FREE(survey->members);
    LIST_FREE(survey->standings);
    LIST_FREE(survey->stalls);
    map_free(&survey->hanging);
}
