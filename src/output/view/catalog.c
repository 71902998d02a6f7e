/* What the timeline holds. */
#include "output/json/values.h"
#include "output/view/view.h"
#include "tape/operations.h"

static json_t *text_at(const tape_view *view, int64_t ref) {
    return json_text(ref ? tape_get_text(view->line->dict, ref) : NULL);
}

static json_t *with_process(json_t *group, const tape_view *view, tape_ref ref) {
    const tape_process *fields = tape_get_process(view->line->dict, ref);
    const report_process *process = (const report_process *)map_get(&view->processes, ref);
    JSON_WITH(group, {"pid", json_integer(fields->pid)}, {"rank", json_amount(fields->rank)},
              {"host", text_at(view, fields->host)}, {"name", text_at(view, fields->command)});
    if (!process)
        return group;
    return JSON_WITH(group, {"ending", json_text(ending_sentence(process).text)},
                     {"died", json_boolean(process->died)},
                     {"running", json_boolean(process->end == TAPE_RUNNING)},
                     {"from", json_amount(process->started_at)},
                     {"to", json_amount(process->ended_at)});
}

static json_t *with_device(json_t *group, const tape_view *view, tape_ref ref) {
    const tape_device *fields = tape_get_device(view->line->dict, ref);
    const report_device *device =
        (const report_device *)map_get(&view->devices, (uint64_t)fields->uuid);
    return JSON_WITH(group, {"uuid", text_at(view, fields->uuid)},
                     {"name", device && device->label ? json_text(device->label)
                                                      : text_at(view, fields->model)});
}

static json_t *group_json(const tape_view *view, const timeline_group *group) {
    static const char *const kinds[] = {"recording", "process", "device", "host", "cores"};
    json_t *json = JSON_OBJECT({"kind", json_text(kinds[group->kind])});
    if (group->kind == GROUP_PROCESS)
        return with_process(json, view, group->owner);
    if (group->kind == GROUP_DEVICE)
        return with_device(json, view, group->owner);
    return JSON_WITH(json, {"host", text_at(view, group->owner)});
}

static json_t *with_metric(json_t *row, const tape_metric *metric) {
    static const char *const units[] = {"permille",   "bytes",     "celsius",
                                        "milliwatts", "megahertz", "throttle"};
    const tape_metric_info *info = &tape_metrics[metric->metric];
    bool of_core = metric->metric == METRIC_CORE_USE;
    return JSON_WITH(row, {"name", json_text(info->name)}, {"unit", json_text(units[info->unit])},
                     {"id", json_integer(of_core ? metric->index : metric->metric)});
}

static json_t *with_owner(json_t *row, const tape_view *view, tape_ref owner) {
    const tape_dict *dict = view->line->dict;
    switch (tape_kind_of(dict, owner)) {
    case TAPE_THREAD:
        return JSON_WITH(row, {"id", json_integer(tape_get_thread(dict, owner)->tid)},
                         {"label", json_text(names_of_thread(view->names, owner))});
    case TAPE_STREAM: {
        const tape_stream *stream = tape_get_stream(dict, owner);
        return JSON_WITH(row, {"id", json_integer(stream->id)},
                         {"label", json_text(names_of_stream(view->names, owner))},
                         {"uuid", text_at(view, tape_get_device(dict, stream->device)->uuid)});
    }
    case TAPE_METRIC:
        return with_metric(row, tape_get_metric(dict, owner));
    case TAPE_COUNTER:
        return JSON_WITH(row, {"name", text_at(view, tape_get_counter(dict, owner)->name)});
    default:
        return row;
    }
}

static json_t *with_totals(json_t *row, const strip *whole) {
    int64_t count = 0, busy = 0;
    double low = INFINITY, high = -INFINITY;
    LIST_EACH(each, whole->pieces) {
        count += each->count;
        if (!whole->readings)
            busy = capped_sum(busy, each->busy);
        else
            low = fmin(low, each->low), high = fmax(high, each->high);
    }
    JSON_WITH(row, {"count", json_integer(count)}, {"busy", json_integer(busy)});
    return whole->readings ? JSON_WITH(row, {"low", json_number(low)}, {"high", json_number(high)})
                           : row;
}

#define TRACK_KIND_NAME(KIND, kind) #kind,

static json_t *row_json(tape_view *view, const timeline_row *row) {
    static const char *const kinds[] = {TRACK_KINDS(TRACK_KIND_NAME)};
    uint32_t number = (uint32_t)(row - view->line->rows.all.items);
    json_t *json =
        JSON_OBJECT({"kind", json_text(kinds[row->kind])}, {"group", json_integer(row->group)},
                    {"depth", json_integer(row->depth)});
    if (row->name)
        JSON_WITH(json, {"name", text_at(view, row->name)});
    return with_totals(with_owner(json, view, row->owner),
                       timeline_overview_of(view->line, number));
}

static json_t *schema_json(void) {
    json_t *kinds = json_array();
    for (const tape_kind_info *kind = tape_kinds; kind < tape_kinds + TAPE_KIND_COUNT; kind++) {
        json_t *fields = json_array();
        for (int i = 0; i < kind->field_count; i++)
            json_array_append_new(fields, json_pack("[sb]", kind->fields[i].name,
                                                    kind->fields[i].refers_to != TAPE_NONE));
        json_array_append_new(kinds,
                              JSON_OBJECT({"name", json_text(kind->name)}, {"fields", fields}));
    }
    json_t *operations = json_array();
    for (int operation = 0; operation < TAPE_OPERATION_COUNT; operation++)
        json_array_append_new(operations, json_text(tape_operation_name(operation)));
    return JSON_OBJECT({"kinds", kinds}, {"operations", operations});
}

void view_write_catalog(tape_view *view, FILE *out) {
    json_page page = {.out = out};
    fputc('{', out);
    json_write(&page, "from", json_integer(view->line->from));
    json_write(&page, "to", json_integer(view->line->to));
    json_write(&page, "schema", schema_json());
    json_begin_rows(&page, "tapes");
    for (size_t i = 0; i < view->request->tape_count; i++)
        json_write_row(&page, json_text(view->request->tapes[i]));
    json_end_rows(&page);
    json_begin_rows(&page, "groups");
    LIST_EACH(group, view->line->rows.groups)
        json_write_row(&page, group_json(view, group));
    json_end_rows(&page);
    json_begin_rows(&page, "rows");
    LIST_EACH(row, view->line->rows.all)
        json_write_row(&page, row_json(view, row));
    json_end_rows(&page);
    fputs(",\"examples\":", out);
    view_write_examples(view, out);
    fputs(",\"stacks\":", out);
    view_write_stacks(view, out);
    fputc('}', out);
}
