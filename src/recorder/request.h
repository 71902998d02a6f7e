/* What the user asked to record, from the command line or from gputape_init: one parser. */
#pragma once
#include "rings/settings.h"
#include <limits.h>

// clang-format off
#define RECORDING_OPTIONS(OPTION) \
    OPTION("output", 'o', "TAPE", "the folder to make (default: named by date and time)") \
    OPTION("name", 0, "NAME", "what reports call the job (default: its command)") \
    OPTION("job", 0, "ID", "runs with this ID share one tape (default: from mpirun or srun)") \
    OPTION("mode", 0, "budget|full", "stay within a budget (default), or trace all GPU work") \
    OPTION("budget", 0, "PERCENT", "most time to add to the job (1%); implies --mode budget") \
    OPTION("max-size", 0, "SIZE", "beyond this, old detail becomes totals (1G; 0: no cap)") \
    OPTION("hang-timeout", 0, "TIME", "name GPU work that is stuck this long (60s; 0: never)") \
    OPTION("kill-on-hang", 0, NULL, "then kill the process") \
    OPTION("warmup", 0, "TIME", "leave out the start of the job") \
    OPTION("duration", 0, "TIME", "record this long; the job runs on") \
    OPTION("capture-range", 0, NULL, "record only from cudaProfilerStart to cudaProfilerStop") \
    OPTION("graph-scopes", 0, "on|off", "put graph kernels under the scopes of their capture (on)") \
    OPTION("snapshot-if", 0, "RULE", "snapshot when a scope is slow: 'step>200ms' or 'step>3x'") \
    OPTION("snapshot-last", 0, "TIME", "how much a rule's snapshot keeps (10s)") \
    OPTION("deep-window", 0, "TIME", "trace everything this long after a rule (default: 250ms)") \
    OPTION("pc-sampling", 0, NULL, "sample where kernels stall; the other --pc options imply it") \
    OPTION("pc-period", 0, "CYCLES", "between samples: 2^5 to 2^31, or driver (2^18)") \
    OPTION("pc-stalls", 0, "REASONS", "only these, such as barrier,long_scoreboard") \
    OPTION("pc-mode", 0, "MODE", "continuous (default), or serialized: a kernel at a time") \
    OPTION("pc-when", 0, "WHEN", "always (default), in the API's regions, or after rules") \
    OPTION("pc-buffer", 0, "SIZE", "that the GPU fills (16M; more for a shorter period)") \
    OPTION("pc-scratch", 0, "SIZE", "in which CUPTI decodes samples (1M)") \
    OPTION("allocations", 0, NULL, "record who holds GPU memory, at its peak and at the end") \
    OPTION("stacks", 0, "LANGUAGES", "of launches and allocations: native, python or both (off)") \
    OPTION("counters", 0, NULL, "sample SM, tensor core and DRAM use, to see what limits kernels") \
    OPTION("counters-period", 0, "TIME", "between those samples: 50us to 10ms (500us)") \
    OPTION("measure", 0, "PATTERN", "measure kernels with this in their name exactly, and slowly") \
    OPTION("measure-by", 0, "WAY", "sass: count each instruction (default), replay, or both") \
    OPTION("measure-launches", 0, "N", "of each such kernel, in each way (1)") \
    OPTION("measure-after", 0, "N", "let this many of its launches pass first (0)") \
    OPTION("sample", 0, "PERIODS", "for monitors: 100ms, off, or gpu=50ms,cores=off") \
    OPTION("sample-when", 0, "always|scopes", "sample always (default), or while a scope is open") \
    OPTION("backend", 0, "NAME", "auto, cuda, rocm, or none to trace no GPU work") \
    OPTION("collectives", 0, "on|off", "record NCCL's collectives through its plug-in (on)") \
    OPTION("clock", 0, "epoch|uptime", "how reports show the start") \
    OPTION("rings-in-tape", 0, NULL, "for containers whose /dev/shm dies with them")
// clang-format on

typedef struct {
    settings chosen;
    char output[PATH_MAX], job[JOB_BYTES];
    bool joined;             /* another rank made the tape */
    char text[2 * PATH_MAX]; /* all that was set, as lines for request_parse */
} request;

request request_default(void);

/* `value` is NULL for an option that takes none. */
bool request_set(request *asked, const char *name, const char *value, failure *why);

/* Lines of "name=value" or "name". */
bool request_parse(request *asked, const char *lines, failure *why);

const char *option_name(size_t index); /* NULL past the last */
bool option_was_given(const settings *chosen, const char *name);
