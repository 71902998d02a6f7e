#include "analysis/steps/names.h"

#include "base/hash.h"
#include <ctype.h>

#define DIGITS "0123456789"

enum { MOST_LAYERS = 256 };

typedef struct {
    const char *start;
    size_t length;
} word;

static bool is_letter(char character) {
    return isalpha((unsigned char)character);
}

/* Words end at what is no letter, and before a capital that follows a small letter. */
static word next_word(const char **text) {
    const char *start = *text;
    while (*start && !is_letter(*start))
        start++;
    const char *end = start + is_letter(*start);
    while (is_letter(*end) && !(islower((unsigned char)end[-1]) && isupper((unsigned char)*end)))
        end++;
    *text = end;
    return (word){start, (size_t)(end - start)};
}

static bool is_word(word found, const char *wanted) {
    return found.length == strlen(wanted) && strncasecmp(found.start, wanted, found.length) == 0;
}

static word last_word(const char *name) {
    word last = {name, 0};
    for (word next; (next = next_word(&name)).length;)
        if (!is_word(next, "N"))
            last = next;
    return last;
}

bool names_a_step(const char *name) {
    static const char *const endings[] = {"step", "iter", "iteration", "batch", "frame"};
    word last = last_word(name);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (is_word(last, endings[i]))
            return true;
    return false;
}

static bool has_word(const char *name, const char *const *wanted) {
    for (word next; (next = next_word(&name)).length;)
        for (size_t i = 0; wanted[i]; i++)
            if (is_word(next, wanted[i]))
                return true;
    return false;
}

static const char *name_of(const tape_dict *dict, tape_ref path) {
    return tape_get_text(dict, tape_get_path(dict, path)->name);
}

bool names_training(const char *name) {
    return has_word(name, (const char *[]){"train", "training", NULL});
}

bool lies_in_evaluation(const tape_dict *dict, tape_ref path) {
    static const char *const signs[] = {"val",      "valid",      "validate", "validation", "eval",
                                        "evaluate", "evaluation", "test",     NULL};
    for (; path && !names_training(name_of(dict, path));
         path = (tape_ref)tape_get_path(dict, path)->parent)
        if (has_word(name_of(dict, path), signs))
            return true;
    return false;
}

/* A block that lies in nothing may be one of data. */
bool is_layer(const tape_dict *dict, tape_ref path) {
    const char *name = name_of(dict, path);
    return strncmp(name, "nn.Module", strlen("nn.Module")) == 0 ||
           has_word(name, (const char *[]){"layer", "layers", NULL}) ||
           (tape_get_path(dict, path)->parent &&
            has_word(name, (const char *[]){"block", "blocks", NULL}));
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as TAPE_MAX_DEPTH
uint32_t layers_of(scope_names *names, tape_ref path) {
    const tape_dict *dict = names->pass->dict;
    uint32_t known = path ? *LIST_AT(names->layers, path) : 1;
    if (known)
        return known - 1;
    uint32_t hash = layers_of(names, (tape_ref)tape_get_path(dict, path)->parent);
    const char *name = name_of(dict, path);
    if (strpbrk(name, DIGITS) && is_layer(dict, path) && !names_a_step(name))
        hash = (uint32_t)(HASH_OF(hash, tape_get_path(dict, path)->name) >> 33);
    names->layers.items[path] = hash + 1;
    return hash;
}

int64_t last_number_in(const char *name) {
    int64_t number = UNKNOWN;
    for (char *rest = NULL; *(name += strcspn(name, DIGITS)); name = rest)
        number = strtoll(name, &rest, 10);
    return number;
}

/* For the caller to free. */
static char *stem_of(const char *name) {
    char *stem = allocate(strlen(name) + 1, 1);
    for (char *out = stem; *name; out++) {
        size_t digits = strspn(name, DIGITS);
        *out = digits ? 'N' : *name;
        name += digits ? digits : 1;
    }
    return stem;
}

static void add_to(map *counts, uint64_t key, uint64_t count) {
    map_put(counts, key, map_get(counts, key) + count);
}

static void note_uses(scope_names *names, tape_ref name, uint64_t uses) {
    uint8_t *most = LIST_AT(names->uses, name);
    if (!*most) {
        char *stem = stem_of(tape_get_text(names->pass->dict, name));
        add_to(&names->names_by_stem, hash_text(stem), 1);
        free(stem);
    }
    *most = *most > 1 || uses > 1 ? 2 : 1;
}

static void survey(scope_names *names) {
    const tape_dict *dict = names->pass->dict;
    map uses = {0}; /* by process and name */
    LIST_EACH(each, tape_summary_finish(names->pass->report->summary)->rows.all) {
        const summary_row *row = *each;
        if (row->key.table != ROW_SCOPE || !row->spans.count)
            continue;
        tape_ref name = (tape_ref)tape_get_path(dict, row->key.path)->name;
        if (!strpbrk(tape_get_text(dict, name), DIGITS))
            continue;
        uint64_t key = (uint64_t)row->key.process << 32 | name;
        add_to(&uses, key, (uint64_t)row->spans.count);
        note_uses(names, name, map_get(&uses, key));
    }
    map_free(&uses);
    names->surveyed = true;
}

static bool has_running_number(scope_names *names, tape_ref name, const char *stem) {
    if (!names->surveyed)
        survey(names);
    uint64_t alike = map_get(&names->names_by_stem, hash_text(stem));
    return names_a_step(stem) || is_word(last_word(stem), "epoch") || alike > MOST_LAYERS ||
           (alike > 1 && *LIST_AT(names->uses, name) == 1);
}

static tape_ref general_name(scope_names *names, tape_ref name) {
    const char *text = tape_get_text(names->pass->dict, name);
    if (!strpbrk(text, DIGITS))
        return name;
    tape_ref general = *LIST_AT(names->general, name);
    if (!general) {
        char *stem = stem_of(text);
        general =
            has_running_number(names, name, stem) ? tape_put_text(names->pass->dict, stem) : name;
        names->general.items[name] = general;
        free(stem);
    }
    return general;
}

tape_ref general_path(scope_names *names, tape_ref path) {
    tape_dict *dict = names->pass->dict;
    tape_ref unknown[TAPE_MAX_DEPTH];
    size_t count = 0;
    tape_ref general = 0;
    for (; path && count < TAPE_MAX_DEPTH && !(general = *LIST_AT(names->general, path));
         path = (tape_ref)tape_get_path(dict, path)->parent)
        unknown[count++] = path;
    while (count--) {
        const tape_path *own = tape_get_path(dict, unknown[count]);
        general = tape_put_path(
            dict, (tape_path){general, general_name(names, (tape_ref)own->name), own->domain});
        names->general.items[unknown[count]] = general;
    }
    return general;
}

void scope_names_free(scope_names *names) {
    LIST_FREE(names->uses);
    map_free(&names->names_by_stem);
    LIST_FREE(names->general);
    LIST_FREE(names->layers);
}
