/* Rewrites a demangled name without what tells the reader nothing: its return type, namespaces,
 * parameters and indexing helpers. A lambda is named by the function around it and by its first
 * parameter, which in PyTorch are the operation and the element type. */
#include "analysis/kernel_names.h"
#include <ctype.h>
#include <stdbool.h>
#include <string.h>

typedef struct {
    const char *at;
    char *out;
    name_detail detail;
} rewriter;

static bool skip(rewriter *self, const char *prefix) {
    bool found = strncmp(self->at, prefix, strlen(prefix)) == 0;
    if (found)
        self->at += strlen(prefix);
    return found;
}

/* Inside other brackets, an angle may be a comparison, so it does not count there. */
typedef struct {
    int angles, others;
} nesting;

static bool is_nested_after(nesting *open, char next, int direction) {
    open->others += direction * ((strchr("({[", next) != NULL) - (strchr(")}]", next) != NULL));
    if (!open->others)
        open->angles += direction * ((next == '<') - (next == '>'));
    return open->angles > 0 || open->others > 0;
}

/* Goes past the bracket that closes the open ones, or with none, past the next group. */
static void skip_brackets(rewriter *self, nesting open) {
    while (*self->at && is_nested_after(&open, *self->at++, 1)) {
    }
}

static bool is_name(const char *text) {
    return isalpha((unsigned char)*text) || *text == '_' || !strncmp(text, "(anonymous ", 11);
}

/* A return type can hold any expression, as in enable_if, so the name is sought from the end. */
static const char *after_return_type(const char *full) {
    nesting open = {0};
    for (const char *at = strrchr(full, ')'); at && at > full; at--)
        if (!is_nested_after(&open, *at, -1) && *at == ' ' && strncmp(at, " const:", 7) != 0)
            return open.angles || open.others || !is_name(at + 1) ? full : at + 1;
    return full;
}

static bool is_one_of(const char *text, size_t length, const char *const *words) {
    for (; *words; words++)
        if (strlen(*words) == length && !memcmp(text, *words, length))
            return true;
    return false;
}

static bool is_noise(const char *argument) {
    static const char *const helpers[] = {"array",
                                          "Array",
                                          "OffsetCalculator",
                                          "TrivialOffsetCalculator",
                                          "LoadWithoutCast",
                                          "StoreWithoutCast",
                                          "LoadWithCast",
                                          "StoreWithCast",
                                          "TensorListMetadata",
                                          "TensorListScalarListMetadata",
                                          "FusedOptimizerTensorListMetadata",
                                          "VSMemHelper",
                                          NULL};
    return !*argument || is_one_of(argument, strcspn(argument, "<"), helpers);
}

static bool is_value(const char *argument) {
    return isdigit((unsigned char)*argument) || *argument == '-' || !strcmp(argument, "true") ||
           !strcmp(argument, "false");
}

static bool is_plain(const char *argument) {
    static const char *const types[] = {"void", "bool",     "char",   "short",  "int",
                                        "long", "float",    "double", "signed", "unsigned",
                                        "Half", "BFloat16", NULL};
    return is_value(argument) || is_one_of(argument, strcspn(argument, " *"), types);
}

/* Whether the list that is being written, "<a, b, a", had its last argument before. */
static bool is_repeated(const char *list, const char *argument) {
    size_t length = strlen(argument);
    int open = 0;
    for (const char *at = list + 1; at + length < argument; at++) {
        if (!open && (at == list + 1 || at[-2] == ',') && at[length] == ',' &&
            !memcmp(at, argument, length))
            return true;
        open += (*at == '<') - (*at == '>');
    }
    return false;
}

static bool is_omitted(const rewriter *self, int depth, const char *list, const char *argument) {
    if (is_noise(argument) || (depth > self->detail.plain_depth && is_plain(argument)))
        return true;
    if (is_value(argument))
        return self->detail.omit == OMIT_VALUES_TOO;
    return (depth > 1 || self->detail.omit != OMIT_NO_MORE) && is_repeated(list, argument);
}

static void rewrite_name(rewriter *self, int depth);

// NOLINTNEXTLINE(misc-no-recursion): as deep as detail.depth
static void rewrite_arguments(rewriter *self, int depth) {
    if (depth > self->detail.depth) {
        skip_brackets(self, (nesting){.angles = 1});
        return;
    }
    char *list = self->out;
    do {
        char *before = self->out;
        char *argument = self->out = stpcpy(self->out, before == list ? "<" : ", ");
        rewrite_name(self, depth);
        if (is_omitted(self, depth, list, argument))
            self->out = before;
    } while (skip(self, ", "));
    skip(self, ">");
    if (self->out != list)
        *self->out++ = '>';
}

/* Leaves "(type)" for a lambda whose first parameter is an element type, not an index. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as detail.depth
static void rewrite_lambda(rewriter *self, int depth) {
    rewriter parameter = *self;
    *parameter.out++ = '(';
    if (depth < self->detail.depth)
        rewrite_name(&parameter, self->detail.depth);
    *parameter.out = '\0';
    bool wraps_another = self->out[-1] == '>';
    if (self->out[1] && !wraps_another && self->out[-1] != ')')
        self->out = stpcpy(parameter.out, ")");
    skip_brackets(self, (nesting){.others = 2});
}

/* Up to the comma or bracket that ends the name. It closes what the name leaves open, so the result
 * is at most twice as long. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as detail.depth
static void rewrite_name(rewriter *self, int depth) {
    char *start = self->out;
    while (*self->at && !strchr(",>)", *self->at) && strncmp(self->at, " [clone ", 8) != 0) {
        if (skip(self, "(anonymous namespace)::") || skip(self, "::operator()") ||
            skip(self, " const"))
            continue;
        if (self->out > start && skip(self, "::{lambda("))
            rewrite_lambda(self, depth);
        else if (skip(self, "::"))
            self->out = depth > self->detail.namespace_depth ? start : stpcpy(self->out, "::");
        else if (!depth && skip(self, " "))
            self->out = start; /* that was the return type */
        else if (skip(self, "<"))
            rewrite_arguments(self, depth + 1);
        else if (strchr("({[", *self->at))
            skip_brackets(self, (nesting){0});
        else
            *self->out++ = *self->at++;
    }
    while (self->out > start && self->out[-1] == ' ')
        self->out--;
    *self->out = '\0';
}

char *shorten_name(const char *full, name_detail detail) {
    char *result = allocate(strlen(full) + 1, 2);
    rewriter self = {after_return_type(full), result, detail};
    rewrite_name(&self, 0);
    return result;
}
