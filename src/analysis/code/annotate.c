/* Puts samples on instructions, and instructions on source lines. */
#include "analysis/code/listing.h"

#include "tape/summary/tally.h"

/* Lines without code are shown if so few lie between two that have some. */
enum { MAX_GAP = 6, MAX_LINES = 1 << 16 };

static int by_offset(const void *left, const void *right) {
    return COMPARE(((const instruction *)left)->offset, ((const instruction *)right)->offset);
}

/* Both are in order of offset. A sample where nothing is listed gets an instruction without text.
 */
void listing_add_samples(listing *code, const sample_cell *cells, size_t count) {
    LIST_SORT(code->instructions, by_offset);
    size_t listed = code->instructions.count, next = 0;
    for (const sample_cell *cell = cells; cell < cells + count; cell++) {
        while (next < listed && code->instructions.items[next].offset < cell->offset)
            next++;
        bool is_listed = next < listed && code->instructions.items[next].offset == cell->offset;
        if (!is_listed && (cell == cells || cell[-1].offset != cell->offset))
            *LIST_PUSH(code->instructions) = (instruction){cell->offset, .target = -1};
        instruction *hit =
            &code->instructions.items[is_listed ? next : code->instructions.count - 1];
        if (!hit->samples)
            hit->samples = allocate(1, sizeof *hit->samples);
        stalls_add(hit->samples, cell->stall, cell->count);
        stalls_add(&code->samples, cell->stall, cell->count);
    }
    LIST_SORT(code->instructions, by_offset);
}

static int by_place(const void *left, const void *right) {
    const code_line *one = left, *other = right;
    int order = COMPARE(one->file, other->file);
    return order ? order : COMPARE(one->number, other->number);
}

static void add_line(listing *code, map *known, uint32_t file, int64_t number) {
    uint64_t key = (uint64_t)file << 32 | (uint64_t)number;
    const source_file *source = &code->table.files.items[file];
    if (!number || map_get(known, key) || code->lines.count == MAX_LINES)
        return;
    map_put(known, key, true);
    *LIST_PUSH(code->lines) = (code_line){
        file, number,
        .text = (size_t)number <= source->lines.count ? source->lines.items[number - 1] : NULL};
}

static void list_lines(listing *code) {
    map known = {0};
    LIST_EACH(row, code->table.rows)
        add_line(code, &known, row->file, row->line);
    LIST_SORT(code->lines, by_place);
    for (size_t i = 1, count = code->lines.count; i < count; i++) {
        code_line before = code->lines.items[i - 1], after = code->lines.items[i];
        if (after.text && before.file == after.file && after.number - before.number <= MAX_GAP + 1)
            for (int64_t number = before.number + 1; number < after.number; number++)
                add_line(code, &known, after.file, number);
    }
    LIST_SORT(code->lines, by_place);
    map_free(&known);
}

static code_line *line_of(const listing *code, const line_row *row) {
    code_line wanted = {row->file, .number = row->line};
    return bsearch(&wanted, code->lines.items, code->lines.count, sizeof wanted, by_place);
}

/* The innermost line that is the user's own. */
static const line_row *owner_of(const line_table *table, const line_row *row, const bool *toolkit) {
    for (int depth = 0; row->caller && toolkit[row->file] && depth < MAX_INLINE_DEPTH; depth++)
        row = line_caller(table, row);
    return row;
}

static void count_samples(listing *code, const instruction *one) {
    code_line *line = (code_line *)one->line;
    stalls_merge(&line->own, one->samples);
    if (!line->hottest || one->samples->total > line->hottest->samples->total)
        line->hottest = one;
    const line_row *row = one->row;
    for (int depth = 0; row && depth < MAX_INLINE_DEPTH; depth++) {
        line = line_of(code, row);
        if (line && line->counted != one) {
            line->inclusive = capped_sum(line->inclusive, one->samples->total);
            line->counted = one;
        }
        row = line_caller(&code->table, row);
    }
}

void listing_add_lines(listing *code, const source_search *search) {
    line_table *table = &code->table;
    bool *toolkit = allocate(table->files.count + 1, sizeof *toolkit);
    LIST_EACH(file, table->files) {
        source_file_read(file, search);
        toolkit[file - table->files.items] = source_is_of_toolkit(file);
    }
    list_lines(code);
    LIST_EACH(one, code->instructions) {
        const line_row *row = line_table_at(table, one->offset);
        one->row = row ? owner_of(table, row, toolkit) : NULL;
        one->line = row ? line_of(code, one->row) : NULL;
        if (one->line && one->samples)
            count_samples(code, one);
    }
    free(toolkit);
}

void listing_free(listing *code) {
    LIST_EACH(one, code->instructions) {
        free(one->text);
        free(one->samples);
    }
    LIST_FREE(code->instructions);
    LIST_FREE(code->lines);
    line_table_free(&code->table);
    free(code->target);
}
