#include "import/import.h"

#include "base/progress.h"
#include "import/chrome/chrome.h"
#include "import/inputs.h"
#include "import/staging.h"
#include "import/uprofile.h"
#include <ctype.h>
#include <string.h>

#define NOT_READ ", which gputape cannot read: record the job with gputape run"

enum { TAR_MAGIC_AT = 257 };

static bool refuse_foreign(const char *path, const char *text, size_t size, failure *why) {
    static const struct {
        const char *start, *advice;
    } formats[] = {{"\xFF\xFE", "is UTF-16 text: save it as UTF-8"},
                   {"\xFE\xFF", "is UTF-16 text: save it as UTF-8"},
                   {"\x1F\x8B", "is packed twice: unpack it once"},
                   {"PK\3\4", "is a zip archive: unpack it first"},
                   {"\x28\xB5\x2F\xFD", "is packed with zstd: unpack it first"},
                   {"\xFD"
                    "7zXZ",
                    "is packed with xz: unpack it first"},
                   {"BZh", "is packed with bzip2: unpack it first"},
                   {"NVIDIA Tegra Profiler Report", "is a report of Nsight Systems" NOT_READ},
                   {"SQLite format 3", "is a database, as nsys and rocprof write" NOT_READ},
                   {"version https://git-lfs", "is a pointer of Git LFS: fetch the file itself"}};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (size >= strlen(formats[i].start) &&
            !memcmp(text, formats[i].start, strlen(formats[i].start)))
            return fail(why, "%s %s", path, formats[i].advice);
    if (size > TAR_MAGIC_AT + strlen("ustar") &&
        !memcmp(text + TAR_MAGIC_AT, "ustar", strlen("ustar")))
        return fail(why, "%s is a tar archive: unpack it, and name its folder", path);
    return fail(why, "%s is neither a trace in JSON nor a uprofile log", path);
}

static bool read_trace(import_intake *intake, trace_source *source, failure *why) {
    const char *text = source->bytes, *end = text + source->size;
    while (text < end && isspace((unsigned char)*text))
        text++;
    if (text == end)
        return fail(why, source->cut_off ? "%s is cut off before its first event" : "%s is empty",
                    source->path);
    bool is_json = *text == '{' || *text == '[';
    if (!is_json && !uprofile_recognizes(text, (size_t)(end - text)))
        return refuse_foreign(source->path, text, (size_t)(end - text), why);
    intake->failed = !intake_begin_trace(intake, source->path, why);
    if (intake->failed)
        return false;
    intake->has_events = !is_json;
    return (is_json ? chrome_import : uprofile_import)(intake, source, why) &&
           intake_close_track(intake, why);
}

typedef struct {
    import_intake *intake;
    source_watch watch;
} file_reader;

static input_outcome read_file(void *context, const input_file *input, failure *why) {
    file_reader *self = context;
    import_intake *intake = self->intake;
    trace_source source;
    intake->has_events = false;
    self->watch.all_bytes = input->all_bytes;
    bool done = trace_source_open(&source, input->path, self->watch, why) &&
                read_trace(intake, &source, why);
    trace_source_close(&source);
    self->watch.bytes_before += input->size;
    intake->result->files += done;
    if (done)
        return INPUT_READ;
    if (!input->in_folder || intake->has_events || intake->failed ||
        (self->watch.interrupted && *self->watch.interrupted))
        return INPUT_FAILED;
    intake_abandon_trace(intake);
    intake_remark(intake, "A file was left out: %s", why->text);
    return INPUT_STRAY;
}

static bool read_all(import_intake *intake, input_list *inputs, failure *why) {
    file_reader reader = {intake, {.interrupted = intake->request->interrupted}};
    return inputs_read(inputs, read_file, &reader, why) && intake_finish(intake, why);
}

bool import_traces(const import_request *request, import_result *result, failure *why) {
    *result = (import_result){0};
    input_list inputs = {0};
    staged_tape staged = {0};
    import_intake intake = {.request = request, .result = result, .staged = &staged};
    bool done = inputs_find(&inputs, request->paths, request->path_count, why) &&
                staging_begin(&staged, request->tape, why) && read_all(&intake, &inputs, why) &&
                staging_publish(&staged, why);
    progress_clear();
    intake_free(&intake);
    staging_discard(&staged);
    inputs_free(&inputs);
    return done;
}

void import_result_free(import_result *result) {
    LIST_EACH(remark, result->remarks)
        free(*remark);
    LIST_FREE(result->remarks);
}
