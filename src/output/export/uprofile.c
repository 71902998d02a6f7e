/* The log of cppuprofile: lines of fields between semicolons, in milliseconds and KiB. It has no
 * field for a process or a host, so the readings are those of one process and its host. */
#include "base/clock.h"
#include "base/text.h"
#include "output/export/export.h"
#include "output/export/sink.h"
#include "output/export/site_cache.h"
#include "output/export/spelling.h"
#include "output/wording.h"

enum { MAX_FIELDS = 3 };
#define LONGEST_READING SECOND /* each value of a plug-in's reading has a time of its own */

static const struct {
    const char *name;
    bool has_index;
    uint8_t count;
    tape_metric_id fields[MAX_FIELDS];
} LINES[] = {
    {"proc_mem", false, 2, {METRIC_PROCESS_RESIDENT, METRIC_PROCESS_SHARED}},
    {"sys_mem", false, 3, {METRIC_MEMORY_TOTAL, METRIC_MEMORY_AVAILABLE, METRIC_MEMORY_FREE}},
    {"cpu", true, 1, {METRIC_CORE_USE}},
    {"gpu", true, 1, {METRIC_GPU_USE}},
    {"gpu_mem", true, 2, {METRIC_GPU_MEMORY, METRIC_GPU_MEMORY_TOTAL}},
};

/* The readings of one moment, which are events of their own in the tape. */
typedef struct {
    size_t line;
    int64_t index, time;
    bool has[MAX_FIELDS];
    int64_t values[MAX_FIELDS];
} open_line;

typedef struct {
    export_job *job;
    export_sink sink;
    site_cache titles;
    const report_process *chosen; /* NULL: the tape has none */
    tape_ref process, host;
    int64_t origin;
    LIST(open_line) lines;
    map line_by_subject;
    int64_t others_readings, gpu_work;
} uprofile_writer;

static void put_time(uprofile_writer *self, int64_t time) {
    put_raw(&self->sink.bytes, ";");
    put_integer(&self->sink.bytes, capped_sum(self->origin, time) / MILLISECOND);
}

/* A reading that is missing leaves its field empty. */
static void close_line(uprofile_writer *self, open_line *open) {
    byte_list *out = &self->sink.bytes;
    if (!memchr(open->has, true, sizeof open->has))
        return;
    put_raw(out, LINES[open->line].name);
    put_time(self, open->time);
    if (LINES[open->line].has_index) {
        put_raw(out, ";");
        put_integer(out, open->index);
    }
    for (size_t i = 0; i < LINES[open->line].count; i++) {
        put_raw(out, ";");
        if (open->has[i] && tape_metrics[LINES[open->line].fields[i]].unit == TAPE_UNIT_BYTES)
            put_integer(out, open->values[i] / 1024);
        else if (open->has[i])
            put_number(out, (export_cell){CELL_REAL, .real = (double)open->values[i] / 10});
        open->has[i] = false;
    }
    put_raw(out, "\n");
}

static void add_field(uprofile_writer *self, size_t line, size_t field, const tape_event *event) {
    const tape_metric *metric = tape_get_metric(self->job->dict, event->site);
    int64_t index = metric->device
                        ? names_of_device(self->job->names, (tape_ref)metric->device).number
                        : metric->index;
    uint64_t key = (uint64_t)index * COUNT_OF(LINES) + line;
    if (!map_get(&self->line_by_subject, key)) {
        *LIST_PUSH(self->lines) = (open_line){line, .index = index};
        map_put(&self->line_by_subject, key, self->lines.count);
    }
    open_line *open = &self->lines.items[map_get(&self->line_by_subject, key) - 1];
    bool follows = field && open->has[field - 1] && event->start >= open->time &&
                   event->start - open->time < LONGEST_READING;
    if ((open->time != event->start && !follows) || open->has[field])
        close_line(self, open);
    if (!memchr(open->has, true, sizeof open->has))
        open->time = event->start;
    open->has[field] = true;
    open->values[field] = event->value;
    if (!memchr(open->has, false, LINES[line].count))
        close_line(self, open);
}

static void add_reading(uprofile_writer *self, const tape_event *event) {
    const tape_metric *metric = tape_get_metric(self->job->dict, event->site);
    bool foreign = metric->process ? metric->process != self->process
                                   : self->host && metric->host && metric->host != self->host;
    for (size_t line = 0; line < COUNT_OF(LINES); line++) {
        for (size_t field = 0; field < LINES[line].count; field++) {
            if (LINES[line].fields[field] != metric->metric)
                continue;
            if (foreign)
                self->others_readings++;
            else
                add_field(self, line, field, event);
        }
    }
}

/* The format has no quoting, but its tool reads quotes as CSV does. */
static void put_title(void *context, const site_row *row, byte_list *out) {
    (void)context;
    const char *name = row->cells[COLUMN_NAME].text;
    char *text = text_printable(name && *name ? name : "(unnamed)");
    put_raw(out, ";");
    for (const char *at = text; *at; at++) {
        if (*at == ';' || (*at == '"' && at == text))
            put_raw(out, *at == ';' ? "\\x3b" : "\\x22");
        else
            *LIST_PUSH(*out) = (uint8_t)*at;
    }
    put_raw(out, "\n");
    free(text);
}

static void add_event(uprofile_writer *self, tape_event event) {
    tape_kind kind = tape_kind_of(self->job->dict, event.site);
    self->gpu_work += kind_in(WORK_KINDS, kind);
    if (kind == TAPE_METRIC)
        add_reading(self, &event);
    if (kind != TAPE_SCOPE && kind != TAPE_MARK)
        return;
    put_raw(&self->sink.bytes, kind == TAPE_SCOPE ? "time_exec" : "time_event");
    put_time(self, event.end);
    if (kind == TAPE_SCOPE)
        put_time(self, event.start);
    put_cached(&self->sink.bytes, &self->titles,
               site_cache_get(&self->titles, self->job->names, event.site, put_title, NULL));
}

/* The one whose memory is most likely of interest: a launcher and its helpers have little. */
static void choose_process(uprofile_writer *self) {
    const tape_report *report = self->job->report;
    double most = 0;
    LIST_EACH(process, report->processes)
        if (!self->chosen && selects_process(&self->job->selection, process->rank, process->pid))
            self->chosen = process;
    LIST_EACH(metric, report->metrics) {
        const report_process *process = metric->process;
        if (metric->id == METRIC_PROCESS_RESIDENT && process && metric->values.max > most &&
            selects_process(&self->job->selection, process->rank, process->pid)) {
            self->chosen = process;
            most = metric->values.max;
        }
    }
    if (self->chosen)
        self->process = tape_import(self->job->dict, report->dict, self->chosen->ref);
    self->host = (tape_ref)tape_get_process(self->job->dict, self->process)->host;
}

static void say_left_out(const uprofile_writer *self) {
    if (self->gpu_work)
        say("not in the export: %s, for which uprofile has no line",
            counted(self->gpu_work, "kernel or copy", "kernels and copies").text);
    if (self->others_readings)
        say("not in the export: the readings of all but %s and its host; --pid chooses another",
            process_phrase(self->chosen).text);
}

bool export_uprofile(export_job *job, failure *why) {
    const tape_report *report = job->report;
    bool dated = !report->show_uptime && report->start_epoch_ns != UNKNOWN;
    uprofile_writer self = {job, .origin = dated ? report->start_epoch_ns
                                                 : larger(report->start_uptime_ns, 0)};
    if (!sink_open(&self.sink, job->output, SINK_TEXT, why))
        return false;
    choose_process(&self);
    for (tape_batch batch; !self.sink.error && export_next(job, &batch);)
        for (size_t i = 0; i < batch.count && sink_drain(&self.sink); i++)
            add_event(&self, export_clip(job, batch.events[i]));
    LIST_EACH(open, self.lines)
        close_line(&self, open);
    bool good = sink_close(&self.sink, export_read_all(job, why), why);
    if (good)
        say_left_out(&self);
    site_cache_free(&self.titles);
    LIST_FREE(self.lines);
    map_free(&self.line_by_subject);
    return good;
}
