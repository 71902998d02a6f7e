/* A warp is sampled at the instruction that cannot issue, which is seldom the slow one. This finds
 * the one that it waits for.
 *
 * Since Volta an instruction has 128 bits. Three of them name the scoreboard that its result sets,
 * three the one that its reading of registers sets, and six are the scoreboards that it waits for.
 * NVIDIA does not document this; the tests check it on compiled code. The search goes back through
 * the listing and not along branches, so in a loop the answer is only likely. */
#include "analysis/code/listing.h"

enum { INSTRUCTION_BYTES = 16, WRITE_BIT = 46, READ_BIT = 49, WAIT_BIT = 52 };
enum { REACH = 4096, BARRIER_REACH = 64 };

static uint64_t control_of(elf_function function, const instruction *one) {
    uint64_t high = 0;
    if (function.size >= INSTRUCTION_BYTES &&
        (uint64_t)one->offset <= function.size - INSTRUCTION_BYTES)
        memcpy(&high, function.code + one->offset + sizeof high, sizeof high);
    return high;
}

static bool begins_with(const char *text, const char *const *opcodes) {
    text += *text == '@' ? strcspn(text, " ") : 0;
    text += strspn(text, " ");
    for (; *opcodes; opcodes++)
        if (strcspn(text, ". ") == strlen(*opcodes) && !strncmp(text, *opcodes, strlen(*opcodes)))
            return true;
    return false;
}

static bool goes_through_l1(const char *text) {
    static const char *const opcodes[] = {"LDG", "LD",  "LDL",  "LDGSTS", "LDGDEPBAR", "STG",
                                          "ST",  "STL", "ATOM", "ATOMG",  "RED",       "REDG",
                                          "TEX", "TLD", "TLD4", "SULD",   "SUST",      NULL};
    return begins_with(text, opcodes);
}

static const instruction *setter(const listing *code, elf_function function, size_t at,
                                 bool of_memory) {
    size_t count = code->instructions.count;
    unsigned awaited = control_of(function, &code->instructions.items[at]) >> WAIT_BIT & 0x3F;
    for (size_t back = 1; awaited && back <= count && back <= REACH; back++) {
        const instruction *earlier = &code->instructions.items[(at + count - back) % count];
        uint64_t control = control_of(function, earlier);
        unsigned sets = 1U << (control >> WRITE_BIT & 7) | 1U << (control >> READ_BIT & 7);
        if (earlier->text && sets & awaited && goes_through_l1(earlier->text) == of_memory)
            return earlier;
        awaited &= earlier->text ? ~sets : ~0U;
    }
    return NULL;
}

/* A warp may run on for a few instructions after a barrier, and only then block. */
static const instruction *barrier_before(const listing *code, size_t at) {
    static const char *const opcodes[] = {"BAR", NULL};
    for (size_t back = 1; back <= at && back <= BARRIER_REACH; back++) {
        const instruction *earlier = &code->instructions.items[at - back];
        if (earlier->text && begins_with(earlier->text, opcodes))
            return earlier;
    }
    return NULL;
}

const instruction *awaited_instruction(const listing *code, elf_function function, size_t at,
                                       const char *stall) {
    if (!strcmp(stall, "barrier"))
        return barrier_before(code, at);
    bool of_memory = !strcmp(stall, "long_scoreboard");
    return of_memory || !strcmp(stall, "short_scoreboard") ? setter(code, function, at, of_memory)
                                                           : NULL;
}
