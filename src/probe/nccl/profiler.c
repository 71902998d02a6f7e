/* Numbers each communicator's collectives, and writes them to the calling thread's ring.
 *
 * NCCL's own numbers count each function apart, so they cannot tell that a rank entered another
 * function. Events of launches may come from a thread of the CUDA driver; hence the atomics. */
#include "probe/nccl/profiler.h"

#include "probe/names.h"
#include "probe/ring.h"
#include <stdlib.h>
#include <string.h>

enum { MAX_FUNCTIONS = 16 };

typedef struct {
    collective_record shared; /* what all its records have in common */
    _Atomic int64_t collectives;
    _Atomic uintptr_t last_kernel; /* stands for the group in version 4 */
    _Atomic bool unnumbered;
    struct {
        _Atomic name_id function;
        _Atomic uint64_t next_number;
    } functions[MAX_FUNCTIONS];
    _Atomic int64_t transfers[]; /* sends to each peer, then receives from each */
} communicator;

static _Atomic uintptr_t last_group;

static uintptr_t new_group(void) {
    return atomic_fetch_add_explicit(&last_group, 1, memory_order_relaxed) + 1;
}

static name_id name_of(const char *text) {
    return text && *text ? name_intern(text) : NAME_NONE;
}

static void write_record(const collective_record *whole, name_id function) {
    ring_write(thread_ring, RECORD_COLLECTIVE, function, whole, sizeof *whole);
}

static void write_stage(const communicator *comm, collective_stage stage) {
    collective_record whole = comm->shared;
    whole.stage = stage;
    write_record(&whole, NAME_NONE);
}

static collective_record record_of(const communicator *comm, collective_stage stage,
                                   const char *datatype, size_t count, int peer) {
    collective_record whole = comm->shared;
    whole.stage = stage;
    whole.datatype = name_of(datatype);
    whole.count = count;
    whole.peer = peer;
    return whole;
}

static void collective_called(communicator *comm, const nccl_details *details, uintptr_t group) {
    collective_record whole =
        record_of(comm, COLLECTIVE_CALLED, details->collective_called.datatype,
                  details->collective_called.count, details->collective_called.root);
    whole.group = (uint32_t)group;
    whole.sequence = atomic_fetch_add_explicit(&comm->collectives, 1, memory_order_relaxed);
    write_record(&whole, name_of(details->collective_called.function));
}

/* Only the event of its launch names the peer. */
static void transfer_launched(communicator *comm, const nccl_details *details, uintptr_t group) {
    const char *function = details->transfer_launched.function;
    int peer = details->transfer_launched.peer;
    if (!function || peer < 0 || peer >= comm->shared.size)
        return;
    collective_record whole =
        record_of(comm, COLLECTIVE_LAUNCHED, details->transfer_launched.datatype,
                  details->transfer_launched.count, peer);
    whole.group = (uint32_t)group;
    size_t lane = (size_t)peer + (strcmp(function, "Send") != 0 ? (size_t)comm->shared.size : 0);
    whole.sequence = atomic_fetch_add_explicit(&comm->transfers[lane], 1, memory_order_relaxed);
    write_record(&whole, name_of(function));
}

/* What a graph captures does not run now, and NCCL tells only some ranks of its replays. */
static int start_v5(void *context, void **handle, const nccl_event_v5 *event) {
    const nccl_details *details = &event->details;
    *handle = NULL;
    if (!context)
        return 0;
    if (event->type == NCCL_GROUP_CALLED)
        *handle = (void *)new_group();
    else if (event->type == NCCL_COLLECTIVE_CALLED && !details->collective_called.captured)
        collective_called(context, details, (uintptr_t)event->parent);
    else if (event->type == NCCL_TRANSFER_CALLED && !details->transfer_called.captured)
        *handle = event->parent; /* the group comes back as the parent of its launch */
    else if (event->type == NCCL_TRANSFER_LAUNCHED && event->parent)
        transfer_launched(context, details, (uintptr_t)event->parent);
    return 0;
}

static bool number_is_new(communicator *comm, name_id function, uint64_t number) {
    for (size_t i = 0; i < MAX_FUNCTIONS; i++) {
        name_id known = NAME_NONE;
        if (atomic_compare_exchange_strong(&comm->functions[i].function, &known, function) ||
            known == function)
            return atomic_exchange(&comm->functions[i].next_number, number + 1) <= number;
    }
    return false;
}

/* Version 4 gives a graph's replay away only by repeating a number. Ranks may count differently
 * from then on, so none of them counts. */
static void collective_launched(communicator *comm, const nccl_details *details) {
    name_id function = name_of(details->collective_launched.function);
    if (!number_is_new(comm, function, details->collective_launched.number))
        atomic_store(&comm->unnumbered, true);
    collective_record whole =
        record_of(comm, COLLECTIVE_LAUNCHED, details->collective_launched.datatype,
                  details->collective_launched.count, details->collective_launched.root);
    whole.group = (uint32_t)atomic_load(&comm->last_kernel);
    whole.sequence = atomic_load(&comm->unnumbered) ? -1 : atomic_fetch_add(&comm->collectives, 1);
    write_record(&whole, function);
}

static int start_v4(void *context, void **handle, const nccl_event_v4 *event) {
    communicator *comm = context;
    *handle = NULL;
    if (comm && event->type == NCCL_KERNEL_LAUNCHED)
        atomic_store(&comm->last_kernel, new_group());
    else if (comm && event->type == NCCL_COLLECTIVE_LAUNCHED)
        collective_launched(comm, &event->details);
    else if (comm && event->type == NCCL_TRANSFER_LAUNCHED)
        transfer_launched(comm, &event->details, atomic_load(&comm->last_kernel));
    return 0;
}

/* It never fails: NCCL would then unload the plug-in twice. */
static int join(void **context, const char *name, uint64_t id, int size, int rank) {
    job_context entered = probe_enter();
    communicator *comm =
        size > 0 ? calloc(1, sizeof *comm + 2 * (size_t)size * sizeof *comm->transfers) : NULL;
    if (comm) {
        comm->shared = (collective_record){
            .communicator = id, .communicator_name = name_of(name), .rank = rank, .size = size};
        write_stage(comm, COLLECTIVE_JOINED);
    }
    *context = comm;
    probe_leave(entered);
    return 0;
}

static int init_v4(void **context, int *mask, const char *name, uint64_t id, int hosts, int size,
                   int rank, void *logger) {
    (void)hosts, (void)logger;
    int wanted = NCCL_KERNEL_LAUNCHED | NCCL_COLLECTIVE_LAUNCHED | NCCL_TRANSFER_LAUNCHED;
    __atomic_store_n(mask, wanted, __ATOMIC_RELAXED);
    return join(context, name, id, size, rank);
}

static int init_v5(void **context, uint64_t id, int *mask, const char *name, int hosts, int size,
                   int rank, void *logger) {
    (void)hosts, (void)logger;
    int wanted =
        NCCL_GROUP_CALLED | NCCL_COLLECTIVE_CALLED | NCCL_TRANSFER_CALLED | NCCL_TRANSFER_LAUNCHED;
    __atomic_store_n(mask, wanted, __ATOMIC_RELAXED);
    return join(context, name, id, size, rank);
}

static int stop(void *handle) {
    (void)handle;
    return 0;
}

static int update(void *handle, int state, void *arguments) {
    (void)handle, (void)state, (void)arguments;
    return 0;
}

static int finalize(void *context) {
    if (context)
        write_stage(context, COLLECTIVE_LEFT);
    free(context);
    return 0;
}

const nccl_profiler_v4 own_profiler_v4 = {"gputape", init_v4, start_v4, stop, update, finalize};
const nccl_profiler_v5 own_profiler_v5 = {"gputape", init_v5, start_v5, stop, update, finalize};
