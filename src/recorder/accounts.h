/* Can this recording be trusted: what was lost or misused, and what recording cost. */
#pragma once
#include "recorder/state.h"

/* Writes what has been counted since the last call. Costs come only `with_costs`. */
void account_for_process(recorder *rec, process_state *job, bool with_costs);
void account_for_absent(recorder *rec, const char *cause, int64_t processes);
void account_for_recorder(recorder *rec);

/* The gap in GPU tracing that the probe has not yet written a record of; no site if none. */
tape_event open_gap(recorder *rec, const process_state *job);

/* What one annotation costs the job on this machine, in nanoseconds. */
double measure_record_cost(bool use_tsc);
