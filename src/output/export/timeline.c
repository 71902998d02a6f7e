#include "output/export/timeline.h"

#include "base/paths.h"
#include "base/progress.h"
#include "output/export/spelling.h"
#include "output/layout.h"
#include <libgen.h>
#include <sys/stat.h>

enum { PROGRESS_EVENTS = 1 << 16 };

/* The output's file system has to have room for much more. */
static char *folder_to_sort_in(const char *output) {
    struct stat found;
    bool exists = output && lstat(output, &found) == 0;
    if (exists && S_ISDIR(found.st_mode))
        return copy_text(output);
    if (!output || (exists && !S_ISREG(found.st_mode)))
        return copy_text(temporary_folder("/var/tmp"));
    char *copy = copy_text(output), *folder = copy_text(dirname(copy));
    free(copy);
    return folder;
}

static uint32_t part_of(const tape_dict *dict, tape_ref site, tape_ref process, const map *parts) {
    int64_t host = tape_kind_of(dict, site) == TAPE_METRIC ? tape_get_metric(dict, site)->host
                                                           : tape_get_process(dict, process)->host;
    uint64_t number =
        map_get(parts, process) ? map_get(parts, process) : map_get(parts, (uint64_t)host);
    return number ? (uint32_t)number - 1 : 0;
}

static timeline_site survey(const tape_dict *dict, tape_ref ref, const map *parts) {
    tape_kind kind = tape_kind_of(dict, ref);
    site_place place = place_of(dict, ref);
    timeline_site site = {.part = parts ? part_of(dict, ref, place.process, parts) : 0,
                          .depth = 1 + (kind != TAPE_SCOPE),
                          .instant = is_instant(dict, ref),
                          .is_step = kind == TAPE_STEP,
                          .is_work = kind_in(WORK_KINDS, kind)};
    for (int64_t path = place.path; path; path = tape_get_path(dict, path)->parent)
        site.depth++;
    site.in_graph = site.is_work && tape_get_memset(dict, ref)->in_graph;
    site.detached = kind == TAPE_SCOPE && tape_get_scope(dict, ref)->overlapping;
    return site;
}

static bool add_event(timeline *line, tape_event event, const map *parts) {
    tape_kind kind = tape_kind_of(line->job->dict, event.site);
    /* These are only for tables. */
    if (kind == TAPE_SAMPLES || kind == TAPE_MEASURE || kind == TAPE_ALLOCATION ||
        kind == TAPE_ORDER)
        return true;
    while (line->sites.count <= event.site)
        *LIST_PUSH(line->sites) = (timeline_site){0};
    timeline_site *site = &line->sites.items[event.site];
    if (!site->depth)
        *site = survey(line->job->dict, event.site, parts);
    if (site->is_step && (uint64_t)event.value < (uint64_t)line->first_step)
        line->first_step = event.value;
    event = export_clip(line->job, event);
    return sorter_add(line->sorter, (sorted_event){event.start, event.end, event.value, event.site,
                                                   site->part, site->depth});
}

bool timeline_open(timeline *line, export_job *job, track_style style, void *writer,
                   const map *parts, failure *why) {
    *line = (timeline){job,
                       {job->names, style, .writer = writer},
                       .folder = folder_to_sort_in(job->output),
                       .first_step = UNKNOWN};
    line->sorter = sorter_new(line->folder, SORTER_USUAL_RUN);
    bool good = true;
    for (tape_batch batch; good && export_next(job, &batch);)
        for (size_t i = 0; i < batch.count && good; i++)
            good = add_event(line, batch.events[i], parts);
    line->next = sorter_next(line->sorter);
    return good ? export_read_all(job, why) : timeline_is_sound(line, why);
}

static void find_tracks(timeline *line, tape_ref ref, timeline_site *site) {
    tape_ref thread = place_of(line->job->dict, ref).thread;
    if (site->is_work && thread)
        site->launch_track = track_of_thread(&line->layout, thread);
    site->track = track_of_site(&line->layout, ref);
    site->detached &= site->track->type == TRACK_THREAD;
}

static void find_launch(timeline *line, const timeline_site *site, timeline_item *item) {
    int64_t time = item->event.value;
    bool shown = site->launch_track && time >= line->job->report->placed.from;
    if (site->in_graph && shown) {
        __auto_type recent = &line->graph_launches[((uint64_t)time * 0x9E3779B97F4A7C15U >> 32) %
                                                   RECENT_GRAPH_LAUNCHES];
        item->launch_number = recent->number;
        if (recent->track == site->launch_track && recent->time == time)
            return;
        *recent = (__typeof__(*recent)){site->launch_track, time, line->launches + 1};
    }
    item->launch_number = ++line->launches;
    item->launch_row = shown ? site->launch_track->rows.items : NULL;
}

bool timeline_next(timeline *line, uint32_t part, timeline_item *item) {
    const sorted_event *next = line->next;
    if (!next || next->part != part) {
        memset(line->graph_launches, 0, sizeof line->graph_launches);
        return false;
    }
    timeline_site *site = &line->sites.items[next->site];
    if (!site->track)
        find_tracks(line, next->site, site);
    *item = (timeline_item){{next->start, next->end, next->value, next->site},
                            site->instant || site->detached
                                ? site->track->rows.items
                                : row_for_slice(&line->layout, site->track, next->start, next->end),
                            site->instant,
                            .detached = site->detached,
                            .in_graph = site->in_graph};
    const placement *placed = &line->job->report->placed;
    item->clipped = (placed->from && next->start == placed->from) || next->end == placed->to;
    if (site->is_work)
        find_launch(line, site, item);
    if (++line->given % PROGRESS_EVENTS == 0)
        progress_show("writing", (double)line->given / (double)line->job->exported);
    line->next = sorter_next(line->sorter);
    return true;
}

bool timeline_is_sound(timeline *line, failure *why) {
    bool good = !line->sorter || sorter_close(line->sorter, why);
    line->sorter = NULL;
    line->next = NULL;
    return good;
}

void timeline_close(timeline *line) {
    progress_clear();
    timeline_is_sound(line, &(failure){0});
    layout_clear(&line->layout);
    LIST_FREE(line->sites);
    free(line->folder);
}

void put_title(byte_list *out, const site_row *row) {
    static const char *const starts[TAPE_KIND_COUNT] = {
        [TAPE_COPY] = "copy ",    [TAPE_STEP] = "end of step",   [TAPE_LAUNCH] = "untimed: ",
        [TAPE_LOSS] = "lost: ",   [TAPE_GAP] = "not recorded: ", [TAPE_HANG] = "hang: ",
        [TAPE_FAULT] = "fault: ", [TAPE_NOTE] = "note: ",        [TAPE_TRIGGER] = "rule: "};
    const char *name = row->cells[COLUMN_NAME].text;
    put_raw(out, starts[row->kind] ? starts[row->kind] : "");
    if (row->kind == TAPE_WINDOW)
        put_raw(out, words("window %s: ", row->cells[COLUMN_STATE].text).text);
    if (row->kind != TAPE_STEP)
        put_raw(out, name ? name : "unknown");
    *LIST_PUSH(*out) = '\0';
}

bool is_detail(const site_row *row, column_id column) {
    export_cell cell = row->cells[column];
    if (!cell.type || (cell.type == CELL_BOOL && !cell.number))
        return false;
    if (column == COLUMN_SCOPE)
        return row->kind != TAPE_SCOPE;
    if (column == COLUMN_STATE)
        return strcmp(cell.text, "finished") != 0 || row->kind == TAPE_HANG;
    if (column == COLUMN_FULL_NAME)
        return strcmp(cell.text, row->cells[COLUMN_NAME].text) != 0;
    return column >= COLUMN_IN_GRAPH;
}
