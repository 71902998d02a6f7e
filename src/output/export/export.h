/* Writes tapes in other tools' formats. One file a format. */
#pragma once
#include "analysis/scan.h"
#include "output/export/selection.h"

/* FORMAT(name, the endings of file names that imply it) */
// clang-format off
#define EXPORT_FORMATS(FORMAT) \
    FORMAT(perfetto, ".pftrace .perfetto-trace") \
    FORMAT(chrome, ".json") \
    FORMAT(pprof, ".pprof .pb") \
    FORMAT(ndjson, ".ndjson .jsonl") \
    FORMAT(csv, ".csv") \
    FORMAT(uprofile, ".uprofile") \
    FORMAT(parquet, ".parquet")
// clang-format on

typedef struct {
    const char *output;  /* NULL: standard output */
    tape_report *report; /* of the same tapes and period */
    tape_dict *dict;     /* of the events' sites */
    export_names *names;
    export_selection selection;
    tape_scan *scan;
    struct live_feed *live; /* instead of the scan, when a recording is followed */

    LIST(tape_event) events;
    LIST(uint8_t) fates;    /* by site */
    LIST(tape_event) hangs; /* they come last */
    map hang_by_key;
    int64_t exported;
    int64_t renamings;    /* of threads and streams, since the report was built */
    size_t damaged_files; /* that the scan has met */
} export_job;

/* Each opens job->output itself, and leaves nothing of it after a failure. */
typedef bool export_writer(export_job *job, failure *why);
#define EXPORT_DECLARATION(name, endings) export_writer export_##name;
EXPORT_FORMATS(EXPORT_DECLARATION)

/* The next events; see scan_next. Only selected ones, of kinds that have columns, and none twice.
 */
bool export_next(export_job *job, tape_batch *batch);
/* To be asked after the last batch, before the output is put in place: were all tapes read? */
bool export_read_all(export_job *job, failure *why);

/* Cuts an event to the period, as the report does. */
static inline tape_event export_clip(const export_job *job, tape_event event) {
    const placement *placed = &job->report->placed;
    event.start = smaller(larger(event.start, placed->from), placed->to);
    event.end = larger(smaller(event.end, placed->to), event.start);
    return event;
}

typedef struct {
    report_request tapes;
    export_selection selection;
    export_writer *write;
    const char *output;
    bool follow; /* one tape, until its recording ends */
    bool (*recover)(const char *tape,
                    failure *why); /* for that: drains rings that have no recorder */
} export_request;

bool period_was_recorded(const tape_report *report, failure *why);

/* Also says on stderr what the export lacks. */
bool export_tapes(const export_request *request, failure *why);
