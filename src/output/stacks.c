#include "output/stacks.h"

#include <inttypes.h>

enum {
    SHOWN_STACKS = 3,
    SHOWN_INNER = 10,
    SHOWN_OUTER = 14,
    FUNCTION_COLUMNS = 50,
    FILE_COLUMNS = 36
};

static const kernel_name *native_name(const tape_dict *dict, const kernel_names *names,
                                      const tape_frame *frame) {
    return frame->module && frame->function
               ? kernel_names_get(names, tape_get_text(dict, frame->function))
               : NULL;
}

/* With its folder, since many are called __init__.py. */
static const char *tail_of(const char *path) {
    const char *name = basename(path);
    const char *slash = name > path ? memrchr(path, '/', (size_t)(name - path - 1)) : NULL;
    return !slash ? path : strlen(slash + 1) <= FILE_COLUMNS ? slash + 1 : name;
}

phrase frame_phrase(const tape_dict *dict, const kernel_names *names, int64_t frame) {
    const tape_frame *at = tape_get_frame(dict, frame);
    const kernel_name *name = native_name(dict, names, at);
    phrase module = fitted(basename(tape_get_text(dict, at->module)), FILE_COLUMNS);
    if (!at->function)
        return words("%s+0x%" PRIx64, module.text, at->offset);
    phrase text =
        fitted(name ? name->short_name : tape_get_text(dict, at->function), FUNCTION_COLUMNS);
    if (at->file)
        add_words(&text, " (%s:%" PRId64 ")",
                  fitted(tail_of(tape_get_text(dict, at->file)), FILE_COLUMNS).text, at->line);
    else if (at->module)
        add_words(&text, " (%s)", module.text);
    return text;
}

static json_t *json_ref(const tape_dict *dict, int64_t text) {
    return json_text(text ? tape_get_text(dict, text) : NULL);
}

json_t *json_stack(const tape_dict *dict, const kernel_names *names, int64_t stack) {
    json_t *frames = stack ? json_array() : json_null();
    for (const tape_frame *at; stack; stack = at->caller) {
        at = tape_get_frame(dict, stack);
        const kernel_name *name = native_name(dict, names, at);
        json_array_append_new(
            frames,
            JSON_OBJECT({"function", name ? json_text(name->full) : json_ref(dict, at->function)},
                        {"file", json_ref(dict, at->file)},
                        {"line", json_amount(at->line ? at->line : UNKNOWN)},
                        {"module", json_ref(dict, at->module)},
                        {"offset", json_amount(at->module ? at->offset : UNKNOWN)}));
    }
    return frames;
}

/* Leaves out the middle of the native frames, and of Python's. */
static void print_frames(const tape_dict *dict, const kernel_names *names, int64_t stack,
                         FILE *out) {
    int64_t telling = telling_frame(dict, stack), left_out = 0;
    for (int shown = 0; stack; stack = tape_get_frame(dict, stack)->caller) {
        const tape_frame *at = tape_get_frame(dict, stack);
        bool ends_run = !at->caller || !tape_get_frame(dict, at->caller)->module != !at->module;
        shown = stack == telling ? 0 : shown;
        if (shown++ >= (at->module ? SHOWN_INNER : SHOWN_OUTER) && !ends_run) {
            left_out++;
            continue;
        }
        if (left_out)
            print_line(out, 4, "(%s)", counted(left_out, "more frame", "more frames").text);
        print_line(out, 4, "%s", frame_phrase(dict, names, stack).text);
        left_out = 0;
        shown = ends_run ? 0 : shown;
    }
}

void print_launch_stacks(const tape_report *report, const report_kernel *kernel,
                         const launch_stacks *found, FILE *out) {
    if (!found->count)
        return;
    print_heading(out, "Where it was launched from (the innermost call first)");
    if (found->count < kernel->work.count)
        print_line(out, 2, "Stacks are known for %s of its %s.", count_text(found->count).text,
                   counted(kernel->work.count, "launch", "launches").text);
    for (size_t i = 0; i < found->stacks.count && i < SHOWN_STACKS; i++) {
        const launch_stack *each = &found->stacks.items[i];
        print_line(
            out, 2, "%s, which took %s:", counted(each->count, "launch", "launches").text,
            marked_if(is_partly_estimated(&kernel->work), duration_text(each->total_ns)).text);
        print_frames(report->dict, &found->names, each->stack, out);
    }
    if (found->stacks.count > SHOWN_STACKS)
        print_line(
            out, 2, "--json has %s.",
            counted((int64_t)found->stacks.count - SHOWN_STACKS, "more stack", "more stacks").text);
}

void json_write_launch_stacks(json_page *page, const launch_stacks *found) {
    json_begin_rows(page, "stacks");
    LIST_EACH(each, found->stacks)
        json_write_row(page, JSON_OBJECT({"count", json_amount(each->count)},
                                         {"total_ns", json_amount(each->total_ns)},
                                         {"frames", json_stack(page->report->dict, &found->names,
                                                               each->stack)}));
    json_end_rows(page);
}
