#include "output/memory.h"
#include "output/stacks.h"

enum { DETAILED_POOLS = 4, HOLDERS_IN_FINDING = 3, SCOPE_COLUMNS = 60 };

static phrase pool_phrase(const tape_report *report, const report_pool *pool) {
    if (pool->memory != TAPE_MEMORY_DEVICE)
        return words("%s memory", pool->memory == TAPE_MEMORY_PINNED ? "pinned host" : "managed");
    if (report->devices.count == 1)
        return words("the GPU");
    return pool->device ? device_phrase(pool->device) : words("an unknown GPU");
}

static phrase title_of(const tape_report *report, const report_pool *pool) {
    phrase title = pool_phrase(report, pool);
    LIST_EACH(other, report->memory.pools)
        if (other->process != pool->process)
            return words("%s, %s", process_phrase(pool->process).text, title.text);
    return title;
}

static phrase holder_name(const tape_report *report, tape_ref path) {
    char *text = path ? path_text(report, path) : NULL;
    phrase name = words("%s", text ? text : "(outside scopes)");
    free(text);
    return name;
}

static phrase origin_of(const tape_report *report, tape_ref stack) {
    return frame_phrase(report->dict, &report->memory.frame_names,
                        telling_frame(report->dict, stack));
}

static void add_holder(text_table *table, const char *name, report_holder holder, int64_t all) {
    SET_CELLS(table_add(table, 0, name), size_text(holder.bytes),
              share_text(ratio(holder.bytes, all)), count_text(holder.count));
}

static void print_holders(const text_page *page, const memory_moment *moment, phrase heading) {
    text_table table = {.headers = {"allocated in scope", "size", "share", "allocations"}};
    report_holder rest = {.bytes = moment->bytes, .count = moment->count};
    for (size_t i = 0; i < rows_shown(page, moment->by_scope.count); i++) {
        const report_holder *scope = &moment->by_scope.items[i];
        add_holder(&table, holder_name(page->report, scope->path).text, *scope, moment->bytes);
        if (scope->stack)
            table_remark(&table.rows.items[i],
                         words("most from %s", origin_of(page->report, scope->stack).text).text);
        rest.bytes = larger(rest.bytes - scope->bytes, 0);
        rest.count = larger(rest.count - scope->count, 0);
    }
    if (rest.count > 0)
        add_holder(&table, "(others)", rest, moment->bytes);
    table_print(page->out, heading.text, &table, 0);
}

static bool is_running(const report_pool *pool) {
    return pool->process->end == TAPE_RUNNING;
}

static void print_pool(const text_page *page, const report_pool *pool) {
    phrase title = title_of(page->report, pool);
    print_holders(page, &pool->peak, words("Held at the peak: %s", title.text));
    print_holders(page, &pool->end,
                  words("%s: %s", is_running(pool) ? "Held now" : "Never freed", title.text));
}

static void print_last_failure(const text_page *page, const report_pool *pool) {
    const memory_moment *failed = last_failure(pool);
    if (failed)
        print_holders(page, failed,
                      words("Held when %s more were refused, at %s: %s",
                            size_text(failed->refused.bytes).text, duration_text(failed->at).text,
                            title_of(page->report, pool).text));
}

void print_memory(const text_page *page) {
    const report_memory *memory = &page->report->memory;
    text_table table = {
        .headers = {"memory", "peak", "at", "never freed", "held now", "allocations", "failed"}};
    for (size_t i = 0; i < rows_shown(page, memory->pools.count); i++) {
        const report_pool *pool = &memory->pools.items[i];
        const int64_t *counts = pool->counts;
        SET_CELLS(
            table_add(&table, 0, title_of(page->report, pool).text), size_text(pool->peak.bytes),
            duration_text(pool->peak.at), size_text(is_running(pool) ? UNKNOWN : pool->end.bytes),
            size_text(is_running(pool) ? pool->end.bytes : UNKNOWN),
            count_text(capped_sum(counts[TAPE_ALLOCATION_FREED], counts[TAPE_ALLOCATION_HELD])),
            count_text(pool->failures.count ? counts[TAPE_ALLOCATION_FAILED] : UNKNOWN));
    }
    table_print(page->out, "Memory (over the whole run)", &table, memory->pools.count);
    if (memory->pools.count)
        print_line(page->out, 2, "%s",
                   "These are the driver's allocations. A caching allocator, such as PyTorch's, "
                   "hides tensors: its blocks count for the scope that made it grow, and it keeps "
                   "them to the end.");
    size_t failing = 0;
    LIST_EACH(pool, memory->pools)
        if (pool->failures.count && failing++ < DETAILED_POOLS)
            print_last_failure(page, pool);
    for (size_t i = 0; i < memory->pools.count && i < DETAILED_POOLS; i++)
        print_pool(page, &memory->pools.items[i]);
    if (memory->pools.count > DETAILED_POOLS)
        print_line(page->out, 2, "--json has the scopes for the other %zu.",
                   memory->pools.count - DETAILED_POOLS);
}

finding_words word_out_of_memory(const tape_report *report, const report_finding *finding) {
    const report_pool *pool = finding->subject;
    const memory_moment *failed = last_failure(pool);
    phrase text =
        words("Out of memory: at %s, %s was refused %s %s %s%s", duration_text(failed->at).text,
              process_phrase(pool->process).text, size_text(failed->refused.bytes).text,
              pool->memory == TAPE_MEMORY_DEVICE ? "on" : "of", pool_phrase(report, pool).text,
              deep_scope_phrase(report, failed->refused.path).text);
    if (failed->refused.stack)
        add_words(&text, ", from %s", origin_of(report, failed->refused.stack).text);
    add_words(&text, ". It held %s", size_text(failed->bytes).text);
    for (size_t i = 0; i < failed->by_scope.count && i < HOLDERS_IN_FINDING; i++) {
        const report_holder *scope = &failed->by_scope.items[i];
        add_words(&text, "%s %s from %s", i ? "," : ":", size_text(scope->bytes).text,
                  fitted(holder_name(report, scope->path).text, SCOPE_COLUMNS).text);
    }
    add_words(&text, ".");
    if (pool->counts[TAPE_ALLOCATION_FAILED] > 1)
        add_words(&text, " It was the last of %s.",
                  counted(pool->counts[TAPE_ALLOCATION_FAILED], "failure", "failures").text);
    return (finding_words){text,
                           {"Hold less at once, or see whether other processes use the rest. A job "
                            "that went on has probably emptied a cache and tried again, which is "
                            "slow."}};
}
