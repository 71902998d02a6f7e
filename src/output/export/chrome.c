/* Chrome's JSON as Kineto writes it: one file, or a folder with a file a rank. */
#include "base/paths.h"
#include "base/text.h"
#include "output/export/chrome_events.h"
#include "output/export/folder.h"
#include "output/export/sink.h"
#include "output/export/spelling.h"
#include "output/layout.h"
#include <inttypes.h>
#include <sys/stat.h>

typedef struct {
    int64_t rank;     /* UNKNOWN: it has none, or several */
    const char *host; /* NULL likewise */
} trace_file;

typedef struct {
    export_job *job;
    LIST(trace_file) files;
    map file_by_subject; /* by a process, or by the name of a host */
    timeline line;
    chrome_events events;
    export_sink sink;
} chrome_writer;

static void add_group(void *writer, const track_group *group) {
    put_chrome_group(&((chrome_writer *)writer)->events, group);
}

static void add_row(void *writer, const track_row *row) {
    put_chrome_row(&((chrome_writer *)writer)->events, row);
}

static bool is_selected(const export_job *job, const report_process *process) {
    return selects_process(&job->selection, process->rank, process->pid);
}

/* Analysers take a file for one GPU's time line, so a process without a rank that used a GPU gets
 * the next free number. The report has the ranks first, and in order. */
static void plan_files(chrome_writer *self) {
    const tape_report *report = self->job->report;
    int64_t last = UNKNOWN;
    LIST_EACH(process, report->processes) {
        if (!is_selected(self->job, process) || (process->rank == UNKNOWN && !process->traced_gpu))
            continue;
        if (process->rank == UNKNOWN || process->rank != last) {
            last = process->rank == UNKNOWN ? capped_sum(last, 1) : process->rank;
            *LIST_PUSH(self->files) = (trace_file){last, process->host};
        }
        tape_ref host = tape_put_text(self->job->dict, process->host);
        if (host && !map_get(&self->file_by_subject, host))
            map_put(&self->file_by_subject, host, self->files.count);
        map_put(&self->file_by_subject, tape_import(self->job->dict, report->dict, process->ref),
                self->files.count);
    }
    if (!self->files.count)
        *LIST_PUSH(self->files) = (trace_file){0};
}

static trace_file single_file(const export_job *job, bool *several_ranks) {
    trace_file file = {UNKNOWN, NULL};
    bool first = true;
    LIST_EACH(process, job->report->processes) {
        if (!is_selected(job, process))
            continue;
        if (first)
            file = (trace_file){process->rank, process->host};
        if (process->host != file.host)
            file.host = NULL;
        *several_ranks |= process->rank != UNKNOWN && process->rank != file.rank;
        first = false;
    }
    file.rank = *several_ranks ? UNKNOWN : file.rank;
    return file;
}

static void put_heading(byte_list *out, const tape_report *report, trace_file file) {
    put_raw(out, "{\"schemaVersion\":1,\"displayTimeUnit\":\"ms\"");
    if (file.rank != UNKNOWN) /* Holistic Trace Analysis looks for the space */
        put_raw(out, words(",\"distributedInfo\":{\"rank\": %" PRId64 "}", file.rank).text);
    if (file.host) {
        put_json_key(out, "host_name");
        put_json_text(out, file.host);
    }
    if (report->start_epoch_ns != UNKNOWN) {
        put_json_key(out, "baseTimeNanoseconds");
        put_integer(out, report->start_epoch_ns);
    }
    put_raw(out, ",\n\"traceEvents\":[\n"
                 "{\"ph\":\"M\",\"ts\":0,\"pid\":0,\"tid\":0,\"name\":\"gputape\",\"args\":{}}");
}

static void put_limits(byte_list *out, const tape_device *device) {
    const struct {
        const char *key;
        int64_t value;
    } limits[] = {{"computeMajor", device->major},
                  {"computeMinor", device->minor},
                  {"numSms", device->multiprocessors},
                  {"maxThreadsPerMultiprocessor", device->threads_per_sm},
                  {"regsPerMultiprocessor", device->registers_per_sm},
                  {"sharedMemPerMultiprocessor", device->shared_per_sm},
                  {"warpSize", 32}}; /* only NVIDIA's GPUs have limits in a tape */
    for (size_t i = 0; device->major && i < COUNT_OF(limits); i++) {
        put_json_key(out, limits[i].key);
        put_integer(out, limits[i].value);
    }
}

static void put_device(export_names *names, tape_ref ref, byte_list *out) {
    named_device device = names_of_device(names, ref);
    put_raw(out, out->items[out->count - 1] == '[' ? "{\"id\":" : ",{\"id\":");
    put_integer(out, device.number);
    put_json_key(out, "name");
    put_json_text(out, device.model);
    put_json_key(out, "uuid");
    put_json_text(out, device.uuid);
    put_limits(out, tape_get_device(names_dict(names), ref));
    put_raw(out, "}");
}

/* A GPU's readings know it without its limits, so those that have them come first. */
static void put_devices(chrome_writer *self, byte_list *out) {
    map listed = {0};
    put_raw(out, "\n],\n\"deviceProperties\":[");
    for (int needs_limits = true; needs_limits >= false; needs_limits--) {
        LIST_EACH(track, self->line.layout.tracks) {
            tape_ref shown = (*track)->device ? (*track)->device : (*track)->group->device;
            const tape_device *device = tape_get_device(self->job->dict, shown);
            if (!shown || (needs_limits && !device->major) || map_get(&listed, device->uuid))
                continue;
            map_put(&listed, device->uuid, 1);
            put_device(self->job->names, shown, out);
        }
    }
    put_raw(out, "]}\n");
    map_free(&listed);
}

static bool open_timeline(chrome_writer *self, failure *why) {
    self->events = (chrome_events){self->job->names, &self->line, .out = &self->sink.bytes};
    return timeline_open(&self->line, self->job, (track_style){true, add_group, add_row}, self,
                         &self->file_by_subject, why);
}

/* Into the open sink, which it closes. */
static bool write_file(chrome_writer *self, uint32_t part, failure *why) {
    put_heading(&self->sink.bytes, self->job->report, self->files.items[part]);
    for (timeline_item item; sink_drain(&self->sink) && timeline_next(&self->line, part, &item);)
        put_chrome_item(&self->events, &item);
    put_devices(self, &self->sink.bytes);
    layout_clear(&self->line.layout);
    return sink_close(&self->sink,
                      part + 1 < self->files.count || timeline_is_sound(&self->line, why), why);
}

static bool write_single_file(chrome_writer *self, failure *why) {
    bool several_ranks = false;
    *LIST_PUSH(self->files) = single_file(self->job, &several_ranks);
    if (!sink_open(&self->sink, self->job->output, SINK_TEXT, why))
        return false;
    if (!open_timeline(self, why))
        return sink_close(&self->sink, false, why);
    if (!write_file(self, 0, why))
        return false;
    if (several_ranks)
        say("all ranks are in one file; -o FOLDER/ writes a file a rank, as analysers expect");
    return true;
}

static bool write_folder(chrome_writer *self, failure *why) {
    plan_files(self);
    export_folder folder;
    if (!folder_open(&folder, self->job->output, why))
        return false;
    bool good = open_timeline(self, why);
    for (uint32_t part = 0; good && part < self->files.count; part++) {
        char name[64], path[PATH_MAX + sizeof name];
        snprintf(name, sizeof name, "rank-%" PRId64 ".json.gz", self->files.items[part].rank);
        snprintf(path, sizeof path, "%s/%s", folder.draft_path, name);
        good = folder_expect(&folder, name, why) && sink_open(&self->sink, path, SINK_TEXT, why) &&
               write_file(self, part, why);
    }
    if (!folder_close(&folder, good, why))
        return false;
    say("run Holistic Trace Analysis with HTA_DISABLE_NS_ROUNDING=1, or it shortens each kernel");
    return true;
}

static bool names_folder(const char *path) {
    struct stat found;
    return path && (has_suffix(path, "/") || (stat(path, &found) == 0 && S_ISDIR(found.st_mode)));
}

bool export_chrome(export_job *job, failure *why) {
    chrome_writer self = {.job = job};
    bool good = (names_folder(job->output) ? write_folder : write_single_file)(&self, why);
    timeline_close(&self.line);
    chrome_events_free(&self.events);
    map_free(&self.file_by_subject);
    LIST_FREE(self.files);
    return good;
}
