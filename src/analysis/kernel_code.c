#include "analysis/kernel_code.h"

#include "base/clock.h"
#include "tape/binaries.h"
#include "tape/folder.h"
#include "tape/origin.h"
#include <elf.h>

/* The samples of one binary. */
typedef struct {
    const sample_cell *cells;
    size_t count;
    int64_t total;
    bool listed;
} variant;

typedef struct {
    const tape_report *report;
    detail_depth depth;
    size_t most;
    kernel_detail *detail;
    LIST(variant) variants;
    source_search sources;
    size_t binaries; /* that the tapes have */
} code_search;

static int by_total(const void *left, const void *right) {
    const variant *one = left, *other = right;
    int order = COMPARE(other->total, one->total);
    return order ? order : COMPARE(one->cells, other->cells);
}

static void find_variants(code_search *search) {
    __auto_type all = &search->variants;
    LIST_EACH(cell, search->detail->sampled->cells) {
        if (!all->count || cell[-1].binary != cell->binary)
            *LIST_PUSH(*all) = (variant){.cells = cell};
        variant *last = &all->items[all->count - 1];
        last->count++;
        last->total = capped_sum(last->total, cell->count);
    }
    LIST_SORT(*all, by_total);
    if (all->count > search->most)
        fail(&search->detail->problem, "%zu binaries were sampled, and only %zu are listed",
             all->count, search->most);
    all->count = all->count > search->most ? search->most : all->count;
}

static void disassemble(const byte_list *binary, elf_function function, listing *code) {
    if (function.size > MAX_LISTED_BYTES) {
        function.size = MAX_LISTED_BYTES;
        fail(&code->problem, "only its first %d MiB are listed", MAX_LISTED_BYTES >> 20);
    }
    if (function.machine == EM_AMDGPU)
        disassemble_amd(binary, function, code, &code->problem);
    else if (function.machine == EM_CUDA)
        disassemble_nvidia(binary, function, code, &code->problem);
    else
        fail(&code->problem, "gputape has no disassembler for ELF machine %d", function.machine);
}

static void find_waits(const report_samples *samples, elf_function function, listing *code) {
    LIST_EACH(one, code->instructions)
        if (one->samples && one->text)
            one->waits_for =
                awaited_instruction(code, function, (size_t)(one - code->instructions.items),
                                    samples->stalls[stalls_in_order(one->samples).stalls[0]]);
}

static listing list_function(const code_search *search, const file_name *name,
                             const byte_list *binary, elf_function function, variant *sampled) {
    listing code = {*name, (int64_t)function.size, .may_have_lines = function.machine == EM_CUDA};
    if (search->depth == WITH_DISASSEMBLY)
        disassemble(binary, function, &code);
    listing_add_measures(&code, measures_of(search->report, search->detail->kernel->name));
    if (sampled) {
        listing_add_samples(&code, sampled->cells, sampled->count);
        sampled->listed = true;
    }
    if (code.may_have_lines) {
        line_table_read(&code.table, binary, function);
        listing_add_lines(&code, &search->sources);
        find_waits(&search->report->samples, function, &code);
    }
    return code;
}

static bool is_listed(const kernel_detail *detail, const file_name *name) {
    LIST_EACH(known, detail->listings)
        if (!strcmp(known->binary.text, name->text))
            return true;
    return false;
}

static variant *variant_in(const code_search *search, const file_name *name) {
    LIST_EACH(each, search->variants)
        if (each->cells->binary == binary_id(name))
            return each;
    return NULL;
}

static void search_tape(code_search *search, const char *tape) {
    kernel_detail *detail = search->detail;
    int folder = tape_open_folder(tape, &detail->problem);
    name_list names = binaries_list(folder);
    byte_list binary = {0};
    elf_function function;
    search->sources.trusted = origin_is_here(folder);
    LIST_EACH(name, names) {
        variant *sampled = variant_in(search, name);
        if ((detail->sampled && !sampled) || is_listed(detail, name) ||
            !binary_read(folder, name, &binary, &detail->problem) ||
            !elf_find_function(&binary, detail->kernel->name->mangled, &function))
            continue;
        if (detail->listings.count < search->most)
            *LIST_PUSH(detail->listings) = list_function(search, name, &binary, function, sampled);
        else
            fail(&detail->problem, "more binaries define it, and only %zu are listed",
                 search->most);
    }
    search->binaries += names.count;
    LIST_FREE(binary);
    LIST_FREE(names);
    file_close(folder);
}

static void list_bare_samples(kernel_detail *detail, const variant *sampled) {
    listing code = {.code_bytes = UNKNOWN};
    listing_add_samples(&code, sampled->cells, sampled->count);
    fail(&code.problem, "%s",
         sampled->cells->binary
             ? "its binary is not in the tape; the report's notes and losses say why, and a larger "
               "--max-size keeps more"
             : "its module was loaded before the recording began, or unloaded long before its "
               "samples came; gputape run sees every module");
    *LIST_PUSH(detail->listings) = code;
}

static int by_samples(const void *left, const void *right) {
    const listing *one = left, *other = right;
    int order = COMPARE(other->samples.total, one->samples.total);
    return order ? order : strcmp(one->binary.text, other->binary.text);
}

void add_kernel_code(const tape_report *report, detail_depth depth, size_t most,
                     kernel_detail *detail) {
    code_search search = {report, depth, most, .detail = detail};
    if (report->start_epoch_ns != UNKNOWN)
        search.sources.recorded_at = capped_sum(report->start_epoch_ns, report->length_ns) / SECOND;
    if (detail->sampled)
        find_variants(&search);
    map searched = {0}; /* the tracks of a tape share its path */
    LIST_EACH(track, report->placed.tracks) {
        if (!map_get(&searched, (uintptr_t)track->tape))
            search_tape(&search, track->tape);
        map_put(&searched, (uintptr_t)track->tape, true);
    }
    map_free(&searched);
    LIST_EACH(each, search.variants)
        if (!each->listed)
            list_bare_samples(detail, each);
    LIST_FREE(search.variants);
    LIST_SORT(detail->listings, by_samples);
    if (!detail->listings.count && !*detail->problem.text)
        fail(&detail->problem, "%s",
             search.binaries
                 ? "no binary in the tape defines it. NVIDIA's are kept only once sampled; the "
                   "report's notes say if some did not fit, and a larger --max-size keeps more"
                 : "the tape has no GPU binaries. For an NVIDIA GPU record with --pc-sampling or "
                   "--measure, or "
                   "run cuobjdump -sass on the program or library; AMD's are kept as far as "
                   "--max-size allows");
}
