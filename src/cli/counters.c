/* The process that samples one GPU's hardware counters. The recorder starts it; users need not. */
#include "cli/commands.h"
#include "cli/options.h"
#include "recorder/counters/worker.h"
#include "rings/settings.h"
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

static const command_spec command = {
    .usage = "counters UUID PERIOD_NS PID",
    .about = "For the recorder's use. To record hardware counters: gputape run --counters -- CMD",
    .options = (const option_spec[]){{0}},
};

int command_counters(int argc, char **argv) {
    parse_options(&command, argc, argv);
    int64_t period = argc - optind == 3 ? strtoll(argv[optind + 1], NULL, 10) : 0;
    if (period < SHORTEST_COUNTERS_PERIOD || period > LONGEST_COUNTERS_PERIOD)
        return usage_error(&command, "to record hardware counters, use gputape run --counters");
    prctl(PR_SET_NAME, "gputape");
    counters_work(STDIN_FILENO, argv[optind], period, (int)strtol(argv[optind + 2], NULL, 10));
    _exit(EXIT_DONE); /* without NVIDIA's handlers */
}
