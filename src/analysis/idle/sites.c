/* What each site means for idle time, worked out when its first event comes. */
#include "analysis/idle/state.h"
#include "analysis/kernel_purpose.h"

/* Returns where the map keeps a pointer to a zeroed `size` bytes, and whether they are new. */
static void *find_or_make(map *table, uint64_t key, size_t size, bool *is_new) {
    *is_new = !map_get(table, key);
    if (*is_new)
        map_put(table, key, (uintptr_t)allocate(1, size));
    return (void *)(uintptr_t)map_get(table, key);
}

static idle_thread *thread_of(idle_analysis *self, tape_ref ref) {
    bool is_new = false;
    idle_thread *thread = find_or_make(&self->thread_by_ref, ref, sizeof *thread, &is_new);
    if (is_new)
        *LIST_PUSH(self->threads) = thread;
    return thread;
}

static idle_process *process_of(const idle_analysis *self, const site_facts *facts) {
    return &self->processes[smaller(facts->process, (int64_t)self->pass->report->processes.count)];
}

static idle_feeder *feeder_of(idle_analysis *self, const site_facts *facts) {
    bool is_new = false;
    idle_feeder *feeder =
        find_or_make(&self->feeder_by_pair, (uint64_t)facts->device << 32 | facts->process,
                     sizeof *feeder, &is_new);
    if (is_new) {
        *feeder = (idle_feeder){.process = facts->process,
                                .last_launch = NOT_LAUNCHED,
                                .switches = &process_of(self, facts)->switches};
        *LIST_PUSH(self->devices[facts->device].feeders) = feeder;
    }
    return feeder;
}

static uint32_t lane_of(idle_analysis *self, const site_facts *facts) {
    uint64_t source = (uint64_t)facts->stream << 32 | facts->thread;
    if (!map_get(&self->lane_by_source, source))
        map_put(&self->lane_by_source, source,
                order_new_lane(&self->devices[facts->device].order) + 1);
    return (uint32_t)map_get(&self->lane_by_source, source) - 1;
}

static void learn_copy(idle_site *site, const tape_copy *copy) {
    if (copy->direction != TAPE_HOST_TO_DEVICE && copy->direction != TAPE_DEVICE_TO_HOST)
        return;
    site->direction = (uint8_t)copy->direction;
    if (copy->bytes > SMALL_COPY)
        site->role = copy->pageable == TAPE_PAGEABLE ? ROLE_PAGEABLE_COPY : ROLE_PINNED_COPY;
}

static idle_site work_site(idle_analysis *self, tape_ref ref, const site_facts *facts) {
    idle_site site = {.role = facts->kind == TAPE_KERNEL ? ROLE_KERNEL : ROLE_MINOR_WORK,
                      .in_graph = tape_get_memset(self->dict, ref)->in_graph != 0,
                      .has_run = facts->kind != TAPE_KERNEL,
                      .is_estimated = facts->timing != TAPE_TRACED,
                      .has_overhead =
                          facts->timing == TAPE_TRACED && process_of(self, facts)->is_recorded,
                      .path = facts->path,
                      .lane = lane_of(self, facts),
                      .device = &self->devices[facts->device],
                      .feeder = feeder_of(self, facts),
                      .thread = thread_of(self, facts->thread)};
    if (facts->kind == TAPE_COPY)
        learn_copy(&site, tape_get_copy(self->dict, ref));
    if (facts->kind == TAPE_KERNEL)
        site.computes =
            !only_moves_data(tape_get_text(self->dict, tape_get_kernel(self->dict, ref)->name));
    return site;
}

bool idle_is_hole(const tape_dict *dict, tape_ref site) {
    switch (tape_kind_of(dict, site)) {
    case TAPE_GAP:
        return tape_get_gap(dict, site)->reason != TAPE_GAP_RECORDER;
    case TAPE_LAUNCH:
        return tape_get_launch(dict, site)->state != TAPE_LAUNCH_TIMED;
    case TAPE_LOSS: {
        const char *what = tape_get_text(dict, tape_get_loss(dict, site)->what);
        return strstr(what, "GPU") || strstr(what, "launches") || strstr(what, "events");
    }
    default:
        return false;
    }
}

void idle_learn_site(idle_analysis *self, tape_ref ref) {
    const site_facts *facts = &self->pass->sites.items[ref];
    idle_site site = {.role = ROLE_NONE};
    if (facts->is_work && facts->device != NO_INDEX)
        site = work_site(self, ref, facts);
    else if (facts->kind == TAPE_SCOPE && !tape_get_scope(self->dict, ref)->overlapping)
        site = (idle_site){ROLE_SCOPE, .path = facts->path,
                           .past = &thread_of(self, facts->thread)->scopes};
    else if (facts->kind == TAPE_SYNC)
        site = (idle_site){ROLE_WAIT, .path = facts->path,
                           .past = &thread_of(self, facts->thread)->waits};
    else if (idle_is_hole(self->dict, ref))
        site = (idle_site){ROLE_HOLE, .past = &process_of(self, facts)->holes};
    else if (facts->kind == TAPE_WINDOW && tape_get_detail_window(self->dict, ref)->switching)
        site = (idle_site){ROLE_SWITCH, .past = &process_of(self, facts)->switches};
    self->sites.items[ref] = site;
}

static bool names_data_loading(const char *name) {
    static const char *const parts[] = {"dataload",  "loaddata",   "nextbatch",      "getbatch",
                                        "loadbatch", "fetchbatch", "iteratorgetnext"};
    char letters[256];
    size_t count = 0;
    for (; *name && count < sizeof letters - 1; name++)
        if ((*name | 32) >= 'a' && (*name | 32) <= 'z')
            letters[count++] = (char)(*name | 32);
    letters[count] = '\0';
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strstr(letters, parts[i]))
            return true;
    return strcmp(letters, "data") == 0;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as TAPE_MAX_DEPTH
tape_ref idle_data_scope(idle_analysis *self, tape_ref path) {
    uint64_t known = path ? map_get(&self->data_scope_by_path, path) : 1;
    if (known)
        return (tape_ref)(known - 1);
    const tape_path *fields = tape_get_path(self->dict, path);
    tape_ref found = idle_data_scope(self, (tape_ref)fields->parent);
    if (!found && names_data_loading(tape_get_text(self->dict, fields->name)))
        found = path;
    map_put(&self->data_scope_by_path, path, (uint64_t)found + 1);
    return found;
}
