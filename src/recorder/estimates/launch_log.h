/* The launches that the hooks log. Those that are not traced wait in their stream's queue until
 * they are known to have finished, and then go to the tape with estimated times. */
#pragma once
#include "recorder/state.h"

/* launch_log.c: what the rings hold. */

process_model *log_model(recorder *rec, process_state *job);
log_item *log_add_call(recorder *rec, process_state *job, log_item_type type, gpu_place place,
                       const logged_call *call);
void log_add_wait(process_state *job, const open_call *wait, uint64_t tick, int64_t time);
/* Takes RECORD_PROGRESS, ELAPSED, GRAPH and LOOK. */
void log_read(recorder *rec, process_state *job, const record *header, const void *whole,
              int64_t time);
bool log_is_collective(recorder *rec, process_state *job, name_id kernel);

/* Between the threads' rings and the device's: gives each launch its context. */
void log_put_in_order(recorder *rec, process_state *job);

/* Gives its node, if the work is a graph's. A kernel that stands for a transfer may become one. */
const graph_node *log_learn(recorder *rec, process_state *job, const pending_launch *launch,
                            work_record *work, int64_t previous_end);

stream_queue *log_queue(recorder *rec, process_state *job, gpu_place place);
void log_forget_idle_queues(launch_log *log);

/* The model stays unless the process has finished. */
void log_free(recorder *rec, process_state *job);
void models_free(recorder *rec);

/* evidence.c */

/* After the drain: queues the launches, and notes what the waits and looks show of them. */
void log_take_in(recorder *rec, process_state *job);
void log_estimate(process_model *model, queue_entry *entry);

/* release.c */

/* Writes the launches that are known to have finished, and those that a fault has ended. */
void log_release(recorder *rec, process_state *job);
/* The process has ended well, so its work is done unless a look saw otherwise. */
void log_finish_at_exit(recorder *rec, process_state *job);
/* For a traced launch that had finished by `limit`, but got no timing. False with no basis. */
bool log_stand_in_for_timing(recorder *rec, process_state *job, const pending_launch *launch,
                             int64_t limit);

/* estimated_events.c */

void write_estimate(recorder *rec, process_state *job, const queue_entry *entry, bool remember);
tape_ref node_launch_site(recorder *rec, process_state *job, tape_ref launch,
                          const graph_node *node);

/* advice.c: tells the probe how long a window should be, and whether one is needed. */

void advice_count(launch_log *log, const queue_entry *entry);
void advice_publish(recorder *rec, process_state *job);
