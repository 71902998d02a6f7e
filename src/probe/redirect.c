#include "probe/redirect.h"

#include "base/memory.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

// NOLINTBEGIN(performance-no-int-to-ptr): the loader gives addresses as numbers

enum { FILTER_BITS = 1 << 14, NEWEST_HEAP_BYTES = 8 << 20, MOST_ALIASES = 8 };

/* Of an entry of /proc/self/pagemap. */
#define PAGE_IS_FILE (UINT64_C(1) << 61)
#define PAGE_IS_IN_USE (UINT64_C(3) << 62) /* present or swapped */

typedef struct {
    uintptr_t page;
    int protection;
} page_query;

/* Static, since the stack is searched too. */
static struct {
    const redirection *all;
    size_t count;
    uint8_t filter[FILTER_BITS / 8];
    int pagemap;
    bool succeeded;
} task;

static uintptr_t page_of(uintptr_t address) {
    return address & -(uintptr_t)getpagesize();
}

#define EACH_PART(part, object)                        \
    for (const ElfW(Phdr) *part = (object)->dlpi_phdr; \
         part < (object)->dlpi_phdr + (object)->dlpi_phnum; part++)

static int find_protection(struct dl_phdr_info *object, size_t size, void *argument) {
    (void)size;
    page_query *query = argument;
    EACH_PART(part, object) {
        uintptr_t start = object->dlpi_addr + part->p_vaddr, end = start + part->p_memsz;
        if (part->p_type == PT_LOAD && query->page >= page_of(start) && query->page < end &&
            !query->protection)
            query->protection = PROT_READ | (part->p_flags & PF_W ? PROT_WRITE : 0) |
                                (part->p_flags & PF_X ? PROT_EXEC : 0);
        if (part->p_type == PT_GNU_RELRO && query->page >= page_of(start) &&
            query->page < page_of(end))
            query->protection = PROT_READ;
    }
    return query->protection;
}

#define UNCHECKED __attribute__((no_sanitize("address", "thread")))

/* Leaves the word alone if its owner has changed it meanwhile. */
UNCHECKED static bool overwrite(uintptr_t *word, uintptr_t found, uintptr_t value) {
    page_query query = {.page = page_of((uintptr_t)word)};
    dl_iterate_phdr(find_protection, &query);
    void *page = (void *)query.page;
    bool is_protected = query.protection && !(query.protection & PROT_WRITE);
    if (is_protected && mprotect(page, getpagesize(), query.protection | PROT_WRITE) != 0)
        return false;
    __atomic_compare_exchange_n(word, &found, value, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED);
    return !is_protected || mprotect(page, getpagesize(), query.protection) == 0;
}

bool redirect_symbol(redirection wanted) {
    Dl_info found;
    ElfW(Sym) *symbol = NULL;
    int changed = 0;
    for (; changed < MOST_ALIASES &&
           dladdr1(wanted.original, &found, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
           found.dli_saddr == wanted.original;
         changed++)
        if (!overwrite(&symbol->st_value, symbol->st_value,
                       symbol->st_value + (uintptr_t)wanted.replacement -
                           (uintptr_t)wanted.original))
            return false;
    return changed;
}

static size_t filter_bit(uintptr_t address) {
    return address * 0x9E3779B97F4A7C15U >> 32 & (FILTER_BITS - 1);
}

/* A word that equals a function's address points to it: nothing else has those 47 bits. `words` may
 * be a copy of those at `home`. */
UNCHECKED static void replace_pointers(const uintptr_t *words, size_t count, uintptr_t *home) {
    for (size_t i = 0; i < count; i++) {
        uintptr_t word = words[i];
        size_t bit = filter_bit(word);
        if (!word || !(task.filter[bit / 8] >> bit % 8 & 1))
            continue;
        for (const redirection *each = task.all; each < task.all + task.count; each++)
            if (word == (uintptr_t)each->original)
                task.succeeded &= overwrite(home + i, word, (uintptr_t)each->replacement);
    }
}

/* Only pages that the process has written can hold an address. The others, often hundreds of
 * megabytes, would have to be read from disk. */
static void search_written_pages(uintptr_t start, uintptr_t end) {
    size_t page_bytes = (size_t)getpagesize();
    uint64_t states[512];
    for (uintptr_t page = page_of(start); page < end;) {
        ssize_t got =
            pread(task.pagemap, states, sizeof states, (off_t)(page / page_bytes * sizeof *states));
        for (size_t i = 0; i < COUNT_OF(states) && page < end; i++, page += page_bytes) {
            bool is_known = got >= (ssize_t)((i + 1) * sizeof *states);
            uintptr_t from = MAX(page, roundup(start, sizeof page)),
                      to = MIN(page + page_bytes, end);
            if (from < to &&
                (!is_known || (states[i] & PAGE_IS_IN_USE && !(states[i] & PAGE_IS_FILE))))
                replace_pointers((uintptr_t *)from, (to - from) / sizeof page, (uintptr_t *)from);
        }
    }
}

static bool holds(const struct dl_phdr_info *object, const void *address) {
    EACH_PART(part, object)
        if (part->p_type == PT_LOAD &&
            (uintptr_t)address - (object->dlpi_addr + part->p_vaddr) < part->p_memsz)
            return true;
    return false;
}

/* The probe and the libraries themselves keep the originals. */
static int search_object(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)size, (void)unused;
    bool is_exempt = holds(object, &task);
    for (size_t i = 0; i < task.count && !is_exempt; i++)
        is_exempt = task.all[i].original && holds(object, task.all[i].original);
    EACH_PART(part, object) {
        uintptr_t start = object->dlpi_addr + part->p_vaddr;
        if (!is_exempt && part->p_type == PT_LOAD && part->p_flags & PF_W)
            search_written_pages(start, start + part->p_memsz);
    }
    return 0;
}

/* Through the kernel, since another thread may shrink it. */
static void search_heap(void) {
    static uintptr_t copy[8192];
    int memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
    uintptr_t top = page_of((uintptr_t)sbrk(0) + (uintptr_t)getpagesize() - 1);
    size_t bytes = sizeof copy;
    for (uintptr_t at = top; top - at < NEWEST_HEAP_BYTES && bytes >= (size_t)getpagesize();) {
        if (pread(memory, copy, bytes, (off_t)(at - bytes)) != (ssize_t)bytes) {
            bytes /= 2;
            continue;
        }
        at -= bytes;
        replace_pointers(copy, bytes / sizeof *copy, (uintptr_t *)at);
    }
    if (memory >= 0)
        close(memory);
}

__attribute__((noinline)) static void search_callers_frames(void) {
    pthread_attr_t thread;
    void *lowest = NULL;
    size_t bytes = 0;
    if (pthread_getattr_np(pthread_self(), &thread) != 0)
        return;
    pthread_attr_getstack(&thread, &lowest, &bytes);
    pthread_attr_destroy(&thread);
    uintptr_t *here = __builtin_frame_address(0), *top = (uintptr_t *)((char *)lowest + bytes);
    if (here >= (uintptr_t *)lowest && here < top) /* not so in a coroutine */
        replace_pointers(here, (size_t)(top - here), here);
}

/* What the callers have in registers is put on the stack, and comes back changed. */
__attribute__((noinline)) static void search_stack(void) {
    __builtin_unwind_init();
    search_callers_frames();
    __asm__ volatile("" ::: "memory"); /* no tail call */
}

bool redirect(const redirection *all, size_t count) {
    task.all = all;
    task.count = count;
    task.succeeded = true;
    for (size_t i = 0; i < count; i++) {
        size_t bit = filter_bit((uintptr_t)all[i].original);
        task.filter[bit / 8] |= (uint8_t)(1U << bit % 8);
        task.succeeded &= !all[i].original || redirect_symbol(all[i]);
    }
    task.pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    dl_iterate_phdr(search_object, NULL);
    if (task.pagemap >= 0)
        close(task.pagemap);
    search_heap();
    search_stack();
    return task.succeeded;
}

// NOLINTEND(performance-no-int-to-ptr)
