#include "import/chrome/chrome.h"

#include "import/chrome/trace.h"
#include "import/decimal.h"
#include <string.h>
#include <sys/param.h>

enum { MAX_DEVICES = 1024 };

/* Kineto leaves out the shared memory that the driver reserves: 1 KiB a block from Ampere on. */
static tape_device device_fields(chrome_trace *trace, const chrome_object *device) {
    tape_device fields = {trace_text_or_none(trace, device, CHROME_UUID),
                          .model = trace_text_or_none(trace, device, CHROME_NAME)};
    if (integer_or(member(device, CHROME_WARP), 0) != 32 ||
        strstr(member_or_empty(device, CHROME_NAME), "AMD"))
        return fields;
    fields.major = integer_or(member(device, CHROME_MAJOR), 0);
    fields.minor = integer_or(member(device, CHROME_MINOR), 0);
    fields.multiprocessors = integer_or(member(device, CHROME_SMS), 0);
    fields.threads_per_sm = integer_or(member(device, CHROME_SM_THREADS), 0);
    fields.registers_per_sm = integer_or(member(device, CHROME_SM_REGISTERS), 0);
    fields.shared_per_sm = integer_or(member(device, CHROME_SM_SHARED), 0);
    fields.shared_reserved = fields.major >= 8 ? 1024 : 0;
    return fields;
}

static void take_device(void *context, const chrome_object *device) {
    chrome_trace *trace = context;
    if (trace->devices.count < MAX_DEVICES)
        *LIST_PUSH(trace->devices) = (trace_device){
            integer_or(member(device, CHROME_ID), NO_NUMBER), device_fields(trace, device)};
}

static void take_header(void *context, const chrome_object *header) {
    chrome_trace *trace = context;
    trace->base_time = MAX(integer_or(member(header, CHROME_BASE_TIME), 0), 0);
    trace->rank = MAX(integer_or(member(header, CHROME_RANK), -1), -1);
    trace->world_size = MAX(integer_or(member(header, CHROME_WORLD_SIZE), 0), 0);
    trace->host = trace_text_or_none(trace, header, CHROME_HOST);
}

static void write_ranks(chrome_trace *trace) {
    LIST_EACH(process, trace->processes) {
        if (!process->ref || tape_get_process(trace->dict, process->ref)->rank < 0)
            continue;
        tape_ref rank = tape_put_rank(trace->dict, (tape_rank){process->ref, trace->world_size, 0});
        intake_add(trace->intake, (tape_event){trace->first, trace->first, 0, rank});
    }
}

static void write_events(chrome_trace *trace) {
    import_intake *intake = trace->intake;
    tape_ref process = trace->processes.items[trace->main_process].ref;
    write_ranks(trace);
    trace_sort_by_end(&trace->items);
    LIST_EACH(item, trace->items)
        if (item->role == ROLE_DONE)
            intake_add(intake, (tape_event){item->start, item->end, item->value, item->site});
    if (trace->cut_off)
        intake_cut_off(intake, process, trace->last);
    intake_skip(intake, trace->without_phase, "events without a phase");
    intake_skip(intake, trace->flows, "ends of flow arrows (launches are joined without them)");
}

static bool write_trace(chrome_trace *trace, failure *why) {
    trace_pair_edges(trace);
    trace_read_gpu_rows(trace);
    trace_clock clock = trace_place_all(trace);
    trace_sort_outer_first(&trace->items);
    trace_link_launches(trace);
    trace_doubt_times(trace);
    trace_find_lost_transfers(trace);
    trace_measure(trace);
    if (trace->first > trace->last)
        return fail(why,
                    trace->cut_off ? "%s is cut off before its first event"
                                   : "%s has no events to import",
                    trace->intake->path);
    if (!trace_name_processes(trace, why) || !intake_clock(trace->intake, clock, trace->first, why))
        return false;
    trace_join(trace);
    write_events(trace);
    return true;
}

static void trace_free(chrome_trace *trace) {
    LIST_EACH(lane, trace->lanes)
        LIST_FREE(lane->open);
    LIST_FREE(trace->items);
    LIST_FREE(trace->edges);
    LIST_FREE(trace->collectives);
    LIST_FREE(trace->processes);
    LIST_FREE(trace->lanes);
    LIST_FREE(trace->queues);
    LIST_FREE(trace->devices);
    map_free(&trace->process_by_id);
    map_free(&trace->process_by_owner);
    map_free(&trace->lane_by_id);
    map_free(&trace->queue_by_id);
    LIST_FREE(trace->calls);
    map_free(&trace->size_by_correlation);
    map_free(&trace->direction_by_correlation);
    map_free(&trace->kernel_by_correlation);
    map_free(&trace->operation_by_correlation);
    map_free(&trace->queue_by_correlation);
}

bool chrome_import(import_intake *intake, trace_source *source, failure *why) {
    chrome_trace trace = {.intake = intake, .dict = intake->dict};
    chrome_handlers handlers = {&trace, trace_take_event, take_device, take_header};
    chrome_flaws flaws;
    bool done = chrome_parse(source, handlers, &flaws, why);
    trace.cut_off = flaws.cut_off;
    intake->has_events = trace.items.count || trace.edges.count;
    done = done && write_trace(&trace, why);
    intake_count(
        intake, done ? flaws.mended : 0,
        "places that are not valid JSON, such as unescaped names, read as they were meant");
    trace_free(&trace);
    return done;
}
