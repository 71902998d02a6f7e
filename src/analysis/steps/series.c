#include "analysis/steps/series.h"

/* By a hash, or a sample of every eighth step could hold only those that also log. */
static bool is_sampled(const step_series *series, const job_step *step) {
    uint64_t hash = (uint64_t)step->index * 0x9E3779B97F4A7C15U;
    return !series->halvings || hash >> (64 - series->halvings) == 0;
}

static void offer(step_series *series, job_step step) {
    if (series->sample.count == SERIES_SAMPLE) {
        series->halvings++;
        size_t kept = 0;
        for (size_t i = 0; i < SERIES_SAMPLE; i++)
            if (is_sampled(series, &series->sample.items[i]))
                series->sample.items[kept++] = series->sample.items[i];
        series->sample.count = kept;
    }
    if (is_sampled(series, &step))
        *LIST_PUSH(series->sample) = step;
}

static int by_duration(const void *left, const void *right) {
    return COMPARE(step_own_ns(left), step_own_ns(right));
}

static void replace_fastest(job_step *heap, job_step step) {
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < SERIES_SLOWEST; at = child) {
        child += child + 1 < SERIES_SLOWEST && step_ns(&heap[child + 1]) < step_ns(&heap[child]);
        if (step_ns(&heap[child]) >= step_ns(&step))
            break;
        heap[at] = heap[child];
    }
    heap[at] = step;
}

void series_add(step_series *series, job_step step) {
    step.index = series->count++;
    step.weight = 1;
    series->total_ns += step_ns(&step);
    if (series->only_durations && step.index < SERIES_FIRST) {
        *LIST_PUSH(series->first_ns) = step_ns(&step);
    } else if (series->only_durations) {
        histogram_add(series->only_durations, step_ns(&step));
    } else if (series->slowest.count < SERIES_SLOWEST) {
        *LIST_PUSH(series->slowest) = step;
        if (series->slowest.count == SERIES_SLOWEST)
            LIST_SORT(series->slowest, by_duration);
    } else if (step_ns(&step) > step_ns(series->slowest.items)) {
        offer(series, series->slowest.items[0]);
        replace_fastest(series->slowest.items, step);
    } else {
        offer(series, step);
    }
}

void series_free(step_series *series) {
    LIST_FREE(series->slowest);
    LIST_FREE(series->sample);
}

void series_drop_warm_up(step_series *series, int64_t warm_up_count) {
    int64_t dropped = warm_up_count < series->count ? smaller(warm_up_count, SERIES_FIRST) : 0;
    series->count -= dropped;
    LIST_EACH(ns, series->first_ns) {
        if (ns - series->first_ns.items < dropped)
            series->total_ns -= *ns;
        else
            histogram_add(series->only_durations, *ns);
    }
    LIST_FREE(series->first_ns);
}

static int by_index(const void *left, const void *right) {
    return COMPARE(((const job_step *)left)->index, ((const job_step *)right)->index);
}

job_steps series_finish(step_series *series) {
    job_steps all = series->sample;
    for (size_t i = 0; i < all.count; i++)
        all.items[i].weight = 1U << series->halvings;
    LIST_EACH(step, series->slowest)
        *LIST_PUSH(all) = *step;
    LIST_SORT(all, by_index);
    LIST_FREE(series->slowest);
    return all;
}

typedef struct {
    int64_t ns, weight; /* by_int64 sorts by the first */
} weighted_time;

void step_percentiles(const job_step *steps, size_t count, int64_t *p50_ns, int64_t *p99_ns) {
    weighted_time *sorted = allocate(count, sizeof *sorted);
    int64_t all = 0, faster = 0;
    for (size_t i = 0; i < count; i++) {
        sorted[i] = (weighted_time){step_own_ns(&steps[i]), steps[i].weight};
        all += steps[i].weight;
    }
    qsort(sorted, count, sizeof *sorted, by_int64);
    for (const weighted_time *step = sorted; faster * 100 < all * 99; faster += step++->weight) {
        if (faster * 2 < all)
            *p50_ns = step->ns;
        *p99_ns = step->ns;
    }
    free(sorted);
}

size_t first_step_after(const job_step *steps, size_t count, int64_t moment) {
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (steps[middle].end > moment)
            count = middle;
        else
            low = middle + 1;
    }
    return low;
}
