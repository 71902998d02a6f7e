#include "probe/nvtx/registry.h"

#include "base/numbers.h"
#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

static int by_key(const void *left, const void *right) {
    const registry_key *a = left, *b = right;
    return a->id != b->id ? COMPARE(a->id, b->id) : COMPARE(a->domain, b->domain);
}

void *registry_add(registry *items, const void *item, size_t size) {
    int error = errno;
    void *copy = malloc(size);
    if (copy)
        memcpy(copy, item, size);
    pthread_mutex_lock(&probe.lock);
    void **node =
        copy && items->count < MAX_REGISTERED ? tsearch(copy, &items->tree, by_key) : NULL;
    bool added = node && *node == copy;
    items->count += added;
    pthread_mutex_unlock(&probe.lock);
    if (!added)
        free(copy);
    errno = error;
    return added ? copy : NULL;
}

static void *look_up(registry *items, registry_key key, bool take) {
    pthread_mutex_lock(&probe.lock);
    void **node = tfind(&key, &items->tree, by_key);
    void *item = node ? *node : NULL;
    if (item && take) {
        tdelete(&key, &items->tree, by_key);
        items->count--;
    }
    pthread_mutex_unlock(&probe.lock);
    return item;
}

void *registry_find(registry *items, registry_key key) {
    return look_up(items, key, false);
}

void *registry_take(registry *items, registry_key key) {
    return look_up(items, key, true);
}
