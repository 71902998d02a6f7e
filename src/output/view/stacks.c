/* GPU time by scope and kernel, for the flame graph: pairs of a site and its time. The smallest
 * are given together, as site 0. */
#include "base/hash.h"
#include "output/view/view.h"

typedef struct {
    tape_ref site;
    int64_t total;
} stack;

static uint64_t key_of(const tape_dict *dict, tape_ref site) {
    tape_kind kind = tape_kind_of(dict, site);
    return HASH_OF(kind, tape_get_memset(dict, site)->path,
                   kind == TAPE_KERNEL ? tape_get_kernel(dict, site)->name
                   : kind == TAPE_COPY ? tape_get_copy(dict, site)->direction
                                       : 0);
}

static int largest_first(const void *left, const void *right) {
    const stack *one = left, *other = right;
    int order = COMPARE(other->total, one->total);
    return order ? order : COMPARE(one->site, other->site);
}

void view_write_stacks(tape_view *view, FILE *out) {
    const timeline *line = view->line;
    const timeline_pass *whole = timeline_overview(line);
    LIST(stack) stacks = {0};
    map by_key = {0};
    for (tape_ref site = 0; site < whole->totals.count; site++) {
        int64_t total = whole->totals.items[site];
        if (total <= 0 || line->rows.all.items[line->sites.items[site].row].kind != TRACK_WORK)
            continue;
        uint64_t key = key_of(line->dict, site);
        if (!map_get(&by_key, key)) {
            *LIST_PUSH(stacks) = (stack){site, 0};
            map_put(&by_key, key, stacks.count);
        }
        stack *same = &stacks.items[map_get(&by_key, key) - 1];
        same->total = capped_sum(same->total, total);
    }
    LIST_SORT(stacks, largest_first);
    int64_t rest = 0;
    fputc('[', out);
    LIST_EACH(each, stacks)
        if (each < stacks.items + VIEW_TABLE_ROWS)
            fprintf(out, "[%u,%lld],", view_shown(view, each->site, true), (long long)each->total);
        else
            rest = capped_sum(rest, each->total);
    fprintf(out, "[0,%lld]]", (long long)rest);
    LIST_FREE(stacks);
    map_free(&by_key);
}
