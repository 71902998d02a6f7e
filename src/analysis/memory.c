#include "analysis/builder.h"
#include "analysis/stacks.h"
#include "base/hash.h"

static uint64_t pool_key(const report_builder *builder, int64_t process, int64_t device,
                         int64_t memory) {
    bool on_gpu = memory_is_on_gpu(memory);
    return HASH_OF(process, on_gpu ? tape_get_device(builder->report->dict, device)->uuid : 0,
                   on_gpu ? TAPE_MEMORY_DEVICE : memory);
}

static report_pool *pool_of(report_builder *builder, map *places, const tape_holding *site) {
    report_memory *memory = &builder->report->memory;
    uint64_t key = pool_key(builder, site->process, site->device, site->memory);
    if (!map_get(places, key)) {
        memory_moment unknown = {UNKNOWN, UNKNOWN, .count = UNKNOWN};
        *LIST_PUSH(memory->pools) = (report_pool){
            process_of(builder, site->process),
            site->device ? device_of(builder, site->device) : NULL,
            memory_is_on_gpu(site->memory) ? TAPE_MEMORY_DEVICE : (tape_memory)site->memory,
            .peak = unknown, .end = unknown};
        map_put(places, key, memory->pools.count);
    }
    return &memory->pools.items[map_get(places, key) - 1];
}

static memory_moment *failure_at(report_pool *pool, int64_t time) {
    LIST_EACH(known, pool->failures)
        if (known->at == time)
            return known;
    return NULL;
}

static void take_holding(report_pool *pool, const tape_holding *site, tape_event event) {
    report_holder holder = {(tape_ref)site->path, (tape_ref)site->stack, larger(event.value, 0),
                            larger(site->count, 0)};
    if (site->moment == TAPE_REFUSED)
        *LIST_PUSH(pool->failures) = (memory_moment){.at = event.start, .refused = holder};
    memory_moment *moment = site->moment == TAPE_AT_PEAK  ? &pool->peak
                            : site->moment == TAPE_AT_END ? &pool->end
                                                          : failure_at(pool, event.start);
    if (!moment)
        return;
    moment->at = event.start;
    moment->bytes = larger(site->total, 0);
    moment->count = larger(site->total_count, 0);
    if (holder.count)
        *LIST_PUSH(moment->by_stack) = holder;
}

static void take_holdings(report_builder *builder, map *places, bool refusals) {
    const tape_dict *dict = builder->report->dict;
    LIST_EACH(event, builder->content->kept) {
        const tape_holding *site = tape_get_holding(dict, event->site);
        if (tape_kind_of(dict, event->site) == TAPE_HOLDING && site->process &&
            (uint64_t)site->moment < TAPE_MOMENT_COUNT &&
            (site->moment == TAPE_REFUSED) == refusals)
            take_holding(pool_of(builder, places, site), site, *event);
    }
}

static int by_size(const void *left, const void *right) {
    const report_holder *one = left, *other = right;
    int order = COMPARE(other->bytes, one->bytes);
    return order ? order : COMPARE(one->path, other->path);
}

static void add_up_scopes(memory_moment *moment) {
    map places = {0};
    LIST_SORT(moment->by_stack, by_size);
    LIST_EACH(holder, moment->by_stack) {
        if (!map_get(&places, holder->path)) {
            *LIST_PUSH(moment->by_scope) = (report_holder){holder->path, .stack = holder->stack};
            map_put(&places, holder->path, moment->by_scope.count);
        }
        report_holder *scope = &moment->by_scope.items[map_get(&places, holder->path) - 1];
        scope->bytes = capped_sum(scope->bytes, holder->bytes);
        scope->count = capped_sum(scope->count, holder->count);
    }
    LIST_SORT(moment->by_scope, by_size);
    map_free(&places);
}

static int by_kind_and_peak(const void *left, const void *right) {
    const report_pool *one = left, *other = right;
    int order = COMPARE(one->memory, other->memory);
    order = order ? order : COMPARE(other->peak.bytes, one->peak.bytes);
    return order ? order : COMPARE(one->process, other->process);
}

void add_memory(report_builder *builder) {
    report_memory *memory = &builder->report->memory;
    map places = {0};
    take_holdings(builder, &places, true);
    take_holdings(builder, &places, false);
    EACH_ROW(row, builder->tables[ROW_ALLOCATION]) {
        const row_key *key = &row->key;
        uint64_t place =
            map_get(&places, pool_key(builder, key->process, key->device, key->variant));
        if (place && (uint64_t)key->index < TAPE_ALLOCATION_STATES) {
            int64_t *count = &memory->pools.items[place - 1].counts[key->index];
            *count = capped_sum(*count, row->spans.count);
        }
    }
    map_free(&places);
    LIST_EACH(pool, memory->pools) {
        add_up_scopes(&pool->peak);
        add_up_scopes(&pool->end);
        LIST_EACH(failed, pool->failures)
            add_up_scopes(failed);
    }
    LIST_SORT(memory->pools, by_kind_and_peak);
    if (memory->pools.count)
        name_frames(builder->report->dict, &memory->frame_names);
}

static void moment_free(memory_moment *moment) {
    LIST_FREE(moment->by_scope);
    LIST_FREE(moment->by_stack);
}

void memory_free(report_memory *memory) {
    LIST_EACH(pool, memory->pools) {
        moment_free(&pool->peak);
        moment_free(&pool->end);
        LIST_EACH(failed, pool->failures)
            moment_free(failed);
        LIST_FREE(pool->failures);
    }
    LIST_FREE(memory->pools);
    kernel_names_free(&memory->frame_names);
}
