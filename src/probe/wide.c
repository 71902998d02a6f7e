/* Wide strings to UTF-8. wcstombs would follow the job's locale, which is usually "C". */
#include "gputape/gputape.h"

#include "probe/thread_scratch.h"
#include "probe/utf8.h"
#include <errno.h>
#include <stdlib.h>
#include <wchar.h>

enum { REPLACEMENT_CHARACTER = 0xFFFD };

static char *put_character(char *out, uint32_t code) {
    bool is_valid = code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF);
    return put_utf8(out, is_valid ? code : REPLACEMENT_CHARACTER);
}

const char *gputape_utf8(const wchar_t *wide) {
    if (!wide)
        return NULL;
    thread_scratch *scratch = own_scratch();
    int error = errno;
    char *text = scratch ? malloc(wcslen(wide) * MAX_UTF8_BYTES + 1) : NULL;
    errno = error;
    if (!text)
        return "(name lost)";
    char **oldest = &scratch->wide_results[scratch->wide_count++ % WIDE_RESULTS];
    free(*oldest);
    *oldest = text;
    while (*wide)
        text = put_character(text, (uint32_t)*wide++);
    *text = '\0';
    return *oldest;
}
