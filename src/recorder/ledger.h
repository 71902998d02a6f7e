/* The launch ledger: joins each launch, written when it was called, to its later GPU timing.
 * What has an entry and no timing is what a dead or hung process had in flight. */
#pragma once
#include "recorder/state.h"

/* A look older than this says nothing of where the GPU stands. */
#define FRESH_LOOK (300 * MILLISECOND)

/* Takes the GPU records, from RECORD_CALL on. */
void ledger_read(recorder *rec, process_state *job, ring_state *ring, const record *header,
                 const void *whole, int64_t time);
/* The thread's call, if it is in one, will get no record of its return. */
void ledger_lose_return(recorder *rec, process_state *job, ring_state *ring, int64_t time);

tape_ref ledger_device(recorder *rec, process_state *job, uint64_t index);
tape_ref ledger_stream_at(recorder *rec, process_state *job, gpu_place place);
stream_state *ledger_stream(ledger *gpu, tape_ref stream);
void stream_remember(stream_state *stream, tape_event timed);
void ledger_add(ledger *gpu, pending_launch launch);
pending_launch *ledger_find(ledger *gpu, uint32_t correlation);
void ledger_free(ledger *gpu);

/* The SYNC site for the call that a thread is in. */
tape_ref call_site(recorder *rec, const ring_state *ring, bool unfinished);

/* in_flight.c: what is known of the entries that remain. */

/* After each drain: removes the entries that expect no timing any more. */
void ledger_settle(recorder *rec, process_state *job);
tape_launch_state launch_state_of(recorder *rec, process_state *job, const pending_launch *launch);
tape_event pending_event(recorder *rec, process_state *job, const pending_launch *launch);
tape_event recent_event(recorder *rec, tape_event timed);

/* The process is gone: writes where each of its streams stood. */
void ledger_abandon(recorder *rec, process_state *job, bool ended_well);
