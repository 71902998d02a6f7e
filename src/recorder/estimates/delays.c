#include "recorder/estimates/delays.h"

#include "base/clock.h"
#include "base/numbers.h"

enum {
    USUAL_WAKE = 4000,
    WAKES_AVERAGED = 16,
    FEWEST_HOLDS = 4,
    LEAST_GAP_ON_H100 = 900,
    LONGEST_QUEUE_GAP = 20000,
    FEWEST_GAPS = 100,
    HOLD_VARIATION = 8, /* how much worse the contention may be than in the window */
};
#define TIMINGS_ARRIVED (200 * MILLISECOND)
#define REMEMBERED_NS (2.0 * SECOND)
#define SHARED_FROM 0.25 /* of the work's time */

void delays_add_wait(delay_model *delays, gpu_op op, int64_t began, int64_t returned) {
    if (delays->wait_count < OPEN_WAITS && op <= OP_SYNC_EVENT && delays->last_end <= returned)
        delays->waits[delays->wait_count++] =
            (struct traced_wait){began, returned, larger(began, delays->last_end), op};
}

static void fade(delay_model *delays, double kept) {
    delays->work_ns *= kept;
    delays->held_ns *= kept;
    delays->holds *= kept;
    delays->longest_hold *= kept;
}

void delays_begin_window(delay_model *delays) {
    fade(delays, 0.25);
}

void delays_add_work(delay_model *delays, int64_t launched, int64_t handed_over,
                     const work_record *work) {
    for (struct traced_wait *wait = delays->waits; wait < delays->waits + delays->wait_count;
         wait++)
        if (launched <= wait->returned && work->start <= wait->returned)
            wait->free_from = larger(wait->free_from, smaller(work->end, wait->returned));
    int64_t held = work->start - larger(handed_over, delays->last_end);
    if (held >= SHORTEST_HOLD) {
        delays->held_ns += (double)held;
        delays->holds++;
        delays->longest_hold = fmax(delays->longest_hold, (double)held);
    }
    delays->work_ns += (double)(work->end - work->start);
    delays->last_end = larger(delays->last_end, work->end);
    if (delays->work_ns + delays->held_ns > REMEMBERED_NS)
        fade(delays, 0.5);
}

void delays_add_queue_gap(delay_model *delays, int64_t gap) {
    delays->gaps++;
    delays->gaps_ns += (double)smaller(gap, LONGEST_QUEUE_GAP);
}

int64_t least_queue_gap(const delay_model *delays) {
    return delays->gaps < FEWEST_GAPS
               ? LEAST_GAP_ON_H100
               : smaller((int64_t)(delays->gaps_ns / delays->gaps), LEAST_GAP_ON_H100);
}

/* A thread that has lost its core moves the mean only a little. */
static void learn_wake(struct wake_latency *wake, int64_t latency) {
    double usual = wake->count ? wake->mean : 16 * USUAL_WAKE;
    wake->count += wake->count < WAKES_AVERAGED;
    wake->mean += (fmin((double)latency, 2 * usual + USUAL_WAKE) - wake->mean) / wake->count;
}

void delays_settle(delay_model *delays, int64_t now) {
    size_t kept = 0;
    for (size_t i = 0; i < delays->wait_count; i++) {
        struct traced_wait wait = delays->waits[i];
        if (now - wait.returned < TIMINGS_ARRIVED)
            delays->waits[kept++] = wait;
        else
            learn_wake(&delays->wakes[wait.op], wait.returned - wait.free_from);
    }
    delays->wait_count = kept;
}

int64_t wake_latency(const delay_model *delays, gpu_op op) {
    return op <= OP_SYNC_EVENT && delays->wakes[op].count ? (int64_t)delays->wakes[op].mean
                                                          : USUAL_WAKE;
}

double hold_room(const delay_model *delays, double work_ns) {
    if (delays->holds < FEWEST_HOLDS || delays->held_ns < SHARED_FROM * delays->work_ns)
        return 0;
    return HOLD_VARIATION *
           (delays->longest_hold + work_ns * delays->held_ns / fmax(delays->work_ns, 1));
}
