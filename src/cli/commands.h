/* One file a command. Each gets the arguments from its own name on and returns the exit status. */
#pragma once

enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2, EXIT_CANNOT_TELL = 3 };

// clang-format off
#define COMMANDS(COMMAND) \
    COMMAND(run, "record a command") \
    COMMAND(report, "say how a job ended and where its time went") \
    COMMAND(diff, "say what is slower or faster in one run than in another") \
    COMMAND(export, "write tapes in the format of another tool") \
    COMMAND(query, "run SQL over tapes") \
    COMMAND(import, "make a tape of torch.profiler, Chrome or uprofile traces") \
    COMMAND(view, "show tapes in a browser: findings, a timeline, tables") \
    COMMAND(top, "show a running job live") \
    COMMAND(capture, "trace all GPU work of a running recording for a moment") \
    COMMAND(snapshot, "keep the last seconds of a recording as a new tape") \
    COMMAND(monitor, "record the machine with no job, and serve Prometheus metrics") \
    COMMAND(doctor, "say what can be recorded here, and the cure for what cannot") \
    COMMAND(demo, "record a small workload and report on it") \
    COMMAND(version, "print the version") \
    COMMAND(counters, NULL) \
    COMMAND(demo_job, NULL) \
    COMMAND(recorder, NULL) /* without a description: for gputape's own use */
// clang-format on

#define COMMAND_DECLARATION(name, description) int command_##name(int argc, char **argv);
COMMANDS(COMMAND_DECLARATION)
