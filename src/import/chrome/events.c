/* What each phase of event becomes. */
#include "base/hash.h"
#include "base/numbers.h"
#include "import/chrome/trace.h"
#include "import/decimal.h"
#include <math.h>
#include <stdio.h>
#include <string.h>

static bool add_reading(chrome_trace *trace, trace_item item, const char *name, const char *text) {
    char *end = NULL;
    double value = text && *text ? strtod(text, &end) : NAN;
    if (!end || *end || !isfinite(value))
        return false;
    memcpy(&item.value, &value, sizeof value);
    trace_add(trace, item, ROLE_COUNTER, name);
    return true;
}

static void take_counter(chrome_trace *trace, const chrome_object *event, trace_item item) {
    bool has_number = false;
    for (size_t at = 0; at < event->series_size;) {
        const char *key = event->series + at, *value = key + strlen(key) + 1;
        const char *name = member_or_empty(event, CHROME_NAME),
                   *id = member_or_empty(event, CHROME_ID);
        bool needs_key = *key && strcmp(key, "value") != 0 && strcmp(key, name) != 0;
        char whole[1024];
        snprintf(whole, sizeof whole, "%s%s%s%s%s", name, *id ? " " : "", id, needs_key ? "." : "",
                 needs_key ? key : "");
        has_number |= add_reading(trace, item, whole, value);
        at = (size_t)(value - event->series) + strlen(value) + 1;
    }
    intake_skip(trace->intake, !has_number, "counters without a number");
}

static void take_memory(chrome_trace *trace, const chrome_object *event, trace_item item) {
    if (!member(event, CHROME_ALLOCATED)) {
        intake_skip(trace->intake, 1, "allocations without a total");
        return;
    }
    long long device = integer_or(member(event, CHROME_MEMORY_DEVICE), -1);
    char name[64] = "bytes allocated on the CPU";
    if (device >= 0) {
        snprintf(name, sizeof name, "bytes reserved on GPU %lld", device);
        add_reading(trace, item, name, member(event, CHROME_RESERVED));
        snprintf(name, sizeof name, "bytes allocated on GPU %lld", device);
    }
    add_reading(trace, item, name, member(event, CHROME_ALLOCATED));
}

static void take_instant(chrome_trace *trace, const chrome_object *event, trace_item item) {
    const char *name = member_or_empty(event, CHROME_NAME);
    item.value = integer_or(member(event, CHROME_VALUE), 0);
    if (trace->from_gputape && !strcmp(member_or_empty(event, CHROME_CATEGORY), "step"))
        trace_add(trace, item, ROLE_STEP_END, NULL);
    else if (!strcmp(name, "[memory]"))
        take_memory(trace, event, item);
    else if (!strcmp(name, "Record Window End"))
        trace->window_end = larger(trace->window_end, item.start);
    else if (!after(name, "Iteration Start: "))
        trace_add(trace, item, ROLE_MARK, name);
}

static void take_metadata(chrome_trace *trace, const chrome_object *event, uint32_t lane) {
    const char *name = member_or_empty(event, CHROME_NAME), *label = member(event, CHROME_LABEL);
    trace_process *process = &trace->processes.items[trace->lanes.items[lane].process];
    trace->from_gputape |= !strcmp(name, "gputape");
    if (label && !strcmp(name, "thread_name")) {
        trace->lanes.items[lane].name = tape_put_text(trace->dict, label);
        process->has_streams |= after(label, "Stream #") != NULL;
    }
    if (!label || strcmp(name, "process_name") != 0)
        return;
    process->name = tape_put_text(trace->dict, label);
    if (trace->from_gputape)
        trace_note_owner(trace, event, trace->lanes.items[lane].process);
    else
        trace_read_process_name(process, label);
}

static void add_edge(chrome_trace *trace, trace_item item, uint64_t key, bool begins) {
    uint32_t order = (uint32_t)trace->edges.count;
    *LIST_PUSH(trace->edges) = (trace_edge){item, key, begins, order};
}

/* The halves of an asynchronous event share a category, a name and an id, on any thread. */
static void take_async(chrome_trace *trace, const chrome_object *event, trace_item item,
                       bool begins) {
    const char *global = member(event, CHROME_GLOBAL_ID);
    const char *id = global ? global : member_or_empty(event, CHROME_ID);
    tape_path path = {.name = tape_put_text(trace->dict, member_or_empty(event, CHROME_NAME)),
                      .domain = tape_put_text(trace->dict, member(event, CHROME_CATEGORY))};
    item.role = ROLE_RANGE;
    item.site = tape_put_path(trace->dict, path);
    uint64_t within = global ? UINT64_MAX : trace->lanes.items[item.lane].process;
    add_edge(trace, item, HASH_OF(item.site, hash_text(id), within), begins);
}

/* GPU work ran all the same, and a call may have launched some. */
static void take_without_duration(chrome_trace *trace, const chrome_object *event,
                                  trace_item item) {
    size_t before = trace->items.count;
    trace_take_complete(trace, event, item);
    trace_item *added = trace->items.count > before ? &trace->items.items[before] : NULL;
    if (added && added->role == ROLE_WORK)
        added->role = ROLE_UNTIMED;
    else if (added && added->role != ROLE_CALL)
        added->role = ROLE_DROPPED;
    intake_skip(trace->intake, 1, "events without a valid duration");
}

static void take_timed(chrome_trace *trace, const chrome_object *event, char phase, int64_t time) {
    trace_item item = {.start = time, .end = time, .lane = trace_lane_of(trace, event)};
    int64_t duration;
    switch (phase) {
    case 'X':
        if ((parse_decimal(member(event, CHROME_NANOSECONDS), 0, &duration) ||
             parse_decimal(member(event, CHROME_DURATION), 3, &duration)) &&
            duration >= 0) {
            item.end += duration;
            if (!trace_take_exported(trace, event, item))
                trace_take_complete(trace, event, item);
        } else {
            take_without_duration(trace, event, item);
        }
        break;
    case 'B':
    case 'E':
        add_edge(trace, trace_as_scope(trace, event, item), item.lane, phase == 'B');
        break;
    case 'b':
    case 'e':
    case 'S':
    case 'F':
        take_async(trace, event, item, phase == 'b' || phase == 'S');
        break;
    case 'C':
        if (!trace_take_exported(trace, event, item))
            take_counter(trace, event, item);
        break;
    default:
        if (!trace_take_exported(trace, event, item))
            take_instant(trace, event, item);
    }
}

static void skip_phase(chrome_trace *trace, char phase) {
    char what[32];
    snprintf(what, sizeof what, "events of phase \"%c\"", phase);
    intake_skip(trace->intake, 1, what);
}

bool trace_take_event(void *context, const chrome_object *event, failure *why) {
    chrome_trace *trace = context;
    char phase = *member_or_empty(event, CHROME_PHASE);
    int64_t time;
    if (phase == 's' || phase == 't' || phase == 'f')
        trace->flows++;
    else if (phase == 'M')
        take_metadata(trace, event, trace_lane_of(trace, event));
    else if (!phase && event->present)
        trace->without_phase++;
    else if (phase && !strchr("XBEbeSFCiInR", phase))
        skip_phase(trace, phase);
    else if (parse_decimal(member(event, CHROME_TIME), 3, &time))
        take_timed(trace, event, phase, time);
    else if (phase)
        intake_skip(trace->intake, 1, "events without a valid time");
    if (trace->lanes.count > TRACE_MAX_LANES || trace->queues.count > TRACE_MAX_LANES)
        return fail(why, "it has more threads or streams than the limit of %d", TRACE_MAX_LANES);
    return trace->items.count + trace->edges.count <= IMPORT_MAX_EVENTS ||
           fail(why, "it has more events than the limit of %d", IMPORT_MAX_EVENTS);
}
