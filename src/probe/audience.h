/* Who hears the program's own annotations: the recording, another tool, both or nobody. */
#pragma once
#include "gputape/gputape.h"
#include "probe/annotate.h"

#pragma GCC visibility push(hidden)

/* A label's `id` is the program's own handle, and a pop has no name. */
typedef void echo_function(record_type type, const char *name, const annotation *details);

/* Set once another tool wants annotations too. */
extern _Atomic(echo_function *) other_tool;
void audience_add(echo_function *tool);

static inline void echo(record_type type, const char *name, const annotation *details) {
    echo_function *tool = atomic_load_explicit(&other_tool, memory_order_relaxed);
    if (__builtin_expect(tool != NULL, false))
        tool(type, name, details);
}

static inline bool has_other_tool(void) {
    return __builtin_expect(atomic_load_explicit(&other_tool, memory_order_relaxed) != NULL, false);
}

void count_unheard_call(void);

/* Whether anybody listens. A call that nobody hears is counted. */
static inline bool is_heard(void) {
    if (gputape_is_recording() || has_other_tool())
        return true;
    if (gputape_is_wanted_())
        count_unheard_call();
    return false;
}

/* Gives an annotation to all who listen. */
void announce(record_type type, const char *name, const annotation *details);

/* For a recording that has just begun: says if the count was cut short, and starts it afresh. */
void audience_on_init(void);
/* For a recording that a forked child finds, though its parent was in none. */
void audience_on_join(void);
void audience_on_shutdown(void);

#pragma GCC visibility pop
