/* The processes and devices of a tape, and the names that the program gave its things. */
#include "analysis/builder.h"
#include "base/hash.h"

report_process *process_of(const report_builder *builder, int64_t ref) {
    uint64_t number = map_get(&builder->process_by_ref, (uint64_t)ref);
    return number ? &builder->report->processes.items[number - 1] : NULL;
}

report_device *device_of(const report_builder *builder, int64_t ref) {
    int64_t uuid = tape_get_device(builder->report->dict, ref)->uuid;
    uint64_t number = map_get(&builder->device_by_uuid, (uint64_t)uuid);
    return number ? &builder->report->devices.items[number - 1] : NULL;
}

static uint64_t label_key(int64_t process, int64_t target, int64_t id, int64_t domain) {
    return HASH_OF(process, target, id, target == TAPE_LABEL_CATEGORY ? domain : 0);
}

const char *label_of(const report_builder *builder, int64_t process, tape_label_target target,
                     int64_t id, int64_t domain) {
    uint64_t name = map_get(&builder->label_by_target, label_key(process, target, id, domain));
    return report_text_of(builder->report, (int64_t)name);
}

static void add_process(tape_report *report, tape_ref ref) {
    const tape_process *process = tape_get_process(report->dict, ref);
    *LIST_PUSH(report->processes) = (report_process){ref,
                                                     report_text_of(report, process->host),
                                                     report_text_of(report, process->command),
                                                     process->pid,
                                                     larger(process->rank, UNKNOWN),
                                                     .started_at = UNKNOWN,
                                                     .ended_at = UNKNOWN,
                                                     .code = UNKNOWN,
                                                     .scale = 1};
}

static void add_device(report_builder *builder, tape_ref ref) {
    tape_report *report = builder->report;
    const tape_device *fields = tape_get_device(report->dict, ref);
    if (!map_get(&builder->device_by_uuid, (uint64_t)fields->uuid)) {
        *LIST_PUSH(report->devices) = (report_device){ref,
                                                      report_text_of(report, fields->uuid),
                                                      .busy_ns = UNKNOWN,
                                                      .span_ns = UNKNOWN,
                                                      .estimated_busy_ns = UNKNOWN,
                                                      .exact = true};
        map_put(&builder->device_by_uuid, (uint64_t)fields->uuid, report->devices.count);
    }
    uint64_t number = map_get(&builder->device_by_uuid, (uint64_t)fields->uuid);
    if (fields->model)
        report->devices.items[number - 1].model = report_text_of(report, fields->model);
}

/* Ranks in order, then the other processes as they came. */
static int by_rank(const void *left, const void *right) {
    const report_process *one = left;
    const report_process *other = right;
    int order = COMPARE((uint64_t)one->rank, (uint64_t)other->rank);
    return order ? order : COMPARE(one->ref, other->ref);
}

static void take_label(report_builder *builder, const tape_label *label) {
    report_device *device = label->device ? device_of(builder, label->device) : NULL;
    if (label->target == TAPE_LABEL_DEVICE && device)
        device->label = report_text_of(builder->report, label->name);
    if (label->name)
        map_put(&builder->label_by_target,
                label_key(label->process, label->target, label->id, label->domain),
                (uint64_t)label->name);
}

void find_subjects(report_builder *builder) {
    tape_report *report = builder->report;
    map successors = find_forerunners(builder);
    for (tape_ref ref = 1; ref < tape_dict_count(report->dict); ref++) {
        if (tape_kind_of(report->dict, ref) == TAPE_PROCESS && !map_get(&successors, ref))
            add_process(report, ref);
        if (tape_kind_of(report->dict, ref) == TAPE_DEVICE)
            add_device(builder, ref);
    }
    LIST_EACH(device, builder->content->devices)
        add_device(builder, (*device)->device);
    LIST_SORT(report->processes, by_rank);
    bool several_hosts = false;
    for (size_t i = 0; i < report->processes.count; i++) {
        map_put(&builder->process_by_ref, report->processes.items[i].ref, i + 1);
        several_hosts |= report->processes.items[i].host != report->processes.items[0].host;
    }
    for (tape_ref ref = 1; successors.count && ref < tape_dict_count(report->dict); ref++)
        if (map_get(&successors, ref))
            map_put(&builder->process_by_ref, ref,
                    map_get(&builder->process_by_ref, map_get(&successors, ref)));
    map_free(&successors);
    LIST_EACH(process, report->processes)
        process->needs_host = several_hosts;
    LIST_EACH(event, builder->content->kept)
        if (tape_kind_of(report->dict, event->site) == TAPE_LABEL)
            take_label(builder, tape_get_label(report->dict, event->site));
}
