#include "recorder/holders.h"

#include "base/numbers.h"

enum { MAX_HOLDERS = 128, MAX_HOLDERS_AT_FAILURE = 16 };

static memory_pool *pool_for(memory_pools *pools, int64_t process, int64_t device, int64_t memory) {
    bool on_device = memory_is_on_gpu(memory);
    memory_pool wanted = {(tape_ref)process, on_device ? (tape_ref)device : 0,
                          .memory = on_device ? TAPE_MEMORY_DEVICE : (tape_memory)memory};
    LIST_EACH(pool, *pools)
        if (pool->device == wanted.device && pool->memory == wanted.memory)
            return pool;
    *LIST_PUSH(*pools) = wanted; // NOLINT(*NullDereference): a list with room has items
    return &pools->items[pools->count - 1];
}

static memory_pool *pool_of(memory_pools *pools, const tape_dict *dict,
                            const tape_allocation *site) {
    return pool_for(pools, tape_get_thread(dict, site->thread)->process, site->device,
                    site->memory);
}

static memory_holder *holder_for(memory_pool *pool, int64_t path, int64_t stack) {
    uint64_t key = (uint64_t)path << 32 | (uint64_t)stack;
    if (!map_get(&pool->by_place, key)) {
        *LIST_PUSH(pool->holders) = (memory_holder){(tape_ref)path, .stack = (tape_ref)stack};
        map_put(&pool->by_place, key, pool->holders.count);
    }
    return &pool->holders.items[map_get(&pool->by_place, key) - 1];
}

static memory_amount held_at_peak(const memory_pool *pool, const memory_holder *holder) {
    return holder->peak_number == pool->peak_number ? holder->at_peak : holder->now;
}

/* A bookmark from a damaged tape may hold any number. */
static int64_t wrapped(int64_t amount, int64_t change) {
    return (int64_t)((uint64_t)amount + (uint64_t)change);
}

static void add(memory_amount *amount, memory_amount change) {
    *amount =
        (memory_amount){wrapped(amount->bytes, change.bytes), wrapped(amount->count, change.count)};
}

void pools_change(memory_pools *pools, const tape_dict *dict, tape_ref site, memory_amount change,
                  int64_t time) {
    const tape_allocation *fields = tape_get_allocation(dict, site);
    memory_pool *pool = pool_of(pools, dict, fields);
    memory_holder *holder = holder_for(pool, fields->path, fields->stack);
    holder->at_peak = held_at_peak(pool, holder);
    holder->peak_number = pool->peak_number;
    add(&holder->now, change);
    add(&pool->now, change);
    if (pool->now.bytes > pool->peak.bytes) {
        pool->peak = pool->now;
        pool->peak_at = time;
        pool->peak_number++;
    }
}

void pools_abandon(memory_pools *pools, const tape_dict *dict, tape_ref site, int64_t bytes) {
    const tape_allocation *fields = tape_get_allocation(dict, site);
    memory_pool *pool = pool_of(pools, dict, fields);
    add(&pool->abandoned, (memory_amount){bytes, 1});
    add(&holder_for(pool, fields->path, fields->stack)->abandoned, (memory_amount){bytes, 1});
}

static int by_size(const void *left, const void *right) {
    const memory_holder *one = left, *other = right;
    int order = COMPARE(other->now.bytes, one->now.bytes);
    order = order ? order : COMPARE(one->path, other->path);
    return order ? order : COMPARE(one->stack, other->stack);
}

static tape_holding holding_of(const memory_pool *pool, tape_moment moment) {
    memory_amount all = moment == TAPE_AT_PEAK ? pool->peak : pool->now;
    if (moment == TAPE_AT_END)
        add(&all, pool->abandoned);
    return (tape_holding){pool->process,    pool->device,       .memory = pool->memory,
                          .moment = moment, .total = all.bytes, .total_count = all.count};
}

static void describe(const memory_pool *pool, tape_dict *dict, tape_moment moment, tape_event when,
                     holding_list *events) {
    LIST(memory_holder) ranked = {0};
    LIST_EACH(holder, pool->holders) {
        memory_holder then = *holder;
        then.now = moment == TAPE_AT_PEAK ? held_at_peak(pool, holder) : holder->now;
        if (moment == TAPE_AT_END)
            add(&then.now, holder->abandoned);
        if (then.now.count)
            *LIST_PUSH(ranked) = then;
    }
    LIST_SORT(ranked, by_size);
    if (!ranked.count && moment == TAPE_AT_END) /* says that nothing is left */
        *LIST_PUSH(ranked) = (memory_holder){0};
    size_t most = moment == TAPE_AT_FAILURE ? MAX_HOLDERS_AT_FAILURE : MAX_HOLDERS;
    /* The smallest first, since a size cap keeps the last. */
    for (size_t i = ranked.count < most ? ranked.count : most; i--;) {
        tape_holding site = holding_of(pool, moment);
        site.path = ranked.items[i].path;
        site.stack = ranked.items[i].stack;
        site.count = ranked.items[i].now.count;
        *LIST_PUSH(*events) = (tape_event){when.start, larger(when.start, when.end),
                                           ranked.items[i].now.bytes, tape_put_holding(dict, site)};
    }
    LIST_FREE(ranked);
}

void pools_describe(const memory_pools *pools, tape_dict *dict, int64_t now, holding_list *events) {
    LIST_EACH(pool, *pools) {
        describe(pool, dict, TAPE_AT_END, (tape_event){.start = now}, events);
        describe(pool, dict, TAPE_AT_PEAK, (tape_event){pool->peak_at, .end = now}, events);
    }
}

void pools_describe_failure(memory_pools *pools, tape_dict *dict, tape_event failed,
                            holding_list *events) {
    const tape_allocation *asked = tape_get_allocation(dict, failed.site);
    const memory_pool *pool = pool_of(pools, dict, asked);
    describe(pool, dict, TAPE_AT_FAILURE, failed, events);
    tape_holding site = holding_of(pool, TAPE_REFUSED);
    site.path = asked->path;
    site.stack = asked->stack;
    failed.site = tape_put_holding(dict, site);
    *LIST_PUSH(*events) = failed;
}

static memory_amount beyond(memory_amount all, memory_amount part) {
    add(&all, (memory_amount){-part.bytes, -part.count});
    return all;
}

void pools_restore(memory_pools *pools, const tape_dict *dict, tape_event holding) {
    const tape_holding *site = tape_get_holding(dict, holding.site);
    memory_pool *pool = pool_for(pools, site->process, site->device, site->memory);
    memory_holder *holder = holder_for(pool, site->path, site->stack);
    memory_amount own = {holding.value, site->count}, all = {site->total, site->total_count};
    if (site->moment == TAPE_AT_END) {
        pool->abandoned = beyond(all, pool->now);
        holder->abandoned = beyond(own, holder->now);
        return;
    }
    if (!pool->has_restored_peak) { /* restoring the allocations made a peak of its own */
        LIST_EACH(each, pool->holders) {
            each->at_peak = (memory_amount){0};
            each->peak_number = pool->peak_number;
        }
    }
    pool->has_restored_peak = true;
    pool->peak = all;
    pool->peak_at = holding.start;
    holder->at_peak = own;
    holder->peak_number = pool->peak_number;
}

void pools_free(memory_pools *pools) {
    LIST_EACH(pool, *pools) {
        LIST_FREE(pool->holders);
        map_free(&pool->by_place);
    }
    LIST_FREE(*pools);
}
