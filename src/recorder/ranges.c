#include "recorder/annotations.h"

#include "base/numbers.h"
#include "recorder/rules.h"
#include "recorder/scopes.h"

enum { MAX_OPEN_RANGES = 1 << 16 };

/* While they are sorted, edges hold their order of arrival, which settles equal times. */
static int by_time(const void *left, const void *right) {
    const range_edge *a = left, *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->arrival, b->arrival);
}

void range_open(process_state *job, range_edge begun) {
    if (map_get(&job->range_by_key, begun.key)) {
        job->mishaps[REPEATED_BEGIN]++;
    } else if (job->open_ranges.count == MAX_OPEN_RANGES) {
        job->mishaps[TOO_MANY_RANGES]++;
    } else {
        *LIST_PUSH(job->open_ranges) = begun;
        map_put(&job->range_by_key, begun.key, job->open_ranges.count);
    }
}

static void range_close(recorder *rec, process_state *job, const range_edge *end) {
    size_t place = map_get(&job->range_by_key, end->key);
    if (!place) {
        job->mishaps[UNMATCHED_END]++;
        return;
    }
    range_edge *begun = &job->open_ranges.items[place - 1];
    if (!begun->silent) {
        emit(rec, begun->site, begun->time, end->time, (int64_t)begun->payload);
        rules_check(rec, begun->site, begun->time, end->time);
    }
    rec->scope_seen = true;
    *begun = job->open_ranges.items[--job->open_ranges.count];
    map_put(&job->range_by_key, begun->key, place);
    map_remove(&job->range_by_key, end->key);
}

void ranges_match(recorder *rec, process_state *job) {
    bool sorted = true;
    LIST_EACH(edge, job->range_edges) {
        edge->arrival = (uint32_t)(edge - job->range_edges.items);
        sorted &= !edge->arrival || edge[-1].time <= edge->time;
    }
    if (!sorted)
        LIST_SORT(job->range_edges, by_time);
    LIST_EACH(edge, job->range_edges) {
        if (edge->site)
            range_open(job, *edge);
        else
            range_close(rec, job, edge);
    }
    job->range_edges.count = 0;
}

void ranges_abandon(recorder *rec, process_state *job) {
    LIST_EACH(open, job->open_ranges)
        emit(rec, scope_site_as(rec, open->site, true), open->time, job->seen,
             (int64_t)open->payload);
    job->open_ranges.count = 0;
    map_free(&job->range_by_key);
}
