#include "tape/codec/records.h"

enum { MAX_STORED_FIELDS = 63 };

static bool read_layout(record_reader *records, byte_cursor *in) {
    uint64_t kind = take_varint(in), field_count = take_varint(in), ref_fields = take_varint(in);
    if (kind <= TAPE_TEXT || kind >= COUNT_OF(records->layouts) || !field_count ||
        field_count > MAX_STORED_FIELDS || records->layouts[kind].field_count)
        return false;
    records->layouts[kind].field_count = field_count;
    records->layouts[kind].ref_fields = ref_fields;
    if (kind >= TAPE_KIND_COUNT)
        return true;
    int64_t shared = MIN((int64_t)field_count, tape_kinds[kind].field_count);
    return !((ref_fields ^ ref_fields_of((tape_kind)kind)) & ((UINT64_C(1) << shared) - 1));
}

static bool read_text(record_reader *records, byte_cursor *in) {
    size_t length = strnlen((const char *)in->at, in->left);
    const char *text = (const char *)take_bytes(in, length + 1);
    if (!text || length > TAPE_MAX_TEXT)
        return false;
    *LIST_PUSH(records->entries) = (record_entry){
        .ref = tape_append(records->dict, TAPE_TEXT, text, length + 1), .kind = TAPE_TEXT};
    return true;
}

/* Fields that the segment lacks stay 0, and those that this build lacks are dropped. */
static bool read_entry(record_reader *records, byte_cursor *in) {
    uint64_t kind = take_varint(in);
    if (kind >= COUNT_OF(records->layouts) || !records->layouts[kind].field_count)
        return false;
    const tape_kind_info *info = &tape_kinds[kind < TAPE_KIND_COUNT ? kind : TAPE_NONE];
    int64_t fields[TAPE_MAX_FIELDS] = {0};
    int64_t depth = 1;
    for (int i = 0; i < (int)records->layouts[kind].field_count; i++) {
        uint64_t stored = take_varint(in);
        if (i >= info->field_count || !stored)
            continue;
        if (!info->fields[i].refers_to) {
            fields[i] = (int64_t)unzigzag(stored);
            continue;
        }
        if (stored > records->entries.count)
            return false;
        record_entry target = records->entries.items[stored - 1];
        if (target.kind != info->fields[i].refers_to)
            return false;
        if (target.kind == kind)
            depth = MAX(depth, target.depth + 1);
        fields[i] = target.ref;
    }
    if (depth > TAPE_MAX_DEPTH)
        return false;
    size_t size = (size_t)info->field_count * sizeof *fields;
    tape_ref ref = size ? tape_append(records->dict, (tape_kind)kind, fields, size) : 0;
    *LIST_PUSH(records->entries) = (record_entry){ref, (uint16_t)depth, (uint8_t)kind};
    return true;
}

static bool read_site(record_reader *records, byte_cursor *in) {
    uint64_t back = take_varint(in), lane = take_varint(in);
    if (back >= records->entries.count || lane >= 2 * LANE_COUNT)
        return false;
    record_entry entry = records->entries.items[records->entries.count - 1 - back];
    records->has_unknown_sites |= !entry.ref;
    *LIST_PUSH(records->sites) = (model_site){
        .ref = entry.ref, .lane = (uint16_t)(lane / 2), .is_work = lane % 2, .kind = entry.kind};
    return entry.kind >= TAPE_SCOPE;
}

bool records_read(record_reader *records, byte_cursor in) {
    static bool (*const readers[])(record_reader *, byte_cursor *) = {
        [RECORD_LAYOUT] = read_layout,
        [RECORD_TEXT] = read_text,
        [RECORD_ENTRY] = read_entry,
        [RECORD_SITE] = read_site,
    };
    while (in.left) {
        uint64_t type = take_varint(&in);
        if (type >= COUNT_OF(readers) || !readers[type](records, &in) || in.overrun ||
            records->entries.count > SEGMENT_MAX_ENTRIES ||
            records->sites.count > SEGMENT_MAX_SITES)
            return false;
    }
    return true;
}

void record_reader_reset(record_reader *records) {
    record_reader_free(records);
    *records = (record_reader){.dict = tape_dict_new()};
}

void record_reader_free(record_reader *records) {
    tape_dict_free(records->dict);
    LIST_FREE(records->entries);
    LIST_FREE(records->sites);
}
