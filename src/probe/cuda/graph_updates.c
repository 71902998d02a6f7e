#include "probe/cuda/graph_updates.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>

enum { MAX_PENDING = 1024 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t pending[MAX_PENDING];
static _Atomic size_t count;
static _Atomic bool lost_track;

bool graph_updates_are_pending(void) {
    return count || lost_track;
}

static size_t place_of(uint64_t executable) {
    size_t place = 0;
    while (place < count && pending[place] != executable)
        place++;
    return place;
}

void graph_update_made(uint64_t executable) {
    pthread_mutex_lock(&lock);
    size_t place = place_of(executable);
    if (place == MAX_PENDING)
        lost_track = true;
    else if (place == count)
        pending[count++] = executable;
    pthread_mutex_unlock(&lock);
}

void graph_update_settled(uint64_t executable) {
    if (!count)
        return;
    pthread_mutex_lock(&lock);
    size_t place = place_of(executable);
    if (place < count) {
        pending[place] = pending[count - 1];
        count--;
    }
    pthread_mutex_unlock(&lock);
}
