/* The tape that an import writes, with a track for each trace. */
#pragma once
#include "base/clock.h"
#include "base/map.h"
#include "import/import.h"
#include "import/staging.h"
#include "tape/writer.h"

#define EARLIEST_DATE TAPE_FOREIGN_TIMES

typedef enum { CLOCK_OF_DATES, CLOCK_OF_UPTIMES, CLOCK_UNKNOWN } trace_clock;

/* A process as one trace shows it. What is unknown is NULL or negative. */
typedef struct {
    const char *host, *command;
    int64_t pid, rank;
    int64_t first, last;
    bool cut_off;
    bool rotates; /* its log goes on in another file, with no gap */
} traced_process;

typedef struct {
    const char *path;
    int track;
    int64_t first, last;
    bool cut_off;
} process_window;

typedef struct {
    tape_ref ref, title; /* in the intake's `names` */
    bool rotates;
    size_t namesake; /* the place of the previous one with this name, plus 1 */
    LIST(process_window) windows;
} known_process;

typedef struct {
    char *text;
    int64_t count;
} remark_count;

typedef struct {
    const import_request *request;
    import_result *result;
    staged_tape *staged;
    const char *path; /* of the trace being read */
    int track;
    tape_writer *writer;
    tape_dict *dict; /* the writer's: every trace has a new one */
    bool has_events; /* the file being read is a trace, even if it fails */
    bool failed;
    failure why;
    int64_t last_time, earlier_last_time; /* of the last trace, and of the one before */
    LIST(remark_count) skipped, remarks;

    trace_clock clock;
    const char *path_with_clock;
    tape_dict *names;
    LIST(known_process) processes;
    size_t main_process; /* the place of the trace's first, plus 1 */
    map process_by_name, process_by_rank, uses_by_title, owner_by_device;
} import_intake;

bool intake_begin_trace(import_intake *intake, const char *path, failure *why);
bool intake_reopen_track(import_intake *intake, int track, failure *why);
bool intake_close_track(import_intake *intake, failure *why); /* reports any failure to write */
void intake_abandon_trace(import_intake *intake);             /* one that had no events */
bool intake_finish(import_intake *intake, failure *why);
void intake_free(import_intake *intake);

void intake_add(import_intake *intake, tape_event event);

/* Equal texts are counted together over all traces. `what` is a plural noun. */
void intake_skip(import_intake *intake, int64_t count, const char *what);
void intake_count(import_intake *intake, int64_t count, const char *what);
__attribute__((format(printf, 2, 3))) void intake_remark(import_intake *intake, const char *format,
                                                         ...);
void intake_cut_off(import_intake *intake, tape_ref process, int64_t last);

/* intake_identity.c */

/* A process that another trace shows at another time is the same one. 0 if this one is there
 * already, or its rank is. The trace's main process comes first. */
tape_ref intake_process(import_intake *intake, traced_process process, failure *why);

/* The host of the main process: its name, or else words that no other host has. */
tape_ref intake_host(import_intake *intake);

/* Fails if an earlier trace has another kind of clock. */
bool intake_clock(import_intake *intake, trace_clock clock, int64_t first, failure *why);

/* A trace does not say which GPU an index stands for, so the device is the main process's own. */
tape_ref intake_device(import_intake *intake, int64_t index, tape_device fields);

/* intake_lives.c: writes when each process was seen, and the gaps between its traces. */
bool intake_write_lives(import_intake *intake, failure *why);
