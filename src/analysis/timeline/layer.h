/* The strips of all rows over one period, in bounded memory. The fullest strips are coarsened
 * first, so a sparse row keeps every event however dense its neighbours are. */
#pragma once
#include "analysis/timeline/strip.h"

typedef struct {
    int64_t from, to;
    LIST(strip) strips; /* by row */
    size_t pieces, most_pieces;
    size_t most_in_strip;
} layer;

layer layer_make(int64_t from, int64_t to, size_t most_pieces);
layer layer_copy(const layer *all);
void layer_free(layer *all);

void layer_add_strips(layer *all, uint32_t row);
void layer_make_room(layer *all, strip *grown);

static inline strip *layer_strip(layer *all, uint32_t row) {
    if (RARELY(row >= all->strips.count))
        layer_add_strips(all, row);
    return &all->strips.items[row];
}

__attribute__((always_inline)) static inline void layer_add(layer *all, strip *row,
                                                            const piece *more) {
    if (strip_add(row, more) &&
        RARELY(++all->pieces > all->most_pieces || row->pieces.count > all->most_in_strip))
        layer_make_room(all, row);
}
