#include "base/preload.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void append_once(const char *variable, const char *item, const char *sign) {
    const char *before = getenv(variable);
    char *joined = NULL;
    if (!before || !*before) {
        setenv(variable, item, true);
    } else if (!strstr(before, sign) && asprintf(&joined, "%s:%s", before, item) > 0) {
        setenv(variable, joined, true);
        free(joined);
    }
}

bool preload(const char *library) {
    if (strpbrk(library, " :"))
        return false;
    append_once("LD_PRELOAD", library, basename(library));
    /* Or a program built with AddressSanitizer would refuse to start. */
    append_once("ASAN_OPTIONS", "verify_asan_link_order=0", "verify_asan_link_order");
    return true;
}
