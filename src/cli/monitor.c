#include "base/clock.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/monitor_server.h"
#include "cli/options.h"
#include "cli/tapes.h"
#include "recorder/monitor/machine.h"
#include "recorder/session_folder.h"
#include <signal.h>
#include <string.h>
#include <sys/param.h>

#define COLLECT_PERIOD (100 * MILLISECOND)

static const option_spec options[] = {
    {"output", 'o', "TAPE", .help = "the folder to make (default: named by date and time)"},
    {"duration", 0, "TIME", .help = "stop after this long (default: at Ctrl-C or SIGTERM)"},
    {"listen", 0, "[HOST:]PORT",
     .help = "serve Prometheus metrics (on 127.0.0.1; port 0 picks one)"},
    {"sample", 0, "PERIODS", .help = "100ms, or gpu=50ms,cores=off"},
    {"max-size", 0, "SIZE", .help = "beyond this, old detail becomes totals (1G; 0: no cap)"},
    {"clock", 0, "epoch|uptime", .help = "how reports show the start"},
    {0},
};

static const command_spec command = {
    .usage = "monitor [-o TAPE] [--duration 10s] [--listen [HOST:]PORT] [OPTIONS]",
    .about = "Records the machine's GPUs, their processes' memory, CPU and RAM, with no job.",
    .options = options,
};

static void collect_until_the_end(machine_recorder *machine, int64_t duration,
                                  const sigset_t *ending) {
    int64_t start = now_ns();
    for (int64_t left; (left = duration ? duration - (now_ns() - start) : INT64_MAX) > 0;) {
        struct timespec pause = to_timespec(MIN(left, COLLECT_PERIOD));
        if (sigtimedwait(ending, NULL, &pause) > 0)
            return;
        machine_collect(machine);
    }
}

static void keep_latest(void *latest, const tape_dict *dict, tape_event reading, int64_t lifetime) {
    latest_put(latest, dict, reading, lifetime);
}

static int record_machine(request *asked, machine_observer observer, const sigset_t *ending) {
    failure why;
    machine_recorder *machine = create_requested_tape(asked, &why)
                                    ? machine_start(asked->output, &asked->chosen, observer, &why)
                                    : NULL;
    if (!machine)
        return command_error("%s", why.text);
    say("recording this machine in %s", asked->output);
    collect_until_the_end(machine, asked->chosen.duration, ending);
    if (!machine_stop(machine))
        return command_error("the last readings could not be written to %s", asked->output);
    say_how_to_read("recorded; to read it: ", asked->output);
    return EXIT_DONE;
}

static int record_and_serve(request *asked, listen_address *address, const sigset_t *ending) {
    latest_readings latest = NO_LATEST_READINGS;
    failure why;
    http_server *server = metrics_server_start(address, &latest, &why);
    if (!server)
        return command_error("%s", why.text);
    say(strchr(address->host, ':') ? "serving http://[%s]:%s/metrics"
                                   : "serving http://%s:%s/metrics",
        address->host, address->port);
    int status = record_machine(asked, (machine_observer){keep_latest, &latest}, ending);
    http_stop(server);
    latest_free(&latest);
    return status;
}

int command_monitor(int argc, char **argv) {
    request asked = request_default();
    listen_address address = {0};
    failure why;
    for (const option_spec *option; (option = next_option(&command, argc, argv));)
        if (!(strcmp(option->name, "listen") == 0
                  ? parse_listen_address(optarg, &address, &why)
                  : request_set(&asked, option->name, optarg, &why)))
            return usage_error(&command, "%s", why.text);
    if (optind != argc)
        return usage_error(&command, "unexpected argument '%s'; gputape run records a command",
                           argv[optind]);
    sigset_t ending = hold_ending_signals();
    return *address.port ? record_and_serve(&asked, &address, &ending)
                         : record_machine(&asked, (machine_observer){0}, &ending);
}
