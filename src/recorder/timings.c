#include "recorder/timings.h"

#include "recorder/collectives.h"
#include "recorder/estimates/launch_log.h"
#include "recorder/graph_launches.h"
#include "recorder/ledger.h"
#include <sys/param.h>

_Static_assert((int)COPY_PEER_TO_PEER == TAPE_PEER_TO_PEER, "directions are stored as they are");

/* The device's clock is fitted to the host's far better than this. */
#define CLOCK_SLACK (500 * MILLISECOND)

tape_ref node_path(recorder *rec, const process_state *job, uint64_t id, uint64_t other_id,
                   tape_ref launch_path) {
    tape_ref path = graph_scopes_path(&rec->graph_scopes, job->token, id, rec->dict, launch_path);
    return path != launch_path ? path
                               : graph_scopes_path(&rec->graph_scopes, job->token, other_id,
                                                   rec->dict, launch_path);
}

tape_ref work_site(recorder *rec, process_state *job, const work_record *work,
                   const tape_launch *launch, tape_timing timing) {
#define COMMON                                                                                     \
    .estimated = timing, .thread = launch->thread, .stream = launch->stream, .path = launch->path, \
    .in_graph = work->in_graph
    if (work->place.op == OP_MEMSET)
        return tape_put_memset(rec->dict,
                               (tape_memset){COMMON, .bytes = (int64_t)work->transfer.bytes});
    if (work->place.op == OP_COPY)
        return tape_put_copy(rec->dict, (tape_copy){COMMON, .direction = work->transfer.direction,
                                                    .pageable = work->transfer.pageable,
                                                    .bytes = (int64_t)work->transfer.bytes});
    const int32_t *grid = work->kernel.grid, *block = work->kernel.block;
    return tape_put_kernel(
        rec->dict,
        (tape_kernel){COMMON, .name = view_text(&job->view, rec->dict, work->header.name), grid[0],
                      grid[1], grid[2], block[0], block[1], block[2], work->registers,
                      work->kernel.static_shared, work->kernel.dynamic_shared,
                      work->kernel.local_per_thread, work->kernel.carveout, launch->stack});
#undef COMMON
}

tape_ref name_of_work(recorder *rec, process_state *job, name_id kernel, gpu_op op) {
    return op == OP_KERNEL ? view_text(&job->view, rec->dict, kernel)
                           : tape_put_text(rec->dict, op == OP_COPY ? "copy" : "memset");
}

static void note_timed(pending_launch *launch) {
    launch->timed = true;
    launch->stuck_since = 0;
    launch->out_of_sight = false;
}

/* Work without times stays in the ledger. If it has no entry of its own, it gets one. */
static void keep_untimed(recorder *rec, process_state *job, const work_record *work,
                         pending_launch *launch, int64_t time) {
    pending_launch entry = launch ? *launch : (pending_launch){.launched = time};
    entry.returned = entry.returned ? entry.returned : time;
    entry.node = true;
    entry.timed = false;
    if (launch && launch->op != OP_GRAPH) {
        *launch = entry;
        return;
    }
    tape_launch site = *tape_get_launch(rec->dict, entry.site);
    site.stream = ledger_stream_at(rec, job, work->place);
    site.is_kernel = work->place.op == OP_KERNEL;
    site.name = name_of_work(rec, job, work->header.name, work->place.op);
    if (launch) { /* only the first such node can be the one that was seen stuck */
        note_timed(launch);
    }
    entry.site = tape_put_launch(rec->dict, site);
    entry.op = site.is_kernel ? OP_KERNEL : OP_COPY;
    ledger_stream(&job->gpu, site.stream);
    ledger_add(&job->gpu, entry);
}

static graph_launch origin_of(const ledger *gpu, const work_record *work,
                              const pending_launch *launch) {
    if (launch)
        return (graph_launch){.launched = launch->launched, .site = launch->site};
    bool launched_in_gap = work->needs_launch && work->place.correlation;
    return work->in_graph && !launched_in_gap ? graph_running_at(gpu, work->start)
                                              : (graph_launch){0};
}

static void leave_out(ledger *gpu, const work_record *work, int64_t time) {
    gpu->left_out += work->place.op == OP_KERNEL && !work->in_graph;
    if (work->in_graph && work->place.correlation)
        gpu->rested_graph_began = work->start;
    gpu->last_progress = time;
}

/* It is in the tape already, as a launch without a timing. */
static bool was_written_off(ledger *gpu, const work_record *work) {
    uint32_t correlation = work->place.correlation;
    if (gpu->written_off && is_older_id(gpu->written_off + (UINT32_C(1) << 30), correlation))
        gpu->written_off = 0; /* before the ids wrap */
    return gpu->written_off && correlation && work->place.op == OP_KERNEL && !work->in_graph &&
           !is_older_id(gpu->written_off, correlation);
}

void read_work(recorder *rec, process_state *job, work_record work, int64_t time) {
    ledger *gpu = &job->gpu;
    pending_launch *launch = ledger_find(gpu, work.place.correlation);
    if (was_written_off(gpu, &work) && !launch) {
        gpu->last_progress = time;
        return;
    }
    if (launch && !launch->site)
        launch = NULL;
    graph_launch from = origin_of(gpu, &work, launch);
    if (!from.site && work.needs_launch) {
        leave_out(gpu, &work, time);
        return;
    }
    int64_t launched = from.launched;
    if (work.start <= 0 || work.end < work.start || work.start < launched - CLOCK_SLACK ||
        work.end > time + CLOCK_SLACK) {
        keep_untimed(rec, job, &work, launch, time);
        return;
    }
    tape_launch origin = *tape_get_launch(rec->dict, from.site);
    tape_ref stream = ledger_stream_at(rec, job, work.place);
    stream_state *state = ledger_stream(gpu, stream);
    bool on_own_stream = stream == origin.stream;
    const graph_node *node =
        launch ? log_learn(rec, job, launch, &work, state->recent[0].end) : NULL;
    origin.stream = stream;
    if (node || work.node)
        origin.path =
            node_path(rec, job, work.node, node ? node->scope_id : 0, (tape_ref)origin.path);
    tape_event timed = {work.start, work.end, launched,
                        work_site(rec, job, &work, &origin, TAPE_TRACED)};
    tape_writer_add(rec->writer, timed);
    if (launch && work.place.op == OP_KERNEL)
        collectives_note_timing(rec, job, work.place.correlation, timed);
    gpu->last_progress = time;

    stream_remember(state, timed);
    if (launch) {
        if (launch->op == OP_GRAPH && !launch->timed)
            note_graph_began(gpu, launch, work.start);
        note_timed(launch);
        if (on_own_stream) {
            state->finished_through = MAX(state->finished_through, launched - 1);
            state->last_traced_launch = launched;
            state->last_traced_end = work.end;
        }
    }
}

void read_unfinished(recorder *rec, process_state *job, call_record work, int64_t time) {
    pending_launch *launch = ledger_find(&job->gpu, work.place.correlation);
    if (!launch || !launch->site || launch->stuck_since)
        return;
    launch->stuck_since = time;
    if (launch->op == OP_GRAPH) {
        tape_launch site = *tape_get_launch(rec->dict, launch->site);
        site.name = name_of_work(rec, job, work.header.name, work.place.op);
        launch->site = tape_put_launch(rec->dict, site);
    }
}
