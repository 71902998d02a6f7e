/* Joins GPU work to the calls that launched it. */
#include "base/hash.h"
#include "import/chrome/joiner.h"
#include <string.h>

static host_call *call_with(const joiner *self, int64_t correlation) {
    uint64_t place = map_get(&self->call_by_correlation, (uint64_t)correlation);
    return place ? &self->calls.items[place - 1] : NULL;
}

/* Of a runtime call and the driver call inside it, the first is the launch. */
void joiner_note_call(joiner *self, const trace_item *item, tape_ref path) {
    const trace_item *items = self->trace->items.items;
    host_call *same = call_with(self, item->value);
    if (same && process_of_item(self, &items[same->item]) != process_of_item(self, item))
        same->ambiguous = true;
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): an empty list has no capacity
    *LIST_PUSH(self->calls) = (host_call){.item = (size_t)(item - items), .path = path};
    if (!same && item->value != NO_NUMBER)
        map_put(&self->call_by_correlation, (uint64_t)item->value, self->calls.count);
}

work_origin joiner_origin(joiner *self, int64_t correlation, uint32_t queue) {
    chrome_trace *trace = self->trace;
    const trace_process *drawn_in =
        &trace->processes.items[trace->lanes.items[trace->queues.items[queue].lane].process];
    work_origin origin = {.process = drawn_in->exported.owner
                                         ? drawn_in->ref
                                         : trace->processes.items[trace->main_process].ref};
    host_call *call = call_with(self, correlation);
    if (call && !call->ambiguous) {
        const trace_item *item = &trace->items.items[call->item];
        origin = (work_origin){call, item, process_of_item(self, item),
                               trace_thread_ref(trace, item->lane), .path = call->path};
    }
    origin.stream = trace_stream_ref(trace, queue, origin.process);
    return origin;
}

static void complete_size(joiner *self, int64_t *bytes, int64_t correlation) {
    if (*bytes != NO_NUMBER)
        return;
    *bytes = (int64_t)map_get(&self->trace->size_by_correlation, (uint64_t)correlation);
    self->unsized += !*bytes;
}

/* Takes from `rest` the names that it shares with the path, whose own may hold a slash. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as TAPE_MAX_DEPTH
static tape_ref shared_path(const tape_dict *dict, tape_ref path, char **rest, int *depth) {
    const tape_path *fields = tape_get_path(dict, path);
    tape_ref outer = path ? shared_path(dict, (tape_ref)fields->parent, rest, depth) : 0;
    const char *end = path && *rest && outer == fields->parent
                          ? after(*rest, tape_get_text(dict, fields->name))
                          : NULL;
    if (!end || (*end && *end != '/'))
        return outer;
    *rest = *end ? *rest + (end - *rest) + 1 : NULL;
    ++*depth;
    return path;
}

/* Takes the longest name that a scope of the trace has, or else the text up to the first slash. */
static const char *take_name(const joiner *self, char **rest) {
    char *name = *rest, *first = strchrnul(name, '/');
    char *end = self->slashed_names.count ? strchr(first, '\0') : first;
    while (end > first && !map_get(&self->slashed_names, hash_bytes(name, (size_t)(end - name))))
        end = memrchr(name, '/', (size_t)(end - name));
    *rest = *end ? end + 1 : NULL;
    *end = '\0';
    return name;
}

/* Our own export spells out the path, which goes beyond the launching thread's scopes for a graph's
 * nodes and for the backward pass. */
static tape_ref spelled_path(const joiner *self, int64_t text, tape_ref at_launch) {
    tape_dict *dict = self->dict;
    char *copy = copy_text(tape_get_text(dict, text)), *rest = copy;
    int depth = 0;
    tape_ref path = shared_path(dict, at_launch, &rest, &depth);
    while (rest && depth++ < TRACE_MAX_DEPTH)
        path =
            tape_put_path(dict, (tape_path){path, tape_put_text(dict, take_name(self, &rest)), 0});
    free(copy);
    return path;
}

typedef union {
    tape_memset memset; /* has the fields that all three begin with */
    tape_copy copy;
    tape_kernel kernel;
} work_fields;

void joiner_join_work(joiner *self, trace_item *item) {
    tape_kind kind = tape_kind_of(self->dict, item->site);
    work_fields site = {0};
    memcpy(&site, tape_fields(self->dict, item->site),
           (size_t)tape_kinds[kind].field_count * sizeof(int64_t));
    if (kind != TAPE_KERNEL)
        complete_size(self, kind == TAPE_COPY ? &site.copy.bytes : &site.memset.bytes, item->value);
    work_origin origin = joiner_origin(self, item->value, item->lane);
    site.memset.thread = origin.thread;
    site.memset.stream = origin.stream;
    site.memset.path =
        site.memset.path ? spelled_path(self, site.memset.path, origin.path) : origin.path;
    self->unlaunched += !origin.call;
    if (origin.call) {
        origin.call->launched = true;
        site.memset.in_graph |=
            strstr(tape_get_text(self->dict, origin.item->site), "GraphLaunch") != NULL;
        if (kind == TAPE_COPY && site.copy.direction == TAPE_DEVICE_TO_HOST &&
            origin.item->end >= item->end)
            origin.call->waited_on = origin.stream;
        self->before_launch += item->start < origin.item->start;
    }
    finish_item(item, tape_put(self->dict, kind, &site), origin.call ? origin.item->start : 0);
}

static tape_ref stream_waited_on(joiner *self, const host_call *call, const trace_item *item) {
    uint64_t queue = map_get(&self->trace->queue_by_correlation, (uint64_t)item->value);
    return queue && item->value != NO_NUMBER
               ? trace_stream_ref(self->trace, (uint32_t)queue - 1, process_of_item(self, item))
               : call->waited_on;
}

/* As in a recording, a launch is no event of its own. Other calls are waits or scopes. */
void joiner_finish_call(joiner *self, const host_call *call) {
    tape_dict *dict = self->dict;
    trace_item *item = &self->trace->items.items[call->item];
    tape_ref thread = trace_thread_ref(self->trace, item->lane);
    bool exported_wait = self->trace->from_gputape && item->value == NO_NUMBER;
    if (call->waited_on || exported_wait ||
        strstr(tape_get_text(dict, item->site), "Synchronize")) {
        tape_sync sync = {thread, stream_waited_on(self, call, item), call->path, item->site,
                          false};
        finish_item(item, tape_put_sync(dict, sync), 0);
    } else if (call->launched) {
        item->role = ROLE_DROPPED;
    } else {
        tape_ref path = tape_put_path(dict, (tape_path){call->path, item->site, 0});
        finish_item(item, tape_put_scope(dict, (tape_scope){.thread = thread, .path = path}), 0);
    }
}
