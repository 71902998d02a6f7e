/* Which clocks, processes and devices of several traces are the same. */
#include "base/hash.h"
#include "import/intake.h"
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

/* uprofile's threads read the clock before they wait for the file. */
#define ROTATION_OVERLAP (10 * MILLISECOND)

typedef struct {
    char text[512];
} short_text;

static known_process *process_at(const import_intake *intake, size_t place) {
    return place ? &intake->processes.items[place - 1] : NULL;
}

static tape_process fields_of(import_intake *intake, const traced_process *process) {
    if (!intake->names)
        intake->names = tape_dict_new();
    return (tape_process){tape_put_text(intake->names, process->host), process->pid, process->rank,
                          process->first, tape_put_text(intake->names, process->command)};
}

static uint64_t name_key(tape_process fields) {
    return HASH_OF(fields.host, fields.pid, fields.rank, fields.pid < 0 ? fields.command : 0);
}

static bool overlaps(const process_window *window, const traced_process *process) {
    return MIN(window->last, process->last) - MAX(window->first, process->first) >
           (process->rotates ? ROTATION_OVERLAP : -1);
}

static bool overlaps_any(const known_process *known, const traced_process *process) {
    LIST_EACH(window, known->windows)
        if (overlaps(window, process))
            return true;
    return false;
}

static bool is_new_trace(const import_intake *intake, size_t namesake,
                         const traced_process *process, failure *why) {
    for (const known_process *known; (known = process_at(intake, namesake));
         namesake = known->namesake)
        LIST_EACH(window, known->windows)
            if (window->first == process->first && window->last == process->last &&
                window->path != intake->path && overlaps(window, process))
                return fail(why, "%s and %s hold the same trace: it would count twice",
                            window->path, intake->path);
    return true;
}

/* "rank 3, pid 120": it tells this process's host and devices from all others. */
static tape_ref title_for(import_intake *intake, const traced_process *process) {
    short_text title;
    if (process->rank >= 0 && process->pid >= 0)
        snprintf(title.text, sizeof title, "rank %" PRId64 ", pid %" PRId64, process->rank,
                 process->pid);
    else if (process->rank >= 0)
        snprintf(title.text, sizeof title, "rank %" PRId64, process->rank);
    else if (process->pid >= 0)
        snprintf(title.text, sizeof title, "pid %" PRId64 "%s%.200s", process->pid,
                 process->host ? " on " : "", process->host ? process->host : "");
    else
        snprintf(title.text, sizeof title, "%.200s",
                 process->command ? process->command : basename(intake->path));
    uint64_t key = hash_text(title.text);
    uint64_t uses = map_get(&intake->uses_by_title, key) + 1;
    map_put(&intake->uses_by_title, key, uses);
    if (uses > 1)
        snprintf(strchr(title.text, '\0'), 32, " #%" PRIu64, uses);
    return tape_put_text(intake->names, title.text);
}

static size_t add_process(import_intake *intake, const traced_process *process, size_t namesake) {
    tape_process fields = fields_of(intake, process);
    /* Nothing else tells two namesakes apart that began at once. */
    size_t entries = tape_dict_count(intake->names);
    tape_ref ref;
    while ((ref = tape_put_process(intake->names, fields)) < entries)
        fields.started++;
    known_process added = {ref, title_for(intake, process), process->rotates, .namesake = namesake};
    *LIST_PUSH(intake->processes) = added;
    map_put(&intake->process_by_name, name_key(fields), intake->processes.count);
    if (process->rank >= 0)
        map_put(&intake->process_by_rank, (uint64_t)process->rank, intake->processes.count);
    intake->result->processes++;
    return intake->processes.count;
}

tape_ref intake_process(import_intake *intake, traced_process process, failure *why) {
    size_t namesake = map_get(&intake->process_by_name, name_key(fields_of(intake, &process)));
    if (!is_new_trace(intake, namesake, &process, why))
        return 0;
    /* Containers give one pid to processes that run at the same time. */
    size_t place = namesake && !overlaps_any(process_at(intake, namesake), &process) ? namesake : 0;
    size_t peer = process.rank < 0 ? 0 : map_get(&intake->process_by_rank, (uint64_t)process.rank);
    if (peer && peer != place)
        return fail(why, "%s and %s are both rank %" PRId64 ": make a tape of each run",
                    process_at(intake, peer)->windows.items->path, intake->path, process.rank);
    place = place ? place : add_process(intake, &process, namesake);
    known_process *known = &intake->processes.items[place - 1];
    *LIST_PUSH(known->windows) =
        (process_window){intake->path, intake->track, process.first, process.last, process.cut_off};
    intake->main_process = intake->main_process ? intake->main_process : place;
    return tape_import(intake->dict, intake->names, known->ref);
}

static int64_t main_host(const import_intake *intake) {
    return tape_get_process(intake->names, process_at(intake, intake->main_process)->ref)->host;
}

static tape_ref titled(import_intake *intake, const char *what) {
    char text[2 * sizeof(short_text)];
    snprintf(text, sizeof text, "%s of %s", what,
             tape_get_text(intake->names, process_at(intake, intake->main_process)->title));
    return tape_put_text(intake->dict, text);
}

tape_ref intake_host(import_intake *intake) {
    return main_host(intake) ? tape_import(intake->dict, intake->names, main_host(intake))
                             : titled(intake, "the host");
}

bool intake_clock(import_intake *intake, trace_clock clock, int64_t first, failure *why) {
    static const char *const times[] = {"dates", "times since boot", "times of an unknown clock"};
    if (intake->path_with_clock && clock != intake->clock)
        return fail(why, "%s has %s and %s has %s, so they cannot be lined up: make a tape of each",
                    intake->path_with_clock, times[intake->clock], intake->path, times[clock]);
    if (intake->path_with_clock && clock == CLOCK_UNKNOWN)
        intake_remark(intake,
                      "The traces have no dates. They are lined up as if they had one clock.");
    intake->clock = clock;
    intake->path_with_clock = intake->path;
    tape_ref site = tape_put_clock(intake->dict, (tape_clock){.host = intake_host(intake)});
    if (clock == CLOCK_OF_DATES)
        intake_add(intake, (tape_event){first, first, first, site});
    return true;
}

tape_ref intake_device(import_intake *intake, int64_t index, tape_device fields) {
    uint64_t key = HASH_OF(main_host(intake), index);
    uint64_t owner = map_get(&intake->owner_by_device, key);
    if (main_host(intake) && owner && owner != intake->main_process)
        intake_remark(intake, "Processes of one host use the same GPU index. Traces do not say "
                              "whether that is one GPU, so each process has its own here.");
    map_put(&intake->owner_by_device, key, intake->main_process);
    char what[32];
    snprintf(what, sizeof what, "GPU %" PRId64, index);
    fields.uuid = titled(intake, what);
    return tape_put_device(intake->dict, fields);
}
