#include "analysis/kernel_names.h"

#include "base/hash.h"
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { SHORT_BYTES = 84, SUFFIX_BYTES = 24, ALL = 16 };

void kernel_names_add(kernel_names *names, const char *mangled) {
    if (map_get(&names->by_address, (uintptr_t)mangled))
        return;
    *LIST_PUSH(names->all) = (kernel_name){.mangled = mangled};
    map_put(&names->by_address, (uintptr_t)mangled, names->all.count);
}

const kernel_name *kernel_names_get(const kernel_names *names, const char *mangled) {
    uint64_t number = map_get(&names->by_address, (uintptr_t)mangled);
    return number ? &names->all.items[number - 1] : NULL;
}

/* Takes both ends of a long name, whole characters only, and leaves room for a suffix. */
static char *cut_to_fit(const char *name) {
    char *result = allocate(SHORT_BYTES + SUFFIX_BYTES, 1);
    size_t length = strlen(name);
    if (length <= SHORT_BYTES)
        return memcpy(result, name, length + 1);
    int head = SHORT_BYTES * 2 / 3;
    const char *tail = name + length - (SHORT_BYTES - head - 3);
    while (head && (name[head] & 0xC0) == 0x80)
        head--;
    while ((*tail & 0xC0) == 0x80)
        tail++;
    snprintf(result, SHORT_BYTES + 1, "%.*s...%s", head, name, tail);
    return result;
}

/* Imported traces have their names demangled already: "void f<int>(int)", "n::f(int)", "f(int)". */
static bool is_signature(const char *name) {
    size_t first_word = strcspn(name, " (");
    bool has_parameters = first_word && name[first_word] &&
                          (name[strlen(name) - 1] == ')' || strstr(name, ") [clone ")) &&
                          (name[first_word] == '(' || memchr(name, '<', first_word));
    return has_parameters || !strncmp(name, "void ", 5) || !strncmp(name, "decltype", 8) ||
           !strncmp(name, "(anonymous namespace)::", 23);
}

static bool is_demangled(const kernel_name *name) {
    return strncmp(name->mangled, "_Z", 2) ? is_signature(name->full)
                                           : strncmp(name->full, "_Z", 2) != 0;
}

static char *short_name_of(const kernel_name *name) {
    static const name_detail less_and_less[] = {
        {ALL, ALL, -1, OMIT_NO_MORE},  {ALL, 2, -1, OMIT_NO_MORE},
        {ALL, 1, -1, OMIT_NO_MORE},    {ALL, 1, -1, OMIT_REPEATED_TYPES},
        {ALL, 1, -1, OMIT_VALUES_TOO}, {ALL, 0, -1, OMIT_VALUES_TOO},
        {4, 0, -1, OMIT_VALUES_TOO},   {3, 0, -1, OMIT_VALUES_TOO},
        {2, 0, -1, OMIT_VALUES_TOO},   {1, 0, -1, OMIT_VALUES_TOO}};
    if (!is_demangled(name))
        return cut_to_fit(*name->full ? name->full : "(unnamed)");
    char *text = NULL;
    for (size_t i = 0; i < COUNT_OF(less_and_less) && (!text || strlen(text) > SHORT_BYTES); i++) {
        free(text);
        text = shorten_name(name->full, less_and_less[i]);
    }
    char *result = cut_to_fit(*text ? text : name->full);
    free(text);
    return result;
}

static map count_short_names(kernel_names *names) {
    map uses = {0};
    LIST_EACH(name, names->all) {
        uint64_t key = hash_text(name->short_name);
        map_put(&uses, key, map_get(&uses, key) + 1);
    }
    return uses;
}

static void use_if_it_fits(kernel_name *name, const char *text) {
    if (strlen(text) <= SHORT_BYTES)
        memcpy(name->short_name, text, strlen(text) + 1);
}

static void add_namespace(kernel_name *name) {
    char *text = shorten_name(name->full, (name_detail){ALL, ALL, 0, OMIT_NO_MORE});
    if (is_demangled(name) && *text)
        use_if_it_fits(name, text);
    free(text);
}

static void add_parameters(kernel_name *name) {
    if (is_demangled(name))
        use_if_it_fits(name, name->full);
}

/* Tries a longer form on the names that clash, and keeps it where it ends the clash. */
static void tell_apart(kernel_names *names, void (*lengthen)(kernel_name *name)) {
    map uses = count_short_names(names);
    char **before = allocate(names->all.count, sizeof *before);
    for (size_t i = 0; i < names->all.count; i++) {
        kernel_name *name = &names->all.items[i];
        if (map_get(&uses, hash_text(name->short_name)) > 1) {
            before[i] = cut_to_fit(name->short_name);
            lengthen(name);
        }
    }
    map_free(&uses);
    uses = count_short_names(names);
    for (size_t i = 0; i < names->all.count; i++) {
        kernel_name *name = &names->all.items[i];
        if (before[i] && map_get(&uses, hash_text(name->short_name)) > 1)
            use_if_it_fits(name, before[i]);
        free(before[i]);
    }
    free(before);
    map_free(&uses);
}

/* The last resort is a hash of the linked name, which is the same in every report. */
static void add_hashes(kernel_names *names) {
    map uses = count_short_names(names);
    LIST_EACH(name, names->all) {
        if (map_get(&uses, hash_text(name->short_name)) == 1)
            continue;
        char *end = name->short_name + strlen(name->short_name);
        unsigned number =
            hash_text(name->mangled) & (names->all.count < 0x4000 ? 0xFFFF : UINT32_MAX);
        do
            snprintf(end, SUFFIX_BYTES, " #%04x", number++);
        while (map_get(&uses, hash_text(name->short_name)));
        map_put(&uses, hash_text(name->short_name), 1);
    }
    map_free(&uses);
}

static bool says_nothing(const char *name) {
    static const char *const starts[] = {"kernel", "globalKernel", "device_kernel"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (!strncasecmp(name, starts[i], strlen(starts[i])))
            return true;
    return false;
}

void kernel_names_finish(kernel_names *names) {
    demangle_all(names->all.items, names->all.count);
    LIST_EACH(name, names->all) {
        name->short_name = short_name_of(name);
        if (says_nothing(name->short_name))
            add_namespace(name);
    }
    tell_apart(names, add_namespace);
    tell_apart(names, add_parameters);
    add_hashes(names);
}

void kernel_names_free(kernel_names *names) {
    LIST_EACH(name, names->all) {
        free(name->full);
        free(name->short_name);
    }
    LIST_FREE(names->all);
    map_free(&names->by_address);
}
