/* Unites the pieces that came late with the others. */
#include "base/numbers.h"
#include "tape/summary/busy.h"

typedef struct {
    busy_piece *next, *end;
} run;

/* Takes what lies before `at` off the piece. */
static busy_piece split(busy_time *device, busy_piece *piece, int64_t at) {
    busy_piece front = {piece->start, at, at - piece->start};
    if (at == piece->end) {
        front.busy = piece->busy;
    } else if (!busy_is_solid(piece)) {
        front.busy = prorated(piece->busy, at - piece->start, piece->end - piece->start);
        device->inexact = true;
        if (device->missed.count < BUSY_MAX_CUTS)
            *LIST_PUSH(device->missed) = at;
    }
    piece->start = at;
    piece->busy -= front.busy;
    return front;
}

/* Takes the front off two overlapping pieces, of which `early` does not start later. */
static busy_piece take_overlap(busy_time *device, busy_piece *early, busy_piece *late) {
    if (early->start < late->start)
        return split(device, early, late->start);
    int64_t end = smaller(early->end, late->end);
    busy_piece one = split(device, early, end);
    busy_piece other = split(device, late, end);
    device->inexact |= !busy_is_solid(&one) && !busy_is_solid(&other);
    one.busy += other.busy - prorated(other.busy, one.busy, one.end - one.start);
    return one;
}

static busy_piece *append(const busy_piece *first, busy_piece *out, busy_piece piece) {
    if (out > first && out[-1].end == piece.start && busy_is_solid(&out[-1]) &&
        busy_is_solid(&piece)) {
        out[-1].end = piece.end;
        out[-1].busy += piece.busy;
        return out;
    }
    *out = piece;
    return out + 1;
}

static size_t length_of(run pieces) {
    return (size_t)(pieces.end - pieces.next);
}

/* Of two solid pieces that meet, the one that ends later takes in the other. */
static void absorb(run *early, run *late) {
    bool early_stays = early->next->end > late->next->end;
    if (!early_stays)
        *late->next =
            (busy_piece){early->next->start, late->next->end, late->next->end - early->next->start};
    early->next += !early_stays;
    late->next += early_stays;
}

/* Appends the union of two sorted, disjoint runs, which it uses up. */
static void unite(busy_time *device, run one, run other, busy_pieces *united) {
    LIST_RESERVE(*united, united->count + 2 * (length_of(one) + length_of(other)));
    busy_piece *first = united->items + united->count;
    busy_piece *out = first;
    while (one.next < one.end && other.next < other.end) {
        if (other.next->start < one.next->start) {
            run early = other;
            other = one;
            one = early;
        }
        int64_t meeting = other.next->start;
        if (one.next->end <= meeting) {
            out = append(first, out, *one.next++);
            while (one.next < one.end && one.next->end < meeting)
                *out++ = *one.next++;
        } else if (busy_is_solid(one.next) && busy_is_solid(other.next)) {
            absorb(&one, &other);
        } else {
            out = append(first, out, take_overlap(device, one.next, other.next));
            one.next += one.next->start == one.next->end;
            other.next += other.next->start == other.next->end;
        }
    }
    run rest = one.next < one.end ? one : other;
    if (rest.next < rest.end) {
        out = append(first, out, *rest.next++);
        out = mempcpy(out, rest.next, length_of(rest) * sizeof *out);
    }
    united->count = (size_t)(out - united->items);
}

static run take_run(run *pieces) {
    run taken = {pieces->next, pieces->next};
    if (taken.end < pieces->end)
        for (taken.end++; taken.end < pieces->end && taken.end->start >= taken.end[-1].end;)
            taken.end++;
    pieces->next = taken.end;
    return taken;
}

static run all_of(const busy_pieces *pieces) {
    return (run){pieces->items, pieces->items + pieces->count};
}

/* A natural merge sort: pieces that came in a few ordered runs take a few passes. */
static void sort_and_unite(busy_time *device, busy_pieces *pieces, busy_pieces *spare) {
    for (;;) {
        run rest = all_of(pieces);
        run first = take_run(&rest);
        if (!length_of(rest))
            return;
        for (spare->count = 0; length_of(first); first = take_run(&rest))
            unite(device, first, take_run(&rest), spare);
        busy_pieces swapped = *pieces;
        *pieces = *spare;
        *spare = swapped;
    }
}

size_t busy_first_ending_after(const busy_pieces *pieces, int64_t moment) {
    size_t low = 0;
    for (size_t high = pieces->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (pieces->items[middle].end > moment)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void insert(busy_time *device, run fresh, busy_pieces *spare) {
    busy_pieces *known = &device->pieces;
    LIST_RESERVE(*known, 1U);
    size_t from = busy_first_ending_after(known, fresh.next->start);
    size_t to = busy_first_ending_after(known, fresh.end[-1].end);
    to += to < known->count;
    spare->count = 0;
    unite(device, (run){known->items + from, known->items + to}, fresh, spare);
    /* Few enough to be united in the cache, but enough to repay the pieces that have to move. */
    device->batch = BUSY_BATCH + (known->count - from) / 16;
    size_t after = known->count - to;
    known->count = from + spare->count + after;
    LIST_RESERVE(*known, known->count);
    memmove(known->items + from + spare->count, known->items + to, after * sizeof(busy_piece));
    memcpy(known->items + from, spare->items, spare->count * sizeof(busy_piece));
}

void busy_unite_lanes(busy_time *device) {
    busy_pieces *late = &device->lanes[0];
    LIST_RESERVE(*late, device->waiting);
    for (busy_pieces *lane = late + 1; lane < device->lanes + BUSY_LANES; lane++) {
        if (lane->count)
            memcpy(late->items + late->count, lane->items, lane->count * sizeof(busy_piece));
        late->count += lane->count;
        lane->count = 0;
    }
    sort_and_unite(device, late, &device->spare);
    insert(device, all_of(late), &device->spare);
    late->count = device->waiting = 0;
}
