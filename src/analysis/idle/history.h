/* The recent scopes or waits of one thread, or the holes in a process's trace, to look up what the
 * host did while a GPU was idle. All zeros is an empty one. */
#pragma once
#include "base/memory.h"
#include "base/numbers.h"
#include "tape/kinds.h"
#include <stdbool.h>

typedef struct {
    int64_t start, end;
    tape_ref site;
    bool is_old;
} past_span;

typedef struct {
    LIST(past_span) spans; /* by their end, after history_settle */
    size_t cursor;
    bool unsorted;
} history;

static inline int64_t overlap_of(const past_span *span, int64_t from, int64_t to) {
    int64_t start = larger(span->start, from), end = smaller(span->end, to);
    return end > start ? end - start : 0;
}

void history_add(history *past, const tape_event *event);
void history_settle(history *past);

/* Forgets what was added before the previous call. */
void history_age(history *past);

size_t history_search(const history *past, int64_t moment);

/* The place of the first span that ends after `moment`. Quick where it is that of the last call. */
static inline size_t history_after(history *past, int64_t moment) {
    const past_span *spans = past->spans.items;
    size_t at = past->cursor;
    if ((at < past->spans.count && spans[at].end <= moment) || (at && spans[at - 1].end > moment))
        past->cursor = history_search(past, moment);
    return past->cursor;
}
