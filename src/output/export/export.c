#include "output/export/export.h"

#include "base/hash.h"
#include "base/text.h"
#include "output/export/live_feed.h"
#include "output/export/omissions.h"
#include "output/layout.h"

typedef enum { SITE_UNSEEN, SITE_SELECTED, SITE_HELD, SITE_LEFT_OUT } site_fate;

static site_fate decide(const export_job *job, tape_ref site) {
    if (!selects_site(&job->selection, job->live ? NULL : job->report, job->dict, site))
        return SITE_LEFT_OUT;
    return !job->live && tape_kind_of(job->dict, site) == TAPE_HANG ? SITE_HELD : SITE_SELECTED;
}

static site_fate fate_of(export_job *job, tape_ref site) {
    while (job->fates.count <= site)
        *LIST_PUSH(job->fates) = SITE_UNSEEN;
    if (job->fates.items[site] == SITE_UNSEEN)
        job->fates.items[site] = decide(job, site);
    return job->fates.items[site];
}

/* A hang is recorded when it is found, and again when it ends. Only the last of these counts. */
static void hold_hang(export_job *job, tape_event event) {
    const tape_hang *hang = tape_get_hang(job->dict, event.site);
    uint64_t key = HASH_OF(hang->process, hang->stream, event.start);
    if (!map_get(&job->hang_by_key, key)) {
        *LIST_PUSH(job->hangs) = event;
        map_put(&job->hang_by_key, key, job->hangs.count);
    }
    job->hangs.items[map_get(&job->hang_by_key, key) - 1] = event;
}

static bool give(export_job *job, const tape_event *events, size_t count, tape_batch *batch) {
    job->exported += (int64_t)count;
    *batch = (tape_batch){job->dict, events, count};
    return true;
}

bool export_next(export_job *job, tape_batch *batch) {
    if (job->live ? !feed_next(job->live, batch) : !job->scan || !scan_next(job->scan, batch)) {
        size_t held = job->hangs.count;
        job->hangs.count = 0;
        return held && give(job, job->hangs.items, held, batch);
    }
    LIST_RESERVE(job->events, batch->count);
    size_t count = 0;
    for (size_t i = 0; i < batch->count; i++) {
        site_fate fate = fate_of(job, batch->events[i].site);
        if (fate == SITE_SELECTED)
            job->events.items[count++] = batch->events[i];
        else if (fate == SITE_HELD)
            hold_hang(job, batch->events[i]);
    }
    return give(job, job->events.items, count, batch);
}

bool export_read_all(export_job *job, failure *why) {
    if (job->scan)
        job->damaged_files = scan_damaged_files(job->scan);
    bool good = !job->scan || scan_close(job->scan, why);
    job->scan = NULL;
    LIST_FREE(job->fates);
    LIST_FREE(job->hangs);
    map_free(&job->hang_by_key);
    return good && (!job->live || feed_is_sound(job->live, why));
}

bool period_was_recorded(const tape_report *report, failure *why) {
    return report->placed.from <= report->length_ns ||
           fail(why, "--from is after the end of the recording, which lasts %s",
                duration_text(report->length_ns).text);
}

static bool has_something_to_export(const export_job *job, failure *why) {
    const tape_report *report = job->report;
    if (!period_was_recorded(report, why))
        return false;
    if (!job->selection.ranks.count && !job->selection.pids.count)
        return true;
    LIST_EACH(process, report->processes)
        if (selects_process(&job->selection, process->rank, process->pid))
            return true;
    return fail(why, "no process has that %s; gputape report lists them",
                job->selection.ranks.count ? "rank" : "pid");
}

static bool export_once(export_job *job, const export_request *request, failure *why) {
    if (!has_something_to_export(job, why))
        return false;
    job->scan = scan_open(&job->report->placed, job->dict);
    if (!request->write(job, why))
        return false;
    say_omissions(job->report, job->damaged_files, "the export");
    if (!job->exported)
        say("the export has no events");
    return true;
}

static bool export_live(export_job *job, const export_request *request, failure *why) {
    job->live = feed_open(job, request);
    bool good = request->write(job, why);
    tape_report *at_the_end = good ? report_build(&request->tapes, &(failure){0}) : NULL;
    if (at_the_end) {
        /* The size cap has removed most of what was exported, too. */
        at_the_end->summarized = false;
        say_omissions(at_the_end, 0, "the export");
    }
    report_free(at_the_end);
    feed_close(job->live);
    return good;
}

bool export_tapes(const export_request *request, failure *why) {
    if (request->follow && !feed_await(request->tapes.tapes[0], why))
        return false;
    export_job job = {request->output, report_build(&request->tapes, why),
                      .selection = request->selection};
    if (!job.report)
        return false;
    job.dict = tape_dict_new();
    job.names = names_new(job.report, job.dict);
    bool good = (request->follow ? export_live : export_once)(&job, request, why);
    job.live = NULL;
    export_read_all(&job, &(failure){0});
    LIST_FREE(job.events);
    names_free(job.names);
    tape_dict_free(job.dict);
    report_free(job.report);
    return good;
}
