/* Events that are kept whole, in bounded number. They enter the totals only when they are dropped
 * or the summary ends, so a summary that is stored and read again counts each once. */
#include "base/hash.h"
#include "tape/operations.h"
#include "tape/summary/state.h"

enum { MAX_HANG_SUSPECTS = 32 };

/* What goes first when a size cap leaves too little room. */
typedef enum { WORTH_NOTHING, WORTH_LITTLE, WORTH_SOME, WORTH_MUCH } worth;

typedef struct {
    uint64_t identity; /* a later event with the same one replaces it; 0: none does */
    uint64_t group;
    size_t oldest, newest; /* how many of its group stay */
    worth worth;
    size_t arrival;
    tape_event event;
} candidate;

typedef LIST(candidate) candidates;

bool kept_wants(const tape_dict *dict, tape_ref site) {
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

/* Those of a stream's latest hang are its newest, and have distinct names. */
static candidate hang_suspect_rule(const tape_launch *launch) {
    return rule(HASH_OF(TAPE_HANG, TAPE_LAUNCH, launch->stream, launch->name),
                HASH_OF(TAPE_HANG, TAPE_LAUNCH, launch->stream), 0, MAX_HANG_SUSPECTS, WORTH_MUCH);
}

static candidate launch_rule(const tape_launch *launch, int64_t start) {
    if (launch->hang_suspect)
        return hang_suspect_rule(launch);
    bool finished = launch->state == TAPE_LAUNCH_FINISHED || launch->state == TAPE_LAUNCH_TIMED;
    uint64_t group =
        HASH_OF(TAPE_LAUNCH, launch->stream, finished ? -1 : launch->state, launch->suspect != 0);
    uint64_t identity = HASH_OF(TAPE_LAUNCH, launch->thread, launch->stream, launch->name, start);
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

static candidate rule_for(const tape_dict *dict, tape_event event) {
    tape_kind kind = tape_kind_of(dict, event.site);
    tape_ref process = summary_process_of(dict, event.site);
    const void *fields = tape_fields(dict, event.site);
    const tape_life *life = fields;
    const tape_label *label = fields;
    const tape_hang *hang = fields;
    switch (kind) {
    case TAPE_LIFE:
        return rule(HASH_OF(kind, process), HASH_OF(kind, process), 0, 1,
                    life->end == TAPE_EXITED && !life->code ? WORTH_LITTLE : WORTH_MUCH);
    case TAPE_CLOCK:
        return rule(0, HASH_OF(kind, event.site), 1, 0, WORTH_MUCH);
    case TAPE_LABEL:
        return rule(HASH_OF(kind, process, label->target, label->id, label->device, label->domain),
                    HASH_OF(kind, label->target), 8192, 8192, WORTH_LITTLE);
    case TAPE_HANG:
        return rule(HASH_OF(kind, process, hang->stream, event.start),
                    HASH_OF(kind, process, hang->state == TAPE_LAUNCH_FINISHED), 32, 32,
                    hang->state == TAPE_LAUNCH_FINISHED ? WORTH_LITTLE : WORTH_MUCH);
    case TAPE_FAULT:
        return rule(0, HASH_OF(kind, process), 8, 8, WORTH_MUCH);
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

static void count_event(tape_summary *summary, tape_importer *from, tape_event event) {
    summary_site site = site_resolve(summary, from, event.site);
    if (site.row)
        summary_count(summary, from, &site, event);
    site_settle(summary, &site);
}

static void drop(tape_summary *summary, tape_importer *from, tape_event event) {
    const tape_dict *dict = from->source;
    tape_kind kind = tape_kind_of(dict, event.site);
    count_event(summary, from, event);
    if (kind == TAPE_CLOCK || kind == TAPE_HOLDING ||
        (kind == TAPE_LAUNCH && tape_get_launch(dict, event.site)->hang_suspect) ||
        (kind == TAPE_HANG && tape_get_hang(dict, event.site)->state == TAPE_LAUNCH_FINISHED))
        return;
    row_key key = {ROW_OMITTED, .variant = kind};
    if (kind != TAPE_LIFE && kind != TAPE_LABEL && kind != TAPE_RANK)
        key.process = import_ref(from, summary_process_of(dict, event.site));
    if (kind == TAPE_LAUNCH) {
        const tape_launch *launch = tape_get_launch(dict, event.site);
        const tape_stream *stream = tape_get_stream(dict, launch->stream);
        key.device = import_ref(from, stream->device);
        key.index = stream->id;
    }
    tally_add(&rows_get(&summary->content.rows, key)->spans, event.start, event.start);
}

static candidates latest_of_each(const tape_summary *summary) {
    candidates latest = {0};
    map seen = {0};
    for (size_t i = summary->kept.count; i--;) {
        candidate next = rule_for(summary->kept_dict, summary->kept.items[i]);
        next.arrival = i;
        next.event = summary->kept.items[i];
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

void kept_prune(tape_summary *summary, size_t max_events) {
    candidates all = latest_of_each(summary);
    if (!all.items)
        return;
    give_up_the_middle_of_groups(&all);
    qsort(all.items, all.count, sizeof(candidate), by_worth_and_newest);
    for (size_t i = max_events; i < all.count; i++)
        all.items[i].worth = WORTH_NOTHING;
    qsort(all.items, all.count, sizeof(candidate), by_arrival);

    tape_dict *old = summary->kept_dict;
    tape_importer from = {old, .target = summary->content.dict};
    summary->kept_dict = tape_dict_new();
    summary->kept.count = 0;
    LIST_EACH(next, all) {
        if (next->worth == WORTH_NOTHING) {
            drop(summary, &from, next->event);
        } else {
            next->event.site = tape_import(summary->kept_dict, old, next->event.site);
            *LIST_PUSH(summary->kept) = next->event;
        }
    }
    summary->kept_after_pruning = summary->kept.count;
    importer_free(&from);
    tape_dict_free(old);
    LIST_FREE(all);
}

void kept_add(tape_summary *summary, const tape_dict *dict, tape_event event) {
    event.site = tape_import(summary->kept_dict, dict, event.site);
    *LIST_PUSH(summary->kept) = event;
    tally_add(&summary->period, event.start, event.end);
    if (summary->kept.count > 2 * summary->kept_after_pruning + 4096)
        kept_prune(summary, SIZE_MAX);
}

void kept_finish(tape_summary *summary) {
    kept_prune(summary, SIZE_MAX);
    tape_importer from = {summary->kept_dict, .target = summary->content.dict};
    LIST_EACH(event, summary->kept) {
        count_event(summary, &from, *event);
        event->site = import_ref(&from, event->site);
        *LIST_PUSH(summary->content.kept) = *event;
    }
    summary->kept.count = 0;
    importer_free(&from);
}
