#include "output/memory.h"
#include "output/stacks.h"

const char *memory_name(int64_t memory) {
    static const char *const names[TAPE_MEMORY_COUNT] = {"device", "async", "virtual", "managed",
                                                         "pinned"};
    return (uint64_t)memory < TAPE_MEMORY_COUNT ? names[memory] : NULL;
}

static json_t *holder_row(const tape_report *report, const report_holder *holder, bool with_stack) {
    json_t *row = JSON_OBJECT({"scope", json_path(report, holder->path)},
                              {"bytes", json_amount(holder->bytes)});
    if (holder->count)
        JSON_WITH(row, {"count", json_amount(holder->count)});
    if (with_stack)
        JSON_WITH(row,
                  {"stack", json_stack(report->dict, &report->memory.frame_names, holder->stack)});
    return row;
}

static json_t *moment_of(const tape_report *report, const memory_moment *moment) {
    if (moment->at == UNKNOWN)
        return json_null();
    json_t *scopes = json_array(), *stacks = json_array();
    LIST_EACH(holder, moment->by_scope)
        json_array_append_new(scopes, holder_row(report, holder, false));
    LIST_EACH(holder, moment->by_stack)
        if (holder->stack)
            json_array_append_new(stacks, holder_row(report, holder, true));
    return JSON_OBJECT({"at_ns", json_amount(moment->at)}, {"bytes", json_amount(moment->bytes)},
                       {"count", json_amount(moment->count)}, {"scopes", scopes},
                       {"stacks", stacks});
}

static json_t *failure_of(const tape_report *report, const memory_moment *failed) {
    return JSON_WITH(moment_of(report, failed),
                     {"refused", holder_row(report, &failed->refused, true)});
}

static json_t *with_pool(json_t *row, const report_pool *pool) {
    return JSON_WITH(
        row, {"pid", json_pid(pool->process)}, {"rank", json_amount(pool->process->rank)},
        {"device", json_uuid(pool->device)}, {"memory", json_text(memory_name(pool->memory))},
        {"failed", json_amount(pool->counts[TAPE_ALLOCATION_FAILED])});
}

static json_t *pool_row(const tape_report *report, const report_pool *pool) {
    json_t *failures = json_array();
    LIST_EACH(failed, pool->failures)
        json_array_append_new(failures, failure_of(report, failed));
    return JSON_WITH(with_pool(NULL, pool),
                     {"freed", json_amount(pool->counts[TAPE_ALLOCATION_FREED])},
                     {"held", json_amount(pool->counts[TAPE_ALLOCATION_HELD])},
                     {"peak", moment_of(report, &pool->peak)},
                     {"end", moment_of(report, &pool->end)}, {"failures", failures});
}

void json_write_memory(json_page *page) {
    JSON_ROWS(page, "memory", memory.pools, pool_row(page->report, item));
}

json_t *json_out_of_memory(tape_report *report, const void *pool) {
    return with_pool(failure_of(report, last_failure(pool)), pool);
}
