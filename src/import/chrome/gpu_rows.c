/* Tools without categories tell a GPU's work only by the names of its rows, which may come last. */
#include "import/chrome/trace.h"
#include <ctype.h>
#include <stdio.h>
#include <strings.h>

static const char *number_after(const char *text, const char *label) {
    const char *found = strcasestr(text, label);
    return found && isdigit((unsigned char)found[strlen(label)]) ? found + strlen(label) : NULL;
}

static int64_t number_at(const char *text) {
    return text ? strtol(text, NULL, 10) & INT32_MAX : NO_NUMBER;
}

/* XLA: "/device:GPU:0". TensorFlow's timeline: "/device:GPU:0/stream:13 Compute", with repeats in
 * "stream:all" and "memcpy", and the host's side of each operator in "/job:.../device:GPU:0
 * Compute". rocprof: "GPU0", "COPY" and "CPU HIP API". */
void trace_read_process_name(trace_process *process, const char *name) {
    const char *gpu = number_after(name, ":GPU:");
    gpu = gpu ? gpu : number_after(name, "/gpu:");
    const char *rest = gpu ? gpu + strspn(gpu, "0123456789") : "";
    const char *bare = after(name, "GPU");
    bare = bare ? bare + (*bare == ' ') : "";
    if (gpu ? after(rest, " Compute") || after(rest, " Tensors")
            : strcasestr(name, "CPU:") != NULL) {
        process->rows = ROWS_OF_HOST;
    } else if (gpu) {
        const char *stream = number_after(rest, "/stream:");
        process->device = number_at(gpu);
        process->stream = number_at(stream ? stream : number_after(rest, "/stream#"));
        process->rows = *rest != '/'                                           ? ROWS_OF_XLA
                        : after(rest, "/stream:all") || after(rest, "/memcpy") ? ROWS_OF_REPEATS
                                                                               : ROWS_OF_WORK;
    } else if (*bare && !bare[strspn(bare, "0123456789")]) {
        process->device = number_at(bare);
        process->rows = ROWS_OF_WORK;
    } else if (!strcmp(name, "COPY")) {
        process->device = -1;
        process->rows = ROWS_OF_WORK;
    } else if (!strcmp(name, "CPU HIP API")) {
        process->rows = ROWS_OF_CALLS;
    }
}

row_content trace_content_of(const chrome_trace *trace, const trace_lane *lane) {
    row_content rows = trace->processes.items[lane->process].rows;
    if (rows != ROWS_OF_XLA)
        return rows;
    const char *name = tape_get_text(trace->dict, lane->name);
    return after(name, "Stream #")              ? ROWS_OF_WORK
           : !*name || !strcmp(name, "XLA Ops") ? ROWS_OF_REPEATS
                                                : ROWS_OF_SUMMARIES;
}

static bool is_span(const trace_item *item) {
    return item->role == ROLE_SCOPE || item->role == ROLE_STEP;
}

static int64_t device_of(const chrome_trace *trace, uint32_t lane) {
    return trace->processes.items[trace->lanes.items[lane].process].device;
}

static void make_work(chrome_trace *trace, trace_item *item, bool unordered) {
    const char *name = tape_get_text(trace->dict, item->site);
    chrome_object event = {.present = UINT64_C(1) << CHROME_NAME, .texts = name};
    item->site = trace_work_site(trace, &event, trace_kind_by_name(name));
    item->lane = trace_queue_on(trace, item->lane, NO_NUMBER, NO_NUMBER);
    item->role = item->unfinished ? ROLE_UNTIMED : ROLE_WORK;
    item->value = NO_NUMBER;
    item->unfinished = false;
    trace->queues.items[item->lane].unordered |= unordered;
}

/* Repeats stand in for the work of a GPU that has no other rows. */
static void convert_spans(chrome_trace *trace, row_content wanted) {
    map has_work = {0};
    LIST_EACH(queue, trace->queues)
        map_put(&has_work, (uint64_t)device_of(trace, queue->lane), 1);
    LIST_EACH(item, trace->items) {
        if (!is_span(item) || trace_content_of(trace, &trace->lanes.items[item->lane]) != wanted)
            continue;
        const char *name = tape_get_text(trace->dict, item->site);
        if (wanted == ROWS_OF_CALLS) {
            item->role = ROLE_CALL;
        } else if (wanted == ROWS_OF_WORK &&
                   (!strcmp(name, "Marker") || !strcmp(name, "Barrier"))) {
            item->role = ROLE_DROPPED;
            intake_skip(trace->intake, 1, "waits of one stream for another");
        } else if (wanted == ROWS_OF_WORK ||
                   (wanted == ROWS_OF_REPEATS &&
                    !map_get(&has_work, (uint64_t)device_of(trace, item->lane)))) {
            make_work(trace, item, wanted == ROWS_OF_REPEATS || device_of(trace, item->lane) < 0);
        } else {
            item->role = ROLE_DROPPED;
            intake_skip(trace->intake, 1, REPEATED_WORK);
        }
    }
    map_free(&has_work);
}

/* rocprof does not say whose a copy is, which is plain if there is only one GPU. */
static void place_copies(chrome_trace *trace) {
    int64_t only = -1;
    LIST_EACH(queue, trace->queues) {
        int64_t device = device_of(trace, queue->lane);
        if (device >= 0 && only >= 0 && device != only)
            return;
        only = device >= 0 ? device : only;
    }
    LIST_EACH(process, trace->processes)
        if (process->device == -1)
            process->device = only;
}

static bool sounds_like_device(const char *name) {
    static const char *const words[] = {"gpu", "cuda", "device", "stream", "tpu", "npu", "xpu"};
    for (const char *at = name; *at && !after(name, "thread "); at++)
        for (size_t i = 0; (at == name || !isalpha((unsigned char)at[-1])) && i < COUNT_OF(words);
             i++)
            if (!strncasecmp(at, words[i], strlen(words[i])) &&
                !isalpha((unsigned char)at[strlen(words[i])]))
                return true;
    return false;
}

/* A process that calls a GPU's runtime is a host's, whatever its name. */
static void warn_of_unknown_rows(chrome_trace *trace) {
    LIST_EACH(lane, trace->lanes) {
        const trace_process *process = &trace->processes.items[lane->process];
        const char *name = tape_get_text(trace->dict, process->name);
        const char *row = tape_get_text(trace->dict, lane->name);
        if (!lane->has_scopes || process->rows != ROWS_UNKNOWN || process->has_operators ||
            after(name, "/host:") || !(sounds_like_device(name) || sounds_like_device(row)))
            continue;
        intake_remark(trace->intake,
                      "The rows of \"%.80s\" may show a device's work, in a form that gputape does "
                      "not know. They are read as scopes on the CPU.",
                      sounds_like_device(name) ? name : row);
    }
}

void trace_read_gpu_rows(chrome_trace *trace) {
    if (trace->from_gputape)
        return;
    bool has_such_rows = false;
    LIST_EACH(process, trace->processes)
        has_such_rows |= process->rows > ROWS_OF_HOST;
    static const row_content order[] = {ROWS_OF_CALLS, ROWS_OF_WORK, ROWS_OF_REPEATS,
                                        ROWS_OF_SUMMARIES};
    for (size_t i = 0; has_such_rows && i < COUNT_OF(order); i++)
        convert_spans(trace, order[i]);
    place_copies(trace);
    warn_of_unknown_rows(trace);
}
