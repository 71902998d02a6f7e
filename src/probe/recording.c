/* Starting, stopping and reporting from inside the program. */
#include "gputape/gputape.h"

#include "base/memory.h"
#include "probe/audience.h"
#include "probe/backend.h"
#include "probe/capture.h"
#include "probe/labels.h"
#include "probe/membership.h"
#include "probe/plugins.h"
#include "probe/spawn.h"
#include "probe/thread_scratch.h"
#include "rings/environment.h"
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t lifecycle = PTHREAD_MUTEX_INITIALIZER;
static pid_t initialized_in; /* so that a forked child neither ends it nor counts as a repeat */
static bool owns_recording;

const char *gputape_last_error(void) {
    const thread_scratch *scratch = own_scratch();
    return scratch ? scratch->last_error.text : "out of memory";
}

int probe_refuse(const failure *why) {
    thread_scratch *scratch = own_scratch();
    if (scratch)
        scratch->last_error = *why;
    return -1;
}

const char *gputape_tape(void) {
    return joined_tape;
}

static bool spell_options(const gputape_options *given, char *text, size_t size, failure *why) {
    gputape_options options = {0};
    if (given && given->size > sizeof options)
        return fail(why, "gputape_options is from a newer gputape than this library");
    if (given && given->size < sizeof options)
        return fail(why, "set gputape_options.size to sizeof(gputape_options)");
    if (given)
        options = *given;
    const char *const named[][2] = {
        {"output=", options.output},     {"name=", options.name},
        {"mode=", options.mode},         {"budget=", options.budget},
        {"max-size=", options.max_size}, {"hang-timeout=", options.hang_timeout},
        {"sample=", options.sample},     {"sample-when=", options.sample_when},
        {"backend=", options.backend},   {"clock=", options.clock},
    };
    size_t used = 0;
    text[0] = '\0';
    for (size_t i = 0; i < COUNT_OF(named) || (options.more && *options.more); i++) {
        const char *key = i < COUNT_OF(named) ? named[i][0] : "";
        const char *value = i < COUNT_OF(named) ? named[i][1] : *options.more++;
        if (value && strchr(value, '\n'))
            return fail(why, "an option holds a line break: %s%s", key, value);
        if (value && (used += snprintf(text + used, size - used, "%s%s\n", key, value)) >= size)
            return fail(why, "the options are longer than %zu bytes", size);
    }
    return true;
}

static bool init(const gputape_options *options, failure *why) {
    if (initialized_in == getpid()) {
        probe_count(MISUSED_INIT_TWICE, 1);
        return fail(why, "already recording to %s", joined_tape);
    }
    char text[2 * PATH_MAX];
    if (!spell_options(options, text, sizeof text, why))
        return false;
    owns_recording = !probe_is_member();
    const char *inherited = probe_inherited_tape();
    if (owns_recording && inherited) { /* joining failed at load: say why */
        owns_recording = false;
        if (!probe_join(inherited, getenv(OPTIONS_VARIABLE), why))
            return false;
    } else if (owns_recording) {
        if (!probe_join(NULL, text, why))
            return false;
        probe_pass_on(text);
    }
    if (!owns_recording && text[strspn(text, "\n")])
        probe_note("the options of gputape_init or gputape.record had no effect: the process "
                   "joined the recording that it was started in");
    initialized_in = getpid();
    FOR_EACH_BACKEND(backend)
        (*backend)->start();
    audience_on_init();
    labels_on_init();
    capture_on_init();
    return true;
}

int gputape_init(const gputape_options *options) {
    failure why;
    job_context entered = probe_enter();
    pthread_mutex_lock(&lifecycle);
    bool succeeded = init(options, &why);
    pthread_mutex_unlock(&lifecycle);
    probe_leave(entered);
    return succeeded ? 0 : probe_refuse(&why);
}

int gputape_shutdown(void) {
    failure why;
    job_context entered = probe_enter();
    plugins_count_blocked();
    pthread_mutex_lock(&lifecycle);
    bool leave = initialized_in == getpid() && owns_recording;
    bool succeeded = probe_settle(leave, &why);
    if (leave) {
        audience_on_shutdown();
        environment_withdraw();
    }
    initialized_in = 0;
    pthread_mutex_unlock(&lifecycle);
    probe_leave(entered);
    return succeeded ? 0 : probe_refuse(&why);
}

static bool report(const char *tape, const char *file, gputape_format format, failure *why) {
    if (!tape && !joined_tape[0])
        return fail(why, "nothing has been recorded: call gputape_init first");
    if (!tape && !probe_settle(false, why))
        return false;
    const char *arguments[7] = {"report"};
    const char **next = arguments + 1;
    if (format == GPUTAPE_JSON)
        *next++ = "--json";
    if (file) {
        *next++ = "-o";
        *next++ = file;
    }
    *next++ = "--";
    *next = tape ? tape : joined_tape;
    fflush(stdout);
    return spawn_gputape(arguments, STDERR_FILENO, why->text, sizeof why->text);
}

int gputape_report(const char *tape, const char *file, gputape_format format) {
    failure why;
    job_context entered = probe_enter();
    bool succeeded = report(tape, file, format, &why);
    probe_leave(entered);
    return succeeded ? 0 : probe_refuse(&why);
}

/* Another thread may have held the lock at the fork. */
static void unlock_in_child(void) {
    pthread_mutex_init(&lifecycle, NULL);
}

__attribute__((constructor)) static void follow_forks(void) {
    pthread_atfork(NULL, NULL, unlock_in_child);
}
