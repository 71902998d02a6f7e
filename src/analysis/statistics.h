/* Statistics that outliers do not move. */
#pragma once
#include "base/memory.h"

typedef LIST(double) double_list;

void sort_numbers(double *values, size_t count);

/* Of sorted values, of which there is at least one. */
double trimmed_mean_of(const double *sorted, size_t count, size_t trimmed_at_each_end);

typedef struct {
    double low, median, high; /* the quartiles */
} quartiles;

quartiles quartiles_of(const double *values, size_t count);

/* The standard deviation that a normal distribution with these quartiles has. */
static inline double deviation_of(quartiles spread) {
    return (spread.high - spread.low) / 1.349;
}

/* By what share the host's speed differs by chance between two periods that last `ns`, if its steps
 * scatter by the share `scatter`. One standard deviation. */
double host_drift(double scatter, double ns);

/* More scatter than this may come from the job's input, which says nothing of the host. */
#define USUAL_HOST_SCATTER 0.05
