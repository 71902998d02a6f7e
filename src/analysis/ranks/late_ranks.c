/* Names the ranks that others wait for, and what they spend more time on than those others. */
#include "analysis/ranks/consumers.h"
#include "base/clock.h"
#include "tape/operations.h"

enum { MOST_NAMED = 4 };
#define LEAST_SHARE_OF_SPAN 0.02

/* A kernel or a scope, with the rank's time in it beyond the others' mean. */
typedef struct {
    tape_ref ref;
    double excess_ns;
} suspect;

typedef struct {
    LIST(suspect) all;
    map by_ref;
} suspects;

typedef struct {
    tape_ref kernel, scope;
    const char *cause; /* NULL: nothing stands out */
    int64_t excess_ns;
} explanation;

static void weigh(suspects *list, tape_ref ref, double ns) {
    if (!map_get(&list->by_ref, ref)) {
        *LIST_PUSH(list->all) = (suspect){.ref = ref};
        map_put(&list->by_ref, ref, list->all.count);
    }
    list->all.items[map_get(&list->by_ref, ref) - 1].excess_ns += ns;
}

static void compare_with_others(const tape_report *report, const lateness *late, suspects *kernels,
                                suspects *scopes) {
    map members = {0};
    LIST_EACH(place, *late->members)
        map_put(&members, report->processes.items[*place].ref, 1);
    tape_ref own = report->processes.items[late->process].ref;
    double of_another = -1 / (double)larger((int64_t)late->members->count - 1, 1);
    const summary_content *content = tape_summary_finish(report->summary);
    LIST_EACH(each, content->rows.all) {
        const row_key *key = &(*each)->key;
        if (!map_get(&members, key->process))
            continue;
        double ns = (double)(*each)->spans.total * (key->process == own ? 1 : of_another);
        if (key->table == ROW_KERNEL)
            weigh(kernels, key->name, ns);
        else if (key->table == ROW_SCOPE && !key->variant && !key->index)
            weigh(scopes, key->path, ns);
    }
    map_free(&members);
}

static int depth_of(const tape_dict *dict, int64_t path) {
    int depth = 0;
    for (; path; path = tape_get_path(dict, path)->parent)
        depth++;
    return depth;
}

/* A host waits for a slow GPU in some scope, so the GPU is looked at first. */
static explanation choose(const tape_dict *dict, const suspects *kernels, const suspects *scopes,
                          double enough) {
    suspect kernel = {0}, scope = {0};
    double all_kernels = 0;
    LIST_EACH(each, kernels->all) {
        if (is_communication_kernel(tape_get_text(dict, each->ref)))
            continue;
        kernel = each->excess_ns > kernel.excess_ns ? *each : kernel;
        all_kernels += each->excess_ns;
    }
    LIST_EACH(each, scopes->all)
        if (each->excess_ns >= enough && depth_of(dict, each->ref) > depth_of(dict, scope.ref))
            scope = *each;
    if (kernel.excess_ns >= enough && all_kernels >= enough)
        return (explanation){kernel.ref, 0, "kernel", capped_round(kernel.excess_ns)};
    if (all_kernels >= enough)
        return (explanation){0, 0, "gpu", capped_round(all_kernels)};
    if (scope.ref)
        return (explanation){0, scope.ref, "scope", capped_round(scope.excess_ns)};
    return (explanation){.excess_ns = UNKNOWN};
}

static explanation explain(const tape_report *report, const lateness *late) {
    suspects kernels = {0}, scopes = {0};
    compare_with_others(report, late, &kernels, &scopes);
    explanation found = choose(report->dict, &kernels, &scopes, (double)late->waited_ns / 2);
    LIST_FREE(kernels.all);
    LIST_FREE(scopes.all);
    map_free(&kernels.by_ref);
    map_free(&scopes.by_ref);
    return found;
}

/* Some rank is always last. This one is if it causes far more than its share of the waiting. */
static bool stands_out(const lateness *late) {
    double share = fmin(0.75, 3 / (double)late->members->count);
    return late->waited_ns >= MILLISECOND &&
           (double)late->waited_ns >= LEAST_SHARE_OF_SPAN * (double)late->span_ns &&
           (double)late->waited_ns >= share * (double)late->all_waited_ns;
}

/* A rank that waited as long in one communicator only passes the delay on to the next. */
static bool was_kept_waiting(const latenesses *late_ones, const lateness *late) {
    LIST_EACH(other, *late_ones) {
        if (other->members == late->members || other->process == late->process ||
            other->waited_ns < late->waited_ns / 2)
            continue;
        LIST_EACH(place, *other->members)
            if (*place == late->process)
                return true;
    }
    return false;
}

static void name_rank(tape_report *report, const lateness *late, explanation why) {
    const kernel_name *kernel =
        why.kernel ? kernel_names_get(&report->names, tape_get_text(report->dict, why.kernel))
                   : NULL;
    add_finding(report,
                (report_finding){FINDING_LATE_RANK, late->waited_ns,
                                 &report->processes.items[late->process],
                                 .subject = late->longest.communicator,
                                 .evidence = {AMOUNT("late", late->times),
                                              AMOUNT("collectives", late->of_collectives),
                                              AMOUNT("mean_wait_ns", late->timed_ns / late->times),
                                              AMOUNT("longest_wait_ns", late->longest_ns),
                                              AMOUNT("longest_at_ns", larger(late->longest.at, 0)),
                                              TEXT("cause", why.cause), SCOPE("scope", why.scope),
                                              TEXT("kernel", kernel ? kernel->short_name : NULL),
                                              AMOUNT("excess_ns", why.excess_ns)}});
}

static int by_cost(const void *left, const void *right) {
    const lateness *one = left;
    const lateness *other = right;
    int order = COMPARE(other->waited_ns, one->waited_ns);
    return order ? order : COMPARE(one->process, other->process);
}

static size_t name_ranks(tape_report *report, const latenesses *all, bool only_first_causes) {
    map named = {0};
    LIST_EACH(late, *all) {
        if (named.count == MOST_NAMED || map_get(&named, late->process) ||
            (only_first_causes && was_kept_waiting(all, late)))
            continue;
        map_put(&named, late->process, 1);
        name_rank(report, late, explain(report, late));
    }
    size_t count = named.count;
    map_free(&named);
    return count;
}

void find_late_ranks(tape_report *report, latenesses *all) {
    size_t kept = 0;
    LIST_EACH(late, *all)
        if (stands_out(late))
            all->items[kept++] = *late;
    all->count = kept;
    LIST_SORT(*all, by_cost);
    if (!name_ranks(report, all, true))
        name_ranks(report, all, false);
}
