/* The events that stand for an untraced launch. Their sites are those that tracing would give, but
 * for `estimated`. */
#include "recorder/estimates/launch_log.h"

#include "base/numbers.h"
#include "recorder/collectives.h"
#include "recorder/ledger.h"
#include "recorder/timings.h"

static tape_ref estimated_site(recorder *rec, process_state *job, const tape_launch *launch,
                               const launch_spec *spec, const work_traits *traits, bool in_graph,
                               tape_timing timing) {
    const launch_shape *shape = &spec->shape;
    work_record work = {.header.name = spec->name, .place.op = spec->op, .in_graph = in_graph};
    if (spec->op == OP_KERNEL) {
        for (int i = 0; i < 3; i++) {
            work.kernel.grid[i] = (int32_t)shape->kernel.grid[i];
            work.kernel.block[i] = shape->kernel.block[i];
        }
        work.kernel.dynamic_shared = (int32_t)shape->kernel.dynamic_shared;
        work.registers = (uint16_t)traits->kernel.registers;
        work.kernel.static_shared = (int32_t)traits->kernel.static_shared;
        work.kernel.local_per_thread = traits->kernel.local_per_thread;
        work.kernel.carveout = traits->kernel.carveout;
    } else {
        work.transfer.bytes =
            shape->transfer.bytes ? shape->transfer.bytes : traits->transfer.bytes;
        work.transfer.direction =
            shape->transfer.direction ? shape->transfer.direction : traits->transfer.direction;
        work.transfer.pageable = traits->transfer.pageable;
    }
    return work_site(rec, job, &work, launch, timing);
}

static tape_ref untraced_site(recorder *rec, tape_launch site, tape_launch_state state) {
    site.state = state;
    site.last = state == TAPE_LAUNCH_TIMED;
    site.untraced = true;
    return tape_put_launch(rec->dict, site);
}

static tape_launch launch_of_node(recorder *rec, process_state *job, tape_ref launch,
                                  const graph_node *node) {
    tape_launch site = *tape_get_launch(rec->dict, launch);
    site.name = name_of_work(rec, job, node->spec.name, node->spec.op);
    site.is_kernel = node->spec.op == OP_KERNEL;
    site.path = node_path(rec, job, node->scope_id, node->traced_id, (tape_ref)site.path);
    return site;
}

tape_ref node_launch_site(recorder *rec, process_state *job, tape_ref launch,
                          const graph_node *node) {
    return tape_put_launch(rec->dict, launch_of_node(rec, job, launch, node));
}

static void resolve_node_sites(recorder *rec, process_state *job, const logged_call *call) {
    uint64_t key = (uint64_t)job->log.model->restarts << 32 | call->site;
    if (call->graph->sites_for == key)
        return;
    call->graph->sites_for = key;
    LIST_EACH(node, call->graph->nodes) {
        tape_launch site = launch_of_node(rec, job, call->site, node);
        if (node->on_branch) {
            tape_stream branch = *tape_get_stream(rec->dict, site.stream);
            branch.id = node->branch;
            site.stream = tape_put_stream(rec->dict, branch);
        }
        node->site = node->expected.basis == BASIS_NONE
                         ? untraced_site(rec, site, TAPE_LAUNCH_FINISHED)
                         : estimated_site(rec, job, &site, &node->spec, &node->expected.traits,
                                          true, TAPE_MODELLED);
    }
}

static void write_event(recorder *rec, tape_event event, stream_state *remembering) {
    tape_writer_add(rec->writer, event);
    if (!remembering)
        return;
    if (tape_kind_of(rec->dict, event.site) == TAPE_LAUNCH)
        event.site = untraced_site(rec, *tape_get_launch(rec->dict, event.site), TAPE_LAUNCH_TIMED);
    stream_remember(remembering, event);
}

static void write_nodes(recorder *rec, process_state *job, const queue_entry *entry,
                        stream_state *remembering) {
    const logged_call *call = &entry->call;
    graph_version *graph = call->graph;
    graph_lay_out(graph, &job->log.model->known);
    resolve_node_sites(rec, job, call);
    int64_t span = entry->end - entry->start, padding = smaller(entry->padding, span);
    double scale = (double)(span - padding) / (double)larger(graph->total.duration, 1);
    double gap = (double)padding / (double)larger(graph->gap_count, 1);
    const graph_node *last_few =
        graph->nodes.items + larger((int64_t)graph->nodes.count - RECENT_LAUNCHES, 0);
    LIST_EACH(node, graph->nodes) {
        if (node->disabled)
            continue;
        int64_t start =
            entry->start + (int64_t)((double)node->offset * scale + node->gaps_before * gap);
        int64_t end = start + (int64_t)((double)node->expected.duration * scale);
        tape_event event = {start, end, call->launched, node->site};
        if (node->expected.basis == BASIS_NONE)
            event = (tape_event){call->launched, call->launched, 0, node->site};
        write_event(rec, event, node >= last_few ? remembering : NULL);
    }
}

void write_estimate(recorder *rec, process_state *job, const queue_entry *entry, bool remember) {
    const logged_call *call = &entry->call;
    const tape_launch *launch = tape_get_launch(rec->dict, call->site);
    stream_state *remembering = remember ? ledger_stream(&job->gpu, launch->stream) : NULL;
    if (call->graph) {
        write_nodes(rec, job, entry, remembering);
        return;
    }
    tape_event event = {call->launched, call->launched, 0, 0};
    if (entry->expected.basis == BASIS_NONE)
        event.site = untraced_site(rec, *launch, TAPE_LAUNCH_FINISHED);
    else
        event = (tape_event){entry->start, entry->end, call->launched,
                             estimated_site(rec, job, launch, &call->spec, &entry->expected.traits,
                                            false, entry->sampled ? TAPE_SAMPLED : TAPE_MODELLED)};
    write_event(rec, event, remembering);
    if (call->is_collective)
        collectives_note_timing(rec, job, untraced_launch_id(call->tick),
                                (tape_event){entry->start, entry->end, call->launched,
                                             entry->sampled ? event.site : 0});
}
