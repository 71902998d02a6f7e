#include "output/export/selection.h"

#include <ctype.h>

#define DEVICE_KINDS \
    (STREAM_KINDS | ONE_KIND(SAMPLES) | ONE_KIND(MEASURE) | ONE_KIND(ALLOCATION) | ONE_KIND(FAULT))
#define SYSTEM_KINDS \
    (ONE_KIND(METRIC) | ONE_KIND(LOSS) | ONE_KIND(GAP) | ONE_KIND(NOTE) | ONE_KIND(WINDOW))

const export_channel export_channels[CHANNEL_COUNT] = {
    {"device", DEVICE_KINDS},
    {"scope", EXPORTED_KINDS & ~DEVICE_KINDS & ~SYSTEM_KINDS},
    {"system", SYSTEM_KINDS}};

static bool is_word(const char *text, size_t length, const char *word) {
    return strlen(word) == length && memcmp(text, word, length) == 0;
}

static uint64_t kinds_named(const char *text, size_t length) {
    for (size_t i = 0; i < CHANNEL_COUNT; i++)
        if (is_word(text, length, export_channels[i].name))
            return export_channels[i].kinds;
    for (tape_kind kind = 0; kind < TAPE_KIND_COUNT; kind++)
        if (kind_in(EXPORTED_KINDS, kind) && is_word(text, length, tape_kinds[kind].name))
            return UINT64_C(1) << kind;
    return 0;
}

bool select_kinds(export_selection *selection, const char *list, failure *why) {
    do {
        size_t length = strcspn(list, ",");
        uint64_t kinds = kinds_named(list, length);
        if (!kinds)
            return fail(why, "'%.*s' is neither device, scope or system, nor a kind such as kernel",
                        (int)length, list);
        selection->kinds |= kinds;
        list += length;
    } while (*list++);
    return true;
}

/* -1 if there is none. */
static int64_t take_number(const char **text) {
    char *rest = NULL;
    if (!isdigit((unsigned char)**text))
        return -1;
    int64_t number = strtoll(*text, &rest, 10);
    *text = rest;
    return number;
}

bool select_numbers(number_ranges *ranges, const char *list, failure *why) {
    const char *at = list;
    do {
        number_range *range = LIST_PUSH(*ranges);
        range->first = range->last = take_number(&at);
        if (*at == '-') {
            at++;
            range->last = take_number(&at);
        }
        if (range->first < 0 || range->last < range->first || (*at && *at != ','))
            return fail(why, "'%s' is not a list such as 0,4-7", list);
    } while (*at++);
    return true;
}

static bool allows(const number_ranges *ranges, int64_t number) {
    LIST_EACH(range, *ranges)
        if (range->first <= number && number <= range->last)
            return true;
    return !ranges->count;
}

bool selects_process(const export_selection *selection, int64_t rank, int64_t pid) {
    return allows(&selection->ranks, rank) && allows(&selection->pids, pid);
}

static bool selects_host(const export_selection *selection, const tape_report *report,
                         const char *host) {
    if (!report || !*host || (!selection->ranks.count && !selection->pids.count))
        return true;
    LIST_EACH(process, report->processes)
        if (selects_process(selection, process->rank, process->pid) &&
            (!process->host || strcmp(process->host, host) == 0))
            return true;
    return false;
}

bool selects_site(const export_selection *selection, const tape_report *report,
                  const tape_dict *dict, tape_ref site) {
    tape_kind kind = tape_kind_of(dict, site);
    if (!kind_in(selection->kinds ? selection->kinds : EXPORTED_KINDS, kind))
        return false;
    if (kind == TAPE_LAUNCH && tape_get_launch(dict, site)->state == TAPE_LAUNCH_TIMED)
        return false;
    tape_ref owner = summary_process_of(dict, site);
    const tape_process *process = tape_get_process(dict, owner);
    if (owner)
        return selects_process(selection, process->rank, process->pid);
    return kind != TAPE_METRIC ||
           selects_host(selection, report, tape_get_text(dict, tape_get_metric(dict, site)->host));
}
