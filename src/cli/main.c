#include "base/memory.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/options.h"
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define COMMAND_ROW(name, description) {#name, description, command_##name},
static const struct {
    const char *name;
    const char *description;
    int (*run)(int argc, char **argv);
} commands[] = {COMMANDS(COMMAND_ROW)};

static void print_usage(FILE *out) {
    fputs("gputape: a flight recorder for GPU programs\n\n"
          "usage: gputape COMMAND [OPTIONS]   (gputape COMMAND --help lists them)\n\n",
          out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (commands[i].description)
            fprintf(out, "  %-10s%s\n", commands[i].name, commands[i].description);
}

static int run_command(int argc, char **argv) {
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    const char *name = strcmp(argv[1], "--version") == 0 ? "version" : argv[1];
    if (!strcmp(name, "help") && argc > 2) {
        name = argv[1] = argv[2];
        argv[2] = "--help";
    }
    if (!strcmp(name, "--help") || !strcmp(name, "-h") || !strcmp(name, "help")) {
        print_usage(stdout);
        return EXIT_DONE;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(name, commands[i].name) == 0)
            return commands[i].run(argc - 1, argv + 1);
    say("unknown command '%s'; gputape --help lists them", name);
    return EXIT_USAGE;
}

static void do_nothing(int number) {
    (void)number;
}

/* A limit on file size gives an error, not a death, and no file of a tape takes the place of a
 * closed stdin, stdout or stderr. Programs that we run inherit neither change. */
static void guard_process(void) {
    struct sigaction present;
    if (sigaction(SIGXFSZ, NULL, &present) == 0 && present.sa_handler == SIG_DFL)
        signal(SIGXFSZ, do_nothing);
    /* Reading and writing these fails, as it does for a closed descriptor. */
    for (int file = STDIN_FILENO; file <= STDERR_FILENO; file++)
        if (fcntl(file, F_GETFD) < 0)
            (void)!open("/", O_PATH | O_CLOEXEC);
}

int main(int argc, char **argv) {
    guard_process();
    int status = run_command(argc, argv);
    if (status == EXIT_DONE && (fflush(stdout) != 0 || ferror(stdout)))
        return command_error("cannot write to standard output: %m");
    return status;
}
