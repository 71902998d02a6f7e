/* What the commands that read or make tapes share. */
#pragma once
#include "analysis/placement.h"
#include "cli/options.h"

#define WHOLE_PERIOD \
    { .to = INT64_MAX }

// clang-format off
#define PERIOD_OPTIONS(request) \
    {"from", 0, "T", "only from this long after the start, such as 30s", \
     .duration = &(request).from}, \
    {"to", 0, "T", "only until this long after the start", .duration = &(request).to}
// clang-format on

/* Completes a request whose options are parsed. Exits on bad usage. */
void name_tapes(const command_spec *command, report_request *request, char **names, int count);

/* Before tapes are read: brings in what their rings still hold, or says why that cannot be had. */
void catch_up(const char *const *tapes, size_t count);

/* Says `news`, and a command that can be pasted into a shell. */
void say_how_to_read(const char *news, const char *tape);
