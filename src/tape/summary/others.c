#include "tape/summary/others.h"

row_key name_of_row(row_key key) {
    if (key.table == ROW_SCOPE || key.table == ROW_WORK)
        return (row_key){ROW_SCOPE, .path = key.path};
    if (key.table == ROW_KERNEL || key.table == ROW_UNTIMED)
        return (row_key){ROW_KERNEL, .name = key.name};
    key.process = 0;
    return key;
}

bool is_others(const tape_dict *dict, row_key key) {
    int64_t text = key.path ? tape_get_path(dict, key.path)->name : key.name;
    return strcmp(tape_get_text(dict, text), ROW_OTHERS) == 0;
}

uint64_t merge_place_of(const tape_dict *dict, row_key name) {
    int64_t parent = name.table == ROW_SCOPE ? tape_get_path(dict, name.path)->parent : 0;
    return (uint64_t)parent << 32 | name.table;
}

static void add_to(map *sums, uint64_t key, uint64_t amount) {
    map_put(sums, key, map_get(sums, key) + amount);
}

/* The first release counted no merges, and put all of them at the top. No name is whole there. */
merge_history history_of(const tape_dict *dict, const summary_rows *rows) {
    merge_history history = {.dict = dict};
    LIST(uint64_t) places = {0};
    LIST_EACH(at, rows->all) {
        row_key name = name_of_row((*at)->key);
        bool others = is_others(dict, name);
        if (others)
            *LIST_PUSH(places) = merge_place_of(dict, name);
        if ((*at)->merges)
            add_to(others ? &history.by_place : &history.by_name,
                   others ? merge_place_of(dict, name) : hash_of_key(name), (*at)->merges);
    }
    LIST_EACH(place, places)
        if (!map_get(&history.by_place, *place))
            map_put(&history.by_place, *place, 1);
    LIST_FREE(places);
    return history;
}

void history_free(merge_history *history) {
    map_free(&history->by_place);
    map_free(&history->by_name);
}

bool history_may_lack(const merge_history *history, row_key key) {
    row_key name = name_of_row(key);
    if (!history->by_place.count || (!name.name && !name.path) || is_others(history->dict, name))
        return false;
    return map_get(&history->by_name, hash_of_key(name)) <
           map_get(&history->by_place, merge_place_of(history->dict, name));
}
