/* The tables that SQL and Parquet share. docs/export.md describes them. */
#pragma once
#include "output/export/columns.h"

typedef struct {
    const char *name;
    cell_type type;
    int cell;       /* its place in a site_row; a column_id in a table of events */
    bool per_event; /* otherwise the events of a site agree in it */
} sql_column;

typedef struct {
    const char *name, *about;
    tape_kind kind; /* of its events; TAPE_NONE for a table of the report */
    /* For the latter: fills row number `index`, or returns false. Its texts need not be valid. */
    bool (*describe)(const tape_report *report, size_t index, export_cell *cells);
    size_t column_count;
    sql_column columns[COLUMN_COUNT];
} sql_table;

enum { MAX_SQL_TABLES = 32 };

typedef struct {
    size_t count;
    sql_table items[MAX_SQL_TABLES];
} sql_table_list;

const sql_table_list *sql_tables(void);

/* Like describe_site. False past the last row. */
bool describe_report_row(const sql_table *table, const tape_report *report, export_names *names,
                         size_t index, site_row *row);

const sql_column *find_column(const sql_table *table, const char *name); /* or NULL */
