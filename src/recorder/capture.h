/* Asks the running recordings of a tape for a detail window. */
#pragma once
#include "base/error.h"
#include "rings/settings.h"

typedef struct {
    size_t asked, elsewhere; /* recordings; the others have ended, or run on other hosts */
    char share[SHARE_BYTES]; /* of the first that was asked */
} window_request;

/* `until` is on this host's CLOCK_MONOTONIC. */
window_request ask_tape_for_window(const char *tape, int64_t until);
