#include "output/export/tracks.h"

#include "base/hash.h"
#include "output/layout.h"
#include <inttypes.h>

/* Above every pid that Linux gives out. */
enum { FIRST_MADE_UP_NUMBER = 5000000, NAME_COLUMNS = 100, ROWS_TRIED = 16 };

void layout_clear(track_layout *layout) {
    LIST_EACH(track, layout->tracks) {
        LIST_EACH(row, (*track)->rows)
            LIST_FREE(row->open);
        LIST_FREE((*track)->rows);
        free((*track)->name);
        free((*track)->unit);
        free(*track);
    }
    LIST_EACH(group, layout->groups) {
        free((*group)->name);
        free(*group);
    }
    LIST_FREE(layout->tracks);
    LIST_FREE(layout->groups);
    map_free(&layout->by_key);
    map_free(&layout->numbers_taken);
}

/* Viewers know processes and threads by number alone, and two hosts can have the same. */
static int64_t claim_number(track_layout *layout, uint64_t among, int64_t wanted) {
    if (wanted < 0 || wanted > INT32_MAX)
        wanted = FIRST_MADE_UP_NUMBER + layout->made_up_numbers++;
    while (map_get(&layout->numbers_taken, HASH_OF((int64_t)among, wanted)))
        wanted = FIRST_MADE_UP_NUMBER + layout->made_up_numbers++;
    map_put(&layout->numbers_taken, HASH_OF((int64_t)among, wanted), 1);
    return wanted;
}

static phrase short_text(const char *text) {
    return fitted(text, NAME_COLUMNS);
}

static phrase process_title(const tape_dict *dict, tape_ref ref) {
    const tape_process *process = tape_get_process(dict, ref);
    if (!ref)
        return words("the recording");
    phrase title = process->rank >= 0 ? words("rank %" PRId64 ": ", process->rank) : (phrase){""};
    if (process->command)
        add_words(&title, "%s, ", short_text(tape_get_text(dict, process->command)).text);
    add_words(&title, "pid %" PRId64, process->pid);
    if (process->host)
        add_words(&title, " on %s", short_text(tape_get_text(dict, process->host)).text);
    return title;
}

static phrase device_title(export_names *names, tape_ref ref) {
    named_device device = names_of_device(names, ref);
    const char *name = device.label ? device.label : device.model;
    phrase title = words("GPU %" PRId64, device.number);
    if (name)
        add_words(&title, " (%s)", short_text(name).text);
    return title;
}

static phrase group_title(track_layout *layout, const track_group *group) {
    const tape_dict *dict = names_dict(layout->names);
    if (group->type == GROUP_PROCESS)
        return process_title(dict, group->process);
    if (group->type == GROUP_HOST)
        return words("host %s", short_text(tape_get_text(dict, group->host)).text);
    phrase owner = group->type == GROUP_DEVICE
                       ? short_text(names_of_device(layout->names, group->device).uuid)
                       : process_title(dict, group->process);
    return words("%s: %s", device_title(layout->names, group->device).text, owner.text);
}

static const track_group *group_of(track_layout *layout, track_group group) {
    const tape_dict *dict = names_dict(layout->names);
    uint64_t key =
        HASH_OF(group.type, group.process, tape_get_device(dict, group.device)->uuid, group.host);
    if (map_get(&layout->by_key, key))
        return layout->groups.items[map_get(&layout->by_key, key) - 1];
    int64_t pid = group.type == GROUP_PROCESS_GPU
                      ? names_of_device(layout->names, group.device).number
                      : tape_get_process(dict, group.process)->pid;
    group.id = ++layout->last_id;
    group.pid = claim_number(layout, 0, pid || group.type == GROUP_PROCESS_GPU ? pid : UNKNOWN);
    group.name = copy_text(group_title(layout, &group).text);
    track_group *added = memcpy(allocate(1, sizeof group), &group, sizeof group);
    *LIST_PUSH(layout->groups) = added;
    map_put(&layout->by_key, key, layout->groups.count);
    layout->style.add_group(layout->writer, added);
    return added;
}

static const track_group *process_group(track_layout *layout, tape_ref process) {
    return group_of(layout, (track_group){GROUP_PROCESS, .process = process});
}

static track_row *add_row(track_layout *layout, timeline_track *track) {
    bool first = !track->rows.count;
    int64_t tid = claim_number(layout, track->group->id, first ? track->wanted_tid : UNKNOWN);
    track_row *row = LIST_PUSH(track->rows);
    *row = (track_row){track, ++layout->last_id, tid, .first = first};
    layout->style.add_row(layout->writer, row);
    return row;
}

static timeline_track *find_track(const track_layout *layout, uint64_t key) {
    uint64_t number = map_get(&layout->by_key, key);
    return number ? layout->tracks.items[number - 1] : NULL;
}

static timeline_track *add_track(track_layout *layout, uint64_t key, timeline_track track) {
    timeline_track *added = memcpy(allocate(1, sizeof track), &track, sizeof track);
    *LIST_PUSH(layout->tracks) = added;
    map_put(&layout->by_key, key, layout->tracks.count);
    add_row(layout, added);
    return added;
}

static phrase thread_title(track_layout *layout, tape_ref thread) {
    const char *name = names_of_thread(layout->names, thread);
    return name ? short_text(name)
                : words("thread %" PRId64, tape_get_thread(names_dict(layout->names), thread)->tid);
}

timeline_track *track_of_thread(track_layout *layout, tape_ref ref) {
    const tape_dict *dict = names_dict(layout->names);
    const tape_thread *thread = tape_get_thread(dict, ref);
    uint64_t key = HASH_OF(TRACK_THREAD, thread->process, thread->tid, 0, 0);
    timeline_track *track = find_track(layout, key);
    if (track)
        return track;
    const track_group *group = process_group(layout, (tape_ref)thread->process);
    bool is_main = thread->tid == tape_get_process(dict, thread->process)->pid;
    int64_t tid = is_main ? group->pid : thread->tid;
    return add_track(layout, key,
                     (timeline_track){TRACK_THREAD, group,
                                      copy_text(thread_title(layout, ref).text),
                                      .wanted_tid = tid ? tid : UNKNOWN});
}

static phrase stream_title(track_layout *layout, site_place place) {
    if (!place.stream)
        return words("unknown stream");
    const char *name = names_of_stream(layout->names, place.stream);
    phrase title = {""};
    if (!layout->style.like_kineto)
        title = words("GPU %" PRId64 " ", names_of_device(layout->names, place.device).number);
    add_words(&title, "stream %" PRId64,
              tape_get_stream(names_dict(layout->names), place.stream)->id);
    if (name)
        add_words(&title, " (%s)", short_text(name).text);
    return title;
}

static timeline_track *stream_track(track_layout *layout, track_type type, site_place place) {
    const tape_dict *dict = names_dict(layout->names);
    int64_t id = place.stream ? tape_get_stream(dict, place.stream)->id : UNKNOWN;
    uint64_t key = HASH_OF(type, place.process, tape_get_device(dict, place.device)->uuid, id, 0);
    timeline_track *found = find_track(layout, key);
    if (found)
        return found;
    timeline_track track = {type, process_group(layout, place.process), .wanted_tid = UNKNOWN};
    if (layout->style.like_kineto) {
        track.group = group_of(layout, (track_group){GROUP_PROCESS_GPU, .process = place.process,
                                                     .device = place.device});
        track.wanted_tid = type == TRACK_STREAM ? id : UNKNOWN;
    }
    track.name = copy_text(
        words("%s%s", stream_title(layout, place).text, type == TRACK_STREAM ? "" : " collectives")
            .text);
    return add_track(layout, key, track);
}

static timeline_track *ranges_track(track_layout *layout, site_place place) {
    const tape_dict *dict = names_dict(layout->names);
    int64_t domain = tape_get_path(dict, place.path)->domain;
    uint64_t key =
        HASH_OF(TRACK_RANGES, place.process, tape_get_thread(dict, place.thread)->tid, domain, 0);
    timeline_track *track = find_track(layout, key);
    if (track)
        return track;
    phrase title = words("%s of thread %" PRId64,
                         domain ? short_text(tape_get_text(dict, domain)).text : "ranges",
                         tape_get_thread(dict, place.thread)->tid);
    return add_track(layout, key,
                     (timeline_track){TRACK_RANGES, process_group(layout, place.process),
                                      copy_text(title.text), .wanted_tid = UNKNOWN});
}

static timeline_track *remarks_track(track_layout *layout, tape_ref process) {
    uint64_t key = HASH_OF(TRACK_REMARKS, process, 0, 0, 0);
    timeline_track *track = find_track(layout, key);
    return track ? track
                 : add_track(layout, key,
                             (timeline_track){TRACK_REMARKS, process_group(layout, process),
                                              copy_text("gputape"), .wanted_tid = UNKNOWN});
}

static const track_group *counter_group(track_layout *layout, const site_row *row) {
    if (row->process || row->kind == TAPE_COUNTER)
        return process_group(layout, row->process);
    tape_ref host = (tape_ref)tape_get_metric(names_dict(layout->names), row->site)->host;
    return group_of(layout, (track_group){row->device ? GROUP_DEVICE : GROUP_HOST,
                                          .device = row->device, .host = host});
}

static timeline_track *counter_track(track_layout *layout, tape_ref site) {
    site_row row;
    describe_site(layout->names, site, &row);
    const export_cell *cells = row.cells;
    phrase title = short_text(cells[COLUMN_NAME].text);
    if (cells[COLUMN_CORE].type)
        add_words(&title, " %" PRId64, cells[COLUMN_CORE].number);
    if (row.process && row.device)
        add_words(&title, " of GPU %" PRId64, names_of_device(layout->names, row.device).number);
    const track_group *group = counter_group(layout, &row);
    uint64_t key =
        HASH_OF(TRACK_COUNTER, (int64_t)group->id, (int64_t)hash_text(title.text), row.kind, 0);
    timeline_track *track = find_track(layout, key);
    const char *unit = cells[COLUMN_UNIT].text;
    return track ? track
                 : add_track(layout, key,
                             (timeline_track){TRACK_COUNTER, group, copy_text(title.text),
                                              unit ? copy_text(unit) : NULL, UNKNOWN,
                                              .device = row.device});
}

bool is_instant(const tape_dict *dict, tape_ref site) {
    tape_kind kind = tape_kind_of(dict, site);
    if (kind == TAPE_COLLECTIVE)
        return !tape_get_collective(dict, site)->timed;
    return kind_in(ONE_KIND(MARK) | ONE_KIND(STEP) | ONE_KIND(LAUNCH) | ONE_KIND(FAULT) |
                       ONE_KIND(NOTE) | ONE_KIND(COUNTER) | ONE_KIND(METRIC),
                   kind);
}

timeline_track *track_of_site(track_layout *layout, tape_ref site) {
    const tape_dict *dict = names_dict(layout->names);
    tape_kind kind = tape_kind_of(dict, site);
    site_place place = place_of(dict, site);
    if (kind == TAPE_COUNTER || kind == TAPE_METRIC)
        return counter_track(layout, site);
    if (kind_in(WORK_KINDS, kind))
        return stream_track(layout, TRACK_STREAM, place);
    if (kind == TAPE_COLLECTIVE && !is_instant(dict, site))
        return stream_track(layout, TRACK_COLLECTIVES, place);
    if (!place.thread || kind == TAPE_HANG || kind == TAPE_TRIGGER)
        return remarks_track(layout, place.process);
    if (kind == TAPE_SCOPE && tape_get_scope(dict, site)->overlapping && !layout->style.like_kineto)
        return ranges_track(layout, place);
    return track_of_thread(layout, place.thread);
}

static bool take_row(track_row *row, int64_t start, int64_t end) {
    while (row->open.count && row->open.items[row->open.count - 1] <= start)
        row->open.count--;
    bool may_nest = row->track->type <= TRACK_REMARKS;
    if (row->open.count && (!may_nest || row->open.items[row->open.count - 1] < end))
        return false;
    *LIST_PUSH(row->open) = end;
    return true;
}

/* The first rows are preferred. The rest are tried in turn, so thousands cost no more than few. */
const track_row *row_for_slice(track_layout *layout, timeline_track *track, int64_t start,
                               int64_t end) {
    size_t count = track->rows.count;
    for (size_t tried = 0; tried < count && tried < 2 * (size_t)ROWS_TRIED; tried++) {
        size_t place =
            tried < ROWS_TRIED ? tried : ROWS_TRIED + track->next_row++ % (count - ROWS_TRIED);
        if (take_row(&track->rows.items[place], start, end))
            return &track->rows.items[place];
    }
    track_row *row = add_row(layout, track);
    take_row(row, start, end);
    return row;
}
