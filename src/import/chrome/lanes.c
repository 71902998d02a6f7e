/* The processes, threads, devices and streams of a trace. */
#include "base/hash.h"
#include "import/chrome/trace.h"
#include "import/decimal.h"
#include <string.h>

enum { LARGEST_PID = 1 << 22 };

static lane_id id_of(chrome_trace *trace, const char *text) {
    int64_t number = 0;
    if (!text || parse_decimal(text, 0, &number))
        return (lane_id){.number = number};
    return (lane_id){.text = tape_put_text(trace->dict, text)};
}

static uint32_t process_of(chrome_trace *trace, lane_id id) {
    uint64_t key = HASH_OF(id.number, id.text), place = map_get(&trace->process_by_id, key);
    if (!place) {
        *LIST_PUSH(trace->processes) =
            (trace_process){.id = id, .name = id.text, .device = NO_NUMBER, .stream = NO_NUMBER};
        map_put(&trace->process_by_id, key, place = trace->processes.count);
    }
    return (uint32_t)place - 1;
}

uint32_t trace_lane_of(chrome_trace *trace, const chrome_object *event) {
    lane_id pid = id_of(trace, member(event, CHROME_PID));
    lane_id id = id_of(trace, member(event, CHROME_TID));
    uint64_t key = HASH_OF(pid.number, id.number, (uint64_t)pid.text << 32 | id.text);
    uint64_t place = map_get(&trace->lane_by_id, key);
    if (!place) {
        uint32_t process = process_of(trace, pid);
        *LIST_PUSH(trace->lanes) = (trace_lane){.process = process, .id = id, .name = id.text};
        map_put(&trace->lane_by_id, key, place = trace->lanes.count);
    }
    return (uint32_t)place - 1;
}

uint32_t trace_queue_on(chrome_trace *trace, uint32_t lane, int64_t device, int64_t stream) {
    trace_queue queue = {.device = device, .stream = stream, .lane = lane};
    uint64_t key = HASH_OF(queue.device, queue.stream, lane);
    uint64_t place = map_get(&trace->queue_by_id, key);
    if (!place) {
        *LIST_PUSH(trace->queues) = queue;
        map_put(&trace->queue_by_id, key, place = trace->queues.count);
    }
    return (uint32_t)place - 1;
}

/* An id that is a text gets a number that no real one has. */
static int64_t number_of(lane_id id, size_t place) {
    return id.text ? -1 - (int64_t)place : id.number;
}

tape_ref trace_thread_ref(chrome_trace *trace, uint32_t lane) {
    trace_lane *self = &trace->lanes.items[lane];
    if (!self->ref)
        self->ref =
            tape_put_thread(trace->dict, (tape_thread){trace->processes.items[self->process].ref,
                                                       number_of(self->id, lane), self->name});
    return self->ref;
}

tape_ref trace_device_ref(chrome_trace *trace, int64_t index) {
    tape_device known = {0};
    LIST_EACH(device, trace->devices)
        if (device->index == index)
            known = device->fields;
    return known.uuid ? tape_put_device(trace->dict, known)
                      : intake_device(trace->intake, index, known);
}

tape_ref trace_stream_ref(chrome_trace *trace, uint32_t queue, tape_ref process) {
    trace_queue *self = &trace->queues.items[queue];
    if (self->ref && tape_get_stream(trace->dict, self->ref)->process == process)
        return self->ref;
    const trace_lane *lane = &trace->lanes.items[self->lane];
    const trace_process *drawn_in = &trace->processes.items[lane->process];
    int64_t device = self->device != NO_NUMBER ? self->device : drawn_in->device;
    if (device == NO_NUMBER)
        device = number_of(drawn_in->id, lane->process);
    int64_t stream = self->stream != NO_NUMBER ? self->stream : drawn_in->stream;
    if (stream == NO_NUMBER)
        stream = number_of(lane->id, self->lane);
    /* A wait for the whole device has this number, and a recording's has -1. */
    stream = stream == UINT32_MAX ? -1 : stream;
    return self->ref = tape_put_stream(
               trace->dict, (tape_stream){process, trace_device_ref(trace, device), stream});
}

/* Other tools draw GPU work under a pid that is no process. */
static void count_item(chrome_trace *trace, const trace_item *item) {
    uint32_t lane = is_work(item) ? trace->queues.items[item->lane].lane : item->lane;
    trace_process *drawn_in = &trace->processes.items[trace->lanes.items[lane].process];
    if (drawn_in->exported.owner)
        trace->processes.items[drawn_in->exported.owner - 1].event_count++;
    else if (!drawn_in->exported.known && !is_work(item))
        drawn_in->event_count++;
}

static void measure_processes(chrome_trace *trace) {
    LIST_EACH(item, trace->items)
        if (item->role != ROLE_DROPPED)
            count_item(trace, item);
    LIST_EACH(process, trace->processes)
        if (process->event_count > trace->processes.items[trace->main_process].event_count)
            trace->main_process = (uint32_t)(process - trace->processes.items);
}

static const char *text_or_null(const chrome_trace *trace, tape_ref text) {
    return text ? tape_get_text(trace->dict, text) : NULL;
}

/* With only GPU work in the trace, even the pid is unknown. XLA and rocprof make it up. */
static bool name_process(chrome_trace *trace, uint32_t place, failure *why) {
    trace_process *process = &trace->processes.items[place];
    bool known = process->event_count && process->rows != ROWS_OF_CALLS &&
                 !after(tape_get_text(trace->dict, process->name), "/host:");
    bool is_made_up = trace->from_gputape && process->id.number > LARGEST_PID;
    traced_process traced = {
        .host = text_or_null(trace, trace->host),
        .command = known ? text_or_null(trace, process->name) : basename(trace->intake->path),
        .pid = known && !process->id.text && !is_made_up ? process->id.number : -1,
        .rank = place == trace->main_process ? trace->rank : -1,
        .first = trace->first,
        .last = trace->last,
        .cut_off = trace->cut_off};
    if (process->exported.owner) {
        traced.host = text_or_null(trace, process->exported.host);
        traced.command = text_or_null(trace, process->exported.command);
        traced.pid = process->exported.pid;
        traced.rank = process->exported.rank;
    }
    return (process->ref = intake_process(trace->intake, traced, why));
}

bool trace_name_processes(chrome_trace *trace, failure *why) {
    measure_processes(trace);
    bool named = name_process(trace, trace->main_process, why);
    for (uint32_t i = 0; named && i < trace->processes.count; i++)
        if (trace->processes.items[i].event_count && i != trace->main_process)
            named = name_process(trace, i, why);
    LIST_EACH(process, trace->processes)
        if (process->exported.owner && !process->ref)
            process->ref = trace->processes.items[process->exported.owner - 1].ref;
    return named;
}
