#include "probe/cuda/callers.h"

#include "base/memory.h"
#include "probe/cuda/places.h"
#include "probe/cuda/solo.h"
#include "probe/names.h"
#include <string.h>

/* Never shrinks, so it is walked without a lock; an ended thread's entry goes to the next. */
static _Atomic(caller *) all_callers;
static _Atomic uint32_t handles_epoch = 1;
static _Thread_local caller *own __attribute__((tls_model("initial-exec")));
static pthread_key_t thread_end_key;

static void end_thread(void *ended) {
    own = NULL;
    solo_leave_call();
    atomic_store(&((caller *)ended)->launching, false); /* it may have been cancelled in one */
    atomic_store(&((caller *)ended)->taken, false);
}

static void make_key(void) {
    pthread_key_create(&thread_end_key, end_thread);
}

static caller *take_entry(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_key);
    caller *entry = atomic_load(&all_callers);
    while (entry && atomic_exchange(&entry->taken, true))
        entry = entry->next;
    if (!entry && (entry = calloc(1, sizeof *entry))) {
        entry->taken = true;
        entry->next = atomic_load(&all_callers);
        while (!atomic_compare_exchange_weak(&all_callers, &entry->next, entry))
            continue;
    }
    if (entry) {
        entry->handles_epoch = 0;
        pthread_setspecific(thread_end_key, entry);
    }
    return entry;
}

caller *this_caller(void) {
    caller *self = own ? own : (own = take_entry());
    uint32_t epoch = atomic_load_explicit(&handles_epoch, memory_order_relaxed);
    if (self && self->handles_epoch != epoch) {
        memset(self->streams, 0, sizeof self->streams);
        memset(self->kernels, 0, sizeof self->kernels);
        self->handles_epoch = epoch;
    }
    return self;
}

static size_t slot_for(const void *address, size_t slots) {
    return (size_t)((uintptr_t)address * 0x9E3779B97F4A7C15U >> 40) % slots;
}

gpu_place caller_place(caller *self, CUcontext context, CUstream stream) {
    __auto_type known = &self->streams[slot_for(stream, COUNT_OF(self->streams))];
    if (!context || known->context != context || known->stream != stream) {
        known->place = place_of(context, stream);
        /* A default stream has no id until its first use. */
        known->context = known->place.stream == NO_STREAM ? NULL : context;
        known->stream = stream;
    }
    return known->place;
}

name_id caller_kernel_name(caller *self, const char *symbol) {
    __auto_type known = &self->kernels[slot_for(symbol, COUNT_OF(self->kernels))];
    if (known->symbol != symbol) {
        known->name = symbol ? name_intern(symbol) : NAME_NONE;
        known->symbol = symbol;
    }
    return known->name;
}

void callers_forget_handles(void) {
    atomic_fetch_add(&handles_epoch, 1);
}

call_counts callers_total(void) {
    call_counts total = {0};
    for (caller *each = atomic_load(&all_callers); each; each = each->next) {
        total.launches += each->launches;
        total.graphs += each->graphs;
        total.rested_graphs += each->rested_graphs;
        total.rested_syncs += each->rested_syncs;
    }
    return total;
}

bool callers_are_launching(void) {
    for (caller *each = atomic_load(&all_callers); each; each = each->next)
        if (atomic_load(&each->launching))
            return true;
    return false;
}
