#include "recorder/allocations.h"

#include "base/numbers.h"
#include "recorder/ledger.h"
#include "recorder/scopes.h"
#include "recorder/stacks.h"

enum { MAX_BLOCKS = 1 << 16 };
#define MAX_BYTES (INT64_C(1) << 46) /* so that no sum of blocks overflows */

_Static_assert((int)MEMORY_IS_PINNED == TAPE_MEMORY_PINNED, "kinds are stored as they are");

/* Handles and addresses are numbered apart. */
static uint64_t key_of_handle(uint64_t handle) {
    return ~handle;
}

void allocations_read(recorder *rec, process_state *job, const ring_state *ring,
                      memory_record change, int64_t time) {
    memory_edge edge = {change, time, .arrival = job->memory.edges.count};
    if (change.action == MEMORY_TAKE || change.action == MEMORY_REFUSE) {
        tape_allocation site = {
            ring->thread,
            ledger_device(rec, job, change.device),
            scope_path_of(job, ring),
            stack_of(rec, job, change.header.name),
            change.on_host ? TAPE_MEMORY_PINNED : change.memory % TAPE_MEMORY_COUNT,
            change.action == MEMORY_TAKE ? TAPE_ALLOCATION_HELD : TAPE_ALLOCATION_FAILED};
        edge.site = tape_put_allocation(rec->dict, site);
    }
    *LIST_PUSH(job->memory.edges) = edge;
}

static memory_block *block_with(memory_ledger *memory, uint64_t key) {
    size_t place = map_get(&memory->block_by_key, key);
    return place ? &memory->blocks.items[place - 1] : NULL;
}

static void end_block(recorder *rec, memory_ledger *memory, memory_block *block, int64_t time,
                      tape_allocation_state state) {
    memory_block ended = *block;
    tape_allocation site = *tape_get_allocation(rec->dict, ended.event.site);
    site.state = state;
    emit(rec, tape_put_allocation(rec->dict, site), ended.event.start, time, ended.event.value);
    pools_change(&memory->pools, rec->dict, ended.event.site,
                 (memory_amount){-ended.event.value, -1}, time);
    if (state == TAPE_ALLOCATION_HELD)
        pools_abandon(&memory->pools, rec->dict, ended.event.site, ended.event.value);
    *block = memory->blocks.items[--memory->blocks.count];
    map_put(&memory->block_by_key, block->key, 1 + (size_t)(block - memory->blocks.items));
    map_remove(&memory->block_by_key, ended.key);
}

void allocations_add(recorder *rec, process_state *job, memory_block held) {
    memory_ledger *memory = &job->memory;
    memory_block *stale = block_with(memory, held.key); /* its free was dropped */
    if (stale)
        end_block(rec, memory, stale, held.event.start, TAPE_ALLOCATION_FREED);
    if (memory->blocks.count == MAX_BLOCKS) {
        job->mishaps[TOO_MANY_ALLOCATIONS]++;
        return;
    }
    held.event.value = larger(0, smaller(held.event.value, MAX_BYTES));
    *LIST_PUSH(memory->blocks) = held; // NOLINT(*NullDereference): a list with room has items
    map_put(&memory->block_by_key, held.key, memory->blocks.count);
    pools_change(&memory->pools, rec->dict, held.event.site, (memory_amount){held.event.value, 1},
                 held.event.start);
}

/* What the process took before the recording, or imported, is not known here. */
static void refer(recorder *rec, memory_ledger *memory, uint64_t key, int change, int64_t time) {
    memory_block *block = block_with(memory, key);
    if (block && !(block->references += change))
        end_block(rec, memory, block, time, TAPE_ALLOCATION_FREED);
}

void allocations_map(process_state *job, memory_mapping mapping) {
    memory_ledger *memory = &job->memory;
    size_t place = map_get(&memory->mapping_by_address, mapping.address);
    if (place) {
        memory->mappings.items[place - 1] = mapping;
    } else if (memory->mappings.count < 4 * (size_t)MAX_BLOCKS) {
        *LIST_PUSH(memory->mappings) = mapping;
        map_put(&memory->mapping_by_address, mapping.address, memory->mappings.count);
    }
}

static void unmap_one(recorder *rec, memory_ledger *memory, size_t index, int64_t time) {
    memory_mapping gone = memory->mappings.items[index];
    memory->mappings.items[index] = memory->mappings.items[--memory->mappings.count];
    map_put(&memory->mapping_by_address, memory->mappings.items[index].address, index + 1);
    map_remove(&memory->mapping_by_address, gone.address);
    refer(rec, memory, key_of_handle(gone.handle), -1, time);
}

/* One call may unmap many that lie side by side. */
static void unmap(recorder *rec, memory_ledger *memory, const memory_edge *edge) {
    uint64_t at = edge->change.key;
    for (size_t place; at - edge->change.key < edge->change.bytes &&
                       (place = map_get(&memory->mapping_by_address, at));) {
        at += memory->mappings.items[place - 1].bytes;
        unmap_one(rec, memory, place - 1, edge->time);
    }
}

static void write_all(recorder *rec, holding_list events) {
    tape_writer_add_all(rec->writer, events.items, events.count);
    LIST_FREE(events);
}

static void refuse(recorder *rec, memory_ledger *memory, const memory_edge *edge) {
    uint64_t bytes = edge->change.bytes;
    tape_event failed = {edge->time, edge->time, bytes > INT64_MAX ? INT64_MAX : (int64_t)bytes,
                         edge->site};
    holding_list events = {0};
    *LIST_PUSH(events) = failed;
    /* Libraries try sizes that they can do without, so a refusal alone is no finding. */
    if (rec->chosen.allocations)
        pools_describe_failure(&memory->pools, rec->dict, failed, &events);
    write_all(rec, events);
}

static void end_context(recorder *rec, memory_ledger *memory, const memory_edge *edge) {
    for (size_t i = memory->blocks.count; i--;)
        if (memory->blocks.items[i].context == edge->change.context)
            end_block(rec, memory, &memory->blocks.items[i], edge->time, TAPE_ALLOCATION_HELD);
}

static void apply(recorder *rec, process_state *job, const memory_edge *edge) {
    memory_ledger *memory = &job->memory;
    const memory_record *change = &edge->change;
    uint64_t key = change->memory == MEMORY_IS_VIRTUAL ? key_of_handle(change->key) : change->key;
    tape_event taken = {edge->time, edge->time, (int64_t)change->bytes, edge->site};
    switch (change->action) {
    case MEMORY_TAKE:
        allocations_add(rec, job, (memory_block){taken, key, change->context, 1});
        break;
    case MEMORY_REFUSE:
        refuse(rec, memory, edge);
        break;
    case MEMORY_RETAIN:
    case MEMORY_RELEASE:
        refer(rec, memory, key, change->action == MEMORY_RETAIN ? 1 : -1, edge->time);
        break;
    case MEMORY_MAP: /* a mapping keeps the memory after its handle is released */
        allocations_map(job, (memory_mapping){change->key, change->bytes, change->handle});
        refer(rec, memory, key_of_handle(change->handle), 1, edge->time);
        break;
    case MEMORY_UNMAP:
        unmap(rec, memory, edge);
        break;
    default:
        end_context(rec, memory, edge);
    }
}

static int by_time(const void *left, const void *right) {
    const memory_edge *one = left, *other = right;
    int order = COMPARE(one->change.header.tick, other->change.header.tick);
    return order ? order : COMPARE(one->arrival, other->arrival);
}

void allocations_settle(recorder *rec, process_state *job) {
    LIST_SORT(job->memory.edges, by_time);
    LIST_EACH(edge, job->memory.edges)
        apply(rec, job, edge);
    job->memory.edges.count = 0;
}

void allocations_abandon(recorder *rec, process_state *job) {
    LIST_EACH(block, job->memory.blocks)
        emit(rec, block->event.site, block->event.start, job->seen, block->event.value);
    holding_list events = {0};
    pools_describe(&job->memory.pools, rec->dict, job->seen, &events);
    write_all(rec, events);
}

void allocations_free(memory_ledger *memory) {
    LIST_FREE(memory->edges);
    LIST_FREE(memory->blocks);
    LIST_FREE(memory->mappings);
    map_free(&memory->block_by_key);
    map_free(&memory->mapping_by_address);
    pools_free(&memory->pools);
}
