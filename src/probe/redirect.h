/* Sends other code's calls of a library's functions to ours, without LD_PRELOAD. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

typedef struct {
    void *original; /* NULL is skipped */
    void *replacement;
} redirection;

/* Changes a function's symbols, for what is bound or looked up from now on. */
bool redirect_symbol(redirection wanted);

/* Does that for each, and changes the pointers to them that the process already holds: in the data
 * of loaded objects, on this thread's stack and in the newest part of the heap. The list must lie
 * in none of those but the probe's own data. False if anything could not be changed. */
bool redirect(const redirection *all, size_t count);
