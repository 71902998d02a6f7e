/* How each process ended and what it was doing; hangs, faults and rules that fired. */
#include "analysis/builder.h"
#include <signal.h>

static report_item item_of(const report_builder *builder, const tape_event *event,
                           int64_t thread_ref, int64_t stream_ref, int64_t path) {
    const tape_report *report = builder->report;
    int64_t process = summary_process_of(report->dict, event->site);
    report_item item = {process_of(builder, process),
                        .tid = UNKNOWN,
                        .stream = UNKNOWN,
                        .path = (tape_ref)path,
                        .start = event->start,
                        .end = event->end,
                        .value = event->value,
                        .fields = tape_fields(report->dict, event->site)};
    if (thread_ref) {
        const tape_thread *thread = tape_get_thread(report->dict, thread_ref);
        const char *label = label_of(builder, process, TAPE_LABEL_THREAD, thread->tid, 0);
        item.tid = thread->tid;
        item.thread_name = label ? label : report_text_of(report, thread->name);
    }
    if (stream_ref) {
        const tape_stream *stream = tape_get_stream(report->dict, stream_ref);
        item.stream = stream->id;
        item.stream_name = label_of(builder, process, TAPE_LABEL_STREAM, stream->id, 0);
        item.device = stream->device ? device_of(builder, stream->device) : NULL;
    }
    return item;
}

static void add_item(const report_builder *builder, report_items *list, report_item item,
                     int64_t name, int64_t call) {
    const tape_report *report = builder->report;
    item.name = name ? kernel_names_get(&report->names, tape_get_text(report->dict, name)) : NULL;
    item.call = report_text_of(report, call);
    *LIST_PUSH(*list) = item;
}

static void take_life(report_builder *builder, const tape_event *event, const tape_life *life) {
    report_process *process = process_of(builder, life->process);
    if (!process)
        return;
    if (process->started_at == UNKNOWN || event->start < process->started_at)
        process->started_at = event->start;
    if (life->process != process->ref) /* see forerunners.c */
        return;
    process->ended_at = event->end;
    process->end =
        life->end >= 0 && life->end <= TAPE_LOST_SIGHT ? (tape_end)life->end : TAPE_END_UNKNOWN;
    process->out_of_memory = life->out_of_memory;
    if (process->end == TAPE_EXITED || process->end == TAPE_SIGNALLED)
        process->code = life->code;
}

static void take_hang(report_builder *builder, const tape_event *event, const tape_hang *hang) {
    if (launch_finished(hang->state))
        return;
    report_item item = item_of(builder, event, hang->waiter, hang->stream, hang->path);
    add_item(builder, &builder->report->hangs, item, hang->name, hang->waiter_call);
}

static void take_label(report_builder *builder, const tape_event *event, const tape_label *label) {
    report_item item = item_of(builder, event, 0, 0, 0);
    item.device = label->device ? device_of(builder, label->device) : NULL;
    *LIST_PUSH(builder->report->labels) = item;
}

static void take(report_builder *builder, const tape_event *event) {
    tape_report *report = builder->report;
    const void *fields = tape_fields(report->dict, event->site);
    const tape_scope *scope = fields;
    const tape_sync *sync = fields;
    const tape_launch *launch = fields;
    const tape_fault *fault = fields;
    const tape_trigger *trigger = fields;
    tape_kind kind = tape_kind_of(report->dict, event->site);
    if (kind == TAPE_LAUNCH && launch->hang_suspect) { /* however long ago it was launched */
        add_item(builder, &report->hang_suspects,
                 item_of(builder, event, launch->thread, launch->stream, launch->path),
                 launch->name, 0);
        if (!launch->last && !launch->suspect)
            return;
    }
    if (kind != TAPE_LIFE && kind != TAPE_LABEL &&
        (event->end < builder->request->from || event->start >= builder->request->to))
        return;
    switch (kind) {
    case TAPE_LIFE:
        take_life(builder, event, fields);
        break;
    case TAPE_HANG:
        take_hang(builder, event, fields);
        break;
    case TAPE_SCOPE:
        *LIST_PUSH(report->open_scopes) = item_of(builder, event, scope->thread, 0, scope->path);
        break;
    case TAPE_SYNC:
        add_item(builder, &report->waits,
                 item_of(builder, event, sync->thread, sync->stream, sync->path), 0, sync->call);
        break;
    case TAPE_LAUNCH:
        add_item(builder, &report->launches,
                 item_of(builder, event, launch->thread, launch->stream, launch->path),
                 launch->name, 0);
        break;
    case TAPE_FAULT:
        add_item(builder, &report->faults, item_of(builder, event, fault->thread, 0, fault->path),
                 0, fault->call);
        break;
    case TAPE_TRIGGER:
        *LIST_PUSH(report->triggers) = item_of(builder, event, trigger->thread, 0, trigger->path);
        break;
    case TAPE_LABEL:
        take_label(builder, event, fields);
        break;
    default:
        break;
    }
}

static int by_time(const void *left, const void *right) {
    const report_item *one = left;
    const report_item *other = right;
    return one->start != other->start ? COMPARE(one->start, other->start)
                                      : COMPARE(one->path, other->path);
}

static int by_place(const report_item *one, const report_item *other, int order) {
    if (one->process != other->process)
        return COMPARE((uintptr_t)one->process, (uintptr_t)other->process);
    return order ? order : by_time(one, other);
}

static int by_thread(const void *left, const void *right) {
    return by_place(left, right,
                    COMPARE(((const report_item *)left)->tid, ((const report_item *)right)->tid));
}

static int by_stream(const void *left, const void *right) {
    const report_item *one = left;
    const report_item *other = right;
    int order = COMPARE((uintptr_t)one->device, (uintptr_t)other->device);
    return by_place(one, other, order ? order : COMPARE(one->stream, other->stream));
}

static void mark_unfinished(report_builder *builder, const report_item *item) {
    if (item->process)
        process_of(builder, item->process->ref)->unfinished = true;
}

static const report_process *first_started(const tape_report *report) {
    const report_process *first = NULL;
    LIST_EACH(process, report->processes)
        if (process->started_at != UNKNOWN && (!first || process->started_at < first->started_at))
            first = process;
    return first;
}

/* Pools end their idle workers with SIGTERM, and a shell's pipes their writers with SIGPIPE. */
static bool was_dismissed(const report_process *process) {
    return process->end == TAPE_SIGNALLED &&
           (process->code == SIGTERM || process->code == SIGPIPE) && !process->unfinished &&
           !process->traced_gpu && !process->out_of_memory;
}

static void excuse_dismissed_helpers(tape_report *report) {
    const report_process *first = first_started(report);
    if (!first || first->died)
        return;
    LIST_EACH(process, report->processes)
        process->died &= !was_dismissed(process);
}

/* A child that left through _exit has no known end, which alone is no death. */
static void judge(report_builder *builder) {
    tape_report *report = builder->report;
    LIST_EACH(item, report->open_scopes)
        mark_unfinished(builder, item);
    LIST_EACH(item, report->waits)
        mark_unfinished(builder, item);
    LIST_EACH(item, report->launches)
        if (!launch_finished(((const tape_launch *)item->fields)->state))
            mark_unfinished(builder, item);
    LIST_EACH(process, report->processes) {
        bool vanished =
            process->end == TAPE_END_UNKNOWN && process->ended_at != UNKNOWN && process->unfinished;
        process->died = vanished || process->out_of_memory || process->end == TAPE_SIGNALLED ||
                        (process->end == TAPE_EXITED && process->code);
    }
}

static void add_omissions(report_builder *builder) {
    EACH_ROW(row, builder->tables[ROW_OMITTED]) {
        const row_key *key = &row->key;
        if (key->variant > TAPE_TEXT && key->variant < TAPE_KIND_COUNT)
            *LIST_PUSH(builder->report->omissions) =
                (report_omission){(tape_kind)key->variant,
                                  process_of(builder, key->process),
                                  key->device ? device_of(builder, key->device) : NULL,
                                  key->variant == TAPE_LAUNCH ? key->index : UNKNOWN,
                                  row->spans.count,
                                  ending_of_index(key->variant == TAPE_LIFE ? key->index : 0)};
    }
}

void add_endings(report_builder *builder) {
    tape_report *report = builder->report;
    LIST_EACH(event, builder->content->kept)
        take(builder, event);
    LIST_SORT(report->open_scopes, by_thread);
    LIST_SORT(report->waits, by_thread);
    LIST_SORT(report->launches, by_stream);
    LIST_SORT(report->hang_suspects, by_stream);
    LIST_SORT(report->faults, by_time);
    LIST_SORT(report->hangs, by_time);
    LIST_SORT(report->triggers, by_time);
    judge(builder);
    excuse_dismissed_helpers(report);
    add_omissions(builder);
}
