/* The steps of the processes that are not followed: cut by the same plan, and only added up. */
#pragma once
#include "analysis/steps/series.h"
#include "analysis/steps/source.h"

typedef struct step_peers step_peers;

step_peers *peers_begin(step_plan *plan); /* NULL if there is no other process */
void peers_take(step_peers *self, const tape_batch *batch);
/* Frees it. Their steady steps are added to `all`, a series of only durations. Returns how many
 * steps of validation they had. */
int64_t peers_finish(step_peers *self, steps_of_processes *found, step_series *all);
