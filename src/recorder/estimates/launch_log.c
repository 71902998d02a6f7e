#include "recorder/estimates/launch_log.h"

#include "base/hash.h"
#include "base/numbers.h"
#include "recorder/ledger.h"
#include "tape/operations.h"

enum { MAX_IDLE_QUEUES = 256 };

process_model *log_model(recorder *rec, process_state *job) {
    if (job->log.model)
        return job->log.model;
    LIST_EACH(model, rec->models)
        if ((*model)->token == job->token)
            return job->log.model = *model;
    job->log.model = allocate(1, sizeof(process_model));
    // NOLINTNEXTLINE(*NullDereference): a list with room has items
    *LIST_PUSH(rec->models) = job->log.model;
    job->log.model->token = job->token;
    return job->log.model;
}

static log_item *add_item(log_items *items, log_item_type type, uint64_t tick, int64_t time,
                          gpu_place place) {
    log_item *item = LIST_PUSH(*items);
    item->tick = tick;
    item->time = time;
    item->place = place;
    item->type = type;
    item->arrival = (uint32_t)items->count;
    return item;
}

log_item *log_add_call(recorder *rec, process_state *job, log_item_type type, gpu_place place,
                       const logged_call *call) {
    log_model(rec, job);
    log_item *item = add_item(&job->log.of_threads, type, call->tick, call->launched, place);
    item->call = *call;
    item->finished_by = 0;
    return item;
}

void log_add_wait(process_state *job, const open_call *wait, uint64_t tick, int64_t time) {
    if (!job->log.model)
        return;
    log_item *item = add_item(&job->log.of_threads, LOG_WAIT, tick, time, wait->place);
    item->wait.began_tick = wait->logged.tick;
    item->wait.began = wait->start;
    item->wait.event = wait->logged.spec.shape.handle;
}

/* A node's handle may be used again once its graph is instantiated, so its scopes get a new key. */
static uint64_t scope_id_of(const graph_record *node) {
    return HASH_OF((int64_t)node->header.tick, (int64_t)node->graph, (int64_t)node->node);
}

void log_read(recorder *rec, process_state *job, const record *header, const void *whole,
              int64_t time) {
    launch_log *log = &job->log;
    uint64_t tick = header->tick;
    if (header->type == RECORD_GRAPH) {
        log_model(rec, job);
        graph_record *change =
            &add_item(&log->of_threads, LOG_GRAPH, tick, time, (gpu_place){0})->graph;
        *change = *(const graph_record *)whole;
        if (change->action == GRAPH_NODE)
            graph_scopes_copy(&rec->graph_scopes, job->token, scope_id_of(change), change->node);
    } else if (header->type == RECORD_PROGRESS) {
        progress_record progress = *(const progress_record *)whole;
        log_model(rec, job);
        add_item(&log->of_device, LOG_PROGRESS, tick, time, progress.place)->progress = progress;
    } else if (log->model && header->type == RECORD_ELAPSED) {
        elapsed_record elapsed = *(const elapsed_record *)whole;
        add_item(&log->of_device, LOG_ELAPSED, tick, time, elapsed.place)->elapsed = elapsed;
    } else if (log->model) {
        add_item(&log->of_device, LOG_LOOK, tick, time, (gpu_place){0});
    }
}

bool log_is_collective(recorder *rec, process_state *job, name_id kernel) {
    uint64_t known = map_get(&job->log.communicates, kernel);
    if (!known) {
        const char *name = tape_get_text(rec->dict, view_text(&job->view, rec->dict, kernel));
        map_put(&job->log.communicates, kernel, known = 1 + is_nccl_kernel(name));
    }
    return known > 1;
}

static uint64_t key_of(gpu_place place) {
    return (uint64_t)place.device << 32 | (uint32_t)place.stream;
}

stream_queue *log_queue(recorder *rec, process_state *job, gpu_place place) {
    stream_queue *queue = (stream_queue *)map_get(&job->log.queue_by_place, key_of(place));
    if (!queue) {
        queue = *LIST_PUSH(job->log.queues) = allocate(1, sizeof *queue);
        queue->place = place;
        queue->stream = ledger_stream_at(rec, job, place);
        map_put(&job->log.queue_by_place, key_of(place), (uintptr_t)queue);
    }
    return queue;
}

/* Some jobs make a stream for each request. */
void log_forget_idle_queues(launch_log *log) {
    if (log->queues.count <= MAX_IDLE_QUEUES)
        return;
    size_t kept = 0;
    LIST_EACH(queue, log->queues) {
        if ((*queue)->entries.count) {
            log->queues.items[kept++] = *queue;
        } else {
            map_remove(&log->queue_by_place, key_of((*queue)->place));
            stream_queue_free(*queue);
        }
    }
    log->queues.count = kept;
}

static void give_context(stream_queue *queue, logged_call *call) {
    uint64_t key = is_launch(call->spec.op) ? spec_key(&call->spec) : 0;
    call->context = HASH_OF((int64_t)key, (int64_t)queue->previous[0], (int64_t)queue->previous[1]);
    if (key) {
        queue->previous[1] = queue->previous[0];
        queue->previous[0] = key;
    }
}

static graph_version *graph_of(process_model *model, const logged_call *call) {
    graph_version *parked = (graph_version *)map_get(&model->parked, call->tick);
    map_remove(&model->parked, call->tick);
    return parked ? parked : graphs_hold(&model->graphs, call->spec.shape.handle);
}

static void order_call(recorder *rec, process_state *job, log_item *item) {
    process_model *model = job->log.model;
    logged_call *call = &item->call;
    give_context(log_queue(rec, job, item->place), call);
    if (!is_launch(call->spec.op))
        return;
    if (item->type != LOG_RESTORED) /* by name alone, since shapes may change with each step */
        step_length_add(&model->step, (uint64_t)call->spec.name << 8 | call->spec.op);
    if (item->type != LOG_TRACED) {
        call->graph = call->spec.op == OP_GRAPH ? graph_of(model, call) : NULL;
        model->between_windows = true;
        return;
    }
    if (model->between_windows)
        delays_begin_window(&model->replay.delays);
    model->known.window += model->between_windows;
    model->between_windows = false;
    pending_launch *launch = ledger_find(&job->gpu, item->place.correlation);
    if (launch)
        launch->context = call->context;
}

static int by_tick(const void *left, const void *right) {
    const log_item *one = left, *other = right;
    return one->tick != other->tick ? COMPARE(one->tick, other->tick)
                                    : COMPARE(one->arrival, other->arrival);
}

void log_put_in_order(recorder *rec, process_state *job) {
    log_items *items = &job->log.of_threads;
    size_t sorted = 1;
    while (sorted < items->count && items->items[sorted - 1].tick <= items->items[sorted].tick)
        sorted++;
    if (sorted < items->count)
        LIST_SORT(*items, by_tick);
    LIST_EACH(item, *items) {
        if (item->type <= LOG_TRACED)
            order_call(rec, job, item);
        else if (item->type == LOG_WAIT && !job->log.model->between_windows)
            delays_add_wait(&job->log.model->replay.delays, item->place.op, item->wait.began,
                            item->time);
        else if (item->type == LOG_GRAPH)
            graphs_read(&job->log.model->graphs, &item->graph, scope_id_of(&item->graph));
    }
}

/* The driver runs some of a graph's copies and memsets as kernels, such as memcpy32_post. Which
 * ones CUPTI shows as such differs from its first window to later ones. */
static const graph_node *learn_node(recorder *rec, process_state *job, const pending_launch *launch,
                                    work_record *work) {
    process_model *model = job->log.model;
    uint64_t graph = launch->spec.shape.handle;
    int32_t stream =
        (int32_t)tape_get_stream(rec->dict, tape_get_launch(rec->dict, launch->site)->stream)->id;
    const graph_node *node = graphs_learn(&model->graphs, &model->known, graph, stream, work);
    if (node && node->spec.op != OP_KERNEL && work->place.op == OP_KERNEL)
        graphs_restore_transfer(&model->graphs, node, work);
    if (node || work->place.op != OP_KERNEL)
        return node;
    const char *name =
        tape_get_text(rec->dict, view_text(&job->view, rec->dict, work->header.name));
    bool copies = !strncmp(name, "memcpy", strlen("memcpy"));
    if ((copies || !strncmp(name, "memset", strlen("memset"))) &&
        graphs_match_transfer(&model->graphs, graph, copies ? OP_COPY : OP_MEMSET, work))
        return graphs_learn(&model->graphs, &model->known, graph, stream, work);
    return NULL;
}

const graph_node *log_learn(recorder *rec, process_state *job, const pending_launch *launch,
                            work_record *work, int64_t previous_end) {
    process_model *model = job->log.model;
    if (!launch->context)
        return NULL;
    model->traced_work++;
    delays_add_work(&model->replay.delays, launch->launched,
                    larger(launch->launched, launch->returned), work);
    if (launch->op == OP_GRAPH)
        return learn_node(rec, job, launch, work);
    if (launch->launched < previous_end && previous_end <= work->start)
        delays_add_queue_gap(&model->replay.delays, work->start - previous_end);
    bool overlaps = previous_end > work->start && previous_end <= work->end;
    if (!launch->timed && work->place.op == launch->op)
        durations_learn_traced(&model->known, &launch->spec, launch->context, work,
                               overlaps ? previous_end - work->start : 0);
    return NULL;
}

static void model_free(process_model *model) {
    for (size_t i = 0; i < model->parked.capacity; i++)
        graph_release((graph_version *)model->parked.slots[i].value);
    map_free(&model->parked);
    durations_free(&model->known);
    graphs_free(&model->graphs);
    step_length_free(&model->step);
    replayer_free(&model->replay);
    free(model);
}

void models_free(recorder *rec) {
    LIST_EACH(model, rec->models)
        model_free(*model);
    LIST_FREE(rec->models);
}

static void park_graphs(process_model *model, stream_queue *queue) {
    LIST_EACH(entry, queue->entries) {
        if (entry->call.graph && !map_get(&model->parked, entry->call.tick)) {
            map_put(&model->parked, entry->call.tick, (uintptr_t)entry->call.graph);
            entry->call.graph = NULL;
        }
    }
}

void log_free(recorder *rec, process_state *job) {
    launch_log *log = &job->log;
    LIST_EACH(queue, log->queues) {
        park_graphs(log->model, *queue);
        stream_queue_free(*queue);
    }
    LIST_FREE(log->queues);
    LIST_FREE(log->of_threads);
    LIST_FREE(log->of_device);
    map_free(&log->queue_by_place);
    map_free(&log->event_queues);
    map_free(&log->event_numbers);
    map_free(&log->sampled);
    map_free(&log->communicates);
    LIST_EACH(model, rec->models) {
        if ((*model)->token != job->token)
            continue;
        (*model)->restarts++;
        if (job->finished) {
            model_free(*model);
            *model = rec->models.items[--rec->models.count];
        }
        break;
    }
}
