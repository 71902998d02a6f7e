/* The writer's side of the live state. Two files take turns, so that the one that the head names
 * is never written. Each has room set aside for the day the disk is full. */
#pragma once
#include "tape/codec/packer.h"
#include "tape/track/head.h"
#include "tape/writer.h"

typedef struct {
    int files[2];
    int64_t sizes[2];
    int64_t reserve; /* the room that each is to have beyond its content */
    tape_packer *packer;

    /* What live_pack made. */
    byte_list packed;
    tape_extent extent;
    size_t bookmark_size, left_out;

    byte_list inherited_bytes;
    LIST(tape_event) inherited_events;
    tape_live_state inherited;
    tape_batch inherited_vital; /* the last writer could commit them only to the live file */
} live_store;

/* Also reads the inherited state into `dict`; if that is damaged, it says so in the head. */
bool live_open(live_store *live, const track_id *track, track_head *head, tape_dict *dict,
               int64_t reserve);
void live_close(live_store *live, const track_head *head);
void live_drop_inherited(live_store *live);

/* Leaves out events from the middle of the state to fit `max_bytes`. False if the bookmark and the
 * vital events alone are larger. */
bool live_pack(live_store *live, tape_live_state state, tape_batch vital, int64_t max_bytes);
int64_t live_bytes_for(live_store *live, tape_batch events); /* forgets what was packed */

/* The size of the file that is written next, and of both once the packed state is in it. */
int64_t live_spare_bytes(const live_store *live, const track_head *head);
int64_t live_bytes_after_write(const live_store *live, const track_head *head);

/* Writes what was packed and names it in `head`, which the caller then commits. */
bool live_write(live_store *live, track_head *head);
