/* Joins each collective, written when it was called, to the launch and the timing of its kernel.
 * The open ones, and the last few of each communicator, say where a process stands. */
#pragma once
#include "recorder/state.h"

void collectives_read(recorder *rec, process_state *job, ring_state *ring,
                      const collective_record *read, int64_t time);

/* A launch's id is its correlation if it is traced, and otherwise this. */
static inline uint64_t untraced_launch_id(uint64_t tick) {
    return tick | UINT64_C(1) << 63;
}

/* The thread's call is the launch of a communication kernel. */
void collectives_note_launch(recorder *rec, process_state *job, ring_state *ring, uint64_t launch);
/* It has finished. With no site, the times are only modelled. */
void collectives_note_timing(recorder *rec, process_state *job, uint64_t launch, tape_event kernel);
/* In each pass, for each untraced one that has not. */
void collectives_note_state(process_state *job, uint64_t launch, tape_launch_state state);

/* After ledger_settle: closes those that expect no timing any more, and forgets old ones. */
void collectives_settle(recorder *rec, process_state *job);

/* The process is gone: writes where it stood. Call it before ledger_abandon. */
void collectives_abandon(recorder *rec, process_state *job);

tape_event standing_event(recorder *rec, process_state *job, const tracked_collective *entry);
void collectives_add(collective_ledger *all, tracked_collective entry);
void collectives_free(collective_ledger *all);

/* collective_sites.c: the COLLECTIVE, not timed, that NCCL's words for it describe. */
tape_ref collective_site(recorder *rec, process_state *job, const ring_state *ring,
                         const collective_record *read, tape_ref communicator);
