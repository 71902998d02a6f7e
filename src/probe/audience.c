#include "probe/audience.h"

/* A recording that is joined at load needs no bit: it leaves no call to count, so that one stays.
 */
enum { ATTEND_FOR_INIT = 1, ATTEND_FOR_TOOL = 2, ATTEND_TO_COUNT = 4 };

/* Past this, a scope that nobody hears no longer leaves the caller's code. */
enum { MAX_UNHEARD_CALLS = 1000 };

uint32_t gputape_attending_ = ATTEND_TO_COUNT;
_Atomic(echo_function *) other_tool;
static _Atomic uint32_t unheard_calls;

void audience_add(echo_function *tool) {
    atomic_store(&other_tool, tool);
    __atomic_fetch_or(&gputape_attending_, ATTEND_FOR_TOOL, __ATOMIC_RELAXED);
}

void count_unheard_call(void) {
    uint32_t earlier = atomic_fetch_add(&unheard_calls, 1);
    if (earlier < MAX_UNHEARD_CALLS)
        probe_count(MISUSED_NOT_RECORDING, 1);
    else
        __atomic_fetch_and(&gputape_attending_, ~(uint32_t)ATTEND_TO_COUNT, __ATOMIC_RELAXED);
}

void announce(record_type type, const char *name, const annotation *details) {
    if (gputape_is_recording()) {
        if (name)
            annotate(type, name, details);
        else
            annotate_id(type, NAME_NONE, details);
    }
    echo(type, name, details);
}

void audience_on_init(void) {
    if (atomic_exchange(&unheard_calls, 0) > MAX_UNHEARD_CALLS)
        probe_note("more than 1,000 annotations were made before gputape_init; only that many "
                   "are counted");
    __atomic_fetch_or(&gputape_attending_, ATTEND_FOR_INIT | ATTEND_TO_COUNT, __ATOMIC_RELAXED);
}

void audience_on_join(void) {
    __atomic_fetch_or(&gputape_attending_, ATTEND_TO_COUNT, __ATOMIC_RELAXED);
}

void audience_on_shutdown(void) {
    __atomic_fetch_and(&gputape_attending_, ~(uint32_t)ATTEND_FOR_INIT, __ATOMIC_RELAXED);
}
