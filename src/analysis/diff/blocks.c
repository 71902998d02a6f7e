/* Neighbouring steps and calls are alike, so only the means of whole blocks count as samples. */
#include "analysis/diff/run.h"
#include "analysis/statistics.h"
#include "analysis/steps/parts.h"

/* A handful of steps can agree by chance. Two profiles of ResNet-50, of five even steps each,
 * differ by 16% through their data loader. */
#define FEW_STEPS 6
#define SCATTER_OF_FEW_STEPS 0.05

enum { ENOUGH_UNTRACED_STEPS = 8 };

/* Sorts of steps, as bits. */
enum { TRACED = 1, UNTRACED = 2, AT_SWITCH = 4, ANY_TRACING = 7 };

typedef struct {
    int sorts;
    bool with_slow, without_slowdown, with_gpu_work, in_window;
} step_filter;

static int sort_of(const tape_report *report, const job_step *step) {
    if (!has_detail_windows(report))
        return step->traced ? TRACED : UNTRACED;
    return step->at_switch ? AT_SWITCH : step->in_window ? TRACED : UNTRACED;
}

static bool passes(const tape_report *report, const job_step *step, step_filter filter) {
    return step >= report->steps.list.items + report->steps.warm_up &&
           sort_of(report, step) & filter.sorts && (filter.with_slow || !step->slow) &&
           !(filter.without_slowdown && in_slowdown(&report->steps, step)) &&
           (!filter.with_gpu_work || step->traced) && (!filter.in_window || step->in_window);
}

static step_blocks blocks_of(const tape_report *report, step_filter filter) {
    const report_steps *steps = &report->steps;
    step_blocks blocks = {.block_of = allocate(steps->list.count, 1),
                          .all_traced = filter.sorts == TRACED};
    size_t wanted = 0, placed = 0;
    for (size_t i = 0; i < steps->list.count; i++) {
        bool counts = passes(report, &steps->list.items[i], filter);
        blocks.block_of[i] = counts ? 0 : NO_BLOCK;
        wanted += counts;
    }
    blocks.count = (size_t)smaller((int64_t)wanted, STEP_BLOCKS);
    for (size_t i = 0; wanted && i < steps->list.count; i++) {
        const job_step *step = &steps->list.items[i];
        if (blocks.block_of[i] == NO_BLOCK)
            continue;
        blocks.block_of[i] = (uint8_t)(placed++ * blocks.count / wanted);
        blocks.steps[blocks.block_of[i]] += step->weight;
        blocks.all_steps += step->weight;
        blocks.all_ns += compared_ns(&blocks, step) * step->weight;
    }
    return blocks;
}

static double step_scatter(const measured_run *run) {
    const job_steps *list = &run->report->steps.list;
    double_list logs = {0};
    for (size_t i = 0; i < list->count; i++)
        if (run->host.block_of[i] != NO_BLOCK)
            *LIST_PUSH(logs) = log(compared_ns(&run->host, &list->items[i]));
    double scatter = logs.count ? deviation_of(quartiles_of(logs.items, logs.count)) : 0;
    double of_few = SCATTER_OF_FEW_STEPS * pow(FEW_STEPS / fmax((double)logs.count, FEW_STEPS), 2);
    scatter = logs.count ? fmax(scatter, of_few) : 0;
    LIST_FREE(logs);
    return scatter;
}

static int64_t count_of(const measured_run *run, int sorts) {
    int64_t count = 0;
    LIST_EACH(step, run->report->steps.list)
        count += passes(run->report, step, (step_filter){.sorts = sorts}) ? step->weight : 0;
    return count;
}

/* Those at the switches of detail windows count only for want of others. */
static int usual_sort(const measured_run *run) {
    int sort = count_of(run, UNTRACED) > count_of(run, TRACED) ? UNTRACED : TRACED;
    return count_of(run, sort) >= FEWEST_BLOCKS ? sort : ANY_TRACING;
}

static bool both_have(const measured_run runs[RUNS], int sort, int64_t count) {
    return count_of(&runs[RUN_A], sort) >= count && count_of(&runs[RUN_B], sort) >= count;
}

/* Tracing makes a step longer, so like is compared with like, and untraced steps if it can be. */
static int common_sort(const measured_run runs[RUNS]) {
    if (both_have(runs, UNTRACED, ENOUGH_UNTRACED_STEPS))
        return UNTRACED;
    if (usual_sort(&runs[RUN_A]) == usual_sort(&runs[RUN_B]))
        return usual_sort(&runs[RUN_A]);
    return both_have(runs, TRACED, FEWEST_BLOCKS) ? TRACED : 0;
}

void divide_into_blocks(measured_run runs[RUNS]) {
    int common = common_sort(runs);
    for (measured_run *run = runs; run < runs + RUNS; run++) {
        const tape_report *report = run->report;
        int host = common ? common : usual_sort(run);
        int whole = host == TRACED ? usual_sort(run) : host;
        run->host_is_traced = host != UNTRACED;
        run->borrows_stalls = whole != host;
        run->host = blocks_of(report, (step_filter){.sorts = host});
        run->whole = blocks_of(report, (step_filter){whole, .with_slow = true});
        run->usual = blocks_of(report, (step_filter){whole, .without_slowdown = true});
        run->gpu = blocks_of(report, (step_filter){ANY_TRACING, .with_gpu_work = true});
        run->traced_gpu =
            blocks_of(report, (step_filter){has_detail_windows(report) ? ANY_TRACING : 0,
                                            .with_gpu_work = true, .in_window = true});
        run->step_scatter = step_scatter(run);
    }
}

void calls_add(call_blocks *blocks, int64_t ns) {
    if (RARELY(blocks->calls >> blocks->size_bits == MOST_BLOCKS)) {
        for (size_t i = 0; i < MOST_BLOCKS; i++)
            blocks->ns[i] =
                i < MOST_BLOCKS / 2 ? capped_sum(blocks->ns[2 * i], blocks->ns[2 * i + 1]) : 0;
        blocks->size_bits++;
    }
    int64_t *block = &blocks->ns[blocks->calls++ >> blocks->size_bits];
    *block = capped_sum(*block, ns);
    blocks->all_ns = capped_sum(blocks->all_ns, ns);
}
