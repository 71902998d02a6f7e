/* Pairs begins with ends. An end closes the latest open begin that has its key. */
#include "base/numbers.h"
#include "import/chrome/trace.h"

static int by_key_and_time(const void *one, const void *other) {
    const trace_edge *left = one, *right = other;
    if (left->key != right->key)
        return COMPARE(left->key, right->key);
    if (left->item.start != right->item.start)
        return COMPARE(left->item.start, right->item.start);
    return COMPARE(left->order, right->order);
}

/* An item is added when it begins, so that of two equal spans the outer one comes first. */
void trace_pair_edges(chrome_trace *trace) {
    LIST_SORT(trace->edges, by_key_and_time);
    LIST(size_t) open = {0};
    LIST_EACH(edge, trace->edges) {
        if (edge > trace->edges.items && edge->key != edge[-1].key)
            open.count = 0;
        if (edge->begins) {
            *LIST_PUSH(open) = trace->items.count;
            edge->item.unfinished = true;
            *LIST_PUSH(trace->items) = edge->item;
        } else if (open.count) {
            trace_item *ended = &trace->items.items[open.items[--open.count]];
            ended->end = edge->item.start;
            ended->unfinished = false;
        } else {
            intake_skip(trace->intake, 1, "ends without a begin");
        }
    }
    LIST_FREE(open);
    LIST_FREE(trace->edges);
}
