/* A tape is a folder. Each recorder that writes to it has a track: its segments, its live state
 * and the summary of its segments that the size cap removed. */
#pragma once
#include "base/error.h"
#include <stdint.h>

#define FORMAT_FILE "format"
#define JOB_FILE "job" /* in a tape that ranks share */

/* Makes a new tape, for its owner only. Refuses anything at `path` but an empty folder. */
bool tape_create(const char *path, failure *why);
/* Fails where tape_create would refuse what is at `path`, and changes nothing. */
bool tape_check_vacant(const char *path, failure *why);

/* Fails, naming the cause, if `path` is missing, unreadable, no tape or of a newer format. */
bool tape_check(const char *path, failure *why);

/* Checks the tape and opens its folder; -1 on failure. */
int tape_open_folder(const char *path, failure *why);

/* The size of all files in the tape, without its sub-folders. */
int64_t tape_bytes(const char *path);
