#include "base/memory.h"

#include <string.h>
#include <unistd.h>

static void *or_stop(void *memory) {
    if (!memory) {
        fputs("gputape: out of memory\n", stderr);
        _exit(1);
    }
    return memory;
}

void *allocate(size_t count, size_t size) {
    return or_stop(calloc(count ? count : 1, size));
}

void *grow(void *items, size_t *capacity, size_t needed, size_t size) {
    size_t doubled = *capacity ? *capacity * 2 : 4;
    *capacity = needed > doubled ? needed : doubled;
    return or_stop(reallocarray(items, *capacity, size));
}

void *copy_bytes(const void *bytes, size_t size) {
    return size ? memcpy(or_stop(malloc(size)), bytes, size) : NULL;
}

char *copy_text(const char *text) {
    return or_stop(strdup(text));
}

FILE *open_text(char **text, size_t *size) {
    return or_stop(open_memstream(text, size));
}
