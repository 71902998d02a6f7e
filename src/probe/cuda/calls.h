/* CUPTI's callbacks. They tie a logged launch to its timing, and catch what got past the hooks. */
#pragma once
#include "probe/cuda/api.h"

#pragma GCC visibility push(hidden)

extern _Atomic CUpti_SubscriberHandle subscriber; /* NULL while CUPTI is not attached */

/* Whether launches get timings. Their callbacks and activity must be on meanwhile. */
extern _Atomic bool traces_launches;

/* The correlation of the newest traced launch of a graph; 0 if none. */
extern _Atomic uint32_t last_graph_launch;

/* Ours go on growing where CUPTI's start again. 0 stays 0. */
uint32_t calls_correlation(uint32_t of_cupti);

CUptiResult calls_subscribe(void);
void calls_unsubscribe(void);

/* Turns on the callbacks that are always needed, and those for launches on or off. */
void calls_watch(bool launches);
/* Turns ours on again after a guest has changed callbacks. */
void calls_restore(void);

#pragma GCC visibility pop
