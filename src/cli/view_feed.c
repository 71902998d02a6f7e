#include "cli/view_feed.h"

#include "base/clock.h"
#include "base/thread.h"
#include "output/ranks/words.h"
#include <malloc.h>

#define LOOK_PERIOD (500 * MILLISECOND)
#define FIRST_SCAN_PERIOD (300 * MILLISECOND)
/* The timeline and the findings each take at most a quarter of the time: the job may share the
 * machine. */
enum { REST_FACTOR = 3 };
enum { WAIT_FOR_JOB_MS = 10, WAIT_IDLE_MS = 100 };

static char *summary_of(tape_report *report) {
    char *text;
    size_t size;
    FILE *out = open_text(&text, &size);
    view_write_report(report, out);
    fclose(out);
    return text;
}

static void *build_report(void *context) {
    feed_job *job = context;
    failure why;
    if (!(job->report = report_build(job->request, &why)))
        job->why = why;
    job->done = true;
    return NULL;
}

static void *explain_report(void *context) {
    feed_job *job = context;
    failure why;
    if (report_explain(job->report, &why))
        job->summary = summary_of(job->report);
    else
        job->why = why;
    job->done = true;
    return NULL;
}

static void start_job(view_feed *feed, feed_job *job, void *(*run)(void *job)) {
    *job = (feed_job){.request = feed->view->request, .report = feed->report, .began = now_ns()};
    int error = thread_start(&job->thread, run, job);
    job->running = !error;
    if (error)
        fail(&feed->trouble, "cannot start a thread: %s", strerror(error));
}

static bool join_if_done(view_feed *feed, feed_job *job) {
    if (!job->running || !job->done)
        return false;
    pthread_join(job->thread, NULL);
    job->running = false;
    if (*job->why.text)
        feed->trouble = job->why;
    return true;
}

static int64_t end_of_rest(int64_t work_began) {
    int64_t now = now_ns();
    return now + (now - work_began) * REST_FACTOR;
}

static void explain_if_due(view_feed *feed) {
    if (!feed->unexplained || feed->findings.running ||
        (feed->live && now_ns() < feed->next_findings))
        return;
    feed->unexplained = false;
    start_job(feed, &feed->findings, explain_report);
}

static void show_report(view_feed *feed, tape_report *report) {
    feed->live = false;
    LIST_EACH(process, report->processes)
        feed->live |= process->end == TAPE_RUNNING;
    feed->view->line->expects_more = feed->live;
    view_begin(feed->view, report);
    if (!feed->findings.running || feed->findings.report != feed->report)
        report_free(feed->report);
    feed->report = report;
    feed->unexplained = true;
    feed->trouble = (failure){0};
    explain_if_due(feed);
}

static void show_findings(view_feed *feed) {
    feed_job *job = &feed->findings;
    if (job->summary) {
        free(feed->summary);
        feed->summary = job->summary;
        feed->summary_version++;
    }
    if (job->report != feed->report)
        report_free(job->report);
    malloc_trim(0); /* what the findings took lies in the other thread's arena */
    feed->next_findings = end_of_rest(job->began);
    if (!feed->live)
        explain_if_due(feed);
}

static int64_t extent_of(const report_request *request) {
    uint64_t sum = 0;
    for (size_t i = 0; i < request->tape_count; i++) {
        tape_reader *reader = tape_reader_open(request->tapes[i], &(failure){0});
        sum += reader ? (uint64_t)tape_reader_outline(reader).last : 0;
        tape_reader_close(reader);
    }
    return (int64_t)sum;
}

bool view_feed_open(view_feed *feed, const report_request *request, failure *why) {
    *feed = (view_feed){.extent = extent_of(request), .began = now_ns()};
    tape_report *report = report_build(request, why);
    if (!report)
        return false;
    say_job_cautions(report);
    feed->view = view_new(request, OVERVIEW_PIECES);
    feed->summary = summary_of(report);
    show_report(feed, report);
    return true;
}

static void scan_on(view_feed *feed) {
    timeline *line = feed->view->line;
    timeline_advance(line, &feed->trouble);
    if (!line->next_overview || (!line->overview && now_ns() >= feed->next_version)) {
        feed->timeline_version++;
        feed->next_version = now_ns() + FIRST_SCAN_PERIOD;
    }
}

int view_feed_step(view_feed *feed) {
    if (join_if_done(feed, &feed->totals) && feed->totals.report)
        show_report(feed, feed->totals.report);
    if (join_if_done(feed, &feed->findings))
        show_findings(feed);
    if (feed->view->line->next_overview) {
        scan_on(feed);
        return 0;
    }
    if (feed->began && !feed->totals.running) {
        /* The first reading took the whole tape, and says nothing of the next. */
        int64_t rested = feed->totals.began ? end_of_rest(feed->began) : 0;
        feed->next_look = larger(now_ns() + LOOK_PERIOD, rested);
        feed->began = 0;
    }
    return view_feed_is_working(feed) ? WAIT_FOR_JOB_MS : WAIT_IDLE_MS;
}

void view_feed_follow(view_feed *feed) {
    if (feed->began || now_ns() < feed->next_look)
        return;
    feed->next_look = now_ns() + LOOK_PERIOD;
    int64_t extent = extent_of(feed->view->request);
    if (extent == feed->extent && !feed->live)
        return;
    feed->extent = extent;
    feed->began = now_ns();
    start_job(feed, &feed->totals, build_report);
}

static bool leave_running(feed_job *job) {
    return job->running && pthread_detach(job->thread) == 0;
}

bool view_feed_close(view_feed *feed) {
    view_free(feed->view);
    if (leave_running(&feed->totals) + leave_running(&feed->findings))
        return false;
    report_free(feed->report);
    free(feed->summary);
    return true;
}
