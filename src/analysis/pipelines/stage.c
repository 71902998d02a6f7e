/* The figures of one stage, from the rows of its states. */
#include "analysis/pipelines/stage.h"

/* Threads that share a row, or states that overlap by mistake, add up to more than their period. */
#define OVERLAP_TOLERANCE 0.01

typedef struct {
    int64_t time, change;
} head_count_change;

typedef LIST(head_count_change) head_count_changes;

typedef struct {
    tally in_a_state;
    int64_t executing_ns, memory_ns;
} worker_totals;

static int by_time_leavers_first(const void *left, const void *right) {
    const head_count_change *one = left, *other = right;
    return one->time != other->time ? COMPARE(one->time, other->time)
                                    : COMPARE(one->change, other->change);
}

static int64_t peak_of(head_count_changes *changes) {
    int64_t present = 0, peak = 1;
    LIST_SORT(*changes, by_time_leavers_first);
    LIST_EACH(next, *changes) {
        present = capped_sum(present, next->change);
        peak = larger(peak, present);
    }
    return peak;
}

static void add_state(report_stage *stage, worker_totals *worker, readings *queue,
                      const state_row *next) {
    const summary_row *row = next->row;
    if (next->state == STATE_MEMORY_RELEASED) {
        stage->memory_releases = capped_sum(stage->memory_releases, row->spans.count);
    } else if (next->state == STATE_WAITING_FOR_MEMORY) {
        worker->memory_ns = capped_sum(worker->memory_ns, row->spans.total);
    } else {
        tally_merge(&worker->in_a_state, &row->spans);
    }
    if (next->state == STATE_EXECUTING) {
        worker->executing_ns = capped_sum(worker->executing_ns, row->spans.total);
        stage->items = capped_sum(stage->items, row->key.variant ? 0 : row->spans.count);
    } else if (next->state == STATE_WAITING) {
        stage->starved_ns = capped_sum(stage->starved_ns, row->spans.total);
        if (row->extras)
            readings_merge(queue, &row->extras->numbers);
    }
}

static double share_of(int64_t ns, int64_t threads, int64_t span_ns) {
    return span_ns ? fmin((double)ns / ((double)threads * (double)span_ns), 1) : 0;
}

static void add_worker(report_stage *stage, const worker_totals *worker, int64_t span_ns,
                       head_count_changes *changes) {
    const tally *spans = &worker->in_a_state;
    int64_t working_ns = larger(worker->executing_ns - worker->memory_ns, 0);
    stage->working_ns = capped_sum(stage->working_ns, working_ns);
    stage->memory_ns = capped_sum(stage->memory_ns, worker->memory_ns);
    if (spans->last <= spans->first)
        return;
    double overlap = (double)spans->total / (double)(spans->last - spans->first);
    int64_t threads = larger(capped_round(ceil(overlap - OVERLAP_TOLERANCE)), 1);
    *LIST_PUSH(*changes) = (head_count_change){spans->first, threads};
    *LIST_PUSH(*changes) = (head_count_change){spans->last, -threads};
    stage->busiest_thread = fmax(stage->busiest_thread, share_of(working_ns, threads, span_ns));
}

static bool same_worker(const state_row *one, const state_row *other) {
    return one->row->key.process == other->row->key.process &&
           one->row->key.index == other->row->key.index;
}

report_stage stage_of(const char *name, const state_row *rows, size_t count, int64_t span_ns) {
    report_stage stage = {.name = name};
    head_count_changes changes = {0};
    readings queue = {0};
    for (const state_row *next = rows, *end = rows + count; next < end;) {
        worker_totals worker = {.in_a_state = EMPTY_TALLY};
        for (const state_row *first = next; next < end && same_worker(first, next); next++)
            add_state(&stage, &worker, &queue, next);
        add_worker(&stage, &worker, span_ns, &changes);
    }
    stage.threads = peak_of(&changes);
    LIST_FREE(changes);
    stage.working = share_of(stage.working_ns, stage.threads, span_ns);
    stage.starved = share_of(stage.starved_ns, stage.threads, span_ns);
    stage.memory = share_of(stage.memory_ns, stage.threads, span_ns);
    stage.other = fmax(1 - stage.working - stage.starved - stage.memory, 0);
    /* Recent Hedgehog sends 0 whatever the queue holds. */
    stage.mean_queue = queue.max > 0 ? queue.sum / (double)queue.count : NAN;
    stage.max_queue = queue.max > 0 ? queue.max : NAN;
    return stage;
}
