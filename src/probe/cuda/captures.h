/* Stream captures. While one is open, most calls of our own could spoil it. */
#pragma once
#include "probe/cuda/api.h"

#pragma GCC visibility push(hidden)

extern _Atomic int32_t open_captures;

/* Whether any thread may be capturing a graph. */
static inline bool captures_are_open(void) {
    return atomic_load(&open_captures) > 0;
}

bool stream_is_capturing(CUstream stream);

/* A launch into a graph that is being captured runs nothing. */
static inline bool is_captured(CUstream stream) {
    return __builtin_expect(captures_are_open(), false) && stream_is_capturing(stream);
}

/* Before the call that begins one, and after that and the one that ends it. */
void captures_announce(void);
void captures_count(bool begins, CUresult result);

/* After a captured launch: gives its node the scope that the thread is in. */
void captures_note_node(CUstream stream);

#pragma GCC visibility pop
