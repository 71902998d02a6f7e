#include "tape/track/head.h"

#include "base/clock.h"
#include "base/hash.h"
#include "tape/attendance.h"
#include "tape/codec/unpacker.h"
#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <unistd.h>

const char DAMAGE_MISSING[] = "missing";

/* Why a file could not be opened or read. */
static const char *damage_from_errno(void) {
    return errno == ENOENT ? DAMAGE_MISSING : errno == EINVAL ? "not a file" : strerror(errno);
}

track_head head_empty(void) {
    return (track_head){.magic = "GTAPHED", .first_segment = 1};
}

static uint64_t head_checksum(const track_head *head) {
    return hash_bytes(head, offsetof(track_head, checksum));
}

bool head_write(int file, track_head *head) {
    head->sequence++;
    head->checksum = head_checksum(head);
    return file_write(file, head, sizeof *head, 0);
}

static bool within(int64_t number, int64_t low, int64_t high) {
    return number >= low && number <= high;
}

static bool is_span(int64_t first, int64_t last) {
    return within(first, 0, last);
}

static bool is_loss(head_loss loss) {
    return within(loss.count, 0, INT64_MAX / 2) && is_span(loss.first, loss.last);
}

static bool is_plausible(const track_head *head) {
    return memcmp(head->magic, head_empty().magic, sizeof head->magic) == 0 &&
           within(head->sequence, 0, INT64_MAX / 2) && within(head->first_segment, 1, INT32_MAX) &&
           within(head->last_segment, head->first_segment - 1, INT32_MAX) &&
           within(head->last_size, 0, SEGMENT_MAX_BYTES) &&
           within(head->summary_size, 0, SEGMENT_MAX_BYTES) && within(head->live_number, 0, 1) &&
           within(head->live_size, 0, SEGMENT_MAX_BYTES) &&
           within(head->bookmark_size, 0, head->live_size) &&
           within(head->past_damage, 0, INT32_MAX) && head->live_left_out >= 0 &&
           is_span(head->extent.first, head->extent.last) &&
           is_span(head->live_extent.first, head->live_extent.last) && is_loss(head->unwritten) &&
           is_loss(head->refused);
}

const char *head_read(int file, track_head *head) {
    /* A read that overlaps a write can see half of it. */
    for (int tries = 0, without_writer = 0; tries < 1000 && without_writer < 2; tries++) {
        ssize_t size = pread(file, head, sizeof *head, 0);
        if (size < 0)
            return damage_from_errno();
        if (size < (ssize_t)sizeof *head)
            return DAMAGE_TRUNCATED;
        if (head->checksum == head_checksum(head))
            return is_plausible(head) ? NULL : DAMAGE_MALFORMED;
        if (head_has_writer(file))
            sleep_ns(MILLISECOND);
        else
            without_writer++;
    }
    return DAMAGE_CHECKSUM;
}

static tape_extent extent_of_rest(tape_unpacker *unpacker) {
    tape_extent extent = {0};
    for (tape_reading reading; unpacker_next(unpacker, &reading);) {
        for (size_t i = 0; i < reading.batch.count; i++) {
            tape_event event = reading.batch.events[i];
            tape_kind kind = tape_kind_of(reading.batch.dict, event.site);
            extent_add(&extent, (tape_extent){event.start, event.end, KIND_BIT(kind)});
        }
    }
    return extent;
}

static tape_extent measure(const track_id *track, track_file_type type, int64_t number,
                           tape_unpacker *unpacker, int64_t *size) {
    byte_list bytes = {0};
    int file = track_open(track, type, number, O_RDONLY);
    file_read(file, SEGMENT_MAX_BYTES, &bytes);
    file_close(file);
    if (type == FILE_SUMMARY)
        unpacker_open_all(unpacker, bytes.items, bytes.count);
    else
        unpacker_open_segment(unpacker, number, bytes.items, bytes.count);
    tape_extent extent = extent_of_rest(unpacker);
    *size = (int64_t)bytes.count;
    LIST_FREE(bytes);
    return extent;
}

static track_head head_rebuild(const track_id *track) {
    track_head head = head_empty();
    tape_unpacker *unpacker = unpacker_new();
    number_list summaries = track_list(track, FILE_SUMMARY);
    number_list segments = track_list(track, FILE_SEGMENT);
    /* Of two summaries the later one may be half written; the earlier still has its segments. */
    if (summaries.count && summaries.items[0] > 1) {
        head.first_segment = summaries.items[0];
        head.extent =
            measure(track, FILE_SUMMARY, head.first_segment, unpacker, &head.summary_size);
    }
    head.last_segment = head.first_segment - 1;
    LIST_EACH(number, segments) {
        if (*number < head.first_segment)
            continue;
        head.last_segment = *number;
        head.last_extent = measure(track, FILE_SEGMENT, *number, unpacker, &head.last_size);
        extent_add(&head.extent, head.last_extent);
    }
    LIST_FREE(summaries);
    LIST_FREE(segments);
    unpacker_free(unpacker);
    return head;
}

const char *head_load(const track_id *track, int file, track_head *head) {
    const char *damage = file < 0 ? damage_from_errno() : head_read(file, head);
    if (!damage)
        return NULL;
    *head = head_rebuild(track);
    if (file < 0 || damage != DAMAGE_TRUNCATED)
        return damage;
    /* A writer makes its head before any other file, and may have filled it meanwhile. */
    number_list live_files = track_list(track, FILE_LIVE);
    bool is_new = !file_size(file) && !live_files.count && !head->last_segment;
    LIST_FREE(live_files);
    track_head written;
    if (head_read(file, &written))
        return is_new ? NULL : damage;
    *head = written;
    return NULL;
}

static const char *read_exactly(int file, int64_t size, byte_list *out) {
    out->count = 0;
    if (file < 0 || !file_read(file, size, out))
        return damage_from_errno();
    return (int64_t)out->count < size ? DAMAGE_TRUNCATED : NULL;
}

const char *head_read_live(const track_id *track, const track_head *head, byte_list *out) {
    out->count = 0;
    if (!head->live_size)
        return NULL;
    int file = track_open(track, FILE_LIVE, head->live_number, O_RDONLY);
    const char *damage = read_exactly(file, head->live_size, out);
    file_close(file);
    if (!damage && hash_bytes(out->items, out->count) != head->live_checksum)
        damage = DAMAGE_CHECKSUM;
    if (damage)
        out->count = 0;
    return damage;
}

const char *head_read_summary(const track_head *head, int file, byte_list *out) {
    return read_exactly(file, head->summary_size, out);
}

const char *head_read_segment(const track_head *head, int file, int64_t number, byte_list *out) {
    /* The last segment may be growing, and its header being rewritten. */
    if (number == head->last_segment)
        return read_exactly(file, head->last_size, out);
    out->count = 0;
    if (file < 0 || !file_read(file, SEGMENT_MAX_BYTES, out))
        return damage_from_errno();
    segment_header header;
    const char *damage = segment_header_read(out->items, out->count, &header);
    if (damage && damage != DAMAGE_CHECKSUM)
        out->count = 0;
    if (damage || header.size == (int64_t)out->count)
        return damage;
    return header.size > (int64_t)out->count ? DAMAGE_TRUNCATED : "longer than its header says";
}
