#pragma once
#include <stdbool.h>
#include <string.h>

static inline bool has_suffix(const char *text, const char *suffix) {
    size_t length = strlen(text), ending = strlen(suffix);
    return length >= ending && strcmp(text + length - ending, suffix) == 0;
}

/* The one that TMPDIR names, if any. */
const char *temporary_folder(const char *otherwise);

/* Follows no link, and stays on its file system. */
void remove_tree(const char *path);
