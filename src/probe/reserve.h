/* Address space for a table that may grow large. Only the pages that are touched take memory. */
#pragma once
#include <errno.h>
#include <stddef.h>
#include <sys/mman.h>

/* NULL if there is none. Keeps errno. */
static inline void *reserve_memory(size_t size) {
    int error = errno;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory != MAP_FAILED)
        madvise(memory, size, MADV_NOHUGEPAGE);
    errno = error;
    return memory == MAP_FAILED ? NULL : memory;
}
