#include "recorder/channel_view.h"

#include "base/files.h"
#include "base/numbers.h"
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

typedef struct {
    char text[PATH_MAX + 32];
} channel_path;

static channel_path path_of(const session *joined, uint64_t token, const char *suffix) {
    channel_path path;
    snprintf(path.text, sizeof path.text, "%s/%016" PRIx64 "%s", joined->path, token, suffix);
    return path;
}

static void *map_file(int file, size_t size, int protection) {
    void *memory = mmap(NULL, size, protection, MAP_SHARED, file, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

/* Reading past the end of a mapped file is SIGBUS, so the file's size has the last word. */
static void follow_growth(channel_view *view) {
    uint32_t count = atomic_load(&view->shared->chunk_count);
    if (count <= view->progress.count)
        return;
    int64_t present = (file_size(view->rings_file) - (int64_t)sizeof(channel)) / CHUNK_BYTES;
    while ((int64_t)view->progress.count < MIN(present, MIN(count, MAX_CHUNKS)))
        *LIST_PUSH(view->progress) = (chunk_progress){0};
}

bool channel_view_open(channel_view *view, const session *joined, uint64_t token) {
    int flags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    *view = (channel_view){
        .rings_file = open(path_of(joined, token, CHANNEL_SUFFIX).text, O_RDWR | flags),
        .names_file = open(path_of(joined, token, NAMES_SUFFIX).text, O_RDONLY | flags),
    };
    if (file_size(view->rings_file) >= (int64_t)sizeof(channel))
        view->shared =
            map_file(view->rings_file, channel_bytes(MAX_CHUNKS), PROT_READ | PROT_WRITE);
    if (!view->shared) {
        file_close(view->rings_file);
        file_close(view->names_file);
        return false;
    }
    view->names = map_file(view->names_file, MAX_NAMES_BYTES, PROT_READ);
    follow_growth(view);
    return true;
}

void channel_view_close(channel_view *view) {
    if (!view->shared)
        return;
    munmap(view->shared, channel_bytes(MAX_CHUNKS));
    if (view->names)
        munmap((void *)view->names, MAX_NAMES_BYTES);
    file_close(view->rings_file);
    file_close(view->names_file);
    LIST_FREE(view->progress);
    map_free(&view->texts);
    view->shared = NULL;
}

void view_remove_files(const session *joined, uint64_t token) {
    unlink(path_of(joined, token, CHANNEL_SUFFIX).text);
    unlink(path_of(joined, token, NAMES_SUFFIX).text);
}

bool view_is_abandoned(const channel_view *view) {
    return flock(view->rings_file, LOCK_SH | LOCK_NB) == 0;
}

bool view_is_unlinked(const channel_view *view) {
    return view->shared && file_is_removed(view->rings_file);
}

static uint64_t serial_of(const channel_view *view, uint32_t index) {
    const channel *shared = view->shared;
    return chunk_is_hollow(shared, index) ? 0 : atomic_load(&shared->chunks[index].serial);
}

typedef struct {
    uint64_t serial;
    uint32_t ring, index;
} sort_key;

static int by_ring_then_age(const void *left, const void *right) {
    const sort_key *a = left, *b = right;
    return a->ring != b->ring ? COMPARE(a->ring, b->ring) : COMPARE(a->serial, b->serial);
}

void view_list_unread(channel_view *view, unread_chunks *unread) {
    /* A ring finishes claiming one chunk before the next, so below this serial none is missed. */
    uint64_t newest = atomic_load(&view->shared->claims);
    follow_growth(view);
    LIST(sort_key) keys = {0};
    for (uint32_t index = 0; index < view->progress.count; index++) {
        const chunk *candidate = &view->shared->chunks[index];
        chunk_progress *progress = &view->progress.items[index];
        uint64_t serial = serial_of(view, index);
        if (!serial || serial > newest)
            continue;
        if (progress->serial != serial)
            *progress = (chunk_progress){.serial = serial};
        if (progress->consumed < atomic_load(&candidate->used) || !atomic_load(&candidate->closed))
            *LIST_PUSH(keys) = (sort_key){serial, candidate->ring, index};
    }
    LIST_SORT(keys, by_ring_then_age);
    unread->chunks.count = unread->rings.count = 0;
    LIST_RESERVE(unread->chunks, keys.count);
    LIST_EACH(key, keys) {
        uint32_t *place = LIST_PUSH(unread->chunks);
        *place = key->index;
        if (key == keys.items || key[-1].ring != key->ring)
            *LIST_PUSH(unread->rings) = (ring_cursor){.ring = key->ring, .next = place};
        unread->rings.items[unread->rings.count - 1].end = place + 1;
    }
    LIST_FREE(keys);
}

void view_release_consumed(channel_view *view) {
    for (uint32_t index = 0; index < view->progress.count; index++) {
        chunk_progress *progress = &view->progress.items[index];
        const chunk *read = &view->shared->chunks[index];
        if (progress->serial && progress->serial == serial_of(view, index) &&
            atomic_load(&read->closed) && progress->consumed >= atomic_load(&read->used)) {
            *progress = (chunk_progress){0};
            channel_release(view->shared, index);
        }
    }
}

int64_t view_bytes(channel_view *view) {
    follow_growth(view);
    int64_t names = MIN(atomic_load(&view->shared->names_bytes), MAX_NAMES_BYTES);
    return (int64_t)channel_bytes(channel_backed_chunks(view->shared, view->progress.count)) +
           roundup(names + 1, NAMES_STEP);
}

void view_trim(channel_view *view) {
    channel *shared = view->shared;
    bool has_spare = false;
    for (uint32_t index = 0; index < view->progress.count; index++) {
        _Atomic uint64_t *free_bits = &shared->free_chunks[index / 64];
        uint64_t bit = UINT64_C(1) << index % 64;
        bool is_free = atomic_load(free_bits) & bit;
        /* Clearing its bit claims the chunk, as it does in the probe. */
        if (is_free && has_spare && atomic_fetch_and(free_bits, ~bit) & bit)
            atomic_fetch_or(fallocate(view->rings_file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                      (off_t)channel_bytes(index), CHUNK_BYTES) == 0
                                ? &shared->hollow_chunks[index / 64]
                                : free_bits,
                            bit);
        has_spare |= is_free;
    }
}

tape_ref put_bounded_text(tape_dict *dict, const char *text, size_t size) {
    char copy[MAX_NAME_BYTES + 1];
    size_t length = strnlen(text, MIN(size, MAX_NAME_BYTES));
    *(char *)mempcpy(copy, text, length) = '\0';
    return tape_put_text(dict, copy);
}

tape_ref view_text(channel_view *view, tape_dict *dict, name_id name) {
    tape_ref text = (tape_ref)map_get(&view->texts, name);
    if (text || name == NAME_NONE)
        return text;
    if (name >= view->names_size && view->names) {
        int64_t shared = MIN(atomic_load(&view->shared->names_bytes), MAX_NAMES_BYTES);
        view->names_size = MAX(0, MIN(shared, file_size(view->names_file)));
    }
    if (name < FIRST_NAME || name >= view->names_size) {
        view->lost_names++;
        return tape_put_text(dict, "(name lost)");
    }
    text = put_bounded_text(dict, view->names + name, view->names_size - name);
    map_put(&view->texts, name, text);
    return text;
}
