#include "tape/track/fold.h"

#include "base/thread.h"
#include "tape/track/gather.h"
#include <errno.h>
#include <stdatomic.h>

/* Each fold reads and writes the whole summary, so its size bounds the cost. */
enum { MAX_SUMMARY_EVENTS = 32768, BYTES_AN_EVENT = 16 };

struct track_fold {
    track_gatherer gatherer;
    int64_t first_kept;
    size_t max_bytes;
    byte_list packed;

    pthread_t thread;
    bool has_thread;
    atomic_bool ready;
};

static void add_segments(track_fold *fold) {
    track_gatherer *gatherer = &fold->gatherer;
    number_list numbers = track_list(&gatherer->track, FILE_SEGMENT);
    int64_t missing = fold->first_kept - gatherer->head.first_segment;
    LIST_EACH(number, numbers) {
        if (*number < gatherer->head.first_segment || *number >= fold->first_kept)
            continue;
        gather_segment(gatherer, *number);
        missing--;
    }
    gatherer->met_damage |= missing > 0;
    LIST_FREE(numbers);
}

static void pack_summary(track_fold *fold) {
    track_gatherer *gatherer = &fold->gatherer;
    size_t max_events = fold->max_bytes / BYTES_AN_EVENT;
    if (max_events > MAX_SUMMARY_EVENTS)
        max_events = MAX_SUMMARY_EVENTS;
    for (; max_events; max_events /= 2) {
        gather_pack(gatherer, tape_summary_events(gatherer->summary, max_events), &fold->packed);
        if (fold->packed.count <= fold->max_bytes)
            return;
    }
    /* Names too long for any summary cost the old totals. They must not end the recording. */
    fold->packed.count = 0;
    gatherer->met_damage = true;
}

static void run(track_fold *fold) {
    /* More would not fit, and would take half of the time. */
    tape_summary_limit_histograms(fold->gatherer.summary, MAX_SUMMARY_EVENTS / 8);
    gather_summary(&fold->gatherer);
    add_segments(fold);
    pack_summary(fold);
}

/* Freeing many rows takes time too. */
static void *run_in_background(void *context) {
    track_fold *fold = context;
    run(fold);
    gather_end(&fold->gatherer);
    atomic_store(&fold->ready, true);
    return NULL;
}

static void wait_for_thread(track_fold *fold) {
    if (fold->has_thread)
        pthread_join(fold->thread, NULL);
    fold->has_thread = false;
}

track_fold *fold_new(const track_id *track, const track_head *head, int64_t first_kept,
                     int64_t max_bytes, bool in_background) {
    track_fold *fold = allocate(1, sizeof *fold);
    *fold = (track_fold){gather_begin(track, head), first_kept, .max_bytes = (size_t)max_bytes};
    fold->has_thread = in_background && thread_start(&fold->thread, run_in_background, fold) == 0;
    if (!fold->has_thread)
        run(fold);
    return fold;
}

bool fold_is_ready(const track_fold *fold) {
    return !fold->has_thread || atomic_load(&fold->ready);
}

void fold_free(track_fold *fold) {
    int error = errno;
    wait_for_thread(fold);
    gather_end(&fold->gatherer);
    LIST_FREE(fold->packed);
    free(fold);
    errno = error;
}

void fold_pieces(track_fold *fold, const piece_list *pieces, int64_t first_kept) {
    for (size_t i = 0; i < pieces->count && pieces->items[i].number < first_kept; i++) {
        const segment_piece *piece = &pieces->items[i];
        if (piece->offset)
            unpacker_continue(fold->gatherer.unpacker, piece->bytes.items, piece->bytes.count);
        else
            unpacker_open_segment(fold->gatherer.unpacker, piece->number, piece->bytes.items,
                                  piece->bytes.count);
        gather_unpacked(&fold->gatherer, TAPE_FROM_SEGMENT, NULL);
    }
    fold->first_kept = first_kept;
    pack_summary(fold);
}

bool fold_write(track_fold *fold, track_head *head) {
    wait_for_thread(fold);
    if (!track_create(&fold->gatherer.track, FILE_SUMMARY, fold->first_kept, &fold->packed))
        return false;
    head->first_segment = fold->first_kept;
    head->summary_size = (int64_t)fold->packed.count;
    head->past_damage |= fold->gatherer.met_damage;
    return true;
}
