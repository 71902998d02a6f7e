/* PC samples on their way to the recorder. Equal ones are added up for a second first. */
#pragma once
#include "gputape/gputape.h"
#include "probe/probe.h"

#pragma GCC visibility push(hidden)

typedef struct {
    uint64_t binary;
    name_id function; /* NAME_NONE: the driver's own kernels */
    uint32_t offset, device;
    int32_t stall; /* from samples_stall; -1: none */
} sample_place;

/* All the rest needs this lock, and so does the backend's sampler. Its holder may be stuck in the
 * driver, so nobody waits for it without a limit. */
bool samples_lock(int64_t patience);
void samples_unlock(void);
void samples_after_fork(void);

/* The number of a stall reason in this process; -1 if there are too many. */
int samples_stall(const char *name);

/* They were taken from `since` to `until`. */
void samples_add(sample_place place, uint32_t count, int64_t since, int64_t until);
void samples_dropped(uint64_t count);
void samples_overflowed(void); /* an unknown number was lost */
uint64_t samples_overflow_count(void);
void samples_flush(void);
void samples_flush_if_due(void);

/* Later samples belong to this region; NAME_NONE: to none. */
void samples_enter_region(name_id region);
/* Since the process began, and in the order of samples_stall. */
void samples_read_totals(gputape_pc_region *totals);

/* These need no lock. */
bool samples_in_region(void);
/* A launch that is not sampled; it is no loss unless samples were wanted then. */
void samples_missed_launch(bool is_loss);
uint64_t samples_missed_launches(void);

#pragma GCC visibility pop
