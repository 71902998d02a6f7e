#include "many_ranks.h"

#include "base/clock.h"
#include "base/memory.h"
#include "tape/folder.h"
#include "tape/writer.h"
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

enum { LOAD_NS = 100000, KERNEL_NS = 20000, JITTER_NS = 2000, GROUP_NS = 50000, REST_NS = 10000 };
enum { KERNEL_NAMES = 10, BYTES = 64 << 20, STEPS_A_COMMIT = 256, STANDINGS = 4 };
#define EPOCH (INT64_C(1700000000) * SECOND)
#define NCCL_KERNEL "_Z39ncclDevKernel_AllReduce_Sum_f32_RING_LL24ncclDevKernelArgsStorageILm4096EE"

typedef struct {
    int64_t number;
    tape_ref process, thread, comm_stream, world, step_path, sync_path;
    tape_ref step, load, compute, sync, step_end, kernels[KERNEL_NAMES], nccl_kernel;
    tape_ref all_reduce, all_gather, send, receive;
} rank_sites;

typedef struct {
    const many_ranks *job;
    int64_t host;
    tape_writer *writer;
    tape_dict *dict;
    tape_ref host_name;
    LIST(rank_sites) ranks;
    LIST(tape_event) last;
} track;

/* Each host has been up for another time. */
static int64_t on_host(const track *self, int64_t time) {
    int64_t drift = self->host == 1 ? time / 1000 * self->job->drift_ppm / 1000 : 0;
    return (1000 + 777 * (self->host % 13)) * SECOND + time + drift;
}

static tape_event event_of(const track *self, tape_ref site, int64_t start, int64_t end,
                           int64_t value) {
    return (tape_event){on_host(self, start), on_host(self, end), value, site};
}

static void add(track *self, tape_ref site, int64_t start, int64_t end, int64_t value) {
    tape_writer_add(self->writer, event_of(self, site, start, end, value));
}

__attribute__((format(printf, 2, 3))) static tape_ref text(track *self, const char *format, ...) {
    char content[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(content, sizeof content, format, arguments);
    va_end(arguments);
    return tape_put_text(self->dict, content);
}

static tape_ref path_of(track *self, tape_ref parent, const char *name) {
    return tape_put_path(self->dict, (tape_path){parent, text(self, "%s", name), 0});
}

static tape_ref scope_of(track *self, const rank_sites *rank, tape_ref path, bool unfinished) {
    return tape_put_scope(
        self->dict, (tape_scope){.thread = rank->thread, .path = path, .unfinished = unfinished});
}

static tape_ref kernel_of(track *self, const rank_sites *rank, tape_ref stream, tape_ref path,
                          tape_ref name) {
    return tape_put_kernel(self->dict, (tape_kernel){rank->thread, stream, path, .name = name, 132,
                                                     1, 1, 256, 1, 1, 64});
}

static tape_ref collective_of(track *self, const rank_sites *rank, tape_ref communicator,
                              tape_operation operation, int64_t peer, bool timed) {
    return tape_put_collective(self->dict,
                               (tape_collective){rank->thread, rank->comm_stream, rank->sync_path,
                                                 communicator, operation, BYTES,
                                                 text(self, "float32"), peer, timed});
}

static void add_communicators(track *self, rank_sites *rank) {
    const many_ranks *job = self->job;
    int64_t first = self->host * job->per_host, id = job->job << 32;
    rank->world = tape_put_communicator(
        self->dict, (tape_communicator){rank->process, id, 0, rank->number, job->ranks});
    tape_ref local = tape_put_communicator(
        self->dict,
        (tape_communicator){rank->process, id + 1 + self->host, text(self, "tensor"),
                            rank->number % job->per_host, MIN(job->per_host, job->ranks - first)});
    int64_t next = (rank->number + 1) % job->ranks;
    int64_t previous = (rank->number + job->ranks - 1) % job->ranks;
    rank->all_reduce = collective_of(self, rank, rank->world, TAPE_ALL_REDUCE, -1, true);
    rank->all_gather = collective_of(self, rank, local, TAPE_ALL_GATHER, -1, true);
    rank->send = collective_of(self, rank, rank->world, TAPE_SEND, next, true);
    rank->receive = collective_of(self, rank, rank->world, TAPE_RECEIVE, previous, true);
}

static void add_rank(track *self, int64_t number) {
    tape_dict *dict = self->dict;
    rank_sites rank = {.number = number + self->job->first_rank};
    int64_t pid = 5000 + number % self->job->per_host;
    rank.process =
        tape_put_process(dict, (tape_process){self->host_name, pid, rank.number, on_host(self, 0),
                                              text(self, "python train.py")});
    rank.thread = tape_put_thread(dict, (tape_thread){rank.process, pid, text(self, "python")});
    tape_ref device = tape_put_device(
        dict, (tape_device){text(self, "GPU-%08ld", number), .model = text(self, "NVIDIA H100")});
    tape_ref stream = tape_put_stream(dict, (tape_stream){rank.process, device, 7});
    rank.comm_stream = tape_put_stream(dict, (tape_stream){rank.process, device, 20});
    rank.step_path = path_of(self, 0, "step");
    rank.sync_path = path_of(self, rank.step_path, "sync");
    tape_ref compute = path_of(self, rank.step_path, "compute");
    rank.step = scope_of(self, &rank, rank.step_path, false);
    rank.load = scope_of(self, &rank, path_of(self, rank.step_path, "load"), false);
    rank.compute = scope_of(self, &rank, compute, false);
    rank.sync = scope_of(self, &rank, rank.sync_path, false);
    rank.step_end = tape_put_step(dict, (tape_step){rank.thread});
    for (int i = 0; i < KERNEL_NAMES; i++)
        rank.kernels[i] = kernel_of(self, &rank, stream, compute, text(self, "gemm_%d", i));
    rank.nccl_kernel =
        kernel_of(self, &rank, rank.comm_stream, rank.sync_path, text(self, NCCL_KERNEL));
    add_communicators(self, &rank);
    tape_rank member = {rank.process, self->job->ranks, text(self, "job-%ld", self->job->job)};
    add(self, tape_put_rank(dict, member), 0, 0, 0);
    *LIST_PUSH(self->ranks) = rank;
}

static int64_t transfer_of(const many_ranks *job, int64_t step) {
    bool slow = job->slow_every && (step + 1) % job->slow_every == 0;
    return job->transfer_ns * (slow ? 10 : 1);
}

static int64_t all_arrived(const many_ranks *job) {
    return LOAD_NS + (job->late_rank >= 0 ? job->late_ns : 0) + job->kernels * KERNEL_NS +
           JITTER_NS;
}

static int64_t step_length(const many_ranks *job, int64_t step) {
    return all_arrived(job) + transfer_of(job, step) + (job->groups ? 2 * GROUP_NS : 0) + REST_NS;
}

static void add_collective(track *self, const rank_sites *rank, tape_ref site, int64_t launched,
                           tape_event on_gpu) {
    tape_kernel kernel = *tape_get_kernel(self->dict, rank->nccl_kernel);
    tape_collective call = *tape_get_collective(self->dict, site);
    call.timed = !rank->number || on_gpu.value % self->job->timed_every == 0;
    kernel.estimated = call.timed ? TAPE_TRACED : TAPE_MODELLED;
    add(self, call.timed ? rank->nccl_kernel : tape_put_kernel(self->dict, kernel), on_gpu.start,
        on_gpu.end, on_host(self, launched));
    if (self->job->collectives && call.timed)
        add(self, site, on_gpu.start, on_gpu.end, on_gpu.value);
    else if (self->job->collectives)
        add(self, tape_put_collective(self->dict, call), launched, launched, on_gpu.value);
}

static void add_groups(track *self, const rank_sites *rank, int64_t launched, int64_t at,
                       int64_t step) {
    add_collective(self, rank, rank->all_gather, launched + 1,
                   (tape_event){at, at + GROUP_NS, .value = step});
    at += GROUP_NS;
    add_collective(self, rank, rank->send, launched + 2,
                   (tape_event){at, at + GROUP_NS, .value = step});
    if (self->job->collectives)
        add(self, rank->receive, at, at + GROUP_NS, step);
}

static void add_step(track *self, const rank_sites *rank, int64_t step, int64_t began) {
    const many_ranks *job = self->job;
    int64_t late = rank->number == job->late_rank ? job->late_ns : 0;
    int64_t loaded = began + LOAD_NS + (job->late_on_gpu ? 0 : late), at = loaded;
    add(self, rank->load, began, loaded, 0);
    for (int64_t i = 0; i < job->kernels; i++) {
        int64_t end = at + KERNEL_NS + (!i && job->late_on_gpu ? late : 0);
        add(self, rank->kernels[i % KERNEL_NAMES], at, end, on_host(self, loaded + i * 1000));
        at = end;
    }
    int64_t launched = loaded + job->kernels * 1000;
    add(self, rank->compute, loaded, launched, 0);
    int64_t transfer = transfer_of(job, step), done = began + all_arrived(job) + transfer;
    int64_t jitter = (rank->number * 7 + step * 13) % 5 * (JITTER_NS / 4);
    add_collective(self, rank, rank->all_reduce, launched,
                   (tape_event){at + jitter, done, .value = step});
    add(self, rank->kernels[0], done - transfer / 2, done, on_host(self, launched - 1));
    if (job->groups)
        add_groups(self, rank, launched, done, step);
    int64_t ended = began + step_length(job, step);
    add(self, rank->sync, launched, ended, 0);
    add(self, rank->step, began, ended, 0);
    add(self, rank->step_end, ended, ended, step);
}

static void add_last(track *self, tape_ref site, int64_t start, int64_t end, int64_t value) {
    *LIST_PUSH(self->last) = event_of(self, site, start, end, value);
}

static void add_standing(track *self, tape_ref collective, tape_launch_state state, int64_t at,
                         int64_t sequence) {
    int64_t communicator = tape_get_collective(self->dict, collective)->communicator;
    tape_standing standing = {tape_get_communicator(self->dict, communicator)->process,
                              communicator, collective, state};
    if (self->job->collectives)
        add_last(self, tape_put_standing(self->dict, standing), at, at, sequence);
}

static bool hangs(const many_ranks *job) {
    return job->absent_rank >= 0 || job->mismatched_rank >= 0 || job->dead_rank >= 0 ||
           job->all_hang;
}

static void add_hang(track *self, const rank_sites *rank, int64_t at, int64_t until) {
    const many_ranks *job = self->job;
    bool enters = rank->number != job->absent_rank && rank->number != job->dead_rank;
    tape_ref inner = enters ? rank->sync_path : path_of(self, rank->step_path, "checkpoint");
    add_last(self, scope_of(self, rank, rank->step_path, true), at, until, 0);
    add_last(self, scope_of(self, rank, inner, true), at, until, 0);
    if (!enters)
        return;
    bool differs = rank->number == job->mismatched_rank;
    tape_ref stuck = collective_of(self, rank, rank->world,
                                   differs ? TAPE_BROADCAST : TAPE_ALL_REDUCE, differs - 1, false);
    add_standing(self, stuck, job->aborted ? TAPE_LAUNCH_TIMED : TAPE_LAUNCH_UNFINISHED, at,
                 job->steps);
    if (job->collectives && job->aborted)
        self->last.items[self->last.count - 1].end = on_host(self, until);
    if (job->collectives && !job->running)
        add(self, stuck, at, at, job->steps);
}

static void add_ending(track *self, const rank_sites *rank, int64_t at) {
    const many_ranks *job = self->job;
    for (int64_t step = MAX(job->steps - STANDINGS, 0); step < job->steps; step++) {
        tape_ref sites[] = {rank->all_reduce, rank->all_gather, rank->send, rank->receive};
        for (size_t i = 0; i < (job->groups ? COUNT_OF(sites) : 1); i++)
            add_standing(self, sites[i], TAPE_LAUNCH_TIMED,
                         at - (job->steps - step) * step_length(job, step), step);
    }
    bool dies = rank->number == job->dead_rank;
    int64_t until = at + (hangs(job) && !dies ? job->hang_ns : MILLISECOND / 100);
    if (hangs(job))
        add_hang(self, rank, at, until);
    tape_life life = {rank->process, TAPE_EXITED, 0, 0};
    if (job->running && !dies)
        life.end = TAPE_RUNNING;
    else if (hangs(job))
        life = (tape_life){rank->process, TAPE_SIGNALLED, dies ? SIGSEGV : SIGKILL, 0};
    add_last(self, tape_put_life(self->dict, life), 0, until, 0);
}

/* At irregular times, so that they take room. */
static bool add_idle_marks(track *self, int64_t at, failure *why) {
    const rank_sites *rank = self->ranks.items;
    uint64_t noise = 1;
    for (int64_t i = 1; i <= self->job->idle_marks; i++) {
        noise = noise * 6364136223846793005U + 1442695040888963407U;
        at += (int64_t)(noise >> 48);
        tape_mark mark = {.thread = rank->thread, .path = rank->step_path};
        add(self, tape_put_mark(self->dict, mark), at, at, (int64_t)(noise >> 32));
        if (i % 10000 == 0 && !tape_writer_commit(self->writer, (tape_live_state){0}, why))
            return false;
    }
    return true;
}

static bool fill_track(track *self, int64_t first, int64_t end, failure *why) {
    const many_ranks *job = self->job;
    self->dict = tape_writer_dict(self->writer);
    self->host_name = text(self, "node%ld", self->host);
    add(self, tape_put_clock(self->dict, (tape_clock){.host = self->host_name}), first, first,
        EPOCH + job->job * 1000 + first + (self->host == 1 ? job->skew_ns : 0));
    for (int64_t number = first; number < end; number++)
        if (number != job->missing_rank)
            add_rank(self, number);
    int64_t at = 0;
    for (int64_t step = 0; step < job->steps; at += step_length(job, step++)) {
        LIST_EACH(rank, self->ranks)
            add_step(self, rank, step, at);
        if ((step + 1) % STEPS_A_COMMIT == 0 &&
            !tape_writer_commit(self->writer, (tape_live_state){0}, why))
            return false;
    }
    LIST_EACH(rank, self->ranks)
        add_ending(self, rank, at);
    tape_live_state live = {.events = self->last.items, job->running ? self->last.count : 0};
    if (!job->running)
        tape_writer_add_all(self->writer, self->last.items, self->last.count);
    return add_idle_marks(self, at, why) && tape_writer_commit(self->writer, live, why);
}

static bool write_track(const char *tape, const many_ranks *job, int64_t first, int64_t end,
                        failure *why) {
    track self = {job, .host = first / job->per_host};
    if ((job->only_host >= 0 && self.host != job->only_host) ||
        (first == job->missing_rank && end == first + 1))
        return true;
    char name[64];
    snprintf(name, sizeof name, "node%ld-%ld", self.host, first);
    self.writer = tape_writer_open(tape, name, job->max_bytes, why);
    bool written = self.writer && fill_track(&self, first, end, why);
    tape_writer_close(self.writer);
    LIST_FREE(self.ranks);
    LIST_FREE(self.last);
    return written;
}

bool many_ranks_write(const char *tape, const many_ranks *job, failure *why) {
    int64_t a_track = job->track_a_rank ? 1 : job->per_host;
    bool written = tape_create(tape, why);
    for (int64_t first = 0; written && first < job->ranks; first += a_track)
        written = write_track(tape, job, first, MIN(first + a_track, job->ranks), why);
    return written;
}
