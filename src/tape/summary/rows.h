/* The rows of a summary. A row is a process and a name: threads, streams and sizes make no rows. */
#pragma once
#include "base/hash_index.h"
#include "base/memory.h"
#include "tape/kinds.h"
#include "tape/summary/histogram.h"
#include "tape/summary/tally.h"

/* With what tells its rows apart besides the process. Stored by position: add only at the end. */
typedef enum {
    ROW_KERNEL,   /* name; the amount ran in graphs */
    ROW_UNTIMED,  /* name, variant: among the last launches, index: untraced */
    ROW_WORK,     /* device, path: kernels, copies and memsets once more, by their scope */
    ROW_COPY,     /* variant: direction, index: pageable + ROW_UNSIZED; the amount is bytes */
    ROW_MEMSET,   /* index: ROW_UNSIZED; the amount is bytes */
    ROW_SYNC,     /* name */
    ROW_SCOPE,    /* path, variant: unfinished, index: not 0 if overlapping */
    ROW_MARK,     /* path */
    ROW_COUNTER,  /* name */
    ROW_STEP,     /* spans from one step's end to the next; the amount is steps */
    ROW_METRIC,   /* device, name: host, variant: metric, index */
    ROW_THROTTLE, /* device, variant: the bits read */
    ROW_LOSS,     /* name, cause; the amount is events */
    ROW_MISUSE,   /* name; the amount is times */
    ROW_NOTE,     /* name */
    ROW_GAP,      /* variant: reason, index: its kernels were not counted; the amount is kernels */
    ROW_COST,     /* variant: part; the amount is nanoseconds */
    ROW_OMITTED,  /* variant: kind, device and index: stream. Events beyond those that are kept */
    ROW_SAMPLES,  /* of no process. name, path: region, variant: binary, index: offset, cause */
    ROW_ALLOCATION, /* device, variant: memory, index: state; the amount is bytes */
    ROW_MEASURE,    /* of no process. name, cause: what, variant: binary, index: offset */
    ROW_WINDOW,     /* variant: reason, index: window_piece; the amount is its overhead in ns */
    ROW_ACTIVE,     /* one span over all GPU work of a process, which may share its other rows */
    ROW_TABLE_COUNT,
} row_table;

/* The one exception: the states of a pipeline have up to this many rows, by thread. */
enum { ROW_WORKERS = 1024 };

/* Added to the index of transfers whose size is unknown. */
enum { ROW_UNSIZED = 4 };

/* The name of the rows that were merged to fit a size cap. */
#define ROW_OTHERS "(others)"

typedef struct {
    uint32_t table;
    tape_ref process, device, path, name, cause;
    int64_t variant, index;
} row_key;

typedef struct {
    tape_kernel launch; /* its refs are none */
    int64_t votes;
} shape_votes;

typedef struct {
    readings numbers;
    LIST(shape_votes) shapes;
} row_extras;

typedef struct {
    row_key key;
    tally spans;
    struct {
        int64_t count, total;
    } estimated; /* the part of `spans` that is estimated GPU work; min and max leave it out */
    int64_t amount;
    histogram durations; /* of finished scopes and of steps */
    row_extras *extras;  /* NULL for most rows */
    tape_ref style;
    uint32_t arrival; /* how many rows were there before it */
    uint32_t merges;  /* the sum of that field of its stored totals; row_merge leaves it out */
} summary_row;

typedef struct {
    LIST(summary_row *) all; /* in order of arrival */
    hash_index by_hash;
    uint32_t next_by_table[ROW_TABLE_COUNT];
} summary_rows;

/* Finds or makes the row. Rows never move. */
summary_row *rows_get(summary_rows *rows, row_key key);
void rows_free(summary_rows *rows);

summary_row row_empty(row_key key);
row_extras *row_extras_of(summary_row *row);
void row_merge(summary_row *into, const summary_row *from);
void row_add_spans(summary_row *row, tally spans, bool estimated);
void row_add_estimated(summary_row *row, int64_t count, int64_t total); /* of spans it has */
void row_clear(summary_row *row);

static inline bool row_has_totals(const summary_row *row) {
    return row->spans.count || row->amount;
}

/* The index of a ROW_OMITTED of endings, which tells them apart. */
static inline int64_t ending_index(const tape_life *life) {
    return (life->end & 0xFF) << 9 | (life->out_of_memory != 0) << 8 | (life->code & 0xFF);
}

static inline tape_life ending_of_index(int64_t index) {
    int64_t end = index >> 9;
    if (end <= TAPE_END_UNKNOWN || end > TAPE_LOST_SIGHT)
        return (tape_life){0};
    return (tape_life){0, end, index & 0xFF, index >> 8 & 1};
}

/* Finds the usual launch among any number of shapes, remembering only a few (Misra-Gries). */
void row_vote(summary_row *row, const tape_kernel *launch, int64_t votes);
const tape_kernel *row_usual_launch(const summary_row *row); /* NULL: unknown */
