/* Finds the call that launched each piece of GPU work. */
#include "import/chrome/trace.h"

static bool has_any(const char *name, const char *const *parts) {
    while (*parts && !strstr(name, *parts))
        parts++;
    return *parts;
}

#define HAS(name, ...) has_any(name, (const char *const[]){__VA_ARGS__, NULL})

/* CUDA, HIP and Level Zero name their functions alike. XLA names a call after its work instead. */
static call_kind kind_of_call(const char *name) {
    if (!after(name, "cu") && !after(name, "hip") && !after(name, "ze") && !after(name, "ur") &&
        !HAS(name, "Synchronize"))
        return CALL_OTHER;
    if (HAS(name, "DeviceSynchronize", "CtxSynchronize", "ThreadSynchronize"))
        return CALL_DEVICE_WAIT;
    if (HAS(name, "StreamSynchronize"))
        return CALL_STREAM_WAIT;
    if (HAS(name, "GraphLaunch"))
        return CALL_GRAPH_LAUNCH;
    if (HAS(name, "Graph", "Init", "Load", "GetFunction", "CtxCreate", "CtxRetain") &&
        !HAS(name, "Capture"))
        return CALL_SETUP;
    if (HAS(name, "BeginCapture", "BeginRecapture"))
        return CALL_BEGIN_CAPTURE;
    if (HAS(name, "EndCapture"))
        return CALL_END_CAPTURE;
    if (HAS(name, "Launch") && !HAS(name, "HostFunc"))
        return CALL_KERNEL_LAUNCH;
    if (HAS(name, "Memcpy", "Memset"))
        return HAS(name, "Async", "Memset") ? CALL_TRANSFER : CALL_BLOCKING_COPY;
    bool blocks = HAS(name, "Synchronize", "Free", "Unregister", "Unload", "DeviceReset",
                      "CtxDestroy", "urEventWait", "urQueueFinish");
    return blocks && !HAS(name, "Async") ? CALL_WAIT : CALL_OTHER;
}

static call_kind cached_kind(const chrome_trace *trace, map *kinds, tape_ref name) {
    if (!map_get(kinds, name))
        map_put(kinds, name, kind_of_call(tape_get_text(trace->dict, name)) + 1);
    return (call_kind)(map_get(kinds, name) - 1);
}

/* A runtime call makes driver calls, which are no launches or waits of their own. */
static void list_calls(chrome_trace *trace) {
    map kinds = {0};
    LIST_EACH(item, trace->items) {
        if (item->role != ROLE_CALL)
            continue;
        trace_lane *lane = &trace->lanes.items[item->lane];
        host_call call = {.item = (uint32_t)(item - trace->items.items),
                          .kind = cached_kind(trace, &kinds, item->site)};
        const host_call *outer = trace_call(trace, lane->last_call);
        if (outer && item->start < call_item(trace, outer)->end &&
            item->end <= call_item(trace, outer)->end &&
            (item->value == call_item(trace, outer)->value || call.kind == outer->kind) &&
            item->site != call_item(trace, outer)->site)
            call.outer = lane->last_call;
        else
            lane->last_call = (uint32_t)trace->calls.count + 1;
        *LIST_PUSH(trace->calls) = call; // NOLINT(clang-analyzer-core.NullDereference)
    }
    map_free(&kinds);
}

/* Each correlation leads to its first call, and that to the next that has it too. */
static void index_calls(chrome_trace *trace) {
    int64_t reused = 0;
    for (uint32_t number = (uint32_t)trace->calls.count; number; number--) {
        host_call *call = trace_call(trace, number);
        const trace_item *item = call_item(trace, call);
        if (item->value == NO_NUMBER ||
            (call->outer && call_item(trace, trace_call(trace, call->outer))->value == item->value))
            continue;
        call->next = (uint32_t)map_get(&trace->call_by_correlation, (uint64_t)item->value);
        map_put(&trace->call_by_correlation, (uint64_t)item->value, number);
        const host_call *next = trace_call(trace, call->next);
        if (!next)
            continue;
        call->ambiguous =
            next->ambiguous || process_of_call(trace, next) != process_of_call(trace, call);
        reused += !call->ambiguous && launches_work(call->kind) && launches_work(next->kind);
    }
    LIST_EACH(call, trace->calls)
        if (call->ambiguous && call->next)
            trace_call(trace, call->next)->ambiguous = true;
    intake_count(trace->intake, reused,
                 "launches that are joined to their work by order, as their correlation is reused");
}

static uint32_t claim_launch(chrome_trace *trace, const trace_item *work) {
    uint32_t number = (uint32_t)map_get(&trace->call_by_correlation, (uint64_t)work->value);
    host_call *call = trace_call(trace, number);
    if (!call)
        return 0;
    while (call->next && !call->ambiguous && (call->launched || !launches_work(call->kind)) &&
           call_item(trace, trace_call(trace, call->next))->start <= work->start) {
        call = trace_call(trace, number = call->next);
        map_put(&trace->call_by_correlation, (uint64_t)work->value, number);
    }
    call->launched = true;
    if (call->outer)
        trace_call(trace, call->outer)->launched = true;
    return call->ambiguous ? 0 : number;
}

/* The profiler may have started in the middle of one. */
static bool begins_in_capture(const chrome_trace *trace) {
    LIST_EACH(call, trace->calls)
        if (call->kind == CALL_BEGIN_CAPTURE || call->kind == CALL_END_CAPTURE)
            return call->kind == CALL_END_CAPTURE;
    return false;
}

/* While a graph is captured, launches only add nodes to it. */
static void find_lost_work(chrome_trace *trace) {
    int64_t captures = begins_in_capture(trace);
    LIST_EACH(call, trace->calls) {
        if (call->outer)
            continue;
        captures +=
            (call->kind == CALL_BEGIN_CAPTURE) - (call->kind == CALL_END_CAPTURE && captures);
        int64_t correlation = call_item(trace, call)->value;
        call->may_be_lost = !captures && correlation == NO_NUMBER;
        if (captures || call->launched || call->ambiguous || correlation == NO_NUMBER)
            continue;
        call->without_transfer = call->kind == CALL_TRANSFER || call->kind == CALL_BLOCKING_COPY;
        call->lost = call->kind == CALL_KERNEL_LAUNCH || call->kind == CALL_GRAPH_LAUNCH ||
                     map_get(&trace->kernel_by_correlation, (uint64_t)correlation);
    }
}

void trace_link_launches(chrome_trace *trace) {
    list_calls(trace);
    index_calls(trace);
    LIST_EACH(item, trace->items)
        if (is_work(item))
            item->value = claim_launch(trace, item);
    map_free(&trace->call_by_correlation);
    find_lost_work(trace);
}
