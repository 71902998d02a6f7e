/* A process can have several traces, named in any order, so its life is known only at the end. */
#include "base/numbers.h"
#include "import/intake.h"

#define BETWEEN_RUNS (10 * SECOND)

static int by_time(const void *left, const void *right) {
    return COMPARE(((const process_window *)left)->first, ((const process_window *)right)->first);
}

static const process_window *last_window(const known_process *process) {
    return &process->windows.items[process->windows.count - 1];
}

static int by_last_track(const void *left, const void *right) {
    return COMPARE(last_window(left)->track, last_window(right)->track);
}

static void write_life(import_intake *intake, const known_process *process) {
    tape_ref ref = tape_import(intake->dict, intake->names, process->ref);
    const process_window *first = process->windows.items, *last = last_window(process);
    tape_ref gap = tape_put_gap(intake->dict, (tape_gap){ref, TAPE_GAP_PAUSED});
    for (const process_window *window = first; window < last; window++) {
        if (process->rotates && window[1].first - window->last <= BETWEEN_RUNS)
            continue;
        intake_add(intake, (tape_event){window->last, window[1].first, -1, gap});
        if (process->rotates)
            intake_remark(intake, "%s ends long before %s begins: it may be of an earlier run.",
                          window->path, window[1].path);
    }
    tape_life life = {.process = ref, .end = last->cut_off ? TAPE_END_UNKNOWN : TAPE_STOPPED};
    intake_add(intake,
               (tape_event){first->first, last->last, 0, tape_put_life(intake->dict, life)});
}

static void check_one_run(import_intake *intake) {
    const process_window *ends_first = NULL, *begins_last = NULL;
    LIST_EACH(process, intake->processes) {
        if (!ends_first || last_window(process)->last < ends_first->last)
            ends_first = last_window(process);
        if (!begins_last || process->windows.items->first > begins_last->first)
            begins_last = process->windows.items;
    }
    if (ends_first && begins_last->first - ends_first->last > BETWEEN_RUNS)
        intake_remark(
            intake,
            "%s ends before %s begins. To compare runs, make a tape of each and use gputape diff.",
            ends_first->path, begins_last->path);
}

bool intake_write_lives(import_intake *intake, failure *why) {
    LIST_EACH(process, intake->processes)
        LIST_SORT(process->windows, by_time);
    check_one_run(intake);
    LIST_SORT(intake->processes, by_last_track);
    for (size_t i = 0; i < intake->processes.count;) {
        const known_process *all = intake->processes.items;
        if (!intake_reopen_track(intake, last_window(&all[i])->track, why))
            return false;
        while (i < intake->processes.count && last_window(&all[i])->track == intake->track)
            write_life(intake, &all[i++]);
        if (!intake_close_track(intake, why))
            return false;
    }
    return true;
}
