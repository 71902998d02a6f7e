#include "cli/tapes.h"

#include "base/text.h"
#include "recorder/recorder.h"
#include <string.h>

void name_tapes(const command_spec *command, report_request *request, char **names, int count) {
    if (!count)
        exit(usage_error(command, "name a tape"));
    if (request->from >= request->to)
        exit(usage_error(command, "--to must be later than --from"));
    request->tapes = (const char *const *)names;
    request->tape_count = (size_t)count;
}

void catch_up(const char *const *tapes, size_t count) {
    failure why;
    for (size_t i = 0; i < count; i++)
        if (!recorder_catch_up(tapes[i], &why))
            say("%s", why.text);
}

void say_how_to_read(const char *news, const char *tape) {
    const char *quote = strpbrk(tape, " \t\"'$&()*;<>?[\\`{|!#~") ? "'" : "";
    char *spelled = allocate(strlen(tape) + 1, strlen("'\\''")), *end = spelled;
    for (const char *at = tape; *at; at++)
        end = *at == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, at, 1);
    say("%sgputape report %s%s%s%s", news, quote, *tape == '-' ? "./" : "", spelled, quote);
    free(spelled);
}
