#include "base/hash_index.h"

#include "base/memory.h"

static void place(hash_index *index, index_slot slot) {
    size_t at = slot.hash;
    while (index->slots[at & (index->capacity - 1)].number)
        at++;
    index->slots[at & (index->capacity - 1)] = slot;
}

static void double_capacity(hash_index *index) {
    hash_index old = *index;
    index->capacity = old.capacity ? old.capacity * 2 : 16;
    index->slots = allocate(index->capacity, sizeof *index->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].number)
            place(index, old.slots[i]);
    free(old.slots);
}

void index_add(hash_index *index, uint64_t hash) {
    if (index->count >= index->capacity / 4 * 3)
        double_capacity(index);
    place(index, (index_slot){(uint32_t)hash, (uint32_t)++index->count});
}

void index_free(hash_index *index) {
    free(index->slots);
    *index = (hash_index){0};
}
