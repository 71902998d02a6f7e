/* A pprof profile. A stack is the scopes of an event, and then its kernel, copy or wait. */
#include "analysis/stacks.h"
#include "base/hash.h"
#include "base/text.h"
#include "output/export/export.h"
#include "output/export/protobuf.h"
#include "output/export/sink.h"
#include "output/layout.h"

/* Field numbers of pprof's profile.proto. */
enum {
    PROFILE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION,
    PROFILE_TEXT,
    PROFILE_TIME = 9,
    PROFILE_DURATION,
    PROFILE_DEFAULT_TYPE = 14,
};
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATION = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT };
enum { ITS_ID = 1, LOCATION_MAPPING = 2, LOCATION_LINE = 4, LINE_FUNCTION = 1 };
enum { FUNCTION_NAME = 2, MAPPING_HAS_FUNCTIONS = 7 };

#define PROFILED_KINDS (WORK_KINDS | ONE_KIND(SCOPE) | ONE_KIND(SYNC))

typedef struct {
    int64_t count, ns;
} site_total;

typedef struct {
    export_job *job;
    export_sink sink;
    LIST(site_total) totals; /* by site */
    map inner_ns;            /* of each thread's scopes: what inner scopes and waits took */
    map texts, frames;
    kernel_names frame_names;
    bool has_gpu_time;
    byte_list message, part, line, frame;
} pprof_writer;

static uint64_t text_number(pprof_writer *self, const char *raw) {
    uint64_t key = hash_text(raw);
    if (!map_get(&self->texts, key)) {
        map_put(&self->texts, key, self->texts.count + 1);
        char *text = text_printable(raw);
        put_text_field(&self->sink.bytes, PROFILE_TEXT, text);
        free(text);
    }
    return map_get(&self->texts, key) - 1;
}

/* pprof strips templates and brackets from a name, unless the name as linked differs from it. */
static void add_frame(pprof_writer *self, const char *name) {
    uint64_t text = text_number(self, *name ? name : "(unnamed)");
    if (!map_get(&self->frames, text)) {
        map_put(&self->frames, text, 1);
        put_varint_field(&self->frame, ITS_ID, text);
        put_varint_field(&self->frame, FUNCTION_NAME, text);
        put_message(&self->sink.bytes, PROFILE_FUNCTION, &self->frame);
        put_varint_field(&self->line, LINE_FUNCTION, text);
        put_varint_field(&self->frame, ITS_ID, text);
        put_varint_field(&self->frame, LOCATION_MAPPING, 1);
        put_message(&self->frame, LOCATION_LINE, &self->line);
        put_message(&self->sink.bytes, PROFILE_LOCATION, &self->frame);
    }
    put_varint_field(&self->message, SAMPLE_LOCATION, text);
}

static void add_host_frames(pprof_writer *self, int64_t stack) {
    const tape_dict *dict = self->job->dict;
    for (const tape_frame *frame; stack; stack = frame->caller) {
        frame = tape_get_frame(dict, stack);
        const char *function = tape_get_text(dict, frame->function);
        const kernel_name *name = kernel_names_get(&self->frame_names, function);
        add_frame(self, name        ? name->short_name
                        : *function ? function
                                    : basename(tape_get_text(dict, frame->module)));
    }
}

static void add_stack(pprof_writer *self, const site_row *row) {
    const tape_dict *dict = self->job->dict;
    const char *name = row->cells[COLUMN_NAME].text;
    if (row->kind == TAPE_COPY)
        add_frame(self, words("copy %s", name).text);
    else if (row->kind != TAPE_SCOPE)
        add_frame(self, name ? name : "unknown");
    if (row->kind == TAPE_KERNEL)
        add_host_frames(self, tape_get_kernel(dict, row->site)->stack);
    const tape_path *path = NULL;
    for (int64_t ref = row->path; ref; ref = path->parent) {
        path = tape_get_path(dict, ref);
        add_frame(self, tape_get_text(dict, path->name));
    }
    if (!path)
        add_frame(self, "(outside scopes)");
    else if (row->cells[COLUMN_OVERLAPPING].number)
        add_frame(self, path->domain ? tape_get_text(dict, path->domain) : "(ranges)");
}

static void add_label(pprof_writer *self, column_id column, const char *text) {
    put_varint_field(&self->part, LABEL_KEY, text_number(self, export_columns[column].name));
    put_varint_field(&self->part, LABEL_TEXT, text_number(self, text));
    put_message(&self->message, SAMPLE_LABEL, &self->part);
}

/* All are texts: pprof cannot tell a number that is 0 from none. */
static void add_labels(pprof_writer *self, const site_row *row) {
    static const column_id columns[] = {COLUMN_KIND,   COLUMN_HOST,   COLUMN_RANK,  COLUMN_PID,
                                        COLUMN_THREAD, COLUMN_DEVICE, COLUMN_STREAM};
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        export_cell cell = row->cells[columns[i]];
        if (!cell.type || (cell.type == CELL_TEXT && !*cell.text))
            continue;
        char number[32];
        snprintf(number, sizeof number, "%lld", (long long)cell.number);
        add_label(self, columns[i], cell.type == CELL_TEXT ? cell.text : number);
    }
    if (row->cells[COLUMN_ESTIMATED].number)
        add_label(self, COLUMN_ESTIMATED, "true");
}

static uint64_t scope_key(const tape_dict *dict, tape_ref thread, int64_t path) {
    const tape_thread *fields = tape_get_thread(dict, thread);
    return HASH_OF(fields->process, fields->tid, path);
}

/* A scope has several sites when its style varies, so each takes what it can of the inner time. */
static int64_t own_time(pprof_writer *self, const site_row *row, int64_t ns) {
    uint64_t key = scope_key(self->job->dict, row->thread, row->path);
    int64_t inner = (int64_t)map_get(&self->inner_ns, key);
    if (row->kind != TAPE_SCOPE || row->cells[COLUMN_OVERLAPPING].number || !inner)
        return ns;
    if (inner > ns)
        map_put(&self->inner_ns, key, (uint64_t)(inner - ns));
    else
        map_remove(&self->inner_ns, key);
    return larger(ns - inner, 0);
}

static void add_sample(pprof_writer *self, tape_ref site, site_total total) {
    site_row row;
    describe_site(self->job->names, site, &row);
    bool on_gpu = kind_in(WORK_KINDS, row.kind);
    int64_t values[] = {on_gpu ? total.ns : 0, on_gpu ? 0 : own_time(self, &row, total.ns),
                        on_gpu ? total.count : 0};
    add_stack(self, &row);
    for (size_t i = 0; i < COUNT_OF(values); i++)
        put_varint_field(&self->message, SAMPLE_VALUE, (uint64_t)values[i]);
    add_labels(self, &row);
    put_message(&self->sink.bytes, PROFILE_SAMPLE, &self->message);
    self->has_gpu_time |= on_gpu;
}

static void add_to_outer_scope(pprof_writer *self, tape_ref site, int64_t ns) {
    const tape_dict *dict = self->job->dict;
    site_place place = place_of(dict, site);
    bool is_scope = tape_kind_of(dict, site) == TAPE_SCOPE;
    int64_t outer = is_scope ? tape_get_path(dict, place.path)->parent : place.path;
    uint64_t key = scope_key(dict, place.thread, outer);
    if (outer && ns)
        map_put(&self->inner_ns, key,
                (uint64_t)capped_sum((int64_t)map_get(&self->inner_ns, key), ns));
}

static void add_up(pprof_writer *self) {
    for (tape_batch batch; export_next(self->job, &batch);) {
        while (self->totals.count < tape_dict_count(batch.dict))
            *LIST_PUSH(self->totals) = (site_total){0};
        for (size_t i = 0; i < batch.count; i++) {
            tape_event event = export_clip(self->job, batch.events[i]);
            site_total *total = &self->totals.items[event.site];
            *total = (site_total){total->count + 1, capped_sum(total->ns, event.end - event.start)};
        }
    }
    for (tape_ref site = 1; site < self->totals.count; site++) {
        tape_kind kind = tape_kind_of(self->job->dict, site);
        if (!kind_in(PROFILED_KINDS, kind))
            self->totals.items[site].count = 0;
        else if (!kind_in(WORK_KINDS, kind))
            add_to_outer_scope(self, site, self->totals.items[site].ns);
    }
}

static void add_type(pprof_writer *self, const char *name, const char *unit) {
    put_varint_field(&self->message, TYPE_NAME, text_number(self, name));
    put_varint_field(&self->message, TYPE_UNIT, text_number(self, unit));
    put_message(&self->sink.bytes, PROFILE_TYPE, &self->message);
}

static void write_profile(pprof_writer *self) {
    const tape_report *report = self->job->report;
    byte_list *out = &self->sink.bytes;
    text_number(self, "");
    add_type(self, "gpu", "nanoseconds");
    add_type(self, "cpu", "nanoseconds");
    add_type(self, "gpu_work", "count");
    put_varint_field(&self->message, ITS_ID, 1);
    put_varint_field(&self->message, MAPPING_HAS_FUNCTIONS, true);
    put_message(out, PROFILE_MAPPING, &self->message);
    for (tape_ref site = 1; site < self->totals.count && sink_drain(&self->sink); site++)
        if (self->totals.items[site].count)
            add_sample(self, site, self->totals.items[site]);
    put_varint_field(out, PROFILE_DEFAULT_TYPE,
                     text_number(self, self->has_gpu_time ? "gpu" : "cpu"));
    int64_t from = smaller(larger(report->from, report->detail_from), report->to);
    put_varint_field(out, PROFILE_DURATION, (uint64_t)(report->to - from));
    if (report->start_epoch_ns != UNKNOWN)
        put_varint_field(out, PROFILE_TIME, (uint64_t)capped_sum(report->start_epoch_ns, from));
}

bool export_pprof(export_job *job, failure *why) {
    pprof_writer self = {.job = job};
    if (!sink_open(&self.sink, job->output, SINK_GZIP, why))
        return false;
    add_up(&self);
    name_frames(job->dict, &self.frame_names);
    write_profile(&self);
    kernel_names_free(&self.frame_names);
    LIST_FREE(self.totals);
    LIST_FREE(self.message);
    LIST_FREE(self.part);
    LIST_FREE(self.line);
    LIST_FREE(self.frame);
    map_free(&self.inner_ns);
    map_free(&self.texts);
    map_free(&self.frames);
    return sink_close(&self.sink, export_read_all(job, why), why);
}
