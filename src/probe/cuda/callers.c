#include "probe/cuda/callers.h"

#include "base/memory.h"
#include "probe/cuda/solo.h"
#include "probe/names.h"
#include <string.h>

enum { NAME_PREFIX_BYTES = 12 };

_Thread_local caller *own_caller;
_Thread_local int own_calls;
READ_AT_EACH_LAUNCH _Atomic uint32_t handles_epoch = 1;

/* Never shrinks, so it is walked without a lock; an ended thread's entry goes to the next. */
static _Atomic(caller *) all_callers;
static _Atomic bool has_collectives;
static pthread_key_t thread_end_key;

/* It may have been cancelled in a call. */
static void end_thread(void *entry) {
    caller *ended = entry;
    own_caller = NULL;
    solo_leave_call();
    ended->in_call = ended->in_launch = ended->is_captured = false;
    ended->sample = NULL;
    ended->stream = NULL;
    memset(ended->streams, 0, sizeof ended->streams);
    atomic_store(&ended->launching, false);
    atomic_store(&ended->in_hook, false);
    atomic_store(&ended->taken, false);
}

static void make_key(void) {
    pthread_key_create(&thread_end_key, end_thread);
}

caller *caller_for_new_thread(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    job_context entered = probe_enter();
    pthread_once(&once, make_key);
    /* Before glibc 2.39, a thread reaches all libraries' thread-local data the slow way until it
     * has reached that of the newest one, which may be us. */
    static _Thread_local volatile bool touched __attribute__((tls_model("global-dynamic")));
    touched = !touched;
    caller *entry = atomic_load(&all_callers);
    while (entry && atomic_exchange(&entry->taken, true))
        entry = entry->next;
    if (!entry && (entry = calloc(1, sizeof *entry))) {
        entry->taken = true;
        entry->next = atomic_load(&all_callers);
        while (!atomic_compare_exchange_weak(&all_callers, &entry->next, entry))
            continue;
    }
    if (entry)
        pthread_setspecific(thread_end_key, entry);
    probe_leave(entered);
    return own_caller = entry;
}

/* Crowded entries give way in turn, so that two kernels in use do not evict each other for ever. */
static known_work *entry_for(caller *self, const void *handle) {
    known_work *known = caller_find(self, handle);
    if (known->handle == handle)
        return known;
    if (known->handle)
        known = &self->works[(slot_for(handle, KNOWN_WORKS) + self->evictions++ % MOST_PROBES) %
                             KNOWN_WORKS];
    *known = (known_work){.handle = handle};
    return known;
}

bool is_collective_name(const char *symbol) {
    return memmem(symbol, strnlen(symbol, NAME_PREFIX_BYTES), "nccl", strlen("nccl"));
}

/* A launch takes a CUkernel in place of a CUfunction. */
static void learn_name(known_work *known, CUfunction function) {
    const char *symbol = NULL;
    own_calls++;
    if (function && driver_can_do_without_cupti() &&
        cuda.cuKernelGetName(&symbol, (CUkernel)function) != CUDA_SUCCESS &&
        cuda.cuFuncGetName(&symbol, function) != CUDA_SUCCESS)
        symbol = NULL;
    own_calls--;
    name_id name = symbol ? name_intern(symbol) : NAME_NONE;
    if (name != known->name)
        *known =
            (known_work){function, name, .is_collective = symbol && is_collective_name(symbol)};
    if (known->is_collective)
        has_collectives = true;
}

known_work *caller_kernel(caller *self, CUfunction function) {
    known_work *known = entry_for(self, function);
    uint32_t epoch = atomic_load_explicit(&handles_epoch, memory_order_relaxed);
    if (__builtin_expect(known->handles_epoch != epoch, false)) {
        learn_name(known, function);
        known->handles_epoch = epoch;
    }
    return known;
}

known_work *caller_graph(caller *self, CUgraphExec graph) {
    known_work *known = entry_for(self, graph);
    known->name = NAME_NONE;
    known->handles_epoch = 0; /* its address may come back as a kernel's */
    return known;
}

void callers_forget_handles(void) {
    atomic_fetch_add(&handles_epoch, 1);
}

#define EACH_CALLER(each) for (caller *each = atomic_load(&all_callers); each; each = each->next)

uint64_t callers_total(caller_count_id id) {
    uint64_t total = 0;
    EACH_CALLER(each)
        total += each->counts[id];
    return total;
}

bool callers_are_launching(void) {
    EACH_CALLER(each)
        if (atomic_load(&each->launching))
            return true;
    return false;
}

bool callers_are_in_hooks(void) {
    EACH_CALLER(each)
        if (each != own_caller && atomic_load(&each->in_hook))
            return true;
    return false;
}

bool callers_use_collectives(void) {
    return has_collectives;
}
