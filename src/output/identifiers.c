#include "output/identifiers.h"

#include <inttypes.h>
#include <signal.h>

const char *direction_name(tape_direction direction) {
    static const char *const names[] = {"unknown",          "host_to_device", "device_to_host",
                                        "device_to_device", "host_to_host",   "peer_to_peer"};
    return names[direction];
}

const char *launch_state_name(int64_t state) {
    if (launch_finished(state))
        return "finished";
    return state == TAPE_LAUNCH_UNFINISHED ? "unfinished" : "unknown";
}

const char *end_name(tape_end end) {
    static const char *const names[] = {"unknown", "running", "exit", "signal"};
    return names[end < COUNT_OF(names) ? end : TAPE_END_UNKNOWN];
}

const char *range_type_name(tape_range_type type) {
    static const char *const names[] = {NULL, "kernel", "transfer"};
    return names[type];
}

const char *throttle_name(int reason) {
    static const char *const names[] = {"power",      "thermal",     "hardware",   "clock_setting",
                                        "sync_boost", "board_limit", "reliability"};
    return names[__builtin_ctz((unsigned)reason)];
}

const char *idle_cause_name(idle_cause cause) {
    static const char *const names[IDLE_CAUSE_COUNT] = {
        "waiting_for_data", "synchronisation", "copies",           "host_work",
        "launch_bound",     "between_kernels", "held_back",        "start_up",
        "not_traced",       "unknown",         "gputape_overhead", "stopped"};
    return names[cause];
}

phrase spaced(const char *identifier) {
    phrase result = words("%s", identifier);
    for (char *underscore = result.text; (underscore = strchr(underscore, '_'));)
        *underscore = ' ';
    return result;
}

phrase signal_name(int64_t number) {
    const char *name = number > 0 && number < NSIG ? sigabbrev_np((int)number) : NULL;
    return name ? words("SIG%s", name) : words("signal %" PRId64, number);
}

quantity color_text(int64_t color) {
    quantity result;
    snprintf(result.text, sizeof result.text, "#%06" PRIx64, color & 0xFFFFFF);
    return result;
}
