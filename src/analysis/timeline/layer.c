#include "analysis/timeline/layer.h"

enum { FEWEST_IN_STRIP = 16 };

layer layer_make(int64_t from, int64_t to, size_t most_pieces) {
    return (layer){from, to, .most_pieces = most_pieces, .most_in_strip = most_pieces};
}

layer layer_copy(const layer *all) {
    layer copy = *all;
    LIST_COPY(copy.strips, all->strips);
    for (size_t i = 0; i < copy.strips.count; i++) {
        LIST_COPY(copy.strips.items[i].pieces, all->strips.items[i].pieces);
        LIST_COPY(copy.strips.items[i].reach, all->strips.items[i].reach);
    }
    return copy;
}

void layer_free(layer *all) {
    LIST_EACH(row, all->strips)
        strip_free(row);
    LIST_FREE(all->strips);
}

void layer_add_strips(layer *all, uint32_t row) {
    while (all->strips.count <= row)
        *LIST_PUSH(all->strips) = (strip){0};
}

static size_t pieces_if_cut(const layer *all, size_t most_in_strip) {
    size_t pieces = 0;
    LIST_EACH(row, all->strips)
        pieces += (size_t)smaller((int64_t)row->pieces.count, (int64_t)most_in_strip);
    return pieces;
}

static void shrink(strip *row, size_t most) {
    strip_coarsen(row, most);
    row->pieces.capacity = 0;
    LIST_RESERVE(row->pieces, row->pieces.count);
}

static void share_out(layer *all) {
    while (all->most_in_strip > FEWEST_IN_STRIP &&
           pieces_if_cut(all, all->most_in_strip) > all->most_pieces / 8 * 7)
        all->most_in_strip -= all->most_in_strip / 8;
    LIST_EACH(row, all->strips)
        if (row->pieces.count > all->most_in_strip)
            shrink(row, all->most_in_strip / 4 * 3);
    all->pieces = pieces_if_cut(all, SIZE_MAX / 2);
    /* With so many rows that their floor fills the layer, it grows with the rows. */
    if (all->pieces > all->most_pieces / 16 * 15)
        all->most_pieces += all->most_pieces / 4;
}

void layer_make_room(layer *all, strip *grown) {
    if (all->pieces > all->most_pieces) {
        share_out(all);
        return;
    }
    all->pieces -= grown->pieces.count;
    strip_coarsen(grown, all->most_in_strip / 4 * 3);
    all->pieces += grown->pieces.count;
}
