/* A process that sets its own rank has two entries, and its early readings refer to the first. That
 * one has the same start and no life. Release 0.1.0 gave it a life that ends in an exec. */
#include "analysis/builder.h"
#include "base/hash.h"

static uint64_t moment_key(const tape_process *process, int64_t time) {
    return HASH_OF(process->host, process->pid, time);
}

static const tape_life *life_in(const tape_dict *dict, const tape_event *event) {
    return tape_kind_of(dict, event->site) == TAPE_LIFE ? tape_get_life(dict, event->site) : NULL;
}

typedef struct {
    const tape_dict *dict;
    map life_by_ref;                   /* to its event */
    map by_entry_start, by_life_start; /* the processes that have a life */
} lives;

static tape_ref successor_of(const lives *known, tape_ref ref) {
    const tape_process *process = tape_get_process(known->dict, ref);
    const tape_event *life = (const tape_event *)map_get(&known->life_by_ref, ref);
    if (life ? life_in(known->dict, life)->end != TAPE_EXECED : process->started <= 0)
        return 0;
    tape_ref later = life ? map_get(&known->by_life_start, moment_key(process, life->end))
                          : map_get(&known->by_entry_start, moment_key(process, process->started));
    const tape_process *other = later ? tape_get_process(known->dict, later) : process;
    return other->rank != process->rank && (!life || other->command == process->command) ? later
                                                                                         : 0;
}

map find_forerunners(const report_builder *builder) {
    lives known = {builder->report->dict, {0}, {0}, {0}};
    LIST_EACH(event, builder->content->kept) {
        const tape_life *life = life_in(known.dict, event);
        if (!life || !life->process)
            continue;
        const tape_process *process = tape_get_process(known.dict, life->process);
        map_put(&known.life_by_ref, life->process, (uintptr_t)event);
        map_put(&known.by_entry_start, moment_key(process, process->started), life->process);
        map_put(&known.by_life_start, moment_key(process, event->start), life->process);
    }
    map successors = {0};
    for (tape_ref ref = 1; ref < tape_dict_count(known.dict); ref++) {
        tape_ref later =
            tape_kind_of(known.dict, ref) == TAPE_PROCESS ? successor_of(&known, ref) : 0;
        if (later && !successor_of(&known, later))
            map_put(&successors, ref, later);
    }
    map_free(&known.life_by_ref);
    map_free(&known.by_entry_start);
    map_free(&known.by_life_start);
    return successors;
}
