/* An event as a row of a table: what CSV, NDJSON and Parquet share. docs/export.md lists them. */
#pragma once
#include "output/export/names.h"

typedef enum { CELL_NULL, CELL_TEXT, CELL_INT, CELL_UINT, CELL_REAL, CELL_BOOL } cell_type;

typedef struct {
    cell_type type;
    union {
        const char *text; /* valid UTF-8 */
        int64_t number;   /* also of CELL_UINT and CELL_BOOL */
        double real;      /* finite */
    };
} export_cell;

#define ONE_KIND(KIND) (UINT64_C(1) << TAPE_##KIND)
#define WORK_KINDS (ONE_KIND(KERNEL) | ONE_KIND(COPY) | ONE_KIND(MEMSET))
#define STREAM_KINDS                                                                          \
    (WORK_KINDS | ONE_KIND(SYNC) | ONE_KIND(LAUNCH) | ONE_KIND(HANG) | ONE_KIND(COLLECTIVE) | \
     ONE_KIND(ORDER))
#define STYLED_KINDS (ONE_KIND(SCOPE) | ONE_KIND(MARK))
#define PATH_KINDS \
    (STREAM_KINDS | STYLED_KINDS | ONE_KIND(FAULT) | ONE_KIND(TRIGGER) | ONE_KIND(ALLOCATION))
#define THREAD_KINDS (PATH_KINDS | ONE_KIND(STEP))
#define VALUE_KINDS                                                                          \
    (STYLED_KINDS | ONE_KIND(COUNTER) | ONE_KIND(STEP) | ONE_KIND(METRIC) | ONE_KIND(LOSS) | \
     ONE_KIND(GAP) | ONE_KIND(SAMPLES) | ONE_KIND(MEASURE) | ONE_KIND(ALLOCATION) |          \
     ONE_KIND(COLLECTIVE) | ONE_KIND(WINDOW) | ONE_KIND(ORDER))
#define EXPORTED_KINDS (THREAD_KINDS | VALUE_KINDS | ONE_KIND(NOTE))
#define STATE_KINDS                                                                                \
    (ONE_KIND(SCOPE) | ONE_KIND(SYNC) | ONE_KIND(LAUNCH) | ONE_KIND(HANG) | ONE_KIND(ALLOCATION) | \
     ONE_KIND(WINDOW))

/* COLUMN(ID, name, type, the kinds that have it). These differ from event to event... */
// clang-format off
#define EVENT_COLUMNS(COLUMN) \
    COLUMN(START, start_ns, INT, EXPORTED_KINDS) \
    COLUMN(DURATION, duration_ns, INT, EXPORTED_KINDS) \
    COLUMN(LAUNCH, launch_ns, INT, WORK_KINDS) \
    COLUMN(VALUE, value, REAL, VALUE_KINDS) /* its cell is an integer where that is exact */
/* ...and these only from site to site. */
#define SITE_COLUMNS(COLUMN) \
    COLUMN(KIND, kind, TEXT, EXPORTED_KINDS) \
    COLUMN(NAME, name, TEXT, EXPORTED_KINDS & ~ONE_KIND(STEP)) \
    COLUMN(SCOPE, scope, TEXT, (PATH_KINDS & ~ONE_KIND(MARK)) | ONE_KIND(SAMPLES)) \
    COLUMN(HOST, host, TEXT, EXPORTED_KINDS) \
    COLUMN(RANK, rank, INT, EXPORTED_KINDS) \
    COLUMN(PID, pid, INT, EXPORTED_KINDS) \
    COLUMN(THREAD, thread, INT, THREAD_KINDS) \
    COLUMN(THREAD_NAME, thread_name, TEXT, THREAD_KINDS) \
    COLUMN(DEVICE, device, TEXT, STREAM_KINDS | ONE_KIND(METRIC) | ONE_KIND(SAMPLES) | ONE_KIND(MEASURE) | \
           ONE_KIND(ALLOCATION)) \
    COLUMN(STREAM, stream, INT, STREAM_KINDS) \
    COLUMN(STREAM_NAME, stream_name, TEXT, STREAM_KINDS) \
    COLUMN(IN_GRAPH, in_graph, BOOL, WORK_KINDS) \
    COLUMN(GRID_X, grid_x, INT, ONE_KIND(KERNEL)) \
    COLUMN(GRID_Y, grid_y, INT, ONE_KIND(KERNEL)) \
    COLUMN(GRID_Z, grid_z, INT, ONE_KIND(KERNEL)) \
    COLUMN(BLOCK_X, block_x, INT, ONE_KIND(KERNEL)) \
    COLUMN(BLOCK_Y, block_y, INT, ONE_KIND(KERNEL)) \
    COLUMN(BLOCK_Z, block_z, INT, ONE_KIND(KERNEL)) \
    COLUMN(REGISTERS, registers, INT, ONE_KIND(KERNEL)) \
    COLUMN(SHARED_BYTES, shared_bytes, INT, ONE_KIND(KERNEL)) \
    COLUMN(BYTES, bytes, INT, ONE_KIND(COPY) | ONE_KIND(MEMSET) | ONE_KIND(COLLECTIVE)) \
    COLUMN(PAGEABLE, pageable, BOOL, ONE_KIND(COPY)) \
    COLUMN(DOMAIN, domain, TEXT, STYLED_KINDS) \
    COLUMN(COLOR, color, TEXT, STYLED_KINDS) \
    COLUMN(OVERLAPPING, overlapping, BOOL, ONE_KIND(SCOPE)) \
    COLUMN(STATE, state, TEXT, STATE_KINDS) \
    COLUMN(UNIT, unit, TEXT, ONE_KIND(METRIC)) \
    COLUMN(CORE, core, INT, ONE_KIND(METRIC)) \
    COLUMN(CAUSE, cause, TEXT, ONE_KIND(LOSS) | ONE_KIND(SAMPLES) | ONE_KIND(MEASURE)) \
    COLUMN(PC, pc, INT, ONE_KIND(SAMPLES) | ONE_KIND(MEASURE)) \
    COLUMN(COMMUNICATOR, communicator, TEXT, ONE_KIND(COLLECTIVE)) \
    COLUMN(GROUP_SIZE, group_size, INT, ONE_KIND(COLLECTIVE)) \
    COLUMN(PEER, peer, INT, ONE_KIND(COLLECTIVE)) \
    COLUMN(DATATYPE, datatype, TEXT, ONE_KIND(COLLECTIVE)) \
    COLUMN(TIMED, timed, BOOL, ONE_KIND(COLLECTIVE)) \
    COLUMN(ESTIMATED, estimated, BOOL, WORK_KINDS)
/* Too long to repeat in each line of a text. */
#define LONG_COLUMNS(COLUMN) \
    COLUMN(FULL_NAME, full_name, TEXT, ONE_KIND(KERNEL) | ONE_KIND(LAUNCH) | ONE_KIND(HANG))
// clang-format on

#define COLUMN_CONSTANT(ID, name, TYPE, kinds) COLUMN_##ID,
typedef enum {
    EVENT_COLUMNS(COLUMN_CONSTANT) SITE_COLUMNS(COLUMN_CONSTANT) LONG_COLUMNS(COLUMN_CONSTANT)
        COLUMN_COUNT,
    FIRST_SITE_COLUMN = COLUMN_KIND,
    FIRST_LONG_COLUMN = COLUMN_FULL_NAME,
} column_id;

typedef struct {
    const char *name;
    cell_type type;
    uint64_t kinds;
} export_column;

extern const export_column export_columns[COLUMN_COUNT];

static inline bool kind_in(uint64_t kinds, tape_kind kind) {
    return kinds >> kind & 1;
}

/* How the `value` of a site's events is read. */
typedef enum {
    VALUE_NONE,
    VALUE_LAUNCH,
    VALUE_INT,
    VALUE_UINT,
    VALUE_AMOUNT, /* unknown when it is negative */
    VALUE_COUNT,  /* unknown unless it is positive */
    VALUE_DOUBLE,
    VALUE_TENTHS,
    VALUE_THOUSANDTHS,
} value_reading;

typedef struct {
    tape_kind kind;
    value_reading reading;
    tape_ref site, process, thread, device, stream, path; /* 0: none */
    export_cell cells[COLUMN_COUNT]; /* null where unknown, and before the sites' */
} site_row;

typedef struct {
    tape_ref process, thread, device, stream, path; /* 0: none */
} site_place;

site_place place_of(const tape_dict *dict, tape_ref site);

/* Slow: keep what is needed of it for each site. Its texts last until the next call. */
void describe_site(export_names *names, tape_ref site, site_row *row);

/* A cell of one of the EVENT_COLUMNS. */
export_cell event_cell(const tape_event *event, value_reading reading, column_id column);

static inline double cell_as_real(export_cell cell) {
    if (cell.type == CELL_REAL)
        return cell.real;
    return cell.type == CELL_UINT ? (double)(uint64_t)cell.number : (double)cell.number;
}
