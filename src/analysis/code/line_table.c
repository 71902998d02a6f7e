/* DWARF's .debug_line, versions 2 to 4, as ptxas writes it: each sequence is tied to its function
 * by a relocation, and an opcode of NVIDIA's names the row that a line was inlined at. */
#include "analysis/code/line_table.h"

#include "base/numbers.h"

enum { MAX_ROWS = 1 << 20, MAX_FILES = 1024, MAX_PATH = 4096 };
enum { EXTENDED, COPY, ADVANCE_PC, ADVANCE_LINE, SET_FILE, CONST_ADD_PC = 8, FIXED_ADVANCE_PC };
enum { END_SEQUENCE = 1, SET_ADDRESS, NVIDIA_INLINED_CALL = 0x90 };

typedef struct {
    const char *folder, *name;
    uint64_t modified, size;
    uint32_t kept; /* 1 + its index in the table */
} named_file;

typedef struct {
    uint64_t address, file, line, context;
    bool is_ours;
} machine;

typedef struct {
    line_table *table;
    const uint8_t *section;
    map addresses; /* see elf_relocations */

    uint64_t step, line_range, first_special;
    int64_t line_base;
    const uint8_t *operand_counts;
    LIST(named_file) files;

    machine now;
    size_t first_row; /* of the sequence */
} decoder;

static uint64_t take_fixed(byte_cursor *in, size_t size) {
    uint64_t number = 0;
    const uint8_t *bytes = take_bytes(in, size);
    if (bytes)
        memcpy(&number, bytes, size < sizeof number ? size : sizeof number);
    return number;
}

static uint64_t take_signed(byte_cursor *in) {
    size_t before = in->left;
    uint64_t number = take_varint(in), bits = 7 * (before - in->left);
    return bits && bits < 64 && number >> (bits - 1) ? number | UINT64_MAX << bits : number;
}

/* "" at the end. */
static const char *take_text(byte_cursor *in) {
    const uint8_t *text = take_bytes(in, strnlen((const char *)in->at, in->left) + 1);
    return text ? (const char *)text : "";
}

static byte_cursor take_part(byte_cursor *in, uint64_t size) {
    const uint8_t *part = take_bytes(in, size);
    return (byte_cursor){part ? part : in->at, part ? size : 0, !part};
}

static void read_files(decoder *self, byte_cursor *header) {
    LIST(const char *) folders = {0};
    for (const char *folder; *(folder = take_text(header)) && folders.count < MAX_ROWS;)
        *LIST_PUSH(folders) = folder;
    self->files.count = 0;
    for (const char *name; *(name = take_text(header)) && self->files.count < MAX_ROWS;) {
        uint64_t folder = take_varint(header) - 1, modified = take_varint(header);
        *LIST_PUSH(self->files) =
            (named_file){folder < folders.count && *name != '/' ? folders.items[folder] : NULL,
                         name, modified, .size = take_varint(header)};
    }
    LIST_FREE(folders);
}

static bool read_header(decoder *self, byte_cursor *unit) {
    uint64_t version = take_fixed(unit, 2);
    byte_cursor header = take_part(unit, take_fixed(unit, 4));
    self->step = take_fixed(&header, 1);
    take_bytes(&header, version >= 4 ? 2 : 1);
    self->line_base = (int8_t)take_fixed(&header, 1); // NOLINT(*signed-char*,cert-str34-c)
    self->line_range = take_fixed(&header, 1);
    self->first_special = take_fixed(&header, 1);
    self->operand_counts = take_bytes(&header, self->first_special - 1);
    read_files(self, &header);
    return version >= 2 && version <= 4 && self->line_range && !header.overrun;
}

/* 1 + its index in the table; 0 if there is no such file. */
static uint32_t keep_file(decoder *self, uint64_t number) {
    if (number - 1 >= self->files.count)
        return 0;
    named_file *file = &self->files.items[number - 1];
    __auto_type kept = &self->table->files;
    if (file->kept || kept->count == MAX_FILES)
        return file->kept;
    char path[MAX_PATH];
    snprintf(path, sizeof path, "%s%s%s", file->folder ? file->folder : "", file->folder ? "/" : "",
             file->name);
    for (uint32_t i = 0; i < kept->count; i++)
        if (!strcmp(kept->items[i].path, path))
            return file->kept = i + 1;
    *LIST_PUSH(*kept) = (source_file){copy_text(path), (int64_t)(file->modified & INT64_MAX),
                                      .size = (int64_t)(file->size & INT64_MAX)};
    return file->kept = (uint32_t)kept->count;
}

static void add_span(decoder *self, size_t row) {
    if (self->now.is_ours && self->table->spans.count < MAX_ROWS)
        *LIST_PUSH(self->table->spans) = (line_span){(int64_t)self->now.address, (uint32_t)row};
}

/* A row whose file is unknown has line 0, as has code that belongs to no line. */
static void add_row(decoder *self) {
    __auto_type rows = &self->table->rows;
    const machine *now = &self->now;
    if (!now->is_ours || rows->count == MAX_ROWS)
        return;
    uint32_t file = keep_file(self, now->file);
    size_t caller =
        now->context - 1 < rows->count - self->first_row ? self->first_row + now->context : 0;
    caller = caller && rows->items[caller - 1].line ? caller : 0;
    line_row row = {file - (file > 0), file ? (uint32_t)now->line : 0, (uint32_t)caller};
    *LIST_PUSH(*rows) = row;
    add_span(self, rows->count);
}

static void begin_sequence(decoder *self) {
    self->now = (machine){.file = 1, .line = 1};
    self->first_row = self->table->rows.count;
}

static void run_extended(decoder *self, byte_cursor *program) {
    byte_cursor operands = take_part(program, take_varint(program));
    uint64_t opcode = take_fixed(&operands, 1);
    if (opcode == END_SEQUENCE) {
        add_span(self, 0);
        begin_sequence(self);
    } else if (opcode == SET_ADDRESS) {
        uint64_t base = map_get(&self->addresses, (uint64_t)(operands.at - self->section));
        self->now.is_ours = base;
        self->now.address = base - RELOCATION_BIAS + take_fixed(&operands, operands.left);
    } else if (opcode == NVIDIA_INLINED_CALL) {
        self->now.context = take_varint(&operands);
    }
}

static void run_opcode(decoder *self, byte_cursor *program) {
    machine *now = &self->now;
    uint64_t opcode = take_fixed(program, 1);
    if (opcode >= self->first_special) {
        opcode -= self->first_special;
        now->address += opcode / self->line_range * self->step;
        now->line += (uint64_t)self->line_base + opcode % self->line_range;
        return add_row(self);
    }
    // clang-format off
    switch (opcode) {
    case EXTENDED: run_extended(self, program); break;
    case COPY: add_row(self); break;
    case ADVANCE_PC: now->address += take_varint(program) * self->step; break;
    case ADVANCE_LINE: now->line += take_signed(program); break;
    case SET_FILE: now->file = take_varint(program); break;
    case FIXED_ADVANCE_PC: now->address += take_fixed(program, 2); break;
    // clang-format on
    case CONST_ADD_PC:
        now->address += (UINT8_MAX - self->first_special) / self->line_range * self->step;
        break;
    default:
        for (int i = 0; i < self->operand_counts[opcode - 1]; i++)
            take_varint(program);
    }
}

/* Of the rows at one address, the last one holds. */
static int by_offset(const void *left, const void *right) {
    const line_span *one = left, *other = right;
    int order = COMPARE(one->offset, other->offset);
    return order ? order : COMPARE(one->row, other->row);
}

void line_table_read(line_table *table, const byte_list *binary, elf_function function) {
    decoder self = {.table = table};
    byte_cursor section = elf_relocations(binary, ".debug_line", function, &self.addresses);
    self.section = section.at;
    while (section.left && !section.overrun) {
        byte_cursor unit = take_part(&section, take_fixed(&section, 4));
        if (!read_header(&self, &unit))
            continue;
        begin_sequence(&self);
        while (unit.left && !unit.overrun)
            run_opcode(&self, &unit);
    }
    LIST_SORT(table->spans, by_offset);
    LIST_FREE(self.files);
    map_free(&self.addresses);
}

const line_row *line_table_at(const line_table *table, int64_t offset) {
    size_t low = 0, high = table->spans.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table->spans.items[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    uint32_t row = low ? table->spans.items[low - 1].row : 0;
    return row && table->rows.items[row - 1].line ? &table->rows.items[row - 1] : NULL;
}

void line_table_free(line_table *table) {
    LIST_EACH(file, table->files)
        source_file_free(file);
    LIST_FREE(table->files);
    LIST_FREE(table->rows);
    LIST_FREE(table->spans);
}
