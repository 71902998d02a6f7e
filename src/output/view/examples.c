/* The longest event of each name, so that a search or a table can go to it at any zoom. */
#include "output/view/view.h"

typedef struct {
    const timeline_site *site;
    tape_ref ref;
} example;

/* What a table of the report has a row for; 0 for what none has. */
static uint64_t name_of(const tape_dict *dict, tape_ref site) {
    tape_kind kind = tape_kind_of(dict, site);
    uint64_t of_kind = (uint64_t)kind << 32;
    switch (kind) {
    case TAPE_SCOPE:
    case TAPE_MARK:
        return of_kind | (uint64_t)tape_get_mark(dict, site)->path;
    case TAPE_KERNEL:
        return of_kind | (uint64_t)tape_get_kernel(dict, site)->name;
    case TAPE_SYNC:
        return of_kind | (uint64_t)tape_get_sync(dict, site)->call;
    case TAPE_COPY:
        return of_kind | (uint32_t)tape_get_copy(dict, site)->direction << 2 |
               host_memory_of(tape_get_copy(dict, site)->pageable);
    case TAPE_COLLECTIVE:
        return of_kind | (uint32_t)tape_get_collective(dict, site)->operation;
    case TAPE_MEMSET:
        return of_kind;
    default:
        return 0;
    }
}

static int longest_first(const void *left, const void *right) {
    const example *one = left, *other = right;
    int order = COMPARE(other->site->longest, one->site->longest);
    return order ? order : COMPARE(one->ref, other->ref);
}

void view_write_examples(tape_view *view, FILE *out) {
    const timeline *line = view->line;
    const timeline_pass *whole = timeline_overview(line);
    LIST(example) examples = {0};
    map by_name = {0};
    LIST_EACH(site, line->sites) {
        example found = {site, (tape_ref)(site - line->sites.items)};
        uint64_t name = site->use == SITE_SPAN ? name_of(line->dict, found.ref) : 0;
        /* In a tape that grows, what was unfinished is replaced. */
        bool gone = site->longest > 0 &&
                    (found.ref >= whole->totals.count || !whole->totals.items[found.ref]);
        if (!name || site->longest < 0 || gone)
            continue;
        uint64_t number = map_get(&by_name, name);
        if (!number) {
            *LIST_PUSH(examples) = found;
            map_put(&by_name, name, examples.count);
        } else if (longest_first(&found, &examples.items[number - 1]) < 0) {
            examples.items[number - 1] = found;
        }
    }
    LIST_SORT(examples, longest_first);
    fputc('[', out);
    for (size_t i = 0; i < examples.count && i < VIEW_TABLE_ROWS; i++) {
        const timeline_site *site = examples.items[i].site;
        piece one = {site->example_start,
                     site->example_start + site->longest,
                     {{site->example_value, site->longest}},
                     examples.items[i].ref,
                     1};
        fprintf(out, "%s[%u", i ? "," : "", site->row);
        view_write_piece(view, &one, 0, out);
        fputc(']', out);
    }
    fputc(']', out);
    LIST_FREE(examples);
    map_free(&by_name);
}
