#include "tape/summary/worth.h"

#include "base/hash.h"
#include "base/map.h"
#include "tape/operations.h"
#include "tape/summary.h"

enum { MAX_HANG_SUSPECTS = 32 };

/* What goes first when there is too little room. */
typedef enum { WORTH_NOTHING, WORTH_LITTLE, WORTH_SOME, WORTH_MUCH, WORTH_MORE, WORTH_MOST } worth;

typedef struct {
    uint64_t identity; /* a later event with the same one replaces it; 0: none does */
    uint64_t group;
    size_t oldest, newest; /* how many of its group stay */
    worth worth;
    tape_ref process;
    bool is_life;
    size_t arrival;
    tape_event event;
} candidate;

typedef LIST(candidate) candidates;

bool is_kept_whole(const tape_dict *dict, tape_ref site) {
    switch (tape_kind_of(dict, site)) {
    case TAPE_SCOPE:
        return tape_get_scope(dict, site)->unfinished;
    case TAPE_SYNC:
        return tape_get_sync(dict, site)->unfinished;
    case TAPE_LAUNCH:
        return tape_get_launch(dict, site)->last || tape_get_launch(dict, site)->suspect ||
               tape_get_launch(dict, site)->hang_suspect;
    case TAPE_LIFE:
    case TAPE_CLOCK:
    case TAPE_LABEL:
    case TAPE_HANG:
    case TAPE_FAULT:
    case TAPE_TRIGGER:
    case TAPE_RANK:
    case TAPE_STANDING:
    case TAPE_HOLDING:
        return true;
    default:
        return false;
    }
}

static candidate rule(uint64_t identity, uint64_t group, size_t oldest, size_t newest,
                      worth value) {
    return (candidate){identity, group, oldest, newest, .worth = value};
}

static candidate launch_rule(const tape_launch *launch, int64_t start) {
    bool finished = launch->state == TAPE_LAUNCH_FINISHED || launch->state == TAPE_LAUNCH_TIMED;
    uint64_t group =
        HASH_OF(TAPE_LAUNCH, launch->stream, finished ? -1 : launch->state, launch->suspect != 0);
    uint64_t identity = HASH_OF(TAPE_LAUNCH, launch->thread, launch->stream, launch->name, start);
    if (launch->hang_suspect) /* those of a stream's latest hang are its newest */
        return rule(identity, HASH_OF(TAPE_HANG, TAPE_LAUNCH, launch->stream), 0, MAX_HANG_SUSPECTS,
                    WORTH_MUCH);
    return finished && !launch->suspect ? rule(identity, group, 0, 8, WORTH_LITTLE)
                                        : rule(identity, group, 16, 16, WORTH_SOME);
}

static candidate standing_rule(const tape_dict *dict, const tape_standing *standing) {
    const tape_collective *site = tape_get_collective(dict, standing->collective);
    bool by_peer = is_point_to_point(site->operation);
    return rule(0,
                HASH_OF(TAPE_STANDING, standing->communicator, standing->state,
                        by_peer ? site->operation : 0, by_peer ? site->peer : 0),
                32, 32, WORTH_MUCH);
}

/* The first and the last four failures stay, with as many holders as they can have. */
static candidate holding_rule(const tape_holding *holding) {
    uint64_t group =
        HASH_OF(TAPE_HOLDING, holding->process, holding->device, holding->memory, holding->moment);
    size_t kept = holding->moment == TAPE_REFUSED ? 4 : 64;
    return rule(0, group, kept, kept, holding->moment == TAPE_REFUSED ? WORTH_MUCH : WORTH_SOME);
}

static bool ended_well(const tape_life *life) {
    return (life->end == TAPE_EXITED && !life->code) || life->end == TAPE_EXECED ||
           life->end == TAPE_STOPPED;
}

static candidate rule_for(const tape_dict *dict, tape_event event, tape_ref process) {
    tape_kind kind = tape_kind_of(dict, event.site);
    const void *fields = tape_fields(dict, event.site);
    const tape_life *life = fields;
    const tape_label *label = fields;
    const tape_hang *hang = fields;
    switch (kind) {
    case TAPE_LIFE:
        return rule(HASH_OF(kind, process), HASH_OF(kind, process), 0, 1,
                    ended_well(life) ? WORTH_SOME : WORTH_MOST);
    case TAPE_LOSS:
        return rule(0, HASH_OF(kind), 8192, 8192, WORTH_MORE);
    case TAPE_CLOCK:
        return rule(0, HASH_OF(kind, event.site), 1, 0, WORTH_MOST);
    case TAPE_LABEL:
        return rule(HASH_OF(kind, process, label->target, label->id, label->device, label->domain),
                    HASH_OF(kind, label->target), 8192, 8192, WORTH_LITTLE);
    case TAPE_HANG:
        return rule(HASH_OF(kind, process, hang->stream, event.start),
                    HASH_OF(kind, process, hang->state == TAPE_LAUNCH_FINISHED), 32, 32,
                    hang->state == TAPE_LAUNCH_FINISHED ? WORTH_LITTLE : WORTH_MORE);
    case TAPE_FAULT:
        return rule(0, HASH_OF(kind, process), 8, 8, WORTH_MORE);
    case TAPE_LAUNCH:
        return launch_rule(fields, event.start);
    case TAPE_RANK:
        return rule(HASH_OF(kind, process), HASH_OF(kind, process), 0, 1, WORTH_MUCH);
    case TAPE_STANDING:
        return standing_rule(dict, fields);
    case TAPE_HOLDING:
        return holding_rule(fields);
    default:
        return rule(0, HASH_OF(kind, process), 256, 256, WORTH_SOME);
    }
}

static candidates latest_of_each(const tape_dict *dict, const tape_event_list *events) {
    candidates latest = {0};
    map seen = {0};
    for (size_t i = events->count; i--;) {
        tape_ref process = summary_process_of(dict, events->items[i].site);
        candidate next = rule_for(dict, events->items[i], process);
        next.process = process;
        next.is_life = tape_kind_of(dict, events->items[i].site) == TAPE_LIFE;
        next.arrival = i;
        next.event = events->items[i];
        if (!next.identity || !map_get(&seen, next.identity))
            *LIST_PUSH(latest) = next;
        map_put(&seen, next.identity, 1);
    }
    map_free(&seen);
    return latest;
}

static int by_arrival(const void *left, const void *right) {
    return COMPARE(((const candidate *)left)->arrival, ((const candidate *)right)->arrival);
}

static int by_group_and_time(const void *left, const void *right) {
    const candidate *one = left;
    const candidate *other = right;
    if (one->group != other->group)
        return COMPARE(one->group, other->group);
    int order = COMPARE(one->event.start, other->event.start);
    return order ? order : by_arrival(left, right);
}

static int by_worth_and_newest(const void *left, const void *right) {
    int order = COMPARE(((const candidate *)right)->worth, ((const candidate *)left)->worth);
    order = order
                ? order
                : COMPARE(((const candidate *)right)->is_life, ((const candidate *)left)->is_life);
    return order ? order : -by_arrival(left, right);
}

static void give_up_the_middle_of_groups(candidates *all) {
    qsort(all->items, all->count, sizeof(candidate), by_group_and_time);
    for (size_t first = 0, end = 0; first < all->count; first = end) {
        while (end < all->count && all->items[end].group == all->items[first].group)
            end++;
        for (size_t i = first + all->items[first].oldest; i + all->items[first].newest < end; i++)
            all->items[i].worth = WORTH_NOTHING;
    }
}

/* What a process was doing matters more if it died. And no event outlasts its process's ending,
 * without which the process would seem to have vanished. */
static void weigh_by_process(candidates *all) {
    map died = {0}, best = {0};
    LIST_EACH(next, *all)
        if (next->is_life && next->worth == WORTH_MOST)
            map_put(&died, next->process, 1);
    LIST_EACH(next, *all) {
        if (next->worth == WORTH_SOME && map_get(&died, next->process))
            next->worth = WORTH_MUCH;
        if (next->worth > map_get(&best, next->process))
            map_put(&best, next->process, next->worth);
    }
    LIST_EACH(next, *all)
        if (next->is_life)
            next->worth = (worth)map_get(&best, next->process);
    map_free(&died);
    map_free(&best);
}

tape_event_list keep_worthiest(const tape_dict *dict, tape_event_list *events, size_t most) {
    tape_event_list dropped = {0};
    candidates all = latest_of_each(dict, events);
    if (!all.items)
        return dropped;
    give_up_the_middle_of_groups(&all);
    if (all.count > most) {
        weigh_by_process(&all);
        LIST_SORT(all, by_worth_and_newest);
        for (size_t i = most; i < all.count; i++)
            all.items[i].worth = WORTH_NOTHING;
    }
    LIST_SORT(all, by_arrival);
    events->count = 0;
    LIST_EACH(next, all) {
        tape_event_list *list = next->worth == WORTH_NOTHING ? &dropped : events;
        *LIST_PUSH(*list) = next->event;
    }
    LIST_FREE(all);
    return dropped;
}
