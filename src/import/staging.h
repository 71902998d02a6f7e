/* A new tape is written beside its place and renamed, so that nobody sees half of it. */
#pragma once
#include "base/error.h"
#include <limits.h>

typedef struct {
    const char *target;
    char folder[PATH_MAX]; /* empty when there is nothing to discard */
    int part_count;
} staged_tape;

typedef struct {
    char text[PATH_MAX + 16];
} part_path;

/* Refuses anything at `target` but an empty folder. */
bool staging_begin(staged_tape *staged, const char *target, failure *why);
/* A writer lists its whole folder, which thousands of tracks make slow. So each is written in a
 * tape of its own, and they are put together at the end. Parts count from 1. */
bool staging_add_part(staged_tape *staged, failure *why);
void staging_drop_part(staged_tape *staged); /* the last */
part_path staging_part(const staged_tape *staged, int number);

bool staging_publish(staged_tape *staged, failure *why);
void staging_discard(staged_tape *staged);
