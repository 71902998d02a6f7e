#include "recorder/symbols.h"

#include "base/memory.h"
#include "base/numbers.h"
#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_FILES = 256 };

// clang-format off
#define DW_FUNCTIONS(FUNCTION) \
    FUNCTION(dwfl_begin) FUNCTION(dwfl_report_elf) FUNCTION(dwfl_report_end) \
    FUNCTION(dwfl_module_getsymtab) FUNCTION(dwfl_module_getsym_info) \
    FUNCTION(dwfl_module_getsrc) FUNCTION(dwfl_lineinfo) FUNCTION(dwfl_module_addrdie) \
    FUNCTION(dwarf_getscopes) FUNCTION(dwarf_getscopes_die) FUNCTION(dwarf_tag) \
    FUNCTION(dwarf_attr) FUNCTION(dwarf_formudata) FUNCTION(dwarf_getsrcfiles) \
    FUNCTION(dwarf_filesrc)
// clang-format on

#define DW_POINTER(name) __typeof__(name) *name;
static struct { DW_FUNCTIONS(DW_POINTER) } dw;

typedef struct {
    uint64_t start, size;
    const char *name;
} function_symbol;

/* libdw searches all symbols for each address, and PyTorch's libraries have 500,000. */
typedef struct {
    char *path;
    Dwfl *session;
    Dwfl_Module *module;
    LIST(function_symbol) functions; /* by address */
} symbol_file;

static LIST(symbol_file) files;

bool symbols_load(failure *why) {
    static bool tried, loaded;
    if (!tried) {
        void *library = dlopen("libdw.so.1", RTLD_NOW);
#define RESOLVE(name) &&(dw.name = dlsym(library, #name))
        loaded = library DW_FUNCTIONS(RESOLVE);
        tried = true;
    }
    return loaded || fail(why, "libdw.so.1 cannot be loaded; install libdw1, or elfutils from "
                               "conda-forge");
}

/* The standard search may ask a server, and the recorder must not wait for one. */
static int find_no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                              const char *file, const char *link, GElf_Word sum, char **found) {
    (void)module, (void)data, (void)name, (void)base, (void)file, (void)link, (void)sum,
        (void)found;
    return -1;
}

static int by_start(const void *left, const void *right) {
    const function_symbol *one = left, *other = right;
    return one->start != other->start ? COMPARE(one->start, other->start)
                                      : strcmp(one->name, other->name);
}

static void list_functions(symbol_file *file) {
    for (int i = 1, count = dw.dwfl_module_getsymtab(file->module); i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr start = 0;
        const char *name =
            dw.dwfl_module_getsym_info(file->module, i, &symbol, &start, NULL, NULL, NULL);
        if (name && symbol.st_size && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
            *LIST_PUSH(file->functions) = (function_symbol){start, symbol.st_size, name};
    }
    LIST_SORT(file->functions, by_start);
    size_t kept = 0; /* of a function's aliases, the first */
    LIST_EACH(function, file->functions)
        if (!kept || function->start != file->functions.items[kept - 1].start)
            file->functions.items[kept++] = *function;
    file->functions.count = kept;
}

static void read_file(symbol_file *file) {
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_no_debug_file};
    struct stat info;
    if (*file->path != '/' || stat(file->path, &info) != 0 || !S_ISREG(info.st_mode))
        return;
    int descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor >= 0 && (file->session = dw.dwfl_begin(&callbacks))) {
        file->module = dw.dwfl_report_elf(file->session, "", file->path, descriptor, 0, true);
        dw.dwfl_report_end(file->session, NULL, NULL);
    }
    if (file->module)
        list_functions(file);
    else if (descriptor >= 0)
        close(descriptor);
}

static const symbol_file *file_named(const char *path) {
    LIST_EACH(file, files)
        if (!strcmp(file->path, path))
            return file;
    if (files.count == MAX_FILES)
        return NULL;
    symbol_file *added = LIST_PUSH(files);
    *added = (symbol_file){.path = copy_text(path)};
    read_file(added);
    return added;
}

static int against_function(const void *address, const void *function) {
    const function_symbol *symbol = function;
    uint64_t wanted = *(const uint64_t *)address;
    return wanted < symbol->start ? -1 : wanted - symbol->start >= symbol->size;
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    return dw.dwarf_formudata(dw.dwarf_attr(entry, name, &attribute), &number) ? 0 : number;
}

/* The symbol is the function that code was inlined into, so the line must be one of that too. */
static void leave_inlined_code(Dwfl_Module *module, uint64_t address, source_place *place) {
    Dwarf_Addr bias = 0;
    Dwarf_Die *unit = dw.dwfl_module_addrdie(module, address, &bias), *inner = NULL, *scopes = NULL;
    Dwarf_Files *sources = NULL;
    int count = unit && !dw.dwarf_getsrcfiles(unit, &sources, NULL) &&
                        dw.dwarf_getscopes(unit, address - bias, &inner) > 0
                    ? dw.dwarf_getscopes_die(inner, &scopes)
                    : 0;
    for (int i = 0; i < count && dw.dwarf_tag(&scopes[i]) != DW_TAG_subprogram; i++) {
        if (dw.dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine)
            continue;
        place->file = dw.dwarf_filesrc(sources, number_of(&scopes[i], DW_AT_call_file), NULL, NULL);
        place->line = (int64_t)number_of(&scopes[i], DW_AT_call_line);
    }
    free(inner);
    free(scopes);
}

source_place symbols_find(const char *path, uint64_t address) {
    const symbol_file *file = file_named(path);
    source_place place = {0};
    if (!file || !file->functions.count)
        return place;
    const function_symbol *function = bsearch(
        &address, file->functions.items, file->functions.count, sizeof *function, against_function);
    place.function = function ? function->name : NULL;
    Dwfl_Line *row = dw.dwfl_module_getsrc(file->module, address);
    int line = 0;
    place.file = row ? dw.dwfl_lineinfo(row, NULL, &line, NULL, NULL, NULL) : NULL;
    place.line = line;
    if (place.file)
        leave_inlined_code(file->module, address, &place);
    return place;
}
