/* Changes which file dlopen opens, for the libraries that are loaded from now on. */
#pragma once

#pragma GCC visibility push(hidden)

/* `choose` gets each path, which may be NULL, and gives the one to open. Call it once. */
void dlopen_filter(const char *(*choose)(const char *path));

#pragma GCC visibility pop
