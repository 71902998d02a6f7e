#include "tape/summary/busy.h"

#include "base/numbers.h"
#include <sys/param.h>

enum { FEWEST_EXACT_PIECES = 4096 };

static size_t pieces_to_keep_exact(const busy_time *device) {
    const busy_pieces *known = &device->pieces;
    if (!device->exact_ns || !known->count)
        return device->exact_pieces;
    int64_t since = known->items[known->count - 1].end - device->exact_ns;
    size_t recent = known->count - busy_first_ending_after(known, since);
    return MIN(MAX(recent, FEWEST_EXACT_PIECES), device->exact_pieces);
}

void busy_settle(busy_time *device) {
    if (device->waiting)
        busy_unite_lanes(device);
    size_t exact = pieces_to_keep_exact(device), limit = 2 * (exact + device->cuts.count);
    if (device->pieces.count >= limit)
        busy_coarsen(device, exact, exact / 16);
    LIST_RESERVE(device->pieces, device->pieces.count + 1);
    device->room = MIN(limit, device->pieces.capacity);
}

/* Work that is only a little late goes straight among the newest pieces, if they are solid. */
static bool add_nearby(busy_time *device, busy_piece piece) {
    busy_piece *first = device->pieces.items;
    busy_piece *end = first + device->pieces.count;
    busy_piece *from = end;
    busy_piece *to = end;
    for (; from > first && from[-1].end >= piece.start; from--) {
        if (end - from == BUSY_NEARBY || !busy_is_solid(&from[-1]))
            return false;
        to -= from[-1].start > piece.end;
    }
    if (from < to) {
        piece.start = smaller(piece.start, from->start);
        piece.end = larger(piece.end, to[-1].end);
    }
    if (to < end)
        memmove(from + 1, to, (size_t)(end - to) * sizeof *to);
    *from = (busy_piece){piece.start, piece.end, piece.end - piece.start};
    device->pieces.count += (size_t)(1 - (to - from));
    return true;
}

void busy_add_piece(busy_time *device, busy_pieces *lane, int64_t start, int64_t end,
                    int64_t busy) {
    busy_piece piece = {start, end, busy};
    if (device->pieces.count >= device->room ||
        (device->waiting && device->waiting >= device->batch))
        busy_settle(device);
    if (piece.start == piece.end || (busy_is_solid(&piece) && add_nearby(device, piece)))
        return;
    *LIST_PUSH(*lane) = piece;
    device->waiting++;
}

void busy_coarsen(busy_time *device, size_t exact_pieces, size_t coarse_pieces) {
    if (device->pieces.count <= exact_pieces + coarse_pieces)
        return;
    busy_piece *first = device->pieces.items;
    const busy_piece *exact = first + device->pieces.count - exact_pieces;
    /* Each cell of the grid leaves one joined piece, and one that reaches into the next cell. */
    int64_t cell = 1;
    while (cell <= INT64_MAX / 2 &&
           (size_t)((exact[-1].end - first->start) / cell) > coarse_pieces / 2)
        cell *= 2;
    busy_piece *out = first;
    size_t cut = 0;
    for (const busy_piece *next = first; next < exact;) {
        busy_piece joined = *next++;
        int64_t limit = joined.start | (cell - 1);
        while (cut < device->cuts.count && device->cuts.items[cut] <= joined.start)
            cut++;
        if (cut < device->cuts.count)
            limit = smaller(limit, device->cuts.items[cut]);
        for (; next < exact && next->end <= limit; next++)
            joined = (busy_piece){joined.start, next->end, joined.busy + next->busy};
        *out++ = joined;
    }
    memmove(out, exact, exact_pieces * sizeof *out);
    device->pieces.count = (size_t)(out - first) + exact_pieces;
}

int64_t busy_total(const busy_time *device) {
    int64_t total = 0;
    for (size_t i = 0; i < device->pieces.count; i++)
        total += device->pieces.items[i].busy;
    return total;
}

bool busy_learn(busy_time *device, const busy_time *earlier) {
    if (!earlier->missed.count || earlier->missed.count == BUSY_MAX_CUTS)
        return false;
    for (size_t i = 0; i < earlier->missed.count; i++)
        *LIST_PUSH(device->cuts) = earlier->missed.items[i];
    qsort(device->cuts.items, device->cuts.count, sizeof(int64_t), by_int64);
    return true;
}

void busy_free(busy_time *device) {
    for (int i = 0; i < BUSY_LANES; i++)
        LIST_FREE(device->lanes[i]);
    LIST_FREE(device->pieces);
    LIST_FREE(device->spare);
    LIST_FREE(device->cuts);
    LIST_FREE(device->missed);
}
