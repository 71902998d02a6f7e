/* A time that wanders or grows with the input, as attention's does, has no two steady levels. */
#include "analysis/kernel_slowdown/level.h"

#include "base/numbers.h"

#define LEAST_GROWTH 0.15
#define MOST_SCATTER 0.05 /* of the points of a level */
#define SEPARATION 6.0    /* of two levels, in their scatter */
#define SEPARATION_OF_FEW 20.0
#define SEPARATION_OF_ONE 10.0 /* in the error of its mean */
#define BEYOND_TREND 4.0

enum { MOST_POINTS = 32, FEW_POINTS = 2, FEWEST_LAUNCHES = 8 };

typedef struct {
    kernel_times points[MOST_POINTS];
    size_t count;
} curve;

static void merge(kernel_times *into, const kernel_times *later) {
    *into = (kernel_times){into->count ? into->first : later->first,
                           later->last,
                           into->count + later->count,
                           into->ns + later->ns,
                           into->logs + later->logs,
                           into->log_squares + later->log_squares};
}

/* A point is some whole stretches, so that it averages the shapes that a kernel serves. */
static curve curve_of(const kernel_history *history, size_t points) {
    curve made = {0};
    size_t stretches = (history->count + points - 1) / points, taken = 0;
    kernel_times point = {0};
    LIST_EACH(stretch, *history) {
        merge(&point, stretch);
        if (++taken < stretches)
            continue;
        made.points[made.count++] = point;
        point = (kernel_times){0};
        taken = 0;
    }
    return made;
}

typedef struct {
    double points, sum, squares; /* of the points' mean logarithms */
    kernel_times all;
} level;

static void add_point(level *own, const kernel_times *point) {
    double value = mean_log(point);
    own->points++;
    own->sum += value;
    own->squares += value * value;
    merge(&own->all, point);
}

static double scatter_of(const level *own) {
    return sqrt(fmax(own->squares - own->sum * own->sum / own->points, 0) / (own->points - 1));
}

/* How many times what it takes the points from `first` to `end` lie above the rest. The point on
 * either side of them may hold both levels, and is left out. */
static double clarity_of(const curve *all, size_t first, size_t end, level_rise *rise) {
    level usual = {0}, slow = {0};
    for (size_t i = 0; i < all->count; i++)
        if (i >= first && i < end)
            add_point(&slow, &all->points[i]);
        else if (i < FEW_POINTS || (i + 1 != first && i != end))
            add_point(&usual, &all->points[i]);
    double growth = slow.sum / slow.points - usual.sum / usual.points;
    double scatter = fmax(fmax(scatter_of(&usual), scatter_of(&slow)), 1e-3);
    const kernel_times *edge = &all->points[first - 1];
    bool edge_is_slow = mean_log(edge) > usual.sum / usual.points + growth / 2;
    const kernel_times *onset = edge + !edge_is_slow;
    *rise =
        (level_rise){onset[-1].last + (onset->first - onset[-1].last) / 2,
                     end < all->count ? slow.all.last : INT64_MAX,
                     usual.all.ns / (double)usual.all.count, slow.all.ns / (double)slow.all.count};
    if (growth < log1p(LEAST_GROWTH) || scatter > MOST_SCATTER ||
        rise->after_ns <= rise->before_ns ||
        smaller(usual.all.count, slow.all.count) < FEWEST_LAUNCHES)
        return 0;
    return growth / scatter /
           (fmin(usual.points, slow.points) > FEW_POINTS ? SEPARATION : SEPARATION_OF_FEW);
}

static bool has_range(const curve *all) {
    double low = INFINITY, high = -INFINITY;
    for (const kernel_times *point = all->points; point < all->points + all->count; point++) {
        low = fmin(low, mean_log(point));
        high = fmax(high, mean_log(point));
    }
    return high - low >= log1p(LEAST_GROWTH);
}

static bool find_in(const curve *all, level_rise *found) {
    double best = 1;
    for (size_t first = FEW_POINTS; first < all->count; first++) {
        for (size_t end = first + FEW_POINTS; end <= all->count; end++) {
            level_rise rise;
            /* To have ended, it needs a usual point after the one that is left out. */
            double clarity = end + 1 == all->count ? 0 : clarity_of(all, first, end, &rise);
            if (clarity > best) {
                best = clarity;
                *found = rise;
            }
        }
    }
    return best > 1;
}

/* The finest curve dates it best; a coarser one has less noise. */
bool find_level_rise(const kernel_history *history, level_rise *found) {
    for (size_t points = MOST_POINTS; points >= MOST_POINTS / 4; points /= 2) {
        curve all = curve_of(history, points);
        if (!has_range(&all))
            return false;
        if (find_in(&all, found))
            return true;
    }
    return false;
}

static double launch_scatter(const kernel_times *times) {
    double squares = times->log_squares - times->logs * mean_log(times);
    return sqrt(fmax(squares, 0) / (double)(times->count - 1));
}

static double middle_of(const kernel_times *times) {
    return ((double)times->first + (double)times->last) / 2;
}

/* `count` stretches from `first` on are the steady level, which `lone` precedes or follows. */
static bool stands_alone(const kernel_times *lone, const kernel_times *first, size_t count,
                         level_rise *rise) {
    level steady = {0};
    for (size_t i = 0; i < count; i++)
        add_point(&steady, &first[i]);
    if (lone->count < FEW_POINTS || steady.all.count < FEWEST_LAUNCHES)
        return false;
    const kernel_times *last = first + count - 1;
    const kernel_times *before = lone < first ? lone : &steady.all;
    const kernel_times *after = lone < first ? &steady.all : lone;
    *rise = (level_rise){before->last + (after->first - before->last) / 2, INT64_MAX,
                         before->ns / (double)before->count, after->ns / (double)after->count};
    double growth = mean_log(after) - mean_log(before);
    double error = launch_scatter(lone) / sqrt((double)lone->count);
    double slope = (mean_log(last) - mean_log(first)) / (middle_of(last) - middle_of(first));
    double trend = slope * (middle_of(after) - middle_of(before));
    return growth >= log1p(LEAST_GROWTH) && rise->after_ns > rise->before_ns &&
           growth > SEPARATION_OF_FEW * scatter_of(&steady) && growth > SEPARATION_OF_ONE * error &&
           growth > BEYOND_TREND * trend;
}

/* The stretch next to the lone one may hold both levels. */
bool find_lone_rise(const kernel_history *history, level_rise *found) {
    const kernel_times *all = history->items;
    for (size_t skipped = 0; skipped < 2 && history->count > FEW_POINTS + skipped; skipped++) {
        size_t others = history->count - 1 - skipped;
        if (stands_alone(all + history->count - 1, all, others, found) ||
            stands_alone(all, all + 1 + skipped, others, found))
            return true;
    }
    return false;
}
