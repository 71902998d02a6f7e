/* Finds the period in which steps were slower, and whether chance can explain it. */
#include "analysis/statistics.h"
#include "analysis/steps/parts.h"
#include "base/clock.h"

#define LEAST_GROWTH 0.05
#define BEYOND_DRIFT 2.0 /* times as long */
#define SHORTEST_PERIOD (100 * MILLISECOND)

enum { FEWEST_STEPS = 6, SMOOTHED = 5, CHECKED_PARTS = 8 };

typedef struct {
    LIST(size_t) places; /* in the list of steps */
    double_list logs;    /* of their durations */
    double *smooth;      /* the same without single outliers */
    size_t count;
} curve;

typedef struct {
    size_t first, end;
    double gain; /* in the sum of squared errors, over a flat line */
} fit;

static double median_around(const curve *steps, size_t middle) {
    size_t first = (size_t)smaller(larger((int64_t)middle - SMOOTHED / 2, 0),
                                   (int64_t)steps->count - SMOOTHED);
    double near[SMOOTHED];
    for (size_t i = 0; i < SMOOTHED; i++) {
        size_t at = i;
        for (; at && near[at - 1] > steps->logs.items[first + i]; at--)
            near[at] = near[at - 1];
        near[at] = steps->logs.items[first + i];
    }
    return near[SMOOTHED / 2];
}

static curve curve_of(const report_steps *steps) {
    curve made = {0};
    bool traced = mostly_traced(steps);
    for (size_t i = steps->warm_up; i < steps->list.count; i++) {
        if (steps->list.items[i].traced == traced) {
            *LIST_PUSH(made.places) = i;
            *LIST_PUSH(made.logs) = log((double)step_own_ns(&steps->list.items[i]));
        }
    }
    made.count = made.logs.count;
    made.smooth = allocate(made.count, sizeof *made.smooth);
    for (size_t i = 0; made.count >= SMOOTHED && i < made.count; i++)
        made.smooth[i] = median_around(&made, i);
    return made;
}

static double sum_of(const curve *steps, size_t first, size_t end) {
    double sum = 0;
    for (size_t i = first; i < end; i++)
        sum += steps->smooth[i];
    return sum;
}

/* The run of steps that is furthest above `level` in sum. */
static fit run_above(const curve *steps, double level) {
    fit best = {0};
    double sum = 0;
    for (size_t i = 0, first = 0; i < steps->count; i++) {
        if (sum <= 0) {
            sum = 0;
            first = i;
        }
        sum += steps->smooth[i] - level;
        if (sum > best.gain)
            best = (fit){first, i + 1, sum};
    }
    return best;
}

/* One level, with a higher one from `first` to `end`. The line between them is found by turns. */
static fit fit_plateau(const curve *steps) {
    double total = sum_of(steps, 0, steps->count), count = (double)steps->count;
    double level = total / count;
    fit found = {0};
    for (int turn = 0; turn < 4; turn++) {
        found = run_above(steps, level);
        double inside = (double)(found.end - found.first), outside = count - inside;
        if (!inside || !outside)
            return (fit){0};
        double sum = sum_of(steps, found.first, found.end);
        double high = sum / inside, low = (total - sum) / outside;
        level = (high + low) / 2;
        found.gain = (high - low) * (high - low) * inside * outside / count;
    }
    return found;
}

/* One level, and from `first` on a straight rise. */
static fit fit_ramp(const curve *steps) {
    double count = (double)steps->count, mean = sum_of(steps, 0, steps->count) / count;
    double tail = 0, product = 0;
    fit best = {0};
    for (size_t first = steps->count - 1; first; first--) {
        double length = (double)(steps->count - first);
        double ramp = length * (length + 1) / 2, squares = ramp * (2 * length + 1) / 3;
        tail += steps->smooth[first] - mean;
        product += tail;
        double gain = product * product / (squares - ramp * ramp / count);
        if (product > 0 && gain > best.gain)
            best = (fit){first, steps->count, gain};
    }
    return best;
}

typedef struct {
    size_t first, count;
    quartiles logs;
    double ns;
} stretch;

static stretch stretch_of(const report_steps *steps, const curve *all, size_t first, size_t end) {
    const job_step *list = steps->list.items;
    return (stretch){
        first, end - first, quartiles_of(all->logs.items + first, end - first),
        (double)(list[all->places.items[end - 1]].end - list[all->places.items[first]].start)};
}

/* Whether all its parts but one lie on one side of the line. A wandering time crosses it more. */
static bool keeps_to_side(const curve *all, stretch part, double line, int side) {
    size_t parts = (size_t)smaller(CHECKED_PARTS, (int64_t)part.count / 3), strays = 0;
    for (size_t i = 0; i < parts; i++) {
        size_t first = part.first + part.count * i / parts;
        size_t end = part.first + part.count * (i + 1) / parts;
        strays += side * (quartiles_of(all->logs.items + first, end - first).median - line) <= 0;
    }
    return strays <= (parts == CHECKED_PARTS);
}

static bool is_beyond_chance(stretch usual, stretch slow) {
    double growth = slow.logs.median - usual.logs.median;
    double scatter = fmax(deviation_of(usual.logs), deviation_of(slow.logs));
    double error = scatter * sqrt(1 / (double)usual.count + 1 / (double)slow.count);
    double shorter = fmin(usual.ns, slow.ns);
    return shorter >= SHORTEST_PERIOD && growth >= log1p(LEAST_GROWTH) && growth >= 8 * error &&
           growth >= 5 * host_drift(fmin(scatter, USUAL_HOST_SCATTER), shorter);
}

/* However briefly the usual steps lasted, unless they may have only filled a GPU's queue. */
static bool is_beyond_doubt(const report_steps *steps, stretch usual, stretch slow) {
    bool may_queue = (steps->process->traced_gpu && !timed_on_gpu(steps->source)) ||
                     exp(usual.logs.median) < SHORTEST_JUDGED_STEP;
    return !may_queue && slow.ns >= SHORTEST_PERIOD &&
           slow.logs.low - usual.logs.high >= log(BEYOND_DRIFT);
}

static bool is_slower(const report_steps *steps, const curve *all, stretch usual, stretch slow) {
    double line = (usual.logs.median + slow.logs.median) / 2;
    return (is_beyond_chance(usual, slow) || is_beyond_doubt(steps, usual, slow)) &&
           keeps_to_side(all, usual, line, -1) && keeps_to_side(all, slow, line, 1);
}

static int64_t cost_of(const report_steps *steps, const curve *all, fit period, double before_ns) {
    double cost = 0;
    for (size_t i = period.first; i < period.end; i++) {
        size_t place = all->places.items[i];
        size_t next = i + 1 < period.end ? all->places.items[i + 1] : place + 1;
        for (; place < next; place++)
            cost += (exp(all->smooth[i]) - before_ns) * steps->list.items[place].weight;
    }
    return capped_round(fmax(cost, 0));
}

/* A rise is judged by its last quarter, against the steps before it or else its first ones. */
static bool judge(const report_steps *steps, const curve *all, fit period, step_slowdown *found) {
    size_t length = period.end - period.first;
    size_t quarter = (size_t)larger((int64_t)length / 4, FEWEST_STEPS);
    if (length < FEWEST_STEPS)
        return false;
    size_t usual_end = found->gradual ? (size_t)larger(period.first, quarter / 2) : period.first;
    bool at_the_start = usual_end < FEWEST_STEPS;
    found->recovered = all->count - period.end >= FEWEST_STEPS;
    if (at_the_start && !found->recovered)
        return false;
    stretch usual = at_the_start ? stretch_of(steps, all, period.end, all->count)
                                 : stretch_of(steps, all, 0, usual_end);
    stretch slow =
        stretch_of(steps, all, found->gradual ? period.end - quarter : period.first, period.end);
    if (!is_slower(steps, all, usual, slow))
        return false;
    found->found = !at_the_start;
    found->before_ns = capped_round(exp(usual.logs.median));
    found->after_ns = capped_round(exp(slow.logs.median));
    found->cost_ns = cost_of(steps, all, period, (double)found->before_ns);
    return true;
}

bool find_slow_period(const report_steps *steps, size_t *end, step_slowdown *found) {
    curve all = curve_of(steps);
    bool slower = false;
    if (all.count >= 2 * FEWEST_STEPS) {
        fit plateau = fit_plateau(&all), ramp = fit_ramp(&all);
        *found = (step_slowdown){.gradual = ramp.gain > plateau.gain};
        fit period = found->gradual ? ramp : plateau;
        slower = judge(steps, &all, period, found);
        if (slower) {
            *end = found->recovered ? all.places.items[period.end - 1] + 1 : steps->list.count;
            found->first = steps->list.items[all.places.items[period.first]];
            found->last = steps->list.items[*end - 1];
        }
    }
    LIST_FREE(all.places);
    LIST_FREE(all.logs);
    free(all.smooth);
    return slower;
}
