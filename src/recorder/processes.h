/* The processes of a session: finding them, and telling how each ended. */
#pragma once
#include "recorder/state.h"

/* Adds the channels that are new. While the root has none, something stands in for it. */
void processes_discover(recorder *rec);
/* Counts those that could not join, and keeps the pidfds of the others for their adoption. */
void processes_hear_roll_call(recorder *rec);
/* NULL if its files are gone. It must then be introduced. */
process_state *process_adopt(recorder *rec, uint64_t token);
/* `process` is its entry in the dictionary, or 0 to make one. */
void process_introduce(recorder *rec, process_state *job, tape_ref process);
/* Whether events may refer to it. A young stand-in may yet be replaced without a trace. */
bool process_is_settled(const recorder *rec, const process_state *job);
tape_event process_rank(recorder *rec, const process_state *job); /* no site if it has none */
void process_write_life(recorder *rec, const process_state *job, tape_life life);
void process_free(recorder *rec, process_state *job);

bool pidfd_has_ended(int pidfd); /* takes -1 */
/* Sets `gone` or moves `seen` on. Comes before the drain, so that a gone one is drained whole. */
void process_check(recorder *rec, process_state *job);
/* False while it is not yet known how a gone process ended. */
bool process_ending(recorder *rec, process_state *job, tape_life *life);
/* Whether `gputape run` is there, and so will say how the root ends. */
bool launcher_is_waiting(const recorder *rec);
void process_kill(recorder *rec, process_state *job);
/* Now and then, so that an old OOM kill is not blamed for a later SIGKILL. */
void processes_follow_oom_kills(recorder *rec);

bool process_is_root(const recorder *rec, const process_state *job);
/* Whether the same process has joined again since, after exec or another gputape_init. */
bool process_has_successor(const recorder *rec, const process_state *job);
