/* A run's time for something, and how far that can be trusted. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

enum { MOST_BLOCKS = 32, FEWEST_BLOCKS = 3 };

typedef struct {
    double ns;      /* NaN: the run has none */
    double error;   /* standard error, from how the run's blocks differ; NaN: they are too few */
    double freedom; /* its degrees */
    double scatter; /* standard deviation of the blocks */
    double drift;   /* standard deviation between runs, which one run cannot show */
} estimate;

/* From the means of consecutive blocks of steps or calls. They leave `drift` 0. */
estimate estimate_from(const double *blocks, size_t count);
estimate estimate_from_all(const double *blocks, size_t count); /* outliers count in full */

/* Of something that is independent of the rest. */
void estimate_add_error(estimate *time, double error, double freedom);

/* How many standard deviations a normal variable exceeds, either way, with this chance. */
double deviations_for(double chance);

/* Half of the interval around the difference, in nanoseconds; NaN if it is not known. */
double margin_between(const estimate *one, const estimate *other, double deviations);
