#include "output/export/chrome_events.h"

#include "output/export/spelling.h"

/* As an imported torch.profiler trace has it. Analysers insist on a number after it. */
#define STEP_SCOPE "ProfilerStep"

static void open_name_event(byte_list *out, const char *what, int64_t pid, int64_t tid,
                            const char *name) {
    put_raw(out, ",\n{\"ph\":\"M\",\"ts\":0,\"name\":");
    put_json_text(out, what);
    put_json_key(out, "pid");
    put_integer(out, pid);
    put_json_key(out, "tid");
    put_integer(out, tid);
    put_raw(out, ",\"args\":{\"name\":");
    put_json_text(out, name);
}

static void put_argument_key(byte_list *out, const char *key) {
    put_raw(out, out->items[out->count - 1] == '{' ? "\"" : ",\"");
    put_raw(out, key);
    put_raw(out, "\":");
}

static void put_argument(byte_list *out, const char *key, export_cell cell) {
    if (cell.type) {
        put_argument_key(out, key);
        put_json(out, cell);
    }
}

static void put_number_argument(byte_list *out, const char *key, int64_t number) {
    if (number >= 0)
        put_argument(out, key, (export_cell){CELL_INT, .number = number});
}

static void put_text_argument(chrome_events *self, const char *key, int64_t text) {
    if (text)
        put_argument(self->out, key,
                     (export_cell){CELL_TEXT,
                                   .text = names_valid(
                                       self->names, tape_get_text(names_dict(self->names), text))});
}

/* The owner tells `gputape import` which groups are one process, and which are none. */
void put_chrome_group(chrome_events *self, const track_group *group) {
    const tape_process *process = tape_get_process(names_dict(self->names), group->process);
    open_name_event(self->out, "process_name", group->pid, 0, group->name);
    put_number_argument(self->out, "owner", group->process);
    put_text_argument(self, "owner host", group->process ? process->host : group->host);
    if (group->process) {
        put_text_argument(self, "owner command", process->command);
        put_number_argument(self->out, "owner pid", process->pid);
        put_number_argument(self->out, "owner rank", process->rank);
    } else if (group->device) {
        put_number_argument(self->out, "device",
                            names_of_device(self->names, group->device).number);
    }
    put_raw(self->out, "}}");
}

void put_chrome_row(chrome_events *self, const track_row *row) {
    if (row->track->type == TRACK_COUNTER)
        return;
    open_name_event(self->out, "thread_name", row->track->group->pid, row->tid, row->track->name);
    put_raw(self->out, "}}");
}

static void put_extent(byte_list *out, const char *key, const export_cell *cells) {
    if (!cells->type)
        return;
    put_argument_key(out, key);
    for (int i = 0; i < 3; i++) {
        put_raw(out, i ? "," : "[");
        put_json(out, cells[i]);
    }
    put_raw(out, "]");
}

static void put_work_arguments(chrome_events *self, const site_row *row, byte_list *out) {
    const export_cell *cells = row->cells;
    if (row->device)
        put_number_argument(out, "device", names_of_device(self->names, row->device).number);
    put_argument(out, "stream", cells[COLUMN_STREAM]);
    put_extent(out, "grid", &cells[COLUMN_GRID_X]);
    put_extent(out, "block", &cells[COLUMN_BLOCK_X]);
    put_argument(out, "registers per thread", cells[COLUMN_REGISTERS]);
    put_argument(out, "shared memory", cells[COLUMN_SHARED_BYTES]);
    put_argument(out, "bytes", cells[COLUMN_BYTES]);
    put_argument(out, "scope", cells[COLUMN_SCOPE]);
    if (cells[COLUMN_ESTIMATED].number)
        put_number_argument(out, "estimated", 1);
}

static const char *copy_name(const tape_copy *copy) {
    static const char *const names[][3] = {
        {"Memcpy Unknown", "Memcpy Unknown (Pageable)", "Memcpy Unknown"},
        {"Memcpy HtoD (Pinned -> Device)", "Memcpy HtoD (Pageable -> Device)", "Memcpy HtoD"},
        {"Memcpy DtoH (Device -> Pinned)", "Memcpy DtoH (Device -> Pageable)", "Memcpy DtoH"},
        {"Memcpy DtoD (Device -> Device)", "Memcpy DtoD (Device -> Device)", "Memcpy DtoD"},
        {"Memcpy HtoH (Pinned -> Pinned)", "Memcpy HtoH (Pageable)", "Memcpy HtoH"},
        {"Memcpy PtoP (Device -> Device)", "Memcpy PtoP (Device -> Device)", "Memcpy PtoP"}};
    size_t direction = (uint64_t)copy->direction < COUNT_OF(names) ? (size_t)copy->direction : 0;
    return names[direction][host_memory_of(copy->pageable)];
}

static const char *name_of(chrome_events *self, const site_row *row) {
    if (row->kind == TAPE_KERNEL && row->cells[COLUMN_FULL_NAME].type)
        return row->cells[COLUMN_FULL_NAME].text;
    if (row->kind == TAPE_COPY)
        return copy_name(tape_get_copy(names_dict(self->names), row->site));
    if (row->kind == TAPE_MEMSET)
        return "Memset (Device)";
    self->title.count = 0;
    put_title(&self->title, row);
    return (const char *)self->title.items;
}

static void put_opening(chrome_events *self, const site_row *row, const char *name,
                        byte_list *out) {
    static const char *const categories[TAPE_KIND_COUNT] = {[TAPE_COPY] = "gpu_memcpy",
                                                            [TAPE_MEMSET] = "gpu_memset",
                                                            [TAPE_SCOPE] = "user_annotation",
                                                            [TAPE_SYNC] = "cuda_runtime"};
    put_raw(out, ",\n{\"cat\":");
    put_json_text(out, categories[row->kind] ? categories[row->kind] : tape_kinds[row->kind].name);
    put_json_key(out, "name");
    put_json_text(out, name);
    put_raw(out, ",\"args\":{");
    if (kind_in(WORK_KINDS, row->kind))
        put_work_arguments(self, row, out);
    else
        for (column_id column = FIRST_SITE_COLUMN; column < COLUMN_COUNT; column++)
            if (is_detail(row, column))
                put_argument(out, export_columns[column].name, row->cells[column]);
}

/* An event up to the end of the arguments that its site gives. Nothing for a numbered step. */
static void put_site(void *context, const site_row *row, byte_list *out) {
    chrome_events *self = context;
    const char *name = name_of(self, row);
    if (row->kind == TAPE_COUNTER || row->kind == TAPE_METRIC) {
        const timeline_track *track = self->line->sites.items[row->site].track;
        put_raw(out,
                row->kind == TAPE_METRIC ? ",\n{\"cat\":\"metric\",\"name\":" : ",\n{\"name\":");
        put_json_text(out, track->name);
        put_raw(out, ",\"args\":{");
        put_argument_key(out, track->unit ? track->unit : "value");
    } else if (row->kind != TAPE_SCOPE || strcmp(name, STEP_SCOPE) != 0) {
        put_opening(self, row, name, out);
    }
}

static void put_step_opening(chrome_events *self, tape_ref site) {
    uint64_t given = map_get(&self->steps_given, site);
    map_put(&self->steps_given, site, given + 1);
    char name[64];
    snprintf(name, sizeof name, STEP_SCOPE "#%llu",
             (unsigned long long)larger(self->line->first_step, 0) + given);
    site_row row;
    describe_site(self->names, site, &row);
    put_opening(self, &row, name, self->out);
}

static void put_place(byte_list *out, const track_row *row, int64_t time) {
    put_raw(out, ",\"pid\":");
    put_integer(out, row->track->group->pid);
    put_raw(out, ",\"tid\":");
    put_integer(out, row->tid);
    put_raw(out, ",\"ts\":");
    put_thousandths(out, time);
    put_raw(out, "}");
}

static const char *launch_call(const timeline_item *item, tape_kind kind) {
    if (item->in_graph)
        return "cudaGraphLaunch";
    if (kind == TAPE_KERNEL)
        return "cudaLaunchKernel";
    return kind == TAPE_COPY ? "cudaMemcpyAsync" : "cudaMemsetAsync";
}

/* The tape has only the moment of a launch, but analysers drop events without a duration. */
static void put_launch(byte_list *out, const timeline_item *item, tape_kind kind) {
    put_raw(out, ",\n{\"ph\":\"X\",\"dur\":0,\"cat\":\"cuda_runtime\",\"name\":\"");
    put_raw(out, launch_call(item, kind));
    put_raw(out, "\",\"args\":{\"correlation\":");
    put_unsigned(out, item->launch_number);
    put_raw(out, "}");
    put_place(out, item->launch_row, item->event.value);
}

/* After the slices that it joins. No arrow can point back in time, as skewed clocks would have it.
 */
static void put_arrow(byte_list *out, const timeline_item *item) {
    if (item->event.value > item->event.start)
        return;
    put_raw(out, ",\n{\"ph\":\"s\",\"cat\":\"ac2g\",\"name\":\"ac2g\",\"id\":");
    put_unsigned(out, item->launch_number);
    put_place(out, item->launch_row, item->event.value);
    put_raw(out, ",\n{\"ph\":\"f\",\"bp\":\"e\",\"cat\":\"ac2g\",\"name\":\"ac2g\",\"id\":");
    put_unsigned(out, item->launch_number);
    put_place(out, item->row, item->event.start);
}

static void put_work_numbers(chrome_events *self, const timeline_item *item, tape_kind kind) {
    const tape_dict *dict = names_dict(self->names);
    put_argument_key(self->out, "correlation");
    put_unsigned(self->out, item->launch_number);
    if (kind == TAPE_KERNEL || item->clipped || item->event.end == item->event.start)
        return;
    int64_t bytes = kind == TAPE_COPY ? tape_get_copy(dict, item->event.site)->bytes
                                      : tape_get_memset(dict, item->event.site)->bytes;
    double rate = round(1e6 * (double)bytes / (double)(item->event.end - item->event.start)) / 1e6;
    if (bytes > 0)
        put_argument(self->out, "memory bandwidth (GB/s)", (export_cell){CELL_REAL, .real = rate});
}

static void put_range_edge(chrome_events *self, const timeline_item *item, bool end) {
    put_raw(self->out, end ? "},\"ph\":\"e\",\"id\":" : "},\"ph\":\"b\",\"id\":");
    put_unsigned(self->out, end ? self->ranges : ++self->ranges);
    put_place(self->out, item->row, end ? item->event.end : item->event.start);
}

static void put_ending(chrome_events *self, const timeline_item *item, size_t opening) {
    byte_list *out = self->out;
    if (item->detached) {
        size_t size = out->count - opening;
        put_range_edge(self, item, false);
        uint8_t *again = bytes_extend(out, size);
        memcpy(again, out->items + opening, size);
        put_range_edge(self, item, true);
        return;
    }
    if (item->instant) {
        put_raw(out, "},\"ph\":\"i\",\"s\":\"t\"");
    } else {
        put_raw(out, "},\"ph\":\"X\",\"dur\":");
        put_thousandths(out, item->event.end - item->event.start);
    }
    put_place(out, item->row, item->event.start);
}

void put_chrome_item(chrome_events *self, const timeline_item *item) {
    cached_site site = site_cache_get(&self->sites, self->names, item->event.site, put_site, self);
    export_cell value = event_cell(&item->event, site.reading, COLUMN_VALUE);
    if (item->row->track->type == TRACK_COUNTER) {
        if (!value.type)
            return;
        put_cached(self->out, &self->sites, site);
        put_number(self->out, value);
        put_raw(self->out, "},\"ph\":\"C\"");
        put_place(self->out, item->row, item->event.start);
        return;
    }
    if (item->launch_row)
        put_launch(self->out, item, site.kind);
    size_t opening = self->out->count;
    if (site.size)
        put_cached(self->out, &self->sites, site);
    else
        put_step_opening(self, item->event.site);
    put_argument(self->out, "value", value);
    if (kind_in(WORK_KINDS, site.kind))
        put_work_numbers(self, item, site.kind);
    put_ending(self, item, opening);
    if (item->launch_row)
        put_arrow(self->out, item);
}

void chrome_events_free(chrome_events *self) {
    site_cache_free(&self->sites);
    LIST_FREE(self->title);
    map_free(&self->steps_given);
}
