/* The parts of the pass over single events that concern communication. */
#pragma once
#include "analysis/detail.h"

extern const detail_consumer traffic_consumer, overlap_consumer; /* to finish in this order */

typedef LIST(uint32_t) process_places; /* in the report's list */

/* What the others of one communicator waited for one rank. */
typedef struct {
    uint32_t process;
    const process_places *members;
    int64_t times, of_collectives, timed_ns; /* in those that were timed */
    int64_t waited_ns;                       /* in all */
    int64_t all_waited_ns, span_ns;          /* in that communicator, for any rank */
    int64_t longest_ns;
    report_call longest;
} lateness;

typedef LIST(lateness) latenesses;

/* late_ranks.c */
void find_late_ranks(tape_report *report, latenesses *all);

/* traffic_findings.c */
bool has_communication(const tape_report *report);
void find_slow_transfers(tape_report *report, int64_t span_ns);
void find_exposed_communication(tape_report *report);

/* A transfer is slow if it took this many times the best of its kind, and this much longer. */
enum { SLOW_FACTOR = 3, SLOW_MARGIN_NS = 50000 };
