#include "tape/writer.h"

#include "base/units.h"
#include "tape/track/fold.h"
#include "tape/track/live.h"
#include "tape/track/losses.h"
#include "tape/track/store.h"
#include "tape/track/totaller.h"
#include "tape/track/totals_file.h"
#include "tape/track/vital.h"
#include <errno.h>
#include <sys/param.h>

enum { LARGEST_SEGMENT = 4 << 20, LARGEST_SUMMARY = 4 << 20, SMALL_FILES = 4096 };
enum { HEADROOM_AN_ENTRY = 128 };

/* How the cap is shared. While a summary or a live state is replaced, there are two of it. */
typedef struct {
    int64_t total, segment, summary, live, totals, reserved;
} size_limits;

struct tape_writer {
    size_limits limits;
    tape_dict *dict;
    track_store store;
    live_store live;
    tape_packer *packer;
    track_fold *early_fold;
    track_totaller totaller;
    size_t uncommitted;
    head_loss refused;
    vital_events vital;
};

static size_limits share_cap(int64_t max_bytes) {
    int64_t total = max_bytes ? max_bytes : INT64_MAX;
    return (size_limits){.total = total,
                         .segment = MIN(total / 16, LARGEST_SEGMENT),
                         .summary = MIN(total / 8, LARGEST_SUMMARY),
                         .live = MIN(total / 4, SEGMENT_MAX_BYTES),
                         .totals = total / 16 >= TOTALS_MAX_BYTES ? TOTALS_MAX_BYTES : 0};
}

static void restart_packer(tape_writer *writer) {
    packer_restart(writer->packer, writer->store.head.last_segment + 1);
}

/* Each commit tries again to store them for good. They are not counted anew. */
static void retry_vital(tape_writer *writer) {
    LIST_EACH(event, writer->vital.events)
        packer_add(writer->packer, event, 1);
}

static void inherit_vital(tape_writer *writer) {
    tape_batch inherited = writer->live.inherited_vital;
    vital_take(&writer->vital, inherited.events, inherited.count);
    writer->vital.carried = writer->vital.events.count;
    retry_vital(writer);
}

tape_writer *tape_writer_open(const char *tape, const char *track, int64_t max_bytes,
                              failure *why) {
    if (max_bytes && max_bytes < TAPE_MIN_CAP) {
        fail(why, "a tape needs at least %s", format_size(TAPE_MIN_CAP).text);
        return NULL;
    }
    track_store store;
    if (!store_open(&store, tape, track, why)) {
        store_close(&store);
        return NULL;
    }
    tape_writer *writer = allocate(1, sizeof *writer);
    writer->store = store;
    writer->limits = share_cap(max_bytes);
    writer->dict = tape_dict_new();
    writer->packer = packer_new(writer->dict, writer->limits.segment);
    restart_packer(writer);
    writer->vital.dict = writer->dict;
    if (live_open(&writer->live, &store.track, &writer->store.head, writer->dict,
                  writer->limits.total / 256)) {
        inherit_vital(writer);
        return writer;
    }
    fail(why, "cannot write to %s: %s", tape, strerror(errno));
    tape_writer_close(writer);
    return NULL;
}

/* This is a commit of its own, since the next events may need the room that it frees. */
static bool commit_fold(tape_writer *writer, track_fold *fold) {
    track_head next = writer->store.head;
    return fold_write(fold, &next) && store_commit(&writer->store, NULL, next);
}

/* If this fails, the commit that needs the room folds again and reports why. */
static void finish_early_fold(tape_writer *writer) {
    if (!writer->early_fold)
        return;
    commit_fold(writer, writer->early_fold);
    fold_free(writer->early_fold);
    writer->early_fold = NULL;
}

void tape_writer_close(tape_writer *writer) {
    if (!writer)
        return;
    totaller_stop(&writer->totaller);
    finish_early_fold(writer);
    live_close(&writer->live, &writer->store.head);
    store_close(&writer->store);
    packer_free(writer->packer);
    vital_free(&writer->vital);
    tape_dict_free(writer->dict);
    free(writer);
}

void tape_writer_reserve(tape_writer *writer, int64_t bytes) {
    writer->limits.reserved = MIN(bytes, writer->limits.total / 8);
}

tape_dict *tape_writer_dict(tape_writer *writer) {
    return writer->dict;
}

tape_live_state tape_writer_inherited(const tape_writer *writer) {
    return writer->live.inherited;
}

void tape_writer_add_all(tape_writer *writer, const tape_event *events, size_t count) {
    writer->uncommitted += count;
    for (size_t i = 0; i < count; i++) {
        size_t taken = packer_add(writer->packer, events + i, count - i);
        vital_take(&writer->vital, events + i, taken);
        if ((i += taken) == count)
            return;
        int64_t time = MAX(events[i].start, 0);
        loss_add(&writer->refused, (head_loss){1, time, time});
    }
}

void tape_writer_add(tape_writer *writer, tape_event event) {
    tape_writer_add_all(writer, &event, 1);
}

size_t tape_writer_uncommitted(const tape_writer *writer) {
    return writer->uncommitted;
}

static int64_t segment_room(const tape_writer *writer) {
    return writer->limits.total - SMALL_FILES - 2 * writer->limits.summary - writer->limits.totals -
           writer->limits.reserved - live_bytes_after_write(&writer->live, &writer->store.head);
}

/* Commits go on into this room while a fold runs, which takes longer the more names there are. */
static int64_t headroom(const tape_writer *writer, int64_t room) {
    int64_t for_names = HEADROOM_AN_ENTRY * (int64_t)tape_dict_count(writer->dict);
    return MIN(MIN(room / 8, 4 * LARGEST_SEGMENT) + for_names, room / 2);
}

static void start_early_fold(tape_writer *writer) {
    const track_store *store = &writer->store;
    if (writer->early_fold || writer->limits.total == INT64_MAX)
        return;
    int64_t room = segment_room(writer);
    room -= headroom(writer, room);
    int64_t first_kept = store_first_to_keep(store, &(piece_list){0}, room);
    first_kept = MIN(first_kept, store->head.last_segment);
    if (first_kept > store->head.first_segment)
        writer->early_fold =
            fold_new(&store->track, &store->head, first_kept, writer->limits.summary, true);
}

/* What a huge commit has no room for goes straight into the summary that `next` names. */
static bool fold_now(tape_writer *writer, const piece_list *pieces, int64_t first_kept,
                     track_head *next) {
    const track_head *head = &writer->store.head;
    int64_t committed_end = MIN(first_kept, head->last_segment + 1);
    track_fold *fold =
        fold_new(&writer->store.track, head, committed_end, writer->limits.summary, false);
    bool folded = committed_end == head->first_segment || commit_fold(writer, fold);
    *next = *head;
    if (folded && pieces->count && pieces->items[0].number < first_kept) {
        /* The committed summary has this name if only the rest of its last segment must go. */
        fold_pieces(fold, pieces, first_kept + (first_kept == head->first_segment));
        folded = fold_write(fold, next);
    }
    fold_free(fold);
    return folded;
}

static bool make_room(tape_writer *writer, const piece_list *pieces, track_head *next) {
    const track_head *head = &writer->store.head;
    int64_t first_kept = store_first_to_keep(&writer->store, pieces, segment_room(writer));
    if (writer->early_fold &&
        (first_kept > head->first_segment || fold_is_ready(writer->early_fold)))
        finish_early_fold(writer);
    *next = *head;
    return first_kept <= head->first_segment || fold_now(writer, pieces, first_kept, next);
}

static bool commit_events(tape_writer *writer, const piece_list *pieces, tape_live_state state) {
    track_head next;
    if (!live_pack(&writer->live, state, (tape_batch){0}, writer->limits.live) ||
        !make_room(writer, pieces, &next))
        return false;
    loss_add(&next.refused, writer->refused);
    return store_append(&writer->store, pieces, &next) && live_write(&writer->live, &next) &&
           store_commit(&writer->store, pieces, next);
}

/* The state leaves them at least half of the room. A bookmark that takes most of it will shrink as
 * processes end, and they can wait for that. */
static int64_t room_for_vital(tape_writer *writer, tape_live_state state) {
    int64_t spare = live_spare_bytes(&writer->live, &writer->store.head);
    int64_t room = spare - (int64_t)state.bookmark_size;
    int64_t for_state =
        live_bytes_for(&writer->live, (tape_batch){writer->dict, state.events, state.count});
    return MAX(room - MIN(for_state, room / 2), spare / 4);
}

/* Needs no new room on the disk. The bookmark moves on, so that nothing lost comes again. */
static void commit_loss(tape_writer *writer, tape_live_state state, int error) {
    track_store *store = &writer->store;
    store_roll_back(store);
    tape_extent extent = packer_extent(writer->packer);
    vital_events *vital = &writer->vital;
    int64_t fresh = (int64_t)(vital->events.count - vital->carried);
    int64_t count = (int64_t)writer->uncommitted - writer->refused.count - fresh +
                    vital_carry(vital, &writer->live, room_for_vital(writer, state));
    loss_add(&store->head.unwritten, (head_loss){count, extent.first, extent.last});
    loss_add(&store->head.refused, writer->refused);
    store->head.write_error = error;
    track_head next = store->head;
    if (!live_pack(&writer->live, state, vital_batch(vital),
                   live_spare_bytes(&writer->live, &next)) ||
        !live_write(&writer->live, &next))
        next.live_left_out += fresh;
    store_commit(store, NULL, next);
}

bool tape_writer_commit(tape_writer *writer, tape_live_state state, failure *why) {
    const track_head *head = &writer->store.head;
    bool committed = commit_events(writer, packer_flush(writer->packer), state);
    if (!committed) {
        int error = errno;
        fail(why, "cannot write the tape: %s", strerror(error));
        commit_loss(writer, state, error);
    }
    if (committed && head->last_segment >= head->first_segment)
        packer_forget(writer->packer);
    else
        restart_packer(writer);
    if (committed) {
        writer->vital.events.count = writer->vital.carried = 0;
        start_early_fold(writer);
    }
    retry_vital(writer);
    if (committed && writer->limits.totals)
        totaller_follow(&writer->totaller, &writer->store.track, head);
    live_drop_inherited(&writer->live);
    writer->uncommitted = 0;
    writer->refused = (head_loss){0};
    return committed;
}
