/* Which names a stored summary keeps: the largest of each table, and no scope without its parent.
 */
#include "tape/summary/others.h"
#include "tape/summary/state.h"

typedef struct {
    row_key name;
    uint32_t parent; /* its number, from 1 */
    uint32_t rank;   /* it is kept if this is below the choice's */
    int64_t own_ns, size, count;
    tape_ref stored_path;
    bool has_rows, may_lack;
} name_entry;

struct name_choice {
    tape_dict *dict;
    tape_ref others;
    LIST(name_entry) names;     /* a parent comes before its children */
    LIST(uint32_t) name_by_row; /* by arrival */
    map number_by_name, others_by_parent;
    size_t kept;
};

static name_entry *entry_at(const name_choice *self, uint64_t number) {
    return &self->names.items[number - 1];
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as TAPE_MAX_DEPTH
static uint32_t number_of(name_choice *self, row_key name) {
    uint64_t hash = hash_of_key(name), known = map_get(&self->number_by_name, hash);
    if (known)
        return (uint32_t)known;
    tape_ref above =
        name.table == ROW_SCOPE ? (tape_ref)tape_get_path(self->dict, name.path)->parent : 0;
    uint32_t parent = above ? number_of(self, (row_key){ROW_SCOPE, .path = above}) : 0;
    *LIST_PUSH(self->names) = (name_entry){name, .parent = parent};
    map_put(&self->number_by_name, hash, self->names.count);
    return (uint32_t)self->names.count;
}

static void add_row(name_choice *self, const summary_row *row) {
    uint32_t number = number_of(self, name_of_row(row->key));
    name_entry *entry = entry_at(self, number);
    int64_t *sum = row->key.table == ROW_SCOPE ? &entry->own_ns : &entry->size;
    *sum = capped_sum(*sum, row->key.table == ROW_SAMPLES ? row->amount : row->spans.total);
    entry->count = capped_sum(entry->count, row->spans.count);
    entry->has_rows |= row_has_totals(row);
    *LIST_PUSH(self->name_by_row) = number;
}

/* A scope is at least as large as all in it, also while it is open and has no time of its own. */
static void add_sizes_up(name_choice *self) {
    for (size_t number = self->names.count; number; number--) {
        name_entry *entry = entry_at(self, number);
        entry->size = larger(entry->size, entry->own_ns);
        if (!entry->parent)
            continue;
        name_entry *parent = entry_at(self, entry->parent);
        parent->size = capped_sum(parent->size, entry->size);
        parent->count = capped_sum(parent->count, entry->count);
    }
}

static void recall_history(name_choice *self, const summary_rows *rows) {
    merge_history history = history_of(self->dict, rows);
    LIST_EACH(entry, self->names)
        entry->may_lack = entry->rank >= self->kept || history_may_lack(&history, entry->name) ||
                          (entry->parent && entry_at(self, entry->parent)->may_lack);
    history_free(&history);
}

/* With all that the sort needs, which then reads no other memory. */
typedef struct {
    int64_t size, count;
    uint32_t table, number;
} contender;

static int by_table_and_size(const void *left, const void *right) {
    const contender *one = left, *other = right;
    int order = COMPARE(one->table, other->table);
    order = order ? order : COMPARE(other->size, one->size);
    order = order ? order : COMPARE(other->count, one->count);
    return order ? order : COMPARE(one->number, other->number);
}

/* Gives the length of the longest table. */
static size_t rank_names(name_choice *self) {
    LIST(contender) ranked = {0};
    LIST_EACH(entry, self->names) {
        contender next = {entry->size, entry->count, entry->name.table, (uint32_t)ranked.count + 1};
        *LIST_PUSH(ranked) = next;
    }
    LIST_SORT(ranked, by_table_and_size);
    size_t longest = 0;
    for (size_t i = 0, rank = 0; i < ranked.count; i++) {
        rank = i && ranked.items[i].table == ranked.items[i - 1].table ? rank + 1 : 0;
        entry_at(self, ranked.items[i].number)->rank = (uint32_t)rank;
        longest = rank < longest ? longest : rank + 1;
    }
    LIST_FREE(ranked);
    return longest;
}

static tape_ref others_below(name_choice *self, tape_ref parent) {
    if (!map_get(&self->others_by_parent, parent))
        map_put(&self->others_by_parent, parent,
                tape_put_path(self->dict, (tape_path){parent, .name = self->others}));
    return (tape_ref)map_get(&self->others_by_parent, parent);
}

/* A scope keeps its depth, or the time of one that was given up would count again with those in it.
 */
static void keep_names(name_choice *self, size_t in_each_table) {
    self->kept = in_each_table;
    LIST_EACH(entry, self->names) {
        tape_ref above = entry->parent ? entry_at(self, entry->parent)->stored_path : 0;
        bool stays = entry->rank < self->kept || !entry->name.path;
        entry->stored_path = stays ? entry->name.path : others_below(self, above);
    }
}

row_key chosen_key(const name_choice *self, const summary_row *row) {
    const name_entry *entry = entry_at(self, self->name_by_row.items[row->arrival]);
    row_key key = row->key;
    if (entry->rank < self->kept)
        return key;
    key.process = 0;
    key.path = key.path ? entry->stored_path : 0;
    if (key.name && key.table != ROW_METRIC)
        key.name = self->others;
    if (key.cause)
        key.cause = self->others;
    if (key.table == ROW_SCOPE)
        key.index = key.index != 0;
    if ((key.table == ROW_METRIC && key.index) ||
        (key.table == ROW_OMITTED && key.variant != TAPE_LIFE))
        key.index = -1;
    if (key.table == ROW_SAMPLES || key.table == ROW_MEASURE)
        key.variant = key.index = 0;
    return key;
}

size_t pooled_events(const name_choice *self, const summary_rows *rows) {
    map seen = {0};
    size_t events = 0;
    LIST_EACH(row, rows->all) {
        row_key key = chosen_key(self, *row);
        key.process = 0;
        uint64_t hash = hash_of_key(key), before = map_get(&seen, hash);
        if (row_has_totals(*row) && events_of_row(*row) > before) {
            events += events_of_row(*row) - before;
            map_put(&seen, hash, events_of_row(*row));
        }
    }
    map_free(&seen);
    LIST_EACH(entry, self->names)
        events += !entry->has_rows && entry->rank < self->kept;
    return events;
}

name_choice *choose_names(tape_dict *dict, const summary_rows *rows, size_t max_events) {
    name_choice *self = allocate(1, sizeof *self);
    *self = (name_choice){dict, .others = tape_put_text(dict, ROW_OTHERS)};
    LIST_EACH(row, rows->all)
        add_row(self, *row);
    add_sizes_up(self);
    size_t longest = rank_names(self), likely = max_events - max_events / 16;
    keep_names(self, longest < likely ? longest : likely);
    for (size_t events; self->kept && (events = pooled_events(self, rows)) > max_events;)
        keep_names(self, (size_t)(0.95 * (double)self->kept * (double)max_events / (double)events));
    recall_history(self, rows);
    return self;
}

void choice_free(name_choice *self) {
    LIST_FREE(self->names);
    LIST_FREE(self->name_by_row);
    map_free(&self->number_by_name);
    map_free(&self->others_by_parent);
    free(self);
}

/* One row of each name carries the mark. A scope that is still open gets a row for it. */
void choice_mark_merges(const name_choice *self, summary_rows *stored) {
    map merged_places = {0}, first_rows = {0};
    LIST_EACH(row, stored->all) {
        row_key name = name_of_row((*row)->key);
        if (!row_has_totals(*row))
            continue;
        if (!is_others(self->dict, name)) {
            map_put(&first_rows, hash_of_key(name), (*row)->arrival + 1);
        } else if (!map_get(&merged_places, merge_place_of(self->dict, name))) {
            map_put(&merged_places, merge_place_of(self->dict, name), 1);
            (*row)->merges = 1;
        }
    }
    LIST_EACH(entry, self->names) {
        if (entry->may_lack || is_others(self->dict, entry->name) ||
            !map_get(&merged_places, merge_place_of(self->dict, entry->name)))
            continue;
        uint64_t number = map_get(&first_rows, hash_of_key(entry->name));
        (number ? stored->all.items[number - 1] : rows_get(stored, entry->name))->merges = 1;
    }
    map_free(&merged_places);
    map_free(&first_rows);
}
