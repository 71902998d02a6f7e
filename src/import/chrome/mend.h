/* torch.profiler prints its JSON by hand. Names, paths and arguments can hold bare quotes,
 * backslashes and control characters; a value can be `inf`, `N/A` or missing; a comma can be spare.
 * This turns such text into JSON, and leaves other faults for the parser to find. */
#pragma once
#include "base/memory.h"
#include "import/chrome/parser.h"

typedef struct {
    char closers[CHROME_MAX_DEPTH + 2]; /* of the open containers, from 1 on */
    int depth;
    char previous; /* the first character of the last token */
    bool has_bare_backslashes;
    int64_t mended;
    LIST(char) replacement;
} json_mender;

/* `text` stands for the first `used` bytes: it is those themselves, or their replacement. */
typedef struct {
    const char *text;
    size_t size, used;
} mended_text;

/* Uses and gives nothing if it needs to see more first. */
mended_text mend_next(json_mender *self, const char *text, size_t size, bool is_last);
