/* What each complete event is: a scope, a call, GPU work, or none of them. */
#include "base/numbers.h"
#include "import/chrome/trace.h"
#include "import/decimal.h"

#define PYTHON_CALLS "Python calls (--python-calls keeps them)"

typedef enum {
    PLAIN,
    OPERATOR,
    CALL,
    KERNEL,
    COPY,
    MEMSET,
    SYNC,
    PYTHON,
    WINDOW,
    LEFT_OUT
} event_class;

typedef struct {
    const char *name;
    event_class class;
    const char *skipped_as;
} category;

/* Kineto's names; those with a capital are of PyTorch 1.12 and earlier. */
static const category categories[] = {
    {"cpu_op", OPERATOR, NULL},
    {"cuda_runtime", CALL, NULL},
    {"kernel", KERNEL, NULL},
    {"python_function", PYTHON, PYTHON_CALLS},
    {"gpu_memcpy", COPY, NULL},
    {"gpu_memset", MEMSET, NULL},
    {"cuda_driver", CALL, NULL},
    {"cuda_sync", SYNC, NULL},
    {"xpu_runtime", CALL, NULL},
    {"xpu_driver", CALL, NULL},
    {"Runtime", CALL, NULL},
    {"Kernel", KERNEL, NULL},
    {"Memcpy", COPY, NULL},
    {"Memset", MEMSET, NULL},
    {"Trace", WINDOW, NULL},
    {"gpu_user_annotation", LEFT_OUT, "repeats of annotations on the GPU's rows"},
    {"cuda_event", LEFT_OUT, "records of CUDA events"},
    {"cuda_profiler_range", LEFT_OUT, "ranges with hardware counters"},
    {"overhead", LEFT_OUT, "records of the profiler's own work"},
    {"mtia_ccp_events", LEFT_OUT, "events of MTIA devices"},
};

/* XLA has no categories. Its launches have the details of their work, but on a host's row. */
static category guessed_category(const chrome_trace *trace, const chrome_object *event,
                                 const trace_lane *lane) {
    const trace_process *process = &trace->processes.items[lane->process];
    row_content content =
        process->rows == ROWS_OF_XLA ? trace_content_of(trace, lane) : ROWS_UNKNOWN;
    if (content == ROWS_OF_SUMMARIES ||
        (content == ROWS_OF_REPEATS && lane->name && process->has_streams))
        return (category){.class = LEFT_OUT, .skipped_as = REPEATED_WORK};
    if (content == ROWS_OF_WORK)
        return (category){.class = member(event, CHROME_COPY_DETAILS)     ? COPY
                                   : member(event, CHROME_MEMSET_DETAILS) ? MEMSET
                                                                          : KERNEL};
    if (member(event, CHROME_STREAM) && member(event, CHROME_GRID) && member(event, CHROME_DEVICE))
        return (category){.class = KERNEL};
    if (!after(tape_get_text(trace->dict, process->name), "/host:"))
        return (category){.class = PLAIN};
    if (*member_or_empty(event, CHROME_NAME) == '$')
        return (category){.class = PYTHON, .skipped_as = PYTHON_CALLS};
    return (category){.class = member(event, CHROME_CORRELATION) ? CALL : PLAIN};
}

static category category_of(const chrome_trace *trace, const chrome_object *event, uint32_t lane) {
    const char *name = member_or_empty(event, CHROME_CATEGORY);
    for (size_t i = 0; *name && i < COUNT_OF(categories); i++)
        if (*name == *categories[i].name && !strcmp(name, categories[i].name))
            return categories[i];
    if (trace->from_gputape && !strcmp(name, "collective"))
        return (category){.class = LEFT_OUT, .skipped_as = "collectives (their kernels are kept)"};
    return guessed_category(trace, event, &trace->lanes.items[lane]);
}

/* Other tools use words like "kernel" too, but only Kineto adds its arguments. */
static event_class class_of(const chrome_trace *trace, const chrome_object *event,
                            event_class class) {
    const char *pid = member_or_empty(event, CHROME_PID);
    if (class == PYTHON)
        return trace->intake->request->python_calls ||
                       after(member_or_empty(event, CHROME_NAME), "nn.Module: ")
                   ? PLAIN
                   : LEFT_OUT;
    if (class == WINDOW)
        return !strcmp(pid, "Spans") || !strcmp(pid, "Traces") ? WINDOW : PLAIN;
    const char *name = member(event, CHROME_CATEGORY);
    bool is_bare = !member(event, CHROME_CORRELATION) && !member(event, CHROME_STREAM);
    return class != LEFT_OUT && name && !strchr(name, '_') && is_bare ? PLAIN : class;
}

trace_item trace_as_scope(chrome_trace *trace, const chrome_object *event, trace_item item) {
    const char *name = member_or_empty(event, CHROME_NAME), *number = after(name, "ProfilerStep#");
    if (parse_decimal(number, 0, &item.value))
        name = "ProfilerStep";
    else
        item.value = integer_or(member(event, CHROME_STEP), NO_NUMBER);
    item.role = item.value == NO_NUMBER || trace->from_gputape ? ROLE_SCOPE : ROLE_STEP;
    item.site = tape_put_text(trace->dict, name);
    trace->lanes.items[item.lane].has_scopes = true;
    if (after(name, "autograd::engine::evaluate_function") ||
        !strcmp(name, "torch::autograd::AccumulateGrad"))
        trace->lanes.items[item.lane].runs_backward = true;
    return item;
}

static uint32_t queue_of(chrome_trace *trace, const chrome_object *event, uint32_t lane) {
    return trace_queue_on(trace, lane, integer_or(member(event, CHROME_DEVICE), NO_NUMBER),
                          integer_or(member(event, CHROME_STREAM), NO_NUMBER));
}

static void add_work(chrome_trace *trace, const chrome_object *event, trace_item item,
                     tape_kind kind) {
    item.role = ROLE_WORK;
    item.lane = queue_of(trace, event, item.lane);
    item.site = trace_work_site(trace, event, kind);
    if (kind == TAPE_KERNEL && member(event, CHROME_COLLECTIVE))
        trace_note_collective(trace, event, &item);
    *LIST_PUSH(trace->items) = item;
}

static void note_of_call(map *notes, const trace_item *call, int64_t value) {
    if (value > 0 && call->value != NO_NUMBER)
        map_put(notes, (uint64_t)call->value, (uint64_t)value);
}

static void add_call(chrome_trace *trace, const chrome_object *event, trace_item item) {
    const char *size = member(event, member(event, CHROME_SIZE) ? CHROME_SIZE : CHROME_BYTES);
    int64_t kind = integer_or(member(event, CHROME_COPY_KIND), 0); /* hipMemcpyKind */
    note_of_call(&trace->size_by_correlation, &item, integer_or(size, -1) + 1);
    note_of_call(&trace->direction_by_correlation, &item,
                 kind == 1   ? TAPE_HOST_TO_DEVICE
                 : kind == 2 ? TAPE_DEVICE_TO_HOST
                             : 0);
    note_of_call(
        &trace->kernel_by_correlation, &item,
        trace_text_or_none(trace, event,
                           member(event, CHROME_KERNEL_DETAILS) ? CHROME_NAME : CHROME_KERNEL));
    note_of_call(&trace->operation_by_correlation, &item,
                 trace_text_or_none(trace, event, CHROME_OPERATION));
    trace_add(trace, item, ROLE_CALL, member_or_empty(event, CHROME_NAME));
}

/* The call is the wait; this record adds what it waited for. */
static void note_sync(chrome_trace *trace, const chrome_object *event, trace_item item) {
    if (!strcmp(member_or_empty(event, CHROME_NAME), "Stream Wait Event"))
        intake_skip(trace->intake, 1, "waits of one stream for another");
    else
        map_put(&trace->queue_by_correlation, (uint64_t)item.value,
                queue_of(trace, event, item.lane) + 1);
}

static void note_profiler_span(trace_item *all, trace_item span) {
    if (span.end > span.start)
        *all = all->end ? (trace_item){.start = smaller(all->start, span.start),
                                       .end = larger(all->end, span.end)}
                        : span;
}

void trace_take_complete(chrome_trace *trace, const chrome_object *event, trace_item item) {
    category kind = category_of(trace, event, item.lane);
    item.value = integer_or(member(event, CHROME_CORRELATION), NO_NUMBER);
    if (kind.class == OPERATOR || kind.class == CALL)
        trace->processes.items[trace->lanes.items[item.lane].process].has_operators = true;
    switch (class_of(trace, event, kind.class)) {
    case CALL:
        add_call(trace, event, item);
        break;
    case KERNEL:
        add_work(trace, event, item,
                 member(event, CHROME_GRID) || member(event, CHROME_KERNEL_DETAILS)
                     ? TAPE_KERNEL
                     : trace_kind_by_name(member_or_empty(event, CHROME_NAME)));
        break;
    case COPY:
        add_work(trace, event, item, TAPE_COPY);
        break;
    case MEMSET:
        add_work(trace, event, item, TAPE_MEMSET);
        break;
    case SYNC:
        note_sync(trace, event, item);
        break;
    case WINDOW:
        note_profiler_span(&trace->profiler_span, item);
        break;
    case LEFT_OUT:
        intake_skip(trace->intake, 1, kind.skipped_as);
        break;
    default:
        item = trace_as_scope(trace, event, item);
        *LIST_PUSH(trace->items) = item;
    }
}
