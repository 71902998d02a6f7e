/* Nests the scopes of each thread, and gives every item its site. */
#include "base/hash.h"
#include "import/chrome/joiner.h"

/* Old traces round starts and durations to this, so a child can seem to outlast its parent. */
#define ROUNDING MICROSECOND

enum { MOST_ROWS_SEARCHED = 1024 };

static bool contains(const open_span *outer, const trace_item *item) {
    return item->end <= outer->end ||
           (item->start < outer->end && item->end - outer->end <= ROUNDING);
}

static open_span innermost_around(const trace_lane *lane, const trace_item *item) {
    for (size_t i = lane->open.count; i > 0; i--)
        if (contains(&lane->open.items[i - 1], item))
            return lane->open.items[i - 1];
    return (open_span){0};
}

/* PyTorch runs the backward pass on threads of its own, while the caller waits. */
static open_span borrowed(const joiner *self, const trace_lane *lane, const trace_item *item) {
    uint64_t caller = lane->runs_backward ? map_get(&self->caller_by_process, lane->process) : 0;
    return caller ? innermost_around(&self->trace->lanes.items[caller - 1], item) : (open_span){0};
}

static open_span enclosing(joiner *self, const trace_item *item) {
    trace_lane *lane = &self->trace->lanes.items[item->lane];
    while (lane->open.count && !contains(&lane->open.items[lane->open.count - 1], item))
        lane->open.count--;
    return lane->open.count ? lane->open.items[lane->open.count - 1] : borrowed(self, lane, item);
}

static bool lies_in(const tape_dict *dict, int64_t path, tape_ref name) {
    while (path && tape_get_path(dict, path)->name != name)
        path = tape_get_path(dict, path)->parent;
    return path;
}

/* XLA may draw a thread's calls on a row of their own. Their scopes are those of the thread that is
 * in the operation which the call names, or else of the only one that is in any scope. */
static tape_ref path_on_other_row(const joiner *self, uint32_t process, const trace_item *item) {
    const chrome_trace *trace = self->trace;
    tape_ref operation = (tape_ref)map_get(&trace->operation_by_correlation, (uint64_t)item->value);
    tape_ref found = 0;
    int candidates = 0;
    for (size_t i = 0; i < trace->lanes.count && i < MOST_ROWS_SEARCHED; i++) {
        const trace_lane *lane = &trace->lanes.items[i];
        tape_ref path = lane->process == process ? innermost_around(lane, item).path : 0;
        if (operation && lies_in(self->dict, path, operation))
            return path;
        candidates += path != 0;
        found = path ? path : found;
    }
    return candidates == 1 ? found : 0;
}

static tape_ref path_of_call(joiner *self, const trace_item *item) {
    const trace_lane *lane = &self->trace->lanes.items[item->lane];
    tape_ref process = self->trace->processes.items[lane->process].name;
    return !lane->has_scopes && after(tape_get_text(self->dict, process), "/host:")
               ? path_on_other_row(self, lane->process, item)
               : enclosing(self, item).path;
}

static void finish_scope(joiner *self, trace_item *item, tape_ref path) {
    tape_scope scope = {.thread = trace_thread_ref(self->trace, item->lane),
                        .path = path,
                        .unfinished = item->unfinished,
                        .overlapping = item->role == ROLE_RANGE};
    finish_item(item, tape_put_scope(self->dict, scope), 0);
}

static tape_ref step_site(joiner *self, const trace_item *item) {
    return tape_put_step(self->dict, (tape_step){trace_thread_ref(self->trace, item->lane)});
}

static void add_step(joiner *self, const trace_item *item) {
    if (!self->first_step_start) {
        self->first_step = item->value;
        self->first_step_start = item->start;
    }
    *LIST_PUSH(self->added) =
        (trace_item){item->end, item->end, item->value, step_site(self, item), .role = ROLE_DONE};
}

/* The caller of backward() is the thread with the steps, or else the main one, or else any. */
static bool is_likelier_caller(const joiner *self, const trace_lane *lane, const trace_item *item) {
    bool is_main = lane->id.number == self->trace->processes.items[lane->process].id.number;
    return item->role == ROLE_STEP || (is_main && !self->first_step_start) ||
           (!lane->runs_backward && !map_get(&self->caller_by_process, lane->process));
}

static void open_scope(joiner *self, trace_item *item) {
    open_span parent = enclosing(self, item);
    trace_lane *lane = &self->trace->lanes.items[item->lane];
    if (item->role == ROLE_STEP && !item->unfinished)
        add_step(self, item);
    if (parent.depth >= TRACE_MAX_DEPTH) {
        item->role = ROLE_DROPPED;
        self->too_deep++;
        return;
    }
    const char *name = self->trace->from_gputape ? tape_get_text(self->dict, item->site) : "";
    if (strchr(name, '/'))
        map_put(&self->slashed_names, hash_text(name), 1);
    if (is_likelier_caller(self, lane, item))
        map_put(&self->caller_by_process, lane->process, item->lane + 1);
    tape_ref path = tape_put_path(self->dict, (tape_path){parent.path, item->site, 0});
    *LIST_PUSH(lane->open) = (open_span){path, parent.depth + 1, item->end};
    finish_scope(self, item, path);
}

static void join_on_host(joiner *self, trace_item *item) {
    tape_dict *dict = self->dict;
    if (item->role == ROLE_SCOPE || item->role == ROLE_STEP) {
        open_scope(self, item);
    } else if (item->role == ROLE_CALL) {
        trace_call(self->trace, ++self->calls_seen)->path = path_of_call(self, item);
    } else if (item->role == ROLE_RANGE) {
        finish_scope(self, item, item->site);
    } else if (item->role == ROLE_STEP_END) {
        finish_item(item, step_site(self, item), item->value);
    } else if (item->role == ROLE_MARK) {
        tape_ref path = tape_put_path(dict, (tape_path){.name = item->site});
        finish_item(
            item,
            tape_put_mark(dict, (tape_mark){trace_thread_ref(self->trace, item->lane), path, 0}),
            0);
    } else if (item->role == ROLE_EXPORTED) {
        joiner_join_exported(self, item,
                             innermost_around(&self->trace->lanes.items[item->lane], item).path);
    } else if (item->role == ROLE_COUNTER) {
        finish_item(item,
                    tape_put_counter(dict, (tape_counter){process_of_item(self, item), item->site}),
                    item->value);
    }
}

static void count_doubts(const joiner *self) {
    import_intake *intake = self->trace->intake;
    intake_skip(intake, self->too_deep, "scopes nested more than 250 deep");
    intake_count(intake, self->unlaunched,
                 "GPU operations without a thread or scope, as their launch is not in the trace");
    intake_count(intake, self->unsized,
                 "transfers of unknown size, as their size is not in the trace");
    intake_count(intake, self->without_kernel,
                 "launches whose kernel is not in the trace, so that its time is unknown");
    intake_count(intake, self->before_launch,
                 "GPU operations that start before their launch, as the trace's clocks disagree");
}

void trace_join(chrome_trace *trace) {
    joiner self = {.trace = trace, .dict = trace->dict};
    LIST_EACH(item, trace->items)
        join_on_host(&self, item);
    joiner_add_collectives(&self);
    joiner_add_holes(&self);
    LIST_EACH(item, trace->items)
        if (is_work(item))
            joiner_join_work(&self, item);
    joiner_finish_calls(&self);
    LIST_FREE(trace->calls);
    LIST_EACH(item, self.added)
        *LIST_PUSH(trace->items) = *item; // NOLINT(clang-analyzer-core.NullDereference)
    count_doubts(&self);
    LIST_FREE(self.added);
    map_free(&self.caller_by_process);
    map_free(&self.slashed_names);
}
