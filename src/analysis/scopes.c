/* The tree of scopes: one node a path, across threads and processes. */
#include "analysis/builder.h"

/* Beside each scope of the report while the tree is built. A parent comes before its children. */
typedef struct {
    uint32_t parent; /* its number, from 1; 0 for a root */
    uint32_t size;   /* of its subtree */
    uint32_t position, next_position;
    int64_t children_ns, weight;
    bool traced_gpu, missed_gpu;
    bool began_early; /* in the period of which only totals are left */
} node;

typedef struct {
    report_builder *builder;
    LIST(node) nodes;
    uint32_t *number_by_path;
    bool any_traced_gpu, any_missed_gpu; /* for rows that lost their process under a size cap */
} tree;

static report_scope *scope_at(const tree *self, uint32_t number) {
    return &self->builder->report->scopes.items[number - 1];
}

static node *node_at(const tree *self, uint32_t number) {
    return &self->nodes.items[number - 1];
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as TAPE_MAX_DEPTH
static uint32_t number_of(tree *self, tape_ref path) {
    if (!path || self->number_by_path[path])
        return self->number_by_path[path];
    tape_report *report = self->builder->report;
    uint32_t parent = number_of(self, (tape_ref)tape_get_path(report->dict, path)->parent);
    report_scope scope = {path,
                          parent ? scope_at(self, parent)->depth + 1 : 0,
                          .min_ns = UNKNOWN,
                          .max_ns = UNKNOWN,
                          .p50_ns = UNKNOWN,
                          .p99_ns = UNKNOWN,
                          .style = style_of(self->builder, (row_range){0})};
    scope.lower_bound =
        (parent && scope_at(self, parent)->lower_bound) ||
        history_may_lack(&self->builder->merges, (row_key){ROW_SCOPE, .path = path});
    *LIST_PUSH(report->scopes) = scope;
    *LIST_PUSH(self->nodes) = (node){parent, .size = 1};
    return self->number_by_path[path] = (uint32_t)self->nodes.count;
}

static void add_cpu_time(tree *self, row_range group) {
    summary_row finished = row_empty(group.rows[0]->key);
    summary_row open = finished;
    bool nested = false;
    bool traced_gpu = false;
    bool missed_gpu = false;
    EACH_ROW(row, group) {
        const report_process *process = process_of(self->builder, row->key.process);
        row_merge(row->key.variant ? &open : &finished, row);
        nested |= !row->key.index;
        traced_gpu |= !row->key.index && (process ? process->traced_gpu : self->any_traced_gpu);
        missed_gpu |= process ? process->missed_gpu : self->any_missed_gpu;
    }
    uint32_t number =
        finished.spans.count || open.spans.count ? number_of(self, finished.key.path) : 0;
    if (number) {
        report_scope *scope = scope_at(self, number);
        node_at(self, number)->traced_gpu = traced_gpu;
        node_at(self, number)->missed_gpu = missed_gpu;
        node_at(self, number)->began_early = smaller(finished.spans.first, open.spans.first) <
                                             self->builder->content->summarized_until;
        scope->overlapping = !nested;
        scope->count = finished.spans.count + open.spans.count;
        scope->unfinished = open.spans.count;
        scope->total_ns = capped_sum(finished.spans.total, open.spans.total);
        scope->min_ns = finished.spans.count ? finished.spans.min : UNKNOWN;
        scope->max_ns = finished.spans.count ? finished.spans.max : UNKNOWN;
        scope->p50_ns = percentile_of(&finished, 50);
        scope->p99_ns = percentile_of(&finished, 99);
        scope->style = style_of(self->builder, group);
    }
    row_clear(&finished);
    row_clear(&open);
}

static void add_gpu_time(tree *self, row_range group) {
    tape_ref path = group.rows[0]->key.path;
    report_work work = work_of(self->builder, group);
    if (!path)
        self->builder->report->outside_scopes = work;
    if (!path || !work.count)
        return;
    uint32_t number = number_of(self, path);
    report_scope *scope = scope_at(self, number);
    node_at(self, number)->traced_gpu = true;
    scope->gpu_ns = scope->gpu_self_ns = work.total_ns;
    scope->gpu_count = work.count;
    scope->estimated_gpu_ns = larger(work.estimated_total_ns, work.total_ns);
    scope->traced_gpu_ns = work.traced_ns;
    scope->traced_gpu_count = work.traced_count;
    scope->self_is_estimated = is_partly_estimated(&work);
}

static void hand_up(tree *self, uint32_t number) {
    const node *child = node_at(self, number);
    const report_scope *scope = scope_at(self, number);
    node *parent = node_at(self, child->parent);
    report_scope *outer = scope_at(self, child->parent);
    parent->size += child->size;
    parent->weight = larger(parent->weight, child->weight);
    parent->children_ns = capped_sum(parent->children_ns, scope->total_ns);
    parent->traced_gpu |= child->traced_gpu;
    parent->missed_gpu |= child->missed_gpu;
    outer->overlapping = false;
    outer->gpu_ns = capped_sum(outer->gpu_ns, scope->gpu_ns);
    outer->gpu_count = capped_sum(outer->gpu_count, scope->gpu_count);
    outer->estimated_gpu_ns = capped_sum(outer->estimated_gpu_ns, scope->estimated_gpu_ns);
    outer->traced_gpu_ns = capped_sum(outer->traced_gpu_ns, scope->traced_gpu_ns);
    outer->traced_gpu_count = capped_sum(outer->traced_gpu_count, scope->traced_gpu_count);
}

/* Scales GPU time so that all of it weighs as much as the longest scope. Otherwise a long
 * compilation would push the scopes that hold the GPU's work off the page. */
static double gpu_emphasis(const tree *self) {
    int64_t longest = 0, gpu_ns = self->builder->report->outside_scopes.total_ns;
    LIST_EACH(scope, self->builder->report->scopes) {
        longest = larger(longest, scope->total_ns);
        gpu_ns = capped_sum(gpu_ns, larger(scope->gpu_ns, scope->estimated_gpu_ns));
    }
    return gpu_ns > 0 ? fmax((double)longest / (double)gpu_ns, 1) : 1;
}

static void sum_up(tree *self) {
    double emphasis = gpu_emphasis(self);
    for (uint32_t number = (uint32_t)self->nodes.count; number; number--) {
        node *here = node_at(self, number);
        report_scope *scope = scope_at(self, number);
        scope->overlapping &= !here->parent;
        scope->self_ns = larger(scope->total_ns - here->children_ns, 0);
        if (scope->lower_bound && here->began_early) /* its children may lack more than it does */
            scope->self_ns = UNKNOWN;
        double gpu_weight = emphasis * (double)larger(scope->gpu_ns, scope->estimated_gpu_ns);
        here->weight = larger(here->weight, larger(scope->total_ns, capped_round(gpu_weight)));
        if (here->parent)
            hand_up(self, number);
        bool known = here->traced_gpu && (scope->gpu_count || !here->missed_gpu);
        if (!known)
            scope->gpu_ns = scope->gpu_self_ns = scope->gpu_count = scope->traced_gpu_ns =
                scope->traced_gpu_count = UNKNOWN;
        if (!known || !(self->builder->report->budget_mode || has_estimated_gpu_time(scope)))
            scope->estimated_gpu_ns = UNKNOWN;
    }
}

/* With all that the sort needs, which then reads no other memory. */
typedef struct {
    int64_t weight;
    uint32_t number;
    bool overlapping;
} contender;

static int by_weight(const void *left, const void *right) {
    const contender *one = left, *other = right;
    int order = COMPARE(one->overlapping, other->overlapping);
    order = order ? order : COMPARE(other->weight, one->weight);
    return order ? order : COMPARE(one->number, other->number);
}

/* No child outweighs its parent, so going by weight places each parent first. */
static void find_positions(tree *self) {
    uint32_t count = (uint32_t)self->nodes.count;
    contender *ranked = allocate(count, sizeof *ranked);
    for (uint32_t number = 1; number <= count; number++)
        ranked[number - 1] =
            (contender){node_at(self, number)->weight, number, scope_at(self, number)->overlapping};
    qsort(ranked, count, sizeof *ranked, by_weight);
    uint32_t next_root = 0;
    for (uint32_t rank = 0; rank < count; rank++) {
        node *here = node_at(self, ranked[rank].number);
        uint32_t *next = here->parent ? &node_at(self, here->parent)->next_position : &next_root;
        scope_at(self, ranked[rank].number)->rank = rank;
        here->position = *next;
        here->next_position = *next + 1;
        *next += here->size;
    }
    free(ranked);
}

static void move_to_positions(tree *self) {
    report_scope *scopes = self->builder->report->scopes.items;
    node *nodes = self->nodes.items;
    for (uint32_t i = 0; i < self->nodes.count; i++) {
        for (uint32_t to; (to = nodes[i].position) != i;) {
            report_scope displaced = scopes[to];
            scopes[to] = scopes[i];
            scopes[i] = displaced;
            nodes[i].position = nodes[to].position;
            nodes[to].position = to;
        }
    }
}

void add_scopes(report_builder *builder) {
    tree self = {builder, .number_by_path =
                              allocate(tape_dict_count(builder->report->dict), sizeof(uint32_t))};
    LIST_EACH(process, builder->report->processes) {
        self.any_traced_gpu |= process->traced_gpu;
        self.any_missed_gpu |= process->missed_gpu;
    }
    builder->report->outside_scopes = work_of(builder, (row_range){0});
    for (row_range rest = builder->tables[ROW_SCOPE]; rest.count;)
        add_cpu_time(&self, take_same_name(&rest));
    for (row_range rest = builder->tables[ROW_WORK]; rest.count;)
        add_gpu_time(&self, take_same_name(&rest));
    sum_up(&self);
    find_positions(&self);
    move_to_positions(&self);
    LIST_FREE(self.nodes);
    free(self.number_by_path);
}
