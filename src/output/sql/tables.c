#include "output/sql/tables.h"

#include "output/wording.h"

static const struct {
    const char *name;
    tape_kind kind;
    cell_type value; /* where its events have one */
    const char *about;
} EVENT_TABLES[] = {
    {"kernels", TAPE_KERNEL, CELL_NULL, "each kernel that ran on a GPU"},
    {"copies", TAPE_COPY, CELL_NULL, "each copy, named by its direction"},
    {"memsets", TAPE_MEMSET, CELL_NULL, "each memset"},
    {"collectives", TAPE_COLLECTIVE, CELL_INT,
     "each rank's part in collective number value of a communicator"},
    {"syncs", TAPE_SYNC, CELL_NULL, "each wait of a thread for the GPU"},
    {"allocations", TAPE_ALLOCATION, CELL_INT, "value bytes of memory were held, or refused"},
    {"scopes", TAPE_SCOPE, CELL_REAL, "each scope and range; value is its payload"},
    {"marks", TAPE_MARK, CELL_REAL, "each mark; value is its payload"},
    {"counters", TAPE_COUNTER, CELL_REAL, "each value of the program's counters"},
    {"steps", TAPE_STEP, CELL_INT, "step number value ended at start_ns"},
    {"metrics", TAPE_METRIC, CELL_REAL, "each reading of a GPU, a host or a process"},
    {"pc_samples", TAPE_SAMPLES, CELL_INT, "value samples at offset pc of a kernel, for a cause"},
    {"measures", TAPE_MEASURE, CELL_INT,
     "the value of an exact measure (cause) of a kernel, at pc"},
    {"launches", TAPE_LAUNCH, CELL_NULL, "each launch that has no GPU timing"},
    {"orders", TAPE_ORDER, CELL_INT,
     "each event record, wait for an event and host function; value is the event"},
    {"hangs", TAPE_HANG, CELL_NULL, "GPU work that the watchdog found stuck"},
    {"faults", TAPE_FAULT, CELL_NULL, "each GPU fault"},
    {"triggers", TAPE_TRIGGER, CELL_NULL, "each scope for which a rule fired"},
    {"notes", TAPE_NOTE, CELL_NULL, "the recorder's remarks"},
    {"losses", TAPE_LOSS, CELL_INT, "value events of the kind in name were dropped"},
    {"gaps", TAPE_GAP, CELL_INT, "each time without tracing; value kernels ran meanwhile"},
    {"windows", TAPE_WINDOW, CELL_INT,
     "each piece of a detail window; value is its overhead in ns"},
};

static export_cell text(const char *content) {
    return (export_cell){content ? CELL_TEXT : CELL_NULL, .text = content};
}

static export_cell amount(int64_t number) {
    return (export_cell){number >= 0 ? CELL_INT : CELL_NULL, .number = number};
}

static export_cell flag(bool set) {
    return (export_cell){CELL_BOOL, .number = set};
}

/* COLUMN(name, type, an expression for its cell) */
// clang-format off
#define PROCESS_COLUMNS(COLUMN) \
    COLUMN(host, TEXT, text(process->host)) \
    COLUMN(rank, INT, amount(process->rank)) \
    COLUMN(pid, INT, amount(process->pid)) \
    COLUMN(command, TEXT, text(process->command)) \
    COLUMN(start_ns, INT, amount(process->started_at)) \
    COLUMN(end_ns, INT, amount(process->ended_at)) \
    COLUMN(state, TEXT, text(end_name(process->end))) \
    COLUMN(code, INT, amount(end_has_code(process->end) ? process->code : UNKNOWN)) \
    COLUMN(out_of_memory, BOOL, flag(process->out_of_memory))
#define DEVICE_COLUMNS(COLUMN) \
    COLUMN(device, TEXT, text(device->uuid)) \
    COLUMN(model, TEXT, text(device->model)) \
    COLUMN(name, TEXT, text(device->label)) \
    COLUMN(busy_ns, INT, amount(device->busy_ns)) \
    COLUMN(span_ns, INT, amount(device->span_ns)) \
    COLUMN(estimated, BOOL, flag(device->estimated))
#define RECORDING_COLUMNS(COLUMN) \
    COLUMN(start_epoch_ns, INT, amount(report->start_epoch_ns)) \
    COLUMN(from_ns, INT, amount(report->from)) \
    COLUMN(to_ns, INT, amount(report->to)) \
    COLUMN(detail_from_ns, INT, amount(report->summarized ? report->detail_from : UNKNOWN)) \
    COLUMN(dropped_events, INT, amount(report->dropped_events)) \
    COLUMN(damaged_files, INT, amount((int64_t)report->damage.count))
// clang-format on

#define FILL_CELL(name, TYPE, cell) *cells++ = (cell);
#define DECLARE_COLUMN(name, TYPE, cell) {#name, CELL_##TYPE, 0, false},

static bool describe_process(const tape_report *report, size_t index, export_cell *cells) {
    if (index >= report->processes.count)
        return false;
    const report_process *process = &report->processes.items[index];
    PROCESS_COLUMNS(FILL_CELL)
    return true;
}

static bool describe_device(const tape_report *report, size_t index, export_cell *cells) {
    if (index >= report->devices.count)
        return false;
    const report_device *device = &report->devices.items[index];
    DEVICE_COLUMNS(FILL_CELL)
    return true;
}

static bool describe_recording(const tape_report *report, size_t index, export_cell *cells) {
    RECORDING_COLUMNS(FILL_CELL)
    return index == 0;
}

static const sql_table REPORT_TABLES[] = {
    {"processes", "each process, and how it ended", .describe = describe_process,
     .columns = {PROCESS_COLUMNS(DECLARE_COLUMN)}},
    {"devices", "each GPU, and how long it was busy", .describe = describe_device,
     .columns = {DEVICE_COLUMNS(DECLARE_COLUMN)}},
    {"recording", "one row: the period, and what is missing from it",
     .describe = describe_recording, .columns = {RECORDING_COLUMNS(DECLARE_COLUMN)}},
};

_Static_assert(COUNT_OF(EVENT_TABLES) + COUNT_OF(REPORT_TABLES) <= MAX_SQL_TABLES, "");

static void add_event_columns(sql_table *table, cell_type value) {
    for (column_id id = 0; id < COLUMN_COUNT; id++) {
        const export_column *column = &export_columns[id];
        if (id != COLUMN_KIND && kind_in(column->kinds, table->kind))
            table->columns[table->column_count++] =
                (sql_column){column->name, id == COLUMN_VALUE && value ? value : column->type,
                             (int)id, id < FIRST_SITE_COLUMN};
    }
}

const sql_table_list *sql_tables(void) {
    static sql_table_list list;
    if (list.count)
        return &list;
    for (size_t i = 0; i < COUNT_OF(EVENT_TABLES); i++) {
        sql_table *table = &list.items[list.count++];
        *table =
            (sql_table){EVENT_TABLES[i].name, EVENT_TABLES[i].about, .kind = EVENT_TABLES[i].kind};
        add_event_columns(table, EVENT_TABLES[i].value);
    }
    for (size_t i = 0; i < COUNT_OF(REPORT_TABLES); i++) {
        sql_table *table = &list.items[list.count++];
        *table = REPORT_TABLES[i];
        for (; table->columns[table->column_count].name; table->column_count++)
            table->columns[table->column_count].cell = (int)table->column_count;
    }
    return &list;
}

bool describe_report_row(const sql_table *table, const tape_report *report, export_names *names,
                         size_t index, site_row *row) {
    *row = (site_row){0};
    names_forget_texts(names);
    if (!table->describe(report, index, row->cells))
        return false;
    for (size_t i = 0; i < table->column_count; i++)
        if (row->cells[i].type == CELL_TEXT)
            row->cells[i].text = names_valid(names, row->cells[i].text);
    return true;
}

const sql_column *find_column(const sql_table *table, const char *name) {
    for (size_t i = 0; i < table->column_count; i++)
        if (!strcmp(table->columns[i].name, name))
            return &table->columns[i];
    return NULL;
}
