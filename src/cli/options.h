/* Command-line options, from one table a command, which also gives its --help. */
#pragma once
#include "base/error.h"
#include <getopt.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const char *name; /* NULL ends the table */
    char letter;
    const char *placeholder; /* NULL for an option without a value */
    const char *help;

    /* For parse_options: where the value goes. One of these is set. */
    bool *flag;
    const char **text;
    const char **named;  /* the same, but not empty */
    const char **output; /* the same, and NULL for "-", which is standard output */
    int64_t *duration;
    size_t *count; /* above 0 */
    double *percent;
    bool (*take)(const char *value, failure *why);
} option_spec;

typedef struct {
    const char *usage; /* "report TAPE... [OPTIONS]" */
    const char *about;
    const option_spec *options;
    bool stop_at_operand; /* the operands are another program's command line */
} command_spec;

/* Leaves the operands from `optind` on. Exits on --help and on bad usage. */
void parse_options(const command_spec *command, int argc, char **argv);

/* The same, for a command that takes the values itself, from `optarg`. NULL at the end. */
const option_spec *next_option(const command_spec *command, int argc, char **argv);

/* Both print "gputape: ..." to stderr and return the exit status. */
__attribute__((format(printf, 2, 3))) int usage_error(const command_spec *command,
                                                      const char *format, ...);
__attribute__((format(printf, 1, 2))) int command_error(const char *format, ...);
