/* What every output calls the values of enumerations. */
#pragma once
#include "analysis/report.h"
#include "output/layout.h"

/* Lower case, with underscores. `spaced` turns one into words. */
const char *direction_name(tape_direction direction);
const char *launch_state_name(int64_t state);
const char *end_name(tape_end end);
const char *range_type_name(tape_range_type type);
const char *throttle_name(int reason);
const char *idle_cause_name(idle_cause cause);
phrase spaced(const char *identifier);
phrase signal_name(int64_t number);
quantity color_text(int64_t color);
