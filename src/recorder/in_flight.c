#include "recorder/ledger.h"

#include "base/numbers.h"
#include "recorder/estimates/launch_log.h"
#include "recorder/estimates/standstill.h"
#include <sys/param.h>

enum { MAX_PENDING = 1 << 18, MAX_STREAMS = 512 };

/* Work is "unfinished" only if the probe saw it so twice, this far apart. */
#define LEAST_STUCK (20 * MILLISECOND)

static stream_state *stream_of(recorder *rec, ledger *gpu, const pending_launch *launch) {
    return ledger_stream(gpu, tape_get_launch(rec->dict, launch->site)->stream);
}

static bool all_work_was_passed_on(const ledger *gpu, const pending_launch *launch) {
    return launch->returned && launch->returned < gpu->last_look &&
           (!gpu->holding || is_older_id(launch->correlation, gpu->oldest_held));
}

/* Noted for good: a kernel that never ends outlives the order of correlation ids. */
static void note_if_out_of_sight(const ledger *gpu, pending_launch *launch) {
    if (launch->stuck_since && launch->stuck_since < gpu->last_look)
        launch->out_of_sight |= all_work_was_passed_on(gpu, launch);
}

/* A graph that has a timing waits for those of its other nodes. */
static bool awaits_timing(const pending_launch *launch) {
    return launch->site && (!launch->timed || launch->op == OP_GRAPH);
}

static bool is_seen_stuck(const process_state *job, const pending_launch *launch) {
    return launch->stuck_since && job->gpu.last_look - launch->stuck_since >= LEAST_STUCK &&
           job->seen - job->gpu.last_look < FRESH_LOOK && !launch->out_of_sight;
}

tape_launch_state launch_state_of(recorder *rec, process_state *job, const pending_launch *launch) {
    if (launch->finished)
        return TAPE_LAUNCH_FINISHED;
    if (is_seen_stuck(job, launch))
        return TAPE_LAUNCH_UNFINISHED;
    int64_t stuck_launch = stream_of(rec, &job->gpu, launch)->unfinished_from;
    if (stuck_launch && launch->launched > stuck_launch)
        return TAPE_LAUNCH_UNFINISHED;
    /* A graph that the probe holds nothing back of has all its nodes in the tape. */
    return launch->timed && !launch->stuck_since && !job->gpu.holding ? TAPE_LAUNCH_TIMED
                                                                      : TAPE_LAUNCH_UNKNOWN;
}

static tape_event launch_event(recorder *rec, process_state *job, const pending_launch *launch,
                               bool last, bool after_fault) {
    tape_launch site = *tape_get_launch(rec->dict, launch->site);
    site.state =
        after_fault && !launch->finished ? TAPE_LAUNCH_UNKNOWN : launch_state_of(rec, job, launch);
    site.last = last;
    site.suspect = after_fault && !launch->finished;
    return (tape_event){launch->launched, launch->launched, 0, tape_put_launch(rec->dict, site)};
}

tape_event pending_event(recorder *rec, process_state *job, const pending_launch *launch) {
    return launch_event(rec, job, launch, true, false);
}

tape_event recent_event(recorder *rec, tape_event timed) {
    tape_kind kind = tape_kind_of(rec->dict, timed.site);
    if (kind == TAPE_LAUNCH) /* as restored from a bookmark */
        return timed;
    const tape_memset *work = tape_fields(rec->dict, timed.site); /* all work begins alike */
    tape_launch site = {.thread = work->thread,
                        .stream = work->stream,
                        .path = work->path,
                        .name = kind == TAPE_KERNEL
                                    ? tape_get_kernel(rec->dict, timed.site)->name
                                    : tape_put_text(rec->dict, tape_kinds[kind].name),
                        .is_kernel = kind == TAPE_KERNEL,
                        .state = TAPE_LAUNCH_TIMED,
                        .last = true};
    int64_t launched = timed.value ? timed.value : timed.start;
    return (tape_event){launched, launched, 0, tape_put_launch(rec->dict, site)};
}

static void count_untimed_transfer(recorder *rec, const process_state *job, int64_t time) {
    tape_loss loss = {job->process, tape_put_text(rec->dict, "copies and memsets"),
                      tape_put_text(rec->dict, "the GPU gave no times for them")};
    emit(rec, tape_put_loss(rec->dict, loss), time, time, 1);
}

/* Writes the launch to the tape, if need be, when it leaves the ledger. */
static bool leaves_ledger(recorder *rec, process_state *job, pending_launch *launch, bool crowded) {
    ledger *gpu = &job->gpu;
    if (!awaits_timing(launch))
        return true;
    int64_t finished_through = stream_of(rec, gpu, launch)->finished_through;
    launch->finished |= launch->returned && launch->returned <= finished_through;
    if (gpu->fault_at && launch->launched <= gpu->fault_at) {
        int64_t device = tape_get_stream(rec->dict, stream_of(rec, gpu, launch)->stream)->device;
        bool elsewhere = device && gpu->faulty_device && device != gpu->faulty_device;
        if (!launch->timed)
            tape_writer_add(rec->writer,
                            launch_event(rec, job, launch, !launch->finished, !elsewhere));
        return true;
    }
    bool may_be_hanging = launch->stuck_since && !launch->finished;
    if (may_be_hanging || (!crowded && !all_work_was_passed_on(gpu, launch)))
        return false;
    if (crowded && launch->op == OP_KERNEL)
        gpu->written_off = launch->correlation;
    if (launch->op == OP_KERNEL)
        tape_writer_add(rec->writer, launch_event(rec, job, launch, false, false));
    else if (launch->node) /* a copy of nothing, or an empty graph, has no timing to lose */
        count_untimed_transfer(rec, job, launch->launched);
    return true;
}

static int by_last_use(const void *left, const void *right) {
    const stream_state *a = left, *b = right;
    return COMPARE(larger(b->recent[0].start, b->finished_through),
                   larger(a->recent[0].start, a->finished_through));
}

/* Some jobs make a stream for each request. */
static void forget_old_streams(ledger *gpu) {
    if (gpu->streams.count <= 2 * MAX_STREAMS)
        return;
    LIST_SORT(gpu->streams, by_last_use);
    gpu->streams.count = MAX_STREAMS;
    map_free(&gpu->by_stream);
    for (size_t i = 0; i < gpu->streams.count; i++)
        map_put(&gpu->by_stream, gpu->streams.items[i].stream, i + 1);
}

void ledger_settle(recorder *rec, process_state *job) {
    ledger *gpu = &job->gpu;
    LIST_EACH(stream, gpu->streams)
        stream->unfinished_from = 0;
    size_t count = gpu->pending.count, waiting = 0;
    LIST_EACH(launch, gpu->pending)
        waiting += awaits_timing(launch);
    gpu->pending.count = 0;
    map_free(&gpu->by_correlation);
    for (size_t i = 0; i < count; i++) {
        pending_launch launch = gpu->pending.items[i];
        note_if_out_of_sight(gpu, &launch);
        bool crowded = awaits_timing(&launch) && waiting-- > MAX_PENDING;
        if (leaves_ledger(rec, job, &launch, crowded)) {
            rec->changed = true;
            continue;
        }
        stream_state *stream = stream_of(rec, gpu, &launch);
        if (launch.stuck_since) /* until then it was waiting behind another thread's work */
            launch.stuck_since = MAX(launch.stuck_since, stream->recent[0].end);
        ledger_add(gpu, launch);
        if (is_seen_stuck(job, &launch) &&
            (!stream->unfinished_from || launch.launched < stream->unfinished_from) &&
            tape_get_stream(rec->dict, stream->stream)->id != NO_STREAM)
            stream->unfinished_from = launch.launched;
    }
    forget_old_streams(gpu);
}

void ledger_abandon(recorder *rec, process_state *job, bool ended_well) {
    bool worth_showing = write_held(rec, job) || !ended_well || job->gpu.fault_at;
    LIST_EACH(launch, job->gpu.pending) {
        bool finished = launch->finished || launch_state_of(rec, job, launch) == TAPE_LAUNCH_TIMED;
        if (finished && !rec->chosen.traces_all &&
            log_stand_in_for_timing(rec, job, launch, job->seen))
            continue;
        if (finished && (launch->timed || (ended_well && launch->op != OP_KERNEL)))
            continue;
        tape_writer_add(rec->writer,
                        launch_event(rec, job, launch, !ended_well || !finished, false));
        worth_showing |= !finished;
    }
    job->gpu.pending.count = 0;
    LIST_EACH(stream, job->gpu.streams)
        for (int i = RECENT_LAUNCHES - 1; i >= 0 && worth_showing; i--)
            if (stream->recent[i].site)
                tape_writer_add(rec->writer, recent_event(rec, stream->recent[i]));
    LIST_EACH(ring, job->rings) {
        const open_call *call = &(*ring)->call;
        if (call->start)
            emit(rec, call_site(rec, *ring, true), call->start, job->seen, 0);
        if (call->start && call->logged.site)
            emit(rec, call->logged.site, call->start, call->start, 0);
    }
}
