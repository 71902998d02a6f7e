/* Sorts events into a partition for each table, host and rank. A partition becomes a file when it
 * is full, or when all together hold too much. */
#include "base/hash.h"
#include "output/export/export.h"
#include "output/export/folder.h"
#include "output/layout.h"
#include "output/sql/parquet_writers.h"
#include "output/sql/partition_path.h"

enum { MAX_FILE_ROWS = 1 << 20, MAX_FILE_SITE_BYTES = 16 << 20, MAX_HELD_BYTES = 96 << 20 };

typedef struct {
    const sql_table *table;
    char *path;
    parquet_file held;
    uint32_t files;
    bool recent; /* it got rows since room was last made */
} partition;

/* Its number counts only in the partition's file that it was given for. */
typedef struct {
    uint32_t partition; /* from 1 */
    uint32_t file, number;
} placed_site;

typedef struct {
    export_job *job;
    export_folder folder;
    parquet_writers *writers;
    LIST(partition) partitions;
    map by_path;
    LIST(placed_site) sites; /* by ref */
    size_t held_bytes;
    bool has_rows[MAX_SQL_TABLES];
    failure *why;
} sorter;

static size_t bytes_held(const partition *part) {
    return part->held.sites ? part->held.sites->bytes + part->held.rows.count * sizeof(tape_event)
                            : 0;
}

static bool flush(sorter *self, partition *part) {
    if (!part->held.sites)
        return true;
    self->held_bytes -= bytes_held(part);
    part->held.path = copy_text(words("%s/part-%05u.parquet", part->path, part->files++).text);
    if (!folder_expect(&self->folder, part->held.path, self->why))
        return false;
    parquet_file file = part->held;
    part->held = (parquet_file){0};
    return writers_give(self->writers, file);
}

/* Tracks come one after another, so a partition that has been quiet is likely to be complete. */
static int by_urgency(const void *left, const void *right) {
    const partition *a = *(partition *const *)left, *b = *(partition *const *)right;
    return a->recent != b->recent ? COMPARE(a->recent, b->recent)
                                  : COMPARE(bytes_held(b), bytes_held(a));
}

static bool flush_down_to(sorter *self, size_t bytes) {
    LIST(partition *) order = {0};
    LIST_EACH(part, self->partitions)
        if (part->held.sites)
            *LIST_PUSH(order) = part;
    LIST_SORT(order, by_urgency);
    bool good = true;
    LIST_EACH(part, order) {
        good = good && (self->held_bytes <= bytes || flush(self, *part));
        (*part)->recent = false;
    }
    LIST_FREE(order);
    return good;
}

static partition *partition_at(sorter *self, const sql_table *table, char *path) {
    uint64_t key = hash_text(path);
    for (uint64_t found; (found = map_get(&self->by_path, key)); key++) {
        if (!strcmp(self->partitions.items[found - 1].path, path)) {
            free(path);
            return &self->partitions.items[found - 1];
        }
    }
    map_put(&self->by_path, key, self->partitions.count + 1);
    partition *part = LIST_PUSH(self->partitions);
    *part = (partition){table, .path = path};
    return part;
}

static partition *partition_of(sorter *self, const sql_table *table, const site_row *row) {
    self->has_rows[table - sql_tables()->items] = true;
    if (!find_column(table, "host"))
        return partition_at(self, table, copy_text(table->name));
    export_cell host = row->cells[find_column(table, "host")->cell];
    export_cell rank = row->cells[find_column(table, "rank")->cell];
    return partition_at(self, table, partition_path(table->name, host, rank));
}

/* False if the file that made room for it failed. */
static bool add_site(sorter *self, partition *part, const site_row *row, uint32_t *number) {
    site_set *sites = part->held.sites;
    if (sites && (sites->readings.count == MAX_FILE_SITES || sites->bytes > MAX_FILE_SITE_BYTES) &&
        !flush(self, part))
        return false;
    size_t before = bytes_held(part);
    if (!part->held.sites)
        part->held.sites = sites_new(part->table);
    *number = sites_add(part->held.sites, row);
    self->held_bytes += bytes_held(part) - before;
    return true;
}

static bool add_row(sorter *self, partition *part, tape_event row) {
    *LIST_PUSH(part->held.rows) = row;
    part->recent = true;
    self->held_bytes += sizeof row;
    return (part->held.rows.count < MAX_FILE_ROWS || flush(self, part)) &&
           (self->held_bytes < MAX_HELD_BYTES || flush_down_to(self, MAX_HELD_BYTES / 2));
}

static const sql_table *table_of(tape_kind kind) {
    for (size_t i = 0; i < sql_tables()->count; i++)
        if (sql_tables()->items[i].kind == kind)
            return &sql_tables()->items[i];
    return NULL;
}

static bool place_site(sorter *self, tape_ref ref, placed_site *site) {
    site_row row;
    describe_site(self->job->names, ref, &row);
    const sql_table *table = table_of(row.kind);
    if (!table)
        return fail(self->why, "events of the kind %s have no table", tape_kinds[row.kind].name);
    partition *part = partition_of(self, table, &row);
    bool good = add_site(self, part, &row, &site->number);
    site->partition = (uint32_t)(part - self->partitions.items) + 1;
    site->file = part->files;
    return good;
}

static bool add_events(sorter *self, const tape_batch *batch) {
    while (self->sites.count < tape_dict_count(batch->dict))
        *LIST_PUSH(self->sites) = (placed_site){0};
    for (size_t i = 0; i < batch->count; i++) {
        tape_event event = batch->events[i];
        placed_site *site = &self->sites.items[event.site];
        if ((!site->partition || site->file != self->partitions.items[site->partition - 1].files) &&
            !place_site(self, event.site, site))
            return false;
        event.site = site->number;
        if (!add_row(self, &self->partitions.items[site->partition - 1], event))
            return false;
    }
    return true;
}

static bool is_selected(const sorter *self, const sql_table *table, const site_row *row) {
    if (!find_column(table, "pid"))
        return true;
    export_cell rank = row->cells[find_column(table, "rank")->cell];
    export_cell pid = row->cells[find_column(table, "pid")->cell];
    return selects_process(&self->job->selection, rank.type ? rank.number : UNKNOWN, pid.number);
}

static bool add_report_rows(sorter *self, const sql_table *table) {
    site_row row;
    for (size_t i = 0; describe_report_row(table, self->job->report, self->job->names, i, &row);
         i++) {
        if (!is_selected(self, table, &row))
            continue;
        partition *part = partition_of(self, table, &row);
        tape_event event = {0};
        if (!add_site(self, part, &row, &event.site) || !add_row(self, part, event))
            return false;
    }
    return true;
}

/* Readers fail on a table with no file. */
static bool add_empty_file(sorter *self, const sql_table *table) {
    partition *part = partition_of(self, table, &(site_row){0});
    part->held.sites = sites_new(table);
    self->held_bytes += bytes_held(part);
    return flush(self, part);
}

static bool sort_all(sorter *self) {
    const sql_table_list *tables = sql_tables();
    bool good = true;
    for (tape_batch batch; good && export_next(self->job, &batch);)
        good = add_events(self, &batch);
    good = good && export_read_all(self->job, self->why);
    for (size_t i = 0; good && i < tables->count; i++)
        good = tables->items[i].kind || add_report_rows(self, &tables->items[i]);
    good = good && flush_down_to(self, 0);
    for (size_t i = 0; good && i < tables->count; i++)
        good = self->has_rows[i] || add_empty_file(self, &tables->items[i]);
    return good;
}

static bool write_tables(sorter *self, sql_engine *engine) {
    self->writers = writers_start(engine, self->folder.draft);
    bool good = sort_all(self);
    failure cause;
    if (!writers_finish(self->writers, &cause))
        good = fail(self->why, "cannot write in %s: %s", self->folder.path, cause.text);
    LIST_EACH(part, self->partitions) {
        parquet_file_free(&part->held);
        free(part->path);
    }
    LIST_FREE(self->partitions);
    LIST_FREE(self->sites);
    map_free(&self->by_path);
    return good;
}

bool export_parquet(export_job *job, failure *why) {
    if (!job->output)
        return fail(why, "Parquet tables need a folder: name one with -o");
    sorter self = {job, .why = why};
    sql_engine engine;
    bool good = engine_open(&engine, "", why) && folder_open(&self.folder, job->output, why) &&
                folder_close(&self.folder, write_tables(&self, &engine), why);
    engine_close(&engine);
    return good;
}
