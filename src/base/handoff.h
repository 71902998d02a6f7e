/* One thread fills slots in turn, and another empties them in that order. The caller keeps what is
 * in the slots: this only says whose turn it is. */
#pragma once
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t slots, filled, emptied;
    bool closed;
} handoff;

#define NEW_HANDOFF(count) \
    ((handoff){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, .slots = (count)})

/* Waits for an empty slot. False once it is closed. */
bool handoff_to_fill(handoff *queue, size_t *slot);
void handoff_filled(handoff *queue);

/* Waits for a full slot. False once it is closed and none is left. */
bool handoff_to_empty(handoff *queue, size_t *slot);
void handoff_emptied(handoff *queue);

void handoff_close(handoff *queue); /* from either thread */
