/* The input is a list of edits to a sound session whose rings hold every type of record. It is
 * recovered while its process lives, then edited and written further, and recovered twice more.
 * Whatever the rings, the control file and the bookmark hold, the tape must be sound. */
#include "recorder/channel_view.h"
#include "recorder/recorder.h"
#include "recorder/session_folder.h"
#include "ring_samples.h"
#include "tape/folder.h"
#include "tape/reader.h"
#include "tape/summary.h"
#include "tape/writer.h"
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#define REQUIRE(condition) \
    ((condition) ? (void)0 : (dprintf(STDERR_FILENO, "broken: %s\n", #condition), abort()))
#define TRACK "host"
#define TOKEN "0000000000000001"

typedef enum {
    EARLY_RECORD,
    LATE_RECORD,
    CHUNK_BYTE,
    HEADER_BYTE,
    COUNTS_BYTE,
    NAMES_BYTE,
    CONTROL_BYTE,
    BOOKMARK_BYTE,
    PART_COUNT
} part;

/* A byte edit has an offset in `a` and `b`; a record's type is `value`. */
typedef struct {
    uint8_t part, a, b, value;
} edit;

typedef struct {
    const edit *items;
    size_t count;
} edit_list;

enum { CHUNKS = 2 * SAMPLE_RINGS, MAX_BOOKMARK = 1 << 20 };

static char tape[256], rings_folder[PATH_MAX];
static int64_t last_time;

static void apply(edit_list edits, part edited, void *bytes, size_t length) {
    for (const edit *each = edits.items; length && each < edits.items + edits.count; each++)
        if (each->part % PART_COUNT == edited)
            ((uint8_t *)bytes)[(size_t)(each->a | each->b << 8) % length] = each->value;
}

static void append(chunk *target, record_type type, unsigned name, unsigned a, unsigned b) {
    any_record made = sample_record(type, name, a, b, last_time += SAMPLE_INTERVAL);
    if (target->used + made.header.size <= CHUNK_CAPACITY) {
        memcpy(target->records + target->used, &made, made.header.size);
        target->used += made.header.size;
    }
}

static void append_logged(chunk *thread, unsigned place, gpu_op op, unsigned flags) {
    append(thread, RECORD_LOGGED, 4, place, op | flags << 4);
    if (op < OP_EVENT_RECORD)
        append(thread, RECORD_RETURN, 0, 0, 0);
}

/* One launch in a detail window, then work between windows. The last is left unfinished. */
static void append_launch_log(chunk *thread, chunk *device) {
    enum { PLACE = 14 }; /* a stream and a correlation that no other sound record has */
    append(thread, RECORD_LOGGED, 4, PLACE, OP_KERNEL);
    append(thread, RECORD_TRACED, 0, PLACE, 0);
    append(thread, RECORD_RETURN, 0, 0, 0);
    append(device, RECORD_WORK, 4, PLACE, OP_KERNEL);
    append(thread, RECORD_WINDOW, 0, 1, WINDOW_OPENING);
    append(thread, RECORD_GRAPH, 0, PLACE, GRAPH_BEGIN);
    append(thread, RECORD_GRAPH, 4, PLACE, GRAPH_NODE);
    append_logged(thread, PLACE, OP_KERNEL, LOGGED_MARKED | LOGGED_SAMPLED);
    append(device, RECORD_ELAPSED, 0, PLACE, 2);
    for (gpu_op op = OP_KERNEL; op <= OP_HOST_FUNCTION; op++)
        append_logged(thread, PLACE, op, 0);
    append(device, RECORD_PROGRESS, 0, PLACE, 0);
    append_logged(thread, PLACE, OP_GRAPH, LOGGED_MARKED);
}

/* Leaves scopes, ranges and launches open, for the bookmark. */
static void append_sound_records(chunk *chunks) {
    for (unsigned ring = 1; ring < SAMPLE_RINGS; ring++) {
        append(&chunks[ring], RECORD_THREAD_BEGIN, 0, ring - 1, 0);
        if (ring == 1)
            append_launch_log(&chunks[ring], &chunks[DEVICE_RING]);
        for (unsigned type = RECORD_RESYNC; type <= RECORD_CALL; type++)
            append(&chunks[ring], type, 2 + ring, type + ring, ring - 1);
        append(&chunks[ring], RECORD_RETURN, 0, 0, 0);
        for (int i = 0; i < 3; i++) {
            append(&chunks[ring], RECORD_TEXT, 0, 0, 0);
            append(&chunks[ring], RECORD_PUSH, 1 + i / 2, 0, 0);
            append(&chunks[ring], RECORD_PUSH, 2, 0, 0);
            append(&chunks[ring], RECORD_POP, 0, 0, 0);
        }
    }
    append(&chunks[1], RECORD_CALL, 0, 0, OP_SYNC_DEVICE);
    append(&chunks[3], RECORD_CUT, 0, 0, 0);
    /* Ring 1's launch is timed, and ring 3's hangs. */
    append(&chunks[DEVICE_RING], RECORD_WORK, 3, RECORD_CALL + 1, OP_KERNEL);
    append(&chunks[DEVICE_RING], RECORD_UNFINISHED, 3, RECORD_CALL + 3, OP_KERNEL);
    append(&chunks[DEVICE_RING], RECORD_GAP, 0, 0, 0);
    for (int i = 0; i < 3; i++)
        append(&chunks[DEVICE_RING], RECORD_LOOK, 0, RECORD_CALL + 3, true);
}

static void write_records(channel *shared, edit_list edits, part when) {
    chunk *chunks = shared->chunks + when * SAMPLE_RINGS;
    for (uint32_t ring = 0; ring < SAMPLE_RINGS; ring++) {
        shared->chunks[ring].closed = when == LATE_RECORD;
        chunks[ring].ring = ring;
        chunks[ring].serial = ++shared->claims;
    }
    if (when == EARLY_RECORD)
        append_sound_records(chunks);
    for (const edit *each = edits.items; each < edits.items + edits.count; each++)
        if (each->part % PART_COUNT == when)
            append(&chunks[each->part / PART_COUNT % SAMPLE_RINGS], each->value % RECORD_TYPE_COUNT,
                   each->value / RECORD_TYPE_COUNT, each->a, each->b);
}

static void damage(session *made, channel *shared, edit_list edits) {
    for (const edit *each = edits.items; each < edits.items + edits.count; each++) {
        chunk *target = &shared->chunks[each->part / PART_COUNT % CHUNKS];
        uint32_t used = target->used < CHUNK_CAPACITY ? target->used : CHUNK_CAPACITY;
        apply((edit_list){each, 1}, CHUNK_BYTE, target, CHUNK_HEADER_BYTES + used);
    }
    apply(edits, HEADER_BYTE, shared, offsetof(channel, free_chunks));
    apply(edits, COUNTS_BYTE, (void *)shared->tallies,
          offsetof(channel, devices[2]) - offsetof(channel, tallies));
    apply(edits, CONTROL_BYTE, made->shared, sizeof(control));
    /* A hang may be killed, so no edit may name a real process. */
    shared->process.pid_namespace = made->shared->root.pid_namespace = 1;
}

static int create_file(const char *name, size_t size) {
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/%s", rings_folder, name);
    int file = open(path, O_RDWR | O_CREAT | O_EXCL, 0600);
    REQUIRE(file >= 0 && ftruncate(file, (off_t)size) == 0);
    return file;
}

static void write_names(channel *shared, edit_list edits) {
    char names[FIRST_NAME + SAMPLE_NAMES * SAMPLE_NAME_BYTES] =
        "........step\0...a\0......b\0......c";
    apply(edits, NAMES_BYTE, names, sizeof names);
    int file = create_file(TOKEN NAMES_SUFFIX, 0);
    REQUIRE(write(file, names, sizeof names) == sizeof names);
    close(file);
    shared->names_bytes = sizeof names;
}

static void make_session(session *made) {
    failure why;
    request asked = request_default();
    REQUIRE(tape_create(tape, &why) &&
            request_parse(&asked, "rings-in-tape\nhang-timeout=20ms\nsnapshot-if=c>2x", &why) &&
            session_create(made, tape, &asked.chosen,
                           &(process_identity){SAMPLE_PID, {.rank = -1}, 1, 1, SECOND, "job"},
                           &why));
    snprintf(rings_folder, sizeof rings_folder, "%s", made->path);
    snprintf(made->shared->host, sizeof made->shared->host, TRACK);
    made->shared->use_tsc = false;
    made->shared->began = (clock_pair){SECOND, last_time = SECOND};
}

static void edit_bookmark(edit_list edits) {
    static uint8_t notes[MAX_BOOKMARK], packed[ZSTD_COMPRESSBOUND(MAX_BOOKMARK)];
    failure why;
    tape_writer *writer = tape_writer_open(tape, TRACK, 0, &why);
    REQUIRE(writer);
    tape_live_state live = tape_writer_inherited(writer);
    size_t size = ZSTD_decompress(notes, sizeof notes, live.bookmark, live.bookmark_size);
    REQUIRE(!ZSTD_isError(size) && size);
    apply(edits, BOOKMARK_BYTE, notes, size);
    live.bookmark = packed;
    live.bookmark_size = ZSTD_compress(packed, sizeof packed, notes, size, -1);
    REQUIRE(tape_writer_commit(writer, live, &why));
    tape_writer_close(writer);
}

/* Returns the kinds of event that the tape has, as bits. */
static uint64_t check_tape(void) {
    failure why;
    uint64_t kinds = 0;
    tape_reader *reader = tape_reader_open(tape, &why);
    REQUIRE(reader);
    tape_summary *summary = tape_summary_new();
    for (tape_reading reading; tape_reader_next(reader, &reading);) {
        tape_summary_add(summary, &reading);
        for (size_t i = 0; i < reading.batch.count; i++)
            kinds |= UINT64_C(1) << tape_kind_of(reading.batch.dict, reading.batch.events[i].site);
    }
    tape_summary_finish(summary);
    tape_summary_free(summary);
    REQUIRE(tape_reader_damage(reader, &(const tape_damage *){0}) == 0);
    tape_reader_close(reader);
    return kinds;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *place) {
    (void)info, (void)type, (void)place;
    return remove(path);
}

static uint64_t recover_all(edit_list edits) {
    failure why;
    session made;
    make_session(&made);
    int file = create_file(TOKEN CHANNEL_SUFFIX, channel_bytes(CHUNKS));
    channel *shared =
        mmap(NULL, channel_bytes(CHUNKS), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    REQUIRE(shared != MAP_FAILED && flock(file, LOCK_EX) == 0);
    shared->process = made.shared->root;
    shared->chunk_count = CHUNKS;
    shared->devices[0] = (device_identity){true, "GPU-0", .model = "model"};
    write_names(shared, edits);
    write_records(shared, edits, EARLY_RECORD);
    REQUIRE(recorder_catch_up(tape, &why));

    edit_bookmark(edits);
    write_records(shared, edits, LATE_RECORD);
    damage(&made, shared, edits);
    recorder_catch_up(tape, &why);
    munmap(shared, channel_bytes(CHUNKS));
    close(file);
    session_close(&made);
    recorder_catch_up(tape, &why);
    uint64_t kinds = check_tape();
    REQUIRE(nftw(tape, remove_entry, 4, FTW_DEPTH | FTW_PHYS) == 0);
    return kinds;
}

static void set_up(void) {
    static const tape_kind expected[] = {TAPE_SCOPE,  TAPE_MARK, TAPE_COUNTER, TAPE_STEP,
                                         TAPE_KERNEL, TAPE_SYNC, TAPE_LAUNCH,  TAPE_METRIC,
                                         TAPE_LIFE,   TAPE_LOSS, TAPE_GAP,     TAPE_HANG,
                                         TAPE_LABEL,  TAPE_NOTE, TAPE_WINDOW,  TAPE_ORDER};
    const char *temporary = getenv("TMPDIR");
    snprintf(tape, sizeof tape, "%s/gputape-fuzz-XXXXXX", temporary ? temporary : "/tmp");
    REQUIRE(mkdtemp(tape) && (stderr = fopen("/dev/null", "w")));
    uint64_t kinds = recover_all((edit_list){&(edit){0}, 0});
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        REQUIRE(kinds >> expected[i] & 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    if (!tape[0])
        set_up();
    recover_all((edit_list){(const edit *)bytes, size / sizeof(edit)});
    return 0;
}
