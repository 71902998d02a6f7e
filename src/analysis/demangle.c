/* libiberty refuses names above 1 KB unless its limits are lifted, and without them a forged name
 * can overflow the stack or take for ever. So it runs in a child process, which may die. */
#include "analysis/kernel_names.h"
#include "base/child.h"
#include "base/text.h"
#include <libiberty/demangle.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

enum { MAX_DEMANGLED_BYTES = 1 << 20, MAX_CPU_MICROSECONDS = 200000 };

typedef struct {
    size_t length;
    char text[MAX_DEMANGLED_BYTES + 1];
} demangled;

typedef struct {
    kernel_name *names;
    size_t count;
} name_batch;

static bool is_mangled(const kernel_name *name) {
    return strncmp(name->mangled, "_Z", 2) == 0;
}

static void append(const char *text, size_t length, void *context) {
    demangled *result = context;
    if (length > MAX_DEMANGLED_BYTES - result->length)
        _exit(1);
    memcpy(result->text + result->length, text, length);
    result->length += length;
}

/* Writes a NUL-terminated answer for each mangled name; an empty one for a name that is invalid. */
static void answer(const void *context, int out) {
    static demangled result;
    const name_batch *batch = context;
    for (const kernel_name *name = batch->names; name < batch->names + batch->count; name++) {
        if (!is_mangled(name))
            continue;
        setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_usec = MAX_CPU_MICROSECONDS}, NULL);
        result.length = 0;
        int options = DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT;
        if (!cplus_demangle_v3_callback(name->mangled, options, append, &result))
            result.length = 0;
        result.text[result.length++] = '\0';
        if (write(out, result.text, result.length) != (ssize_t)result.length)
            return;
    }
}

/* Returns how many names are done with, counting the one on which the child died. */
static size_t read_answers(kernel_name *names, size_t count, FILE *in) {
    char *text = NULL;
    size_t capacity = 0;
    size_t done = 0;
    while (done < count) {
        kernel_name *name = &names[done++];
        if (!is_mangled(name))
            continue;
        ssize_t length = getdelim(&text, &capacity, '\0', in);
        if (length <= 0 || text[length - 1])
            break;
        if (*text)
            name->full = text_valid(text);
    }
    free(text);
    return done;
}

static size_t demangle_some(kernel_name *names, size_t count) {
    child_process child;
    if (!child_start(&child, answer, &(name_batch){names, count}))
        return count;
    size_t done = read_answers(names, count, child.answer);
    child_finish(&child);
    return done;
}

void demangle_all(kernel_name *names, size_t count) {
    for (size_t done = 0; done < count;)
        done += is_mangled(&names[done]) ? demangle_some(names + done, count - done) : 1;
    for (size_t i = 0; i < count; i++)
        if (!names[i].full)
            names[i].full = text_valid(names[i].mangled);
}
