#pragma once
#include <stdbool.h>

/* Has every program that this process starts load the library. False if LD_PRELOAD cannot hold its
 * path. */
bool preload(const char *library);
