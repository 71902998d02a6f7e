#include "cli/view_feed.h"

#include "base/clock.h"
#include "base/thread.h"
#include "output/ranks/words.h"
#include <malloc.h>

#define LOOK_PERIOD (500 * MILLISECOND)
#define FIRST_SCAN_PERIOD (300 * MILLISECOND)
/* Following a job takes at most a quarter of the time: it may share the machine. */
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

static void *run_job(void *context) {
    feed_job *job = context;
    failure why;
    if (job->kind == JOB_BUILD && !(job->report = report_build(job->request, &why)))
        job->why = why;
    if (job->kind == JOB_EXPLAIN && !report_explain(job->report, &why))
        job->why = why;
    if (job->kind == JOB_EXPLAIN && !*job->why.text)
        job->summary = summary_of(job->report);
    job->done = true;
    return NULL;
}

static void start_job(view_feed *feed, int kind) {
    feed->job = (feed_job){.kind = kind, .request = feed->view->request, .report = feed->report};
    int error = thread_start(&feed->job.thread, run_job, &feed->job);
    if (error) {
        fail(&feed->trouble, "cannot start a thread: %s", strerror(error));
        feed->job.kind = JOB_NONE;
    }
}

static void show_report(view_feed *feed, tape_report *report) {
    view_begin(feed->view, report);
    report_free(feed->report);
    feed->report = report;
    feed->live = false;
    LIST_EACH(process, report->processes)
        feed->live |= process->end == TAPE_RUNNING;
    start_job(feed, JOB_EXPLAIN);
}

static void finish_job(view_feed *feed) {
    feed_job *job = &feed->job;
    pthread_join(job->thread, NULL);
    bool built = job->kind == JOB_BUILD;
    job->kind = JOB_NONE;
    if (*job->why.text) {
        feed->trouble = job->why;
    } else if (built) {
        feed->trouble = (failure){0};
        show_report(feed, job->report);
    } else {
        free(feed->summary);
        feed->summary = job->summary;
        feed->summary_version++;
    }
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
    if (feed->job.kind && feed->job.done)
        finish_job(feed);
    if (feed->view->line->next_overview) {
        scan_on(feed);
        return 0;
    }
    if (feed->job.kind)
        return WAIT_FOR_JOB_MS;
    if (feed->began) {
        int64_t now = now_ns();
        feed->next_look = now + larger(LOOK_PERIOD, (now - feed->began) * REST_FACTOR);
        feed->began = 0;
        malloc_trim(0); /* what the findings took lies in the other thread's arena */
    }
    return WAIT_IDLE_MS;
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
    start_job(feed, JOB_BUILD);
}

bool view_feed_close(view_feed *feed) {
    if (feed->job.kind)
        return false;
    view_free(feed->view);
    report_free(feed->report);
    free(feed->summary);
    return true;
}
