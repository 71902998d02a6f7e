#include "cli/options.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_LONG_OPTION = 256 };

int usage_error(const command_spec *command, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say_list(format, arguments);
    va_end(arguments);
    fprintf(stderr, "usage: gputape %s\n", command->usage);
    return EXIT_USAGE;
}

int command_error(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say_list(format, arguments);
    va_end(arguments);
    return EXIT_FAILED;
}

static int width_of(const option_spec *option) {
    return (int)(strlen(option->name) +
                 (option->placeholder ? 1 + strlen(option->placeholder) : 0));
}

static void print_help(const command_spec *command) {
    int widest = 0;
    for (const option_spec *option = command->options; option->name; option++)
        widest = width_of(option) > widest ? width_of(option) : widest;
    printf("usage: gputape %s\n\n%s\n%s", command->usage, command->about, widest ? "\n" : "");
    for (const option_spec *option = command->options; option->name; option++) {
        if (option->letter)
            printf("  -%c, --%s", option->letter, option->name);
        else
            printf("      --%s", option->name);
        if (option->placeholder)
            printf(" %s", option->placeholder);
        printf("%*s  %s\n", widest - width_of(option), "", option->help);
    }
}

static int refuse(const command_spec *command, const char *given) {
    if (optopt >= FIRST_LONG_OPTION)
        return usage_error(command, "--%s takes no value",
                           command->options[optopt - FIRST_LONG_OPTION].name);
    if (optopt && optopt != 'h')
        return usage_error(command, "unknown option -%c; --help lists them", optopt);
    return usage_error(command, "unknown option %s; --help lists them", given);
}

static int find_option(const command_spec *command, int argc, char **argv) {
    size_t count = 0;
    while (command->options[count].name)
        count++;
    struct option *names = allocate(count + 2, sizeof *names);
    names[0] = (struct option){"help", no_argument, NULL, 'h'};
    char *letters = allocate(2 * count + sizeof "+:h", 1);
    char *letter = stpcpy(letters, command->stop_at_operand ? "+:h" : ":h");
    for (int i = 0; command->options[i].name; i++) {
        const option_spec *option = &command->options[i];
        names[i + 1] =
            (struct option){option->name, option->placeholder != NULL, NULL, FIRST_LONG_OPTION + i};
        if (option->letter)
            letter += sprintf(letter, option->placeholder ? "%c:" : "%c", option->letter);
    }
    int found = getopt_long(argc, argv, letters, names, NULL);
    free(names);
    free(letters);
    return found;
}

const option_spec *next_option(const command_spec *command, int argc, char **argv) {
    int found = find_option(command, argc, argv);
    if (found == -1)
        return NULL;
    if (found == 'h') {
        print_help(command);
        exit(EXIT_DONE);
    }
    if (found >= FIRST_LONG_OPTION)
        return &command->options[found - FIRST_LONG_OPTION];
    for (const option_spec *option = command->options; option->name; option++) {
        if (option->letter != found)
            continue;
        if (option->placeholder && optarg != argv[optind - 1] && *optarg == '=')
            optarg++; /* -o=PATH, as Python's programs take it */
        return option;
    }
    exit(found == ':' ? usage_error(command, "%s needs a value", argv[optind - 1])
                      : refuse(command, argv[optind - 1]));
}

static bool parse_count(const char *text, size_t *count, failure *why) {
    char *rest = NULL;
    long long number = strtoll(text, &rest, 10);
    *count = (size_t)number;
    return (number > 0 && !*rest) || fail(why, "'%s' is not a positive whole number", text);
}

static bool store(const option_spec *option, const char *value, failure *why) {
    if (option->flag)
        return *option->flag = true;
    if (option->duration)
        return parse_duration(value, option->duration, why);
    if (option->count)
        return parse_count(value, option->count, why);
    if (option->percent)
        return parse_percent(value, option->percent, why);
    if (option->take)
        return option->take(value, why);
    if (option->text)
        return (*option->text = value);
    if (option->named)
        *option->named = value;
    else
        *option->output = strcmp(value, "-") != 0 ? value : NULL;
    return *value || fail(why, "the name is empty");
}

void parse_options(const command_spec *command, int argc, char **argv) {
    failure why;
    for (const option_spec *option; (option = next_option(command, argc, argv));)
        if (!store(option, optarg, &why))
            exit(usage_error(command, "--%s: %s", option->name, why.text));
}
