#include "output/sql/parquet_writers.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>

enum { MAX_WRITERS = 4 };

#define PARQUET_OPTIONS                                                                 \
    "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, WRITE_BLOOM_FILTER false, " \
    "USE_TMP_FILE false"

typedef struct {
    parquet_writers *team;
    pthread_t thread;
    duckdb_connection connection;
    char name[32]; /* of its table function, and of the file while it is written */
    parquet_file file;
    size_t next_row;
    duckdb_type_id stored_as[COLUMN_COUNT];
} writer;

struct parquet_writers {
    int folder;
    writer all[MAX_WRITERS];
    int count;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    parquet_file waiting;
    bool finishing, failed;
    failure why;
};

void parquet_file_free(parquet_file *file) {
    sites_free(file->sites);
    LIST_FREE(file->rows);
    free(file->path);
    *file = (parquet_file){0};
}

/* An enum becomes a text column, with no row's text copied or hashed on the way. For a kernel's
 * long name that is fifty times as fast. */
static duckdb_type enum_of(const site_column *column) {
    const char *unused = "";
    return column->texts.count ? duckdb.create_enum_type(column->texts.items, column->texts.count)
                               : duckdb.create_enum_type(&unused, 1);
}

static void describe(duckdb_bind bind) {
    writer *self = duckdb.bind_get_extra_info(bind);
    const site_set *sites = self->file.sites;
    for (size_t i = 0; i < sites->table->column_count; i++) {
        const sql_column *column = &sites->table->columns[i];
        bool is_text = column->type == CELL_TEXT;
        duckdb_type type = is_text ? enum_of(&sites->columns[i])
                                   : duckdb.create_logical_type(plain_type_of(column->type));
        self->stored_as[i] =
            is_text ? duckdb.enum_internal_type(type) : plain_type_of(column->type);
        engine_add_column(bind, column->name, type);
    }
}

static void begin(duckdb_init init) {
    writer *self = duckdb.init_get_extra_info(init);
    self->next_row = 0;
}

static void produce(duckdb_call call, duckdb_chunk chunk) {
    writer *self = duckdb.function_get_extra_info(call);
    const sql_table *table = self->file.sites->table;
    size_t left = self->file.rows.count - self->next_row;
    size_t count = left < duckdb.vector_size() ? left : duckdb.vector_size();
    for (size_t i = 0; count && i < table->column_count; i++)
        sites_fill(self->file.sites, i, self->stored_as[i], self->file.rows.items + self->next_row,
                   count, duckdb.data_chunk_get_vector(chunk, i));
    self->next_row += count;
    duckdb.data_chunk_set_size(chunk, count);
}

/* DuckDB says: IO Error: Could not write file "PATH": CAUSE, at times inside JSON. */
static bool fail_with_cause(failure *why, const char *error) {
    const char *after_path = strstr(error, "\": ");
    if (!after_path)
        return fail(why, "%s", error);
    after_path += strlen("\": ");
    return fail(why, "%.*s", (int)strcspn(after_path, "\""), after_path);
}

/* Version 2 codes integers as differences, which is smaller and faster than dictionaries of them.
 * But it splits doubles into streams of bytes, which not every reader knows. */
static const char *encoding_for(const sql_table *table) {
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].type == CELL_REAL)
            return "PARQUET_VERSION V1, DICTIONARY_SIZE_LIMIT 1024";
    return "PARQUET_VERSION V2, DICTIONARY_SIZE_LIMIT 0";
}

/* DuckDB is not shown the user's path, in which it would read a "~", a quote or a URL. */
static bool write_file(writer *self, failure *why) {
    int folder = self->team->folder;
    failure error;
    if (!engine_run(self->connection, &error,
                    "COPY (FROM %s()) TO '/proc/self/fd/%d/%s' (" PARQUET_OPTIONS ", %s)",
                    self->name, folder, self->name, encoding_for(self->file.sites->table)))
        return fail_with_cause(why, error.text);
    return renameat(folder, self->name, folder, self->file.path) == 0 || fail(why, "%m");
}

static bool take_file(writer *self) {
    parquet_writers *team = self->team;
    pthread_mutex_lock(&team->lock);
    while (!team->waiting.sites && !team->finishing)
        pthread_cond_wait(&team->changed, &team->lock);
    self->file = team->waiting;
    team->waiting = (parquet_file){0};
    pthread_cond_broadcast(&team->changed);
    pthread_mutex_unlock(&team->lock);
    return self->file.sites;
}

static void note_failure(parquet_writers *team, const failure *why) {
    pthread_mutex_lock(&team->lock);
    if (!team->failed)
        team->why = *why;
    team->failed = true;
    pthread_cond_broadcast(&team->changed);
    pthread_mutex_unlock(&team->lock);
}

static void *work(void *argument) {
    writer *self = argument;
    while (take_file(self)) {
        failure why;
        if (!write_file(self, &why))
            note_failure(self->team, &why);
        parquet_file_free(&self->file);
    }
    return NULL;
}

static bool start_writer(parquet_writers *team, sql_engine *engine, failure *why) {
    writer *self = &team->all[team->count];
    self->team = team;
    snprintf(self->name, sizeof self->name, "writer_%d", team->count);
    duckdb.connect(engine->database, &self->connection);
    table_function rows = {self->name, self, describe, begin, .produce = produce};
    if (engine_add_function(self->connection, rows, why) &&
        (!(errno = pthread_create(&self->thread, NULL, work, self)) ||
         fail(why, "cannot start a thread: %m")))
        return ++team->count;
    duckdb.disconnect(&self->connection);
    return false;
}

parquet_writers *writers_start(sql_engine *engine, int folder) {
    parquet_writers *team = allocate(1, sizeof *team);
    *team = (parquet_writers){folder, .lock = PTHREAD_MUTEX_INITIALIZER,
                              .changed = PTHREAD_COND_INITIALIZER};
    cpu_set_t cores;
    int wanted = sched_getaffinity(0, sizeof cores, &cores) ? MAX_WRITERS : CPU_COUNT(&cores);
    failure why;
    bool good = engine_run(engine->connection, &why, "SET threads = 1"); /* the caller's alone */
    while (good && team->count < smaller(wanted, MAX_WRITERS))
        good = start_writer(team, engine, &why);
    if (!good)
        note_failure(team, &why);
    return team;
}

bool writers_give(parquet_writers *team, parquet_file file) {
    pthread_mutex_lock(&team->lock);
    while (team->waiting.sites && !team->failed)
        pthread_cond_wait(&team->changed, &team->lock);
    bool good = !team->failed;
    if (good)
        team->waiting = file;
    else
        parquet_file_free(&file);
    pthread_cond_broadcast(&team->changed);
    pthread_mutex_unlock(&team->lock);
    return good;
}

bool writers_finish(parquet_writers *team, failure *why) {
    pthread_mutex_lock(&team->lock);
    team->finishing = true;
    pthread_cond_broadcast(&team->changed);
    pthread_mutex_unlock(&team->lock);
    for (int i = 0; i < team->count; i++) {
        pthread_join(team->all[i].thread, NULL);
        duckdb.disconnect(&team->all[i].connection);
    }
    bool good = !team->failed;
    if (!good)
        *why = team->why;
    free(team);
    return good;
}
