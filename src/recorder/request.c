#include "recorder/request.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/units.h"
#include "recorder/request_measure.h"
#include "recorder/request_samples.h"
#include "tape/writer.h"
#include <ctype.h>
#include <stdio.h>
#include <string.h>

request request_default(void) {
    return (request){.chosen = {.max_bytes = INT64_C(1) << 30,
                                .hang_timeout = 60 * SECOND,
                                .snapshot_last = 10 * SECOND,
                                .graph_scopes = true,
                                .collectives = true,
                                .periods = monitor_periods_default()}};
}

static bool set_text(char *field, size_t size, const char *value, failure *why) {
    if (!*value || strlen(value) >= size || strchr(value, '\n'))
        return fail(why, "give one line of 1 to %zu bytes", size - 1);
    snprintf(field, size, "%s", value);
    return true;
}

static bool set_choice(uint8_t *field, const char *value, const char *off, const char *on,
                       failure *why) {
    *field = strcmp(value, on) == 0;
    return *field || strcmp(value, off) == 0 ||
           fail(why, "'%s' is neither %s nor %s", value, off, on);
}

static bool set_mode(settings *chosen, const char *value, failure *why) {
    uint8_t budgeted = 0;
    if (!set_choice(&budgeted, value, "full", "budget", why))
        return false;
    chosen->traces_all = !budgeted;
    chosen->budget = !budgeted ? 0 : chosen->budget > 0 ? chosen->budget : DEFAULT_BUDGET;
    return true;
}

static bool set_backend(settings *chosen, const char *value, failure *why) {
    static const char *const names[] = {[BACKEND_AUTO] = "auto",
                                        [BACKEND_NONE] = "none",
                                        [BACKEND_CUDA] = "cuda",
                                        [BACKEND_ROCM] = "rocm"};
    for (chosen->backend = 0; chosen->backend < COUNT_OF(names); chosen->backend++)
        if (!strcmp(value, names[chosen->backend]))
            return true;
    return fail(why, "'%s' is not auto, cuda, rocm or none", value);
}

static bool set_stacks(settings *chosen, const char *value, failure *why) {
    static const char *const names[] = {
        "off", [STACKS_NATIVE] = "native", [STACKS_PYTHON] = "python", "both"};
    for (chosen->stacks = 0; chosen->stacks < COUNT_OF(names); chosen->stacks++)
        if (!strcmp(value, names[chosen->stacks]))
            return true;
    return fail(why, "'%s' is not native, python, both or off", value);
}

static bool set_budget(settings *chosen, const char *value, failure *why) {
    chosen->traces_all = false;
    return parse_percent(value, &chosen->budget, why) &&
           ((chosen->budget > 0 && chosen->budget <= 1) ||
            fail(why, "give more than 0%% and at most 100%%"));
}

static bool set_max_size(settings *chosen, const char *value, failure *why) {
    return parse_size(value, &chosen->max_bytes, why) &&
           (!chosen->max_bytes || chosen->max_bytes >= TAPE_MIN_CAP ||
            fail(why, "a tape needs at least %s", format_size(TAPE_MIN_CAP).text));
}

static bool set_counters_period(int64_t *period, const char *value, failure *why) {
    return parse_duration(value, period, why) &&
           ((*period >= SHORTEST_COUNTERS_PERIOD && *period <= LONGEST_COUNTERS_PERIOD) ||
            fail(why, "give %s to %s", format_duration(SHORTEST_COUNTERS_PERIOD).text,
                 format_duration(LONGEST_COUNTERS_PERIOD).text));
}

static bool add_rule(settings *chosen, const char *value, failure *why) {
    if (chosen->rule_count == MAX_RULES)
        return fail(why, "there can be at most %d rules", MAX_RULES);
    snapshot_rule rule = {0};
    const char *sign = strrchr(value, '>');
    int length = sign ? (int)(sign - value) : 0;
    while (length && isspace((unsigned char)value[length - 1]))
        length--;
    if (!length || length >= (int)sizeof rule.scope)
        return fail(why, "'%s' is not a rule: write it like 'step>200ms' or 'step>3x'", value);
    memcpy(rule.scope, value, length);
    char *unit = NULL;
    double number = strtod(sign + 1, &unit);
    if (strcmp(unit, "x") != 0 && !parse_duration(sign + 1, &rule.limit_ns, why))
        return false;
    if (strcmp(unit, "x") == 0 && !((rule.times_median = number) > 1 && number < 1e6))
        return fail(why, "in '%s', give more than 1x the median", value);
    if (!set_text(rule.text, sizeof rule.text, value, why))
        return false;
    chosen->rules[chosen->rule_count++] = rule;
    return true;
}

static bool set_flag(settings *chosen, const char *name, failure *why) {
    if (!strcmp(name, "counters")) {
        if (!chosen->counters_period)
            chosen->counters_period = DEFAULT_COUNTERS_PERIOD;
        return true;
    }
    uint8_t *flag = !strcmp(name, "kill-on-hang")    ? &chosen->kill_on_hang
                    : !strcmp(name, "capture-range") ? &chosen->capture_range
                    : !strcmp(name, "allocations")   ? &chosen->allocations
                    : !strcmp(name, "rings-in-tape") ? &chosen->rings_in_tape
                                                     : NULL;
    if (flag)
        *flag = true;
    return flag || fail(why, "unknown option, or one that needs a value");
}

static bool set_value(request *asked, const char *name, const char *value, failure *why) {
    settings *chosen = &asked->chosen;
    const struct {
        const char *name;
        int64_t *field;
    } durations[] = {{"hang-timeout", &chosen->hang_timeout},
                     {"warmup", &chosen->warmup},
                     {"duration", &chosen->duration},
                     {"snapshot-last", &chosen->snapshot_last},
                     {"deep-window", &chosen->deep_window}};
    for (size_t i = 0; i < COUNT_OF(durations); i++)
        if (!strcmp(name, durations[i].name))
            return parse_duration(value, durations[i].field, why);
    if (!strcmp(name, "output"))
        return set_text(asked->output, sizeof asked->output, value, why);
    if (!strcmp(name, "name"))
        return set_text(chosen->name, sizeof chosen->name, value, why);
    if (!strcmp(name, "job"))
        return set_text(asked->job, sizeof asked->job, value, why);
    if (!strcmp(name, "mode"))
        return set_mode(chosen, value, why);
    if (!strcmp(name, "budget"))
        return set_budget(chosen, value, why);
    if (!strcmp(name, "max-size"))
        return set_max_size(chosen, value, why);
    if (!strcmp(name, "snapshot-if"))
        return add_rule(chosen, value, why);
    if (!strcmp(name, "counters-period"))
        return set_counters_period(&chosen->counters_period, value, why);
    if (!strcmp(name, "sample"))
        return monitor_periods_parse(value, &chosen->periods, why);
    if (!strcmp(name, "sample-when"))
        return set_choice(&chosen->sample_in_scopes, value, "always", "scopes", why);
    if (!strcmp(name, "backend"))
        return set_backend(chosen, value, why);
    if (!strcmp(name, "stacks"))
        return set_stacks(chosen, value, why);
    if (!strcmp(name, "graph-scopes"))
        return set_choice(&chosen->graph_scopes, value, "off", "on", why);
    if (!strcmp(name, "collectives"))
        return set_choice(&chosen->collectives, value, "off", "on", why);
    if (!strcmp(name, "clock"))
        return set_choice(&chosen->show_uptime, value, "epoch", "uptime", why);
    return fail(why, "unknown option, or one that takes no value");
}

static bool has_room_for_snapshots(const settings *chosen, failure *why) {
    int64_t least = (KEPT_SNAPSHOTS + 1) * TAPE_MIN_CAP;
    return !chosen->rule_count || !chosen->max_bytes || chosen->max_bytes >= least ||
           fail(why, "with --snapshot-if, --max-size must be at least %s", format_size(least).text);
}

#define OPTION_NAME(name, letter, placeholder, words) name,
static const char *const option_names[] = {RECORDING_OPTIONS(OPTION_NAME)};
_Static_assert(COUNT_OF(option_names) <= 64, "each has a bit in settings.given");

const char *option_name(size_t index) {
    return index < COUNT_OF(option_names) ? option_names[index] : NULL;
}

static uint64_t bit_of(const char *name) {
    for (size_t i = 0; i < COUNT_OF(option_names); i++)
        if (!strcmp(name, option_names[i]))
            return UINT64_C(1) << i;
    return 0;
}

bool option_was_given(const settings *chosen, const char *name) {
    return chosen->given & bit_of(name);
}

bool request_set(request *asked, const char *name, const char *value, failure *why) {
    failure cause;
    if (!(!strncmp(name, "pc-", 3) ? set_pc_option(&asked->chosen.pc, name, value, &cause)
          : !strncmp(name, "measure", 7)
              ? set_measure_option(&asked->chosen.measure, name, value, &cause)
          : value ? set_value(asked, name, value, &cause)
                  : set_flag(&asked->chosen, name, &cause)))
        return fail(why, "--%s: %s", name, cause.text);
    if (!has_room_for_snapshots(&asked->chosen, why))
        return false;
    asked->chosen.given |= bit_of(name);
    size_t used = strlen(asked->text), room = sizeof asked->text - used;
    return (size_t)snprintf(asked->text + used, room, "%s%s%s\n", name, value ? "=" : "",
                            value ? value : "") < room ||
           fail(why, "the options are longer than %zu bytes", sizeof asked->text);
}

bool request_parse(request *asked, const char *lines, failure *why) {
    char *copy = copy_text(lines);
    bool parsed = true;
    for (char *rest = copy, *value; parsed && (value = strsep(&rest, "\n"));) {
        const char *name = strsep(&value, "=");
        parsed = !*name || request_set(asked, name, value, why);
    }
    free(copy);
    return parsed;
}
