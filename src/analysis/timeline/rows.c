#include "analysis/timeline/rows.h"

#include "analysis/report.h"
#include "base/hash.h"
#include "tape/stage_states.h"

enum { NAMED_RANGES_A_THREAD = 8 };

static uint32_t group_of(timeline_rows *rows, group_kind kind, int64_t identity, int64_t owner) {
    uint64_t key = (uint64_t)kind << 32 | (uint64_t)identity;
    if (!map_get(&rows->group_by_owner, key)) {
        *LIST_PUSH(rows->groups) = (timeline_group){kind, (tape_ref)owner};
        map_put(&rows->group_by_owner, key, rows->groups.count);
    }
    return (uint32_t)map_get(&rows->group_by_owner, key) - 1;
}

uint32_t group_of_process(timeline_rows *rows, tape_ref process) {
    return group_of(rows, process ? GROUP_PROCESS : GROUP_RECORDING, process, process);
}

static uint32_t group_of_device(timeline_rows *rows, const tape_dict *dict, int64_t device) {
    uint32_t group = group_of(rows, GROUP_DEVICE, tape_get_device(dict, device)->uuid, device);
    if (tape_get_device(dict, device)->model)
        rows->groups.items[group].owner = (tape_ref)device;
    return group;
}

static uint32_t row_like(timeline_rows *rows, timeline_row row) {
    uint64_t key = hash_bytes(&row, sizeof row);
    if (!map_get(&rows->row_by_hash, key)) {
        *LIST_PUSH(rows->all) = row;
        map_put(&rows->row_by_hash, key, rows->all.count);
    }
    return (uint32_t)map_get(&rows->row_by_hash, key) - 1;
}

uint32_t row_of_busy_time(timeline_rows *rows, const tape_dict *dict, tape_ref device) {
    return row_like(rows, (timeline_row){TRACK_BUSY, .group = group_of_device(rows, dict, device)});
}

/* The first few names of a thread's ranges get a row each. */
static tape_ref name_of_range_row(timeline_rows *rows, int64_t thread, int64_t name) {
    uint64_t all = (uint64_t)thread << 32, own = all | (uint64_t)name;
    uint64_t taken = map_get(&rows->named_ranges, all);
    if (name && !map_get(&rows->named_ranges, own) && taken < NAMED_RANGES_A_THREAD) {
        map_put(&rows->named_ranges, all, taken + 1);
        map_put(&rows->named_ranges, own, 1);
    }
    return map_get(&rows->named_ranges, own) ? (tape_ref)name : 0;
}

static timeline_row scope_row(timeline_rows *rows, const tape_dict *dict, const tape_scope *scope) {
    timeline_row row = {TRACK_SCOPES, .owner = (tape_ref)scope->thread};
    const tape_path *path = tape_get_path(dict, scope->path);
    stage_state state = scope->overlapping ? stage_state_of(dict, scope->path) : STATE_NONE;
    if (state) {
        row.kind = TRACK_STATES;
        row.name = (tape_ref)path->domain;
        row.depth = state == STATE_WAITING_FOR_MEMORY;
    } else if (scope->overlapping) {
        row.kind = TRACK_RANGES;
        row.name = name_of_range_row(rows, scope->thread, path->name);
    } else {
        for (; path->parent; path = tape_get_path(dict, path->parent))
            row.depth++;
    }
    return row;
}

static uint32_t metric_row(timeline_rows *rows, const tape_dict *dict, tape_ref site) {
    const tape_metric *metric = tape_get_metric(dict, site);
    int64_t id = metric->metric;
    if (id < 0 || id >= METRIC_COUNT || id == METRIC_GPU_MEMORY_TOTAL ||
        id == METRIC_MEMORY_TOTAL || id == METRIC_CONTAINER_MEMORY_LIMIT)
        return NO_ROW;
    group_kind of_host = id == METRIC_CORE_USE ? GROUP_CORES : GROUP_HOST;
    uint32_t group = metric->process  ? group_of_process(rows, (tape_ref)metric->process)
                     : metric->device ? group_of_device(rows, dict, metric->device)
                                      : group_of(rows, of_host, metric->host, metric->host);
    return row_like(rows, (timeline_row){TRACK_METRIC, group, .owner = site});
}

static timeline_row of(track_kind kind, int64_t owner) {
    return (timeline_row){kind, .owner = (tape_ref)owner};
}

/* All but the group. False for what is not shown. */
static bool describe(timeline_rows *rows, const tape_dict *dict, tape_ref site, timeline_row *row) {
    const tape_memset *work = tape_fields(dict, site); /* all work begins with the same fields */
    switch (tape_kind_of(dict, site)) {
    case TAPE_SCOPE:
        *row = scope_row(rows, dict, tape_get_scope(dict, site));
        return true;
    case TAPE_MARK:
    case TAPE_STEP:
    case TAPE_FAULT:
    case TAPE_TRIGGER:
        *row = of(TRACK_MARKS, tape_get_step(dict, site)->thread); /* so do these */
        return true;
    case TAPE_SYNC:
        *row = of(TRACK_WAITS, tape_get_sync(dict, site)->thread);
        return true;
    case TAPE_KERNEL:
    case TAPE_COPY:
    case TAPE_MEMSET:
        *row = of(TRACK_WORK, work->stream);
        return true;
    case TAPE_COLLECTIVE:
        *row = of(TRACK_COLLECTIVES, tape_get_collective(dict, site)->stream);
        return true;
    case TAPE_LAUNCH:
        *row = of(TRACK_IN_FLIGHT, tape_get_launch(dict, site)->stream);
        return tape_get_launch(dict, site)->state != TAPE_LAUNCH_TIMED;
    case TAPE_STANDING: {
        const tape_standing *standing = tape_get_standing(dict, site);
        *row = of(TRACK_IN_FLIGHT, tape_get_collective(dict, standing->collective)->stream);
        return standing->collective && !launch_finished(standing->state);
    }
    case TAPE_HANG:
        *row = of(TRACK_HANGS, tape_get_hang(dict, site)->stream);
        return true;
    case TAPE_GAP:
    case TAPE_LOSS:
        *row = of(TRACK_GAPS, 0);
        return true;
    case TAPE_WINDOW:
        *row = of(TRACK_WINDOWS, 0);
        return true;
    case TAPE_COUNTER:
        *row = of(TRACK_COUNTER, site);
        return true;
    default:
        return false;
    }
}

uint32_t row_of_site(timeline_rows *rows, const tape_dict *dict, tape_ref site) {
    if (tape_kind_of(dict, site) == TAPE_METRIC)
        return metric_row(rows, dict, site);
    timeline_row row;
    if (!describe(rows, dict, site, &row))
        return NO_ROW;
    row.group = group_of_process(rows, summary_process_of(dict, site));
    return row_like(rows, row);
}

uint32_t row_of_launches(timeline_rows *rows, const tape_dict *dict, tape_ref site) {
    tape_kind kind = tape_kind_of(dict, site);
    if ((kind != TAPE_KERNEL && kind != TAPE_COPY && kind != TAPE_MEMSET) ||
        !tape_get_memset(dict, site)->thread)
        return NO_ROW;
    timeline_row row = of(TRACK_LAUNCHES, tape_get_memset(dict, site)->thread);
    row.group = group_of_process(rows, summary_process_of(dict, site));
    return row_like(rows, row);
}

void timeline_rows_free(timeline_rows *rows) {
    LIST_FREE(rows->groups);
    LIST_FREE(rows->all);
    map_free(&rows->group_by_owner);
    map_free(&rows->row_by_hash);
    map_free(&rows->named_ranges);
}
