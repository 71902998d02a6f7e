#include "analysis/steps/launches.h"

#include "base/hash.h"

launch_reader launches_open(const detail_pass *pass, uint32_t process) {
    launch_reader reader = {pass, .process = process};
    while (reader.symbols.count <= NO_LAUNCH)
        *LIST_PUSH(reader.symbols) = (launch_symbol){0};
    *LIST_PUSH(reader.lanes) = (launch_lane){0};
    return reader;
}

void launches_rewind(launch_reader *reader) {
    LIST_EACH(lane, reader->lanes)
        *lane = (launch_lane){.last_graph_launch = INT64_MIN};
}

void launches_close(launch_reader *reader) {
    LIST_FREE(reader->symbols);
    LIST_FREE(reader->sites);
    LIST_FREE(reader->lanes);
    map_free(&reader->symbol_by_hash);
    map_free(&reader->lane_by_hash);
}

static uint32_t number_symbol(launch_reader *reader, launch_symbol symbol, int64_t thread,
                              int64_t variant) {
    int64_t key[] = {symbol.kind, symbol.name, symbol.in_graph, variant, thread};
    uint64_t hash = hash_bytes(key, sizeof key);
    symbol.likeness = hash_bytes(key, sizeof key - sizeof *key);
    if (!map_get(&reader->symbol_by_hash, hash)) {
        map_put(&reader->symbol_by_hash, hash, reader->symbols.count);
        *LIST_PUSH(reader->symbols) = symbol;
    }
    return (uint32_t)map_get(&reader->symbol_by_hash, hash);
}

static uint32_t number_lane(launch_reader *reader, int64_t thread, int64_t stream) {
    uint64_t hash = HASH_OF(thread, stream);
    if (!map_get(&reader->lane_by_hash, hash)) {
        map_put(&reader->lane_by_hash, hash, reader->lanes.count);
        *LIST_PUSH(reader->lanes) = (launch_lane){.last_graph_launch = INT64_MIN};
    }
    return (uint32_t)map_get(&reader->lane_by_hash, hash);
}

static launch_site describe(launch_reader *reader, tape_ref site) {
    const tape_dict *dict = reader->pass->dict;
    const site_facts *facts = &reader->pass->sites.items[site];
    bool is_read = facts->process == reader->process || reader->process == EVERY_PROCESS;
    const tape_launch *untimed = facts->kind == TAPE_LAUNCH ? tape_get_launch(dict, site) : NULL;
    bool is_untraced = untimed && untimed->untraced && untimed->is_kernel;
    if (!is_read || !(facts->is_work || facts->kind == TAPE_SYNC || is_untraced))
        return (launch_site){.own = NO_LAUNCH};
    launch_symbol symbol = {is_untraced ? TAPE_KERNEL : facts->kind,
                            .involves_host = facts->kind == TAPE_SYNC,
                            .unlaunched = !facts->thread};
    int64_t thread = (int64_t)((uint64_t)facts->process << 32 ^
                               (uint64_t)tape_get_thread(dict, facts->thread)->tid);
    int64_t direction = 0;
    if (is_untraced) {
        symbol.name = (tape_ref)untimed->name;
    } else if (facts->kind == TAPE_KERNEL) {
        symbol.name = (tape_ref)tape_get_kernel(dict, site)->name;
        symbol.in_graph = tape_get_kernel(dict, site)->in_graph;
    } else if (facts->kind == TAPE_COPY) {
        direction = tape_get_copy(dict, site)->direction;
        symbol.in_graph = tape_get_copy(dict, site)->in_graph;
        symbol.involves_host = direction == TAPE_HOST_TO_DEVICE || direction == TAPE_DEVICE_TO_HOST;
    } else if (facts->kind == TAPE_MEMSET) {
        symbol.in_graph = tape_get_memset(dict, site)->in_graph;
    }
    if (symbol.in_graph)
        symbol.any_graph = number_symbol(reader, (launch_symbol){.in_graph = true}, thread, 0);
    /* The nodes of one graph run on any streams. */
    return (launch_site){number_symbol(reader, symbol, thread, direction),
                         number_lane(reader, thread, symbol.in_graph ? -1 : (int64_t)facts->stream),
                         facts->kind};
}

void launches_learn(launch_reader *reader, tape_ref site) {
    while (reader->sites.count <= site)
        *LIST_PUSH(reader->sites) = (launch_site){0};
    reader->sites.items[site] = describe(reader, site);
}
