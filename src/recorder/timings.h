/* What the GPU says of its work, joined to the launches in the ledger. */
#pragma once
#include "recorder/state.h"

void read_work(recorder *rec, process_state *job, work_record work, int64_t time);
void read_unfinished(recorder *rec, process_state *job, call_record work, int64_t time);

/* The KERNEL, COPY or MEMSET on that launch's stream and path. */
tape_ref work_site(recorder *rec, process_state *job, const work_record *work,
                   const tape_launch *launch, tape_timing timing);
tape_ref name_of_work(recorder *rec, process_state *job, name_id kernel, gpu_op op);

/* With the scopes of a node's capture. The hooks and CUPTI each have an id for it, and either may
 * be unknown. */
tape_ref node_path(recorder *rec, const process_state *job, uint64_t id, uint64_t other_id,
                   tape_ref launch_path);
