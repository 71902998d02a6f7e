/* Validation runs the forward pass alone. So the kernels of that pass come more often than training
 * explains, all by the same number of batches, and something comes as often that training lacks. */
#include "analysis/statistics.h"
#include "analysis/steps/rhythm.h"

#define LONG_PERIOD 1.2
#define LEAST_FORWARD_SHARE 0.1 /* of the launches of a step */

enum { FEWEST_BATCHES = 3 };

typedef struct {
    step_anchor anchor;
    int64_t in_steps, all;
    int64_t early; /* before training began, as in start-up */
} symbol_count;

typedef struct {
    LIST(symbol_count) symbols; /* by their first launch */
    map by_anchor;
    int64_t steps, plain_steps; /* all; and those that hold nothing else */
} census;

static void count_symbol(census *self, step_anchor anchor, bool in_step) {
    uint64_t key = (uint64_t)anchor.previous << 32 | anchor.own;
    uint64_t place = map_get(&self->by_anchor, key);
    if (!place) {
        *LIST_PUSH(self->symbols) = (symbol_count){.anchor = anchor};
        map_put(&self->by_anchor, key, place = self->symbols.count);
    }
    self->symbols.items[place - 1].all++;
    self->symbols.items[place - 1].in_steps += in_step;
    self->symbols.items[place - 1].early += !self->plain_steps;
}

static void count_period(census *self, const sampled_launch *first, const sampled_launch *end,
                         bool is_plain) {
    self->plain_steps += is_plain;
    for (const sampled_launch *launch = first; launch < end; launch++) {
        count_symbol(self, (step_anchor){SYMBOL_OWN, launch->own, 0}, is_plain);
        if (launch->previous)
            count_symbol(self, (step_anchor){SYMBOL_PAIR, launch->own, launch->previous}, is_plain);
    }
}

static census take_census(const launch_reader *reader, const launch_sample *sample,
                          const rhythm *steps) {
    census self = {0};
    const sampled_launch *first = sample->items;
    double nodes = 0;
    LIST_EACH(launch, *sample) {
        if (is_anchor(reader, steps->anchor,
                      (seen_launch){launch->own, .previous = launch->previous})) {
            count_period(&self, first, launch, self.steps && nodes <= LONG_PERIOD * steps->period);
            self.steps++;
            first = launch;
            nodes = 0;
        }
        nodes += launch->nodes;
    }
    count_period(&self, first, sample->items + sample->count, false);
    return self;
}

static double times_a_step(const census *self, const symbol_count *symbol) {
    return round((double)symbol->in_steps / (double)self->plain_steps);
}

/* How many more steps than there are it would take to explain it; 0 if that does not apply. */
static double surplus_of(const census *self, const symbol_count *symbol) {
    double times = symbol->anchor.kind == SYMBOL_OWN ? times_a_step(self, symbol) : 0;
    double surplus = (double)symbol->all - times * (double)self->steps;
    return times > 0 && surplus >= FEWEST_BATCHES ? surplus / times : 0;
}

/* The rarest kernels of the forward pass come once in a batch. A step may have several batches. */
static double count_batches(const census *self) {
    double_list surpluses = {0};
    double launches = 0, forward = 0, batches_a_step = INFINITY;
    LIST_EACH(symbol, self->symbols)
        if (surplus_of(self, symbol) > 0)
            *LIST_PUSH(surpluses) = surplus_of(self, symbol);
    double surplus =
        surpluses.count ? quartiles_of(surpluses.items, surpluses.count).median : INFINITY;
    LIST_FREE(surpluses);
    LIST_EACH(symbol, self->symbols) {
        launches += symbol->anchor.kind == SYMBOL_OWN ? times_a_step(self, symbol) : 0;
        if (fabs(surplus_of(self, symbol) / surplus - 1) <= 0.2) {
            forward += times_a_step(self, symbol);
            batches_a_step = fmin(batches_a_step, times_a_step(self, symbol));
        }
    }
    return forward > 0 && forward >= LEAST_FORWARD_SHARE * launches ? surplus * batches_a_step : 0;
}

step_anchor find_evaluation(const launch_reader *reader, const launch_sample *sample,
                            const rhythm *steps) {
    census self = take_census(reader, sample, steps);
    double batches = self.plain_steps ? count_batches(&self) : 0, least_error = batches / 3;
    step_anchor best = {0};
    LIST_EACH(symbol, self.symbols) {
        double error =
            fabs((double)symbol->all - batches) + (symbol->anchor.kind == SYMBOL_PAIR ? 0.1 : 0);
        if (!symbol->in_steps && symbol->all - symbol->early >= FEWEST_BATCHES &&
            error < least_error) {
            best = symbol->anchor;
            least_error = error;
        }
    }
    LIST_FREE(self.symbols);
    map_free(&self.by_anchor);
    return best;
}
