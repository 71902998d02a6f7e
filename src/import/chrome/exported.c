/* What gputape's own export adds to Kineto's format: whose rows are whose, the monitors' readings,
 * and what the recording lacks. */
#include "import/chrome/joiner.h"
#include "import/decimal.h"
#include "tape/metrics.h"
#include "tape/summary/tally.h"

void trace_note_owner(chrome_trace *trace, const chrome_object *event, uint32_t place) {
    trace_process *process = &trace->processes.items[place];
    int64_t owner = integer_or(member(event, CHROME_OWNER), -1);
    if (owner < 0)
        return;
    if (owner && !map_get(&trace->process_by_owner, (uint64_t)owner))
        map_put(&trace->process_by_owner, (uint64_t)owner, place + 1);
    process->exported =
        (exported_rows){.known = true,
                        .owner = (uint32_t)map_get(&trace->process_by_owner, (uint64_t)owner),
                        .host = trace_text_or_none(trace, event, CHROME_OWNER_HOST),
                        .command = trace_text_or_none(trace, event, CHROME_OWNER_COMMAND),
                        .pid = larger(integer_or(member(event, CHROME_OWNER_PID), -1), -1),
                        .rank = larger(integer_or(member(event, CHROME_OWNER_RANK), -1), -1),
                        .device = integer_or(member(event, CHROME_DEVICE), NO_NUMBER)};
}

/* Its name is followed by the number of its core or GPU, if that is not the row's own. Until the
 * join, `index` holds that number. */
static tape_ref metric_site(chrome_trace *trace, const chrome_object *event, int64_t *value) {
    const char *name = member_or_empty(event, CHROME_NAME);
    const char *number = strrchr(name, ' ');
    size_t length = strcspn(name, " ");
    for (int id = 0; event->series_size && id < METRIC_COUNT; id++) {
        const tape_metric_info *info = &tape_metrics[id];
        int decimals = info->unit == TAPE_UNIT_MILLIWATTS ? 3 : info->unit == TAPE_UNIT_PERMILLE;
        if (after(name, info->name) == name + length && !is_hardware_metric(id) &&
            parse_decimal(strchr(event->series, '\0') + 1, decimals, value))
            return tape_put_metric(
                trace->dict,
                (tape_metric){.metric = id, .index = integer_or(number ? number + 1 : NULL, -1)});
    }
    return 0;
}

/* Its name is "window PIECE: REASON". */
static tape_ref window_site(tape_dict *dict, const char *name, const char *reason_name) {
    const char *piece = after(name, "window ");
    for (int reason = 0; piece && reason <= TAPE_WINDOW_ASKED; reason++)
        if (!strcmp(reason_name, window_reason_name(reason)))
            return tape_put_detail_window(
                dict, (tape_detail_window){
                          0, reason, after(piece, window_piece_name(WINDOW_SWITCHING)) != NULL,
                          after(piece, window_piece_name(WINDOW_CONTINUED)) != NULL});
    return 0;
}

/* One that is no kernel is named after the driver's function or its kind. */
static tape_ref launch_site(chrome_trace *trace, const chrome_object *event, const char *name) {
    const char *state = member_or_empty(event, CHROME_STATE);
    tape_ref full_name = trace_text_or_none(trace, event, CHROME_FULL_NAME);
    tape_launch launch = {.name = full_name ? full_name : tape_put_text(trace->dict, name),
                          .is_kernel = full_name ||
                                       !(strcasestr(name, "memcpy") || strcasestr(name, "memset") ||
                                         strstr(name, "GraphLaunch") || !strcmp(name, "copy")),
                          .state = !strcmp(state, "finished")     ? TAPE_LAUNCH_FINISHED
                                   : !strcmp(state, "unfinished") ? TAPE_LAUNCH_UNFINISHED
                                                                  : TAPE_LAUNCH_UNKNOWN,
                          .untraced = !strcmp(state, "untraced")};
    return tape_put_launch(trace->dict, launch);
}

static tape_ref remark_site(chrome_trace *trace, const chrome_object *event, int64_t *value) {
    tape_dict *dict = trace->dict;
    const char *category = member_or_empty(event, CHROME_CATEGORY);
    const char *text = strstr(member_or_empty(event, CHROME_NAME), ": ");
    if (!text)
        return 0;
    text += strlen(": ");
    *value = larger(integer_or(member(event, CHROME_VALUE), -1), -1);
    if (!strcmp(category, "note"))
        return tape_put_note(dict, (tape_note){0, tape_put_text(dict, text)});
    if (!strcmp(category, tape_kinds[TAPE_WINDOW].name))
        return window_site(dict, member_or_empty(event, CHROME_NAME), text);
    if (!strcmp(category, tape_kinds[TAPE_LAUNCH].name))
        return launch_site(trace, event, text);
    if (!strcmp(category, "loss")) {
        *value = larger(*value, 0);
        return tape_put_loss(dict, (tape_loss){0, tape_put_text(dict, text),
                                               trace_text_or_none(trace, event, CHROME_CAUSE)});
    }
    for (int reason = 0; !strcmp(category, "gap") && reason < TAPE_GAP_REASON_COUNT; reason++)
        if (!strcmp(text, gap_reason_name(reason)))
            return tape_put_gap(dict, (tape_gap){0, reason});
    return 0;
}

bool trace_take_exported(chrome_trace *trace, const chrome_object *event, trace_item item) {
    if (!trace->from_gputape)
        return false;
    bool is_metric = !strcmp(member_or_empty(event, CHROME_CATEGORY), "metric");
    item.role = ROLE_EXPORTED;
    item.site = (is_metric ? metric_site : remark_site)(trace, event, &item.value);
    if (item.site)
        *LIST_PUSH(trace->items) = item;
    else if (is_metric)
        intake_skip(trace->intake, 1, "readings of hardware counters, or of an unknown kind");
    return item.site || is_metric;
}

static tape_ref placed_metric(chrome_trace *trace, tape_metric metric, const trace_process *rows) {
    bool names_gpu = metric.metric != METRIC_CORE_USE && metric.index >= 0;
    int64_t device = names_gpu ? metric.index : rows->exported.known ? rows->exported.device : -1;
    metric.host = rows->exported.host ? rows->exported.host : intake_host(trace->intake);
    metric.process = rows->ref;
    metric.device = device >= 0 ? trace_device_ref(trace, device) : 0;
    metric.index = names_gpu ? 0 : larger(metric.index, 0);
    return tape_put_metric(trace->dict, metric);
}

void joiner_join_exported(joiner *self, trace_item *item, tape_ref path) {
    chrome_trace *trace = self->trace;
    const trace_process *rows = &trace->processes.items[trace->lanes.items[item->lane].process];
    tape_kind kind = tape_kind_of(self->dict, item->site);
    if (kind == TAPE_METRIC) {
        finish_item(item, placed_metric(trace, *tape_get_metric(self->dict, item->site), rows),
                    item->value);
        return;
    }
    if (kind == TAPE_LAUNCH) {
        tape_launch launch = *tape_get_launch(self->dict, item->site);
        launch.thread = trace_thread_ref(trace, item->lane);
        launch.path = path;
        finish_item(item, tape_put_launch(self->dict, launch), 0);
        return;
    }
    /* A note, a loss, a gap and a window each begin with their process. */
    int64_t fields[TAPE_MAX_FIELDS];
    memcpy(fields, tape_fields(self->dict, item->site),
           (size_t)tape_kinds[kind].field_count * sizeof *fields);
    fields[0] = rows->ref;
    finish_item(item, tape_put(self->dict, kind, fields), item->value);
}
