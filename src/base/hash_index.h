/* Finds items that are kept elsewhere and numbered from 1, by their hashes. It takes about a third
 * of the memory of a map. All zeros is an empty one. */
#pragma once
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint32_t hash, number; /* a slot whose number is 0 is empty */
} index_slot;

typedef struct {
    index_slot *slots;
    size_t capacity, count;
} hash_index;

typedef struct {
    const hash_index *index;
    uint32_t hash, at;
} index_search;

static inline index_search index_look_for(const hash_index *index, uint64_t hash) {
    return (index_search){index, (uint32_t)hash, (uint32_t)hash};
}

/* The next item that may have that hash, which the caller compares; 0 at the end. */
static inline uint32_t index_next(index_search *search) {
    for (const hash_index *index = search->index; index->count;) {
        index_slot slot = index->slots[search->at++ & (index->capacity - 1)];
        if (!slot.number || slot.hash == search->hash)
            return slot.number;
    }
    return 0;
}

void index_add(hash_index *index, uint64_t hash); /* its number is the new `count` */
void index_free(hash_index *index);               /* leaves it empty and usable */
