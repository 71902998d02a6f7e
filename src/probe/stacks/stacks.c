#include "probe/stacks/stacks.h"

#include "base/hash.h"
#include "probe/annotate.h"
#include "probe/names.h"
#include "probe/stacks/native.h"
#include "probe/stacks/python.h"
#include <stdio.h>

/* Stacks and frames together. The rest of the process's names are for kernels and scopes. */
enum { SLOTS = 1 << 16, MAX_ENTRIES = SLOTS / 2, FRAME_TEXT_BYTES = 1536 };
#define TAG_MASK (~(uint64_t)UINT32_MAX)

READ_AT_EACH_LAUNCH _Atomic uint8_t stack_languages;

/* Each has the upper half of a hash, and a name. */
static _Atomic uint64_t slots[SLOTS];
static _Atomic uint32_t entry_count;

typedef struct {
    void *native[MAX_FRAMES + NATIVE_OVERHEAD];
    python_frame python[MAX_FRAMES];
    size_t native_count, python_count;
} raw_stack;

void stacks_start(void) {
    const control *joined = atomic_load(&probe.session);
    uint8_t languages = joined ? joined->chosen.stacks : 0;
    failure why;
    if (languages & STACKS_NATIVE && !native_load(&why)) {
        probe_note("no native stacks are recorded: %s", why.text);
        languages &= ~STACKS_NATIVE;
    }
    if (languages & STACKS_PYTHON && !python_load(&why)) {
        probe_note("no Python stacks are recorded: %s", why.text);
        languages &= ~STACKS_PYTHON;
    }
    atomic_store(&stack_languages, languages);
}

static name_id recall(uint64_t hash) {
    for (uint64_t at = hash;; at++) {
        uint64_t slot = atomic_load_explicit(&slots[at % SLOTS], memory_order_acquire);
        if (!slot || (slot & TAG_MASK) == (hash & TAG_MASK))
            return (name_id)slot;
    }
}

/* Two threads may add the same one, which only wastes a slot. */
static name_id remember(uint64_t hash, const char *text) {
    name_id name = atomic_fetch_add(&entry_count, 1) < MAX_ENTRIES ? name_intern(text) : NAME_LOST;
    uint64_t entry = (hash & TAG_MASK) | name;
    for (uint64_t at = hash; name != NAME_LOST; at++)
        if (atomic_compare_exchange_strong(&slots[at % SLOTS], &(uint64_t){0}, entry))
            break;
    return name;
}

static name_id python_name(const python_frame *frame) {
    uint64_t hash = hash_bytes(frame, sizeof *frame);
    name_id name = recall(hash);
    if (name)
        return name;
    char text[FRAME_TEXT_BYTES];
    python_describe(frame, text, sizeof text);
    return remember(hash, text);
}

static name_id native_name(void *address) {
    uint64_t hash = hash_bytes(&address, sizeof address);
    name_id name = recall(hash);
    if (name)
        return name;
    char text[FRAME_TEXT_BYTES];
    native_describe(address, text, sizeof text);
    return remember(hash, text);
}

/* Python's frames stand for the interpreter's native ones, and for all that called it. */
static name_id name_stack(const raw_stack *stack, uint64_t hash) {
    char text[2 * MAX_FRAMES * sizeof "ffffffff"], *end = text;
    for (size_t i = stack->python_count; i--;)
        end += sprintf(end, "%x ", python_name(&stack->python[i]));
    size_t first = native_skip_tools(stack->native, stack->native_count), last = first;
    const void *interpreter = stack->python_count ? python_code_address() : NULL;
    while (last < stack->native_count && last - first < MAX_FRAMES &&
           !(interpreter && native_share_a_file(stack->native[last], interpreter)))
        last++;
    while (last > first)
        end += sprintf(end, "%x ", native_name(stack->native[--last]));
    *end = '\0';
    return remember(hash, text);
}

static name_id name_of(const raw_stack *stack) {
    uint64_t hash = XXH3_64bits_withSeed(
        stack->python, stack->python_count * sizeof *stack->python,
        ~hash_bytes(stack->native, stack->native_count * sizeof *stack->native));
    name_id name = recall(hash);
    if (!name && entry_count < MAX_ENTRIES)
        name = name_stack(stack, hash);
    if (name < FIRST_NAME)
        probe_count(DROPPED_STACKS, 1);
    return name < FIRST_NAME ? NAME_NONE : name;
}

name_id stack_capture(void) {
    int64_t start = now_ns();
    job_context entered = probe_enter();
    uint8_t languages = atomic_load(&stack_languages);
    bool in_python = languages & STACKS_PYTHON && python_enter();
    raw_stack stack;
    stack.python_count = in_python ? python_walk(stack.python, MAX_FRAMES) : 0;
    stack.native_count =
        languages & STACKS_NATIVE ? native_unwind(stack.native, MAX_FRAMES + NATIVE_OVERHEAD) : 0;
    name_id name = stack.python_count || stack.native_count ? name_of(&stack) : NAME_NONE;
    if (in_python)
        python_leave();
    probe_leave(entered);
    probe_count(COST_OF_JOB, now_ns() - start);
    return name;
}
