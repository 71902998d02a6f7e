#include "recorder/graph_scopes.h"

#include "base/hash.h"
#include "recorder/state.h"

/* Some jobs capture anew at each step, so what is known of nodes must be forgotten in the end. */
enum { MAX_NODES = 1 << 19, MAX_PATH_BYTES = 16 << 20, MAX_COPIES_OF_COPIES = 16 };

static uint64_t key_of(uint64_t token, uint64_t node) {
    return HASH_OF(token, node) | 1;
}

void graph_scopes_change_dict(graph_scopes *known) {
    map_free(&known->joined);
}

void graph_scopes_free(graph_scopes *known) {
    tape_dict_free(known->paths);
    known->paths = NULL;
    map_free(&known->captured);
    map_free(&known->originals);
    map_free(&known->launched);
    map_free(&known->joined);
}

static void put_bounded(map *table, uint64_t key, uint64_t value) {
    if (table->count == MAX_NODES)
        map_free(table);
    map_put(table, key, value);
}

void graph_scopes_add(graph_scopes *known, uint64_t token, node_record node, const tape_dict *dict,
                      tape_ref open) {
    if (known->paths && tape_dict_bytes(known->paths) > MAX_PATH_BYTES)
        graph_scopes_free(known);
    if (!known->paths)
        known->paths = tape_dict_new();
    uint64_t key = key_of(token, node.id);
    map_remove(&known->originals, key); /* the driver uses a handle again */
    map_remove(&known->captured, key);
    map_remove(&known->launched, key);
    if (node.original)
        put_bounded(&known->originals, key, key_of(token, node.original));
    else if (open)
        put_bounded(&known->captured, key, tape_import(known->paths, dict, open));
}

static uint64_t origin_of(const graph_scopes *known, uint64_t key) {
    uint64_t original = 0;
    for (int i = 0; i < MAX_COPIES_OF_COPIES && (original = map_get(&known->originals, key)); i++)
        key = original;
    return key;
}

void graph_scopes_copy(graph_scopes *known, uint64_t token, uint64_t id, uint64_t original) {
    uint64_t path = map_get(&known->captured, origin_of(known, key_of(token, original)));
    if (path)
        put_bounded(&known->captured, key_of(token, id), path);
}

/* Only when it runs, since another thread may have made the copy, and its ring been read first. */
static tape_ref captured_path(graph_scopes *known, uint64_t key) {
    uint64_t found = map_get(&known->launched, key);
    if (found)
        return (tape_ref)(found - 1);
    found = map_get(&known->captured, origin_of(known, key));
    put_bounded(&known->launched, key, found + 1);
    return (tape_ref)found;
}

/* Innermost first. */
static size_t list_scopes(const tape_dict *dict, tape_ref path, tape_ref scopes[TAPE_MAX_DEPTH]) {
    size_t depth = 0;
    for (; path && depth < TAPE_MAX_DEPTH; path = (tape_ref)tape_get_path(dict, path)->parent)
        scopes[depth++] = path;
    return depth;
}

static tape_ref join(tape_dict *dict, tape_ref launch_path, tape_ref capture_path) {
    tape_ref launch[TAPE_MAX_DEPTH], capture[TAPE_MAX_DEPTH];
    size_t depth = list_scopes(dict, launch_path, launch);
    size_t left = list_scopes(dict, capture_path, capture);
    for (size_t outer = depth; outer && left && launch[outer - 1] == capture[left - 1]; outer--)
        left--;
    tape_ref joined = launch_path;
    for (; left && depth < MAX_SCOPE_DEPTH; depth++) {
        tape_path scope = *tape_get_path(dict, capture[--left]);
        scope.parent = joined;
        joined = tape_put_path(dict, scope);
    }
    return joined;
}

tape_ref graph_scopes_path(graph_scopes *known, uint64_t token, uint64_t node, tape_dict *dict,
                           tape_ref launch_path) {
    tape_ref captured = known->paths && node ? captured_path(known, key_of(token, node)) : 0;
    if (!captured)
        return launch_path;
    uint64_t pair = (uint64_t)launch_path << 32 | captured;
    tape_ref joined = (tape_ref)map_get(&known->joined, pair);
    if (!joined) {
        joined = join(dict, launch_path, tape_import(dict, known->paths, captured));
        map_put(&known->joined, pair, joined);
    }
    return joined;
}
