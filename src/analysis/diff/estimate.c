#include "analysis/diff/estimate.h"

#include "analysis/statistics.h"
#include <math.h>
#include <string.h>

enum { FEWEST_FOR_CORRELATION = 8 };

/* Blocks that follow their neighbours say less than independent ones. */
static double independent_share(const double *deviations, size_t count, double squares) {
    double products = 0;
    for (size_t i = 1; i < count; i++)
        products += deviations[i] * deviations[i - 1];
    if (count < FEWEST_FOR_CORRELATION || squares <= 0)
        return 1;
    double correlation = fmin(fmax(products / squares, 0), 0.7);
    return (1 - correlation) / (1 + correlation);
}

/* A trimmed mean, with the error that follows from the winsorized variance. */
static estimate trimmed_estimate(const double *blocks, size_t count, size_t trimmed) {
    if (!count)
        return (estimate){NAN, NAN, .scatter = 0};
    double sorted[MOST_BLOCKS], clamped[MOST_BLOCKS];
    memcpy(sorted, blocks, count * sizeof *blocks);
    sort_numbers(sorted, count);
    estimate result = {trimmed_mean_of(sorted, count, trimmed), .error = NAN};
    if (count < FEWEST_BLOCKS)
        return result;
    double mean = 0, squares = 0, kept = (double)(count - 2 * trimmed);
    for (size_t i = 0; i < count; i++) {
        clamped[i] = fmin(fmax(blocks[i], sorted[trimmed]), sorted[count - 1 - trimmed]);
        mean += clamped[i] / (double)count;
    }
    for (size_t i = 0; i < count; i++) {
        clamped[i] -= mean;
        squares += clamped[i] * clamped[i];
    }
    double share = independent_share(clamped, count, squares);
    result.scatter = sqrt(squares / (kept - 1));
    result.error = result.scatter / sqrt(kept * share);
    result.freedom = fmax((kept - 1) * sqrt(share), 2);
    return result;
}

estimate estimate_from(const double *blocks, size_t count) {
    return trimmed_estimate(blocks, count, (count + 2) / 7);
}

estimate estimate_from_all(const double *blocks, size_t count) {
    return trimmed_estimate(blocks, count, 0);
}

/* The degrees of freedom are Welch's. */
void estimate_add_error(estimate *time, double error, double freedom) {
    double both = hypot(time->error, error);
    time->freedom =
        both > 0 ? 1 / (pow(time->error / both, 4) / time->freedom + pow(error / both, 4) / freedom)
                 : MOST_BLOCKS;
    time->error = both;
}

double deviations_for(double chance) {
    double low = 0, high = 10;
    while (high - low > 1e-4)
        *(erfc((low + high) / 2 / M_SQRT2) > chance ? &low : &high) = (low + high) / 2;
    return high;
}

/* Student's t, approximated from above. Its tail for three or four blocks would hide any change,
 * and is cut off: the allowance for drift then stands in for an error that came out too small. */
static double student(double deviations, double freedom) {
    return fmin(sqrt(freedom * expm1(deviations * deviations / (freedom - 0.5))), 3 * deviations);
}

double margin_between(const estimate *one, const estimate *other, double deviations) {
    estimate both = *one;
    estimate_add_error(&both, other->error, other->freedom);
    return hypot(student(deviations, both.freedom) * both.error,
                 deviations * hypot(one->drift, other->drift));
}
