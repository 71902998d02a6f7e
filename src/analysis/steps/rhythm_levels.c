/* A job repeats at several levels: layers, batches whose gradients add up, steps, evaluations. */
#include "analysis/kernel_purpose.h"
#include "analysis/steps/rhythm.h"

#define SAME_LEVEL 1.3 /* the ratio of two periods */

enum {
    SMALLEST_LAYER = 6,
    LARGEST_LAYER = 150,
    LARGEST_BACKWARD_LAYER = 400,
    MOST_LAYERS = 200,
    MOST_BATCHES = 512
};

typedef struct {
    const rhythm *best;
    double coverage;
    int symbols; /* own ones: it has so many things that come once in its period */
    bool optimizes, involves_host, attends;
} level;

/* A kernel of its own is the easiest to find again, and the earliest one begins the step. */
static bool is_better_anchor(const launch_reader *reader, const rhythm *one, const rhythm *other) {
    const launch_symbol *symbols = reader->symbols.items;
    int order = COMPARE(one->regular - one->irregular, other->regular - other->irregular);
    if (!order)
        order = COMPARE(other->anchor.kind, one->anchor.kind);
    if (!order)
        order = COMPARE(symbols[other->anchor.own].kind == TAPE_SYNC,
                        symbols[one->anchor.own].kind == TAPE_SYNC);
    return order ? order > 0 : one->first < other->first;
}

static int64_t periods_of(const rhythm *found) {
    return found->regular + found->irregular;
}

/* In training, what comes more often than the optimizer also comes in validation. */
static const rhythm *best_anchor(const launch_reader *reader, const rhythm *first,
                                 const rhythm *end) {
    int64_t updates = 0;
    for (const rhythm *each = first; each < end; each++)
        updates = larger(updates, each->trains ? periods_of(each) : 0);
    const rhythm *best = NULL;
    for (const rhythm *each = first; each < end; each++)
        if ((!updates || periods_of(each) <= updates + 1 + updates / 20) &&
            (!best || is_better_anchor(reader, each, best)))
            best = each;
    return best ? best : first;
}

static level take_level(const launch_reader *reader, const rhythm **next, const rhythm *end) {
    const rhythm *first = *next;
    level found = {0};
    for (; *next < end && (*next)->period <= first->period * SAME_LEVEL; ++*next) {
        found.coverage = fmax(found.coverage, (*next)->coverage);
        found.symbols += (*next)->anchor.kind == SYMBOL_OWN;
        found.optimizes |= (*next)->trains;
        const launch_symbol *symbol = &reader->symbols.items[(*next)->anchor.own];
        found.involves_host |= symbol->involves_host;
        found.attends |= (*next)->anchor.kind == SYMBOL_OWN && !symbol->in_graph &&
                         is_attention(tape_get_text(reader->pass->dict, symbol->name));
    }
    found.best = best_anchor(reader, first, *next);
    return found;
}

static bool is_lone_kernel(const level *inner) {
    return inner->best->period <= 1 && !inner->involves_host;
}

static bool is_part_of(const level *inner, const level *outer) {
    double period = inner->best->period;
    double parts = outer->best->period / period;
    /* A level may cover more only because it goes on through validation. */
    if (outer->optimizes && !inner->optimizes)
        return parts <= MOST_BATCHES;
    if (parts < 4.5 && outer->symbols >= 4 * inner->symbols + 4)
        return true;
    if (outer->coverage < inner->coverage - 0.25)
        return false;
    if (parts < 4.5 && (outer->symbols > inner->symbols || outer->coverage > inner->coverage + 0.1))
        return true;
    if (inner->optimizes)
        return false;
    if (is_lone_kernel(inner))
        return true;
    if (inner->involves_host || parts > MOST_LAYERS)
        return false;
    if (outer->coverage > inner->coverage + 0.2)
        return period <= LARGEST_BACKWARD_LAYER;
    return period <= LARGEST_LAYER && outer->symbols >= 2;
}

/* Attention comes once in it among other kernels, as often as a model may have layers. */
static bool is_transformer_layer(const level *found) {
    return found->attends && found->best->period >= SMALLEST_LAYER &&
           periods_of(found->best) <= MOST_LAYERS;
}

/* In a single step, the layers repeat: those of a transformer, or of the backward pass. */
static bool is_convincing(const level *steps) {
    return (steps->coverage >= 0.7 && !is_transformer_layer(steps)) || steps->optimizes ||
           steps->involves_host || steps->best->period > LARGEST_BACKWARD_LAYER;
}

static int by_period(const void *left, const void *right) {
    const rhythm *one = left;
    const rhythm *other = right;
    int order =
        COMPARE(one->anchor.kind == SYMBOL_ANY_GRAPH, other->anchor.kind == SYMBOL_ANY_GRAPH);
    return order ? order : COMPARE(one->period, other->period);
}

bool choose_rhythm(const launch_reader *reader, rhythms *all, rhythm *chosen) {
    if (!all->count)
        return false;
    LIST_SORT(*all, by_period);
    const rhythm *next = all->items;
    const rhythm *end = next + all->count;
    while (end - 1 > next && end[-1].anchor.kind == SYMBOL_ANY_GRAPH) /* the last resort */
        end--;
    level steps = take_level(reader, &next, end);
    while (next < end) {
        level outer = take_level(reader, &next, end);
        if (is_part_of(&steps, &outer) || (!is_convincing(&steps) && is_convincing(&outer)))
            steps = outer;
    }
    *chosen = *steps.best;
    chosen->trains = steps.optimizes;
    return is_convincing(&steps);
}
