/* Keeps a view up to date while it is being served. Totals and findings are each made on another
 * thread, at a pace of their own: findings take the whole tape again, the rest only what is new.
 * The timeline is read in small steps between requests, so it needs no lock. */
#pragma once
#include "output/view/view.h"
#include <pthread.h>
#include <stdatomic.h>

typedef struct {
    pthread_t thread;
    bool running; /* until it has been joined */
    atomic_bool done;
    const report_request *request;
    tape_report *report;
    char *summary; /* see view_write_report */
    failure why;   /* empty unless it failed */
    int64_t began;
} feed_job;

typedef struct {
    tape_view *view;
    tape_report *report;
    char *summary;
    int64_t summary_version, timeline_version;
    bool live;        /* the tapes are still being written */
    bool unexplained; /* nobody looks for the findings of `report` yet */
    failure trouble;

    feed_job totals, findings;
    int64_t extent; /* changes when a tape does */
    int64_t began;  /* to bring the timeline up to date; 0: it is */
    int64_t next_look, next_findings, next_version;
} view_feed;

/* Returns once the totals are known. */
bool view_feed_open(view_feed *feed, const report_request *request, failure *why);

/* Does a little work. Gives the milliseconds for which there is no more. */
int view_feed_step(view_feed *feed);

/* Reads the tapes again if they have changed, and if that has rested for long enough. */
void view_feed_follow(view_feed *feed);

static inline bool view_feed_is_working(const view_feed *feed) {
    return feed->began || feed->findings.running;
}

/* False if a thread is still at work: then the caller must end the process. */
bool view_feed_close(view_feed *feed);
