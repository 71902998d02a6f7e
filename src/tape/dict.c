#include "tape/dict.h"

#include "base/hash.h"
#include "base/hash_index.h"
#include "base/memory.h"
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

/* Pages grow with the dictionary: a reader makes one for each segment, and most are small. */
enum { SMALLEST_PAGE = 4096, LARGEST_PAGE = 2 * (TAPE_MAX_TEXT + 1) };

typedef struct {
    const void *content;
    uint32_t size;
    tape_kind kind;
} entry;

struct tape_dict {
    LIST(entry) entries;
    hash_index by_hash; /* may lack the latest entries, until something is put in */
    LIST(char *) pages;
    char *page_rest;
    size_t page_room, page_bytes;
};

tape_dict *tape_dict_new(void) {
    static const int64_t zeros[TAPE_MAX_FIELDS];
    tape_dict *dict = allocate(1, sizeof *dict);
    *LIST_PUSH(dict->entries) = (entry){.content = zeros};
    return dict;
}

void tape_dict_free(tape_dict *dict) {
    if (!dict)
        return;
    LIST_EACH(page, dict->pages)
        free(*page);
    LIST_FREE(dict->pages);
    LIST_FREE(dict->entries);
    index_free(&dict->by_hash);
    free(dict);
}

void tape_dict_trim(tape_dict *dict) {
    index_free(&dict->by_hash);
}

size_t tape_dict_count(const tape_dict *dict) {
    return dict->entries.count;
}

size_t tape_dict_bytes(const tape_dict *dict) {
    return dict->page_bytes + dict->entries.capacity * sizeof(entry) +
           dict->by_hash.capacity * sizeof(index_slot);
}

static const void *store(tape_dict *dict, const void *content, size_t size) {
    size_t aligned = (size + 7) & ~(size_t)7;
    if (!dict->page_rest || aligned > dict->page_room) {
        dict->page_room = MIN(SMALLEST_PAGE + dict->page_bytes + aligned, LARGEST_PAGE);
        dict->page_bytes += dict->page_room;
        *LIST_PUSH(dict->pages) = dict->page_rest = allocate(1, dict->page_room);
    }
    dict->page_room -= aligned;
    dict->page_rest += aligned;
    return memcpy(dict->page_rest - aligned, content, size);
}

tape_ref tape_append(tape_dict *dict, tape_kind kind, const void *content, size_t size) {
    *LIST_PUSH(dict->entries) = (entry){store(dict, content, size), (uint32_t)size, kind};
    return (tape_ref)dict->entries.count - 1;
}

void tape_append_range(tape_dict *dict, const tape_dict *source, size_t first, size_t end) {
    for (const entry *next = source->entries.items + first; first < end; first++, next++)
        tape_append(dict, next->kind, next->content, next->size);
}

static void complete_index(tape_dict *dict) {
    while (dict->by_hash.count + 1 < dict->entries.count) {
        const entry *next = &dict->entries.items[dict->by_hash.count + 1];
        index_add(&dict->by_hash, hash_bytes(next->content, next->size) + next->kind);
    }
}

static tape_ref intern(tape_dict *dict, tape_kind kind, const void *content, size_t size) {
    complete_index(dict);
    uint64_t hash = hash_bytes(content, size) + kind;
    index_search search = index_look_for(&dict->by_hash, hash);
    for (tape_ref ref; (ref = index_next(&search));) {
        const entry *known = &dict->entries.items[ref];
        if (known->kind == kind && known->size == size && !memcmp(known->content, content, size))
            return ref;
    }
    index_add(&dict->by_hash, hash);
    return tape_append(dict, kind, content, size);
}

tape_ref tape_put_text(tape_dict *dict, const char *text) {
    if (!text)
        return 0;
    size_t length = strlen(text);
    if (length <= TAPE_MAX_TEXT)
        return intern(dict, TAPE_TEXT, text, length + 1);
    char cut[TAPE_MAX_TEXT + 1];
    int size = snprintf(cut, sizeof cut, "%.*s...%016" PRIx64, TAPE_MAX_TEXT - 19, text,
                        hash_bytes(text, length));
    return intern(dict, TAPE_TEXT, cut, (size_t)size + 1);
}

const char *tape_get_text(const tape_dict *dict, int64_t ref) {
    return tape_fields(dict, ref);
}

tape_ref tape_put(tape_dict *dict, tape_kind kind, const void *fields) {
    return intern(dict, kind, fields, (size_t)tape_kinds[kind].field_count * sizeof(int64_t));
}

tape_kind tape_kind_of(const tape_dict *dict, int64_t ref) {
    return dict->entries.items[ref].kind;
}

const void *tape_fields(const tape_dict *dict, int64_t ref) {
    return dict->entries.items[ref].content;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as TAPE_MAX_DEPTH
tape_ref tape_import(tape_dict *dict, const tape_dict *source, int64_t ref) {
    if (!ref)
        return 0;
    entry original = source->entries.items[ref];
    if (original.kind == TAPE_TEXT)
        return intern(dict, TAPE_TEXT, original.content, original.size);
    int64_t fields[TAPE_MAX_FIELDS];
    memcpy(fields, original.content, original.size);
    const tape_kind_info *info = &tape_kinds[original.kind];
    for (int i = 0; i < info->field_count; i++)
        if (info->fields[i].refers_to)
            fields[i] = tape_import(dict, source, fields[i]);
    return tape_put(dict, original.kind, fields);
}
