/* This process's channel: its two files and its pool of chunks. */
#pragma once
#include "probe/probe.h"

/* These four need the probe's lock. On failure the first sets errno. */
channel *channel_create(const session *joined, failure *why);
/* Lets go of the files. In a forked child nothing can be writing, so the mapping goes too. */
void channel_abandon(bool forked);
/* False if the channel has no room for so many bytes of names. */
bool channel_reserve_names(uint32_t size);
/* Makes the first `size` bytes of the names readable to the recorder, as far as there is room. */
void channel_share_names(const char *all, uint32_t size);

/* Leaves a copy of a GPU binary for the recorder. Slow; false if there is no room. */
bool channel_offer_binary(const void *bytes, size_t size);

/* An empty chunk for the ring, or NULL if the pool is exhausted. */
chunk *channel_claim(channel *shared, uint32_t ring, uint32_t ring_count);
