/* The input is a list of edits to the parts of a sound tape that has every kind. The checksums are
 * made after the edits. The reader must keep its promises, and the summary must take the result. */
#include "../unit/tape_forge.h"
#include "base/hash.h"
#include "tape/codec/packer.h"
#include "tape/folder.h"
#include "tape/summary.h"
#include <stdio.h>
#include <unistd.h>

#define REQUIRE(condition) \
    ((condition) ? (void)0 : (fputs("broken: " #condition "\n", stderr), abort()))

typedef enum { CONTENT, BITS, COUNTS, PACKED, FILE_BYTES, HEAD, MORE_RECORDS, PART_COUNT } part;
enum { EDIT_SIZE = 4 }; /* the part, two bytes of offset, the new byte */

static char tape[256];
static track_id track = {.name = {"host"}};
static segment_block sound_block;
static byte_list sound_content, sound_bits;

static tape_ref sample_entry(tape_dict *dict, tape_kind kind, const tape_ref *of_kind) {
    int64_t fields[TAPE_MAX_FIELDS];
    for (int i = 0; i < tape_kinds[kind].field_count; i++) {
        tape_kind target = tape_kinds[kind].fields[i].refers_to;
        fields[i] = target ? of_kind[target] : i % 3;
    }
    return tape_put(dict, kind, fields);
}

static void take_apart(const byte_list *segment) {
    byte_cursor in = {segment->items, segment->count, false};
    take_bytes(&in, sizeof(segment_header));
    REQUIRE(!block_take(&in, &(segment_place){0, sizeof(segment_header)}, &sound_block));
    bytes_append(&sound_bits, sound_block.bits, sound_block.bits_size);
    ZSTD_DCtx *zstd = ZSTD_createDCtx();
    ZSTD_outBuffer out = {bytes_extend(&sound_content, 1 << 16), 1 << 16, 0};
    ZSTD_decompressStream(zstd, &out,
                          &(ZSTD_inBuffer){sound_block.packed, sound_block.packed_size, 0});
    sound_content.count = out.pos;
    ZSTD_freeDCtx(zstd);
}

static void make_sound_block(void) {
    tape_dict *dict = tape_dict_new();
    tape_ref of_kind[TAPE_KIND_COUNT] = {[TAPE_TEXT] = tape_put_text(dict, "name")};
    LIST(tape_event) events = {0};
    for (int64_t round = 1; round <= 2; round++) {
        for (tape_kind kind = TAPE_PROCESS; kind < TAPE_KIND_COUNT; kind++) {
            of_kind[kind] = sample_entry(dict, kind, of_kind);
            int64_t start = (round * TAPE_KIND_COUNT + kind) << 20;
            if (kind >= TAPE_SCOPE)
                *LIST_PUSH(events) =
                    (tape_event){start, start + 99 * kind, start - 7, of_kind[kind]};
        }
    }
    tape_packer *packer = packer_new(dict, SEGMENT_MAX_BYTES);
    byte_list segment = {0};
    REQUIRE(!packer_pack_all(packer, events.items, events.count, &segment));
    take_apart(&segment);
    packer_free(packer);
    tape_dict_free(dict);
    LIST_FREE(events);
    LIST_FREE(segment);
}

static void apply(const uint8_t *edits, size_t size, part edited, void *bytes, size_t length) {
    if (!bytes || !length)
        return;
    for (const uint8_t *edit = edits; edit + EDIT_SIZE <= edits + size; edit += EDIT_SIZE)
        if (edit[0] % PART_COUNT == edited)
            ((uint8_t *)bytes)[(size_t)(edit[1] | edit[2] << 8) % length] = edit[3];
}

static byte_list edited_segment(const uint8_t *edits, size_t size) {
    segment_block block = sound_block;
    byte_list content = {0}, bits = {0};
    bytes_append(&content, sound_content.items, block.record_bytes);
    for (size_t at = 0; at + EDIT_SIZE <= size; at += EDIT_SIZE)
        if (edits[at] % PART_COUNT == MORE_RECORDS)
            bytes_append(&content, edits + at + 1, 1 + edits[at] / PART_COUNT % 3);
    block.record_bytes = content.count;
    bytes_append(&content, sound_content.items + sound_block.record_bytes,
                 sound_content.count - sound_block.record_bytes);
    bytes_append(&bits, sound_bits.items, sound_bits.count);
    apply(edits, size, CONTENT, content.items, content.count);
    apply(edits, size, BITS, bits.items, bits.count);
    apply(edits, size, COUNTS, &block, offsetof(segment_block, packed));
    byte_list packed = forge_packed(&content);
    apply(edits, size, PACKED, packed.items, packed.count);
    block.packed = packed.items;
    block.packed_size = packed.count;
    block.bits = bits.items;
    byte_list segment = forge_segment(2, &block);
    apply(edits, size, FILE_BYTES, segment.items, segment.count);
    LIST_FREE(content);
    LIST_FREE(bits);
    LIST_FREE(packed);
    return segment;
}

/* The same bytes serve as the summary, a segment and the live state. */
static void write_tape(const uint8_t *edits, size_t size) {
    byte_list segment = edited_segment(edits, size);
    REQUIRE(track_create(&track, FILE_SUMMARY, 2, &segment) &&
            track_create(&track, FILE_SEGMENT, 2, &segment) &&
            track_create(&track, FILE_LIVE, 0, &segment));
    track_head head = head_empty();
    head.first_segment = head.last_segment = 2;
    head.last_size = head.summary_size = head.live_size = (int64_t)segment.count;
    head.live_checksum = hash_bytes(segment.items, segment.count);
    apply(edits, size, HEAD, &head, sizeof head);
    head.sequence &= INT64_MAX >> 1;
    forge_head(&track, head);
    LIST_FREE(segment);
}

static void check_batch(tape_batch batch) {
    size_t ref_count = tape_dict_count(batch.dict);
    for (int64_t ref = 1; ref < (int64_t)ref_count; ref++) {
        const tape_kind_info *info = &tape_kinds[tape_kind_of(batch.dict, ref)];
        const int64_t *fields = tape_fields(batch.dict, ref);
        for (int i = 0; i < info->field_count; i++)
            if (info->fields[i].refers_to && fields[i])
                REQUIRE(fields[i] > 0 && fields[i] < ref &&
                        tape_kind_of(batch.dict, fields[i]) == info->fields[i].refers_to);
    }
    for (size_t i = 0; i < batch.count; i++) {
        tape_event event = batch.events[i];
        REQUIRE(event.start >= 0 && event.start <= event.end);
        REQUIRE(event.site < ref_count && tape_kind_of(batch.dict, event.site) >= TAPE_SCOPE);
    }
}

/* Returns the number of damaged files. */
static size_t read_all(void) {
    failure why;
    tape_reader *reader = tape_reader_open(tape, &why);
    REQUIRE(reader);
    tape_summary *summary = tape_summary_new();
    for (tape_reading reading; tape_reader_next(reader, &reading);) {
        check_batch(reading.batch);
        tape_summary_add(summary, &reading);
    }
    tape_summary_events(summary, 64);
    tape_summary_finish(summary);
    tape_summary_free(summary);
    tape_outline span = tape_reader_outline(reader);
    REQUIRE(span.first >= 0 && span.first <= span.last);
    const tape_damage *damage;
    size_t damaged = tape_reader_damage(reader, &damage);
    tape_reader_close(reader);
    return damaged;
}

static void remove_name(const char *name, void *context) {
    (void)context;
    unlinkat(track.folder, name, 0);
}

static void remove_tape(void) {
    folder_visit(track.folder, remove_name, NULL);
    rmdir(tape);
}

static void set_up(void) {
    const char *temporary = getenv("TMPDIR");
    snprintf(tape, sizeof tape, "%s/gputape-fuzz-XXXXXX", temporary ? temporary : "/tmp");
    failure why;
    REQUIRE(mkdtemp(tape) && tape_create(tape, &why));
    track.folder = tape_open_folder(tape, &why);
    atexit(remove_tape);
    make_sound_block();
    write_tape((const uint8_t[1]){0}, 0);
    REQUIRE(read_all() == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *edits, size_t size) {
    if (!tape[0])
        set_up();
    write_tape(edits, size);
    read_all();
    return 0;
}
