/* Allocation for gputape's own processes, which stop when memory runs out. Not for the probe. */
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* For a walk over more than a core's cache holds, or over what another core wrote. */
static inline void fetch_ahead(const void *at) {
    __builtin_prefetch((const void *)((uintptr_t)at + 2048));
}

__attribute__((returns_nonnull)) void *allocate(size_t count, size_t size); /* zeroed */
__attribute__((returns_nonnull)) void *grow(void *items, size_t *capacity, size_t needed,
                                            size_t size);
void *copy_bytes(const void *bytes, size_t size); /* NULL for none */
__attribute__((returns_nonnull)) char *copy_text(const char *text);
/* open_memstream: both are set at each fflush and at fclose, and the caller frees the text. */
__attribute__((returns_nonnull)) FILE *open_text(char **text, size_t *size);

/* A growing array; all zeros is an empty one. Growth moves the items. */
#define LIST(type)       \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }
#define LIST_RESERVE(list, needed)                                                            \
    ((needed) > (list).capacity ? (void)((list).items = grow((list).items, &(list).capacity,  \
                                                             (needed), sizeof *(list).items)) \
                                : (void)0)
/* Yields a pointer to the new last item, which the caller fills. */
#define LIST_PUSH(list) (LIST_RESERVE(list, (list).count + 1), &(list).items[(list).count++])
/* Yields a pointer to that item, of a list that is filled up with zeros as far as it takes. */
#define LIST_AT(list, place)                                                     \
    ((size_t)(place) < (list).count                                              \
         ? (void)0                                                               \
         : (LIST_RESERVE(list, (size_t)(place) + 1),                             \
            memset((list).items + (list).count, 0,                               \
                   ((size_t)(place) + 1 - (list).count) * sizeof *(list).items), \
            (void)((list).count = (size_t)(place) + 1)),                         \
     &(list).items[place])
#define LIST_EACH(item, list)                            \
    for (__typeof__(&*(list).items) item = (list).items; \
         item && item < (list).items + (list).count; item++)
#define LIST_SORT(list, order) \
    ((list).count ? qsort((list).items, (list).count, sizeof *(list).items, order) : (void)0)
/* Overwrites `copy`, without freeing what it had. */
#define LIST_COPY(copy, list)                                                      \
    ((copy).items = copy_bytes((list).items, (list).count * sizeof *(list).items), \
     (copy).count = (copy).capacity = (list).count)
#define LIST_FREE(list) \
    (free((list).items), (list).items = NULL, (list).count = (list).capacity = 0)
