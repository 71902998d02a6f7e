#include "analysis/kernel_purpose.h"
#include "analysis/statistics.h"
#include "analysis/steps/rhythm.h"
#include "base/clock.h"

#define SHORTEST_STEP (100 * MICROSECOND)
#define LEAST_REGULAR_SHARE 0.7
#define LEAST_COVERAGE 0.35
#define LEAST_TRAINING_COVERAGE 0.1 /* validation may take most of a short run */
#define LEAST_PREDICTED_SHARE 0.6

typedef struct {
    step_anchor anchor;
    LIST(uint32_t) places; /* in the sample */
} occurrences;

typedef struct {
    const launch_sample *sample;
    double *positions; /* how many launches and graph nodes came before each place */
    LIST(occurrences) symbols;
    map by_key;
} search;

static uint64_t pair_key(uint32_t previous, uint32_t own) {
    return (uint64_t)previous << 32 | own;
}

/* Rare symbols of a random sequence are evenly spaced by chance, but its order cannot be told. */
static bool is_predictable(const launch_reader *reader, const launch_sample *sample) {
    uint32_t *before = allocate(reader->symbols.count, sizeof *before); /* when it last came */
    map followers = {0};
    size_t tried = 0, hits = 0;
    LIST_EACH(launch, *sample) {
        uint64_t context = pair_key(before[launch->previous], launch->previous);
        uint64_t expected = map_get(&followers, context);
        tried += expected != 0;
        hits += expected == launch->own;
        if (expected != launch->own)
            map_put(&followers, context, launch->own);
        before[launch->own] = launch->previous;
    }
    free(before);
    map_free(&followers);
    return (double)hits >= LEAST_PREDICTED_SHARE * (double)tried;
}

static void note(search *self, step_anchor anchor, uint32_t place) {
    uint64_t key = pair_key(anchor.previous, anchor.own);
    uint64_t number = map_get(&self->by_key, key);
    if (!number) {
        *LIST_PUSH(self->symbols) = (occurrences){.anchor = anchor};
        map_put(&self->by_key, key, number = self->symbols.count);
    }
    *LIST_PUSH(self->symbols.items[number - 1].places) = place;
}

static void index_sample(search *self, const launch_reader *reader) {
    for (uint32_t place = 0; place < self->sample->count; place++) {
        const sampled_launch *launch = &self->sample->items[place];
        uint32_t any_graph = reader->symbols.items[launch->own].any_graph;
        self->positions[place + 1] = self->positions[place] + launch->nodes;
        note(self, (step_anchor){SYMBOL_OWN, launch->own, 0}, place);
        if (launch->previous)
            note(self, (step_anchor){SYMBOL_PAIR, launch->own, launch->previous}, place);
        if (any_graph)
            note(self, (step_anchor){SYMBOL_ANY_GRAPH, any_graph, 0}, place);
    }
}

static double median_period(const search *self, const occurrences *symbol) {
    size_t count = symbol->places.count - 1;
    const uint32_t *places = symbol->places.items;
    size_t stride = count / 1000 * 2 + 1;
    double_list periods = {0};
    for (size_t i = 0; i < count; i += stride)
        *LIST_PUSH(periods) = self->positions[places[i + 1]] - self->positions[places[i]];
    sort_numbers(periods.items, periods.count);
    double median = periods.count ? periods.items[(periods.count - 1) / 2] : 0;
    LIST_FREE(periods);
    return median;
}

static rhythm rhythm_of(const search *self, const occurrences *symbol) {
    size_t count = symbol->places.count - 1;
    const uint32_t *places = symbol->places.items;
    rhythm found = {symbol->anchor, median_period(self, symbol), .first = places[0]};
    /* A few periods have to agree closely to be no accident. */
    double tolerance = 1 + fmin(0.5, 0.03 + 0.01 * (double)count);
    double covered = found.period; /* for the parts of a period at both ends */
    for (size_t i = 0; i < count; i++) {
        double period = self->positions[places[i + 1]] - self->positions[places[i]];
        if (period > found.period * tolerance || period < found.period / tolerance ||
            self->sample->items[places[i]].layers != self->sample->items[places[i + 1]].layers) {
            found.irregular++;
            continue;
        }
        found.regular++;
        covered += period;
        found.ns += (double)self->sample->items[places[i + 1]].gpu_time -
                    (double)self->sample->items[places[i]].gpu_time;
    }
    found.ns /= (double)found.regular;
    found.coverage = fmin(covered / self->positions[self->sample->count], 1);
    return found;
}

static bool could_be_steps(const rhythm *found) {
    return found->ns >= SHORTEST_STEP &&
           found->coverage >= (found->trains ? LEAST_TRAINING_COVERAGE : LEAST_COVERAGE) &&
           (double)found->regular >=
               LEAST_REGULAR_SHARE * (double)(found->regular + found->irregular);
}

rhythms find_rhythms(const launch_reader *reader, const launch_sample *sample) {
    rhythms all = {0};
    if (!is_predictable(reader, sample))
        return all;
    search self = {sample, .positions = allocate(sample->count + 1, sizeof(double))};
    index_sample(&self, reader);
    LIST_EACH(symbol, self.symbols) {
        if (symbol->places.count >= 3) {
            rhythm found = rhythm_of(&self, symbol);
            found.trains = is_optimizer(
                tape_get_text(reader->pass->dict, reader->symbols.items[symbol->anchor.own].name));
            if (could_be_steps(&found))
                *LIST_PUSH(all) = found;
        }
        LIST_FREE(symbol->places);
    }
    LIST_FREE(self.symbols);
    map_free(&self.by_key);
    free(self.positions);
    return all;
}
