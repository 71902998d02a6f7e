/* RDNA and CDNA, through AMD's code object manager. It runs in a child process, since it may stop
 * on a binary that it does not understand. */
#include "analysis/code/listing.h"

#ifdef GPUTAPE_HAVE_COMGR
#include "base/child.h"
#include "base/rocm.h"
#include "base/text.h"
#include <amd_comgr.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

#define CURE "install a newer ROCm, and name its folder in ROCM_PATH"
enum { WORD = 4, PATIENCE_SECONDS = 120 };

/* The child's lines begin with one of these. */
enum { TARGET = 'T', INSTRUCTION = 'I', PROBLEM = 'P', END = 'E' };

// clang-format off
#define COMGR_FUNCTIONS(F) \
    F(create_data) F(set_data) F(get_data_isa_name) F(create_disassembly_info) \
    F(disassemble_instruction)
// clang-format on

#define COMGR_MEMBER(name) __typeof__(amd_comgr_##name) *name;
static struct { COMGR_FUNCTIONS(COMGR_MEMBER) } comgr;

typedef struct {
    elf_function function;
    char text[512];
    int64_t target;
} decoding;

static bool load(failure *why) {
    void *library = rocm_open("libamd_comgr.so.3");
    library = library ? library : rocm_open("libamd_comgr.so.2");
    if (!library)
        return fail(why,
                    "AMD's disassembler, comgr, cannot be loaded (%s): install ROCm, or Debian's "
                    "libamd-comgr2; ROCM_PATH names another folder than /opt/rocm",
                    dlerror());
#define COMGR_LOOKUP(name)                                  \
    if (!(comgr.name = dlsym(library, "amd_comgr_" #name))) \
        return fail(why, "this comgr lacks amd_comgr_" #name ": " CURE);
    COMGR_FUNCTIONS(COMGR_LOOKUP)
    return true;
}

static uint64_t read_code(uint64_t from, char *to, uint64_t size, void *context) {
    const elf_function *function = &((decoding *)context)->function;
    size = from < function->size ? MIN(size, function->size - from) : 0;
    if (size)
        memcpy(to, function->code + from, size);
    return size;
}

static void take_text(const char *text, void *context) {
    decoding *state = context;
    text += strspn(text, " \t");
    int length = (int)strcspn(text, "\n");
    while (length && text[length - 1] == ' ')
        length--;
    snprintf(state->text, sizeof state->text, "%.*s", length, text);
}

static void take_target(uint64_t address, void *context) {
    decoding *state = context;
    state->target = address < state->function.size ? (int64_t)address : -1;
}

static void list_instructions(amd_comgr_disassembly_info_t decoder, elf_function function,
                              FILE *out) {
    for (uint64_t at = 0, size = 0; at < function.size; at += size) {
        decoding state = {function, .target = -1};
        if (comgr.disassemble_instruction(decoder, at, &state, &size) || !size) {
            uint32_t word = 0;
            size = read_code(at, (char *)&word, WORD, &state);
            snprintf(state.text, sizeof state.text, ".long 0x%08x", word);
        }
        fprintf(out, "%c%" PRIu64 " %" PRId64 " %s\n", INSTRUCTION, at, state.target, state.text);
    }
}

static bool decode(const byte_list *binary, elf_function function, FILE *out, failure *why) {
    amd_comgr_data_t data;
    amd_comgr_disassembly_info_t decoder;
    char isa[256] = "";
    size_t length = 0;
    if (!load(why))
        return false;
    if (comgr.create_data(AMD_COMGR_DATA_KIND_EXECUTABLE, &data) ||
        comgr.set_data(data, binary->count, (const char *)binary->items) ||
        comgr.get_data_isa_name(data, &length, NULL) || length >= sizeof isa ||
        comgr.get_data_isa_name(data, &length, isa))
        return fail(why, "this comgr does not know the GPU that the binary is for: " CURE);
    const char *target = strstr(isa, "--") ? strstr(isa, "--") + 2 : isa;
    fprintf(out, "%c%s\n", TARGET, target);
    if (comgr.create_disassembly_info(isa, read_code, take_text, take_target, &decoder))
        return fail(why, "this comgr cannot disassemble for %s: " CURE, target);
    list_instructions(decoder, function, out);
    return true;
}

typedef struct {
    const byte_list *binary;
    elf_function function;
} question;

static void answer(const void *context, int pipe_end) {
    const question *asked = context;
    FILE *out = fdopen(pipe_end, "w");
    failure why;
    alarm(PATIENCE_SECONDS);
    if (decode(asked->binary, asked->function, out, &why))
        fprintf(out, "%c\n", END);
    else
        fprintf(out, "%c%s\n", PROBLEM, why.text);
    fclose(out);
}

static instruction parse_instruction(char *line) {
    instruction parsed = {.offset = strtoll(line, &line, 10)};
    parsed.target = strtoll(line, &line, 10);
    parsed.text = text_valid(line + strspn(line, " "));
    return parsed;
}

static bool read_answer(FILE *in, listing *into, failure *why) {
    char line[2 * sizeof(failure)];
    while (fgets(line, sizeof line, in)) {
        line[strcspn(line, "\n")] = '\0';
        if (*line == TARGET && !into->target)
            into->target = text_valid(line + 1);
        else if (*line == INSTRUCTION)
            *LIST_PUSH(into->instructions) = parse_instruction(line + 1);
        else
            return *line == END || fail(why, "%s", *line ? line + 1 : line);
    }
    return fail(why, "comgr stopped on this binary: " CURE);
}

bool disassemble_amd(const byte_list *binary, elf_function function, listing *into, failure *why) {
    child_process child;
    if (!child_start(&child, answer, &(question){binary, function}))
        return fail(why, "cannot start the disassembler: %m");
    bool good = read_answer(child.answer, into, why);
    child_finish(&child);
    return good;
}

#else

bool disassemble_amd(const byte_list *binary, elf_function function, listing *into, failure *why) {
    (void)binary, (void)function, (void)into;
    return fail(why, "this gputape was built without the header of AMD's disassembler, comgr: "
                     "install ROCm or Debian's libamd-comgr-dev, and build it again");
}

#endif
