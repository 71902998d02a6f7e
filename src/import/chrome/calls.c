/* What each call of a GPU's runtime becomes. As in a recording, a quick launch is no
 * event of its own. */
#include "import/chrome/joiner.h"

static bool is_wait(const chrome_trace *trace, const host_call *call, const trace_item *item) {
    if (trace->from_gputape)
        return item->value == NO_NUMBER || call->waited_on;
    if (call->waited_on || call->kind == CALL_WAIT || call->kind == CALL_STREAM_WAIT ||
        call->kind == CALL_DEVICE_WAIT)
        return true;
    if (call->kind == CALL_BLOCKING_COPY && !call->launched)
        return true;
    /* These can work for long on the host. */
    return is_long_call(item) && call->kind != CALL_SETUP && call->kind != CALL_END_CAPTURE &&
           call->kind != CALL_GRAPH_LAUNCH && call->kind != CALL_KERNEL_LAUNCH;
}

static tape_ref stream_waited_on(joiner *self, const host_call *call, const trace_item *item) {
    uint64_t queue = map_get(&self->trace->queue_by_correlation, (uint64_t)item->value);
    return queue && item->value != NO_NUMBER
               ? trace_stream_ref(self->trace, (uint32_t)queue - 1, process_of_item(self, item))
               : call->waited_on;
}

static void add_event(joiner *self, const trace_item *call, tape_ref site, int64_t value) {
    *LIST_PUSH(self->added) =
        (trace_item){call->start, call->start, value, site, .role = ROLE_DONE};
}

static void add_loss(joiner *self, const trace_item *call, const char *what) {
    tape_loss loss = {process_of_item(self, call), tape_put_text(self->dict, what),
                      tape_put_text(self->dict, "their GPU work is not in the trace")};
    add_event(self, call, tape_put_loss(self->dict, loss), 1);
}

static void note_lost_work(joiner *self, const host_call *call, const trace_item *item) {
    tape_dict *dict = self->dict;
    if (call->kind == CALL_GRAPH_LAUNCH) {
        add_loss(self, item, "graph launches");
        return;
    }
    tape_ref name = (tape_ref)map_get(&self->trace->kernel_by_correlation, (uint64_t)item->value);
    tape_launch launch = {.thread = trace_thread_ref(self->trace, item->lane),
                          .path = call->path,
                          .is_kernel = name || call->kind != CALL_TRANSFER};
    if (launch.is_kernel) {
        launch.name = name ? name : tape_put_text(dict, "(not in the trace)");
        self->without_kernel++;
    } else {
        bool sets = strstr(tape_get_text(dict, item->site), "Memset");
        launch.name = tape_put_text(dict, sets ? "memset" : "copy");
        add_loss(self, item, "transfers");
    }
    add_event(self, item, tape_put_launch(dict, launch), 0);
}

static void finish_call(joiner *self, const host_call *call) {
    tape_dict *dict = self->dict;
    trace_item *item = call_item(self->trace, call);
    tape_ref thread = trace_thread_ref(self->trace, item->lane);
    if (call->lost && !call->launched)
        note_lost_work(self, call, item);
    if (!call->outer && is_wait(self->trace, call, item)) {
        tape_sync sync = {thread, stream_waited_on(self, call, item), call->path, item->site,
                          false};
        finish_item(item, tape_put_sync(dict, sync), 0);
    } else if (call->outer || ((call->launched || call->lost) && !is_long_call(item))) {
        item->role = ROLE_DROPPED;
    } else {
        tape_ref path = tape_put_path(dict, (tape_path){call->path, item->site, 0});
        finish_item(item, tape_put_scope(dict, (tape_scope){.thread = thread, .path = path}), 0);
    }
}

void joiner_finish_calls(joiner *self) {
    LIST_EACH(call, self->trace->calls)
        finish_call(self, call);
}
