#include "output/export/names.h"

#include "base/hash.h"
#include "base/text.h"
#include "output/wording.h"

struct export_names {
    tape_dict *dict;
    LIST(kernel_name) kernels;
    map kernel_by_ref;             /* of its mangled text */
    LIST(kernel_names) latecomers; /* that the report lacks: the tape has grown since */
    map short_names;               /* their hashes */
    map labels;
    LIST(named_device) devices;
    map device_by_uuid;
    LIST(char *) texts;
};

static uint64_t label_key(int64_t process, int64_t target, int64_t id) {
    return HASH_OF(process, target, id);
}

void names_take_label(export_names *names, tape_ref label) {
    const tape_label *fields = tape_get_label(names->dict, label);
    if (fields->name)
        map_put(&names->labels, label_key(fields->process, fields->target, fields->id),
                (uint64_t)fields->name);
}

static void add_kernel(export_names *names, kernel_name name) {
    *LIST_PUSH(names->kernels) = name;
    map_put(&names->kernel_by_ref, tape_put_text(names->dict, name.mangled), names->kernels.count);
    map_put(&names->short_names, hash_text(name.short_name), 1);
}

static void add_device(export_names *names, const char *uuid, const char *model,
                       const char *label) {
    named_device device = {(int64_t)names->devices.count, uuid, model, label};
    *LIST_PUSH(names->devices) = device;
    map_put(&names->device_by_uuid, tape_put_text(names->dict, uuid), names->devices.count);
}

static void take_report(export_names *names, const tape_report *report) {
    LIST_EACH(name, report->names.all)
        add_kernel(names, *name);
    LIST_EACH(device, report->devices)
        add_device(names, device->uuid, device->model, device->label);
    LIST_EACH(item, report->labels) {
        tape_label label = *(const tape_label *)item->fields;
        label.process = tape_import(names->dict, report->dict, label.process);
        label.name = tape_import(names->dict, report->dict, label.name);
        label.device = label.domain = 0;
        names_take_label(names, tape_put_label(names->dict, label));
    }
}

export_names *names_new(const tape_report *report, tape_dict *dict) {
    export_names *names = allocate(1, sizeof *names);
    names->dict = dict;
    if (report)
        take_report(names, report);
    return names;
}

void names_free(export_names *names) {
    names_forget_texts(names);
    LIST_FREE(names->texts);
    LIST_EACH(late, names->latecomers)
        kernel_names_free(late);
    LIST_FREE(names->latecomers);
    LIST_FREE(names->kernels);
    LIST_FREE(names->devices);
    map_free(&names->kernel_by_ref);
    map_free(&names->short_names);
    map_free(&names->device_by_uuid);
    map_free(&names->labels);
    free(names);
}

const tape_dict *names_dict(const export_names *names) {
    return names->dict;
}

static void add_latecomer(export_names *names, const char *mangled) {
    kernel_names *late = LIST_PUSH(names->latecomers);
    *late = (kernel_names){0};
    kernel_names_add(late, mangled);
    kernel_names_finish(late);
    kernel_name name = *late->all.items;
    if (map_get(&names->short_names, hash_text(name.short_name))) {
        phrase distinct = words("%s #%08x", name.short_name, (unsigned)hash_text(mangled));
        free(name.short_name);
        name.short_name = late->all.items->short_name = copy_text(distinct.text);
    }
    add_kernel(names, name);
}

kernel_name names_of_kernel(export_names *names, tape_ref mangled) {
    if (!map_get(&names->kernel_by_ref, mangled))
        add_latecomer(names, tape_get_text(names->dict, mangled));
    return names->kernels.items[map_get(&names->kernel_by_ref, mangled) - 1];
}

static const char *text_or_null(const export_names *names, int64_t ref) {
    const char *text = tape_get_text(names->dict, ref);
    return *text ? text : NULL;
}

named_device names_of_device(export_names *names, tape_ref device) {
    const tape_device *fields = tape_get_device(names->dict, device);
    if (!map_get(&names->device_by_uuid, (uint64_t)fields->uuid))
        add_device(names, fields->uuid ? tape_get_text(names->dict, fields->uuid) : NULL,
                   text_or_null(names, fields->model), NULL);
    return names->devices.items[map_get(&names->device_by_uuid, (uint64_t)fields->uuid) - 1];
}

const char *names_of_thread(const export_names *names, tape_ref thread) {
    const tape_thread *fields = tape_get_thread(names->dict, thread);
    uint64_t label =
        map_get(&names->labels, label_key(fields->process, TAPE_LABEL_THREAD, fields->tid));
    return text_or_null(names, label ? (int64_t)label : fields->name);
}

const char *names_of_stream(const export_names *names, tape_ref stream) {
    const tape_stream *fields = tape_get_stream(names->dict, stream);
    uint64_t key = label_key(fields->process, TAPE_LABEL_STREAM, fields->id);
    return text_or_null(names, (int64_t)map_get(&names->labels, key));
}

const char *names_of_path(export_names *names, tape_ref path) {
    return *LIST_PUSH(names->texts) = path_text(&(tape_report){.dict = names->dict}, path);
}

const char *names_valid(export_names *names, const char *text) {
    size_t length = 0;
    while (text[length] && !(text[length] & 0x80))
        length++;
    return *LIST_PUSH(names->texts) =
               text[length] ? text_valid(text) : memcpy(allocate(length + 1, 1), text, length);
}

void names_forget_texts(export_names *names) {
    LIST_EACH(text, names->texts)
        free(*text);
    names->texts.count = 0;
}
