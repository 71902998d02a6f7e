/* Fits a summary's rows into a number of events. Processes share rows before a name is given up,
 * since a report adds them up anyway. */
#include "tape/summary/others.h"
#include "tape/summary/state.h"

typedef struct {
    summary_row *row;
    size_t rank; /* in its table, by size */
} ranked_row;

typedef LIST(ranked_row) ranking;

static int by_table_and_size(const void *left, const void *right) {
    const summary_row *one = ((const ranked_row *)left)->row;
    const summary_row *other = ((const ranked_row *)right)->row;
    if (one->key.table != other->key.table)
        return COMPARE(one->key.table, other->key.table);
    if (one->spans.total != other->spans.total)
        return COMPARE(other->spans.total, one->spans.total);
    if (one->spans.count != other->spans.count)
        return COMPARE(other->spans.count, one->spans.count);
    return COMPARE(one->arrival, other->arrival);
}

static int by_rank(const void *left, const void *right) {
    int order = COMPARE(((const ranked_row *)left)->rank, ((const ranked_row *)right)->rank);
    return order ? order : by_table_and_size(left, right);
}

/* A process's next step begins where its row ends. Its pipeline, its overhead and how much of it
 * was traced are shares of its own time. */
static size_t urgency_of(row_key key, size_t rank) {
    if (key.table == ROW_STEP || key.table == ROW_ACTIVE)
        return 0;
    bool is_share = key.table == ROW_WINDOW || key.table == ROW_GAP || key.table == ROW_COST ||
                    (key.table == ROW_SCOPE && key.index > 1);
    return is_share ? 1 : 2 + rank;
}

/* After those: the largest row of each table, then the second of each, and so on. */
static void rank_rows(ranking *ranked) {
    LIST_SORT(*ranked, by_table_and_size);
    for (size_t i = 1; i < ranked->count; i++)
        if (ranked->items[i].row->key.table == ranked->items[i - 1].row->key.table)
            ranked->items[i].rank = ranked->items[i - 1].rank + 1;
    LIST_EACH(next, *ranked)
        next->rank = urgency_of(next->row->key, next->rank);
    LIST_SORT(*ranked, by_rank);
}

static row_key pooled(row_key key) {
    key.process = 0;
    return key;
}

typedef struct {
    summary_rows stored;
    map sharers; /* by pooled key: how many rows would go there */
    size_t spare_events;
} fitter;

/* The last row to leave a shared one takes over its room. */
static bool can_keep_process(fitter *self, const summary_row *row) {
    uint64_t hash = hash_of_key(pooled(row->key)), sharers = map_get(&self->sharers, hash);
    if (!row->key.process || (sharers > 1 && self->spare_events < events_of_row(row)))
        return false;
    if (sharers > 1) {
        self->spare_events -= events_of_row(row);
        map_put(&self->sharers, hash, sharers - 1);
    }
    return true;
}

static void note_active_periods(summary_rows *rows) {
    for (size_t i = 0; i < rows->all.count; i++) {
        const summary_row *work = rows->all.items[i];
        if (work->key.table != ROW_WORK || !work->key.process || !work->spans.count)
            continue;
        tally *active = &rows_get(rows, (row_key){ROW_ACTIVE, .process = work->key.process})->spans;
        *active = (tally){1, .first = smaller(active->first, work->spans.first),
                          .last = larger(active->last, work->spans.last)};
        active->total = active->last - active->first;
    }
}

static size_t room_for_processes(const summary_rows *rows, size_t max_events) {
    size_t urgent = 0;
    LIST_EACH(row, rows->all)
        urgent += (*row)->key.process && urgency_of((*row)->key, 0) < 2;
    return max_events / 16 + (urgent < max_events / 4 ? urgent : max_events / 4);
}

summary_rows rows_to_store(tape_summary *summary, size_t max_events) {
    summary_rows *rows = &summary->content.rows;
    note_active_periods(rows);
    name_choice *choice = choose_names(summary->content.dict, rows,
                                       max_events - room_for_processes(rows, max_events));
    size_t needed = pooled_events(choice, rows);
    fitter self = {.spare_events = max_events > needed ? max_events - needed : 0};
    ranking named = {0};
    LIST_EACH(row, rows->all) {
        row_key key = chosen_key(choice, *row);
        if (memcmp(&key, &(*row)->key, sizeof key) != 0) {
            row_merge(rows_get(&self.stored, key), *row);
            continue;
        }
        *LIST_PUSH(named) = (ranked_row){*row, 0};
        uint64_t hash = hash_of_key(pooled(key));
        if (row_has_totals(*row))
            map_put(&self.sharers, hash, map_get(&self.sharers, hash) + 1);
    }
    rank_rows(&named);
    LIST_EACH(next, named) {
        const summary_row *row = next->row;
        bool own = row_has_totals(row) && !map_get(&summary->forgotten, row->key.process) &&
                   can_keep_process(&self, row);
        row_merge(rows_get(&self.stored, own ? row->key : pooled(row->key)), row);
    }
    choice_mark_merges(choice, &self.stored);
    choice_free(choice);
    map_free(&self.sharers);
    LIST_FREE(named);
    return self.stored;
}

summary_rows rows_pooled(const summary_rows *rows) {
    summary_rows shared = {0};
    LIST_EACH(row, rows->all)
        row_merge(rows_get(&shared, pooled((*row)->key)), *row);
    ranking ranked = {0};
    LIST_EACH(row, shared.all)
        *LIST_PUSH(ranked) = (ranked_row){*row, 0};
    rank_rows(&ranked);
    for (size_t i = 0; i < ranked.count; i++)
        shared.all.items[i] = ranked.items[i].row;
    LIST_FREE(ranked);
    return shared;
}
