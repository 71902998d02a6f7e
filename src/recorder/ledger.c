#include "recorder/ledger.h"

#include "recorder/collectives.h"
#include "recorder/estimates/launch_log.h"
#include "recorder/graph_launches.h"
#include "recorder/scopes.h"
#include "recorder/stacks.h"
#include "recorder/timings.h"
#include <string.h>
#include <sys/param.h>

_Static_assert((int)GAP_PROFILER == TAPE_GAP_PROFILER, "reasons are stored as they are");

tape_ref ledger_device(recorder *rec, process_state *job, uint64_t index) {
    if (index >= MAX_DEVICES)
        return 0;
    const device_identity *device = &job->view.shared->devices[index];
    if (!job->gpu.devices[index] && atomic_load(&device->known)) {
        device_limits has = device->limits;
        job->gpu.devices[index] = tape_put_device(
            rec->dict,
            (tape_device){put_bounded_text(rec->dict, device->uuid, sizeof device->uuid),
                          put_bounded_text(rec->dict, device->model, sizeof device->model),
                          has.major, has.minor, has.multiprocessors, has.threads, has.registers,
                          has.shared, has.shared_reserved});
    }
    return job->gpu.devices[index];
}

tape_ref ledger_stream_at(recorder *rec, process_state *job, gpu_place place) {
    return tape_put_stream(
        rec->dict,
        (tape_stream){job->process, ledger_device(rec, job, place.device), place.stream});
}

stream_state *ledger_stream(ledger *gpu, tape_ref stream) {
    size_t place = map_get(&gpu->by_stream, stream);
    if (!place) {
        *LIST_PUSH(gpu->streams) = (stream_state){.stream = stream};
        map_put(&gpu->by_stream, stream, place = gpu->streams.count);
    }
    return &gpu->streams.items[place - 1];
}

void stream_remember(stream_state *stream, tape_event timed) {
    memmove(stream->recent + 1, stream->recent, sizeof stream->recent - sizeof *stream->recent);
    stream->recent[0] = timed;
}

void ledger_add(ledger *gpu, pending_launch launch) {
    *LIST_PUSH(gpu->pending) = launch;
    if (!launch.node)
        map_put(&gpu->by_correlation, launch.correlation, gpu->pending.count);
}

pending_launch *ledger_find(ledger *gpu, uint32_t correlation) {
    size_t place = map_get(&gpu->by_correlation, correlation);
    return place ? &gpu->pending.items[place - 1] : NULL;
}

void ledger_free(ledger *gpu) {
    LIST_FREE(gpu->pending);
    LIST_FREE(gpu->streams);
    LIST_FREE(gpu->hangs);
    LIST_FREE(gpu->graphs);
    map_free(&gpu->by_correlation);
    map_free(&gpu->by_stream);
}

tape_ref call_site(recorder *rec, const ring_state *ring, bool unfinished) {
    return tape_put_sync(rec->dict, (tape_sync){ring->thread, ring->call.stream, ring->call.path,
                                                ring->call.function, unfinished});
}

static void enter_call(recorder *rec, process_state *job, ring_state *ring, call_record call,
                       int64_t time) {
    ring->call = (open_call){.start = time,
                             .stream = ledger_stream_at(rec, job, call.place),
                             .path = scope_path_of(job, ring),
                             .function = view_text(&job->view, rec->dict, call.function),
                             .op = call.place.op,
                             .place = call.place};
    /* A thread in no scope, such as a data loader's, does not take over from one that is. */
    if (!ring->borrows_scopes && call.place.op < OP_OTHER &&
        (ring->scopes.count || !job->last_caller || !job->last_caller->scopes.count))
        job->last_caller = ring;
}

static tape_ref launch_site(recorder *rec, process_state *job, const ring_state *ring, name_id name,
                            name_id stack) {
    const open_call *call = &ring->call;
    tape_launch site = {.thread = ring->thread,
                        .stream = call->stream,
                        .path = call->path,
                        .name = name ? view_text(&job->view, rec->dict, name) : call->function,
                        .is_kernel = call->op == OP_KERNEL,
                        .last = true,
                        .stack = stack_of(rec, job, stack)};
    return tape_put_launch(rec->dict, site);
}

static void await_timing(recorder *rec, process_state *job, ring_state *ring, uint32_t correlation,
                         tape_ref site, name_id name) {
    open_call *call = &ring->call;
    stream_state *stream = ledger_stream(&job->gpu, call->stream);
    pending_launch entry = {.launched = call->start,
                            .correlation = call->correlation = correlation,
                            .site = site,
                            .op = call->op,
                            .spec = call->logged.spec};
    ledger_add(&job->gpu, entry);
    if (call->op == OP_KERNEL && log_is_collective(rec, job, name))
        collectives_note_launch(rec, job, ring, correlation);
    if (call->op == OP_GRAPH)
        note_graph_launched(&job->gpu, stream, &entry);
}

static void read_call(recorder *rec, process_state *job, ring_state *ring, call_record call,
                      name_id stack, int64_t time) {
    enter_call(rec, job, ring, call, time);
    if (is_launch(call.place.op))
        await_timing(rec, job, ring, call.place.correlation,
                     launch_site(rec, job, ring, call.header.name, stack), call.header.name);
}

static void read_order(recorder *rec, process_state *job, ring_state *ring, const record *header) {
    open_call *call = &ring->call;
    _Static_assert(OP_HOST_FUNCTION - OP_EVENT_RECORD == TAPE_HOST_FUNCTION, "in the same order");
    tape_order order = {ring->thread, call->stream, call->path, call->op - OP_EVENT_RECORD};
    bool has_event = call->op != OP_HOST_FUNCTION;
    if (!is_left_out(rec, header, call->start))
        emit(rec, tape_put_order(rec->dict, order), call->start, call->start,
             has_event ? (int64_t)call->logged.spec.shape.handle : 0);
    call->logged.returned = call->start;
    call->logged.returned_tick = call->logged.tick;
    call->logged.site = has_event ? 0 : launch_site(rec, job, ring, NAME_NONE, NAME_NONE);
    log_add_call(rec, job, LOG_CALL, call->place, &call->logged);
    call->start = 0;
}

static void read_logged(recorder *rec, process_state *job, ring_state *ring, logged_record logged,
                        int64_t time) {
    gpu_op op = logged.call.place.op;
    name_id name = op == OP_KERNEL ? logged.call.header.name : NAME_NONE;
    enter_call(rec, job, ring, logged.call, time);
    ring->call.logged =
        (logged_call){.spec = {logged.shape, name, op},
                      .tick = logged.call.header.tick,
                      .launched = time,
                      .site = is_launch(op) ? launch_site(rec, job, ring, name, logged.stack) : 0,
                      .flags = logged.flags & (LOGGED_MARKED | LOGGED_SAMPLED | LOGGED_WAITS),
                      .is_collective = name && log_is_collective(rec, job, name)};
    if (op >= OP_EVENT_RECORD && op <= OP_HOST_FUNCTION)
        read_order(rec, job, ring, &logged.call.header);
}

static void read_traced(recorder *rec, process_state *job, ring_state *ring, traced_record traced) {
    open_call *call = &ring->call;
    tape_ref site = call->start ? call->logged.site : 0;
    if (!site)
        return;
    name_id name = call->logged.spec.name;
    if (call->op == OP_KERNEL && !name && traced.header.name) {
        tape_launch named = *tape_get_launch(rec->dict, site);
        named.name = view_text(&job->view, rec->dict, name = traced.header.name);
        site = tape_put_launch(rec->dict, named);
    }
    call->place.correlation = traced.correlation;
    log_add_call(rec, job, LOG_TRACED, call->place, &call->logged);
    call->logged.site = 0;
    await_timing(rec, job, ring, traced.correlation, site, name);
}

/* A copy that waits has its place in its stream from the start of its call. */
static void log_untraced(recorder *rec, process_state *job, ring_state *ring, uint64_t tick,
                         int64_t time) {
    logged_call *logged = &ring->call.logged;
    logged->returned = MAX(time, logged->launched);
    logged->returned_tick = logged->flags & LOGGED_WAITS ? logged->tick : tick;
    log_add_call(rec, job, LOG_CALL, ring->call.place, logged);
    if (logged->is_collective)
        collectives_note_launch(rec, job, ring, untraced_launch_id(logged->tick));
}

static void finish_through(recorder *rec, ledger *gpu, const open_call *sync) {
    const tape_stream *waited = tape_get_stream(rec->dict, sync->stream);
    if ((sync->op == OP_SYNC_STREAM || sync->op == OP_COPY) && waited->id != NO_STREAM) {
        stream_state *stream = ledger_stream(gpu, sync->stream);
        stream->finished_through = MAX(stream->finished_through, sync->start);
    } else if (sync->op == OP_SYNC_DEVICE && waited->device) {
        LIST_EACH(stream, gpu->streams)
            if (tape_get_stream(rec->dict, stream->stream)->device == waited->device)
                stream->finished_through = MAX(stream->finished_through, sync->start);
    }
}

static void end_launch(recorder *rec, process_state *job, ring_state *ring, bool failed,
                       uint64_t tick, int64_t time) {
    if (ring->call.logged.site) {
        if (!failed)
            log_untraced(rec, job, ring, tick, time);
        return;
    }
    pending_launch *launch = ledger_find(&job->gpu, ring->call.correlation);
    if (launch) {
        launch->returned = time;
        if (failed) /* it never reached the GPU */
            launch->site = 0;
    }
}

static void read_return(recorder *rec, process_state *job, ring_state *ring, return_record result,
                        int64_t time) {
    open_call *call = &ring->call;
    bool is_sync = call->start && call->op >= OP_SYNC_STREAM && call->op <= OP_SYNC_EVENT;
    if (call->start && is_launch(call->op))
        end_launch(rec, job, ring, result.error, result.header.tick, time);
    else if (is_sync && !is_left_out(rec, &result.header, call->start))
        emit(rec, call_site(rec, ring, false), call->start, time, 0);
    if (!result.error && (is_sync || (call->start && call->logged.flags & LOGGED_WAITS))) {
        finish_through(rec, &job->gpu, call);
        log_add_wait(job, call, result.header.tick, time);
    }
    if (result.header.name) {
        tape_fault fault = {ring->thread, call->path, result.error,
                            view_text(&job->view, rec->dict, result.header.name), call->function};
        emit(rec, tape_put_fault(rec->dict, fault), time, time, 0);
        job->gpu.fault_at = time;
        /* An event, unlike a stream, need not belong to the thread's current device. */
        job->gpu.faulty_device =
            call->op <= OP_SYNC_DEVICE ? tape_get_stream(rec->dict, call->stream)->device : 0;
    }
    call->start = 0;
}

void ledger_lose_return(recorder *rec, process_state *job, ring_state *ring, int64_t time) {
    if (ring->call.start && is_launch(ring->call.op))
        end_launch(rec, job, ring, false, ring->call.logged.tick, time);
    ring->call.start = 0;
}

static void read_window(recorder *rec, const process_state *job, window_record window) {
    _Static_assert((int)WINDOW_ASKED == TAPE_WINDOW_ASKED, "reasons are stored as they are");
    tape_detail_window site = {job->process, window.reason, window.switching, window.continued};
    emit(rec, tape_put_detail_window(rec->dict, site), window.start, window.end, window.cost);
}

/* The probe's count lacks the kernels at a gap's edges, which had a timing but no launch. */
static void read_gap(recorder *rec, process_state *job, gap_record gap) {
    int64_t kernels = gap.kernels < 0 ? -1 : MIN(gap.kernels, INT64_MAX / 2) + job->gpu.left_out;
    emit(rec, tape_put_gap(rec->dict, (tape_gap){job->process, (int64_t)gap.reason}), gap.start,
         gap.end, kernels);
    job->gpu.last_gap_start = gap.start;
    job->gpu.left_out = 0;
}

void ledger_read(recorder *rec, process_state *job, ring_state *ring, const record *header,
                 const void *whole, int64_t time) {
    const look_record *look = whole;
    ring->describing = header->type == RECORD_GRAPH ? ((const graph_record *)whole)->graph : 0;
    switch (header->type) {
    case RECORD_CALL:
        read_call(rec, job, ring, *(const call_record *)whole,
                  header->size >= sizeof(stacked_call_record)
                      ? ((const stacked_call_record *)whole)->stack
                      : NAME_NONE,
                  time);
        break;
    case RECORD_LOGGED:
        read_logged(rec, job, ring, *(const logged_record *)whole, time);
        break;
    case RECORD_TRACED:
        read_traced(rec, job, ring, *(const traced_record *)whole);
        break;
    case RECORD_PROGRESS:
    case RECORD_ELAPSED:
    case RECORD_GRAPH:
        log_read(rec, job, header, whole, time);
        break;
    case RECORD_WINDOW:
        read_window(rec, job, *(const window_record *)whole);
        break;
    case RECORD_RETURN:
        read_return(rec, job, ring, *(const return_record *)whole, time);
        break;
    case RECORD_WORK:
        read_work(rec, job, *(const work_record *)whole, time);
        break;
    case RECORD_UNFINISHED:
        read_unfinished(rec, job, *(const call_record *)whole, time);
        break;
    case RECORD_NODE:
        graph_scopes_add(&rec->graph_scopes, job->token, *(const node_record *)whole, rec->dict,
                         scope_path_of(job, ring));
        break;
    case RECORD_LOOK:
        job->gpu.last_look = MAX(0, MIN(look->at, time));
        job->gpu.holding = look->holding;
        job->gpu.oldest_held = look->oldest_held;
        log_read(rec, job, header, whole, time);
        break;
    default:
        read_gap(rec, job, *(const gap_record *)whole);
    }
}
