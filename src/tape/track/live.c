#include "tape/track/live.h"

#include "base/hash.h"
#include "tape/codec/unpacker.h"
#include "tape/importer.h"
#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { LEAST_RESERVE = 32 << 10, LARGEST_RESERVE = 256 << 10, SHARES_OF_FREE_ROOM = 16 };

/* It ends the bookmark of a live file whose first events are vital ones, and no part of the state.
 */
typedef struct {
    uint64_t count;
    char magic[8];
} vital_trailer;

static vital_trailer trailer_for(size_t count) {
    return (vital_trailer){count, "GTAPVIT"};
}

static void split_off_vital(live_store *live, const tape_dict *dict) {
    tape_live_state *state = &live->inherited;
    vital_trailer found;
    if (state->bookmark_size < sizeof found)
        return;
    size_t own_size = state->bookmark_size - sizeof found;
    memcpy(&found, live->inherited_bytes.items + own_size, sizeof found);
    if (memcmp(found.magic, trailer_for(0).magic, sizeof found.magic) != 0)
        return;
    size_t count = MIN(found.count, state->count);
    live->inherited_vital = (tape_batch){dict, state->events, count};
    *state = (tape_live_state){count ? state->events + count : state->events, state->count - count,
                               own_size ? state->bookmark : NULL, own_size};
}

static bool inherit_events(live_store *live, const uint8_t *bytes, size_t size, tape_dict *dict) {
    tape_unpacker *unpacker = unpacker_new();
    tape_importer importer = {.target = dict};
    unpacker_open_all(unpacker, bytes, size);
    for (tape_reading reading; unpacker_next(unpacker, &reading);) {
        importer_follow(&importer, &reading);
        for (size_t i = 0; i < reading.batch.count; i++)
            *LIST_PUSH(live->inherited_events) = import_event(&importer, reading.batch.events[i]);
    }
    bool whole = !unpacker_damage(unpacker);
    importer_free(&importer);
    unpacker_free(unpacker);
    return whole;
}

static bool inherit(live_store *live, const track_id *track, const track_head *head,
                    tape_dict *dict) {
    byte_list *bytes = &live->inherited_bytes;
    if (head_read_live(track, head, bytes))
        return false;
    size_t bookmark_size = (size_t)head->bookmark_size;
    bool whole =
        bytes->count == bookmark_size ||
        inherit_events(live, bytes->items + bookmark_size, bytes->count - bookmark_size, dict);
    live->inherited = (tape_live_state){live->inherited_events.items, live->inherited_events.count,
                                        bookmark_size ? bytes->items : NULL, bookmark_size};
    split_off_vital(live, dict);
    return whole;
}

/* The job may need the room of a small disk. If that is full already, what the file has must do. */
static void set_aside(live_store *live, int64_t number, int64_t content_size) {
    if (live->sizes[number] >= content_size + live->reserve / 2)
        return;
    struct statvfs disk;
    int64_t wanted = live->reserve;
    if (fstatvfs(live->files[number], &disk) == 0)
        wanted =
            (int64_t)MIN((uint64_t)wanted,
                         MAX(disk.f_bavail / SHARES_OF_FREE_ROOM * disk.f_frsize, LEAST_RESERVE));
    while (posix_fallocate(live->files[number], 0, content_size + wanted) && wanted > LEAST_RESERVE)
        wanted /= 2;
    live->sizes[number] = file_size(live->files[number]);
}

bool live_open(live_store *live, const track_id *track, track_head *head, tape_dict *dict,
               int64_t reserve) {
    *live = (live_store){.files = {-1, -1},
                         .reserve = MAX(LEAST_RESERVE, MIN(reserve, LARGEST_RESERVE)),
                         .packer = packer_new(dict, SEGMENT_MAX_BYTES / 2)};
    head->past_damage |= !inherit(live, track, head, dict);
    for (int i = 0; i < 2; i++) {
        live->files[i] = track_open(track, FILE_LIVE, i, O_RDWR | O_CREAT);
        if (live->files[i] < 0)
            return false;
        live->sizes[i] = file_size(live->files[i]);
        set_aside(live, i, 0);
    }
    return true;
}

static void shrink(live_store *live, int64_t number, int64_t size) {
    if (live->sizes[number] > size && ftruncate(live->files[number], size) == 0)
        live->sizes[number] = size;
}

void live_drop_inherited(live_store *live) {
    LIST_FREE(live->inherited_bytes);
    LIST_FREE(live->inherited_events);
    live->inherited = (tape_live_state){0};
    live->inherited_vital = (tape_batch){0};
}

void live_close(live_store *live, const track_head *head) {
    for (int i = 0; i < 2; i++) {
        /* On a disk that has been full, the next writer might not get the room back. */
        if (!head->unwritten.count)
            shrink(live, i, head->live_size);
        file_close(live->files[i]);
    }
    live_drop_inherited(live);
    LIST_FREE(live->packed);
    packer_free(live->packer);
}

static void pack_run(live_store *live, const tape_event *events, size_t count) {
    live->left_out -= count - packer_pack_all(live->packer, events, count, &live->packed);
    extent_add(&live->extent, packer_extent(live->packer));
}

int64_t live_bytes_for(live_store *live, tape_batch events) {
    live->packed.count = 0;
    packer_pack_all(live->packer, events.events, events.count, &live->packed);
    return (int64_t)(live->packed.count + sizeof(vital_trailer));
}

bool live_pack(live_store *live, tape_live_state state, tape_batch vital, int64_t max_bytes) {
    vital_trailer trailer = trailer_for(vital.count);
    for (size_t kept = state.count;; kept /= 2) {
        live->packed.count = 0;
        live->extent = (tape_extent){0};
        live->left_out = state.count + vital.count;
        bytes_append(&live->packed, state.bookmark, state.bookmark_size);
        if (vital.count)
            bytes_append(&live->packed, &trailer, sizeof trailer);
        live->bookmark_size = live->packed.count;
        if (vital.count)
            pack_run(live, vital.events, vital.count);
        size_t newest = kept < state.count ? kept / 2 : 0;
        if (kept)
            pack_run(live, state.events, kept - newest);
        if (newest)
            pack_run(live, state.events + state.count - newest, newest);
        if ((int64_t)live->packed.count <= max_bytes)
            return true;
        if (!kept) {
            errno = EFBIG;
            return false;
        }
    }
}

int64_t live_spare_bytes(const live_store *live, const track_head *head) {
    return live->sizes[!head->live_number];
}

int64_t live_bytes_after_write(const live_store *live, const track_head *head) {
    int64_t spare = live_spare_bytes(live, head),
            needed = (int64_t)live->packed.count + live->reserve;
    return live->sizes[head->live_number] + (spare > needed ? spare : needed);
}

bool live_write(live_store *live, track_head *head) {
    int64_t number = !head->live_number, size = (int64_t)live->packed.count;
    bool written = file_write(live->files[number], live->packed.items, live->packed.count, 0);
    if (size > live->sizes[number])
        live->sizes[number] = written ? size : file_size(live->files[number]);
    if (!written)
        return false;
    shrink(live, number, 2 * size + live->reserve);
    set_aside(live, number, size);
    head->live_number = number;
    head->live_size = size;
    head->bookmark_size = (int64_t)live->bookmark_size;
    head->live_checksum = hash_bytes(live->packed.items, live->packed.count);
    head->live_extent = live->extent;
    head->live_left_out = (int64_t)live->left_out;
    return true;
}
