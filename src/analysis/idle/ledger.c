#include "analysis/idle/ledger.h"

idle_sums *ledger_add_culprit(idle_ledger *ledger, uint64_t key, idle_culprit culprit) {
    idle_blame *added = LIST_PUSH(ledger->blames);
    *added = (idle_blame){.culprit = culprit};
    map_put(&ledger->by_culprit, key, ledger->blames.count);
    return &added->sums;
}

static void add_sums(idle_sums *sums, const idle_sums *more) {
    sums->ns = capped_sum(sums->ns, more->ns);
    sums->count += more->count;
    sums->amount = capped_sum(sums->amount, more->amount);
    if (more->longest_ns > sums->longest_ns) {
        sums->longest_ns = more->longest_ns;
        sums->longest_at = more->longest_at;
    }
}

static void add_gaps(gap_count *gaps, gap_count more) {
    gaps->count += more.count;
    gaps->ns += more.ns;
}

void ledger_absorb(idle_ledger *ledger, idle_ledger *later) {
    ledger->kernels += later->kernels;
    ledger->graph_kernels += later->graph_kernels;
    ledger->kernel_ns += later->kernel_ns;
    ledger->busy.all += later->busy.all;
    ledger->busy.computing += later->busy.computing;
    ledger->busy.computing_or_pinned += later->busy.computing_or_pinned;
    ledger->busy.copying += later->busy.copying;
    add_gaps(&ledger->short_gaps, later->short_gaps);
    add_gaps(&ledger->overhead, later->overhead);
    ledger->estimated.ns += later->estimated.ns;
    ledger->estimated.short_gap_ns += later->estimated.short_gap_ns;
    ledger->estimated.held_back_ns += later->estimated.held_back_ns;
    LIST_EACH(blame, later->blames)
        add_sums(ledger_sums(ledger, blame->culprit), &blame->sums);
    ledger_clear(later);
}

void ledger_clear(idle_ledger *ledger) {
    LIST_FREE(ledger->blames);
    map_free(&ledger->by_culprit);
    *ledger = (idle_ledger){0};
}

idle_sums ledger_total(const idle_ledger *ledger, reason_set reasons) {
    gap_count unblamed = {0};
    if (reasons & REASON(FOR_SHORT_GAPS))
        add_gaps(&unblamed, ledger->short_gaps);
    if (reasons & REASON(FOR_OVERHEAD))
        add_gaps(&unblamed, ledger->overhead);
    idle_sums total = {.ns = unblamed.ns, .count = unblamed.count};
    LIST_EACH(blame, ledger->blames)
        if (reasons & REASON(blame->culprit.reason))
            add_sums(&total, &blame->sums);
    return total;
}

int64_t ledger_traced_ns(const idle_ledger *ledger) {
    reason_set left_out = HOLE_REASONS | REASON(FOR_STOP) | REASON(FOR_START_UP);
    return ledger->busy.all + ledger_total(ledger, ALL_REASONS & ~left_out).ns;
}

/* The scopes that hold more than half lie on one path, and a child's ref follows its parent's. */
static void find_scope(idle_verdict *verdict, const idle_ledger *ledger, const tape_dict *dict,
                       reason_set reasons) {
    map ns_by_path = {0};
    LIST_EACH(blame, ledger->blames) {
        if (!(reasons & REASON(blame->culprit.reason)) || !blame->sums.ns)
            continue;
        for (int64_t path = blame->culprit.path; path; path = tape_get_path(dict, path)->parent) {
            int64_t ns = capped_sum((int64_t)map_get(&ns_by_path, (uint64_t)path), blame->sums.ns);
            map_put(&ns_by_path, (uint64_t)path, (uint64_t)ns);
            if (ns > verdict->total.ns / 2 && path >= verdict->scope) {
                verdict->scope = (tape_ref)path;
                verdict->scope_ns = ns;
            }
        }
    }
    map_free(&ns_by_path);
}

idle_verdict ledger_verdict(const idle_ledger *ledger, const tape_dict *dict, reason_set reasons) {
    idle_verdict verdict = {.total = ledger_total(ledger, reasons), .worst.process = UINT32_MAX};
    find_scope(&verdict, ledger, dict, reasons);
    int64_t most = 0;
    LIST_EACH(blame, ledger->blames) {
        if (reasons & REASON(blame->culprit.reason) && blame->sums.ns > most &&
            tape_path_lies_in(dict, blame->culprit.path, verdict.scope)) {
            most = blame->sums.ns;
            verdict.worst = blame->culprit;
        }
    }
    return verdict;
}
