/* Stalls at random moments make a run's time uncertain by the root of their squares. Those that
 * come regularly do so by only about one of them, however large they are. */
#include "analysis/diff/stalls.h"

#include "analysis/steps/parts.h"

/* Between runs, as shares of what they add. */
#define DRIFT_OF_RANDOM_STALLS 0.25
#define DRIFT_OF_REGULAR_STALLS 0.05

typedef struct {
    double ns, steps_since_last;
} stall;

typedef struct {
    double count, ns, squares;
    double irregularity; /* the squares of how far each is from the mean rate since the last */
    double slowdown_ns;
} stall_sums;

static stall_sums sums_of(const measured_run *run) {
    const report_steps *steps = &run->report->steps;
    double usual_ns = run->usual.all_ns / run->usual.all_steps, since = 0;
    LIST(stall) stalls = {0};
    stall_sums sums = {0};
    for (size_t i = 0; i < steps->list.count; i++) {
        const job_step *step = &steps->list.items[i];
        if (run->whole.block_of[i] == NO_BLOCK)
            continue;
        double excess = (compared_ns(&run->whole, step) - usual_ns) * step->weight;
        since += step->weight;
        if (step->slow) {
            *LIST_PUSH(stalls) = (stall){excess, since};
            sums.ns += excess;
            since = 0;
        } else if (in_slowdown(steps, step)) {
            sums.slowdown_ns += excess;
        }
    }
    if (stalls.count) /* so that a single burst of them is not taken for regular */
        stalls.items->steps_since_last += since;
    LIST_EACH(next, stalls) {
        sums.squares += next->ns * next->ns;
        sums.irregularity +=
            pow(next->ns - sums.ns * next->steps_since_last / run->whole.all_steps, 2);
    }
    sums.count = (double)stalls.count;
    LIST_FREE(stalls);
    return sums;
}

static double drift_ns(const stall_sums *sums) {
    double randomness = sums->count >= FEWEST_BLOCKS ? sqrt(sums->irregularity / sums->squares) : 1;
    double share = fmax(DRIFT_OF_RANDOM_STALLS * fmin(randomness, 1), DRIFT_OF_REGULAR_STALLS);
    return share * fabs(sums->ns) + DRIFT_OF_RANDOM_STALLS * fabs(sums->slowdown_ns);
}

/* If the runs are alike, each could have had the other's stalls: a short one may have missed them.
 */
void noise_of_stalls(const measured_run runs[RUNS], stall_noise noise[RUNS]) {
    double steps = 0, variance = 0, drift = 0, count = 0;
    for (int run = 0; run < RUNS; run++) {
        stall_sums sums = sums_of(&runs[run]);
        steps += runs[run].whole.all_steps;
        variance += sums.count ? sums.irregularity + sums.squares / sums.count : 0;
        drift += drift_ns(&sums);
        count += sums.count;
    }
    for (int run = 0; run < RUNS; run++)
        noise[run] = (stall_noise){sqrt(variance / steps / runs[run].whole.all_steps),
                                   fmax(count - 1, 2) / RUNS, drift / steps};
}
