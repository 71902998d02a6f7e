/* Tells work with a wrong start from a GPU whose clock is off or drifts. Each piece of work allows
 * a range of corrections to that clock. A true correction also suits the work launched around it.
 */
#include "base/hash.h"
#include "base/numbers.h"
#include "import/chrome/bounds.h"
#include <sys/param.h>

#define UNBOUNDED (INT64_MAX / 2)

typedef struct {
    int64_t least, most;
} correction;

typedef struct {
    trace_item *work;
    correction allowed;
    bool shifted;
} witness;

typedef struct {
    correction allowed;
    int64_t time;
} gpu_clock;

static int by_launch(const void *one, const void *other) {
    const trace_item *left = ((const witness *)one)->work, *right = ((const witness *)other)->work;
    return left->value != right->value ? COMPARE(left->value, right->value) : COMPARE(left, right);
}

static int64_t bounded(int64_t value) {
    return MAX(-UNBOUNDED, MIN(value, UNBOUNDED));
}

static bool is_early(const witness *self) {
    return self->allowed.least > SKEW;
}

static bool is_late(const witness *self) {
    return self->allowed.most < -SKEW;
}

/* Two on one stream share a clock, so no correction changes their order. */
static bool is_out_of_order(const witness *self, const witness *neighbour) {
    if (!neighbour || neighbour->work->value == self->work->value || is_early(neighbour) ||
        is_late(neighbour))
        return false;
    return neighbour < self ? is_early(self) && neighbour->work->start - self->work->start > SKEW
                            : is_late(self) && self->work->start - neighbour->work->start > SKEW;
}

/* False if the witness is out of its bounds, and the clock cannot have moved that far. */
static bool follow(gpu_clock *clock, const witness *next, int64_t time) {
    int64_t drift = llabs(time - clock->time) / DRIFT;
    correction known = {bounded(clock->allowed.least - drift),
                        bounded(clock->allowed.most + drift)};
    correction own = next->allowed;
    if ((is_early(next) && own.least - known.most > SKEW) ||
        (is_late(next) && known.least - own.most > SKEW))
        return false;
    correction both = {MAX(known.least, own.least), MIN(known.most, own.most)};
    *clock = (gpu_clock){both.least <= both.most ? both : own, time};
    return true;
}

static void sweep(const chrome_trace *trace, witness *all, size_t count, bool backwards) {
    gpu_clock *clocks = allocate(trace->queues.count, sizeof *clocks);
    size_t *latest = allocate(trace->queues.count, sizeof *latest); /* places in `all`, plus 1 */
    map clock_by_device = {0};
    for (size_t i = 0; i < count; i++) {
        size_t place = backwards ? count - 1 - i : i;
        witness *next = &all[place];
        if (next->shifted)
            continue;
        uint32_t lane = next->work->lane;
        const trace_queue *queue = &trace->queues.items[lane];
        uint64_t device = HASH_OF((uint64_t)queue->device, trace->lanes.items[queue->lane].process);
        int64_t time = call_item(trace, launch_of(trace, next->work))->start;
        if (!map_get(&clock_by_device, device)) {
            map_put(&clock_by_device, device, lane + 1);
            clocks[lane] = (gpu_clock){{-UNBOUNDED, UNBOUNDED}, time};
        }
        const witness *neighbour =
            latest[lane] && !queue->unordered ? &all[latest[lane] - 1] : NULL;
        next->shifted = is_out_of_order(next, neighbour) ||
                        !follow(&clocks[map_get(&clock_by_device, device) - 1], next, time);
        latest[lane] = next->shifted ? latest[lane] : place + 1;
    }
    map_free(&clock_by_device);
    free(latest);
    free(clocks);
}

static bool take_witness(const work_bounds *self, trace_item *item, witness *taken) {
    if (item->role != ROLE_WORK || !has_length(self->trace, launch_of(self->trace, item)))
        return false;
    int64_t launched = call_item(self->trace, launch_of(self->trace, item))->start;
    *taken = (witness){item, .allowed = {bounded(launched - item->start),
                                         bounded(bounds_deadline(self, item) - item->end)}};
    return true;
}

void bounds_find_shifted(const work_bounds *self, item_refs *shifted) {
    witness each;
    bool has_suspect = false;
    LIST_EACH(item, self->trace->items)
        has_suspect |= take_witness(self, item, &each) && (is_early(&each) || is_late(&each));
    if (!has_suspect)
        return;
    LIST(witness) all = {0};
    LIST_EACH(item, self->trace->items)
        if (take_witness(self, item, &each))
            *LIST_PUSH(all) = each;
    LIST_SORT(all, by_launch);
    sweep(self->trace, all.items, all.count, false);
    sweep(self->trace, all.items, all.count, true);
    LIST_EACH(one, all)
        if (one->shifted)
            *LIST_PUSH(*shifted) = one->work;
    LIST_FREE(all);
}
