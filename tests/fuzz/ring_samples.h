/* A sound record of every type. Three small numbers choose among a few names, streams and
 * launches, so that records refer to each other. */
#pragma once
#include "base/clock.h"
#include "rings/records.h"
#include <string.h>

enum { SAMPLE_NAMES = 4, SAMPLE_NAME_BYTES = 8, SAMPLE_RINGS = 4, SAMPLE_PID = 7 };

#define SAMPLE_INTERVAL (11 * MILLISECOND)

typedef union {
    record header;
    struct {
        record header;
        char text[8];
    } text;
    thread_record thread;
    resync_record resync;
    annotation_record annotated;
    collective_record collective;
    call_record call;
    logged_record logged;
    traced_record traced;
    progress_record progress;
    elapsed_record elapsed;
    graph_record graph;
    window_record window;
    return_record result;
    work_record work;
    look_record look;
    gap_record gap;
    memory_record memory;
} any_record;

static inline name_id sample_name(unsigned choice) {
    choice %= SAMPLE_NAMES + 2;
    return choice < 2 ? choice : FIRST_NAME + (choice - 2) * SAMPLE_NAME_BYTES;
}

static inline size_t sample_of_hooks(any_record *out, record_type type, gpu_place place, unsigned a,
                                     unsigned b, int64_t time) {
    switch (type) {
    case RECORD_LOGGED:
        place.op = b % 16 % (OP_HOST_FUNCTION + 1);
        out->logged = (logged_record){
            {.place = place, .function = FIRST_NAME}, .flags = b / 16, .shape.handle = a % 4};
        return sizeof out->logged;
    case RECORD_TRACED:
        out->traced.correlation = place.correlation;
        return sizeof out->traced;
    case RECORD_PROGRESS:
        out->progress =
            (progress_record){.place = place, b % 2, (uint64_t)(time - b * MILLISECOND)};
        return sizeof out->progress;
    case RECORD_ELAPSED:
        out->elapsed = (elapsed_record){.place = place,
                                        .launched = (uint64_t)(time - b % 8 * SAMPLE_INTERVAL),
                                        a * MICROSECOND};
        return sizeof out->elapsed;
    case RECORD_GRAPH:
        out->graph = (graph_record){
            .graph = a % 4, a / 4 % 4, b % (GRAPH_DESTROY + 1), b / 8 % 4, .depth = a / 16};
        return sizeof out->graph;
    default:
        out->window =
            (window_record){.start = time - MILLISECOND, time, a, b % 4, b / 4 % 2, b / 8 % 2};
        return sizeof out->window;
    }
}

/* Fills in what follows the header, and gives the size. */
static inline size_t sample_body(any_record *out, record_type type, unsigned a, unsigned b,
                                 int64_t time) {
    gpu_place place = {a % 8, (int32_t)(a / 8 % 3) - 1, a / 24 % 2, b % (OP_OTHER + 1)};
    switch (type) {
    case RECORD_TEXT:
        memcpy(out->text.text, "inline", sizeof "inline");
        return sizeof out->text;
    case RECORD_THREAD_BEGIN:
        out->thread = (thread_record){.tid = (int32_t)(SAMPLE_PID + a % 4), .inherits = b % 2};
        memcpy(out->thread.name, AUTOGRAD_THREAD, a % 4 == 1 ? sizeof AUTOGRAD_THREAD : 2);
        return sizeof out->thread;
    case RECORD_RESYNC:
        out->resync = (resync_record){.ended = a % 4, .begun = b * 2};
        return sizeof out->resync;
    case RECORD_STYLED_PUSH ... RECORD_READING:
        out->annotated.details = (annotation){.domain = sample_name(b / 8),
                                              .stack = sample_name(b / 8),
                                              .type = b % 8,
                                              .payload_kind = a / 4 % 4,
                                              .payload = b,
                                              .id = a % 4};
        return sizeof out->annotated;
    case RECORD_COLLECTIVE:
        out->collective = (collective_record){.communicator = 1 + a % 2,
                                              .count = a,
                                              .sequence = a / 2 % 4,
                                              .size = 2,
                                              .peer = -1,
                                              .stage = b % (COLLECTIVE_LAUNCHED + 1)};
        return sizeof out->collective;
    case RECORD_CALL:
    case RECORD_UNFINISHED:
        out->call = (call_record){.place = place, .function = FIRST_NAME};
        return sizeof out->call;
    case RECORD_LOGGED ... RECORD_WINDOW:
        return sample_of_hooks(out, type, place, a, b, time);
    case RECORD_RETURN:
        out->result.error = a % 4 == 3;
        return sizeof out->result;
    case RECORD_WORK:
        out->work = (work_record){.start = b & 8 ? 0 : time - MILLISECOND,
                                  .end = time,
                                  .place = place,
                                  .in_graph = b / 16 % 2,
                                  .needs_launch = b / 32 % 2};
        return sizeof out->work;
    case RECORD_LOOK:
        out->look = (look_record){.at = time, .holding = b % 2, .oldest_held = a % 8};
        return sizeof out->look;
    case RECORD_GAP:
        out->gap = (gap_record){.start = time - SECOND / 2, .end = time, .kernels = a, b % 3};
        return sizeof out->gap;
    case RECORD_MEMORY:
        out->memory = (memory_record){.key = 1 + a % 4,
                                      .bytes = a / 4 % 3,
                                      .handle = 1 + a / 16 % 4,
                                      .context = a / 64 % 2,
                                      .action = b % (MEMORY_END_CONTEXT + 1),
                                      .memory = b / 8 % (MEMORY_IS_PINNED + 1),
                                      .device = place.device};
        return sizeof out->memory;
    default:
        return sizeof out->header;
    }
}

static inline any_record sample_record(record_type type, unsigned name, unsigned a, unsigned b,
                                       int64_t time) {
    any_record made;
    memset(&made, 0, sizeof made);
    size_t size = sample_body(&made, type, a, b, time);
    made.header = (record){type, false, (uint16_t)size, sample_name(name), (uint64_t)time};
    return made;
}
