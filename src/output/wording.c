#include "output/wording.h"

#include "tape/stage_states.h"
#include <inttypes.h>

enum { NAME_COLUMNS = 90, DEEP_PATH_COLUMNS = 84, LABEL_COLUMNS = 40, SUSPECTS_BYTES = 240 };

const char *last_name_of(const tape_report *report, int64_t path) {
    return tape_get_text(report->dict, tape_get_path(report->dict, path)->name);
}

const char *domain_of(const tape_report *report, int64_t path) {
    return report_text_of(report, tape_get_path(report->dict, path)->domain);
}

char *path_text(const tape_report *report, int64_t path) {
    size_t size = 0;
    for (int64_t at = path; at; at = tape_get_path(report->dict, at)->parent)
        size += strlen(last_name_of(report, at)) + 1;
    char *text = allocate(size, 1);
    for (int64_t at = path; at; at = tape_get_path(report->dict, at)->parent) {
        size_t length = strlen(last_name_of(report, at));
        text[--size] = at == path ? '\0' : '/';
        size -= length;
        memcpy(text + size, last_name_of(report, at), length);
    }
    return text;
}

phrase path_phrase(const tape_report *report, int64_t path, int columns) {
    char *text = path_text(report, path);
    phrase result = fitted(text, columns);
    free(text);
    return result;
}

phrase process_phrase(const report_process *process) {
    if (!process)
        return words("an unknown process");
    phrase result = words("pid %" PRId64, process->pid);
    if (process->pid < 0) /* an imported trace may not have it */
        result = words("process %s",
                       fitted(process->command ? process->command : "?", LABEL_COLUMNS).text);
    if (process->rank != UNKNOWN)
        add_words(&result, " (rank %" PRId64 ")", process->rank);
    if (process->needs_host)
        add_words(&result, " on %s", fitted(process->host, LABEL_COLUMNS).text);
    return result;
}

phrase device_phrase(const report_device *device) {
    phrase name = fitted(device->model ? device->model : "", LABEL_COLUMNS);
    if (device->label)
        add_words(&name, *name.text ? " \"%s\"" : "%s",
                  fitted(device->label, LABEL_COLUMNS / 2).text);
    if (!device->uuid)
        return *name.text ? name : words("an unknown GPU");
    phrase uuid = fitted(device->uuid, LABEL_COLUMNS);
    return *name.text ? words("%s (%s)", name.text, uuid.text) : uuid;
}

static phrase numbered(const char *noun, int64_t number, const char *name) {
    if (number == UNKNOWN)
        return words("an unknown %s", noun);
    phrase result = words("%s %" PRId64, noun, number);
    if (name && *name)
        add_words(&result, " \"%s\"", fitted(name, LABEL_COLUMNS).text);
    return result;
}

phrase thread_phrase(const report_item *item) {
    return numbered("thread", item->tid, item->thread_name);
}

phrase stream_phrase(const tape_report *report, const report_item *item) {
    phrase result = numbered("stream", item->stream, item->stream_name);
    if (item->device && (report->devices.count > 1 || item->device->label))
        add_words(&result, " of %s", device_phrase(item->device).text);
    return result;
}

phrase scope_phrase(const tape_report *report, int64_t path) {
    phrase result = {""};
    if (path)
        result = words(" in scope %s", path_phrase(report, path, NAME_COLUMNS).text);
    if (stage_state_of(report->dict, path))
        add_words(&result, " of stage \"%s\"", fitted(domain_of(report, path), LABEL_COLUMNS).text);
    return result;
}

static size_t path_length(const tape_report *report, int64_t path) {
    char *text = path_text(report, path);
    size_t length = strlen(text);
    free(text);
    return length;
}

phrase deep_scope_phrase(const tape_report *report, int64_t path) {
    size_t room = DEEP_PATH_COLUMNS, last = path ? strlen(last_name_of(report, path)) : 0;
    int64_t outer = tape_get_path(report->dict, path)->parent;
    if (!outer || path_length(report, path) <= room || stage_state_of(report->dict, path))
        return scope_phrase(report, path);
    while (outer && path_length(report, outer) + strlen("/.../") + last > room)
        outer = tape_get_path(report->dict, outer)->parent;
    return words(" in scope %s%s.../%s", path_phrase(report, outer, NAME_COLUMNS).text,
                 outer ? "/" : "", fitted(last_name_of(report, path), DEEP_PATH_COLUMNS).text);
}

phrase work_phrase(const tape_report *report, const report_item *item) {
    return words("%s%s",
                 item->name ? fitted(item->name->short_name, PAGE_COLUMNS).text : "GPU work",
                 scope_phrase(report, item->path).text);
}

static phrase how_it_ended(tape_life life) {
    switch (life.end) {
    case TAPE_RUNNING:
        return words("was still running");
    case TAPE_EXITED:
        return words("exited with status %" PRId64, life.code);
    case TAPE_SIGNALLED:
        return words("was killed by %s", signal_name(life.code).text);
    case TAPE_EXECED:
        return words("was replaced by exec");
    case TAPE_STOPPED:
        return words("stopped recording");
    case TAPE_LOST_SIGHT:
        return words("was last seen");
    default:
        return words("ended in an unknown way");
    }
}

phrase detail_period_phrase(const tape_report *report) {
    if (!lacks_early_detail(report))
        return (phrase){""};
    return words(", from %s on", duration_text(report->detail_from).text);
}

phrase end_phrase(tape_life life) {
    return words("%s%s", how_it_ended(life).text, life.out_of_memory ? " (out of memory)" : "");
}

phrase ending_sentence(const report_process *process) {
    phrase result =
        words("%s %s", process_phrase(process).text, end_phrase(ending_of(process)).text);
    if (process->ended_at != UNKNOWN)
        add_words(&result, " after %s",
                  duration_text(process->ended_at - process->started_at).text);
    return result;
}

phrase hang_sentence(const tape_report *report, const report_item *hang) {
    const tape_hang *fields = hang->fields;
    phrase result =
        words("%s: %s", process_phrase(hang->process).text, work_phrase(report, hang).text);
    if (hang->stream != UNKNOWN)
        add_words(&result, " on %s", stream_phrase(report, hang).text);
    add_words(&result, " %s after %s",
              fields->state == TAPE_LAUNCH_UNFINISHED ? "had not finished"
                                                      : "was not seen to finish",
              duration_text(hang->end - hang->start).text);
    if (fields->waiter)
        add_words(&result, "; %s waits for it", thread_phrase(hang).text);
    if (hang->call)
        add_words(&result, " in %s", fitted(hang->call, LABEL_COLUMNS).text);
    add_words(&result, "%s", scope_phrase(report, fields->waiter_path).text);
    return result;
}

phrase suspects_heading(const report_item *hang) {
    int64_t count = hang->name ? 0 : ((const tape_hang *)hang->fields)->suspects;
    if (count <= 0)
        return (phrase){""};
    return count == 1 ? words("this kernel")
                      : words("one of these %s kernels", count_text(count).text);
}

phrase suspects_phrase(const tape_report *report, const report_item *hang) {
    phrase names = {""};
    int64_t unnamed = ((const tape_hang *)hang->fields)->suspects;
    LIST_EACH(launch, report->hang_suspects) {
        if (!launch->name || strlen(names.text) > SUSPECTS_BYTES ||
            !is_hang_suspect_of(report, launch, hang))
            continue;
        add_words(&names, "%s%s", *names.text ? ", " : "",
                  fitted(launch->name->short_name, LABEL_COLUMNS).text);
        unnamed--;
    }
    if (!*names.text)
        return names;
    if (unnamed > 0)
        add_words(&names, " and %s more", count_text(unnamed).text);
    return words("%s: %s", suspects_heading(hang).text, names.text);
}

phrase fault_sentence(const tape_report *report, const report_item *fault) {
    const tape_fault *fields = fault->fields;
    phrase result = words("%s: %s (code %" PRId64 ") at %s", process_phrase(fault->process).text,
                          fitted(report_text_of(report, fields->error), 200).text, fields->code,
                          duration_text(fault->start).text);
    if (fault->call)
        add_words(&result, ", reported by %s", fitted(fault->call, LABEL_COLUMNS).text);
    if (fields->thread)
        add_words(&result, " on %s", thread_phrase(fault).text);
    add_words(&result, "%s", scope_phrase(report, fault->path).text);
    return result;
}
