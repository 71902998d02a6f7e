/* Events that need more than a tally, and those that cross the edge of the frame. */
#include "base/hash.h"
#include "tape/summary/state.h"

enum { THROTTLE_MASK = 0xFF };

static void count_in(summary_row *row, tape_event event, int64_t amount) {
    tally_add(&row->spans, event.start, event.end);
    row->amount = capped_sum(row->amount, larger(amount, 0));
}

static summary_row *sibling(tape_summary *summary, row_key key, int64_t variant, int64_t index) {
    key.variant = variant;
    key.index = index;
    return rows_get(&summary->content.rows, key);
}

/* A step began where its thread's previous one ended or, for a new thread, its process's. */
static void count_step(tape_summary *summary, const tape_dict *dict, summary_row *row,
                       tape_event event) {
    int64_t names[] = {row->key.process,
                       tape_get_thread(dict, tape_get_step(dict, event.site)->thread)->tid};
    uint64_t thread = hash_bytes(names, sizeof names);
    last_step *last = &summary->last_steps[thread % COUNT_OF(summary->last_steps)];
    int64_t began = last->thread == thread ? last->at : row->spans.last;
    if (row->amount && began <= event.start) {
        tally_add(&row->spans, began, event.start);
        histogram_add(&row->durations, event.start - began);
    }
    row->amount = capped_sum(row->amount, 1);
    row->spans.first = smaller(row->spans.first, event.start);
    row->spans.last = larger(row->spans.last, event.start);
    *last = (last_step){thread, event.start};
}

static void count_span(tape_summary *summary, summary_site *site, tape_event event, int64_t whole) {
    int64_t part = event.end - event.start;
    if (part == whole || site->row->key.table == ROW_KERNEL) {
        site_count(site, event.start, event.end, event.value);
        return;
    }
    /* Its bytes are clipped with it, which keeps the bandwidth. */
    summary_site clipped = *site;
    clipped.spans = EMPTY_TALLY;
    clipped.amount_each = prorated(site->amount_each, part, whole);
    site_count(&clipped, event.start, event.end, event.value);
    site_settle(summary, &clipped);
}

static bool clip(const tape_summary *summary, tape_event *event) {
    if (event->start >= summary->to ||
        (event->start < summary->from && event->end <= summary->from))
        return false;
    event->start = larger(event->start, summary->from);
    event->end = smaller(event->end, summary->to);
    return true;
}

void summary_count(tape_summary *summary, tape_importer *from, summary_site *site,
                   tape_event event) {
    summary_row *row = site->row;
    int64_t whole = event.end - event.start;
    if (row->key.table == ROW_SAMPLES) /* too few to be prorated */
        event.start = event.end = event.start + whole / 2;
    if (row->key.table != ROW_NOTE && !clip(summary, &event))
        return;
    int64_t share = prorated(larger(event.value, 0), event.end - event.start, whole);
    switch (row->key.table) {
    case ROW_STEP:
        count_step(summary, from->source, row, event);
        break;
    case ROW_THROTTLE:
        count_in(sibling(summary, row->key, event.value & THROTTLE_MASK, 0), event, 0);
        break;
    case ROW_GAP:
        count_in(sibling(summary, row->key, row->key.variant, event.value < 0), event, share);
        break;
    case ROW_COST:
    case ROW_WINDOW:
        count_in(row, event, share);
        break;
    case ROW_MEASURE:
    case ROW_SAMPLES:
    case ROW_ALLOCATION:
    case ROW_LOSS:
    case ROW_MISUSE:
    case ROW_NOTE:
        count_in(row, event, event.value);
        break;
    default:
        count_span(summary, site, event, whole);
    }
}
