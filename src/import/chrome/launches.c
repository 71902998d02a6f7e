/* Gives GPU work the thread, time and scopes of its launch. */
#include "base/hash.h"
#include "base/numbers.h"
#include "import/chrome/joiner.h"
#include <string.h>

work_origin joiner_origin(joiner *self, const trace_item *work) {
    uint32_t queue = work->lane;
    chrome_trace *trace = self->trace;
    const trace_process *drawn_in =
        &trace->processes.items[trace->lanes.items[trace->queues.items[queue].lane].process];
    work_origin origin = {.process = drawn_in->exported.owner
                                         ? drawn_in->ref
                                         : trace->processes.items[trace->main_process].ref};
    host_call *call = launch_of(trace, work);
    if (call) {
        const trace_item *item = call_item(trace, call);
        origin = (work_origin){call, item, process_of_item(self, item),
                               trace_thread_ref(trace, item->lane), .path = call->path};
    }
    origin.stream = trace_stream_ref(trace, queue, origin.process);
    return origin;
}

static void complete_size(joiner *self, int64_t *bytes, const trace_item *call) {
    if (*bytes < 0 && call)
        *bytes = (int64_t)map_get(&self->trace->size_by_correlation, (uint64_t)call->value) - 1;
    self->unsized += *bytes < 0;
}

/* ROCm calls any copy that a kernel makes one from device to device. */
static void complete_direction(const joiner *self, tape_copy *copy, const trace_item *call) {
    int64_t asked = (int64_t)map_get(&self->trace->direction_by_correlation, (uint64_t)call->value);
    if (asked && (!copy->direction || copy->direction == TAPE_DEVICE_TO_DEVICE)) {
        copy->direction = asked;
        copy->pageable = TAPE_MAYBE_PAGEABLE;
    }
}

/* CUDA's blocking calls do not wait for a copy within the device. */
static bool is_waited_for(const joiner *self, const tape_copy *copy, const trace_item *work,
                          const work_origin *origin) {
    if (origin->call->kind == CALL_BLOCKING_COPY && !self->trace->from_gputape)
        return copy->direction != TAPE_DEVICE_TO_DEVICE || origin->item->end >= work->end;
    return copy->direction == TAPE_DEVICE_TO_HOST && origin->item->end >= work->end;
}

/* A launch blocks while the queue is full, or until its kernel ends if launches are synchronous. If
 * the kernel starts as it returns, the time went into loading that. */
static bool held_its_launch(const trace_item *kernel, const work_origin *origin) {
    const trace_item *call = origin->item;
    return origin->call->kind == CALL_KERNEL_LAUNCH && is_long_call(call) &&
           (kernel->start - call->end > MILLISECOND ||
            (kernel->end <= call->end && kernel->start - call->start < call->end - kernel->start));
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

static void finish_untimed(joiner *self, trace_item *item, const work_origin *origin,
                           tape_kind kind, const work_fields *site) {
    const chrome_trace *trace = self->trace;
    const char *transfer = kind == TAPE_COPY ? "copy" : "memset";
    tape_launch launch = {origin->thread, origin->stream, site->memset.path,
                          kind == TAPE_KERNEL ? site->kernel.name
                                              : tape_put_text(self->dict, transfer),
                          .is_kernel = kind == TAPE_KERNEL};
    item->start = item->end = origin->call
                                  ? origin->item->start
                                  : larger(trace->first, smaller(item->start, trace->last));
    finish_item(item, tape_put_launch(self->dict, launch), 0);
}

void joiner_join_work(joiner *self, trace_item *item) {
    tape_kind kind = tape_kind_of(self->dict, item->site);
    work_fields site = {0};
    memcpy(&site, tape_fields(self->dict, item->site),
           (size_t)tape_kinds[kind].field_count * sizeof(int64_t));
    work_origin origin = joiner_origin(self, item);
    site.memset.thread = origin.thread;
    site.memset.stream = origin.stream;
    site.memset.path =
        site.memset.path ? spelled_path(self, site.memset.path, origin.path) : origin.path;
    if (item->role == ROLE_UNTIMED) {
        finish_untimed(self, item, &origin, kind, &site);
        return;
    }
    if (kind != TAPE_KERNEL)
        complete_size(self, kind == TAPE_COPY ? &site.copy.bytes : &site.memset.bytes, origin.item);
    self->unlaunched += !origin.call;
    if (origin.call) {
        site.memset.in_graph |= origin.call->kind == CALL_GRAPH_LAUNCH;
        if (kind == TAPE_COPY)
            complete_direction(self, &site.copy, origin.item);
        if (kind == TAPE_COPY ? is_waited_for(self, &site.copy, item, &origin)
                              : held_its_launch(item, &origin))
            origin.call->waited_on = origin.stream;
        self->before_launch += item->start < origin.item->start;
    }
    finish_item(item, tape_put(self->dict, kind, &site), origin.call ? origin.item->start : 0);
}
