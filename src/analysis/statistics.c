#include "analysis/statistics.h"

#include "base/clock.h"
#include "base/numbers.h"

static int by_value(const void *left, const void *right) {
    return COMPARE(*(const double *)left, *(const double *)right);
}

void sort_numbers(double *values, size_t count) {
    if (count)
        qsort(values, count, sizeof *values, by_value);
}

static double quantile_of(const double *sorted, size_t count, double share) {
    double place = share * (double)(count - 1);
    size_t below = (size_t)place;
    if (below + 1 >= count)
        return sorted[count - 1];
    return sorted[below] + (place - (double)below) * (sorted[below + 1] - sorted[below]);
}

double trimmed_mean_of(const double *sorted, size_t count, size_t trimmed_at_each_end) {
    double sum = 0;
    for (size_t i = trimmed_at_each_end; i < count - trimmed_at_each_end; i++)
        sum += sorted[i];
    return sum / (double)(count - 2 * trimmed_at_each_end);
}

quartiles quartiles_of(const double *values, size_t count) {
    double *sorted = memcpy(allocate(count, sizeof *sorted), values, count * sizeof *sorted);
    sort_numbers(sorted, count);
    quartiles result = {quantile_of(sorted, count, 0.25), quantile_of(sorted, count, 0.5),
                        quantile_of(sorted, count, 0.75)};
    free(sorted);
    return result;
}

/* Fitted to a CPU-bound model on a shared machine. Its steps scatter by 3 to 4%; long runs of it
 * differ by up to 5%, and the two halves of eager.tape, 0.18 s each, by 30%. */
double host_drift(double scatter, double ns) {
    return scatter * (0.4 + 0.6 * SECOND / fmax(ns, 50 * MILLISECOND));
}
