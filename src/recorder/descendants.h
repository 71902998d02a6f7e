#pragma once
#include <stddef.h>

enum { MAX_DESCENDANTS = 256 };

/* The process and what it has started, nearest first. Gives their number. */
size_t list_descendants(int root, int pids[MAX_DESCENDANTS]);
