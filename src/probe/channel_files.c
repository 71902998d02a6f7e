#include "probe/channel_files.h"

#include "base/files.h"
#include "rings/identity.h"
#include "rings/roll_call.h"
#include "rings/room.h"
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    MOST_GROWTH_CHUNKS = 8,
    CLAIMS_PER_DOORBELL = 32,
    SMALLEST_PAGE = 4096,
    CHANNEL_PATH_BYTES = PATH_MAX + 32,
};
#define GROWTH_RETRY (10 * MILLISECOND)

/* It grows without a descriptor, which the job is free to close or to use up. In shared memory it
 * has its full length from the start, as a hole, so it needs neither its name nor the rights that
 * the process had then. */
typedef struct {
    char path[CHANNEL_PATH_BYTES];
    char *memory; /* mapped at its largest; only the reserved part may be touched */
    size_t limit, length, reserved;
} growing_file;

static growing_file rings, names;
static session home;
static _Atomic int64_t no_growth_before;

/* Passing it is SIGXFSZ. */
static size_t largest_file(void) {
    struct rlimit most = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &most);
    return most.rlim_cur;
}

/* Touching a page that the file system cannot supply is SIGBUS, but for the kernel only EFAULT. So
 * a system call writes to each page first. */
static bool back_pages(char *start, size_t size) {
    for (char *page = start; page < start + size; page += SMALLEST_PAGE) {
        if (getrlimit(RLIMIT_FSIZE, (struct rlimit *)page) != 0) {
            errno = ENOSPC;
            return false;
        }
        memset(page, 0, sizeof(struct rlimit));
    }
    return true;
}

static bool take_room(room_purpose purpose, size_t size) {
    bool taken = room_take(&home, purpose, size);
    errno = ENOSPC;
    return taken;
}

static bool grow_file(growing_file *file, size_t size, room_purpose purpose) {
    errno = EFBIG;
    if (size > file->length && (size > largest_file() || truncate(file->path, (off_t)size) != 0))
        return false;
    file->length = MAX(file->length, size);
    /* The rest has no access, or a job's mlockall would fill the hole. */
    if (!take_room(purpose, size - file->reserved) ||
        mprotect(file->memory, size, PROT_READ | PROT_WRITE) != 0 ||
        !back_pages(file->memory + file->reserved, size - file->reserved))
        return false;
    file->reserved = size;
    return true;
}

static bool create_file(growing_file *file, size_t size, size_t limit) {
    int descriptor = open(file->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return false;
    file->reserved = 0;
    file->limit = limit;
    file->length = session_is_in_shared_memory(home.path) ? MIN(limit, largest_file()) : 0;
    void *memory =
        flock(descriptor, LOCK_EX) == 0 && ftruncate(descriptor, (off_t)file->length) == 0
            ? mmap(NULL, limit, PROT_NONE, MAP_SHARED, descriptor, 0)
            : MAP_FAILED;
    file_close(descriptor);
    file->memory = memory == MAP_FAILED ? NULL : memory;
    if (!file->memory)
        return false;
    madvise(memory, limit, MADV_NOHUGEPAGE);
    madvise(memory, limit, MADV_DONTDUMP);
    return grow_file(file, size, ROOM_TO_JOIN);
}

static void offer_chunks(channel *shared, uint32_t count) {
    uint32_t first = atomic_exchange(&shared->chunk_count, count);
    for (uint32_t index = first; index < count; index++)
        channel_release(shared, index);
}

channel *channel_create(const session *joined, failure *why) {
    home = *joined;
    process_identity self = process_identify_running(getpid());
    uint64_t token = (uint64_t)self.started << 22 ^ (uint64_t)self.pid;
    char final_path[CHANNEL_PATH_BYTES];
    snprintf(final_path, sizeof final_path, "%s/%016" PRIx64 CHANNEL_SUFFIX, joined->path, token);
    snprintf(rings.path, sizeof rings.path, "%s/%016" PRIx64 ".new", joined->path, token);
    snprintf(names.path, sizeof names.path, "%s/%016" PRIx64 NAMES_SUFFIX, joined->path, token);
    if (create_file(&names, NAMES_STEP, MAX_NAMES_BYTES) &&
        create_file(&rings, channel_bytes(1), channel_bytes(MAX_CHUNKS))) {
        channel *shared = (channel *)rings.memory;
        shared->process = self;
        atomic_store(&no_growth_before, 0);
        offer_chunks(shared, 1);
        roll_call_present(joined->shared->tape, joined->shared->chosen.share, token);
        /* The recorder sees the file only once it is whole and locked. */
        if (rename(rings.path, final_path) == 0) {
            memcpy(rings.path, final_path, sizeof final_path);
            return shared;
        }
    }
    int error = errno;
    fail(why, "cannot make rings in %s: %s", joined->path, strerror(error));
    unlink(rings.path);
    unlink(names.path);
    channel_abandon(true);
    errno = error;
    return NULL;
}

static void abandon_file(growing_file *file, bool unused) {
    if (!file->memory)
        return;
    size_t kept = unused ? 0 : file->reserved;
    if (kept) /* a thread that is still writing now writes to memory that nobody reads */
        (void)mmap(file->memory, kept, PROT_READ | PROT_WRITE,
                   MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    munmap(file->memory + kept, file->limit - kept);
    file->memory = NULL;
}

void channel_abandon(bool forked) {
    abandon_file(&rings, forked);
    abandon_file(&names, true);
}

bool channel_reserve_names(uint32_t size) {
    return !rings.memory || size <= names.reserved ||
           grow_file(&names, roundup(size, NAMES_STEP), ROOM_FOR_BASICS);
}

void channel_share_names(const char *all, uint32_t size) {
    channel *shared = (channel *)rings.memory;
    if (!shared || !channel_reserve_names(size))
        return;
    uint32_t known = atomic_load(&shared->names_bytes);
    memcpy(names.memory + known, all + known, size - known);
    atomic_store(&shared->names_bytes, size);
}

/* By write, which fails where a copy would crash: the bytes are the driver's. */
static bool write_new_file(const char *path, const char *bytes, size_t size) {
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool written = descriptor >= 0 && file_write(descriptor, bytes, size, 0);
    file_close(descriptor);
    return written;
}

bool channel_offer_binary(const void *bytes, size_t size) {
    static _Atomic uint32_t offers;
    char draft[CHANNEL_PATH_BYTES], path[CHANNEL_PATH_BYTES + sizeof BINARY_SUFFIX];
    pthread_mutex_lock(&probe.lock);
    bool fits = rings.memory && size <= MIN(MAX_BINARY_BYTES, largest_file()) &&
                take_room(ROOM_FOR_BASICS, size);
    if (fits)
        snprintf(draft, sizeof draft, "%.*s.%u", (int)(strlen(rings.path) - strlen(CHANNEL_SUFFIX)),
                 rings.path, ++offers);
    pthread_mutex_unlock(&probe.lock);
    if (!fits)
        return false;
    snprintf(path, sizeof path, "%s" BINARY_SUFFIX, draft);
    if (!write_new_file(draft, bytes, size) || rename(draft, path) != 0) {
        unlink(draft);
        return false;
    }
    atomic_fetch_add(&atomic_load(&probe.session)->binary_offers, 1);
    return true;
}

static bool fill_hollow_chunk(channel *shared, uint32_t count, room_purpose purpose) {
    uint32_t index = 0;
    while (index < count && !chunk_is_hollow(shared, index))
        index++;
    if (index == count || !take_room(purpose, CHUNK_BYTES) ||
        !back_pages((char *)&shared->chunks[index], CHUNK_BYTES))
        return false;
    atomic_fetch_and(&shared->hollow_chunks[index / 64], ~(UINT64_C(1) << index % 64));
    channel_release(shared, index);
    return true;
}

static bool add_chunks(channel *shared, uint32_t ring_count) {
    uint32_t count = atomic_load(&shared->chunk_count);
    uint32_t backed = channel_backed_chunks(shared, MIN(count, MAX_CHUNKS));
    /* Each ring needs a chunk to write to, and one more lets any of them move on. */
    room_purpose purpose = backed <= ring_count ? ROOM_FOR_BASICS : ROOM_FOR_BACKLOG;
    if (channel_bytes(count) != rings.reserved) /* the job has overwritten it */
        return false;
    if (backed < count)
        return fill_hollow_chunk(shared, count, purpose);
    uint32_t step = purpose == ROOM_FOR_BASICS ? 1 : MIN(count / 4 + 1, MOST_GROWTH_CHUNKS);
    uint32_t wanted = MIN(count + step, MIN(BACKLOG_CHUNKS + ring_count, MAX_CHUNKS));
    if (wanted <= count || !grow_file(&rings, channel_bytes(wanted), purpose))
        return false;
    offer_chunks(shared, wanted);
    return true;
}

static bool grow_pool(channel *shared, uint32_t ring_count) {
    if (now_ns() < atomic_load(&no_growth_before))
        return false;
    pthread_mutex_lock(&probe.lock);
    bool grown = shared == (channel *)rings.memory && add_chunks(shared, ring_count);
    atomic_store(&no_growth_before, grown ? 0 : now_ns() + GROWTH_RETRY);
    pthread_mutex_unlock(&probe.lock);
    return grown;
}

/* The lowest free chunk, so that a job that the recorder keeps up with touches few pages. */
static chunk *take_free_chunk(channel *shared, uint32_t count) {
    for (uint32_t word = 0; word * 64 < count; word++) {
        uint64_t bits = atomic_load(&shared->free_chunks[word]);
        while (bits)
            if (atomic_compare_exchange_weak(&shared->free_chunks[word], &bits, bits & (bits - 1)))
                return &shared->chunks[word * 64 + __builtin_ctzll(bits)];
    }
    return NULL;
}

chunk *channel_claim(channel *shared, uint32_t ring, uint32_t ring_count) {
    chunk *claimed = NULL;
    uint32_t count = 0;
    do {
        count = atomic_load(&shared->chunk_count);
        claimed = take_free_chunk(shared, count);
    } while (!claimed && grow_pool(shared, ring_count));
    if (!claimed)
        return NULL;
    /* An exchange, so that this thread's writes follow those of the chunk's last one. */
    atomic_exchange(&claimed->closed, false);
    claimed->ring = ring;
    atomic_store(&claimed->used, 0);
    uint64_t serial = atomic_fetch_add(&shared->claims, 1) + 1;
    atomic_store(&claimed->serial, serial);
    bool cramped = atomic_load(&no_growth_before) && count < 4 * CLAIMS_PER_DOORBELL;
    if (serial % (cramped ? count / 4 + 1 : CLAIMS_PER_DOORBELL) == 0)
        session_ring(atomic_load(&probe.session));
    return claimed;
}
