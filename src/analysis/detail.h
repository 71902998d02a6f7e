/* The one pass over single events, for all that totals cannot answer. To take part in it, add a
 * consumer to the list in detail.c. */
#pragma once
#include "analysis/report.h"
#include "analysis/scan.h"
#include "base/clock.h"

#define NO_INDEX UINT32_MAX
#define SHORTEST_DAMAGE (100 * MILLISECOND) /* a damaged tape lacks at least one commit */

/* What most consumers want to know of a site. A field that its kind lacks is 0 or NO_INDEX. */
typedef struct {
    tape_kind kind : 8;
    bool is_work;             /* a kernel, a copy or a memset */
    tape_timing timing : 8;   /* of work */
    uint32_t process, device; /* places in the report's lists */
    tape_ref thread, stream, path;
} site_facts;

typedef struct {
    tape_report *report;
    tape_dict *dict;        /* the report's, which has the events' sites */
    LIST(site_facts) sites; /* by ref; grows, and may move, before each batch */
} detail_pass;

typedef struct {
    void *(*begin)(const detail_pass *pass);             /* NULL: it has no use for this tape */
    void (*take)(void *state, const tape_batch *events); /* as scan_next gives them */
    void (*finish)(void *state);                         /* adds to the report; frees the state */
} detail_consumer;

/* A pass for only some of the consumers in detail.c. The list ends with NULL. */
bool detail_run(tape_report *report, const detail_consumer *const *chosen, failure *why);

/* For an analysis that is no part of the report: `use` gets a pass to revisit. */
typedef void detail_user(const detail_pass *pass, void *state);
bool detail_lend(tape_report *report, detail_user *use, void *state, failure *why);

/* Reads a part of the period once more, from `begin` or `finish`, until `visit` returns false. */
typedef bool detail_visitor(void *state, const tape_batch *events);
void detail_revisit(const detail_pass *pass, int64_t from, int64_t to, detail_visitor *visit,
                    void *state);

extern const detail_consumer kernel_slowdown_consumer, idle_consumer, power_consumer,
    bounds_consumer, occupancy_consumer, overhead_consumer;

/* findings.c */
void add_finding(tape_report *report, report_finding finding);
/* Of those of one kind, the costliest stands for all: devices work side by side. */
void add_device_finding(tape_report *report, report_finding finding);
void find_in_totals(tape_report *report);
void rank_findings(tape_report *report);
void move_finding(report_finding *from, report_finding *to);
/* Puts it first if it costs half as much as the first, which is then likely to be its symptom. */
void promote_cause(tape_report *report, finding_kind kind);
