#include "tape/importer.h"

// NOLINTNEXTLINE(misc-no-recursion): as deep as TAPE_MAX_DEPTH
tape_ref import_new_ref(tape_importer *from, int64_t ref) {
    tape_kind kind = tape_kind_of(from->source, ref);
    if (kind == TAPE_TEXT)
        return *LIST_AT(from->copied, ref) = tape_import(from->target, from->source, ref);
    const tape_kind_info *info = &tape_kinds[kind];
    const int64_t *original = tape_fields(from->source, ref);
    int64_t fields[TAPE_MAX_FIELDS];
    for (int i = 0; i < info->field_count; i++)
        fields[i] = info->fields[i].refers_to ? import_ref(from, original[i]) : original[i];
    return *LIST_AT(from->copied, ref) = tape_put(from->target, kind, fields);
}
