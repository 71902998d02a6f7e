#include "analysis/ranks/ranks.h"

#include "base/numbers.h"

void ranks_add(rank_set *set, int64_t rank) {
    *LIST_PUSH(set->runs) = (rank_run){rank, rank};
}

static int by_first(const void *left, const void *right) {
    return COMPARE(((const rank_run *)left)->first, ((const rank_run *)right)->first);
}

void ranks_settle(rank_set *set) {
    LIST_SORT(set->runs, by_first);
    size_t kept = 0;
    LIST_EACH(run, set->runs) {
        rank_run *previous = kept ? &set->runs.items[kept - 1] : NULL;
        if (previous && run->first <= capped_sum(previous->last, 1))
            previous->last = larger(previous->last, run->last);
        else
            set->runs.items[kept++] = *run;
    }
    set->runs.count = kept;
    set->count = 0;
    LIST_EACH(run, set->runs)
        set->count += run->last - run->first + 1;
}

rank_set ranks_not_in(const rank_set *settled, int64_t size) {
    rank_set others = {0};
    int64_t next = 0;
    LIST_EACH(run, settled->runs) {
        if (next < smaller(run->first, size))
            *LIST_PUSH(others.runs) = (rank_run){next, smaller(run->first, size) - 1};
        next = larger(next, capped_sum(run->last, 1));
    }
    if (next < size)
        *LIST_PUSH(others.runs) = (rank_run){next, size - 1};
    ranks_settle(&others);
    return others;
}

void ranks_free(report_ranks *ranks) {
    LIST_EACH(job, ranks->jobs) {
        free(job->name);
        LIST_FREE(job->present.runs);
        LIST_FREE(job->missing.runs);
        LIST_FREE(job->duplicated.runs);
    }
    LIST_EACH(verdict, ranks->verdicts) {
        LIST_FREE(verdict->waiting.runs);
        LIST_FREE(verdict->culprits.runs);
    }
    LIST_FREE(ranks->jobs);
    LIST_FREE(ranks->verdicts);
    LIST_FREE(ranks->traffic);
    LIST_FREE(ranks->overlaps);
}

double algorithm_bandwidth(int64_t bytes, int64_t count, int64_t ns) {
    return bytes >= 0 && count > 0 && ns > 0 ? (double)bytes * (double)count * 1e9 / (double)ns
                                             : NAN;
}

double bus_bandwidth(const report_traffic *traffic, double of_algorithm) {
    double to_others =
        traffic->ranks > 0 ? (double)(traffic->ranks - 1) / (double)traffic->ranks : NAN;
    switch (traffic->operation) {
    case TAPE_ALL_REDUCE:
        return of_algorithm * 2 * to_others;
    case TAPE_ALL_GATHER:
    case TAPE_REDUCE_SCATTER:
    case TAPE_ALL_TO_ALL:
    case TAPE_GATHER:
    case TAPE_SCATTER:
        return of_algorithm * to_others;
    case TAPE_BROADCAST:
    case TAPE_REDUCE:
    case TAPE_SEND:
    case TAPE_RECEIVE:
        return of_algorithm;
    default:
        return NAN;
    }
}
