#include "base/handoff.h"

bool handoff_to_fill(handoff *queue, size_t *slot) {
    pthread_mutex_lock(&queue->lock);
    while (!queue->closed && queue->filled - queue->emptied == queue->slots)
        pthread_cond_wait(&queue->changed, &queue->lock);
    bool open = !queue->closed;
    *slot = queue->filled % queue->slots;
    pthread_mutex_unlock(&queue->lock);
    return open;
}

bool handoff_to_empty(handoff *queue, size_t *slot) {
    pthread_mutex_lock(&queue->lock);
    while (!queue->closed && queue->filled == queue->emptied)
        pthread_cond_wait(&queue->changed, &queue->lock);
    bool any = queue->filled > queue->emptied;
    *slot = queue->emptied % queue->slots;
    pthread_mutex_unlock(&queue->lock);
    return any;
}

static void count_one(handoff *queue, size_t *counter) {
    pthread_mutex_lock(&queue->lock);
    ++*counter;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->changed);
}

void handoff_filled(handoff *queue) {
    count_one(queue, &queue->filled);
}

void handoff_emptied(handoff *queue) {
    count_one(queue, &queue->emptied);
}

void handoff_close(handoff *queue) {
    pthread_mutex_lock(&queue->lock);
    queue->closed = true;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->changed);
}
