/* Which events are exported. */
#pragma once
#include "output/export/columns.h"

enum { CHANNEL_COUNT = 3 };

typedef struct {
    const char *name;
    uint64_t kinds;
} export_channel;

extern const export_channel export_channels[CHANNEL_COUNT];

typedef struct {
    int64_t first, last;
} number_range;

typedef LIST(number_range) number_ranges;

/* All zeros selects everything. */
typedef struct {
    uint64_t kinds;
    number_ranges ranks, pids;
} export_selection;

bool select_kinds(export_selection *selection, const char *list, failure *why); /* "scope,kernel" */
bool select_numbers(number_ranges *ranges, const char *list, failure *why);     /* "0,4-7" */

bool selects_process(const export_selection *selection, int64_t rank, int64_t pid);
/* The readings of a host go with its processes, which the report lists. It may be NULL. */
bool selects_site(const export_selection *selection, const tape_report *report,
                  const tape_dict *dict, tape_ref site);
